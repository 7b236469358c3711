// Random logs against copies that differ harmlessly, and against copies with one real difference.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, diff } from "#src/index.js";
import { filesOf, marker, recordsOf, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const SEEDS = 8 * Number(process.env.KSEG_FUZZ_SCALE ?? 1);
const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"];
const policy = (name) => ({ config: { "cleanup.policy": name } });

/** One entry for each offset: `{ offset, producerId }` with a `record` or an `outcome`. It ends with a plain record. */
function randomHistory(random) {
  const open = new Set();
  const entries = Array.from({ length: random.between(20, 60) }, (_, offset) => {
    const producerId = random.pick([-1n, -1n, 1n, 2n]);
    if (open.has(producerId) && random.chance(0.5)) {
      open.delete(producerId);
      return { offset, producerId, outcome: random.pick(["COMMIT", "ABORT"]) };
    }
    if (producerId >= 0n) open.add(producerId);
    const value = random.chance(0.2) ? null : `value-${offset}`;
    const headers = random.chance(0.3) ? [{ key: "h", value: `${offset}` }] : [];
    return { offset, producerId, record: { key: `k${random.below(8)}`, value, headers, timestamp: BigInt(offset) } };
  });
  return [...entries, { offset: entries.length, producerId: -1n, record: { key: "end", value: "" } }];
}

/** Each call chooses batches, codecs and segments anew. */
function layOut(root, random, history) {
  const segments = [[]];
  let previous;
  for (const entry of history) {
    const { offset: baseOffset, producerId, record, outcome } = entry;
    const follows = previous?.record && previous.offset === baseOffset - 1 && previous.producerId === producerId;
    if (record && follows && random.chance(0.7)) {
      segments.at(-1).at(-1).records.push(record);
    } else {
      if (previous && random.chance(0.15)) segments.push([]);
      const producer = producerId >= 0n && { producerId, producerEpoch: 0, baseSequence: 0, isTransactional: true };
      const data = { baseOffset, records: [record], codec: random.pick(CODECS), ...producer };
      segments.at(-1).push(record ? data : marker(outcome, producerId, { baseOffset }));
    }
    previous = entry;
  }
  return writePartition(fs.mkdtempSync(path.join(root, "copy")), segments);
}

async function clean(directory, random) {
  for (let passes = random.between(1, 3); passes > 0; passes--) {
    const tombstones = random.chance(0.5) ? "purge" : undefined;
    const now = BigInt(2 ** 42 - passes * 2 ** 30);
    const [{ reason }] = (await compact(directory, { ...policy("compact"), tombstones, now, execute: true }))
      .partitions;
    assert.equal(reason, undefined);
  }
  return directory;
}

function forEachSeed(name, check) {
  test(name, async (t) => {
    const root = scratchDirectory(t);
    for (let seed = 0; seed < SEEDS; seed++) {
      const random = seededRandom(seed);
      const history = randomHistory(random);
      const copy = (entries = history) => layOut(root, random, entries);
      await check({ random, history, copy }).catch((cause) => assert.fail(new Error(`seed ${seed}`, { cause })));
    }
  });
}

forEachSeed("codecs, batches and segments make no difference, and retention no real one", async ({ history, copy }) => {
  const [a, b] = [copy(), copy()];
  const { verdict, equalRecords } = await diff(a, b, policy("delete"));
  assert.deepEqual([verdict, equalRecords], ["same", history.length]);
  for (const expired of filesOf(b).slice(0, -1)) {
    fs.rmSync(expired);
    const retained = await diff(a, b, policy("delete"));
    assert.deepEqual(
      [retained.verdict, retained.equalRecords],
      ["equivalent", history.length - retained.b.logStartOffset],
    );
  }
});

forEachSeed("copies that were compacted apart are equivalent, in any memory", async ({ random, history, copy }) => {
  const [whole, a, b] = [copy(), await clean(copy(), random), await clean(copy(), random)];
  const lost = recordsOf(whole).length - recordsOf(a).length;
  const result = await diff(whole, a);
  assert.equal(result.divergence, null);
  assert.ok(result.a.ownRecords >= lost && result.b.ownRecords === 0);
  assert.equal((await diff(a, b, { memoryBytes: 300 })).divergence, null);
  const lagging = await clean(copy(history.slice(0, random.between(1, history.length - 1))), random);
  assert.equal((await diff(lagging, whole)).verdict, "behind");
});

const CHANGES = {
  key: ({ key }) => `${key}!`,
  value: ({ value }) => (value === null ? "" : null),
  timestamp: ({ timestamp = 0n }) => timestamp + 1n,
  headers: ({ headers = [] }) => [{ key: "h", value: headers.length > 0 ? "other" : null }],
};

forEachSeed("the first changed record is named, beside a compacted copy too", async ({ random, history, copy }) => {
  const other = random.chance(0.5) ? copy() : await clean(copy(), random);
  const offsets = [0, 1].map(() => random.pick(recordsOf(other)).offset);
  const field = random.pick(Object.keys(CHANGES));
  const change = (entry) => ({ ...entry, record: { ...entry.record, [field]: CHANGES[field](entry.record) } });
  const changed = copy(history.map((entry) => (offsets.includes(entry.offset) ? change(entry) : entry)));
  const expected = { offset: Math.min(...offsets), kind: "different", fields: [field] };
  assert.deepEqual((await diff(other, changed)).divergence, expected);
  assert.deepEqual((await diff(changed, other)).divergence, expected);
});

forEachSeed("a hole is named at its first offset that a cleaner would have left", async ({ random, history, copy }) => {
  const first = random.below(history.length - 6);
  const holed = copy(history.filter(({ offset }) => offset < first || offset > first + 4));
  assert.deepEqual((await diff(copy(), holed, policy("delete"))).divergence, { offset: first, kind: "only-in-a" });

  const outcomeOf = ({ offset, producerId }) =>
    producerId < 0n
      ? "COMMIT"
      : history.slice(offset).find((one) => one.outcome && one.producerId === producerId)?.outcome;
  const committed = history.filter((entry) => entry.record && outcomeOf(entry) === "COMMIT");
  const newest = new Map(committed.map((entry) => [entry.record.key, entry]));
  const lost = [...newest.values()].filter(({ record }) => record.value !== null && record.key !== "end");
  if (lost.length === 0) return;
  const { offset } = random.pick(lost);
  const lacking = copy(history.filter((entry) => entry.offset !== offset));
  for (const memoryBytes of [300, undefined])
    assert.deepEqual((await diff(lacking, copy(), { memoryBytes })).divergence, { offset, kind: "only-in-b" });
});
