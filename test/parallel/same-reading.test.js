// Commands whose walk other threads run ahead of, on seeded logs with transactions and damage.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { dump } from "#src/index.js";
import { editFile, filesOf, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { warmWorkers } from "./tasks.js";

const SEEDS = 24;

function randomBatch(random) {
  const producerId = BigInt(1 + random.below(2));
  if (random.chance(0.15)) return marker(random.chance(0.3) ? "ABORT" : "COMMIT", producerId);
  const record = () => ({
    key: `key ${random.below(20)}`,
    value: random.chance(0.1) ? null : `value "${random.below(100)}"`,
    timestamp: BigInt(1000 + random.below(1000)),
  });
  return {
    records: Array.from({ length: 1 + random.below(4) }, record),
    codec: random.chance(0.3) ? "lz4" : "none",
    ...(random.chance(0.4) && { producerId, producerEpoch: 0, baseSequence: 0, isTransactional: true }),
  };
}

/** Two seeds in three give a damaged log. */
function randomPartition(t, seed) {
  const random = seededRandom(seed);
  const segments = Array.from({ length: 2 }, () => Array.from({ length: 60 }, () => randomBatch(random)));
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
