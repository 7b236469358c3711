/**
 * Groups records by key in bounded memory. Each record gives an entry: its key and a few integer fields. The entries of one key
 * are merged, oldest first, into one. A table that is full is emptied into buckets on disk, and each bucket is read back at the
 * end, in the same way if it is still too large. So the result is the same in any memory, but for the order of the keys.
 */
import { KiB, MiB } from "../base/bytes.js";
import { invariant } from "../base/errors.js";
import type { Context, KeyMemoryOptions } from "../io/context.js";
import { ScratchFile } from "../io/scratch-file.js";
import { Entry, entryWords, hashEntry, randomSeed, writeEntry } from "./entries.js";
import { GROUP_ENTRIES, HashTable } from "./hash-table.js";
import { scratchDirectory } from "./scratch-directory.js";
import { BUCKETS, KeySpill } from "./spill.js";

export interface KeyRules {
  /** How many integers a key has. */
  readonly fields: number;
  /** Must be associative, since after a spill `later` is itself the result of `merge` and `match`. */
  readonly merge: (stored: Entry, later: Entry) => void;
  /** Gets each probe whose key is in the table. A probe adds no key, and a key's probes come after all its entries. */
  readonly match?: (stored: Entry, probe: Entry) => void;
}

/** A key that is not null, as a RecordCursor gives it. */
export interface KeyRange {
  readonly bytes: Uint8Array;
  readonly keyStart: number;
  readonly keyLength: number;
}

const DEFAULT_MEMORY_BYTES = 512 * MiB;
// What Node, the codecs and the buffers take beside the table.
const BYTES_PER_THREAD = 68 * MiB;
const BASE_BYTES = 56 * MiB;
const MIN_TABLE_SHARE = 1 / 8;
const MAX_THREADS_SHARE = 2 / 3;
const QUEUE_WORDS = 4 * KiB;

/** How many threads leave the keys their part of the memory. */
export const threadsWithin = ({ memoryBytes = DEFAULT_MEMORY_BYTES }: KeyMemoryOptions): number =>
  Math.max(Math.floor((MAX_THREADS_SHARE * memoryBytes - BASE_BYTES) / BYTES_PER_THREAD), 1);

export class KeyTable {
  /** What entries must be hashed with. */
  seed = randomSeed();
  private readonly table: HashTable;
  private readonly tableBytes: number;
  private readonly entry: Entry;
  /** Single entries wait here, since the hash table is much faster with many at once. */
  private queue = new Int32Array(QUEUE_WORDS);
  private queuedWords = 0;
  private isProbing = false;
  private file: ScratchFile | undefined;
  private spill: { readonly entries: KeySpill; readonly probes: KeySpill } | undefined;

  /** `threads` is how many read the log meanwhile. */
  constructor(
    private readonly context: Context,
    private readonly rules: KeyRules,
    threads = 1,
  ) {
    const { memoryBytes = DEFAULT_MEMORY_BYTES, scratch } = context.keyMemory;
    if (scratch !== undefined) scratchDirectory(context);
    this.tableBytes = Math.max(memoryBytes - BASE_BYTES - BYTES_PER_THREAD * threads, MIN_TABLE_SHARE * memoryBytes);
    this.table = new HashTable(rules.fields);
    this.entry = new Entry(rules.fields);
  }

  /** Returns the new entry, whose fields are 0, to be filled in at once. */
  add(key: KeyRange): Entry {
    invariant(!this.isProbing, "probes come after all entries");
    return this.enqueue(key);
  }

  /** As `add`, for a probe. */
  probe(key: KeyRange): Entry {
    if (!this.isProbing) this.flush();
    this.isProbing = true;
    return this.enqueue(key);
  }

  /** For entries that `writeEntry` has made, on any thread. */
  addEntries(words: Int32Array, start: number, end: number): void {
    const { table } = this;
    for (let at = start; at < end; at = table.addGroup(words, at, end, this.rules.merge)) {
      // A bucket of very few keys could not be divided by spilling it.
      if (table.size > GROUP_ENTRIES && table.bytesAfterAdding(GROUP_ENTRIES) > this.tableBytes) this.spillTable();
    }
  }

  probeEntries(words: Int32Array, start: number, end: number): void {
    for (const probe = this.entry.point(words, start); probe.at < end; probe.at += probe.wordCount) {
      const stored = this.table.find(probe);
      if (stored) this.rules.match?.(stored, probe);
      else this.spill?.probes.add(probe);
    }
  }

  /** Gives each key's merged entry to `visit`, in no particular order. Returns the number of distinct keys. */
  async finish(visit?: (entry: Entry) => void): Promise<number> {
    this.flush();
    const { table, spill } = this;
    if (!spill) {
      const { size } = table;
      table.drain(visit);
      return size;
    }
    this.spillTable();
    let distinctKeys = 0;
    for (let bucket = 0; bucket < BUCKETS; bucket++) {
      this.spill = undefined;
      // The keys of a bucket agree in the very bits that would have to divide them again.
      this.seed = randomSeed();
      for await (const run of this.rehashed(spill.entries.read(bucket))) this.addEntries(run, 0, run.length);
      for await (const run of this.rehashed(spill.probes.read(bucket))) this.probeEntries(run, 0, run.length);
      distinctKeys += await this.finish(visit);
    }
    return distinctKeys;
  }

  close(): void {
    this.table.release();
    this.file?.close();
  }

  private enqueue({ bytes, keyStart, keyLength }: KeyRange): Entry {
    const count = entryWords(keyLength, this.rules.fields);
    if (this.queuedWords + count > this.queue.length) this.flush();
    if (count > this.queue.length) this.queue = new Int32Array(2 * count);
    const at = this.queuedWords;
    this.queuedWords += count;
    writeEntry(this.queue, at, bytes, keyStart, keyLength, this.seed, this.rules.fields);
    return this.entry.point(this.queue, at);
  }

  private flush(): void {
    const end = this.queuedWords;
    this.queuedWords = 0;
    if (this.isProbing) this.probeEntries(this.queue, 0, end);
    else this.addEntries(this.queue, 0, end);
  }

  private async *rehashed(runs: Iterable<Int32Array>): AsyncGenerator<Int32Array> {
    for (const run of runs) {
      for (const entry = this.entry.point(run, 0); entry.at < run.length; entry.at += entry.wordCount)
        hashEntry(run, entry.at, this.seed, entry.fields);
      yield run;
      await this.context.pace(0, 2 * run.byteLength);
    }
  }

  private spillTable(): void {
    const file = (this.file ??= new ScratchFile(this.context.disk, scratchDirectory(this.context)));
    const { entries } = (this.spill ??= { entries: new KeySpill(file), probes: new KeySpill(file) });
    this.table.drain((entry) => entries.add(entry));
  }
}

/** Runs `work` with a table, whose memory and scratch file are freed afterwards. */
export async function withKeyTable<T>(
  context: Context,
  rules: KeyRules,
  work: (keys: KeyTable) => Promise<T>,
): Promise<T> {
  const keys = new KeyTable(context, rules);
  try {
    return await work(keys);
  } finally {
    keys.close();
  }
}
