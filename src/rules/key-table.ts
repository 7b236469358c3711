/**
 * Maps keys to numbers, comparing keys whole: the broker compares MD5 digests, and deletes the older of two keys that share
 * one. Nothing here is a JavaScript object per key, so it holds far more keys than a Map can, at about 35 bytes plus the key.
 *
 * Entries (see key-entries.ts) lie in pages. A slot is an entry's hash and its address, or 0 if free; probing is linear.
 */
import { refusal } from "../base/errors.js";
import { entryWords, HASH, KEY, LENGTH, randomSeed, setValue, valueAt, writeEntry } from "./key-entries.js";

export const ABSENT = -1;

const PAGE_BITS = 20;
const PAGE_WORDS = 1 << PAGE_BITS;
const MAX_PAGES = 2 ** (32 - PAGE_BITS);
const MAX_LOAD = 0.7;

export class KeyTable {
  size = 0;
  /** What entries given to this table must be hashed with. */
  seed = randomSeed();
  private slots = new Int32Array(2 * 1024);
  private pages: Int32Array[] = [];
  private pageEnds: number[] = [];
  private sparePages: Int32Array[] = [];
  private pageBytes = 0;
  private entry = new Int32Array(64);
  /** Gives the reads in `warm` an effect, so that they are not optimised away. */
  private readonly touched = new Int32Array(1);

  /** Stores a value from 0 to 2^53, and returns the one that it replaces, or ABSENT. */
  put(bytes: Uint8Array, start: number, length: number, value: number): number {
    return this.putEntry(this.entryOf(bytes, start, length), 0, value);
  }

  get(bytes: Uint8Array, start: number, length: number): number {
    return this.getEntry(this.entryOf(bytes, start, length), 0);
  }

  putEntry(words: Int32Array, at: number, value: number): number {
    const slot = this.findSlot(words, at);
    const isNew = this.slots[slot + 1] === 0;
    const address = isNew ? this.insert(slot, words, at) : this.slots[slot + 1];
    const page = this.pages[address >>> PAGE_BITS];
    const previous = isNew ? ABSENT : valueAt(page, address & (PAGE_WORDS - 1));
    setValue(page, address & (PAGE_WORDS - 1), value);
    return previous;
  }

  getEntry(words: Int32Array, at: number): number {
    const address = this.slots[this.findSlot(words, at) + 1];
    return address === 0 ? ABSENT : valueAt(this.pages[address >>> PAGE_BITS], address & (PAGE_WORDS - 1));
  }

  /** Brings what these entries will need into the cache. Misses that overlap cost a fraction of misses in a row. */
  warm(words: Int32Array, start: number, end: number): void {
    const { slots, pages } = this;
    const mask = slots.length - 1;
    let touched = 0;
    for (let at = start; at < end; at += entryWords(words[at + LENGTH]))
      touched ^= slots[(words[at + HASH] << 1) & mask];
    for (let at = start; at < end; at += entryWords(words[at + LENGTH])) {
      const slot = (words[at + HASH] << 1) & mask;
      const address = slots[slot + 1];
      if (address !== 0 && slots[slot] === words[at + HASH])
        touched ^= pages[address >>> PAGE_BITS][(address & (PAGE_WORDS - 1)) + LENGTH];
    }
    this.touched[0] = touched;
  }

  /** The most memory that it would hold while taking in this many more entries. */
  bytesAfterAdding(count: number): number {
    const grows = this.size + count > (this.slots.length / 2) * MAX_LOAD;
    return this.pageBytes + this.slots.byteLength * (grows ? 3 : 1);
  }

  /** Gives every entry to `take`, and empties the table, which keeps its memory for the next ones. */
  drain(take?: (words: Int32Array, at: number) => void): void {
    for (const [slot, page] of this.pages.entries()) {
      for (let at = 1; take && at < this.pageEnds[slot]; at += entryWords(page[at + LENGTH])) take(page, at);
      if (page.length === PAGE_WORDS) this.sparePages.push(page);
    }
    this.slots.fill(0);
    this.pages = [];
    this.pageEnds = [];
    this.size = this.pageBytes = 0;
  }

  private entryOf(bytes: Uint8Array, start: number, length: number): Int32Array {
    if (entryWords(length) > this.entry.length) this.entry = new Int32Array(2 * entryWords(length));
    writeEntry(this.entry, 0, bytes, start, length, this.seed);
    return this.entry;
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
    for (let i = KEY, end = entryWords(words[at + LENGTH]); i < end; i++)
      if (page[stored + i] !== words[at + i]) return false;
    return true;
  }

  private insert(slot: number, words: Int32Array, at: number): number {
    const count = entryWords(words[at + LENGTH]);
    let last = this.pages.length - 1;
    if (last < 0 || this.pageEnds[last] + count > Math.min(this.pages[last].length, PAGE_WORDS))
      last = this.addPage(count);
    const page = this.pages[last];
    const stored = this.pageEnds[last];
    for (let i = 0; i < count; i++) page[stored + i] = words[at + i];
    this.pageEnds[last] = stored + count;
    const address = (last << PAGE_BITS) | stored;
    this.slots[slot] = words[at + HASH];
    this.slots[slot + 1] = address;
    if (++this.size > (this.slots.length / 2) * MAX_LOAD) this.growSlots();
    return address;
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
    remedy: "lower --memory if the command has it, or run this on a larger machine",
  });
