import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { directoriesOfBroker } from "#src/cluster/directories.js";
import { locateTarget, locateTargets } from "#src/cluster/locate.js";
import { Node } from "#src/cluster/node.js";
import { compact } from "#src/index.js";
import { Context } from "#src/io/context.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { settingsAt } from "../support/settings.js";
import { cluster, migration, partition, registration, topic, topicConfig } from "./metadata.js";

const ORDERS = topic("orders", 1);
const COMPACTED = topicConfig("orders", "cleanup.policy", "compact");
const write = (directory, name, text) => fs.writeFileSync(path.join(directory, name), text);
const locationAt = (directory) => locateTarget(nodeDisk, directory).location;

/** Moves `orders-0` to a second disk. */
function twoDisks(t, ...records) {
  const found = cluster(t, [ORDERS, ...records]);
  const second = path.join(found.root, "second");
  fs.mkdirSync(second);
  fs.copyFileSync(path.join(found.logs, "meta.properties"), path.join(second, "meta.properties"));
  fs.renameSync(found.orders, path.join(second, "orders-0"));
  return { ...found, second };
}

for (const [name, records, { marker, settings }, kind] of [
  ["nothing else", [], {}, "unknown"],
  ["a migration that has only begun", [migration(1), registration(1, false)], {}, "unknown"],
  ["a last registration under ZooKeeper", [migration(1), registration(1, true)], {}, "zookeeper"],
  ["a finished migration", [registration(1, false), migration(3)], {}, "kraft"],
  ["a broker epoch in the marker", [migration(1)], { marker: '{"version":0,"brokerEpoch":7}' }, "kraft"],
  ["no broker epoch in the marker", [migration(1)], { marker: '{"version":0,"brokerEpoch":-1}' }, "unknown"],
  ["KRaft settings", [migration(1)], { settings: "process.roles=broker" }, "kraft"],
  ["ZooKeeper settings", [migration(3)], { settings: "zookeeper.connect=z" }, "zookeeper"],
]) {
  test(`version=0 with ${name} is ${kind}, and only under KRaft is the metadata log evidence`, async (t) => {
    const { logs, orders, properties } = cluster(t, [ORDERS, COMPACTED, ...records]);
    write(logs, "meta.properties", "version=0\nbroker.id=1\ncluster.id=c\n");
    if (marker) write(logs, ".kafka_cleanshutdown", marker);
    const found = await settingsAt(orders, { brokerConfig: settings && properties(settings) });
    assert.deepEqual([found.node.mode.kind, found.topic.isPolicyKnown], [kind, kind === "kraft"]);
  });
}

test("paths are sorted into nodes: disks go together, and copies and other brokers do not", async (t) => {
  const { root, logs, second } = twoDisks(t);
  const [copy, other] = ["copy", "other"].map((name) => path.join(root, name));
  for (const directory of [copy, other]) fs.cpSync(second, directory, { recursive: true });
  write(other, "meta.properties", "version=1\nnode.id=2\ncluster.id=c\n");
  const targets = locateTargets(nodeDisk, [logs, path.join(second, "orders-0"), copy, other]);
  const nodeOf = await Node.openAll(new Context(), targets, {});
  assert.deepEqual(
    targets.map((target) => nodeOf(target).directories.map((directory) => directory.path)),
    [[logs, second], [logs, second], [copy], [other]],
  );
});

test("the broker's settings name its directories", (t) => {
  const { logs, second, properties } = twoDisks(t);
  for (const text of [
    "log.dirs=second, unmounted\nmetadata.log.dir=logs",
    "log.dirs=second,logs\nmetadata.log.dir=logs/",
  ])
    assert.deepEqual(directoriesOfBroker(nodeDisk, properties(text)), [second, logs]);
  for (const text of ["log.dirs=unmounted", "node.id=1"])
    assert.throws(() => directoriesOfBroker(nodeDisk, properties(text)), { kind: "usage" });
});

test("on the disk without the metadata log, compact finds it by the settings, or says what it lacks", async (t) => {
  const { second, properties } = twoDisks(t, COMPACTED);
  const alone = await compact(second);
  assert.equal(alone.partitions[0].reason.code, "policy-unknown");
  assert.match(alone.notes.join(), /no metadata log is in .*second.*`brokerConfig`/);
  const told = await compact(second, { brokerConfig: properties("log.dirs=logs,second") });
  assert.deepEqual([told.notes, told.partitions[0].outcome], [[], "unchanged"]);
});

test("other replicas are known from the metadata log, or else the reason is", async (t) => {
  const { orders, addPartition, metadata } = cluster(t, [ORDERS, partition(1, 0, [2, 1, 3]), partition(1, 1, [1])]);
  const replicasAt = async (directory) => (await settingsAt(directory)).node.otherReplicasOf(locationAt(directory));
  assert.deepEqual(await replicasAt(orders), { isKnown: true, brokerIds: [2, 3] });
  assert.deepEqual(await replicasAt(addPartition("orders-1", 1)), { isKnown: true, brokerIds: [] });
  assert.match((await replicasAt(addPartition("orders-2", 1))).reason, /no such partition/);
  fs.rmSync(metadata, { recursive: true });
  assert.deepEqual(await replicasAt(orders), { isKnown: false, reason: "no metadata log was found" });
});

test("tiering is certain from a topic's settings, and possible from its broker's signs while those are unknown", async (t) => {
  const tieringAt = async ({ orders }, options) =>
    (await settingsAt(orders, options)).node.tieringOf(locationAt(orders))?.isCertain;
  for (const name of ["remote.storage.enable", "confluent.tier.enable"])
    assert.equal(await tieringAt(cluster(t, [ORDERS, topicConfig("orders", name, "true")])), true);
  for (const sign of ["remote-log-index-cache", "__remote_log_metadata-3"]) {
    const [unknown, known] = [cluster(t), cluster(t, [ORDERS])];
    assert.equal(await tieringAt(unknown), undefined);
    for (const { logs } of [unknown, known]) fs.mkdirSync(path.join(logs, sign));
    assert.deepEqual([await tieringAt(unknown), await tieringAt(known)], [false, undefined]);
    assert.equal(await tieringAt(unknown, { config: { "remote.storage.enable": "false" } }), undefined);
  }
  const found = cluster(t);
  assert.equal(
    await tieringAt(found, { brokerConfig: found.properties("log.dir=logs\nremote.log.storage.system.enable=true") }),
    false,
  );
});
