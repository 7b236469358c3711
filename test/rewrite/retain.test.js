import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeLeaderEpochs, decodeProducerSnapshot, encodeLeaderEpochs, retain } from "#src/index.js";
import { cluster, topic, topicConfig } from "../cluster/metadata.js";
import { ksegExits } from "../support/cli.js";
import {
  aged,
  baseOffsetsOf,
  DAY_MS,
  dated,
  daysAgo,
  fullDisk,
  NOW,
  setMtime,
  writeCheckpoint,
  YEAR_2037,
} from "../support/dated-logs.js";
import { editFile, filesOf, flipBit, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const WEEK = { "retention.ms": 7 * DAY_MS };
const IGNORING = { ignoreFutureTimestamps: true };

const lone = (t, segments) => writePartition(path.join(scratchDirectory(t), "orders-0"), segments);

async function run(directory, config, options) {
  return (await retain(directory, { now: BigInt(NOW), config, ...options })).partitions.at(-1);
}

const deletedBy = async (...request) => (await run(...request)).details.deleted.map(({ baseOffset }) => baseOffset);

function inLogDirectory(t, segments, highWatermark, ...metadata) {
  const setup = cluster(t, [topic("orders", 1), ...metadata]);
  writePartition(setup.orders, segments);
  writeCheckpoint(setup.logs, "replication", highWatermark === undefined ? {} : { "orders-0": highWatermark });
  return setup;
}

test("time takes segments up to the first young one, and a plan changes nothing", async (t) => {
  const directory = lone(t, aged(30, 20, 1, 15, 0));
  const before = treeOf(directory);
  const plan = await run(directory, WEEK);
  assert.deepEqual(treeOf(directory), before);
  const done = await run(directory, WEEK, { execute: true });
  assert.deepEqual(done.details, plan.details);
  assert.deepEqual(baseOffsetsOf(directory), [4, 6, 8]);
  assert.equal(done.details.logStartOffsetAfter, 4);
  assert.equal(done.details.oldestTimestampAfter, BigInt(daysAgo(1) - 1));
  assert.equal((await run(directory, WEEK, { execute: true })).outcome, "unchanged");
});

test("a segment exactly as old as the limit stays", async (t) => {
  const directory = lone(t, aged(7, 0));
  assert.deepEqual(await deletedBy(directory, WEEK), []);
  assert.deepEqual(await deletedBy(directory, { "retention.ms": 7 * DAY_MS - 1 }), [0]);
});

test("size never cuts below the limit, and time goes on from where size stops", async (t) => {
  const directory = lone(t, aged(1, 30, 1, 1));
  const { size } = fs.statSync(filesOf(directory)[0]);
  assert.deepEqual(await deletedBy(directory, { "retention.bytes": 2 * size }), [0, 2]);
  assert.deepEqual(await deletedBy(directory, { "retention.bytes": 2 * size + 1 }), [0]);
  const { details } = await run(directory, { ...WEEK, "retention.bytes": 3 * size });
  assert.deepEqual(
    details.deleted.map(({ rule }) => rule),
    ["size", "time"],
  );
});

test("when all goes, an empty segment keeps the end offset and a snapshot the producers", async (t) => {
  const last = { ...dated(daysAgo(20)), producerId: 9n, producerEpoch: 1, baseSequence: 5 };
  const directory = lone(t, [...aged(30), [last]]);
  const epochFile = path.join(directory, "leader-epoch-checkpoint");
  fs.writeFileSync(epochFile, encodeLeaderEpochs([0, 2].map((startOffset, epoch) => ({ epoch, startOffset }))));
  await run(directory, WEEK, { execute: true });
  assert.deepEqual(baseOffsetsOf(directory), [3]);
  const [producer] = decodeProducerSnapshot(fs.readFileSync(filesOf(directory, ".snapshot")[0]));
  assert.deepEqual([producer.producerId, producer.lastSequence], [9n, 5]);
  assert.deepEqual(decodeLeaderEpochs(fs.readFileSync(epochFile)), [{ epoch: 1, startOffset: 3 }]);
  assert.equal((await run(directory, { "retention.bytes": 0 })).outcome, "unchanged");
});

test("a segment with no timestamps goes by its file's time", async (t) => {
  const directory = lone(t, [[dated(-1)], ...aged(30, 0)]);
  setMtime(filesOf(directory)[0], daysAgo(6));
  assert.deepEqual(await deletedBy(directory, WEEK), []);
  setMtime(filesOf(directory)[0], daysAgo(8));
  assert.deepEqual(await deletedBy(directory, WEEK), [0, 1]);
});

test("nothing goes that reaches past the high watermark, and an unknown one is asked for", async (t) => {
  const held = await run(inLogDirectory(t, aged(30, 30, 30), 3).orders, WEEK);
  assert.equal(held.details.logStartOffsetAfter, 2);
  assert.match(held.notes.join(), /high watermark, 3,/);
  const { orders } = inLogDirectory(t, aged(30, 30, 30));
  assert.equal((await run(orders, WEEK)).reason.code, "high-watermark-unknown");
  assert.deepEqual(await deletedBy(orders, WEEK, { highWatermark: 4 }), [0, 2]);
  assert.deepEqual(await deletedBy(orders, WEEK, { highWatermark: "end" }), [0, 2, 4]);
});

test("no limit is assumed, but what lies below the log start goes without one", async (t) => {
  const { logs, orders, properties } = inLogDirectory(t, aged(300, 200, 0), 6);
  assert.equal((await run(orders)).reason.code, "no-limit");
  assert.equal((await run(logs, {}, { brokerConfig: properties("node.id=1") })).reason.code, "no-limit");
  assert.deepEqual(await deletedBy(logs, {}, { brokerConfig: properties("log.retention.hours=6000") }), [0]);
  writeCheckpoint(logs, "log-start", { "orders-0": 3 });
  const { details } = await run(orders);
  assert.deepEqual(
    details.deleted.map(({ rule }) => rule),
    ["log-start"],
  );
  assert.deepEqual([details.logStartOffsetAfter, details.oldestTimestampAfter], [3, BigInt(daysAgo(200))]);
});

test("no policy is assumed, and a known one is heeded", async (t) => {
  const unknown = inLogDirectory(t, aged(30, 0), 4);
  fs.rmSync(unknown.metadata, { recursive: true });
  assert.equal((await run(unknown.logs, WEEK)).reason.code, "policy-unknown");
  const { orders } = inLogDirectory(t, aged(30, 0), 4, topicConfig("orders", "cleanup.policy", "compact"));
  assert.equal((await run(orders, WEEK)).reason.code, "policy-excludes");
  assert.deepEqual(await deletedBy(orders, { ...WEEK, "cleanup.policy": "delete" }), [0]);
});

test("no way round the policy of __consumer_offsets is suggested", async (t) => {
  const { reason } = await run(
    writePartition(path.join(scratchDirectory(t), "__consumer_offsets-0"), aged(30, 0)),
    WEEK,
  );
  assert.deepEqual([reason.code, reason.remedy], ["policy-excludes", undefined]);
});

test("deleting on the strength of Kafka's default policy draws a warning", async (t) => {
  const warningsOf = async (...request) => (await run(...request)).warnings.filter((one) => /policy/.test(one)).join();
  const { logs, orders, properties } = inLogDirectory(t, aged(30, 0), 4);
  for (const target of [logs, orders]) assert.match(await warningsOf(target, WEEK), /sets no cleanup.policy/);
  assert.match(await warningsOf(logs, {}, { freeBytes: 1, disk: fullDisk(logs) }), /give `brokerConfig`/);

  assert.equal(await warningsOf(logs, { "retention.ms": 90 * DAY_MS }), "");
  assert.equal(await warningsOf(logs, WEEK, { brokerConfig: properties("node.id=1") }), "");
  const compacting = await run(logs, WEEK, { brokerConfig: properties("log.cleanup.policy=compact") });
  assert.equal(compacting.reason.code, "policy-excludes");
  const declared = inLogDirectory(t, aged(30, 0), 4, topicConfig("orders", "cleanup.policy", "delete"));
  assert.equal(await warningsOf(declared.logs, WEEK), "");
  writeCheckpoint(logs, "log-start", { "orders-0": 2 });
  assert.equal(await warningsOf(logs, WEEK), "");
});

const TIME_INDEX_FAULTS = {
  padded: (file) => editFile(file, (bytes) => Buffer.concat([bytes, Buffer.alloc(120)])),
  missing: (file) => fs.rmSync(file),
  emptied: (file) => fs.truncateSync(file, 0),
  "too old": (file) =>
    editFile(file, (bytes) => {
      for (let at = 0; at < bytes.length; at += 12) bytes.writeBigInt64BE(BigInt(daysAgo(90) + at), at);
    }),
  "too young": (file) => editFile(file, (bytes) => bytes.writeBigInt64BE(BigInt(NOW), bytes.length - 12)),
};

for (const [name, spoil] of Object.entries(TIME_INDEX_FAULTS)) {
  test(`a time index that is ${name} changes nothing`, async (t) => {
    const batches = (...ages) => ages.map((days) => dated(daysAgo(days)));
    const directory = lone(t, [batches(40, 39, 38, 37), batches(30, 1, 29, 28, 27), batches(0)]);
    for (const file of filesOf(directory, ".timeindex")) spoil(file);
    for (const file of filesOf(directory)) setMtime(file, daysAgo(50));
    assert.deepEqual(await deletedBy(directory, WEEK), [0]);
  });
}

test("damage keeps a segment from being dated, but not from going by size", async (t) => {
  const directory = lone(t, aged(30, 20, 0));
  flipBit(filesOf(directory)[0], 100);
  const before = treeOf(directory);
  const { reason } = await run(directory, WEEK, { execute: true });
  assert.deepEqual([reason.code, reason.file, reason.position], ["damaged", filesOf(directory)[0], 0]);
  assert.deepEqual(treeOf(directory), before);
  assert.deepEqual(await deletedBy(directory, { "retention.bytes": 1 }), [0, 2]);
});

test("a damaged active segment stays", async (t) => {
  const directory = lone(t, aged(30, 20));
  editFile(filesOf(directory)[1], (bytes) => bytes.subarray(0, -5));
  const { details, notes } = await run(directory, WEEK);
  assert.equal(details.logStartOffsetAfter, 2);
  assert.match(notes.join(), /active segment stays because it is damaged/);
});

test("a record from the future blocks retention until it is ignored", async (t) => {
  const directory = lone(t, [[dated(daysAgo(90), YEAR_2037)], [dated(daysAgo(80) * 1000)], ...aged(70, 1)]);
  const blocked = await run(directory, WEEK);
  assert.deepEqual(blocked.details.deleted, []);
  assert.match(blocked.notes.join(), /Offset 1 is dated 2037-01-01.*`ignoreFutureTimestamps`/);
  const { details, warnings } = await run(directory, WEEK, IGNORING);
  assert.equal(details.logStartOffsetAfter, 5);
  assert.match(warnings[0], /1 record, from offset 1 on, dated as late as 2037/);
  assert.match(warnings[1], /from offset 2 on, stamped in microseconds.*2025-03-13/);
});

test("ignoring the future spares young records, and misdated ones that may be young", async (t) => {
  assert.deepEqual(await deletedBy(lone(t, [[dated(YEAR_2037, daysAgo(1))], ...aged(30)]), WEEK, IGNORING), []);
  assert.deepEqual(await deletedBy(lone(t, [[dated(daysAgo(30), NOW + 60_000)], []]), WEEK, IGNORING), []);
  for (const later of [aged(1), [[dated(NOW / 1000)]], []]) {
    const directory = lone(t, [[dated(daysAgo(30)), dated(NOW * 1000)], ...later]);
    setMtime(filesOf(directory)[0], NOW);
    assert.deepEqual(await deletedBy(directory, WEEK, IGNORING), []);
    setMtime(filesOf(directory)[0], daysAgo(8));
    assert.equal((await deletedBy(directory, WEEK, IGNORING))[0], 0);
  }
});

test("records stamped in seconds draw a warning in the plan", async (t) => {
  const directory = lone(t, [[dated(daysAgo(30)), dated(daysAgo(3) / 1000, daysAgo(2) / 1000)], ...aged(0)]);
  const { stdout } = await ksegExits(0, ["retain", directory, "--retention-ms", "7d", "--now", NOW]);
  const text = stdout.replace(/\s+/g, " ");
  assert.match(text, /Warnings This deletes 2 records, from offset 1 on, stamped in seconds.*at 2025-05-30T00:00/);
  assert.match(text, /Oldest left 2025-05-31T23:59:59.999Z/);
});
