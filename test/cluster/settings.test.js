import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Command } from "commander";
import { addSettingsOptions, optionsOf } from "#src/cli/options.js";
import { checkOverrides } from "#src/cluster/settings/overrides.js";
import { copyFixture, fixturePath, manifest } from "../support/fixtures.js";
import { treeOf, writePartition } from "../support/logs.js";
import { settingsAt, shown } from "../support/settings.js";
import { brokerConfig, cluster, NO_OP, topic, topicConfig } from "./metadata.js";

const COMPACT = { compact: true, delete: false };
const DELETE = { compact: false, delete: true };
const ORDERS = topic("orders", 1);
const COMPACTED = topicConfig("orders", "cleanup.policy", "compact");

for (const name of ["kafka-3.9.1", "kafka-4.4.0"]) {
  test(`${name}: each topic has the settings that it was created with, and nothing is written`, async (t) => {
    const logs = copyFixture(t, name);
    const before = treeOf(logs);
    for (const { name: topicName, config = {} } of manifest(name).topics) {
      const options = { brokerConfig: fixturePath(name, "server.properties") };
      const found = await settingsAt(path.join(logs, `${topicName}-0`), options);
      assert.deepEqual(found.node.notes, []);
      assert.ok(found.topic.isPolicyKnown);
      assert.equal(shown(found.topic, "cleanup.policy").value, config["cleanup.policy"] ?? "delete", topicName);
      assert.deepEqual(found.node.metadata.image.topicsByName.get(topicName).partitions.get(0).replicas, [1]);
    }
    assert.deepEqual(treeOf(logs), before);
  });
}

test("each source outranks the ones below it", async (t) => {
  const levels = [
    ["topic", topicConfig("orders", "retention.ms", "2")],
    ["broker", brokerConfig("1", "log.retention.ms", "3")],
    ["cluster", brokerConfig("", "log.retention.ms", "4")],
    ["broker-config", brokerConfig("2", "log.retention.ms", "99")],
  ];
  for (const [rank, [source]] of levels.entries()) {
    const { orders, properties } = cluster(t, [ORDERS, ...levels.slice(rank).map(([, record]) => record)]);
    const options = { brokerConfig: properties("log.retention.ms=5") };
    const found = await settingsAt(orders, options);
    assert.deepEqual([found.topic.get("retention.ms"), found.topic.sourceOf("retention.ms")], [rank + 2, source]);
    const flagged = await settingsAt(orders, { ...options, config: { "retention.ms": "1s" } });
    assert.deepEqual(shown(flagged.topic, "retention.ms"), { name: "retention.ms", value: "1000", source: "flag" });
  }
});

test("only what was asked for counts as used", async (t) => {
  const { topic: settings } = await settingsAt(cluster(t, [ORDERS, COMPACTED]).orders);
  assert.equal(settings.sourceOf("segment.ms"), "default");
  assert.deepEqual(settings.used(), []);
  assert.equal(settings.get("max.compaction.lag.ms"), Number.MAX_SAFE_INTEGER);
  assert.deepEqual(settings.used(), [
    { name: "max.compaction.lag.ms", value: "9223372036854775807", source: "default" },
  ]);
});

test("a broker's synonyms rank by unit, whatever their order in the file", async (t) => {
  const { orders, properties } = cluster(t);
  for (const [text, expected] of [
    ["log.retention.hours=2", 7_200_000],
    ["log.retention.minutes=3\nlog.retention.hours=2", 180_000],
    ["log.retention.hours=2\nlog.retention.ms = 4 \r\nlog.retention.minutes=3", 4],
    ["log.retention.hours=-1", -1],
    ["node.id=1\nretention.ms=4", 604_800_000],
  ]) {
    const found = await settingsAt(orders, { brokerConfig: properties(text) });
    assert.equal(found.topic.get("retention.ms"), expected, text);
  }
});

test("a value that a broker would reject is an error once it matters", async (t) => {
  const { orders, properties } = cluster(t);
  const file = properties("log.retention.hours=24 # a day\nlog.cleanup.policy=compacted");
  const found = await settingsAt(orders, { brokerConfig: file });
  assert.equal(found.topic.get("segment.bytes"), 2 ** 30);
  const problem = 'log.retention.hours is "24 # a day", but must be an integer, -1 or more';
  assert.throws(() => found.topic.get("retention.ms"), { code: "invalid-setting", file, problem });
  assert.throws(() => found.topic.get("cleanup.policy"), { code: "invalid-setting" });
});

test("a topic with no policy of its own has Kafka's, unless the cleaner has been at such a topic", async (t) => {
  const { logs, orders, properties } = cluster(t, [ORDERS, topic("other", 2)]);
  const assumed = (await settingsAt(orders)).topic;
  assert.deepEqual([assumed.isPolicyKnown, assumed.get("cleanup.policy")], [true, DELETE]);
  fs.writeFileSync(path.join(logs, "cleaner-offset-checkpoint"), "0\n1\nother 0 5\n");
  const alone = (await settingsAt(orders)).topic;
  assert.deepEqual([alone.isPolicyKnown, alone.likelyPolicy], [false, DELETE]);
  assert.match(alone.policyDoubt, /`brokerConfig`/);
  for (const [text, policy] of [
    ["node.id=1", DELETE],
    ["log.cleanup.policy=compact", COMPACT],
  ]) {
    const found = (await settingsAt(orders, { brokerConfig: properties(text) })).topic;
    assert.deepEqual([found.isPolicyKnown, found.get("cleanup.policy")], [true, policy]);
  }
});

test("a cluster's default policy is known, unless it varies by broker and this one is unknown", async (t) => {
  const records = [
    ORDERS,
    brokerConfig("", "log.cleanup.policy", "delete"),
    brokerConfig("2", "log.cleanup.policy", "compact"),
  ];
  const { logs, orders } = cluster(t, records);
  assert.ok((await settingsAt(orders)).topic.isPolicyKnown);
  fs.writeFileSync(path.join(logs, "meta.properties"), "");
  assert.match((await settingsAt(orders)).topic.policyDoubt, /differs between brokers/);
});

test("server.properties alone says nothing about a topic", async (t) => {
  const { orders, properties } = cluster(t);
  const found = (await settingsAt(orders, { brokerConfig: properties("log.cleanup.policy=delete") })).topic;
  assert.deepEqual([found.isPolicyKnown, found.likelyPolicy], [false, undefined]);
  assert.ok((await settingsAt(orders, { config: { "cleanup.policy": "delete" } })).topic.isPolicyKnown);
});

test("the topic id decides, not the directory's name", async (t) => {
  const { addPartition } = cluster(t, [ORDERS, COMPACTED, brokerConfig("", "log.retention.ms", "1")]);
  for (const directory of [addPartition("orders-1", 2), addPartition("orders-2")]) {
    const found = (await settingsAt(directory)).topic;
    assert.deepEqual(
      [found.isPolicyKnown, found.sourceOf("retention.ms"), found.likelyPolicy],
      [false, "default", COMPACT],
    );
  }
  const copy = (await settingsAt(addPartition("copy", 1))).topic;
  assert.deepEqual([copy.isPolicyKnown, copy.get("cleanup.policy")], [true, COMPACT]);
});

test("a broker's retention and policy never reach Kafka's own topics", async (t) => {
  const names = {
    __consumer_offsets: COMPACT,
    __transaction_state: COMPACT,
    __share_group_state: DELETE,
    __remote_log_metadata: DELETE,
  };
  const records = Object.keys(names).map((name, index) => topic(name, index + 2));
  const { addPartition, properties } = cluster(t, [...records, brokerConfig("", "log.retention.bytes", "1")]);
  const options = { brokerConfig: properties("log.retention.ms=1\nlog.cleanup.policy=compact,delete") };
  for (const [index, [name, policy]] of Object.entries(names).entries()) {
    for (const directory of [addPartition(`${name}-0`, index + 2), addPartition(`${name}-1`)]) {
      const found = (await settingsAt(directory, options)).topic;
      assert.ok(found.isInternal && found.isPolicyKnown);
      assert.deepEqual(
        ["cleanup.policy", "retention.ms", "retention.bytes"].map((key) => found.get(key)),
        [policy, -1, -1],
      );
    }
  }
});

test("a metadata log elsewhere is found by flag or through the broker's file", async (t) => {
  const { root, orders, metadata, properties } = cluster(t, [ORDERS, COMPACTED]);
  const other = path.join(root, "other disk");
  fs.mkdirSync(other);
  fs.renameSync(metadata, path.join(other, "__cluster_metadata-0"));
  const isKnown = async (options) => (await settingsAt(orders, options)).topic.isPolicyKnown;
  assert.equal(await isKnown({}), false);
  assert.ok(await isKnown({ metadataDirectory: other }));
  assert.ok(await isKnown({ metadataDirectory: `${other}/__cluster_metadata-0/` }));
  for (const text of ["metadata.log.dir=other disk", "log.dirs=missing, other disk", "log.dir=other disk"]) {
    assert.ok(await isKnown({ brokerConfig: properties(text) }), text);
  }
  await assert.rejects(isKnown({ metadataDirectory: orders }), { kind: "usage", file: orders });
});

test("broker settings come from the same sources", async (t) => {
  const { orders, properties } = cluster(t, [brokerConfig("", "log.cleaner.threads", "0")]);
  const found = await settingsAt(orders, { brokerConfig: properties("node.id=2\nlog.cleaner.enable=FALSE") });
  const names = ["log.cleaner.enable", "log.cleaner.threads", "transaction.max.timeout.ms"];
  assert.deepEqual(
    names.map((name) => found.node.broker.get(name)),
    [false, 0, 900_000],
  );
  assert.equal(found.node.id, 1);
  assert.match(found.node.notes.join(), /is for node 2, but the log directory is that of node 1/);
});

test("a file that is no broker's is not taken for one that sets nothing", async (t) => {
  const { root, logs, orders, properties } = cluster(t, [ORDERS]);
  const files = [
    root,
    path.join(root, "missing"),
    path.join(logs, "meta.properties"),
    properties("bootstrap.servers=x"),
  ];
  for (const file of files) await assert.rejects(settingsAt(orders, { brokerConfig: file }), { kind: "usage", file });
});

test("--config takes units, and real names that decide nothing", () => {
  const config = {
    "segment.bytes": "1MiB",
    "retention.bytes": -1,
    "cleanup.policy": "[compact,delete]",
    "compression.type": "none",
    "min.insync.replicas": 2,
  };
  assert.deepEqual([...checkOverrides(config).values()], ["1048576", "-1", "compact,delete", "uncompressed"]);
});

test("a wrong --config is a usage error that says what would do", () => {
  for (const [name, value, remedy] of [
    ["retension.ms", 1, "did you mean retention.ms?"],
    ["log.retention.hours", 1, "did you mean retention.ms?"],
    ["CLEANUP_POLICY", "compact", "did you mean cleanup.policy?"],
    ["constructor", 1, /^those that kseg uses are cleanup.policy, /],
    ["retention.ms", "6M", /16h or 7d/],
    ["retention.ms", Number.NaN, /16h or 7d/],
    ["retention.ms", -2, /-1 or more/],
    ["segment.bytes", "4GiB", /to 2147483647/],
    ["cleanup.policy", "compacted", /compact,delete/],
    ["compression.gzip.level", 0, /1 to 9/],
    ["min.cleanable.dirty.ratio", "50%", /0 to 1/],
  ]) {
    assert.throws(() => checkOverrides({ [name]: value }), { kind: "usage", remedy }, name);
  }
});

test("the flags become the library's options", () => {
  const parse = (line) => {
    const command = addSettingsOptions(new Command().exitOverride().configureOutput({ writeErr() {} }));
    const { config, brokerConfig, metadataDirectory } = optionsOf(
      {},
      command.parse(line.split(" "), { from: "user" }).opts(),
    );
    return { config, brokerConfig, metadataDirectory };
  };
  assert.deepEqual(parse("--config a=1 --config b=x=y --config a=2 --broker-config s --metadata-dir m"), {
    config: { a: "2", b: "x=y" },
    brokerConfig: "s",
    metadataDirectory: "m",
  });
  assert.throws(() => parse("--config compact"), /"compact" is not name=value/);
});

test("of a dynamic setting only the first synonym counts", async (t) => {
  const records = [ORDERS, brokerConfig("", "log.retention.hours", "1"), brokerConfig("1", "log.roll.hours", "1")];
  const found = (await settingsAt(cluster(t, records).orders)).topic;
  assert.deepEqual([found.sourceOf("retention.ms"), found.sourceOf("segment.ms")], ["default", "default"]);
});

test("a topic's internal.segment.bytes outranks its segment.bytes, but not a flag", async (t) => {
  const sizes = [
    topicConfig("orders", "internal.segment.bytes", "500"),
    topicConfig("orders", "segment.bytes", "2000000"),
  ];
  const { orders } = cluster(t, [ORDERS, ...sizes]);
  const sizeWith = async (config) => (await settingsAt(orders, { config })).topic.get("segment.bytes");
  assert.equal(await sizeWith({}), 500);
  assert.equal(await sizeWith({ "segment.bytes": 700 }), 700);
  assert.equal(await sizeWith({ "internal.segment.bytes": "1KiB" }), 1024);
});

test("a change that the quorum may not have committed counts only where it keeps data", async (t) => {
  const at = (timestamp, ...values) => ({ records: values.map((value) => ({ value, timestamp })) });
  const created = at(0n, ORDERS, topicConfig("orders", "retention.ms", "5000"));
  const changed = at(60_000n, COMPACTED, topicConfig("orders", "retention.ms", "1"));
  const settingsAfter = async (batches, voterIds) => {
    const { orders, metadata } = cluster(t);
    writePartition(metadata, [batches]);
    const state = { leaderEpoch: 1, currentVoters: voterIds.map((voterId) => ({ voterId })), data_version: 0 };
    fs.writeFileSync(path.join(metadata, "quorum-state"), JSON.stringify(state));
    const found = (await settingsAt(orders)).topic;
    return [found.isPolicyKnown, found.likelyPolicy, found.get("retention.ms")];
  };
  assert.deepEqual(await settingsAfter([created, changed], [1, 2, 3]), [
    false,
    { compact: false, delete: false },
    5000,
  ]);
  assert.deepEqual(await settingsAfter([created, changed, at(70_000n, NO_OP)], [1, 2, 3]), [true, COMPACT, 1]);
  assert.deepEqual(await settingsAfter([created, changed], [1]), [true, COMPACT, 1]);
  assert.deepEqual(await settingsAfter([created], [1, 2, 3]), [true, DELETE, 5000]);
});
