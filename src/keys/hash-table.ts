/**
 * The part of the key table that is in memory. It compares keys whole: the broker compares MD5 digests, and deletes the older
 * of two keys that share one. Nothing here is a JavaScript object per key, so it holds far more keys than a Map can.
 *
 * Entries (see entries.ts) lie in pages. A slot is an entry's hash and its address, or 0 if free; collisions take the next slot.
 */
import { discard } from "../base/bytes.js";
import { refusal } from "../base/errors.js";
import { ENTRY, Entry, headerWords } from "./entries.js";

const { HASH, LENGTH } = ENTRY;

/** How many entries `addGroup` takes at once. */
export const GROUP_ENTRIES = 64;

const PAGE_BITS = 20;
const PAGE_WORDS = 1 << PAGE_BITS;
const MAX_PAGES = 2 ** (32 - PAGE_BITS);
const MAX_LOAD = 0.7;

export class HashTable {
  size = 0;
  private slots = new Int32Array(2 * 1024);
  private pages: Int32Array[] = [];
  private pageEnds: number[] = [];
  private sparePages: Int32Array[] = [];
  private pageBytes = 0;
  private readonly stored: Entry;
  private readonly incoming: Entry;
  /** Where each entry of a group starts, and where the last one ends. */
  private readonly starts = new Int32Array(GROUP_ENTRIES + 1);
  /** Also gives the reads in `warm` an effect, so that they are not optimised away. */
  private readonly addresses = new Int32Array(GROUP_ENTRIES);
  private readonly keyAt: number;

  constructor(fields: number) {
    this.keyAt = headerWords(fields);
    this.stored = new Entry(fields);
    this.incoming = new Entry(fields);
  }

  /** The stored entry with the same key. */
  find({ words, at }: Entry): Entry | undefined {
    const address = this.slots[this.findSlot(words, at) + 1];
    return address === 0 ? undefined : this.entryAt(address);
  }

  /** Stores the next entries, or merges them into those with the same key. Returns where it stopped. */
  addGroup(words: Int32Array, start: number, end: number, merge: (stored: Entry, later: Entry) => void): number {
    if (this.isFullAfter(GROUP_ENTRIES)) this.growSlots();
    const count = this.warm(words, start, end);
    const { slots, starts, incoming } = this;
    for (let i = 0; i < count; i++) {
      const slot = this.findSlot(words, starts[i]);
      if (slots[slot + 1] === 0) this.insert(slot, words, starts[i]);
      else merge(this.entryAt(slots[slot + 1]), incoming.point(words, starts[i]));
    }
    return starts[count];
  }

  /**
   * Marks out a group and brings what it will need into the cache. Misses that overlap cost a fraction of misses in a row,
   * and they overlap only in a loop that does not branch on what it reads.
   */
  private warm(words: Int32Array, start: number, end: number): number {
    const { slots, pages, starts, addresses } = this;
    const mask = slots.length - 1;
    let count = 0;
    let at = start;
    for (; count < GROUP_ENTRIES && at < end; at += this.wordCount(words, at)) {
      addresses[count] = slots[(words[at + HASH] << 1) & mask];
      starts[count++] = at;
    }
    starts[count] = at;
    if (pages.length === 0) return count;
    for (let i = 0; i < count; i++) {
      const hash = words[starts[i] + HASH];
      let slot = (hash << 1) & mask;
      while (slots[slot] !== hash && slots[slot + 1] !== 0) slot = (slot + 2) & mask;
      addresses[i] = slots[slot + 1];
    }
    for (let i = 0; i < count; i++) {
      const page = pages[addresses[i] >>> PAGE_BITS];
      const first = addresses[i] & (PAGE_WORDS - 1);
      addresses[i] = page[first] ^ page[Math.min(first + starts[i + 1] - starts[i], page.length) - 1];
    }
    return count;
  }

  /** The most memory that it would hold while taking in this many more entries. */
  bytesAfterAdding(count: number): number {
    if (!this.isFullAfter(count)) return this.pageBytes + this.slots.byteLength;
    return this.pageBytes + 4 * PAGE_WORDS * this.sparePages.length + 3 * this.slots.byteLength;
  }

  /** Gives every entry to `take`, and empties the table, which keeps its memory for the next ones. */
  drain(take?: (entry: Entry) => void): void {
    const { stored } = this;
    for (const [slot, page] of this.pages.entries()) {
      for (let at = 1; take && at < this.pageEnds[slot]; at += stored.wordCount) take(stored.point(page, at));
      if (page.length === PAGE_WORDS) this.sparePages.push(page);
      else discard([page.buffer]);
    }
    this.slots.fill(0);
    this.pages = [];
    this.pageEnds = [];
    this.size = this.pageBytes = 0;
  }

  /** Frees its memory at once. It cannot be used afterwards. */
  release(): void {
    discard([this.slots, ...this.pages, ...this.sparePages].map(({ buffer }) => buffer));
  }

  private isFullAfter(count: number): boolean {
    return this.size + count > (this.slots.length / 2) * MAX_LOAD;
  }

  private wordCount(words: Int32Array, at: number): number {
    return this.keyAt + ((words[at + LENGTH] + 3) >> 2);
  }

  private entryAt(address: number): Entry {
    return this.stored.point(this.pages[address >>> PAGE_BITS], address & (PAGE_WORDS - 1));
  }

  /** The slot that holds the key, or the free one where it belongs. */
  private findSlot(words: Int32Array, at: number): number {
    const { slots } = this;
    const hash = words[at + HASH];
    const mask = slots.length - 1;
    let slot = (hash << 1) & mask;
    while (slots[slot + 1] !== 0 && !(slots[slot] === hash && this.holdsKey(slots[slot + 1], words, at)))
      slot = (slot + 2) & mask;
    return slot;
  }

  private holdsKey(address: number, words: Int32Array, at: number): boolean {
    const page = this.pages[address >>> PAGE_BITS];
    const stored = address & (PAGE_WORDS - 1);
    if (page[stored + LENGTH] !== words[at + LENGTH]) return false;
    for (let i = this.keyAt, end = this.wordCount(words, at); i < end; i++)
      if (page[stored + i] !== words[at + i]) return false;
    return true;
  }

  private insert(slot: number, words: Int32Array, at: number): void {
    const count = this.wordCount(words, at);
    let last = this.pages.length - 1;
    if (last < 0 || this.pageEnds[last] + count > Math.min(this.pages[last].length, PAGE_WORDS))
      last = this.addPage(count);
    const page = this.pages[last];
    const stored = this.pageEnds[last];
    for (let i = 0; i < count; i++) page[stored + i] = words[at + i];
    this.pageEnds[last] = stored + count;
    this.slots[slot] = words[at + HASH];
    this.slots[slot + 1] = (last << PAGE_BITS) | stored;
    this.size++;
  }

  /** Pages start small, for the many partitions with few keys. A key longer than a page gets one to itself. */
  private addPage(entryWordCount: number): number {
    if (this.pages.length === MAX_PAGES) throw tooManyKeys(this.size);
    const usualWords = Math.min(4096 * 4 ** this.pages.length, PAGE_WORDS);
    const spare = entryWordCount < PAGE_WORDS ? this.sparePages.pop() : undefined;
    const page = spare ?? this.allocate(Math.max(usualWords, 1 + entryWordCount));
    this.pageBytes += page.byteLength;
    // Word 0 stays unused, so that no address is 0.
    this.pageEnds.push(1);
    return this.pages.push(page) - 1;
  }

  private growSlots(): void {
    const old = this.slots;
    const slots = this.allocate(2 * old.length);
    const mask = slots.length - 1;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let to = (old[from] << 1) & mask;
      while (slots[to + 1] !== 0) to = (to + 2) & mask;
      slots[to] = old[from];
      slots[to + 1] = old[from + 1];
    }
    this.slots = slots;
    discard([old.buffer]);
  }

  private allocate(words: number): Int32Array<ArrayBuffer> {
    if (words > 2 ** 30) throw tooManyKeys(this.size);
    try {
      return new Int32Array(words);
    } catch {
      throw tooManyKeys(this.size);
    }
  }
}

const tooManyKeys = (count: number) =>
  refusal({
    code: "out-of-memory",
    problem: `no memory is left after ${count} distinct keys`,
    remedy: "lower `memoryBytes`, so that more keys go to disk",
  });
