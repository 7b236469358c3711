/**
 * The one record of a control batch has the key `int16 version, int16 type`. A transaction marker's value is
 * `int16 version, int32 coordinatorEpoch`.
 */
import { dataViewOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import type { RecordCursor } from "./record-cursor.js";
import type { BatchView } from "./view.js";

/** By type id. All but the first two occur only in KRaft logs. */
export const CONTROL_TYPES = [
  "ABORT",
  "COMMIT",
  "LEADER_CHANGE",
  "SNAPSHOT_HEADER",
  "SNAPSHOT_FOOTER",
  "KRAFT_VERSION",
  "KRAFT_VOTERS",
] as const;

export interface TransactionMarker {
  readonly outcome: "ABORT" | "COMMIT";
  readonly coordinatorEpoch: number;
}

export function readControlType(record: RecordCursor): number {
  if (record.keyLength < 4) throw new MalformedError(`the control record at offset ${record.offset} has no type`);
  return dataViewOf(record.bytes).getInt16(record.keyStart + 2);
}

/** The marker that the cursor's control record is, if it is one. */
export function readMarker(record: RecordCursor): TransactionMarker | undefined {
  const outcome = CONTROL_TYPES[readControlType(record)];
  if (outcome !== "ABORT" && outcome !== "COMMIT") return undefined;
  if (record.valueLength < 6) throw new MalformedError(`the marker at offset ${record.offset} is cut short`);
  return { outcome, coordinatorEpoch: dataViewOf(record.bytes).getInt32(record.valueStart + 2) };
}

/** The marker in a batch. There is none in a data batch, another kind of control batch, or one that was emptied. */
export function markerOf(batch: BatchView, records: RecordCursor): TransactionMarker | undefined {
  return batch.isControl && records.open(batch).next() ? readMarker(records) : undefined;
}
