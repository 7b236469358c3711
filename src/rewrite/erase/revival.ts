/** In a compacted topic, erasing a key's newest record makes an older value the key's current one again. */

import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { Entry } from "../../keys/entries.js";
import { type KeyRules, withKeyTable } from "../../keys/table.js";
import { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { eachWithOutcome } from "../../log/outcome-walk.js";
import type { Segment } from "../../log/segment.js";

/** Values that would count again: how many, and the lowest of their offsets. */
export interface Revived {
  count: number;
  offsets: number[];
  /** What could not be read or is in doubt, and may hide more of them. */
  readonly problems: Problems;
}

/** Whether a key's newest record is erased, and the offset of its last one that stays, or NO_VALUE for a tombstone. */
const [IS_NEWEST_ERASED, KEPT_VALUE] = [0, 1];
const NO_VALUE = -1;

const takeLater = (stored: Entry, later: Entry) => stored.take(IS_NEWEST_ERASED, later).take(KEPT_VALUE, later);

const RULES: KeyRules = {
  fields: 2,
  merge: takeLater,
  match: (stored, probe) => (probe.get(IS_NEWEST_ERASED) ? stored.set(IS_NEWEST_ERASED, 1) : takeLater(stored, probe)),
};

/** `segments` hold the records that are erased. Only the keys of those take memory. */
export async function findRevived(
  log: Log,
  segments: readonly Segment[],
  isErased: (record: RecordCursor) => boolean,
  maxListed: number,
): Promise<Revived> {
  const revived: Revived = { count: 0, offsets: [], problems: new Problems() };
  if (segments.length === 0) return revived;
  const keepLowest = () => revived.offsets.sort((a, b) => a - b).splice(maxListed);
  const { context, startOffset } = log;
  const records = new RecordCursor(context.limits);
  const readKeyed = (segments: readonly Segment[], problems: Problems, take: () => void) => {
    log.startPhase("looking for older values", segments);
    return eachWithOutcome(log, { segments }, problems, (batch, outcome) => {
      if (batch.isControl || outcome === "aborted") return;
      for (records.open(batch); records.next(); ) if (records.keyLength >= 0 && records.offset >= startOffset) take();
    });
  };
  await withKeyTable(context, RULES, async (keys) => {
    // The second walk meets the same damage, and reports it.
    await readKeyed(segments, new Problems(), () => isErased(records) && keys.add(records).set(KEPT_VALUE, NO_VALUE));
    await readKeyed(log.segments, revived.problems, () => {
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
