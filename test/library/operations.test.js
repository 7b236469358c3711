// What the manual promises of every operation.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, erase, readRecords, recompress, reindex, retain, truncate } from "kseg";
import { copyFixture, expectedRecords } from "../support/fixtures.js";

const FIXTURE = "kafka-4.4.0";
const accountsOf = (t) => path.join(copyFixture(t, FIXTURE), "accounts-0");
const contentsOf = (directory) =>
  fs.readdirSync(directory).map((name) => [name, fs.readFileSync(path.join(directory, name))]);

async function offsetsOf(partition, options) {
  const offsets = [];
  for await (const { offset } of readRecords(partition, options)) offsets.push(offset);
  return offsets;
}

const OPERATIONS = [
  [compact, {}],
  [retain, { config: { "cleanup.policy": "delete", "retention.bytes": 1 } }],
  [recompress, { codec: "gzip" }],
  [reindex, { all: true, config: { "index.interval.bytes": 1 } }],
  [erase, { offsets: [3] }],
  [truncate, { after: { offset: 5 } }],
];

for (const [operation, options] of OPERATIONS) {
  test(`${operation.name} plans, reports progress, stops on a signal, and runs`, async (t) => {
    const partition = accountsOf(t);
    const before = contentsOf(partition);
    const run = async (more) => (await operation(partition, { ...options, ...more })).partitions[0];
    assert.equal((await run()).outcome, "planned");

    await assert.rejects(run({ execute: true, signal: AbortSignal.abort() }), { code: "interrupted" });
    const controller = new AbortController();
    const stopped = await run({ execute: true, signal: controller.signal, onProgress: () => controller.abort() }).then(
      ({ reason }) => reason,
      (error) => error,
    );
    assert.equal(stopped?.code, "interrupted");
    assert.deepEqual(contentsOf(partition), before);

    assert.equal((await run({ execute: true })).outcome, "done");
    assert.notDeepEqual(contentsOf(partition), before);
  });
}

test("keys and header values may be strings", async (t) => {
  const partition = accountsOf(t);
  const wanted = expectedRecords(FIXTURE, "accounts-0").filter(({ key }) => key === "key-20");
  assert.deepEqual(
    await offsetsOf(partition, { keys: ["key-20"] }),
    wanted.map(({ offset }) => offset),
  );
  const { partitions } = await erase(partition, { keys: ["key-20"] });
  assert.equal(partitions[0].details.records, wanted.length);
  const headers = [{ key: "trace", value: "t-0" }];
  assert.deepEqual(await offsetsOf(path.join(partition, "../orders-0"), { headers }), [0]);
});

test("a mistyped value does not pass for the default", async (t) => {
  const partition = accountsOf(t);
  const invalid = { kind: "usage", code: "invalid-value" };
  await assert.rejects(offsetsOf(partition, { isolation: "committed" }), invalid);
  for (const options of [{ tombstones: "kep" }, { highWatermark: "start" }, { now: "yesterday" }]) {
    await assert.rejects(compact(partition, options), invalid);
  }
});
