/**
 * Maps keys to numbers, comparing keys whole: the broker compares MD5 digests, and deletes the older of two keys that share
 * one. Nothing here is a JavaScript object per key, so it holds far more keys than a Map can, at about 30 bytes plus the key.
 *
 *   slot   int32 hash, uint32 entry address in words (0: free); linear probing
 *   entry  uint32 value low, uint32 value high, uint32 key length, key padded with zeros to whole words
 */
import { refusal } from "../base/errors.js";

export const ABSENT = -1;

const PAGE_BITS = 20;
const PAGE_WORDS = 1 << PAGE_BITS;
const MAX_PAGES = 2 ** (32 - PAGE_BITS);
const ENTRY_HEADER_WORDS = 3;
const MAX_LOAD = 0.7;

export class KeyTable {
  size = 0;
  private slots = new Int32Array(2 * 1024);
  private readonly pages: Int32Array[] = [];
  private pageUsedWords = 0;
  /** The key at hand, as words. */
  private key = new Int32Array(64);
  private keyLength = 0;
  private keyHash = 0;
  // Unknown to whoever chose the keys, who therefore cannot aim them all at one slot.
  private readonly seed = (Math.random() * 2 ** 32) | 0;

  /** Stores a value from 0 to 2^53, and returns the one that it replaces, or ABSENT. */
  put(bytes: Uint8Array, start: number, length: number, value: number): number {
    const slot = this.findSlot(bytes, start, length);
    const isNew = this.slots[slot + 1] === 0;
    const address = isNew ? this.insert(slot) : this.slots[slot + 1];
    const previous = isNew ? ABSENT : this.valueAt(address);
    const page = this.pages[address >>> PAGE_BITS];
    page[address & (PAGE_WORDS - 1)] = value;
    page[(address & (PAGE_WORDS - 1)) + 1] = value / 2 ** 32;
    return previous;
  }

  get(bytes: Uint8Array, start: number, length: number): number {
    const address = this.slots[this.findSlot(bytes, start, length) + 1];
    return address === 0 ? ABSENT : this.valueAt(address);
  }

  private valueAt(address: number): number {
    const page = this.pages[address >>> PAGE_BITS];
    const at = address & (PAGE_WORDS - 1);
    return (page[at] >>> 0) + page[at + 1] * 2 ** 32;
  }

  /** The slot that holds the key, or the free one where it belongs. */
  private findSlot(bytes: Uint8Array, start: number, length: number): number {
    this.loadKey(bytes, start, length);
    const { slots, keyHash } = this;
    const mask = slots.length - 1;
    let slot = (keyHash << 1) & mask;
    while (slots[slot + 1] !== 0 && !(slots[slot] === keyHash && this.holdsKey(slots[slot + 1])))
      slot = (slot + 2) & mask;
    return slot;
  }

  private loadKey(bytes: Uint8Array, start: number, length: number): void {
    const words = (length + 3) >>> 2;
    if (words > this.key.length) this.key = new Int32Array(2 * words);
    const { key, seed } = this;
    const end = start + length;
    let at = start;
    let word = 0;
    for (; at + 4 <= end; at += 4)
      key[word++] = bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);
    if (at < end)
      key[word] = bytes[at] | (at + 1 < end ? bytes[at + 1] << 8 : 0) | (at + 2 < end ? bytes[at + 2] << 16 : 0);
    // Each word meets the seeded state before it is mixed. Murmur mixes words first, which lets keys collide under any seed.
    let hash = seed ^ length;
    for (let i = 0; i < words; i++) {
      hash = Math.imul(hash ^ key[i], 0x85ebca6b);
      hash = Math.imul((hash ^ (hash >>> 15)) + seed, 0xc2b2ae35);
      hash ^= hash >>> 16;
    }
    this.keyLength = length;
    this.keyHash = hash;
  }

  private holdsKey(address: number): boolean {
    const page = this.pages[address >>> PAGE_BITS];
    const at = (address & (PAGE_WORDS - 1)) + ENTRY_HEADER_WORDS;
    if (page[at - 1] !== this.keyLength) return false;
    for (let i = 0, words = (this.keyLength + 3) >>> 2; i < words; i++) if (page[at + i] !== this.key[i]) return false;
    return true;
  }

  private insert(slot: number): number {
    const words = (this.keyLength + 3) >>> 2;
    let page = this.pages.at(-1);
    if (!page || this.pageUsedWords + ENTRY_HEADER_WORDS + words > Math.min(page.length, PAGE_WORDS))
      page = this.addPage(words);
    const at = this.pageUsedWords;
    page[at + 2] = this.keyLength;
    for (let i = 0; i < words; i++) page[at + ENTRY_HEADER_WORDS + i] = this.key[i];
    this.pageUsedWords += ENTRY_HEADER_WORDS + words;
    const address = ((this.pages.length - 1) << PAGE_BITS) | at;
    this.slots[slot] = this.keyHash;
    this.slots[slot + 1] = address;
    if (++this.size > (this.slots.length / 2) * MAX_LOAD) this.growSlots();
    return address;
  }

  /** Pages start small, for the many partitions with few keys. A key longer than a page gets one to itself. */
  private addPage(keyWords: number): Int32Array {
    if (this.pages.length === MAX_PAGES) throw tooManyKeys(this.size);
    // Word 0 stays unused, so that no address is 0.
    this.pageUsedWords = 1;
    const usualWords = Math.min(4096 * 4 ** this.pages.length, PAGE_WORDS);
    const page = this.allocate(Math.max(usualWords, 1 + ENTRY_HEADER_WORDS + keyWords));
    this.pages.push(page);
    return page;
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
    remedy: "run this on a larger machine",
  });
