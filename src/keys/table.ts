/**
 * Groups records by key in bounded memory. Each record gives an entry: its key and a few integer fields. The entries of one key
 * are merged, oldest first, into one. The result is the same in any memory and on any number of threads, but for the order of
 * the keys. shards.ts says how.
 */
import { KiB, MiB } from "../base/bytes.js";
import { invariant } from "../base/errors.js";
import type { Context } from "../io/context.js";
import { BASE_BYTES, BYTES_PER_THREAD } from "../io/machine.js";
import { Entry, entryWords, randomSeed, writeEntry } from "./entries.js";
import type { KeyRules } from "./fold.js";
import { PagePool } from "./pages.js";
import { scratchDirectory } from "./scratch-directory.js";
import { Shards, type TableParts } from "./shards.js";
import { KeySpill } from "./spill.js";

export type { KeyRules };

/** A key that is not null, as a RecordCursor gives it. */
export interface KeyRange {
  readonly bytes: Uint8Array;
  readonly keyStart: number;
  readonly keyLength: number;
}

const MIN_TABLE_SHARE = 1 / 8;
/** What tens of millions of keys take outside the pages: a fold's slots, the list of spilled pages, and a grown heap. */
const UNPAGED_BYTES = 48 * MiB;
const QUEUE_WORDS = 4 * KiB;

export class KeyTable {
  /** What entries must be hashed with. */
  seed = randomSeed();
  private readonly shards: Shards;
  private readonly pool: PagePool;
  private readonly spill: KeySpill;
  private readonly entry: Entry;
  /** Single entries wait here until they have been filled in. */
  private queue = new Int32Array(QUEUE_WORDS);
  private queuedWords = 0;
  private isProbing = false;

  /** `threads` is how many read the log meanwhile. */
  constructor(
    context: Context,
    private readonly rules: KeyRules,
    threads = 1,
    submitFold?: TableParts["submitFold"],
  ) {
    const { memoryBytes } = context;
    if (context.keyMemory.scratch !== undefined) scratchDirectory(context);
    const freeBytes = memoryBytes - BASE_BYTES - BYTES_PER_THREAD * threads - UNPAGED_BYTES;
    this.pool = new PagePool(Math.max(freeBytes, MIN_TABLE_SHARE * memoryBytes));
    this.spill = new KeySpill(context);
    this.shards = new Shards({ context, rules, pool: this.pool, spill: this.spill, threads, submitFold });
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
    this.flush();
    this.shards.add(words, start, end, false);
  }

  probeEntries(words: Int32Array, start: number, end: number): void {
    this.shards.add(words, start, end, true);
  }

  /** Gives each key's merged entry to `visit`, in no particular order. Returns the number of distinct keys. */
  async finish(visit?: (entry: Entry) => void): Promise<number> {
    this.flush();
    return this.shards.finish(visit);
  }

  close(): void {
    this.shards.close();
    this.pool.close();
    this.spill.close();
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
    if (end > 0) this.shards.add(this.queue, 0, end, this.isProbing);
  }
}

/** Runs `work` with a table, whose memory and scratch file are freed afterwards. */
export async function withKeyTable<T>(
  context: Context,
  rules: KeyRules,
  work: (keys: KeyTable) => Promise<T>,
  threads = 1,
): Promise<T> {
  const keys = new KeyTable(context, rules, threads);
  try {
    return await work(keys);
  } finally {
    keys.close();
  }
}
