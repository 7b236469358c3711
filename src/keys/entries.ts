/**
 * Keys as runs of 32-bit words, the one form in which they cross threads, sit in the table and go to a scratch file.
 *
 *   0  hash   1  key length in bytes   2  the fields, each an integer as low word and high word   then the key, padded with zeros
 */
const HASH = 0;
const LENGTH = 1;
const VALUE_LOW = 2;
const VALUE_HIGH = 3;

/** Destructure it where it is used: V8 folds a module's private constants into its loops, but no exported ones. */
export const ENTRY = { HASH, LENGTH, VALUE_LOW } as const;

/** Where the key starts in an entry. */
export const headerWords = (fields: number): number => VALUE_LOW + 2 * fields;

export const entryWords = (keyLength: number, fields = 1): number => headerWords(fields) + ((keyLength + 3) >> 2);

/** A view of one entry, valid during the call that is given it. A field holds any safe integer. */
export class Entry {
  words: Int32Array = new Int32Array(0);
  at = 0;

  constructor(readonly fields: number) {}

  point(words: Int32Array, at: number): this {
    this.words = words;
    this.at = at;
    return this;
  }

  get wordCount(): number {
    return entryWords(this.words[this.at + LENGTH], this.fields);
  }

  get(field: number): number {
    const at = this.at + 2 * field;
    return (this.words[at + VALUE_LOW] >>> 0) + this.words[at + VALUE_HIGH] * 2 ** 32;
  }

  set(field: number, value: number): this {
    const at = this.at + 2 * field;
    this.words[at + VALUE_LOW] = value;
    this.words[at + VALUE_HIGH] = Math.floor(value / 2 ** 32);
    return this;
  }

  /** Takes over a field of another entry. */
  take(field: number, from: Entry): this {
    const low = VALUE_LOW + 2 * field;
    this.words[this.at + low] = from.words[from.at + low];
    this.words[this.at + low + 1] = from.words[from.at + low + 1];
    return this;
  }

  increase(field: number, amount: number): this {
    return this.set(field, this.get(field) + amount);
  }

  copyKey(): Buffer {
    const key = Buffer.allocUnsafe(this.words[this.at + LENGTH]);
    for (let i = 0; i < key.length; i++) key[i] = this.keyByte(i);
    return key;
  }

  /** As `Buffer.compare` would, with no copy. */
  compareKey(other: Uint8Array): number {
    const length = this.words[this.at + LENGTH];
    for (let i = 0; i < length && i < other.length; i++)
      if (this.keyByte(i) !== other[i]) return this.keyByte(i) - other[i];
    return length - other.length;
  }

  private keyByte(index: number): number {
    return (this.words[this.at + headerWords(this.fields) + (index >> 2)] >>> (8 * (index & 3))) & 0xff;
  }
}

/** Unknown to whoever chose the keys, who therefore cannot aim them all at one slot. */
export const randomSeed = (): number => (Math.random() * 2 ** 32) | 0;

/** Writes an entry whose fields are 0. There must be room for `entryWords(length, fields)`. */
export function writeEntry(
  words: Int32Array,
  at: number,
  bytes: Uint8Array,
  start: number,
  length: number,
  seed: number,
  fields = 1,
): void {
  const end = start + length;
  let from = start;
  let to = at + VALUE_LOW;
  for (const keyAt = to + 2 * fields; to < keyAt; to += 2) words[to] = words[to + 1] = 0;
  for (; from + 4 <= end; from += 4)
    words[to++] = bytes[from] | (bytes[from + 1] << 8) | (bytes[from + 2] << 16) | (bytes[from + 3] << 24);
  if (from < end)
    words[to] =
      bytes[from] | (from + 1 < end ? bytes[from + 1] << 8 : 0) | (from + 2 < end ? bytes[from + 2] << 16 : 0);
  words[at + LENGTH] = length;
  hashEntry(words, at, seed, fields);
}

/** Each word meets the seeded state before it is mixed. Murmur mixes words first, which lets keys collide under any seed. */
export function hashEntry(words: Int32Array, at: number, seed: number, fields: number): void {
  let hash = seed ^ words[at + LENGTH];
  const keyAt = at + VALUE_LOW + 2 * fields;
  for (let i = keyAt, end = keyAt + ((words[at + LENGTH] + 3) >> 2); i < end; i++) {
    hash = Math.imul(hash ^ words[i], 0x85ebca6b);
    hash = Math.imul((hash ^ (hash >>> 15)) + seed, 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  words[at + HASH] = hash;
}
