/**
 * Keys as runs of 32-bit words, the one form in which they cross threads, sit in the table and go to a scratch file.
 *
 *   0  hash   1  key length in bytes   2  value, low word   3  value, high word   4  the key, padded with zeros
 */
const HASH = 0;
const LENGTH = 1;
const VALUE_LOW = 2;
const VALUE_HIGH = 3;
const KEY = 4;

/** In the high word: the entry only asks whether its key is there. */
const PROBE = 1 << 30;

/** To be taken apart where it is used: V8 folds a module's private constants into its loops, but no exported ones. */
export const ENTRY = { HASH, LENGTH, VALUE_LOW, VALUE_HIGH, KEY, PROBE } as const;

export const entryWords = (keyLength: number): number => KEY + ((keyLength + 3) >> 2);

export const valueAt = (words: Int32Array, at: number): number =>
  (words[at + VALUE_LOW] >>> 0) + (words[at + VALUE_HIGH] & ~PROBE) * 2 ** 32;

export function setValue(words: Int32Array, at: number, value: number): void {
  words[at + VALUE_LOW] = value;
  words[at + VALUE_HIGH] = (words[at + VALUE_HIGH] & PROBE) | (value / 2 ** 32);
}

/** Unknown to whoever chose the keys, who therefore cannot aim them all at one slot. */
export const randomSeed = (): number => (Math.random() * 2 ** 32) | 0;

/** Writes an entry with the value 0. There must be room for `entryWords(length)`. */
export function writeEntry(
  words: Int32Array,
  at: number,
  bytes: Uint8Array,
  start: number,
  length: number,
  seed: number,
): void {
  const end = start + length;
  let from = start;
  let to = at + KEY;
  for (; from + 4 <= end; from += 4)
    words[to++] = bytes[from] | (bytes[from + 1] << 8) | (bytes[from + 2] << 16) | (bytes[from + 3] << 24);
  if (from < end)
    words[to] =
      bytes[from] | (from + 1 < end ? bytes[from + 1] << 8 : 0) | (from + 2 < end ? bytes[from + 2] << 16 : 0);
  words[at + LENGTH] = length;
  words[at + VALUE_LOW] = words[at + VALUE_HIGH] = 0;
  hashEntry(words, at, seed);
}

/** Each word meets the seeded state before it is mixed. Murmur mixes words first, which lets keys collide under any seed. */
export function hashEntry(words: Int32Array, at: number, seed: number): void {
  let hash = seed ^ words[at + LENGTH];
  for (let i = at + KEY, end = at + entryWords(words[at + LENGTH]); i < end; i++) {
    hash = Math.imul(hash ^ words[i], 0x85ebca6b);
    hash = Math.imul((hash ^ (hash >>> 15)) + seed, 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  words[at + HASH] = hash;
}
