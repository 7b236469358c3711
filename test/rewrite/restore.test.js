// What restore plans. restore-nodes.test.js has how a plan is carried out.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeOffsetCheckpoint, encodeBatch, encodeProducerSnapshot, restore, verify } from "kseg";
import { copyFixture, manifest } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import {
  idOf,
  METADATA,
  record,
  SECRETS,
  snapshotOf,
  startEmpty,
  topicRecords,
  writeKRaftNode,
  writeMetadataLog,
} from "../support/lost-metadata.js";
import { writeNode } from "../support/nodes.js";

const VOTERS = { voters: [1, 2, 3] };
const KEEPS_ALL = { "cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1" };

function nodesIn(t, ...partitionsOfEach) {
  const root = scratchDirectory(t);
  return partitionsOfEach.map((partitions, slot) =>
    writeKRaftNode(path.join(root, `node${slot + 1}`), slot + 1, partitions),
  );
}

function withoutMetadata(t, fixture) {
  const logs = copyFixture(t, fixture);
  fs.rmSync(path.join(logs, METADATA), { recursive: true, force: true });
  return logs;
}

const topicOf = ({ topics }, wanted) => topics.find(({ name }) => name === wanted);
const settingsOf = (report, topic) =>
  Object.fromEntries(topicOf(report, topic).settings.map(({ name, value }) => [name, value]));
const codesOf = ({ obstacles }) => obstacles.map(({ code }) => code);
const topicIdIn = (logs, name) => fs.readFileSync(path.join(logs, name, "partition.metadata"), "utf8").slice(-22);
const linesOf = (logs, kind) => decodeOffsetCheckpoint(fs.readFileSync(path.join(logs, `${kind}-offset-checkpoint`)));
const warns = ({ warnings }, pattern) => assert.match(warnings.join("\n"), pattern);

for (const [fixture, state, kafkaVersion] of [
  ["kafka-2.1.1", "zookeeper", "3.9"],
  ["kafka-3.9.1", "no-metadata", "3.9"],
  ["kafka-4.4.0", "no-metadata", "4.0"],
]) {
  test(`${fixture} with no metadata gets a log that fits its data, and no record changes`, async (t) => {
    const logs = withoutMetadata(t, fixture);
    const before = treeOf(logs);
    const plan = await restore(logs);
    assert.deepEqual(treeOf(logs), before);
    const report = await restore(logs, { execute: true });
    assert.deepEqual([report.state, report.kafkaVersion, report.planId], [state, kafkaVersion, plan.planId]);

    const ends = report.topics.flatMap(({ name, partitions }) =>
      partitions.map((one) => [`${name}-${one.partition}`, one.logEndOffset]),
    );
    const expected = Object.entries(manifest(fixture).partitions).filter(([name]) => name !== METADATA);
    assert.deepEqual(new Map(ends), new Map(expected.map(([name, { logEndOffset }]) => [name, logEndOffset])));
    const after = treeOf(logs);
    for (const name of Object.keys(before).filter((one) => /\.(log|\w*index|snapshot)$/.test(one)))
      assert.deepEqual(after[name], before[name]);
    assert.deepEqual(
      snapshotOf(logs).TopicRecord,
      report.topics.map(({ name }) => ({ name, topicId: topicIdIn(logs, `${name}-0`) })),
    );
    // A compacted topic has gaps, and is not compacted until the user says so.
    assert.deepEqual(
      (await verify(logs)).findings.filter(({ code }) => code !== "offset-gap"),
      [],
    );

    assert.deepEqual(settingsOf(report, "accounts"), KEEPS_ALL);
    assert.equal(settingsOf(report, "__consumer_offsets")["cleanup.policy"], "compact");
    assert.deepEqual(
      ["accounts", "cleaned", "orders"].map((name) => topicOf(report, name).looksCompacted),
      [true, true, false],
    );
    assert.match(report.commands.join("\n"), /--topic accounts --add-config cleanup\.policy=compact /);
    warns(report, /ACLS ARE LOST/);
  });
}

test("only the best copies are in sync, by epoch before length, and no other may be elected", async (t) => {
  const epochs = [
    [0, 0],
    [7, 10],
  ];
  const nodes = nodesIn(t, { "t-0": { end: 40 } }, { "t-0": { epochs, end: 20 } }, { "t-0": { epochs, end: 15 } });
  const report = await restore(nodes, { execute: true });
  const [{ replicas, isr, leader, leaderEpoch }] = snapshotOf(nodes[0]).PartitionRecord;
  assert.deepEqual({ replicas, isr, leader }, { replicas: [1, 2, 3], isr: [2], leader: -1 });
  assert.ok(leaderEpoch > 7);
  assert.equal(settingsOf(report, "t")["unclean.leader.election.enable"], "false");
  warns(report, /t-0 on node 1 from offset 10/);
  for (const logs of nodes) assert.deepEqual(snapshotOf(logs), snapshotOf(nodes[0]));
});

const FAR_ID = 2n ** 60n + 1n;
const PRODUCER_TRACES = {
  "a batch": (logs) =>
    writePartition(path.join(logs, "p-0"), [
      [{ producerId: FAR_ID, producerEpoch: 0, baseSequence: 0, records: [{ value: "v" }] }],
    ]),
  "a snapshot"(logs) {
    const producer = {
      producerId: FAR_ID,
      producerEpoch: 0,
      lastSequence: 0,
      lastOffset: 0,
      offsetDelta: 0,
      timestamp: 1n,
      coordinatorEpoch: 0,
      currentTxnFirstOffset: -1,
    };
    fs.writeFileSync(path.join(logs, "t-0/00000000000000000005.snapshot"), encodeProducerSnapshot([producer]));
  },
  "a transaction's state"(logs) {
    const value = Buffer.alloc(37);
    value.writeBigInt64BE(FAR_ID, 2);
    writePartition(path.join(logs, "__transaction_state-0"), [
      [{ records: [{ key: Buffer.from("\0\0\0\x01x"), value }] }],
    ]);
  },
};

for (const [place, leave] of Object.entries(PRODUCER_TRACES)) {
  test(`new producer ids are above one that is only in ${place}`, async (t) => {
    const nodes = nodesIn(t, { "t-0": { end: 5 } }, { "t-0": { end: 5 } });
    leave(nodes[1]);
    await restore(nodes, { execute: true });
    assert.ok(snapshotOf(nodes[0]).ProducerIdsRecord[0].nextProducerId > FAR_ID);
  });
}

test("a partition that no node has is named, and comes back empty only on request", async (t) => {
  const nodes = nodesIn(t, { "t-0": { end: 5 }, "t-2": { end: 5 }, "t-3": { end: 5 } }, { "t-0": { end: 5 } });
  // Only the checkpoint still tells of the last one.
  fs.rmSync(path.join(nodes[0], "t-3"), { recursive: true });
  const before = nodes.map(treeOf);
  await assert.rejects(restore(nodes, { execute: true }), { code: "partition-lost", problem: /t-1, t-3$/ });
  await assert.rejects(restore(nodes, { execute: true, allowEmpty: ["t-1"] }), { problem: /of t-3$/ });
  assert.deepEqual(nodes.map(treeOf), before);
  const report = await restore(nodes, { allowEmpty: ["t"], partitionCounts: { t: 5 } });
  assert.deepEqual(
    topicOf(report, "t").partitions.map(({ logEndOffset, isr }) => [logEndOffset, isr.length]),
    [
      [5, 2],
      [null, 2],
      [5, 1],
      [null, 1],
      [null, 2],
    ],
  );
  await assert.rejects(restore(nodes, { partitionCounts: { t: 2 } }), { code: "invalid-value" });
});

test("the groups in a partition show how many partitions their topic had", async (t) => {
  const [logs] = nodesIn(t, {});
  // Their hashes are 100, 110 and 120, so all three are in partition 0 of 10; those of "e" and "y" are in partition 1.
  const commit = (group) => ({ records: [{ key: Buffer.from(`\0\x02\0\x01${group}`), value: null }] });
  writePartition(path.join(logs, "__consumer_offsets-0"), [["d", "n", "x"].map(commit)]);
  writePartition(path.join(logs, "__consumer_offsets-1"), [["e", "y"].map(commit)]);
  assert.deepEqual(codesOf(await restore(logs)), []);
  // 107 is in partition 2 of 3, 5, 7, 15..., and 117 in partition 2 of 5, 23 or 115.
  writePartition(path.join(logs, "__consumer_offsets-2"), [["k", "u"].map(commit)]);
  const report = await restore(logs);
  assert.match(report.obstacles[0].problem, /__consumer_offsets-3, __consumer_offsets-4$/);
  warns(report, /partition count may be too low/);
});

function withSurvivor(t) {
  const both = {
    "t-0": {
      end: 10,
      epochs: [
        [0, 0],
        [9, 5],
      ],
    },
    "late-0": { end: 5 },
  };
  const nodes = nodesIn(t, both, both, { "t-0": { end: 5 } });
  const revoked = { ...SECRETS.acl, id: idOf("revoked") };
  const metadata = writeMetadataLog(
    nodes[2],
    [
      record("AccessControlEntryRecord", revoked),
      ...topicRecords("t", [[3, 1, 2]], {
        "retention.ms": "1000",
        "cleanup.policy": "compact,delete",
        "max.message.bytes": "99",
      }),
      ...SECRETS.records,
      record("RemoveAccessControlEntryRecord", { id: revoked.id }),
      record("FeatureLevelRecord", { name: "group.version", featureLevel: 1 }),
      record("FeatureLevelRecord", { name: "eligible.leader.replicas.version", featureLevel: 1 }),
      record("ProducerIdsRecord", { brokerId: 1, brokerEpoch: 1n, nextProducerId: 2n ** 40n }),
    ],
    { ...VOTERS, leaderEpoch: 5000 },
  );
  return { nodes, metadata };
}

test("a surviving copy gives every node its settings, ACLs, credentials, quotas and features", async (t) => {
  const { nodes } = withSurvivor(t);
  const report = await restore(nodes, { execute: true });
  assert.deepEqual([report.state, report.remains.node], ["copy-survives", 3]);
  const snapshot = snapshotOf(nodes[0]);
  assert.deepEqual(snapshot.AccessControlEntryRecord, [SECRETS.acl]);
  assert.deepEqual(snapshot.UserScramCredentialRecord, [SECRETS.scram]);
  assert.deepEqual(snapshot.ClientQuotaRecord, [SECRETS.quota]);
  assert.deepEqual(snapshot.ConfigRecord.at(-1), SECRETS.password);
  assert.deepEqual(
    snapshot.FeatureLevelRecord.map(({ name }) => name),
    ["metadata.version", "group.version"],
  );
  assert.ok(snapshot.ProducerIdsRecord[0].nextProducerId > 2n ** 40n);
  assert.ok(snapshot.epoch > 5000);
  assert.deepEqual(settingsOf(report, "t"), {
    ...KEEPS_ALL,
    "max.message.bytes": "99",
    "unclean.leader.election.enable": "false",
  });
  assert.match(report.commands.join("\n"), /--topic t --add-config 'retention\.ms=1000,/);
  assert.deepEqual(settingsOf(report, "late"), KEEPS_ALL);
  const [{ replicas, isr }] = topicOf(report, "t").partitions;
  assert.deepEqual(
    [replicas, isr],
    [
      [3, 1, 2],
      [1, 2],
    ],
  );
  warns(report, /too old to know the topics late, or the last leaders of t-0/);
  assert.ok(!JSON.stringify(report).includes(SECRETS.password.value));
});

for (const [shown, partitions, retention] of [
  ["nothing new", {}, "1000"],
  ["a later topic", { "late-0": { end: 5 } }, "-1"],
  ["a later leader", { "t-0": { end: 5, epochs: [[9, 0]] } }, "-1"],
]) {
  test(`an intact copy's retention.ms of 1000 becomes ${retention} if the data shows ${shown}`, async (t) => {
    const held = { "t-0": { end: 5 }, ...partitions };
    const nodes = nodesIn(t, held, held, held);
    // The last records of a log may not be committed.
    const records = [...topicRecords("t", [[3, 1, 2]], { "retention.ms": "1000" }), ...SECRETS.records];
    writeMetadataLog(nodes[2], records, VOTERS);
    assert.equal(settingsOf(await restore(nodes), "t")["retention.ms"], retention);
  });
}

test("a damaged copy is read past its damage, and its settings delete nothing", async (t) => {
  const { nodes, metadata } = withSurvivor(t);
  flipBit(filesOf(metadata)[0], 70);
  const report = await restore(nodes, { execute: true });
  assert.deepEqual([report.state, report.remains.isIntact], ["no-metadata", false]);
  assert.deepEqual(snapshotOf(nodes[1]).AccessControlEntryRecord, [SECRETS.acl]);
  assert.deepEqual(settingsOf(report, "t"), {
    ...KEEPS_ALL,
    "max.message.bytes": "99",
    "unclean.leader.election.enable": "false",
  });
  assert.match(
    report.commands.join("\n"),
    /--topic t --add-config 'retention\.ms=1000,cleanup\.policy=\[compact,delete\]'/,
  );
  warns(report, /DAMAGED OR OUT OF DATE/);
});

test("a damaged copy's cleanup settings are not applied to Kafka's own topics either", async (t) => {
  const [logs] = nodesIn(t, { "__remote_log_metadata-0": { end: 5, id: idOf("remote") } });
  const metadata = writeMetadataLog(logs, [
    ...topicRecords(
      "__remote_log_metadata",
      [[1]],
      { "cleanup.policy": "delete", "retention.ms": "1" },
      idOf("remote"),
    ),
    SECRETS.records[0],
  ]);
  flipBit(filesOf(metadata)[0], 70);
  assert.deepEqual(settingsOf(await restore(logs), "__remote_log_metadata"), KEEPS_ALL);
});

test("a log that a start began after the loss does not count against the survivor", async (t) => {
  const { nodes } = withSurvivor(t);
  for (const logs of nodes.slice(0, 2)) writeMetadataLog(logs, [], { ...VOTERS, leaderEpoch: 9000 });
  const report = await restore(nodes);
  assert.deepEqual([report.state, report.remains.node, report.recovered.acls], ["copy-survives", 3, 1]);
});

test("the credentials that a node was formatted with are kept", async (t) => {
  const [logs] = nodesIn(t, { "t-0": { end: 5 } });
  const value = record("UserScramCredentialRecord", SECRETS.scram);
  fs.writeFileSync(path.join(logs, "bootstrap.checkpoint"), encodeBatch({ baseOffset: 0, records: [{ value }] }));
  warns(await restore(logs, { execute: true }), /only those that the cluster was formatted with/);
  assert.deepEqual(snapshotOf(logs).UserScramCredentialRecord, [SECRETS.scram]);
});

test("every node that the old metadata knows must be given, or be called lost", async (t) => {
  const { nodes } = withSurvivor(t);
  await assert.rejects(restore(nodes.slice(1), { execute: true }), { code: "metadata-healthy" });
  const [{ replicas, isr }] = topicOf(await restore(nodes.slice(1), { lostNodes: [1] }), "t").partitions;
  assert.deepEqual([replicas, isr], [[3, 1, 2], [2]]);
  assert.match((await restore(nodes[2], { lostNodes: [1, 2] })).obstacles[0].problem, /most of the controllers/);

  const [first] = nodesIn(t, { "t-0": { end: 5 }, "late-0": { end: 5 } });
  writeMetadataLog(first, topicRecords("t", [[1, 4]]));
  await assert.rejects(restore(first, { execute: true }), { code: "needs-every-node", problem: /node 4/ });
});

test("a healthy quorum, mixed clusters and a disk that is not mounted are refused", async (t) => {
  const nodes = nodesIn(t, ...[1, 2, 3].map(() => ({ "t-0": { end: 5 } })));
  for (const logs of nodes.slice(1)) writeMetadataLog(logs, topicRecords("t", [[1, 2, 3]]), VOTERS);
  await assert.rejects(restore(nodes, { execute: true }), { code: "metadata-healthy" });
  const other = writeNode(path.join(scratchDirectory(t), "other"), 4, { "t-0": { end: 5 } }, "cluster-two");
  await assert.rejects(restore([nodes[0], other]), { code: "mixed-clusters" });
  await assert.rejects(restore([nodes[0], scratchDirectory(t)]), { code: "needs-every-node" });
});

test("controllers whose logs are older than a broker's are not healthy", async (t) => {
  const [controller, broker] = nodesIn(t, {}, { "t-0": { end: 5 }, "late-0": { end: 5 } });
  writeMetadataLog(controller, topicRecords("t", [[2]]));
  writeMetadataLog(broker, [...topicRecords("t", [[2]]), ...topicRecords("late", [[2]])]);
  const report = await restore([controller, broker], { execute: true });
  assert.deepEqual([report.state, report.remains.node], ["copy-survives", 2]);
  assert.deepEqual(
    snapshotOf(controller).PartitionRecord.map(({ replicas }) => replicas),
    [[2], [2]],
  );
});

test("partitions that a start set aside get their names back, and are recovered from their last segment", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const orders = treeOf(path.join(logs, "orders-0"));
  const report = await restore(startEmpty(logs), { execute: true });
  assert.deepEqual([report.state, report.nodes[0].takenBack.length], ["set-aside", 10]);
  assert.deepEqual(treeOf(path.join(logs, "orders-0")), orders);
  assert.ok(!fs.existsSync(path.join(logs, ".kafka_cleanshutdown")));
  assert.deepEqual(
    linesOf(logs, "recovery-point").find(({ topic }) => topic === "orders"),
    { topic: "orders", partition: 0, offset: 267 },
  );
  assert.deepEqual(linesOf(logs, "log-start"), []);
  // The log that the start began has only the lowest level, with which Kafka would refuse these groups and transactions.
  assert.deepEqual(
    snapshotOf(logs).FeatureLevelRecord.map(({ featureLevel }) => featureLevel),
    [25, 1, 2],
  );
  warns(report, /trimmed-0 before offset 7/);
  warns(report, /ACLS ARE LOST/);
});

test("a tiered partition that is taken back starts where its epochs do", async (t) => {
  const [logs] = nodesIn(t, { "t-0": { end: 30, epochs: [[0, 0]], suffix: "stray" } });
  const folder = path.join(logs, `t-0.${"0".repeat(32)}-stray`);
  for (const name of fs.readdirSync(folder)) if (name.startsWith("0".repeat(20))) fs.rmSync(path.join(folder, name));
  await restore(logs, { execute: true });
  assert.deepEqual(linesOf(logs, "log-start"), [{ topic: "t", partition: 0, offset: 0 }]);
});

function withTwoGenerations(t, newEnd, history = []) {
  const old = {
    end: 20,
    epochs: [
      [0, 0],
      [40, 10],
    ],
    suffix: history.length > 0 ? "delete" : "stray",
  };
  const fresh = { end: newEnd, id: idOf("new") };
  const nodes = nodesIn(t, { "t-0@old": old, "t-0": fresh, "other-0": { end: 5 } }, { "t-0": fresh });
  const values = [
    ...history,
    ...topicRecords("t", [[2, 1]], { "retention.ms": "1" }, idOf("new")),
    ...topicRecords("other", [[1]], { "retention.ms": "5" }),
  ];
  for (const logs of nodes) {
    writeMetadataLog(logs, values);
    fs.writeFileSync(path.join(logs, "log-start-offset-checkpoint"), `0\n1\nt 0 ${newEnd}\n`);
  }
  return nodes;
}

test("where a name has two topics with records it asks, and the other goes to the backup", async (t) => {
  const nodes = withTwoGenerations(t, 5);
  await assert.rejects(restore(nodes, { execute: true }), { code: "two-generations" });
  const idWith = async (choice) => topicOf(await restore(nodes, { generations: [choice] }), "t").id;
  assert.deepEqual([await idWith("new"), await idWith(`t=${idOf("new")}`)], [idOf("new"), idOf("new")]);
  await assert.rejects(idWith("t=other"), { code: "invalid-value" });

  const newer = treeOf(path.join(nodes[1], "t-0"));
  const report = await restore(nodes, { generations: ["old"], execute: true });
  assert.deepEqual([topicIdIn(nodes[0], "t-0"), settingsOf(report, "t")["retention.ms"]], [idOf("t"), "-1"]);
  assert.deepEqual(treeOf(path.join(report.nodes[1].backup, "directory-0/t-0")), newer);
  assert.deepEqual(
    nodes.map((logs) => linesOf(logs, "log-start")),
    [[], []],
  );
  warns(report, /ACLS ARE LOST/);
});

test("a topic that has no records yet gives way without a question", async (t) => {
  const report = await restore(withTwoGenerations(t, 0));
  assert.deepEqual([codesOf(report), topicOf(report, "t").id], [[], idOf("t")]);
});

test("the folders of a deleted topic are adopted under the live id, and only on request", async (t) => {
  const nodes = withTwoGenerations(t, 5, [
    ...topicRecords("t", [[1]]),
    record("RemoveTopicRecord", { topicId: idOf("t") }),
    ...SECRETS.records,
  ]);
  await assert.rejects(restore(nodes), { code: "metadata-healthy", remedy: /old folders of t,/ });
  await assert.rejects(restore(nodes, { topics: ["t"], withoutRemains: true }), { code: "needs-metadata-copy" });
  const report = await restore(nodes, { topics: ["t"], execute: true });
  assert.deepEqual(
    [report.state, topicIdIn(nodes[0], "t-0"), report.notRecovered],
    ["old-topic", idOf("new"), ["the settings of t"]],
  );
  const [{ replicas, isr, leaderEpoch, logEndOffset }] = topicOf(report, "t").partitions;
  assert.deepEqual([replicas, isr, leaderEpoch > 40, logEndOffset], [[2, 1], [1], true, 20]);
  assert.ok(!fs.existsSync(path.join(nodes[1], "t-0")));
  assert.deepEqual(
    [settingsOf(report, "t")["retention.ms"], settingsOf(report, "other")],
    ["-1", { "retention.ms": "5" }],
  );
  assert.deepEqual(snapshotOf(nodes[1]).AccessControlEntryRecord, [SECRETS.acl]);
});

test("a topic that was deleted just before the loss stays deleted unless it is asked for", async (t) => {
  const nodes = nodesIn(t, { "gone-0": { end: 5, suffix: "delete" }, "t-0": { end: 5 } });
  const report = await restore(nodes);
  assert.deepEqual(
    report.topics.map(({ name }) => name),
    ["t"],
  );
  warns(report, new RegExp(`not recovered.*gone=${idOf("gone")}`));
  assert.equal((await restore(nodes, { generations: [`gone=${idOf("gone")}`] })).topics.length, 2);
});

test("a -delete folder beside live replicas is recovered only if it is ahead of them all", async (t) => {
  const planWith = async (end) => {
    const report = await restore(nodesIn(t, { "t-0": { end: 10 } }, { "t-0": { end, suffix: "delete" } }));
    const [{ replicas, isr, logEndOffset }] = topicOf(report, "t").partitions;
    return [report.state, replicas, isr, logEndOffset];
  };
  assert.deepEqual(await planWith(10), ["no-metadata", [1], [1], 10]);
  assert.deepEqual(await planWith(20), ["no-metadata", [1, 2], [2], 20]);
});

test("without topic ids, a deleted topic is not taken for a better copy of the later one", async (t) => {
  const later = { "t-0": { end: 100, suffix: "stray" } };
  const nodes = nodesIn(t, { ...later, "t-0@earlier": { end: 10, epochs: [[7, 0]], suffix: "delete" } }, later);
  for (const logs of nodes)
    for (const name of fs.readdirSync(logs).filter((one) => one.startsWith("t-0")))
      fs.rmSync(path.join(logs, name, "partition.metadata"));
  assert.deepEqual(codesOf(await restore(nodes)), ["two-generations"]);
  const bestWith = async (choice) => {
    const [{ isr, logEndOffset }] = topicOf(await restore(nodes, { generations: [choice] }), "t").partitions;
    return [isr, logEndOffset];
  };
  assert.deepEqual(await bestWith("t=none"), [[1, 2], 100]);
  assert.deepEqual(await bestWith("t=deleted"), [[1], 10]);
});

test("an empty start is recognised after its log has a snapshot and the groups' topic again", async (t) => {
  const offsets = { "__consumer_offsets-0": { end: 5, id: idOf("new") } };
  const [logs] = nodesIn(t, offsets);
  // A restore is the quickest way to a log that begins with a snapshot.
  await restore(logs, { execute: true });
  const identity = fs.readFileSync(path.join(logs, "meta.properties"));
  const setAside = (name) => {
    writeKRaftNode(logs, 1, { [name]: { end: 20, suffix: "stray", id: idOf(name.slice(0, 3)) } });
    fs.writeFileSync(path.join(logs, "meta.properties"), identity);
  };
  const codes = async () => (await verify(logs)).findings.map(({ code }) => code);
  setAside("__consumer_offsets-1");
  assert.ok(!(await codes()).includes("metadata-log-replaced"));
  setAside("orders-0");
  assert.ok((await codes()).includes("metadata-log-replaced"));
});

test("a dynamic quorum names each voter's metadata directory, a new separate one too", async (t) => {
  const root = scratchDirectory(t);
  const logs = writeNode(path.join(root, "logs"), 7, { "t-0": { end: 5 } });
  const settings = path.join(root, "server.properties");
  fs.writeFileSync(
    settings,
    "process.roles=broker,controller\nnode.id=7\nlog.dirs=logs\nmetadata.log.dir=meta\ncontroller.listener.names=CTRL\n",
  );
  await assert.rejects(restore(settings, { execute: true }), { code: "needs-voters" });
  await restore(settings, { voters: [{ id: 7, host: "kafka7", port: 9093 }], kafkaVersion: "4.4.0", execute: true });
  const { VotersRecord, KRaftVersionRecord, FeatureLevelRecord } = snapshotOf(path.join(root, "meta"));
  const [{ voterId, voterDirectoryId, endpoints }] = VotersRecord[0].voters;
  assert.deepEqual(
    [voterId, endpoints, KRaftVersionRecord[0].kRaftVersion],
    [7, [{ name: "CTRL", host: "kafka7", port: 9093 }], 1],
  );
  assert.ok(
    fs
      .readFileSync(path.join(root, "meta/meta.properties"), "utf8")
      .includes(`directory.id=${voterDirectoryId}\nnode.id=7\n`),
  );
  assert.deepEqual(FeatureLevelRecord[0], { name: "metadata.version", featureLevel: 33 });
  assert.ok(!fs.existsSync(path.join(logs, METADATA)));
});

const DESCRIBED = `$ kafka-topics.sh --describe
Topic:a\tPartitionCount:1\tReplicationFactor:1\tConfigs:cleanup.policy=compact,delete,message.format.version=0.10.2,retention.ms=5
\tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1\tIsr: 1
Topic: b\tTopicId: ${idOf("b")}\tPartitionCount: 1\tReplicationFactor: 1\tConfigs:${" "}
\tTopic: b\tPartition: 0\tLeader: none\tReplicas: 1\tIsr: 1\tElr: N/A\tLastKnownElr: N/A
Topic: c\tTopicId: ${idOf("another")}\tPartitionCount: 9\tReplicationFactor: 1\tConfigs: retention.ms=5
`;

test("settings come from flags and from a saved description, however it was saved", async (t) => {
  const [logs] = nodesIn(t, { "a-0": { end: 5 }, "b-0": { end: 5 }, "c-0": { end: 5 } });
  const topicSettings = path.join(scratchDirectory(t), "topics.txt");
  const settingsWith = async (contents) => {
    fs.writeFileSync(topicSettings, contents);
    const report = await restore(logs, { topicSettings, topics: ["c"], config: { "retention.bytes": "1KiB" } });
    assert.deepEqual(codesOf(report), []);
    return ["a", "b", "c"].map((topic) => settingsOf(report, topic));
  };
  // The c of the description is another topic.
  const expected = [
    { "cleanup.policy": "compact,delete", "retention.ms": "5" },
    {},
    { ...KEEPS_ALL, "retention.bytes": "1024" },
  ];
  const windows = Buffer.from(`\ufeff${DESCRIBED.replaceAll("\n", "\r\n\r\n")}`, "utf16le");
  for (const contents of [DESCRIBED, DESCRIBED.replaceAll("\t", "    "), windows])
    assert.deepEqual(await settingsWith(contents), expected);

  await assert.rejects(settingsWith(DESCRIBED.replace(",retention.ms", "\n,retention.ms")), {
    problem: /line 3 .*wrapped/,
  });
  await assert.rejects(settingsWith(DESCRIBED.replace("ms=5", "ms=soon")), {
    code: "invalid-setting",
    file: `${topicSettings}:2`,
  });
  await assert.rejects(settingsWith("a\nb\n"), { problem: "it describes no topic" });
  await assert.rejects(restore(logs, { config: { "retention.ms": 1 } }), { code: "needs-topic" });
  await assert.rejects(restore(logs, { topics: ["d"], config: { "retention.ms": 1 } }), { code: "nothing-selected" });
});

test("a damaged replica is named, and is not in sync beside an intact one", async (t) => {
  const nodes = nodesIn(t, { "t-0": { end: 10 } }, { "t-0": { end: 10 } });
  editFile(filesOf(path.join(nodes[0], "t-0"))[0], (bytes) => bytes.fill(1, 70, 72));
  const report = await restore(nodes);
  assert.deepEqual(topicOf(report, "t").partitions[0].isr, [2]);
  warns(report, /damaged: t-0 on node 1/);
});

for (const suffix of ["stray", undefined]) {
  test(`a ${suffix ?? "crashed"} copy that its start would cut at early damage does not lead, and is not the only one`, async (t) => {
    const nodes = nodesIn(t, ...[1, 2, 3].map(() => ({ "t-0": { end: 0, suffix } })));
    const folders = nodes.map((logs) =>
      path.join(
        logs,
        fs.readdirSync(logs).find((name) => name.startsWith("t-0")),
      ),
    );
    for (const [slot, length] of [200, 200, 150].entries())
      writePartition(folders[slot], [Array.from({ length }, () => ({ leaderEpoch: 0, records: [{ value: "v" }] }))]);
    if (!suffix) for (const logs of nodes) fs.rmSync(path.join(logs, ".kafka_cleanshutdown"));
    // Each batch has 69 bytes, and this is in the value of the eleventh.
    const damage = (slot) => flipBit(filesOf(folders[slot])[0], 11 * 69 - 2);
    damage(0);
    const report = await restore(nodes);
    assert.deepEqual([codesOf(report), topicOf(report, "t").partitions[0].isr], [[], [2]]);
    damage(1);
    await assert.rejects(restore(nodes, { execute: true }), {
      code: "damaged",
      problem: /from offset 200 back to its damage at 10 /,
    });
  });
}
