/**
 * `kseg/codec`: Kafka's files from bytes to values and back, with no I/O. An encoder throws a usage error rather than write
 * what is not valid. Whatever is exported here keeps working in later releases, and is listed in surface.txt.
 */
export { KsegError } from "../base/errors.js";
export type { Limits } from "../base/limits.js";
export { encodeBatch, type NewBatch, type NewRecord } from "./batch/encoder.js";
export type { TimestampType } from "./batch/layout.js";
export { decodeBatches, type LogRecord, type RecordBatch, type RecordHeader } from "./batch/records.js";
export { CODEC_NAMES, type CodecName } from "./compression/codec.js";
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
} from "./files/checkpoints.js";
export { DECODER_NAMES } from "./files/names.js";
export { decodeProducerSnapshot, encodeProducerSnapshot, type ProducerEntry } from "./files/producer-snapshot.js";
export {
  decodeOffsetIndex,
  decodeTimeIndex,
  encodeOffsetIndex,
  encodeTimeIndex,
  type OffsetIndexEntry,
  type TimeIndexEntry,
} from "./index/indexes.js";
export { type AbortedTransaction, decodeTxnIndex, encodeTxnIndex } from "./index/txn-index.js";
