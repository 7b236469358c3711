/**
 * A `.log` file is batches back to back. Every format starts with an offset and a length, and has its magic at byte 16.
 *
 *   Magic 2 (record batch)                        Magic 0 and 1 (message)
 *    0  int64   baseOffset                         0  int64   offset; a wrapper's is that of its last message
 *    8  int32   length of what follows             8  int32   length of what follows
 *   12  int32   partitionLeaderEpoch              12  uint32  CRC-32 from byte 16 on
 *   16  int8    magic                             16  int8    magic
 *   17  uint32  CRC-32C from byte 21 on           17  int8    attributes
 *   21  int16   attributes                        18  int64   timestamp (magic 1 only)
 *   23  int32   lastOffsetDelta                       int32   key length, key
 *   27  int64   baseTimestamp or delete horizon       int32   value length, value
 *   35  int64   maxTimestamp
 *   43  int64   producerId                        A compressed message is a wrapper: its value is a run of
 *   51  int16   producerEpoch                     uncompressed messages, compressed as one.
 *   53  int32   baseSequence
 *   57  int32   record count
 *   61  records, compressed as one
 */
export const LENGTH_AT = 8;
export const MAGIC_AT = 16;
/** The offset and the length, which the length does not count. */
export const PREFIX_BYTES = 12;

export const V2 = {
  leaderEpochAt: 12,
  crcAt: 17,
  attributesAt: 21,
  lastOffsetDeltaAt: 23,
  baseTimestampAt: 27,
  maxTimestampAt: 35,
  producerIdAt: 43,
  producerEpochAt: 51,
  baseSequenceAt: 53,
  countAt: 57,
  headerBytes: 61,
} as const;

export const LEGACY = { crcAt: 12, attributesAt: 17, timestampAt: 18 } as const;

export const legacyKeyLengthAt = (magic: number): number => (magic === 0 ? 18 : 26);

/** By magic. */
export const MIN_BATCH_BYTES: readonly number[] = [26, 34, V2.headerBytes];

export const ATTRIBUTE = {
  codec: 0x07,
  logAppendTime: 0x08,
  transactional: 0x10,
  control: 0x20,
  deleteHorizon: 0x40,
} as const;

/** Stands for an absent timestamp, producer id, epoch or sequence. */
export const NONE = -1;

/** Who dated a record: its producer, the broker, or in magic 0 nobody. */
export type TimestampType = "CreateTime" | "LogAppendTime" | "NoTimestampType";

/** Sequence numbers wrap from 2^31-1 to 0. */
export const addToSequence = (sequence: number, delta: number): number =>
  sequence === NONE ? NONE : (sequence + delta) & 0x7fff_ffff;
