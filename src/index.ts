/**
 * The public library. Whatever is exported here keeps working in later releases, and is listed in surface.txt.
 * A function brings the types of its options, its result and the items that users pass around. Types nested deeper stay unnamed.
 */
export { type ErrorFields, type ErrorKind, KsegError } from "./base/errors.js";
export type { Limits } from "./base/limits.js";
export type { CodecName } from "./compression/codec.js";
export type { SettingsOptions } from "./config/settings.js";
export { encodeBatch, type NewBatch, type NewRecord } from "./format/batch-encoder.js";
export type { TimestampType } from "./format/batch-layout.js";
export {
  type CheckpointEntry,
  decodeLeaderEpochs,
  decodeOffsetCheckpoint,
  encodeLeaderEpochs,
  encodeOffsetCheckpoint,
  type LeaderEpochEntry,
} from "./format/checkpoints.js";
export { decodeOffsetIndex, decodeTimeIndex, type OffsetIndexEntry, type TimeIndexEntry } from "./format/indexes.js";
export {
  decodePartitionMetadata,
  encodePartitionMetadata,
  type PartitionMetadata,
} from "./format/partition-metadata.js";
export { decodeProducerSnapshot, encodeProducerSnapshot, type ProducerEntry } from "./format/producer-snapshot.js";
export { decodeBatches, type LogRecord, type RecordBatch, type RecordHeader } from "./format/records.js";
export { type AbortedTransaction, decodeTxnIndex, encodeTxnIndex } from "./format/txn-index.js";
export { type CodecComparison, type CompareCodecsOptions, compareCodecs } from "./inspect/compare-codecs.js";
export { type DiffOptions, type DiffResult, diff } from "./inspect/diff.js";
export { type ExplainOptions, type Explanation, explain } from "./inspect/explain.js";
export type { Cause, CauseCode } from "./inspect/explain-cause.js";
export { type ConsumerGroup, type GroupsOptions, type GroupsResult, groups } from "./inspect/groups.js";
export { type LookupOptions, type LookupResult, lookup } from "./inspect/lookup.js";
export { describePartition, type PartitionDescription, type SegmentDescription } from "./inspect/partition.js";
export { type ReadOptions, readBatches, readRecords, type StoredBatch, type StoredRecord } from "./inspect/read.js";
export { type StatsOptions, type StatsResult, stats } from "./inspect/stats.js";
export {
  type OpenTransaction,
  type TransactionsOptions,
  type TransactionsResult,
  transactions,
} from "./inspect/transactions.js";
export type { FindingCode, Severity } from "./inspect/verify/catalogue.js";
export type { Finding } from "./inspect/verify/findings.js";
export { type VerifyOptions, type VerifyResult, verify } from "./inspect/verify/verify.js";
export { type CompactDetails, type CompactOptions, compact } from "./rewrite/compact.js";
export { type EraseDetails, type EraseOptions, erase } from "./rewrite/erase.js";
export type { PartitionReport, RewriteOptions, RewriteReport } from "./rewrite/operation.js";
export { type RecompressDetails, type RecompressOptions, recompress } from "./rewrite/recompress.js";
export { type ReindexDetails, type ReindexOptions, reindex } from "./rewrite/reindex.js";
export type { RepairDetails } from "./rewrite/repair/details.js";
export type { MendingReport } from "./rewrite/repair/examination.js";
export { type RepairOptions, repair } from "./rewrite/repair.js";
export { type RetainDetails, type RetainOptions, retain } from "./rewrite/retain.js";
export { type TruncateDetails, type TruncateOptions, truncate } from "./rewrite/truncate.js";
export { type UndoDetails, type UndoOptions, undo } from "./rewrite/undo.js";
export { type WriteSegmentOptions, type WrittenSegment, writeSegment } from "./rewrite/write-segment.js";
export type { CommonOptions, Progress } from "./storage/context.js";
export type { PartitionSelection } from "./storage/locate.js";
