import type { BatchView } from "../../codec/batch/view.js";
import type { BatchTable } from "../../log/batch-table.js";
import { STOP } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";

/** Whether `others` hold each of these batches too, by offset, size and CRC. Such an overlap leaves nothing to decide. */
export async function areCopies(
  log: Log,
  table: BatchTable,
  slots: readonly number[],
  others: readonly Segment[],
): Promise<boolean> {
  const missing = new Map(slots.map((slot) => [table.endOffsetOf(slot) - 1, slot]));
  const [firstOffset, endOffset] = [table.baseOffsets[slots[0]], table.endOffsetOf(slots[slots.length - 1])];
  const visit = ({ lastOffset, size, storedCrc }: BatchView) => {
    const slot = missing.get(lastOffset);
    if (slot !== undefined && table.sizes[slot] === size && table.crcs[slot] === storedCrc) missing.delete(lastOffset);
    return lastOffset >= endOffset ? STOP : undefined;
  };
  const segments = others.filter(({ baseOffset }) => baseOffset < endOffset);
  await log.batches({ segments, fromOffset: firstOffset }, "skip").each(visit);
  return missing.size === 0;
}
