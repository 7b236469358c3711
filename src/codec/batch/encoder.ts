import { ByteBuilder, MAX_INT32 } from "../../base/bytes.js";
import { MalformedError, usageError } from "../../base/errors.js";
import { type Int64, subtractInt64 } from "../../base/int64.js";
import { CODEC_NAMES, type CodecName, requireLevel } from "../compression/codec.js";
import { CODECS } from "../compression/codecs.js";
import { FieldChecks } from "../field-checks.js";
import { readMarker } from "./control.js";
import { ATTRIBUTE, NONE, type TimestampType, V2 } from "./layout.js";
import { RecordCursor } from "./record-cursor.js";
import { sealBatch } from "./rewriter.js";
import { writeVarint } from "./varint.js";
import { BatchView } from "./view.js";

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
  /**
   * Under LogAppendTime, the time of every record; with no records, that of the ones that the batch once held. In any
   * other batch it follows from the records, whatever is given.
   */
  readonly maxTimestamp?: bigint;
  readonly deleteHorizon?: bigint | null;
  readonly producerId?: bigint;
  readonly producerEpoch?: number;
  readonly baseSequence?: number;
  readonly isTransactional?: boolean;
  readonly isControl?: boolean;
}

const check = new FieldChecks("invalid-batch");
const TIMESTAMP_TYPES: readonly TimestampType[] = ["CreateTime", "LogAppendTime", "NoTimestampType"];
// The offset after the batch must be exact too.
const MAX_OFFSET = Number.MAX_SAFE_INTEGER - 1;

// Reused, since allocating them costs several times as much as encoding a small batch.
const plain = new ByteBuilder();
const body = new ByteBuilder();
const output = new ByteBuilder();

/** Encodes one record batch (magic 2). */
export function encodeBatch(batch: NewBatch): Buffer {
  check.object("batch", batch);
  const records = check.objects("records", batch.records);
  const baseOffset = check.integer("baseOffset", batch.baseOffset, 0, MAX_OFFSET);
  const maxOffset = Math.min(baseOffset + MAX_INT32, MAX_OFFSET);
  const codec = batch.codec ?? "none";
  if (!CODEC_NAMES.includes(codec)) check.refuse("codec", `one of ${CODEC_NAMES.join(", ")}`, codec);
  if (batch.level !== undefined) requireLevel(codec, CODECS[codec].levels, batch.level);
  const attributes = attributesOf(batch, records.length === 0 ? "none" : codec);
  const baseTimestamp =
    attributes & ATTRIBUTE.deleteHorizon
      ? check.int64("deleteHorizon", batch.deleteHorizon ?? NONE)
      : check.int64("timestamp", records[0]?.timestamp ?? NONE);

  plain.clear();
  let newest: Int64 = NONE;
  let offset = baseOffset - 1;
  for (const record of records) {
    offset = check.integer("offset", record.offset ?? offset + 1, offset + 1, maxOffset);
    const timestamp = check.int64("timestamp", record.timestamp ?? NONE);
    if (timestamp > newest) newest = timestamp;
    writeRecordBody(record, subtractInt64(timestamp, baseTimestamp), offset - baseOffset, body.clear());
    check.that(plain.length + body.length < MAX_INT32 - V2.headerBytes, "a batch holds less than 2 GiB of records");
    writeVarint(plain, body.length);
    plain.append(body.bytes, 0, body.length);
  }
  const lowestLast = Math.max(offset, baseOffset);
  const lastOffset = check.integer("lastOffset", batch.lastOffset ?? lowestLast, lowestLast, maxOffset);
  const givenTime = check.int64("maxTimestamp", batch.maxTimestamp ?? newest);
  const producerId = check.int64("producerId", batch.producerId ?? NONE);
  check.that(!batch.isTransactional || producerId >= 0, "a transactional batch needs a `producerId`");

  output.clear().int64(baseOffset);
  output.claim(4);
  output.int32(check.int32("leaderEpoch", batch.leaderEpoch ?? NONE));
  output.int8(2);
  output.claim(4);
  output.int16(attributes);
  output.int32(lastOffset - baseOffset);
  output.int64(baseTimestamp);
  output.int64(attributes & ATTRIBUTE.logAppendTime || records.length === 0 ? givenTime : newest);
  output.int64(producerId);
  output.int16(check.int16("producerEpoch", batch.producerEpoch ?? NONE));
  output.int32(check.int32("baseSequence", batch.baseSequence ?? NONE));
  output.int32(records.length);
  if (records.length > 0) CODECS[codec].compress(plain.borrow(), output, 2, batch.level);
  sealBatch(output, 0);
  if (batch.isControl) checkControlRecords(new BatchView().point(output.bytes, output.view, 0, 0));
  return output.copy();
}

function attributesOf(batch: NewBatch, codec: CodecName): number {
  const type = batch.timestampType ?? "CreateTime";
  if (!TIMESTAMP_TYPES.includes(type)) check.refuse("timestampType", `one of ${TIMESTAMP_TYPES.join(", ")}`, type);
  return (
    CODEC_NAMES.indexOf(codec) |
    (type === "LogAppendTime" ? ATTRIBUTE.logAppendTime : 0) |
    (check.flag("isTransactional", batch.isTransactional) ? ATTRIBUTE.transactional : 0) |
    (check.flag("isControl", batch.isControl) ? ATTRIBUTE.control : 0) |
    ((batch.deleteHorizon ?? null) === null ? 0 : ATTRIBUTE.deleteHorizon)
  );
}

/** A broker reads these while it loads the log, and fails on one that it cannot parse. */
function checkControlRecords(batch: BatchView): void {
  try {
    for (const records = new RecordCursor().open(batch); records.next(); ) {
      if (!readMarker(records)) continue;
      check.that(batch.isTransactional && batch.recordCount === 1, "a marker needs a transactional batch of its own");
    }
  } catch (error) {
    throw error instanceof MalformedError ? usageError({ code: "invalid-batch", problem: error.problem }) : error;
  }
}

function writeRecordBody(record: NewRecord, timestampDelta: Int64, offsetDelta: number, output: ByteBuilder): void {
  const headers = check.objects("headers", record.headers ?? []);
  output.int8(0);
  writeVarint(output, timestampDelta);
  writeVarint(output, offsetDelta);
  writeField("key", record.key ?? null, output);
  writeField("value", record.value ?? null, output);
  writeVarint(output, headers.length);
  for (const { key, value } of headers) {
    if (typeof key !== "string") check.refuse("headers[].key", "a string", key);
    writeField("headers[].key", key, output);
    writeField("headers[].value", value, output);
  }
}

function writeField(name: string, field: Uint8Array | string | null, output: ByteBuilder): void {
  const bytes = typeof field === "string" ? Buffer.from(field) : field;
  if (bytes !== null && !(bytes instanceof Uint8Array)) check.refuse(name, "bytes, a string or null", field);
  writeVarint(output, bytes === null ? -1 : bytes.length);
  if (bytes !== null) output.append(bytes);
}
