import { tmpdir } from "node:os";
import { MiB } from "../base/bytes.js";
import type { Context } from "../io/context.js";
import { ScratchFile } from "../io/scratch-file.js";
import { ENTRY, entryWords, hashEntry, randomSeed, setValue, valueAt } from "./entries.js";
import { KeySpill } from "./spill.js";
import { ABSENT, GROUP_ENTRIES, KeyTable } from "./table.js";

const { LENGTH, PROBE, VALUE_HIGH } = ENTRY;

export interface KeyMemoryOptions {
  /** What the whole process may take; by default 512 MiB. Keys that do not fit go through `scratch`. */
  readonly memoryBytes?: number;
  /** A directory; by default the system's temporary one. */
  readonly scratch?: string;
}

const DEFAULT_MEMORY_BYTES = 512 * MiB;
// What Node, the codecs and the buffers take beside the table.
const BYTES_PER_THREAD = 68 * MiB;
const BASE_BYTES = 56 * MiB;
const MIN_TABLE_SHARE = 1 / 8;
const MAX_THREADS_SHARE = 2 / 3;

/** How many threads leave the keys their part of the memory. */
export const threadsWithin = ({ memoryBytes = DEFAULT_MEMORY_BYTES }: KeyMemoryOptions): number =>
  Math.max(Math.floor((MAX_THREADS_SHARE * memoryBytes - BASE_BYTES) / BYTES_PER_THREAD), 1);

/**
 * Finds the records that a later one with the same key supersedes, in bounded memory. A table that is full is emptied into
 * buckets on disk, and each bucket is gone through at the end, in the same way if it is still too large.
 */
export class LatestKeys {
  private readonly table = new KeyTable();
  private readonly tableBytes: number;
  private file: ScratchFile | undefined;
  private spill: KeySpill | undefined;

  constructor(
    private readonly context: Context,
    private readonly options: KeyMemoryOptions,
    /** Gets the ordinals of superseded records, some at a time. */
    private readonly supersede: (ordinals: ArrayLike<number>, count: number) => void,
  ) {
    const { memoryBytes = DEFAULT_MEMORY_BYTES } = options;
    this.tableBytes = Math.max(
      memoryBytes - BASE_BYTES - BYTES_PER_THREAD * context.threads,
      MIN_TABLE_SHARE * memoryBytes,
    );
  }

  /** What entries must be hashed with. */
  get seed(): number {
    return this.table.seed;
  }

  /** Entries in the order of the log, each with its record's ordinal less `firstOrdinal`. Probes must come last of all. */
  add(words: Int32Array, start: number, end: number, firstOrdinal: number): void {
    const { table } = this;
    for (let at = start; at < end; ) {
      if (words[at + VALUE_HIGH] & PROBE) {
        this.probe(words, at, firstOrdinal + valueAt(words, at));
        at += entryWords(words[at + LENGTH]);
        continue;
      }
      // A bucket of very few keys could not be divided by spilling it.
      if (table.size > GROUP_ENTRIES && table.bytesAfterAdding(GROUP_ENTRIES) > this.tableBytes) this.spillTable();
      at = table.putGroup(words, at, end, firstOrdinal);
      this.supersede(table.replaced, table.replacedCount);
    }
  }

  /** Returns the number of distinct keys. */
  async finish(): Promise<number> {
    const { table, spill } = this;
    if (!spill) return table.size;
    this.spillTable();
    let distinctKeys = 0;
    for (const bucket of spill.read()) {
      this.spill = undefined;
      table.drain();
      // The keys of a bucket agree in the very bits that would have to divide them again.
      table.seed = randomSeed();
      for (const run of bucket) {
        for (let at = 0; at < run.length; at += entryWords(run[at + LENGTH])) hashEntry(run, at, table.seed);
        this.add(run, 0, run.length, 0);
        await this.context.pace(0, 2 * run.byteLength);
      }
      distinctKeys += await this.finish();
    }
    return distinctKeys;
  }

  close(): void {
    this.table.release();
    this.file?.close();
  }

  /** A probe is superseded if its key is anywhere, in the table or on disk. */
  private probe(words: Int32Array, at: number, ordinal: number): void {
    setValue(words, at, ordinal);
    if (this.table.getEntry(words, at) === ABSENT) this.spill?.add(words, at);
    else this.supersede([ordinal], 1);
  }

  private spillTable(): void {
    this.file ??= new ScratchFile(this.context.disk, this.options.scratch ?? tmpdir());
    const spill = (this.spill ??= new KeySpill(this.file));
    this.table.drain((words, at) => spill.add(words, at));
  }
}
