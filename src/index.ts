/**
 * The public library. Whatever is exported here keeps working in later releases, and is listed in surface.txt.
 * A function brings the types of its options, its result and the items that users pass around. Types nested deeper stay unnamed.
 */
export * from "./api/dump.js";
export * from "./api/inspect.js";
export * from "./api/rewrite.js";
export type { ErrorCode } from "./base/error-codes.js";
export { type ErrorFields, type ErrorKind, KsegError } from "./base/errors.js";
export type { Limits } from "./base/limits.js";
export type { PartitionSelection } from "./cluster/locate.js";
export type { SettingsOptions } from "./cluster/settings/settings.js";
export { encodeBatch, type NewBatch, type NewRecord } from "./codec/batch/encoder.js";
export type { TimestampType } from "./codec/batch/layout.js";
export { decodeBatches, type LogRecord, type RecordBatch, type RecordHeader } from "./codec/batch/records.js";
export type { CodecName } from "./codec/compression/codec.js";
export {
  type CheckpointEntry,
  decodeLeaderEpochs,
  decodeOffsetCheckpoint,
  decodePartitionMetadata,
  encodeLeaderEpochs,
  encodeOffsetCheckpoint,
  encodePartitionMetadata,
  type LeaderEpochEntry,
  type PartitionMetadata,
} from "./codec/files/checkpoints.js";
export { decodeProducerSnapshot, encodeProducerSnapshot, type ProducerEntry } from "./codec/files/producer-snapshot.js";
export {
  decodeOffsetIndex,
  decodeTimeIndex,
  type OffsetIndexEntry,
  type TimeIndexEntry,
} from "./codec/index/indexes.js";
export { type AbortedTransaction, decodeTxnIndex, encodeTxnIndex } from "./codec/index/txn-index.js";
export type { ClusterOptions } from "./inspect/cluster/cluster.js";
export type { ClusterFinding, ClusterResult } from "./inspect/cluster/result.js";
export type { CodecComparison, CompareCodecsOptions } from "./inspect/codecs/compare-codecs.js";
export type { DiffOptions, DiffResult } from "./inspect/diff/diff.js";
export type { DumpOptions } from "./inspect/dump/dump.js";
export type { KeyHistory, KeyHistoryOptions } from "./inspect/dump/key-history.js";
export type { DumpDestination } from "./inspect/dump/reporter.js";
export type { DumpLogOptions } from "./inspect/dump-log/dump-log.js";
export type { Cause, CauseCode } from "./inspect/explain/cause.js";
export type { ExplainOptions, Explanation } from "./inspect/explain/explain.js";
export type { ExportOptions, ExportResult } from "./inspect/export/export.js";
export type { ConsumerGroup, GroupsOptions, GroupsResult } from "./inspect/groups/groups.js";
export type { Inventory } from "./inspect/inventory/format.js";
export type { InventoryOptions } from "./inspect/inventory/inventory.js";
export type { LookupOptions, LookupResult } from "./inspect/lookup/lookup.js";
export type { PartitionDescription, SegmentDescription } from "./inspect/partition/describe.js";
export type { ReadOptions, StoredBatch, StoredRecord } from "./inspect/query/read.js";
export type { StatsOptions, StatsResult } from "./inspect/stats/stats.js";
export type { OpenTransaction, TransactionsOptions, TransactionsResult } from "./inspect/transactions/transactions.js";
export type { FindingCode, Severity } from "./inspect/verify/catalogue.js";
export type { Finding } from "./inspect/verify/findings.js";
export type { VerifyOptions, VerifyResult } from "./inspect/verify/verify.js";
export type { CommonOptions, Progress } from "./io/context.js";
export type { CompactDetails, CompactOptions } from "./rewrite/compact/compact.js";
export type { PartitionReport, RewriteOptions, RewriteReport } from "./rewrite/engine/operation.js";
export type { CheckErasureOptions, ErasureCheck } from "./rewrite/erase/check.js";
export type { EraseDetails, EraseOptions } from "./rewrite/erase/erase.js";
export type { MoveDetails, MoveOptions } from "./rewrite/move/move.js";
export type { RecompressDetails, RecompressOptions } from "./rewrite/recompress/recompress.js";
export type { ReindexDetails, ReindexOptions } from "./rewrite/reindex/reindex.js";
export type { RepairDetails } from "./rewrite/repair/details.js";
export type { RepairReport } from "./rewrite/repair/examination.js";
export type { RepairOptions } from "./rewrite/repair/repair.js";
export type { RestoreOptions } from "./rewrite/restore/options.js";
export type { RestoreReport } from "./rewrite/restore/report.js";
export type { RetainDetails, RetainOptions } from "./rewrite/retain/retain.js";
export type { SetAsideOptions, SetAsideReport } from "./rewrite/set-aside/set-aside.js";
export type { TruncateDetails, TruncateOptions } from "./rewrite/truncate/truncate.js";
export type { UndoDetails } from "./rewrite/undo/plan.js";
export type { UndoOptions } from "./rewrite/undo/undo.js";
export type { WriteSegmentOptions, WrittenSegment } from "./rewrite/write-segment/write-segment.js";
