/** In a compacted topic, erasing a key's newest record makes an older value the key's current one again. */

import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import { ABSENT, KeyTable } from "../../keys/table.js";
import { labelOf } from "../../log/location.js";
import { logStartOffset, type Partition } from "../../log/log.js";
import { scanSegment } from "../../log/reader/segment-reader.js";
import { totalBytes } from "../../log/segment.js";
import { TransactionLedger } from "../../log/transactions.js";

/** Tell it each record that is to be erased, then ask. */
export class RevivalCheck {
  private readonly slots = new KeyTable();

  add({ bytes, keyStart, keyLength }: RecordCursor): void {
    if (keyLength >= 0 && this.slots.get(bytes, keyStart, keyLength) === ABSENT)
      this.slots.put(bytes, keyStart, keyLength, this.slots.size);
  }

  /** The offsets of the values that would count again, in ascending order. */
  async findRevived(
    context: Context,
    partition: Partition,
    isErased: (record: RecordCursor) => boolean,
  ): Promise<number[]> {
    if (this.slots.size === 0) return [];
    const startOffset = logStartOffset(partition);
    const ledger = new TransactionLedger(context.limits);
    const records = new RecordCursor(context.limits);
    const lastKeptValue = new Float64Array(this.slots.size).fill(ABSENT);
    const isNewestErased = new Uint8Array(this.slots.size);
    const visit = (batch: BatchView) => {
      if (batch.isControl || (batch.isTransactional && ledger.isAborted(batch.producerId, batch.baseOffset))) return;
      for (records.open(batch); records.next(); ) {
        const { bytes, keyStart, keyLength, valueLength, offset } = records;
        const slot = keyLength < 0 || offset < startOffset ? ABSENT : this.slots.get(bytes, keyStart, keyLength);
        if (slot === ABSENT) continue;
        isNewestErased[slot] = Number(isErased(records));
        if (!isNewestErased[slot]) lastKeptValue[slot] = valueLength < 0 ? ABSENT : offset;
      }
    };
    context.startPhase(`${labelOf(partition)}: looking for older values`, 2 * totalBytes(partition.segments));
    for (const pass of [(batch: BatchView) => ledger.visit(batch), visit]) {
      for (const segment of partition.segments) await scanSegment(context, segment, pass, { onDamage() {} });
    }
    return Array.from(lastKeptValue.filter((offset, slot) => offset !== ABSENT && isNewestErased[slot]).sort());
  }
}
