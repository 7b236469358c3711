import { ByteBuilder, rangeOf } from "../../base/bytes.js";
import { invariant, MalformedError } from "../../base/errors.js";
import { type Int64, subtractInt64, writeInt64 } from "../../base/int64.js";
import type { Limits } from "../../base/limits.js";
import { CODEC_NAMES, type CodecName } from "../compression/codec.js";
import { CODECS } from "../compression/codecs.js";
import { crc32, crc32c } from "../crc.js";
import { ATTRIBUTE, LEGACY, LENGTH_AT, MAGIC_AT, NONE, PREFIX_BYTES, V2 } from "./layout.js";
import { checkOpenedRecords, checkRecord, checkWrapperEnd, RecordCursor } from "./record-cursor.js";
import { varintSize, writeVarint } from "./varint.js";
import { type BatchView, describeCrcMismatch } from "./view.js";

/** Sets the length and CRC of the magic 2 batch that runs from `start` to the end of `output`. */
export function sealBatch(output: ByteBuilder, start: number): void {
  const { bytes, view, length: end } = output;
  view.setInt32(start + LENGTH_AT, end - start - PREFIX_BYTES);
  view.setUint32(start + V2.crcAt, crc32c(bytes, view, start + V2.attributesAt, end));
}

function sealMessage(output: ByteBuilder, start: number): void {
  output.view.setInt32(start + LENGTH_AT, output.length - start - PREFIX_BYTES);
  output.view.setUint32(start + LEGACY.crcAt, crc32(output.bytes, start + MAGIC_AT, output.length));
}

/**
 * Derives a batch from another, in the same format, and appends it to `output`. A new CRC would hide damage, so each method
 * checks the old one first, and whatever it compresses it also decompresses and compares.
 */
export class BatchRewriter {
  private readonly records: RecordCursor;
  private readonly plain = new ByteBuilder();
  private readonly scratch = new ByteBuilder();

  constructor(limits: Limits) {
    this.records = new RecordCursor(limits);
  }

  /**
   * Keeps the records that `keep` accepts, as the broker's cleaner would write them, and returns how many. With none it
   * appends nothing. `deleteHorizon` applies to magic 2.
   */
  filter(
    batch: BatchView,
    keep: (record: RecordCursor) => boolean,
    deleteHorizon: Int64 | undefined,
    output: ByteBuilder,
  ): number {
    const records = this.open(batch);
    const plain = this.plain.clear();
    let baseTimestamp = deleteHorizon;
    let maxTimestamp: Int64 = NONE;
    let lastOffset = -1;
    let count = 0;
    while (records.next()) {
      if (!keep(records)) continue;
      checkRecord(batch, records, lastOffset);
      const { timestamp } = records;
      baseTimestamp ??= timestamp;
      if (timestamp > maxTimestamp) maxTimestamp = timestamp;
      lastOffset = records.offset;
      count++;
      if (batch.magic === 2) appendRebased(records, subtractInt64(timestamp, baseTimestamp), plain);
      else plain.append(records.bytes, records.recordStart, records.recordEnd);
    }
    checkWrapperEnd(batch, records);
    if (baseTimestamp === undefined || count === 0) return 0;
    if (batch.isLogAppendTime) maxTimestamp = batch.maxTimestamp;

    const payload = rangeOf(plain.bytes, 0, plain.length);
    if (batch.magic === 2) {
      const horizonBit = deleteHorizon === undefined ? 0 : ATTRIBUTE.deleteHorizon;
      const start = appendHeader(batch, (batch.attributes & ~ATTRIBUTE.deleteHorizon) | horizonBit, output);
      writeInt64(output.view, start + V2.baseTimestampAt, baseTimestamp);
      writeInt64(output.view, start + V2.maxTimestampAt, maxTimestamp);
      output.view.setInt32(start + V2.countAt, count);
      this.compress(payload, batch.codec, 2, undefined, output);
      sealBatch(output, start);
    } else if (batch.codecId === 0) {
      output.append(payload);
    } else {
      this.wrap(batch, payload, { lastOffset, maxTimestamp, codec: batch.codec }, output);
    }
    return count;
  }

  /** Magic 2: the header with no records, which keeps a producer's sequence or the log's end offset. */
  empty(batch: BatchView, output: ByteBuilder): void {
    requireValidCrc(batch);
    const start = appendHeader(batch, batch.attributes & ~(ATTRIBUTE.codec | ATTRIBUTE.deleteHorizon), output);
    writeInt64(output.view, start + V2.baseTimestampAt, NONE);
    output.view.setInt32(start + V2.countAt, 0);
    sealBatch(output, start);
  }

  /** The same records under another codec. An old wrapper that loses its codec becomes one batch for each message. */
  transcode(batch: BatchView, codec: CodecName, level: number | undefined, output: ByteBuilder): void {
    const records = this.open(batch);
    const payload = rangeOf(records.bytes, records.payloadStart, records.payloadEnd);
    if (batch.magic === 2) {
      checkOpenedRecords(batch, records);
      const start = appendHeader(batch, withCodec(batch.attributes, codec), output);
      this.compress(payload, codec, 2, level, output);
      sealBatch(output, start);
    } else if (codec === "none") {
      unwrap(batch, records, output);
    } else {
      const { lastOffset, maxTimestamp } = batch;
      const messages = batch.codecId === 0 ? this.asInnerMessage(batch) : payload;
      this.wrap(batch, messages, { lastOffset, maxTimestamp, codec, level }, output);
    }
  }

  private open(batch: BatchView): RecordCursor {
    requireValidCrc(batch);
    return this.records.open(batch);
  }

  private asInnerMessage(batch: BatchView): Uint8Array {
    this.plain.clear().append(batch.bytes, batch.start, batch.end);
    if (batch.magic === 1) writeInt64(this.plain.view, 0, 0);
    return this.plain.borrow();
  }

  private wrap(
    batch: BatchView,
    messages: Uint8Array,
    wrapper: { lastOffset: number; maxTimestamp: Int64; codec: CodecName; level?: number },
    output: ByteBuilder,
  ): void {
    const start = output.length;
    output.int64(wrapper.lastOffset);
    output.claim(8);
    output.int8(batch.magic);
    output.int8(withCodec(batch.attributes, wrapper.codec));
    if (batch.magic === 1) output.int64(wrapper.maxTimestamp);
    output.int32(-1);
    const valueLengthAt = output.claim(4);
    this.compress(messages, wrapper.codec, batch.magic, wrapper.level, output);
    output.view.setInt32(valueLengthAt, output.length - valueLengthAt - 4);
    sealMessage(output, start);
  }

  private compress(plain: Uint8Array, name: CodecName, magic: number, level: number | undefined, output: ByteBuilder) {
    const start = output.length;
    CODECS[name].compress(plain, output, magic, level);
    if (name === "none") return;
    const written = rangeOf(output.bytes, start, output.length);
    const restored = CODECS[name].decompress(written, this.scratch, magic, plain.length);
    invariant(Buffer.compare(restored, plain) === 0, `${name} gives back what it was given`);
  }
}

function requireValidCrc(batch: BatchView): void {
  if (!batch.hasValidCrc()) throw new MalformedError(describeCrcMismatch(batch));
}

const withCodec = (attributes: number, codec: CodecName): number =>
  (attributes & ~ATTRIBUTE.codec) | CODEC_NAMES.indexOf(codec);

function appendHeader(batch: BatchView, attributes: number, output: ByteBuilder): number {
  const start = output.length;
  output.append(batch.bytes, batch.start, batch.start + V2.headerBytes);
  output.view.setUint16(start + V2.attributesAt, attributes);
  return start;
}

function appendRebased(record: RecordCursor, timestampDelta: Int64, output: ByteBuilder): void {
  writeVarint(output, 1 + varintSize(timestampDelta) + record.recordEnd - record.offsetDeltaStart);
  output.int8(0);
  writeVarint(output, timestampDelta);
  output.append(record.bytes, record.offsetDeltaStart, record.recordEnd);
}

/** Each message takes over what its wrapper said for it: the absolute offset, and the time and its type. */
function unwrap(batch: BatchView, records: RecordCursor, output: ByteBuilder): void {
  for (let previousOffset = -1; records.next(); previousOffset = records.offset) {
    checkRecord(batch, records, previousOffset);
    const start = output.length;
    output.append(records.bytes, records.recordStart, records.recordEnd);
    writeInt64(output.view, start, records.offset);
    if (output.bytes[start + MAGIC_AT] === 1) {
      output.bytes[start + LEGACY.attributesAt] = withCodec(batch.attributes, "none");
      writeInt64(output.view, start + LEGACY.timestampAt, records.timestamp);
    }
    sealMessage(output, start);
  }
}
