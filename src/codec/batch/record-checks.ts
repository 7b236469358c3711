import type { Int64 } from "../../base/int64.js";
import type { RecordCursor } from "./record-cursor.js";
import type { BatchView } from "./view.js";

/**
 * Holds the cursor's record against its batch and the offset before it, which decoding alone does not: a reader can show
 * such a record, but no writer may build on it.
 */
export function checkRecord(batch: BatchView, record: RecordCursor, previousOffset: number): void {
  const isInBatch = record.offset <= batch.lastOffset && (batch.magic < 2 || record.offset >= batch.baseOffset);
  if (!isInBatch) throw record.fault("lies outside its batch's offsets");
  if (record.offset <= previousOffset) throw record.fault(`follows the one at ${previousOffset}`);
  if (batch.magic < 2 && batch.codecId !== 0 && !record.hasValidMessageCrc()) throw record.fault("fails its own CRC");
}

/** Decodes and checks every record of a batch, and returns how many there are. */
export function checkRecords(batch: BatchView, records: RecordCursor): number {
  let count = 0;
  records.open(batch);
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
  let largest: Int64 = Number.NEGATIVE_INFINITY;
  records.open(batch);
  for (let previousOffset = -1; records.next(); previousOffset = records.offset) {
    checkRecord(batch, records, previousOffset);
    const { timestamp } = records;
    if (timestamp > largest) largest = timestamp;
  }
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
