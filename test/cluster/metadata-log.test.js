import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Context } from "#src/io/context.js";
import { hex } from "../codec/schema-samples.js";
import { editFile, filesOf, flipBit, writePartition } from "../support/logs.js";
import { settingsAt } from "../support/settings.js";
import * as metadata from "./metadata.js";

const { ABORT, BEGIN, END, NO_OP, cluster, topic, topicConfig, writeSnapshot } = metadata;
const ORDERS = topic("orders", 1);
const retention = (ms) => topicConfig("orders", "retention.ms", ms === null ? null : String(ms));
const retentionAt = async (orders) => (await settingsAt(orders)).topic.get("retention.ms");
const DEFAULT_RETENTION = 604_800_000;

for (const [name, records, expected] of [
  ["the last change wins", [retention(1), NO_OP, retention(2)], 2],
  ["null removes an override", [retention(1), retention(null)], DEFAULT_RETENTION],
  ["a transaction that ended counts", [retention(1), BEGIN, retention(2), END], 2],
  ["an aborted transaction does not", [retention(1), BEGIN, retention(2), ABORT, BEGIN, END], 1],
  ["nor does an open one", [retention(1), BEGIN, retention(2)], 1],
  ["unknown record types are passed over", [hex("01 63 00 ff"), hex("01 ff01 00"), retention(3)], 3],
]) {
  test(name, async (t) => assert.equal(await retentionAt(cluster(t, [ORDERS], records).orders), expected));
}

test("a topic created again has neither the id nor the settings of its namesake", async (t) => {
  const reborn = [topic("orders", 2), topicConfig("orders", "cleanup.policy", "delete")];
  const { orders, addPartition } = cluster(t, [ORDERS, retention(1), metadata.removeTopic(1), ...reborn]);
  assert.match((await settingsAt(orders)).topic.policyDoubt, /topic id is not in the metadata log/);
  assert.equal(await retentionAt(addPartition("orders-1", 2)), DEFAULT_RETENTION);
});

test("replica assignments and leader epochs follow their changes", async (t) => {
  const created = [ORDERS, metadata.partition(1, 0, [1, 2]), metadata.partition(1, 1, [2, 1])];
  const { orders } = cluster(t, created, [metadata.reassign(1, 1, 3), metadata.changeLeader(1, 0)]);
  const { partitions } = (await settingsAt(orders)).node.metadata.image.topicsById.get(metadata.topicId(1));
  const unchanged = { directories: [], eligibleLeaderReplicas: [], lastKnownElr: [] };
  assert.deepEqual(Object.fromEntries(partitions), {
    0: { replicas: [1, 2], leaderEpoch: 1, leader: 7, isr: [1, 2], ...unchanged },
    1: { replicas: [3], leaderEpoch: 0, leader: 1, isr: [2, 1], ...unchanged },
  });
});

test("the log counts from the newest snapshot's end, even inside a batch", async (t) => {
  const { orders, metadata: directory } = cluster(t);
  const straddling = metadata.batchOf(retention(1), topicConfig("orders", "segment.ms", "5"));
  writePartition(directory, [[straddling]], { startOffset: 9 });
  writeSnapshot(directory, 9, [ORDERS]);
  writeSnapshot(directory, 10, [ORDERS, retention(2)]);
  fs.writeFileSync(path.join(directory, "00000000000000000011-0000000001.checkpoint.part"), "half");
  const found = await settingsAt(orders);
  assert.deepEqual([found.topic.get("retention.ms"), found.topic.get("segment.ms"), found.node.notes], [2, 5, []]);
});

test("damage in segments that a snapshot covers does not matter", async (t) => {
  const { orders, metadata: directory } = cluster(t, [ORDERS, retention(1)], [retention(2)]);
  writeSnapshot(directory, 2, [ORDERS, retention(1)]);
  flipBit(filesOf(directory)[0], 70);
  assert.equal(await retentionAt(orders), 2);
});

test("a snapshot that is damaged or incomplete gives way to an older one", async (t) => {
  const { orders, metadata: directory } = cluster(t, [ORDERS], [retention(1), retention(2)]);
  fs.rmSync(filesOf(directory)[0]);
  writeSnapshot(directory, 1, [ORDERS]);
  flipBit(writeSnapshot(directory, 2, [ORDERS, retention(9)]), 30);
  writeSnapshot(directory, 3, [ORDERS], { hasFooter: false });
  const found = await settingsAt(orders);
  assert.equal(found.topic.get("retention.ms"), 2);
  assert.match(found.node.notes.join("\n"), /ends before its footer.*\n.*CRC/);
});

test("the tail that a crash leaves is dropped, as a broker drops it", async (t) => {
  const { orders, metadata: directory } = cluster(t, [ORDERS, retention(1), retention(2)]);
  const [log] = filesOf(directory);
  const { size } = fs.statSync(log);
  fs.truncateSync(log, size + 500);
  assert.equal(await retentionAt(orders), 2);
  fs.truncateSync(log, size - 5);
  const found = await settingsAt(orders);
  assert.equal(found.topic.get("retention.ms"), 1);
  assert.match(found.node.notes.join(), /unfinished write at offset 2/);
});

for (const [name, damage, cause] of [
  ["a bad CRC", (logs) => flipBit(logs[1], 70), /CRC/],
  ["a bad CRC in the last batch", (logs) => flipBit(logs[2], 62), /CRC/],
  ["a closed segment that is cut", (logs) => editFile(logs[1], (bytes) => bytes.subarray(0, 70)), /batch needs/],
  ["a missing segment", (logs) => fs.rmSync(logs[1]), /offset 4 should come next, but 5 does/],
  ["a changed offset", (logs) => flipBit(logs[1], 6), /reaches offset 260/],
  [
    "an offset changed back to 0",
    (logs) => editFile(logs[2], (bytes) => bytes.fill(0, 0, 8)),
    /5 or higher was expected/,
  ],
]) {
  test(`after ${name}, settings serve only as a warning`, async (t) => {
    const early = [
      topicConfig("orders", "cleanup.policy", "delete"),
      topicConfig("orders", "remote.storage.enable", "true"),
    ];
    const { orders, metadata: directory } = cluster(t, [ORDERS, retention(1), ...early], [retention(-1)], [NO_OP]);
    damage(filesOf(directory));
    const found = await settingsAt(orders);
    assert.match(found.node.notes.join(), cause);
    assert.equal(found.node.metadata, undefined);
    assert.deepEqual([found.topic.isPolicyKnown, found.topic.sourceOf("retention.ms")], [false, "default"]);
    assert.deepEqual(found.topic.likelyPolicy, { compact: false, delete: true });
    assert.equal(found.topic.get("remote.storage.enable"), true);
  });
}

test("a log with no beginning, or with a setting in a newer format, is not trusted", async (t) => {
  const headless = cluster(t, [NO_OP], [ORDERS, retention(1)]);
  fs.rmSync(filesOf(headless.metadata)[0]);
  assert.match((await settingsAt(headless.orders)).node.notes.join(), /offset 0 should come next/);
  const newer = cluster(t, [ORDERS, retention(1), hex("01 04 09 00")]);
  assert.match((await settingsAt(newer.orders)).node.notes.join(), /ConfigRecord has version 9/);
  for (const { orders } of [headless, newer]) assert.equal(await retentionAt(orders), DEFAULT_RETENTION);
});

test("a damaged log still keeps a broker's shorter retention away from a topic", async (t) => {
  const early = [
    retention(-1),
    topicConfig("orders", "retention.bytes", "5"),
    metadata.brokerConfig("", "log.cleaner.min.compaction.lag.ms", "9"),
  ];
  const { orders, metadata: directory, properties } = cluster(t, [ORDERS, ...early], [NO_OP]);
  flipBit(filesOf(directory)[1], 62);
  const brokerConfig = properties("log.retention.hours=1\nlog.retention.bytes=100");
  const names = ["retention.ms", "retention.bytes", "min.compaction.lag.ms"];
  const found = (await settingsAt(orders, { brokerConfig })).topic;
  assert.deepEqual(
    names.map((name) => `${found.get(name)} ${found.sourceOf(name)}`),
    ["-1 topic", "100 broker-config", "9 cluster"],
  );
  const flagged = await settingsAt(orders, { brokerConfig, config: { "retention.ms": 3 } });
  assert.equal(flagged.topic.get("retention.ms"), 3);
});

test("an interruption is not mistaken for damage", async (t) => {
  const context = new Context({ signal: AbortSignal.abort() });
  await assert.rejects(settingsAt(cluster(t, [ORDERS]).orders, {}, context), { code: "interrupted" });
});
