// Commands that read on all threads, on seeded logs with transactions and damage.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { diff, dump, stats } from "#src/index.js";
import { editFile, filesOf, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { warmWorkers } from "./tasks.js";

const SEEDS = 15;

function randomBatch(random, transactionShare) {
  const producerId = BigInt(1 + random.below(2));
  if (random.chance(transactionShare / 3)) return marker(random.chance(0.3) ? "ABORT" : "COMMIT", producerId);
  const record = () => ({
    key: `key ${random.below(20)}`,
    value: random.chance(0.1) ? null : `value "${random.below(100)}"`,
    timestamp: BigInt(1000 + random.below(1000)),
  });
  return {
    records: Array.from({ length: 1 + random.below(4) }, record),
    codec: random.chance(0.3) ? "lz4" : "none",
    ...(random.chance(transactionShare) && { producerId, producerEpoch: 0, baseSequence: 0, isTransactional: true }),
  };
}

function randomSegments(seed, transactionShare = 0.4) {
  const random = seededRandom(seed);
  return Array.from({ length: 2 }, () => Array.from({ length: 60 }, () => randomBatch(random, transactionShare)));
}

/** Two seeds in three give a damaged log. */
function randomPartition(t, seed, segments = randomSegments(seed)) {
  const random = seededRandom(seed);
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), segments);
  for (let i = 0; i < 3 * (seed % 3); i++) {
    editFile(filesOf(directory)[random.below(2)], (bytes) => {
      bytes[random.below(bytes.length)] ^= 1 << random.below(8);
    });
  }
  return directory;
}

const divided = (seed) => ({ threads: 3, strideBytes: 300 + 100 * seed });

/** Output, problems and remarks in the order in which they came. */
async function transcriptOf(directory, options) {
  const pieces = [];
  const note = (text) => pieces.push(Buffer.from(`<${text}>`));
  const reporting = { onProblem: ({ message }) => note(message), onRemark: note };
  await dump(directory, { write: (bytes) => pieces.push(bytes) }, { ...options, ...reporting });
  return Buffer.concat(pieces).toString();
}

const QUERIES = [
  {},
  { records: true, json: true },
  { includeControl: true, fromOffset: 30, toOffset: 200 },
  { isolation: "read_committed", format: "%o %k %s\\n" },
  { pattern: /"[1-3]/, limit: 25 },
  { keys: ["key 3"], tail: 5 },
  { records: true, producerId: 1n, fromTime: 1500n, toTime: 1900n },
];

test("dump writes and reports the same on one thread and on three", async (t) => {
  for (let seed = 0; seed < SEEDS; seed++) {
    const directory = randomPartition(t, seed);
    await warmWorkers(2);
    for (const query of QUERIES) {
      const alone = await transcriptOf(directory, { ...query, threads: 1 });
      assert.equal(await transcriptOf(directory, { ...query, ...divided(seed) }), alone, `seed ${seed}`);
    }
  }
});

test("dump goes on in the file that it opened when a cleaner puts another in its place", async (t) => {
  const batches = (value) => Array.from({ length: 300 }, (_, n) => ({ records: [{ value: value(n), timestamp: 1n }] }));
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches(() => "old"), []]);
  const other = writePartition(scratchDirectory(t), [batches((n) => (n < 299 ? "new" : "newer"))]);
  await warmWorkers(2);
  let text = "";
  const write = (bytes) => {
    if (text === "") fs.renameSync(filesOf(other)[0], filesOf(directory)[0]);
    text += bytes;
  };
  await dump(directory, { write }, { format: "%s ", ...divided(0) });
  assert.equal(text, "old ".repeat(300));
});

test("dump prints a batch that makes more text than a thread may hold", async (t) => {
  const large = { codec: "lz4", records: Array.from({ length: 10 }, () => ({ value: "v".repeat(2 ** 20) })) };
  const small = { records: [{ value: "small" }] };
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [[small, small, large, small]]);
  await warmWorkers(2);
  const shown = await transcriptOf(directory, { format: "%s", ...divided(0) });
  assert.ok(shown === `smallsmall${"v".repeat(10 * 2 ** 20)}small`);
});

test("stats --deep counts the same on one thread and on three", async (t) => {
  for (let seed = 0; seed < SEEDS; seed++) {
    const directory = randomPartition(t, seed);
    await warmWorkers(2);
    const run = async (division) => ({ ...(await stats(directory, { deep: true, ...division })), paths: [] });
    assert.deepEqual(await run(divided(seed)), await run({ threads: 1 }), `seed ${seed}`);
  }
});

/** The same records in other codecs and segments, but for some batches that are left out or changed. */
function copyOf(segments, seed) {
  const random = seededRandom(seed);
  let next = 0;
  const batches = segments.flat().flatMap((batch, slot) => {
    const baseOffset = next;
    next += batch.records.length;
    if (slot < 90 && seed % 5 > 0 && random.chance(0.05)) return [];
    if (batch.isControl || random.chance(0.5)) return [{ ...batch, baseOffset }];
    const records = batch.records.map((record) =>
      seed % 5 === 4 && random.chance(0.02) ? { ...record, value: "other" } : record,
    );
    return [{ ...batch, baseOffset, records, codec: "gzip" }];
  });
  return [batches.slice(0, 25), batches.slice(25, seed % 7 === 0 ? -10 : undefined)];
}

test("diff finds the same in one walk and in slices on three threads", async (t) => {
  const verdicts = new Set();
  for (let seed = 0; seed < 3 * SEEDS; seed++) {
    const segments = randomSegments(seed, seed % 4 === 0 ? 0.1 : 0);
    const paths = [randomPartition(t, 0, segments), randomPartition(t, seed % 2 ? 0 : seed, copyOf(segments, seed))];
    if (seed % 11 === 0) fs.rmSync(filesOf(paths[1], ".index")[1]);
    await warmWorkers(2);
    const whole = await diff(...paths, { threads: 1 });
    assert.deepEqual(await diff(...paths, divided(seed % 9)), whole, `seed ${seed}`);
    verdicts.add(whole.verdict);
  }
  assert.deepEqual([...verdicts].sort(), ["behind", "diverged", "equivalent", "same"]);
});
