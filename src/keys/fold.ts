/**
 * Folds a shard of the key table: its entries are merged into one for each key, and its probes are matched and dropped.
 * Keys are compared whole: the broker compares MD5 digests, and deletes the older of two keys that share one.
 *
 * A shard is small enough for the processor's cache, so the hash table is built anew for each fold, and any thread can do it.
 * A slot is an entry's hash and its address, or 0 if it is free; collisions take the next slot.
 */
import { discard, MiB } from "../base/bytes.js";
import { invariant } from "../base/errors.js";
import { ENTRY, Entry, headerWords } from "./entries.js";
import { allocateWords, type FilledPages, hasRoom, PAGE, type Page } from "./pages.js";

const { HASH, LENGTH } = ENTRY;
const { END, HOLDS_PROBES, FIRST, START_BITS } = PAGE;

export interface KeyRules {
  /** How many integers a key has. */
  readonly fields: number;
  /** Must be associative, since after a spill `later` is itself the result of `merge` and `match`. */
  readonly merge: (stored: Entry, later: Entry) => void;
  /** Gets each probe whose key is in the table. A probe adds no key, and a key's probes come after all its entries. */
  readonly match?: (stored: Entry, probe: Entry) => void;
}

const MAX_LOAD = 0.6;
const MAX_KEPT_SLOT_BYTES = 4 * MiB;

let keptSlots = allocateWords(0);

/** Moves the entries that remain to the first pages, and leaves the others empty. Returns how many remain. */
export function fold({ pages, count }: FilledPages, rules: KeyRules): number {
  invariant(pages.length <= 2 ** (32 - START_BITS), "every entry of a shard has an address");
  const length = 2 * 2 ** Math.ceil(Math.log2((count + 1) / MAX_LOAD));
  const slots = length <= keptSlots.length ? keptSlots.fill(0, 0, length) : allocateWords(length);
  const folder = new Folder(pages, slots, length - 1, rules);
  for (const page of pages) folder.take(page);
  if (slots.byteLength <= MAX_KEPT_SLOT_BYTES) keptSlots = slots;
  else discard([slots.buffer]);
  return folder.keptCount;
}

class Folder {
  keptCount = 0;
  /** The page that is being filled. It is never beyond the one that is being read. */
  private target = 0;
  private readonly stored: Entry;
  private readonly incoming: Entry;
  private readonly keyAt: number;

  constructor(
    private readonly pages: readonly Page[],
    private readonly slots: Int32Array,
    private readonly mask: number,
    private readonly rules: KeyRules,
  ) {
    this.keyAt = headerWords(rules.fields);
    this.stored = new Entry(rules.fields);
    this.incoming = new Entry(rules.fields);
  }

  take(page: Page): void {
    const { slots, mask, keyAt, rules } = this;
    const end = page[END];
    const holdsProbes = page[HOLDS_PROBES] !== 0;
    page[END] = FIRST;
    for (let at = FIRST, wordCount = 0; at < end; at += wordCount) {
      wordCount = keyAt + ((page[at + LENGTH] + 3) >> 2);
      const hash = page[at + HASH];
      let slot = (hash << 1) & mask;
      while (slots[slot + 1] !== 0 && !(slots[slot] === hash && this.holdsKey(slots[slot + 1], page, at, wordCount)))
        slot = (slot + 2) & mask;
      if (slots[slot + 1] !== 0) {
        if (holdsProbes) rules.match?.(this.stored, this.incoming.point(page, at));
        else rules.merge(this.stored, this.incoming.point(page, at));
      } else if (!holdsProbes) {
        slots[slot] = hash;
        slots[slot + 1] = this.keep(page, at, wordCount);
      }
    }
  }

  /** Leaves `stored` on the entry at that address. */
  private holdsKey(address: number, page: Page, at: number, wordCount: number): boolean {
    const words = this.pages[address >>> START_BITS];
    const start = address & ((1 << START_BITS) - 1);
    if (words[start + LENGTH] !== page[at + LENGTH]) return false;
    for (let i = this.keyAt; i < wordCount; i++) if (words[start + i] !== page[at + i]) return false;
    this.stored.point(words, start);
    return true;
  }

  /** Returns the entry's address from now on, which is never 0. */
  private keep(page: Page, at: number, wordCount: number): number {
    let target = this.pages[this.target];
    while (!hasRoom(target, target[END], wordCount)) target = this.pages[++this.target];
    const start = target[END];
    if (target !== page || start !== at) for (let i = 0; i < wordCount; i++) target[start + i] = page[at + i];
    target[END] = start + wordCount;
    this.keptCount++;
    return (this.target << START_BITS) | start;
  }
}
