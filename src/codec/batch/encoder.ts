import { ByteBuilder, MAX_INT32 } from "../../base/bytes.js";
import { usageError } from "../../base/errors.js";
import { type Int64, subtractInt64 } from "../../base/int64.js";
import { CODEC_NAMES, type CodecName, requireLevel } from "../compression/codec.js";
import { CODECS } from "../compression/codecs.js";
import { ATTRIBUTE, NONE, type TimestampType } from "./layout.js";
import { sealBatch } from "./rewriter.js";
import { writeVarint } from "./varint.js";

/** Strings are written as UTF-8. */
export interface NewRecord {
  /** By default, one more than the record before. */
  readonly offset?: number;
  /** Epoch milliseconds; by default -1, for none. */
  readonly timestamp?: bigint;
  readonly key?: Uint8Array | string | null;
  readonly value?: Uint8Array | string | null;
  readonly headers?: readonly { readonly key: string; readonly value: Uint8Array | string | null }[];
}

/** A decoded batch is one of these too. What is left out is absent, or follows from the records. */
export interface NewBatch {
  readonly baseOffset: number;
  readonly records: readonly NewRecord[];
  readonly lastOffset?: number;
  readonly codec?: CodecName;
  readonly level?: number;
  readonly leaderEpoch?: number;
  readonly timestampType?: TimestampType;
  /** Under LogAppendTime, the time of every record. */
  readonly maxTimestamp?: bigint;
  readonly deleteHorizon?: bigint | null;
  readonly producerId?: bigint;
  readonly producerEpoch?: number;
  readonly baseSequence?: number;
  readonly isTransactional?: boolean;
  readonly isControl?: boolean;
}

// Reused, since allocating them costs several times as much as encoding a small batch.
const plain = new ByteBuilder();
const body = new ByteBuilder();
const output = new ByteBuilder();

/** Encodes one record batch (magic 2). */
export function encodeBatch(batch: NewBatch): Buffer {
  const { baseOffset, records, deleteHorizon = null, level } = batch;
  const codec = batch.codec ?? "none";
  check(CODEC_NAMES.includes(codec), `there is no codec "${codec}"`);
  if (level !== undefined) requireLevel(codec, CODECS[codec].levels, level);
  const baseTimestamp = signed("timestamp", deleteHorizon ?? records[0]?.timestamp, 64);

  plain.clear();
  let maxTimestamp: Int64 = NONE;
  let offset = baseOffset - 1;
  for (const record of records) {
    const previousOffset = offset;
    offset = record.offset ?? previousOffset + 1;
    check(Number.isSafeInteger(offset) && offset > previousOffset, `offset ${offset} is out of order`);
    const timestamp = signed("timestamp", record.timestamp, 64);
    if (timestamp > maxTimestamp) maxTimestamp = timestamp;
    writeRecordBody(record, subtractInt64(timestamp, baseTimestamp), offset - baseOffset, body.clear());
    writeVarint(plain, body.length);
    plain.append(body.bytes, 0, body.length);
  }
  const lastOffset = batch.lastOffset ?? Math.max(offset, baseOffset);
  check(Number.isSafeInteger(baseOffset) && baseOffset >= 0, `${baseOffset} is not an offset`);
  check(Number.isSafeInteger(lastOffset) && lastOffset >= Math.max(offset, baseOffset), "lastOffset is too low");
  check(lastOffset < Number.MAX_SAFE_INTEGER, "the offset behind the batch must be below 2^53");
  check(lastOffset - baseOffset <= MAX_INT32, "a batch spans at most 2^31 offsets");

  output.clear().int64(baseOffset);
  output.claim(4);
  output.int32(Number(signed("leaderEpoch", batch.leaderEpoch, 32)));
  output.int8(2);
  output.claim(4);
  output.int16(attributesOf(batch, records.length === 0 ? "none" : codec));
  output.int32(lastOffset - baseOffset);
  output.int64(baseTimestamp);
  output.int64(signed("maxTimestamp", batch.maxTimestamp ?? maxTimestamp, 64));
  output.int64(signed("producerId", batch.producerId, 64));
  output.int16(Number(signed("producerEpoch", batch.producerEpoch, 16)));
  output.int32(Number(signed("baseSequence", batch.baseSequence, 32)));
  output.int32(records.length);
  if (records.length > 0) CODECS[codec].compress(plain.borrow(), output, 2, level);
  sealBatch(output, 0);
  return output.copy();
}

function attributesOf(batch: NewBatch, codec: CodecName): number {
  return (
    CODEC_NAMES.indexOf(codec) |
    (batch.timestampType === "LogAppendTime" ? ATTRIBUTE.logAppendTime : 0) |
    (batch.isTransactional ? ATTRIBUTE.transactional : 0) |
    (batch.isControl ? ATTRIBUTE.control : 0) |
    ((batch.deleteHorizon ?? null) === null ? 0 : ATTRIBUTE.deleteHorizon)
  );
}

function writeRecordBody(record: NewRecord, timestampDelta: Int64, offsetDelta: number, output: ByteBuilder): void {
  const headers = record.headers ?? [];
  output.int8(0);
  writeVarint(output, timestampDelta);
  writeVarint(output, offsetDelta);
  writeField(record.key ?? null, output);
  writeField(record.value ?? null, output);
  writeVarint(output, headers.length);
  for (const header of headers) {
    check(typeof header.key === "string", "a header needs a key");
    writeField(header.key, output);
    writeField(header.value, output);
  }
}

function writeField(field: Uint8Array | string | null, output: ByteBuilder): void {
  const bytes = typeof field === "string" ? Buffer.from(field) : field;
  check(bytes === null || bytes instanceof Uint8Array, "keys and values are bytes, strings or null");
  writeVarint(output, bytes === null ? -1 : bytes.length);
  if (bytes !== null) output.append(bytes);
}

/** A value that does not fit would otherwise be stored as another one. */
function signed(name: string, given: Int64 | undefined, bits: number): Int64 {
  const value = given ?? NONE;
  const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
  check(isWhole && BigInt.asIntN(bits, BigInt(value)) === BigInt(value), `${name} ${value} is not an int${bits}`);
  return value;
}

function check(condition: boolean, problem: string): void {
  if (!condition) throw usageError({ code: "invalid-batch", problem });
}
