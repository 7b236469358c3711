import { dataViewOf, NO_BYTES } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { type Int64, readInt64 } from "../../base/int64.js";
import { CODEC_NAMES, type CodecName } from "../compression/codec.js";
import { crc32, crc32c } from "../crc.js";
import type { TimestampType } from "./layout.js";
import * as layout from "./layout.js";

// V8 folds a module's private constants into its code, but no imported ones.
const { ATTRIBUTE, addToSequence, LEGACY, LENGTH_AT, MAGIC_AT, MIN_BATCH_BYTES, NONE, PREFIX_BYTES, V2 } = layout;

/** What {@link declaredBatchSize} reads. */
export const FRAMING_BYTES = MAGIC_AT + 1;

/** The offset field of the batch that starts here, rounded if it is beyond 2^53. */
export const offsetAt = (view: DataView, start: number): number =>
  view.getInt32(start) * 2 ** 32 + view.getUint32(start + 4);

/** The size of the batch that starts here, or 0 if its magic and length cannot be those of a batch. */
export function declaredBatchSize(view: DataView, start: number): number {
  const size = PREFIX_BYTES + view.getInt32(start + LENGTH_AT);
  const magic = view.getUint8(start + MAGIC_AT);
  return magic <= 2 && size >= MIN_BATCH_BYTES[magic] ? size : 0;
}

/**
 * The header of one batch of any format, read in place. One view is pointed at batch after batch and owns no bytes, so
 * keep its values rather than the view. Fields that an old format lacks read as Kafka reports them.
 */
export class BatchView {
  bytes: Buffer = NO_BYTES;
  view: DataView = dataViewOf(NO_BYTES);
  /** Of the batch in `bytes`. */
  start = 0;
  /** Of the batch in its file. */
  position = 0;
  size = 0;
  magic = 2;
  attributes = 0;
  /** For a wrapper of an old format this is its last offset: the first is known only from its messages. */
  baseOffset = 0;
  lastOffset = 0;
  /** Saves checking the CRC of these same bytes twice. */
  isKnownIntact = false;

  /** The whole batch must lie in `bytes`, with framing that {@link declaredBatchSize} accepts. */
  point(bytes: Buffer, view: DataView, start: number, position: number): this {
    this.bytes = bytes;
    this.view = view;
    this.start = start;
    this.position = position;
    this.isKnownIntact = false;
    this.size = PREFIX_BYTES + view.getInt32(start + LENGTH_AT);
    this.magic = bytes[start + MAGIC_AT];
    this.baseOffset = offsetAt(view, start);
    if (this.magic === 2) {
      this.attributes = view.getUint16(start + V2.attributesAt);
      this.lastOffset = this.baseOffset + view.getInt32(start + V2.lastOffsetDeltaAt);
    } else {
      const known = ATTRIBUTE.codec | (this.magic === 1 ? ATTRIBUTE.logAppendTime : 0);
      this.attributes = bytes[start + LEGACY.attributesAt] & known;
      this.lastOffset = this.baseOffset;
    }
    return this;
  }

  get end(): number {
    return this.start + this.size;
  }

  /** False for offsets that are negative, reversed or beyond 2^53, which kseg does not handle. */
  get hasUsableOffsets(): boolean {
    return this.baseOffset >= 0 && this.lastOffset >= this.baseOffset && this.lastOffset < Number.MAX_SAFE_INTEGER;
  }

  get storedCrc(): number {
    return this.view.getUint32(this.start + (this.magic === 2 ? V2.crcAt : LEGACY.crcAt));
  }

  computeCrc(): number {
    if (this.magic === 2) return crc32c(this.bytes, this.view, this.start + V2.attributesAt, this.end);
    return crc32(this.bytes, this.start + MAGIC_AT, this.end);
  }

  hasValidCrc(): boolean {
    return (this.isKnownIntact ||= this.storedCrc === this.computeCrc());
  }

  get codecId(): number {
    return this.attributes & ATTRIBUTE.codec;
  }

  /** Throws for an id that names no codec. */
  get codec(): CodecName {
    if (this.codecId >= CODEC_NAMES.length) throw new MalformedError(`codec id ${this.codecId} is not a known codec`);
    return CODEC_NAMES[this.codecId];
  }

  get isLogAppendTime(): boolean {
    return (this.attributes & ATTRIBUTE.logAppendTime) !== 0;
  }

  get timestampType(): TimestampType {
    if (this.magic === 0) return "NoTimestampType";
    return this.isLogAppendTime ? "LogAppendTime" : "CreateTime";
  }

  get isTransactional(): boolean {
    return (this.attributes & ATTRIBUTE.transactional) !== 0;
  }

  get isControl(): boolean {
    return (this.attributes & ATTRIBUTE.control) !== 0;
  }

  /** When the cleaner may remove the batch's tombstones, or the batch itself if it is a spent marker. */
  get deleteHorizon(): Int64 | undefined {
    return this.attributes & ATTRIBUTE.deleteHorizon ? this.baseTimestamp : undefined;
  }

  get baseTimestamp(): Int64 {
    return this.magic === 2 ? readInt64(this.view, this.start + V2.baseTimestampAt) : this.maxTimestamp;
  }

  get maxTimestamp(): Int64 {
    if (this.magic === 0) return NONE;
    return readInt64(this.view, this.start + (this.magic === 2 ? V2.maxTimestampAt : LEGACY.timestampAt));
  }

  get leaderEpoch(): number {
    return this.magic === 2 ? this.view.getInt32(this.start + V2.leaderEpochAt) : NONE;
  }

  get producerId(): Int64 {
    return this.magic === 2 ? readInt64(this.view, this.start + V2.producerIdAt) : NONE;
  }

  get producerEpoch(): number {
    return this.magic === 2 ? this.view.getInt16(this.start + V2.producerEpochAt) : NONE;
  }

  get baseSequence(): number {
    return this.magic === 2 ? this.view.getInt32(this.start + V2.baseSequenceAt) : NONE;
  }

  get lastSequence(): number {
    return addToSequence(this.baseSequence, this.lastOffset - this.baseOffset);
  }

  /** Undefined for a wrapper of an old format, whose header does not say. */
  get recordCount(): number | undefined {
    if (this.magic === 2) return this.view.getInt32(this.start + V2.countAt);
    return this.codecId === 0 ? 1 : undefined;
  }
}

export function describeCrcMismatch(batch: BatchView): string {
  const hex = (crc: number) => crc.toString(16).padStart(8, "0");
  return `the batch's stored CRC is ${hex(batch.storedCrc)} but its contents give ${hex(batch.computeCrc())}`;
}
