import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { DecodedValue } from "../../codec/payload/values.js";

/** Writes one partition's records in one format. */
export interface RowWriter {
  /** `key` and `value` are undefined unless they were decoded. */
  add(record: RecordCursor, key: DecodedValue | undefined, value: DecodedValue | undefined): void;
  finish(): void;
  /** How many rows have a key or value that their typed column does not hold exactly. */
  readonly rawRecords: number;
  /** The offset of the first record whose timestamp the format cannot hold. */
  readonly firstLostTimestamp?: number;
}
