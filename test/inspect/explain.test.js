import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { crc32c } from "#src/codec/crc.js";
import { compact, explain, retain } from "#src/index.js";
import { brokerConfig, cluster, topic, topicConfig } from "../cluster/metadata.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { aged, DAY_MS, dated, daysAgo, NOW, setMtime, writeCheckpoint, YEAR_2037 } from "../support/dated-logs.js";
import { copyFixture, expectedRecords, FIXTURES, manifest } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, flipBit, marker, treeOf, writePartition } from "../support/logs.js";

const now = BigInt(NOW);
const WEEK = { "retention.ms": String(7 * DAY_MS) };
const COMPACTED = { "cleanup.policy": "compact" };

function partitionWith(t, config, segments, ...metadata) {
  const settings = Object.entries(config).map((setting) => topicConfig("orders", ...setting));
  const setup = cluster(t, [topic("orders", 1), ...settings, ...metadata]);
  writePartition(setup.orders, segments);
  writeCheckpoint(setup.logs, "replication", { "orders-0": 1000 });
  return setup;
}

const put = (key, value = "v", fields = {}) => ({
  records: [{ key, value, timestamp: BigInt(daysAgo(2)) }],
  ...fields,
});
const inTransaction = (producerId) => ({ producerId, producerEpoch: 0, baseSequence: 0, isTransactional: true });
const bytesOf = (directory, from, to) =>
  filesOf(directory)
    .slice(from, to)
    .reduce((sum, file) => sum + fs.statSync(file).size, 0);

/** By code. */
async function causesOf(directory, options) {
  const { causes } = await explain(directory, { now, ...options });
  return Object.fromEntries(causes.map((cause) => [cause.code, cause]));
}

const gist = (causes) =>
  Object.fromEntries(Object.values(causes).map(({ code, offset, heldBytes }) => [code, [offset, heldBytes]]));

test("a record from the future is named with what it holds, and the suggested command frees just that", async (t) => {
  const segments = [...aged(90), [dated(daysAgo(80), YEAR_2037)], [dated(daysAgo(70) * 1000)], ...aged(60, 1, 0)];
  const { orders } = partitionWith(t, WEEK, segments);
  const causes = await causesOf(orders);
  assert.deepEqual(gist(causes), {
    "retention-due": [0, bytesOf(orders, 0, 1)],
    "future-timestamp": [3, bytesOf(orders, 1, 4)],
    "wrong-unit-timestamp": [4, bytesOf(orders, 2, 4)],
    "within-retention": [7, bytesOf(orders, 4)],
  });
  assert.equal(causes["future-timestamp"].timestamp, BigInt(YEAR_2037));
  assert.match(causes["within-retention"].explanation, /expires in 6d/);
  const [{ before, after }] = (await ksegJson(causes["future-timestamp"].command.split(" ").slice(1))).partitions;
  assert.equal(before.bytes - after.bytes, bytesOf(orders, 0, 4));
});

test("an assumed limit is said, and spelled out in the command", async (t) => {
  const { orders } = partitionWith(t, {}, aged(30, 0));
  const { causes, notes } = await explain(orders, { now });
  assert.match(notes.join(), /default of 7 days is assumed/);
  assert.match(causes.find(({ code }) => code === "retention-due").command, /--retention-ms 7d/);
});

test("the other things that hold retention back", async (t) => {
  const codesOf = async ({ orders }, options) => Object.keys(await causesOf(orders, options)).sort();
  assert.deepEqual(await codesOf(partitionWith(t, { "retention.ms": "-1" }, aged(30))), ["retention-unlimited"]);
  assert.deepEqual(await codesOf(partitionWith(t, { "retention.ms": "-1", "retention.bytes": "9999" }, aged(30))), [
    "within-retention",
  ]);
  assert.deepEqual(await codesOf(partitionWith(t, WEEK, [aged(30, 0).flat()])), ["active-segment"]);
  assert.deepEqual(await codesOf(partitionWith(t, WEEK, [[dated(YEAR_2037, NOW)]])), ["future-timestamp"]);
  assert.deepEqual(await codesOf(partitionWith(t, WEEK, aged(30, 20)), { highWatermark: 1 }), ["high-watermark"]);
  assert.deepEqual(await codesOf(partitionWith(t, { "remote.storage.enable": "true" }, aged(30))), ["never-cleaned"]);
  assert.deepEqual(await codesOf(partitionWith(t, WEEK, [[]])), []);

  const undated = partitionWith(t, WEEK, [[dated(-1)], ...aged(30)]);
  setMtime(filesOf(undated.orders)[0], NOW);
  assert.deepEqual(await codesOf(undated), ["no-timestamps"]);
  const unindexed = partitionWith(t, WEEK, aged(30, 20));
  fs.rmSync(filesOf(unindexed.orders, ".timeindex")[0]);
  setMtime(filesOf(unindexed.orders)[0], NOW);
  assert.deepEqual(await codesOf(unindexed), ["time-index"]);
  flipBit(filesOf(unindexed.orders)[1], 100);
  assert.deepEqual(await codesOf(unindexed), ["damage", "time-index"]);
  flipBit(filesOf(unindexed.orders)[0], 100);
  assert.deepEqual(await codesOf(unindexed), ["damage"]);
});

test("every bound of the cleaner shows, not just the lowest", async (t) => {
  const young = { records: [{ key: "a", value: "v", timestamp: now }] };
  const segments = [[put("a"), put("a")], [put("b", "v", inTransaction(7n))], [young], [put("a")], [put("a")]];
  const { orders } = partitionWith(t, { ...COMPACTED, "min.compaction.lag.ms": "1000" }, segments);
  const causes = await causesOf(orders, { highWatermark: 4 });
  assert.deepEqual(gist(causes), {
    "compaction-due": [0, bytesOf(orders, 0, 1) / 2],
    "open-transaction": [2, bytesOf(orders, 1, 4)],
    "min-compaction-lag": [3, bytesOf(orders, 2, 4)],
    "high-watermark": [4, bytesOf(orders, 3, 4)],
    "active-segment": [5, bytesOf(orders, 4)],
  });
  assert.match(causes["open-transaction"].explanation, /producer 7 /);
});

test("the dirty ratio holds a pass back, unless the maximum lag has run out", async (t) => {
  const { logs, orders } = partitionWith(t, COMPACTED, [[put("a"), put("b"), put("c")], [put("a")], []]);
  writeCheckpoint(logs, "cleaner", { "orders-0": 3 });
  assert.match((await causesOf(orders))["dirty-ratio"].explanation, /1 record, but the dirty ratio is 0.25/);
  const withLag = async (days) =>
    Object.keys(await causesOf(orders, { config: { "max.compaction.lag.ms": days * DAY_MS } }));
  assert.deepEqual([await withLag(3), await withLag(1)], [["dirty-ratio"], ["compaction-due"]]);
});

test("a disabled cleaner, and a checkpoint that is ahead of the truth", async (t) => {
  const segments = [[put("a"), put("a")], [put("b")], []];
  const disabled = partitionWith(t, COMPACTED, segments, brokerConfig("", "log.cleaner.threads", "0"));
  assert.deepEqual(Object.keys(await causesOf(disabled.orders)), ["cleaner-disabled"]);
  const { logs, orders, properties } = partitionWith(t, COMPACTED, segments);
  assert.ok((await causesOf(orders, { brokerConfig: properties("log.cleaner.enable=false") }))["cleaner-disabled"]);
  writeCheckpoint(logs, "cleaner", { "orders-0": 2 });
  assert.deepEqual(gist(await causesOf(orders))["stale-checkpoint"], [2, bytesOf(orders, 0, 1) / 2]);
  writeCheckpoint(logs, "cleaner", { "orders-0": 99 });
  assert.match((await causesOf(orders))["stale-checkpoint"].explanation, /99, is past the end/);
});

test("a tombstone waits for its horizon, and then only live records are left", async (t) => {
  const { orders } = partitionWith(t, COMPACTED, [[put("a"), put("b"), put("a", null)], [put("c")], []]);
  await compact(orders, { now, execute: true });
  const { "delete-horizon": waiting } = await causesOf(orders);
  assert.deepEqual([waiting.offset, waiting.timestamp], [2, BigInt(NOW + DAY_MS)]);
  assert.deepEqual(Object.keys(await causesOf(orders, { now: waiting.timestamp })), ["dirty-ratio"]);
  await compact(orders, { now: waiting.timestamp, execute: true });
  assert.deepEqual(Object.keys(await causesOf(orders)), ["all-live"]);
});

test("the batch that stops the cleaner is named, also behind damage that does not", async (t) => {
  const segments = [
    [put("a", "value")],
    [put("a"), put("b"), put("c")],
    [put("d", "v", inTransaction(7n))],
    [put("a")],
  ];
  const { orders } = partitionWith(t, COMPACTED, segments);
  const [first, second] = filesOf(orders);
  const { position, size } = batchesOf(orders)[2];
  editFile(second, (bytes) => {
    bytes[position + 61] = 0x7e;
    bytes.writeUInt32BE(
      crc32c(bytes, new DataView(bytes.buffer, bytes.byteOffset), position + 21, position + size),
      position + 17,
    );
  });
  for (const codes of [
    ["open-transaction", "stops-cleaner"],
    ["damage", "open-transaction", "stops-cleaner"],
  ]) {
    const { causes } = await ksegJson(["explain", orders], 1);
    assert.deepEqual(causes.map(({ code }) => code).sort(), ["active-segment", ...codes]);
    const stopper = causes.find(({ code }) => code === "stops-cleaner");
    assert.deepEqual([stopper.offset, stopper.file, stopper.position], [2, second, position]);
    flipBit(first, fs.statSync(first).size - 3);
  }
});

test("each record of a key has its reason", async (t) => {
  const { orders } = partitionWith(t, COMPACTED, [
    [
      put("a"),
      put("a"),
      put("a"),
      put("gone"),
      put("gone", null),
      put("a", "v", inTransaction(1n)),
      marker("ABORT", 1n),
    ],
    [put("a"), put("a"), put("a", "v", inTransaction(2n))],
  ]);
  const reasonsOf = async (key, options) =>
    (await explain(orders, { now, key, ...options })).keyReasons.map(({ code, records, firstOffset, lastOffset }) => [
      code,
      records,
      firstOffset,
      lastOffset,
    ]);
  assert.deepEqual(await reasonsOf("a"), [
    ["removable", 3, 0, 5],
    ["successor-out-of-reach", 1, 2, 2],
    ["out-of-reach", 1, 7, 7],
    ["current", 1, 8, 8],
    ["undecided", 1, 9, 9],
  ]);
  assert.deepEqual(await reasonsOf("gone"), [
    ["removable", 1, 3, 3],
    ["delete-horizon", 1, 4, 4],
  ]);
  assert.deepEqual(await reasonsOf("gone", { config: { "cleanup.policy": "delete" } }), [["not-compacted", 2, 3, 4]]);
  assert.match((await ksegExits(1, ["explain", orders, "--key", "hex:00"])).stdout, /No record has this key/);
});

for (const fixture of FIXTURES) {
  test(`${fixture}: it agrees with Kafka's cleaner and with retain, and changes nothing`, async (t) => {
    const logs = copyFixture(t, fixture);
    const { now: stoppedAt, partitions } = manifest(fixture);
    const before = treeOf(logs);
    const options = { now: BigInt(stoppedAt), config: COMPACTED };
    const removed = expectedRecords(fixture, "payments-0").length - expectedRecords(fixture, "payments-0", 1).length;
    const { "compaction-due": due } = await causesOf(path.join(logs, "payments-0"), options);
    assert.match(due.explanation, new RegExp(`remove ${removed} records`));
    for (const name of Object.keys(partitions)) {
      const { stdout } = await ksegExits(0, ["explain", path.join(logs, name)]);
      assert.deepEqual(
        stdout.split("\n").filter((line) => line.length > 80 && !line.includes(logs)),
        [],
      );
    }
    const limited = { now: options.now, config: { "retention.bytes": 5000 } };
    const [plan] = (await retain(path.join(logs, "orders-0"), limited)).partitions;
    assert.equal(
      (await causesOf(plan.directory, limited))["retention-due"].heldBytes,
      plan.before.bytes - plan.after.bytes,
    );
    assert.deepEqual(treeOf(logs), before);
    await ksegExits(2, ["explain", logs]);
  });
}
