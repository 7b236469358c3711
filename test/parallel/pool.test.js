import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { MalformedError } from "#src/base/errors.js";
import { encodeBatch } from "#src/index.js";
import { Context } from "#src/io/context.js";
import { scanRanges } from "#src/log/ranges.js";
import { recruit, runInOrder } from "#src/parallel/pool.js";
import { filesOf, flipBit, scratchDirectory, writePartition } from "../support/logs.js";
import { echo, listOffsets, warmWorkers } from "./tasks.js";

async function results(options, inputs) {
  const all = [];
  await runInOrder(
    new Context(options),
    echo,
    inputs.map((input) => ({ input, bytes: 1 })),
    (result) => all.push(result),
  );
  return all;
}

// This one must come first: the pool lives as long as the process.
test("a small job starts no worker, and many small ones add up", () => {
  const context = new Context({ threads: 2 });
  assert.equal(recruit(context, echo, 600), 1);
  assert.equal(recruit(new Context({ threads: 1 }), echo, 1e6), 1);
  assert.equal(recruit(context, echo, 600), 2);
});

test("results come in order from whichever thread, and one thread means the main one", async () => {
  await warmWorkers(2);
  const inputs = Array.from({ length: 40 }, (_, value) => ({ value, sleepMs: value % 5 }));
  for (const threads of [1, 2, 3]) {
    const all = await results({ threads }, inputs);
    assert.deepEqual(
      all.map(({ value }) => value),
      inputs.map(({ value }) => value),
    );
    assert.equal(new Set(all.map(({ threadId }) => threadId)).size, threads);
  }
});

test("a worker's error arrives whole", async () => {
  await warmWorkers(1);
  await assert.rejects(results({ threads: 2 }, [{ failsInWorker: true }]), (error) => {
    assert.ok(error instanceof MalformedError);
    assert.equal(error.message, "some.log: byte 7: it is bad");
    return true;
  });
});

async function offsetsIn(file, options, params = {}) {
  const threads = new Set();
  let text = "";
  const stretch = { log: { path: file, baseOffset: 0 }, from: 0, to: fs.statSync(file).size, params };
  await scanRanges(new Context(options), listOffsets, [stretch], {
    bytes: (bytes) => (text += bytes),
    summary: (threadId) => threads.add(threadId),
  });
  return { text, threads };
}

test("a batch inside a record's value misleads a guess, but not the scan", async (t) => {
  await warmWorkers(1);
  const decoy = (offset) => encodeBatch({ baseOffset: offset, records: [{ value: "decoy" }] });
  const batches = Array.from({ length: 200 }, (_, i) => ({
    records: [{ value: i % 3 ? "x".repeat(i * 9) : Buffer.concat([Buffer.alloc(i), decoy(1000 + i)]) }],
  }));
  const [file] = filesOf(writePartition(scratchDirectory(t), [batches]));
  const expected = batches.map((_, offset) => `${offset} `).join("");
  for (const strideBytes of [97, 700, 5000]) {
    const { text, threads } = await offsetsIn(file, { threads: 2, strideBytes });
    assert.equal(text, expected);
    assert.equal(threads.size, 2);
  }
});

test("of two damaged batches, the first is reported", async (t) => {
  await warmWorkers(1);
  const [file] = filesOf(
    writePartition(scratchDirectory(t), [Array(50).fill({ records: [{ value: "x".repeat(32) }] })]),
  );
  for (const batch of [20, 21, 40]) flipBit(file, 100 * batch + 70);
  await assert.rejects(offsetsIn(file, { threads: 2, strideBytes: 150 }), { code: "damaged", position: 2000 });
});

test("output that is too large to hold is streamed instead", async (t) => {
  await warmWorkers(1);
  const [file] = filesOf(writePartition(path.join(scratchDirectory(t), "t-0"), [Array(6).fill({ records: [{}] })]));
  const { text, threads } = await offsetsIn(file, { threads: 2 }, { repeats: 2 ** 20 });
  assert.ok(text === [0, 1, 2, 3, 4, 5].map((offset) => `${offset} `.repeat(2 ** 20)).join(""));
  assert.deepEqual([...threads], [0]);
});

// This one must come last: it leaves a worker busy.
test("an interrupt does not wait for a worker", async () => {
  await warmWorkers(1);
  const controller = new AbortController();
  setImmediate(() => controller.abort());
  await assert.rejects(results({ threads: 2, signal: controller.signal }, [{ sleepMs: 3_600_000 }]), {
    code: "interrupted",
  });
});
