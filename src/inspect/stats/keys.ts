/** What each key of one partition weighs. */

import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { EntryWriter } from "../../keys/entry-writer.js";
import type { KeyRules, KeyTable } from "../../keys/table.js";
import type { HeavyKey } from "./content.js";

type KeyWeight = Omit<HeavyKey, "directory">;

const HEAVIEST_KEYS = 10;

/** Shares of a batch are whole parts of a byte, so that no sum of them depends on the order of its terms. */
export const PARTS_PER_BYTE = 4096;

/** The record's share of its batch, header included. */
export function storedBytesOf(
  { size }: BatchView,
  { recordStart, recordEnd, payloadStart, payloadEnd }: RecordCursor,
): number {
  const scale = (size * PARTS_PER_BYTE) / (payloadEnd - payloadStart);
  return (
    (Math.round(scale * (recordEnd - payloadStart)) - Math.round(scale * (recordStart - payloadStart))) / PARTS_PER_BYTE
  );
}

/** A key's fields. The last two are about its latest record. */
const [RECORDS, PARTS, LATEST_PARTS, IS_TOMBSTONE] = [0, 1, 2, 3];

export const WEIGHT_RULES: KeyRules = {
  fields: 4,
  merge(stored, later) {
    stored.increase(RECORDS, later.get(RECORDS)).increase(PARTS, later.get(PARTS));
    stored.take(LATEST_PARTS, later).take(IS_TOMBSTONE, later);
  },
};

export function addWeight(keys: EntryWriter, record: RecordCursor, bytes: number): void {
  const parts = bytes * PARTS_PER_BYTE;
  keys
    .add(record)
    .set(RECORDS, 1)
    .set(PARTS, parts)
    .set(LATEST_PARTS, parts)
    .set(IS_TOMBSTONE, Number(record.valueLength < 0));
}

export const heaviestOf = <T extends KeyWeight>(keys: readonly T[]): T[] =>
  keys.toSorted((a, b) => b.bytes - a.bytes || Buffer.compare(a.key, b.key)).slice(0, HEAVIEST_KEYS);

export async function sumWeights(keys: KeyTable) {
  const [live, tombstone, superseded] = Array.from({ length: 3 }, () => ({ records: 0, bytes: 0 }));
  let heaviest: KeyWeight[] = [];
  const distinctKeys = await keys.finish((entry) => {
    const latest = entry.get(IS_TOMBSTONE) ? tombstone : live;
    const latestBytes = entry.get(LATEST_PARTS) / PARTS_PER_BYTE;
    const [records, bytes] = [entry.get(RECORDS), entry.get(PARTS) / PARTS_PER_BYTE];
    latest.records++;
    latest.bytes += latestBytes;
    superseded.records += records - 1;
    superseded.bytes += bytes - latestBytes;
    const lightest = heaviest.at(HEAVIEST_KEYS - 1);
    if (lightest && (Math.round(bytes) - lightest.bytes || -entry.compareKey(lightest.key)) < 0) return;
    heaviest = heaviestOf([...heaviest, { key: entry.copyKey(), records, bytes: Math.round(bytes) }]);
  });
  return { kinds: { live, tombstone, superseded }, distinctKeys, heaviest };
}
