import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { DecodedValue } from "../../codec/payload/values.js";

/** Writes one partition's records in one format. */
export interface RowWriter {
  /** `key` and `value` are undefined unless they were decoded. */
  add(record: RecordCursor, key: DecodedValue | undefined, value: DecodedValue | undefined): void;
  /** To be awaited after each MiB or so of records, which bounds what waits to be written. */
  drain?(): Promise<void>;
  finish(): Promise<void> | void;
  /** Gives up work that other threads are doing. */
  cancel?(): void;
  /** How many rows have a key or value that their typed column does not hold exactly. */
  readonly rawRecords: number;
  /** The offset of the first record whose timestamp the format cannot hold. */
  readonly firstLostTimestamp?: number;
}
