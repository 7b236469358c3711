/** Batches and records as plain objects that own their bytes: the friendly layer over the cursors. */

import { bufferOf, copyOf, dataViewOf } from "../../base/bytes.js";
import { locate, MalformedError } from "../../base/errors.js";
import { batchTooLarge, decompressedTooLarge, type Limits, limitsOf } from "../../base/limits.js";
import type { CodecName } from "../compression/codec.js";
import { checkValue } from "../field-checks.js";
import type { TimestampType } from "./layout.js";
import { RecordCursor } from "./record-cursor.js";
import { BatchView, declaredBatchSize, describeCrcMismatch, FRAMING_BYTES } from "./view.js";

/** A record's header. Keys may repeat. */
export interface RecordHeader {
  readonly key: string;
  readonly value: Uint8Array | null;
}

/** A record that owns its bytes. Its timestamp is in epoch milliseconds. */
export interface LogRecord {
  readonly offset: number;
  /** Epoch milliseconds, or -1 for none. */
  readonly timestamp: bigint;
  readonly timestampType: TimestampType;
  readonly key: Uint8Array | null;
  /** Null is a tombstone. */
  readonly value: Uint8Array | null;
  readonly headers: readonly RecordHeader[];
}

/** Epochs, sequences, the producer id and timestamps are -1 where the batch has none. */
export interface RecordBatch {
  /** The byte where it starts. */
  readonly position: number;
  readonly sizeBytes: number;
  /** 2 for a record batch; 0 or 1 for an old message, which if compressed holds several records. */
  readonly magic: number;
  readonly codec: CodecName;
  readonly crc: number;
  /** The offsets that it was written with. After compaction its records may cover less. */
  readonly baseOffset: number;
  readonly lastOffset: number;
  readonly leaderEpoch: number;
  readonly timestampType: TimestampType;
  readonly maxTimestamp: bigint;
  /** When the cleaner may remove its tombstones, if that has been decided. */
  readonly deleteHorizon: bigint | null;
  readonly producerId: bigint;
  readonly producerEpoch: number;
  readonly baseSequence: number;
  readonly isTransactional: boolean;
  /** Its record is a transaction marker or a KRaft control record, not data. */
  readonly isControl: boolean;
  readonly records: readonly LogRecord[];
}

// About what a record or header costs as objects, though it may be stored in two bytes.
const OBJECT_BYTES = 256;

function requireRoomFor(objects: number, { maxDecompressedBytes }: RecordCursor): void {
  if (objects * OBJECT_BYTES > maxDecompressedBytes) throw decompressedTooLarge(maxDecompressedBytes);
}

export function copyRecord(batch: BatchView, cursor: RecordCursor): LogRecord {
  requireRoomFor(cursor.headerCount, cursor);
  const bytes = bufferOf(cursor.bytes);
  const copy = (start: number, length: number) => (length < 0 ? null : copyOf(bytes, start, start + length));
  const headers: RecordHeader[] = [];
  cursor.forEachHeader((keyStart, keyLength, valueStart, valueLength) => {
    headers.push({ key: bytes.toString("utf8", keyStart, keyStart + keyLength), value: copy(valueStart, valueLength) });
  });
  return {
    offset: cursor.offset,
    timestamp: BigInt(cursor.timestamp),
    timestampType: batch.timestampType,
    key: copy(cursor.keyStart, cursor.keyLength),
    value: copy(cursor.valueStart, cursor.valueLength),
    headers,
  };
}

export function copyBatch(batch: BatchView, cursor: RecordCursor): RecordBatch {
  const records: LogRecord[] = [];
  cursor.open(batch);
  for (let objects = 0; cursor.next(); records.push(copyRecord(batch, cursor))) {
    objects += 1 + cursor.headerCount;
    requireRoomFor(objects, cursor);
  }
  return {
    position: batch.position,
    sizeBytes: batch.size,
    magic: batch.magic,
    codec: batch.codec,
    crc: batch.storedCrc,
    baseOffset: batch.magic === 2 ? batch.baseOffset : records[0].offset,
    lastOffset: batch.lastOffset,
    leaderEpoch: batch.leaderEpoch,
    timestampType: batch.timestampType,
    maxTimestamp: BigInt(batch.maxTimestamp),
    deleteHorizon: batch.deleteHorizon === undefined ? null : BigInt(batch.deleteHorizon),
    producerId: BigInt(batch.producerId),
    producerEpoch: batch.producerEpoch,
    baseSequence: batch.baseSequence,
    isTransactional: batch.isTransactional,
    isControl: batch.isControl,
    records,
  };
}

/** Decodes batches that lie back to back in memory, in any mix of formats. Throws a KsegError at the first damaged one. */
export function decodeBatches(input: Uint8Array, given: Partial<Limits> = {}): RecordBatch[] {
  const bytes = bufferOf(checkValue.bytes(input));
  checkValue.object("limits", given);
  const view = dataViewOf(bytes);
  const batch = new BatchView();
  const limits = limitsOf(given);
  for (const [name, limit] of Object.entries(limits)) {
    if (typeof limit !== "number" || !(limit > 0)) checkValue.refuse(name, "a number above 0", limit);
  }
  const cursor = new RecordCursor(limits);
  const batches: RecordBatch[] = [];
  for (let position = 0; position < bytes.length; position += batch.size) {
    try {
      const remaining = bytes.length - position;
      const size = remaining < FRAMING_BYTES ? 0 : declaredBatchSize(view, position);
      if (size === 0 || size > remaining) throw new MalformedError("no whole batch starts here");
      if (size > limits.maxBatchBytes) throw batchTooLarge(size, limits.maxBatchBytes);
      batch.point(bytes, view, position, position);
      if (!batch.hasValidCrc()) throw new MalformedError(describeCrcMismatch(batch));
      if (!batch.hasUsableOffsets) throw new MalformedError("the batch's offsets are out of range");
      batches.push(copyBatch(batch, cursor));
    } catch (error) {
      throw locate(error, undefined, position);
    }
  }
  return batches;
}
