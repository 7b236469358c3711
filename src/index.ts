/** The public library. Whatever is exported here keeps working in later releases. */
export { type ErrorFields, type ErrorKind, KsegError } from "./base/errors.js";
export type { Limits } from "./base/limits.js";
export type { CodecName } from "./compression/codec.js";
export type { SettingSource, SettingsOptions, UsedSetting } from "./config/settings.js";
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
export {
  type CodecComparison,
  type CodecMeasurement,
  type CompareCodecsOptions,
  compareCodecs,
} from "./inspect/compare-codecs.js";
export { type DiffOptions, type DiffResult, type DiffSide, type Divergence, diff } from "./inspect/diff.js";
export { type ExplainOptions, type Explanation, explain } from "./inspect/explain.js";
export type { Cause, CauseCode } from "./inspect/explain-cause.js";
export type { KeyReason, KeyReasonCode } from "./inspect/explain-key.js";
export {
  type CommittedOffset,
  type ConsumerGroup,
  type GroupsOptions,
  type GroupsResult,
  groups,
} from "./inspect/groups.js";
export {
  type LookupDamage,
  type LookupOptions,
  type LookupResult,
  type LookupStep,
  lookup,
  type PartitionLookup,
  type PlacedRecord,
} from "./inspect/lookup.js";
export { describePartition, type PartitionDescription, type SegmentDescription } from "./inspect/partition.js";
export type { Isolation, Query } from "./inspect/query.js";
export type { HeaderFilter, RecordFilters } from "./inspect/query-filter.js";
export type { Mark } from "./inspect/query-marks.js";
export {
  type Origin,
  type ReadOptions,
  readBatches,
  readRecords,
  type StoredBatch,
  type StoredRecord,
} from "./inspect/read.js";
export { type PartitionStats, type StatsOptions, type StatsResult, stats, type TopicStats } from "./inspect/stats.js";
export type { ContentStats, DeepStats, HeavyKey, RecordKind } from "./inspect/stats-census.js";
export type { BatchSizeBucket, TimeBucket } from "./inspect/stats-charts.js";
export type { SegmentStats } from "./inspect/stats-segments.js";
export type { CoordinatorView } from "./inspect/transaction-coordinator.js";
export {
  type OpenTransaction,
  type PartitionTransactions,
  type TransactionsOptions,
  type TransactionsResult,
  transactions,
} from "./inspect/transactions.js";
export type { FindingCode, Severity } from "./inspect/verify/catalogue.js";
export type { Finding } from "./inspect/verify/findings.js";
export { type PartitionOutcome, type VerifyOptions, type VerifyResult, verify } from "./inspect/verify/verify.js";
export { type CompactDetails, type CompactOptions, compact } from "./rewrite/compact.js";
export { type EraseDetails, type EraseOptions, erase, type OffsetRange } from "./rewrite/erase.js";
export type { PartitionReport, RewriteOptions, RewriteReport } from "./rewrite/operation.js";
export { type RecompressDetails, type RecompressOptions, recompress } from "./rewrite/recompress.js";
export { type ReindexDetails, type ReindexOptions, reindex } from "./rewrite/reindex.js";
export type { Fix, Loss, RepairDetails, TransactionInDoubt } from "./rewrite/repair/details.js";
export type { MendingReport } from "./rewrite/repair/examination.js";
export { type RepairOptions, repair } from "./rewrite/repair.js";
export { type RetainDetails, type RetainOptions, retain } from "./rewrite/retain.js";
export type { UnreadLoss } from "./rewrite/retain-readers.js";
export { type TruncateDetails, type TruncateOptions, truncate } from "./rewrite/truncate.js";
export type { LogPoint } from "./rewrite/truncation-points.js";
export { type UndoDetails, type UndoOptions, undo } from "./rewrite/undo.js";
export { type WriteSegmentOptions, type WrittenSegment, writeSegment } from "./rewrite/write-segment.js";
export type { RetentionRule } from "./rules/retention.js";
export type { CommonOptions, Progress } from "./storage/context.js";
export type { PartitionSelection } from "./storage/locate.js";
