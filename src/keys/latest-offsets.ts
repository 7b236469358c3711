import type { RecordCursor } from "../codec/batch/record-cursor.js";
import type { Context } from "../io/context.js";
import { OffsetSet } from "./offset-set.js";
import { type KeyRules, withKeyTable } from "./table.js";

/** The offsets of a key's last intact record, and of the last damaged one after that. */
const [INTACT, DAMAGED] = [0, 1];
const NO_OFFSET = Number.MIN_SAFE_INTEGER;

const RULES: KeyRules = {
  fields: 2,
  merge(stored, later) {
    if (later.get(INTACT) !== NO_OFFSET) stored.take(INTACT, later);
    stored.take(DAMAGED, later);
  },
};

/** The offset of each key's last record among those that `read` adds. A damaged one counts beside it, not in its place. */
export function findLatestOffsets(
  context: Context,
  read: (add: (record: RecordCursor, isDamaged: boolean) => void) => Promise<void>,
): Promise<OffsetSet> {
  return withKeyTable(context, RULES, async (keys) => {
    await read((record, isDamaged) => {
      if (record.keyLength < 0) return;
      const entry = keys.add(record);
      entry.set(INTACT, isDamaged ? NO_OFFSET : record.offset).set(DAMAGED, isDamaged ? record.offset : NO_OFFSET);
    });
    const offsets = new OffsetSet();
    await keys.finish((entry) => {
      if (entry.get(INTACT) !== NO_OFFSET) offsets.add(entry.get(INTACT));
      if (entry.get(DAMAGED) !== NO_OFFSET) offsets.add(entry.get(DAMAGED));
    });
    return offsets;
  });
}
