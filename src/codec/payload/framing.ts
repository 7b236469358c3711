/**
 * How Confluent's serializers say which schema a key or value has. This comes before the payload, or is the value of the
 * header `__key_schema_id` or `__value_schema_id`:
 *
 *   0  int8     0, then an int32 id; or 1, then a GUID of 16 bytes
 *      varints  Protobuf only: a count, then the message's index at each level. A count of 0 means the first message
 */

import { MalformedError } from "../../base/errors.js";
import type { RecordCursor } from "../batch/record-cursor.js";
import { VarintReader } from "../batch/varint.js";
import { MAX_DEPTH } from "./format.js";
import { uuidText } from "./values.js";

export type Side = "key" | "value";

const ID_BYTES = 5;
const GUID_BYTES = 17;
const HEADERS = { key: Buffer.from("__key_schema_id"), value: Buffer.from("__value_schema_id") };

/** Other binary data can start with a zero byte too, so ids that no registry hands out are ignored. Returns 0 for none. */
export function schemaIdOf(bytes: Uint8Array, start: number, length: number): number {
  if (length <= ID_BYTES || bytes[start] !== 0 || bytes[start + 1] !== 0) return 0;
  return (bytes[start + 2] << 16) | (bytes[start + 3] << 8) | bytes[start + 4];
}

/** The last header of that name counts. */
export function idHeaderOf(record: RecordCursor, side: Side): { start: number; end: number } | undefined {
  if (record.headerCount === 0) return undefined;
  const name = HEADERS[side];
  let found: { start: number; end: number } | undefined;
  record.forEachHeader((keyStart, keyLength, start, length) => {
    if (keyLength === name.length && length >= 0 && name.compare(record.bytes, keyStart, keyStart + keyLength) === 0)
      found = { start, end: start + length };
  });
  return found;
}

const FIRST_MESSAGE = [0];

export class FrameReader extends VarintReader {
  private end = 0;

  /** Undefined if the bytes start with neither. Afterwards `position` is just past it. */
  id(bytes: Uint8Array, start: number, end: number): number | string | undefined {
    this.bytes = bytes;
    this.end = end;
    this.position = start + (bytes[start] === 0 ? ID_BYTES : GUID_BYTES);
    if (this.position > end || bytes[start] > 1) return undefined;
    if (bytes[start] === 1) return uuidText(bytes.subarray(start + 1, this.position));
    return (bytes[start + 1] << 24) | (bytes[start + 2] << 16) | (bytes[start + 3] << 8) | bytes[start + 4];
  }

  messageIndexes(): readonly number[] {
    const count = this.varint();
    if (count < 0 || count > MAX_DEPTH) throw new MalformedError(`it claims ${count} message indexes`);
    const indexes = count === 0 ? FIRST_MESSAGE : Array.from({ length: count }, () => this.varint());
    if (this.position > this.end) throw new MalformedError("it ends within its message indexes");
    return indexes;
  }
}
