/** In a compacted topic, erasing a key's newest record makes an older value the key's current one again. */

import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import type { Entry } from "../../keys/entries.js";
import type { KeyRules } from "../../keys/table.js";
import { withKeyTable } from "../../keys/table.js";
import { labelOf } from "../../log/location.js";
import { logStartOffset, type Partition } from "../../log/log.js";
import { scanSegment } from "../../log/reader/segment-reader.js";
import type { Segment } from "../../log/segment.js";
import { totalBytes } from "../../log/segment.js";
import { TransactionLedger } from "../../log/transactions.js";

/** Values that would count again: how many, and the lowest of their offsets. */
export interface Revived {
  count: number;
  offsets: number[];
}

/** Whether a key's newest record is erased, and the offset of its last one that stays, or NO_VALUE for a tombstone. */
const [IS_NEWEST_ERASED, KEPT_VALUE] = [0, 1];
const NO_VALUE = -1;

function takeLater(stored: Entry, later: Entry): void {
  stored.set(IS_NEWEST_ERASED, later.get(IS_NEWEST_ERASED)).set(KEPT_VALUE, later.get(KEPT_VALUE));
}

const RULES: KeyRules = {
  fields: 2,
  merge: takeLater,
  match: (stored, probe) => (probe.get(IS_NEWEST_ERASED) ? stored.set(IS_NEWEST_ERASED, 1) : takeLater(stored, probe)),
};

/** `segments` hold the records that are erased. Only the keys of those take memory. */
export async function findRevived(
  context: Context,
  partition: Partition,
  segments: readonly Segment[],
  isErased: (record: RecordCursor) => boolean,
  maxListed: number,
): Promise<Revived> {
  const revived: Revived = { count: 0, offsets: [] };
  if (segments.length === 0) return revived;
  const keepLowest = () => revived.offsets.sort((a, b) => a - b).splice(maxListed);
  const startOffset = logStartOffset(partition);
  const ledger = new TransactionLedger(context.limits);
  const records = new RecordCursor(context.limits);
  const readKeyed = async (segments: readonly Segment[], take: () => void) => {
    const visit = (batch: BatchView) => {
      if (batch.isControl || (batch.isTransactional && ledger.isAborted(batch.producerId, batch.baseOffset))) return;
      for (records.open(batch); records.next(); ) if (records.keyLength >= 0 && records.offset >= startOffset) take();
    };
    for (const segment of segments) await scanSegment(context, segment, visit, { onDamage() {} });
  };
  context.startPhase(
    `${labelOf(partition)}: looking for older values`,
    2 * totalBytes(partition.segments) + totalBytes(segments),
  );
  for (const segment of partition.segments)
    await scanSegment(context, segment, (batch) => ledger.visit(batch), { onDamage() {} });
  await withKeyTable(context, RULES, async (keys) => {
    await readKeyed(segments, () => isErased(records) && keys.add(records).set(KEPT_VALUE, NO_VALUE));
    await readKeyed(partition.segments, () => {
      const kept = records.valueLength < 0 ? NO_VALUE : records.offset;
      keys
        .probe(records)
        .set(IS_NEWEST_ERASED, Number(isErased(records)))
        .set(KEPT_VALUE, kept);
    });
    await keys.finish((entry) => {
      if (!entry.get(IS_NEWEST_ERASED) || entry.get(KEPT_VALUE) === NO_VALUE) return;
      revived.count++;
      if (revived.offsets.push(entry.get(KEPT_VALUE)) > 2 * maxListed) keepLowest();
    });
  });
  keepLowest();
  return revived;
}
