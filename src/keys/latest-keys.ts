import type { Context } from "../io/context.js";
import { Entry } from "./entries.js";
import { KeyTable } from "./table.js";

const ORDINAL = 0;

/** Finds the records that a later one with the same key supersedes, from entries that several threads make. */
export class LatestKeys extends KeyTable {
  private readonly found: Found;

  /** `supersede` gets ordinals some at a time: cache misses in a bitmap overlap only in a loop of their own. */
  constructor(context: Context, supersede: (ordinals: Float64Array) => void) {
    const found = new Found(supersede);
    const merge = (stored: Entry, later: Entry) => {
      found.add(stored);
      stored.take(ORDINAL, later);
    };
    super(context, { fields: 1, merge, match: (_, probe) => found.add(probe) }, context.threads);
    this.found = found;
  }

  /** Entries in the order of the log, each with its record's ordinal less `firstOrdinal`. */
  addRecords(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    this.addEntries(rebased(words, start, end, firstOrdinal), start, end);
  }

  /** The same for records that supersede nothing, and are superseded if their key is anywhere. They come last of all. */
  probeRecords(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    this.probeEntries(rebased(words, start, end, firstOrdinal), start, end);
  }

  override async finish(): Promise<number> {
    const distinctKeys = await super.finish();
    this.found.flush();
    return distinctKeys;
  }
}

class Found {
  private readonly ordinals = new Float64Array(1024);
  private count = 0;

  constructor(private readonly take: (ordinals: Float64Array) => void) {}

  add(entry: Entry): void {
    this.ordinals[this.count++] = entry.get(ORDINAL);
    if (this.count === this.ordinals.length) this.flush();
  }

  flush(): void {
    this.take(this.ordinals.subarray(0, this.count));
    this.count = 0;
  }
}

function rebased(words: Int32Array, start: number, end: number, firstOrdinal: number): Int32Array {
  for (const entry = new Entry(1).point(words, start); entry.at < end; entry.at += entry.wordCount)
    entry.increase(ORDINAL, firstOrdinal);
  return words;
}
