import type { Context } from "../io/context.js";
import { Entry } from "./entries.js";
import { KeyTable } from "./table.js";

const ORDINAL = 0;

/** Finds the records that a later one with the same key supersedes, from entries that several threads make. */
export class LatestKeys extends KeyTable {
  constructor(context: Context, supersede: (ordinal: number) => void) {
    const merge = (stored: Entry, later: Entry) => {
      supersede(stored.get(ORDINAL));
      stored.set(ORDINAL, later.get(ORDINAL));
    };
    super(context, { fields: 1, merge, match: (_, probe) => supersede(probe.get(ORDINAL)) }, context.threads);
  }

  /** Entries in the order of the log, each with its record's ordinal less `firstOrdinal`. */
  addRecords(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    this.addEntries(rebased(words, start, end, firstOrdinal), start, end);
  }

  /** The same for records that supersede nothing, and are superseded if their key is anywhere. They come last of all. */
  probeRecords(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    this.probeEntries(rebased(words, start, end, firstOrdinal), start, end);
  }
}

function rebased(words: Int32Array, start: number, end: number, firstOrdinal: number): Int32Array {
  for (const entry = new Entry(1).point(words, start); entry.at < end; entry.at += entry.wordCount)
    entry.increase(ORDINAL, firstOrdinal);
  return words;
}
