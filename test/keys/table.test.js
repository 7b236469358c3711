import assert from "node:assert/strict";
import { test } from "node:test";
import { ENTRY, entryWords, writeEntry } from "#src/keys/entries.js";
import { ABSENT, KeyTable } from "#src/keys/table.js";
import { seededRandom } from "../support/random.js";

function hashOf(key, seed) {
  const words = new Int32Array(entryWords(key.length));
  writeEntry(words, 0, key, 0, key.length, seed);
  return words[ENTRY.HASH];
}

test("it agrees with a Map, for keys of any length and values up to 2^53", () => {
  const random = seededRandom(3);
  const [table, model] = [new KeyTable(), new Map()];
  for (let step = 0; step < 30_000; step++) {
    const text = `${random.below(4000)}`.repeat(random.pick([0, 1, 1, 1, 2, 300])) + "\0".repeat(random.below(3));
    const key = Buffer.from(text);
    const value = random.pick([step, 2 ** 31 + step, 2 ** 53 - step]);
    assert.equal(table.get(key, 0, key.length), model.get(text) ?? ABSENT);
    assert.equal(table.put(key, 0, key.length, value), model.get(text) ?? ABSENT);
    model.set(text, value);
  }
  assert.equal(table.size, model.size);
});

test("two keys with one hash stay apart", () => {
  const table = new KeyTable();
  table.seed = 1;
  const random = seededRandom(1);
  const seen = new Map();
  let pair;
  for (let count = 0; !pair; count++) {
    const key = Buffer.from(Int32Array.of(count, random.below(2 ** 31)).buffer);
    if (seen.has(hashOf(key, 1))) pair = [seen.get(hashOf(key, 1)), key];
    seen.set(hashOf(key, 1), key);
  }
  assert.deepEqual(
    pair.map((key, value) => table.put(key, 0, 8, value)),
    [ABSENT, ABSENT],
  );
  assert.deepEqual(
    pair.map((key) => table.get(key, 0, 8)),
    [0, 1],
  );
});

test("keys made to collide under one seed spread out under another", () => {
  // A key's second word cancels the state that its first word left, which takes knowing the seed.
  const crafted = Array.from({ length: 2000 }, (_, first) => {
    const state = hashOf(Buffer.from(Int32Array.of(first ^ 4 ^ 8).buffer), 7);
    return Buffer.from(Int32Array.of(first, state).buffer);
  });
  assert.equal(new Set(crafted.map((key) => hashOf(key, 7))).size, 1);
  for (const seed of [8, -1, 123_456_789])
    assert.ok(new Set(crafted.map((key) => hashOf(key, seed) & 0xffff)).size > 1900);
  assert.notEqual(new KeyTable().seed, new KeyTable().seed);
});
