import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Context } from "#src/io/context.js";
import { ENTRY, entryWords, writeEntry } from "#src/keys/entries.js";
import { LatestKeys } from "#src/keys/latest-keys.js";
import { OffsetSet } from "#src/keys/offset-set.js";
import { KeyTable } from "#src/keys/table.js";
import { warmWorkers } from "../parallel/tasks.js";
import { seededRandom } from "../support/random.js";

function hashOf(key, seed) {
  const words = new Int32Array(entryWords(key.length));
  writeEntry(words, 0, key, 0, key.length, seed);
  return words[ENTRY.HASH];
}

const SUM_AND_LAST = {
  fields: 3,
  merge: (stored, later) => stored.increase(0, later.get(0)).set(1, later.get(1)).increase(2, later.get(2)),
  match: (stored, probe) => stored.increase(2, probe.get(0)),
};

const rangeOf = (bytes) => ({ bytes, keyStart: 0, keyLength: bytes.length });

async function contentsOf(table) {
  const contents = new Map();
  const count = await table.finish((entry) =>
    contents.set(
      entry.copyKey().toString("hex"),
      [0, 1, 2].map((field) => entry.get(field)),
    ),
  );
  table.close();
  assert.equal(count, contents.size);
  return contents;
}

for (const memoryBytes of [undefined, 2 ** 21, 1]) {
  test(`it agrees with a Map for keys of any length and any safe integer, with memoryBytes ${memoryBytes}`, async () => {
    const random = seededRandom(3);
    const [table, model] = [new KeyTable(new Context({ memoryBytes }), SUM_AND_LAST), new Map()];
    const anyKey = () => {
      const repeats = random.below(5000) === 0 ? 30_000 : random.pick([0, 1, 1, 1, 2, 30]);
      return Buffer.from(`${random.below(2000)}é`.repeat(repeats) + "\0".repeat(random.below(3)));
    };
    for (let step = 0; step < 30_000; step++) {
      const [key, value] = [
        anyKey(),
        random.pick([step, -1 - step, 2 ** 31 + step, 2 ** 53 - 1 - step, 1 + step - 2 ** 53]),
      ];
      table.add(rangeOf(key)).set(0, step).set(1, value);
      model.set(key.toString("hex"), [(model.get(key.toString("hex"))?.[0] ?? 0) + step, value, 0]);
    }
    for (let step = 0; step < 5000; step++) {
      const key = anyKey();
      table.probe(rangeOf(key)).set(0, step);
      if (model.has(key.toString("hex"))) model.get(key.toString("hex"))[2] += step;
    }
    assert.deepEqual(await contentsOf(table), model);
  });
}

// In memory; with shards on disk; and with shards that have to be divided again.
for (const memoryBytes of [undefined, 2 ** 24, 2 ** 20]) {
  test(`three threads find the same superseded records as a Map, with memoryBytes ${memoryBytes}`, async () => {
    await warmWorkers(2);
    const random = seededRandom(4);
    const context = new Context({ memoryBytes, threads: 3 });
    const [found, expected, latest] = [[], [], new Map()];
    const table = new LatestKeys(context, (ordinals) => {
      for (const ordinal of ordinals) found.push(ordinal);
    });
    for (let step = 0; step < 150_000; step++) {
      const [name, ordinal, isProbe] = [`key ${random.below(60_000)}`, 2 ** 32 - 1000 + step, step >= 130_000];
      const words = new Int32Array(entryWords(name.length));
      writeEntry(words, 0, Buffer.from(name), 0, name.length, table.seed);
      if (isProbe) table.probeRecords(words, 0, words.length, ordinal);
      else table.addRecords(words, 0, words.length, ordinal);
      if (latest.has(name)) expected.push(isProbe ? ordinal : latest.get(name));
      if (!isProbe) latest.set(name, ordinal);
      if (step % 5000 === 0) await setImmediate();
    }
    assert.equal(await table.finish(), latest.size);
    table.close();
    assert.deepEqual(Float64Array.from(found).sort(), Float64Array.from(expected).sort());
  });
}

test("two keys with one hash stay apart", async () => {
  const table = new KeyTable(new Context(), SUM_AND_LAST);
  table.seed = 1;
  const random = seededRandom(1);
  const seen = new Map();
  let pair;
  for (let count = 0; !pair; count++) {
    const key = Buffer.from(Int32Array.of(count, random.below(2 ** 31)).buffer);
    if (seen.has(hashOf(key, 1))) pair = [seen.get(hashOf(key, 1)), key];
    seen.set(hashOf(key, 1), key);
  }
  for (const key of pair) table.add(rangeOf(key));
  assert.equal((await contentsOf(table)).size, 2);
});

test("a set of offsets agrees with a Set, in dense pages and sparse ones", () => {
  const random = seededRandom(2);
  const [set, model] = [new OffsetSet(), new Set()];
  const anyOffset = () => random.pick([0, -40_000, 2 ** 52]) + random.below(random.pick([70_000, 70_000, 2 ** 22]));
  for (let step = 0; step < 60_000; step++) {
    const offset = anyOffset();
    assert.equal(set.has(offset), model.has(offset));
    set.add(offset);
    model.add(offset);
  }
  for (const offset of model) assert.ok(set.has(offset));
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
  assert.notEqual(new KeyTable(new Context(), SUM_AND_LAST).seed, new KeyTable(new Context(), SUM_AND_LAST).seed);
});
