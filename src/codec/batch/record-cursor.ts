import { ByteBuilder, dataViewOf, NO_BYTES, rangeOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { addInt64, type Int64, readInt64 } from "../../base/int64.js";
import { DEFAULT_LIMITS, type Limits } from "../../base/limits.js";
import { CODECS } from "../compression/codecs.js";
import { crc32 } from "../crc.js";
import { ATTRIBUTE, LEGACY, legacyKeyLengthAt, MAGIC_AT, NONE, V2 } from "./layout.js";
import { VarintReader } from "./varint.js";
import { type BatchView, declaredBatchSize, FRAMING_BYTES } from "./view.js";

/** Positions in the cursor's `bytes`. A `valueLength` of -1 is null. */
export type HeaderVisitor = (keyStart: number, keyLength: number, valueStart: number, valueLength: number) => void;

/**
 * Walks the records of a batch of any format without allocating. Its fields describe the current record, as positions in
 * `bytes`, which stays valid until the next `open` or until the batch's own bytes change. Throws MalformedError.
 */
export class RecordCursor extends VarintReader {
  offset = 0;
  keyStart = 0;
  /** -1 for null. */
  keyLength = -1;
  valueStart = 0;
  /** -1 for null. */
  valueLength = -1;
  headerCount = 0;
  /** The whole record. */
  recordStart = 0;
  recordEnd = 0;
  /** Magic 2: where the part that does not depend on the batch's base timestamp starts. */
  offsetDeltaStart = 0;
  /** All records of the batch, decompressed. */
  payloadStart = 0;
  payloadEnd = 0;
  /** Magic 2: from the batch's base timestamp. */
  timestampDelta: Int64 = 0;
  readonly maxDecompressedBytes: number;

  private readonly scratch = new ByteBuilder();
  private headersStart = 0;
  private magic = 2;
  private remaining = 0;
  private baseOffset = 0;
  private baseTimestamp: Int64 = NONE;
  /** Under LogAppendTime, the time of every record. */
  private appendTime: Int64 | undefined;
  private messageView: DataView = dataViewOf(NO_BYTES);

  constructor(limits: Limits = DEFAULT_LIMITS) {
    super();
    this.maxDecompressedBytes = limits.maxDecompressedBytes;
  }

  open(batch: BatchView): this {
    this.magic = batch.magic;
    this.appendTime = batch.isLogAppendTime ? batch.maxTimestamp : undefined;
    if (batch.magic === 2) this.openBatch(batch);
    else this.openMessages(batch);
    return this;
  }

  next(): boolean {
    return this.magic === 2 ? this.nextRecord() : this.nextMessage();
  }

  /** Worked out on request, since storing a number this large would allocate for each record. */
  get timestamp(): Int64 {
    const hasNone = this.magic < 2 && this.bytes[this.recordStart + MAGIC_AT] === 0;
    return hasNone ? NONE : (this.appendTime ?? addInt64(this.baseTimestamp, this.timestampDelta));
  }

  /** The current key, as a view. */
  borrowKey(): Uint8Array | null {
    return this.keyLength < 0 ? null : rangeOf(this.bytes, this.keyStart, this.keyStart + this.keyLength);
  }

  /** The current value, as a view. */
  borrowValue(): Uint8Array | null {
    return this.valueLength < 0 ? null : rangeOf(this.bytes, this.valueStart, this.valueStart + this.valueLength);
  }

  forEachHeader(visit: HeaderVisitor): void {
    this.position = this.headersStart;
    this.walkHeaders(visit);
  }

  /** Old formats: the CRC of the current message, which inside a wrapper has one of its own. */
  get messageCrc(): number {
    return this.messageView.getUint32(this.recordStart + LEGACY.crcAt);
  }

  hasValidMessageCrc(): boolean {
    return this.messageCrc === crc32(this.bytes, this.recordStart + MAGIC_AT, this.recordEnd);
  }

  /** Kept out of hot loops: where several messages spell one offset, V8 makes that string for every record. */
  fault(problem: string): MalformedError {
    return new MalformedError(`the record at offset ${this.offset} ${problem}`);
  }

  private openBatch(batch: BatchView): void {
    this.remaining = batch.recordCount ?? 0;
    if (this.remaining < 0) throw new MalformedError(`the batch claims ${this.remaining} records`);
    this.baseOffset = batch.baseOffset;
    this.baseTimestamp = batch.baseTimestamp;
    const start = batch.start + V2.headerBytes;
    // Kafka does not look past the header of a batch with no records.
    if (this.remaining === 0) this.setPayload(batch.bytes, start, start);
    else if (batch.codecId === 0) this.setPayload(batch.bytes, start, batch.end);
    else this.decompress(batch, rangeOf(batch.bytes, start, batch.end));
  }

  private decompress(batch: BatchView, compressed: Uint8Array): void {
    const plain = CODECS[batch.codec].decompress(compressed, this.scratch, batch.magic, this.maxDecompressedBytes);
    this.setPayload(plain, 0, plain.length);
  }

  private setPayload(bytes: Uint8Array, start: number, end: number): void {
    this.bytes = bytes;
    this.payloadStart = this.recordEnd = start;
    this.payloadEnd = end;
  }

  private nextRecord(): boolean {
    if (this.remaining === 0) {
      if (this.recordEnd !== this.payloadEnd) throw new MalformedError("bytes are left after the batch's last record");
      return false;
    }
    this.remaining--;
    this.recordStart = this.position = this.recordEnd;
    const length = this.varint();
    const end = (this.recordEnd = this.position + length);
    if (length < 0 || end > this.payloadEnd) throw new MalformedError("a record runs past its batch's end");
    this.position++;
    this.timestampDelta = this.varlong();
    this.offsetDeltaStart = this.position;
    this.offset = this.baseOffset + this.varint();
    // `fieldLength` and `skip` are spelled out, since V8 would have no room left to inline them.
    const keyLength = this.varint();
    if (keyLength > end - this.position) throw this.misfit();
    this.keyStart = this.position;
    this.keyLength = keyLength < 0 ? -1 : keyLength;
    if (keyLength > 0) this.position += keyLength;
    const valueLength = this.varint();
    if (valueLength > end - this.position) throw this.misfit();
    this.valueStart = this.position;
    this.valueLength = valueLength < 0 ? -1 : valueLength;
    if (valueLength > 0) this.position += valueLength;
    this.headerCount = this.varint();
    this.headersStart = this.position;
    if (this.headerCount !== 0) this.walkHeaders();
    if (this.position !== end) throw this.misfit();
    return true;
  }

  /** Kafka takes any negative length for null. */
  private fieldLength(): number {
    const length = this.varint();
    if (length > this.recordEnd - this.position) throw this.misfit();
    return length < 0 ? -1 : length;
  }

  private skip(length: number): number {
    const start = this.position;
    if (length > 0) this.position += length;
    return start;
  }

  private walkHeaders(visit?: HeaderVisitor): void {
    if (this.headerCount < 0) throw this.fault("has a negative header count");
    for (let i = 0; i < this.headerCount; i++) {
      const keyLength = this.fieldLength();
      if (keyLength < 0) throw this.fault("has a header with no key");
      const keyStart = this.skip(keyLength);
      const valueLength = this.fieldLength();
      const valueStart = this.skip(valueLength);
      visit?.(keyStart, keyLength, valueStart, valueLength);
    }
  }

  private misfit(): MalformedError {
    return new MalformedError(`the fields of the record at offset ${this.offset} do not add up to its length`);
  }

  private openMessages(batch: BatchView): void {
    this.baseOffset = this.baseTimestamp = 0;
    this.headerCount = 0;
    this.messageView = batch.view;
    this.setPayload(batch.bytes, batch.start, batch.end);
    if (batch.codecId === 0) return;

    this.readMessage();
    const compressed = this.borrowValue();
    if (compressed === null) throw new MalformedError("a compressed message has no value");
    this.decompress(batch, compressed);
    this.messageView = dataViewOf(this.bytes);
    if (!this.nextMessage()) throw new MalformedError("a compressed message holds no messages");
    do {
      if (this.bytes[this.recordStart + LEGACY.attributesAt] & ATTRIBUTE.codec) {
        throw new MalformedError("a compressed message holds another compressed one");
      }
    } while (this.nextMessage());
    // Magic 1 counts inner offsets from a base that only the last of them reveals.
    if (batch.magic === 1 && batch.lastOffset !== 0) this.baseOffset = batch.lastOffset - this.offset;
    if (this.baseOffset < 0) throw new MalformedError("a compressed message's offset is below that of its contents");
    this.recordEnd = this.payloadStart;
  }

  private nextMessage(): boolean {
    if (this.recordEnd === this.payloadEnd) return false;
    this.readMessage();
    return true;
  }

  private readMessage(): void {
    const view = this.messageView;
    const start = this.recordEnd;
    const size = this.payloadEnd - start < FRAMING_BYTES ? 0 : declaredBatchSize(view, start);
    const magic = this.bytes[start + MAGIC_AT];
    if (size === 0 || magic > 1 || size > this.payloadEnd - start) {
      throw new MalformedError("a message inside a compressed one has a wrong length or magic");
    }
    this.recordStart = start;
    this.recordEnd = start + size;
    this.offset = this.baseOffset + Number(readInt64(view, start));
    this.timestampDelta = magic === 0 ? NONE : readInt64(view, start + LEGACY.timestampAt);
    this.keyStart = start + legacyKeyLengthAt(magic) + 4;
    this.keyLength = Math.max(view.getInt32(this.keyStart - 4), -1);
    this.valueStart = this.keyStart + Math.max(this.keyLength, 0) + 4;
    if (this.valueStart > this.recordEnd) throw this.misfit();
    this.valueLength = Math.max(view.getInt32(this.valueStart - 4), -1);
    if (this.valueStart + Math.max(this.valueLength, 0) !== this.recordEnd) throw this.misfit();
  }
}

/**
 * Checks the cursor's record against its batch and the offset before it, which decoding alone does not: a reader can show
 * such a record, but no writer may build on it.
 */
export function checkRecord(batch: BatchView, record: RecordCursor, previousOffset: number): void {
  const isInBatch = record.offset <= batch.lastOffset && (batch.magic < 2 || record.offset >= batch.baseOffset);
  if (!isInBatch) throw record.fault("is outside its batch's offsets");
  if (record.offset <= previousOffset) throw record.fault(`follows the one at ${previousOffset}`);
  if (batch.magic < 2 && batch.codecId !== 0 && !record.hasValidMessageCrc()) throw record.fault("fails its own CRC");
}

/** Decodes and checks every record of a batch, and returns how many there are. */
export function checkRecords(batch: BatchView, records: RecordCursor): number {
  return checkOpenedRecords(batch, records.open(batch));
}

/** The same for a cursor that has just opened the batch. */
export function checkOpenedRecords(batch: BatchView, records: RecordCursor): number {
  let count = 0;
  for (let previousOffset = -1; records.next(); previousOffset = records.offset, count++) {
    checkRecord(batch, records, previousOffset);
  }
  return count;
}

/**
 * Like `checkRecords`, and returns the largest timestamp of the records if the batch's header gives another. A batch that
 * the cleaner has emptied keeps the one that it had.
 */
export function findWrongMaxTimestamp(batch: BatchView, records: RecordCursor): Int64 | undefined {
  const { baseTimestamp } = batch;
  // Where no sum can overflow, comparing the deltas saves making each record's timestamp.
  const goesByDelta = batch.magic === 2 && !batch.isLogAppendTime && typeof baseTimestamp === "number";
  let largestDelta = Number.NEGATIVE_INFINITY;
  let largest: Int64 = Number.NEGATIVE_INFINITY;
  records.open(batch);
  for (let previousOffset = -1; records.next(); previousOffset = records.offset) {
    checkRecord(batch, records, previousOffset);
    const { timestampDelta } = records;
    if (goesByDelta && typeof timestampDelta === "number") largestDelta = Math.max(largestDelta, timestampDelta);
    else if (records.timestamp > largest) largest = records.timestamp;
  }
  const latest = Number.isFinite(largestDelta) ? addInt64(baseTimestamp, largestDelta) : largest;
  if (latest > largest) largest = latest;
  // Kafka takes every negative time for none.
  return batch.recordCount === 0 || largest === batch.maxTimestamp || (largest < 0 && batch.maxTimestamp < 0)
    ? undefined
    : largest;
}

/** For a cursor at the end of an old wrapper. What is rebuilt from its messages ends where they do, whatever it claims. */
export function checkWrapperEnd(batch: BatchView, lastRecord: RecordCursor): void {
  if (batch.magic < 2 && lastRecord.offset !== batch.lastOffset)
    throw lastRecord.fault(`is the last of a wrapper that claims offset ${batch.lastOffset}`);
}
