/**
 * Entries are only appended, each to the shard that its hash names, and a shard is folded whenever it has doubled. A fold then
 * works within the cache, and all threads can work on the table at once. Where the pages outgrow the memory, the
 * largest shard goes to disk, to be folded at the end. One that is too large for that is divided again, by another hash.
 */
import { setImmediate } from "node:timers/promises";
import { KiB } from "../base/bytes.js";
import type { Context } from "../io/context.js";
import type { Submission } from "../parallel/pool.js";
import { ENTRY, Entry, hashEntry, headerWords, randomSeed } from "./entries.js";
import { fold, type KeyRules } from "./fold.js";
import { type FilledPages, hasRoom, PAGE, type Page, type PagePool } from "./pages.js";
import { Shard } from "./shard.js";
import type { KeySpill } from "./spill.js";

const { HASH, LENGTH } = ENTRY;
const { END, HOLDS_PROBES, FIRST } = PAGE;

const SHARD_BITS = 7;
/** Up to here there is only one shard, for the many partitions with few keys. */
const UNDIVIDED_BYTES = 512 * KiB;
const MIN_FOLDED_PAGES = 4;
/** So few entries stay in memory whatever their size. Those of a single key could never be divided. */
const FEW_ENTRIES = 64;
/** Folding so many takes long enough to give the event loop a turn, so that an interrupt is noticed. */
const ENTRIES_PER_TURN = 16 * KiB;

/** What a table shares with those into which its shards are divided. */
export interface TableParts {
  readonly context: Context;
  readonly rules: KeyRules;
  readonly pool: PagePool;
  readonly spill: KeySpill;
  readonly threads: number;
  /** Has the thread pool do what `fold` would. Undefined if there is no other thread. */
  readonly submitFold?: (pages: FilledPages) => Submission<FilledPages> | undefined;
}

export class Shards {
  private shards = [new Shard()];
  /** How many of the shards, from the first on, `finish` has begun with. */
  private begunCount = 0;
  private isProbing = false;
  private hasSpilled = false;
  /** Of the pages that other threads are folding, what they may well give back. */
  private returningBytes = 0;
  private failure: unknown;
  private readonly keyAt: number;

  constructor(private readonly parts: TableParts) {
    this.keyAt = headerWords(parts.rules.fields);
  }

  add(words: Int32Array, start: number, end: number, areProbes: boolean): void {
    if (areProbes !== this.isProbing) for (const shard of this.shards) shard.closePage();
    this.isProbing = areProbes;
    for (let at = this.append(words, start, end); at < end; at = this.append(words, at, end)) {
      this.tend(this.shardOf(words[at + HASH]));
      this.addPageFor(words, at, areProbes);
    }
  }

  /** Gives each key's merged entry to `visit`. Returns the number of distinct keys. */
  async finish(visit?: (entry: Entry) => void): Promise<number> {
    const { pool, spill, threads } = this.parts;
    for (const shard of this.shards) await this.settled(shard);
    // Those that are whole in memory go first, which makes room for the others.
    const shards = this.shards.sort((a, b) => Math.sign(a.spilledCount) - Math.sign(b.spilledCount));
    const maxFolding = 2 * threads;
    let distinctKeys = 0;
    let doneCount = 0;
    const concludeUpTo = async (count: number) => {
      while (doneCount < count) distinctKeys += await this.conclude(shards[doneCount++], visit);
    };
    for (const [slot, shard] of shards.entries()) {
      await concludeUpTo(slot + 1 - maxFolding);
      const { spilledBytes } = shard;
      this.begunCount++;
      if (shard.spilledCount > FEW_ENTRIES && spilledBytes + shard.bytes > pool.limitBytes / (2 * maxFolding)) {
        await concludeUpTo(slot);
        distinctKeys += await this.divideAgain(shard, visit);
        continue;
      }
      if (spilledBytes > 0) this.makeRoom(spilledBytes);
      shard.load(spill, pool);
      if (shard.count > shard.foldedCount) this.startFold(shard);
    }
    await concludeUpTo(shards.length);
    return distinctKeys;
  }

  close(): void {
    for (const shard of this.shards) {
      shard.folding?.cancel();
      this.parts.pool.giveBack(shard.takeAll().pages);
    }
  }

  private shardOf(hash: number): Shard {
    return this.shards[(hash >>> (32 - SHARD_BITS)) & (this.shards.length - 1)];
  }

  /** Stops at the first entry whose shard needs a new page, and returns where that is. */
  private append(words: Int32Array, start: number, end: number): number {
    const { keyAt } = this;
    let at = start;
    while (at < end) {
      const shard = this.shardOf(words[at + HASH]);
      const wordCount = keyAt + ((words[at + LENGTH] + 3) >> 2);
      const page = shard.last;
      const to = page[END];
      if (!hasRoom(page, to, wordCount)) break;
      for (let i = 0; i < wordCount; i++) page[to + i] = words[at + i];
      page[END] = to + wordCount;
      shard.count++;
      at += wordCount;
    }
    return at;
  }

  private addPageFor(words: Int32Array, at: number, isProbe: boolean): void {
    const page = this.parts.pool.takeFor(this.keyAt + ((words[at + LENGTH] + 3) >> 2));
    page[HOLDS_PROBES] = Number(isProbe);
    this.shardOf(words[at + HASH]).addPage(page);
  }

  /** Called before a shard gets another page. */
  private tend(shard: Shard): void {
    if (this.failure !== undefined) throw this.failure;
    const pageBytes = 4 * this.parts.pool.pageWords;
    const hasDoubled = shard.bytes >= Math.max(2 * shard.foldedBytes, MIN_FOLDED_PAGES * pageBytes);
    // A probe's key may be among those on disk.
    if (hasDoubled && !shard.folding && !(this.isProbing && shard.spilledCount > 0)) this.startFold(shard);
    if (this.shards.length === 1 && shard.foldedBytes > UNDIVIDED_BYTES && shard.count > FEW_ENTRIES) this.divide();
    this.makeRoom(pageBytes);
  }

  private makeRoom(bytes: number): void {
    const { pool, spill } = this.parts;
    while (pool.usedBytes - this.returningBytes + bytes > pool.limitBytes) {
      const present = this.shards.filter((shard, slot) => slot >= this.begunCount && !shard.folding);
      if (present.reduce((sum, { count }) => sum + count, 0) <= FEW_ENTRIES) return;
      const largest = present.reduce((most, shard) => (shard.bytes > most.bytes ? shard : most));
      // Folding early is worth its time only as long as it may save the need for a scratch file.
      if (!this.hasSpilled && largest.count > 1.25 * largest.foldedCount) this.foldHere(largest);
      else if (this.shards.length === 1) this.divide();
      else {
        largest.spill(spill, pool);
        this.hasSpilled = true;
      }
    }
  }

  private foldHere(shard: Shard): void {
    const taken = shard.takeAll();
    shard.putBack({ pages: taken.pages, count: fold(taken, this.parts.rules) }, this.parts.pool);
  }

  private startFold(shard: Shard): void {
    const { pool, submitFold } = this.parts;
    const unfoldedBytes = shard.bytes - shard.foldedBytes;
    const submission = this.shards.length > 1 ? submitFold?.(shard) : undefined;
    if (!submission) {
      this.foldHere(shard);
      return;
    }
    shard.takeAll();
    this.returningBytes += unfoldedBytes;
    const done = submission.result().then((folded) => {
      this.returningBytes -= unfoldedBytes;
      shard.folding = undefined;
      shard.putBack(folded, pool);
    });
    done.catch((error) => (this.failure ??= error));
    shard.folding = { done, cancel: submission.cancel };
  }

  private async settled({ folding }: Shard): Promise<void> {
    if (folding) await this.parts.context.unlessInterrupted(folding.done);
  }

  /** For the only shard. Folding it first leaves no probes among its entries. */
  private divide(): void {
    const [whole] = this.shards;
    this.foldHere(whole);
    const { pages } = whole.takeAll();
    const { pool } = this.parts;
    this.shards = Array.from({ length: 1 << SHARD_BITS }, () => new Shard());
    for (const words of pages) {
      for (let at = this.append(words, FIRST, words[END]); at < words[END]; at = this.append(words, at, words[END]))
        this.addPageFor(words, at, false);
    }
    pool.giveBack(pages);
    if (this.isProbing) for (const shard of this.shards) shard.closePage();
  }

  private async conclude(shard: Shard, visit?: (entry: Entry) => void): Promise<number> {
    const { context, pool, rules } = this.parts;
    await this.settled(shard);
    const { pages, count } = shard.takeAll();
    if (visit) for (const page of pages) forEachEntry(page, rules.fields, visit);
    pool.giveBack(pages);
    if (count > ENTRIES_PER_TURN) await setImmediate();
    if (count > 0) await context.pace(0);
    return count;
  }

  /** Takes a shard through a table of its own, which gets all the memory. */
  private async divideAgain(shard: Shard, visit?: (entry: Entry) => void): Promise<number> {
    const { context, pool, spill, rules } = this.parts;
    for (const other of this.shards.slice(this.begunCount - 1)) other.spill(spill, pool);
    // The keys of a shard agree in the very bits that would have to divide them.
    const seed = randomSeed();
    const inner = new Shards(this.parts);
    try {
      for (const spilled of shard.spilled.splice(0)) {
        const page = spill.read(spilled, pool);
        forEachEntry(page, rules.fields, ({ at }) => hashEntry(page, at, seed, rules.fields));
        inner.add(page, FIRST, page[END], page[HOLDS_PROBES] !== 0);
        pool.giveBack([page]);
        await context.pace(0);
      }
      return await inner.finish(visit);
    } finally {
      inner.close();
    }
  }
}

function forEachEntry(page: Page, fields: number, visit: (entry: Entry) => void): void {
  const entry = new Entry(fields);
  for (let at = FIRST; at < page[END]; at += entry.wordCount) visit(entry.point(page, at));
}
