import { randomSeed } from "../../keys/entries.js";

type Key = Uint8Array | string;

const built = new WeakMap<readonly Key[], KeySet>();

/** The keys that a user asked for. A look-up takes the same time however many they are, and allocates nothing. */
export class KeySet {
  private readonly keys: Uint8Array[] = [];
  /** A key's place in `keys` plus one, or 0 if free. Collisions take the next slot. */
  private readonly slots: Int32Array;
  /** Most keys are ruled out by their length alone. */
  private shortest = Number.POSITIVE_INFINITY;
  private longest = -1;
  private readonly seed = randomSeed();

  private constructor(keys: readonly Key[]) {
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(4 * keys.length + 16)));
    for (const given of keys) {
      const key = bytesOf(given);
      this.slots[this.slotOf(key, 0, key.length)] ||= this.keys.push(key);
      this.shortest = Math.min(this.shortest, key.length);
      this.longest = Math.max(this.longest, key.length);
    }
  }

  /** Built once for a list, since each partition has a filter of its own. The list must not change afterwards. */
  static of(keys: readonly Key[]): KeySet {
    const set = built.get(keys) ?? new KeySet(keys);
    built.set(keys, set);
    return set;
  }

  /** A null key has the length -1, and is in no set. */
  has(bytes: Uint8Array, start: number, length: number): boolean {
    if (length < this.shortest || length > this.longest) return false;
    if (this.keys.length === 1) return equalsRange(this.keys[0], bytes, start, length);
    return this.slots[this.slotOf(bytes, start, length)] !== 0;
  }

  /** The slot that holds the key, or the free one where it belongs. */
  private slotOf(bytes: Uint8Array, start: number, length: number): number {
    const { slots, keys } = this;
    let hash = this.seed;
    for (let i = start; i < start + length; i++) {
      hash = Math.imul(hash ^ bytes[i], 0x85ebca6b);
      hash ^= hash >>> 15;
    }
    const mask = slots.length - 1;
    let slot = hash & mask;
    while (slots[slot] !== 0 && !equalsRange(keys[slots[slot] - 1], bytes, start, length)) slot = (slot + 1) & mask;
    return slot;
  }
}

export const bytesOf = (value: Key): Uint8Array => (typeof value === "string" ? Buffer.from(value) : value);

export function equalsRange(wanted: Uint8Array, bytes: Uint8Array, start: number, length: number): boolean {
  if (wanted.length !== length) return false;
  // Keys tend to share their beginning.
  for (let i = length - 1; i >= 0; i--) if (wanted[i] !== bytes[start + i]) return false;
  return true;
}
