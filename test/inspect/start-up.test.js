// verify on a whole node. test/interop/start-up.interop.js holds the same predictions against real brokers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { logDirectories, repair, truncate, verify } from "#src/index.js";
import { kindOf } from "#src/inspect/verify/findings.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { copyFixture, fixturePath } from "../support/fixtures.js";

const FIXTURE = "kafka-4.4.0";
const METADATA = "__cluster_metadata-0";
const FUTURE = `orders-0.${"f".repeat(32)}-future`;
const SECOND_ID = `${"C".repeat(21)}A`;
const ZOOKEEPER = "process.roles=\nzookeeper.connect=127.0.0.1:1";

/** The fixture as a node with two disks, `logs` and `second`. `orders-1` is on the second. */
function twoDisks(t) {
  const root = path.dirname(copyFixture(t, FIXTURE));
  const at = (name) => path.join(root, name);
  const node = {
    at,
    brokerConfig: at("server.properties"),
    read: (name) => fs.readFileSync(at(name), "utf8"),
    write: (name, text) => fs.writeFileSync(at(name), text),
    edit: (name, from, to) => node.write(name, node.read(name).replace(from, to)),
    set: (lines) => fs.appendFileSync(node.brokerConfig, `${lines}\n`),
    copy: (from, to) => fs.cpSync(at(from), at(to), { recursive: true }),
    move: (from, to) => fs.renameSync(at(from), at(to)),
    remove: (name) => fs.rmSync(at(name), { recursive: true }),
    format(name, id) {
      node.copy("logs/meta.properties", `${name}/meta.properties`);
      node.edit(`${name}/meta.properties`, /directory\.id=.*/, `directory.id=${id}`);
    },
    separateMetadata() {
      node.format("metadata", `${"D".repeat(21)}A`);
      node.move(`logs/${METADATA}`, `metadata/${METADATA}`);
      node.set("metadata.log.dir=metadata");
    },
    toVersion0() {
      for (const disk of ["logs", "second"])
        node.edit(`${disk}/meta.properties`, /node(\.id=1[\s\S]*version=)1/, (_, middle) => `broker${middle}0`);
    },
    verify: async (options) =>
      verify(await logDirectories(node.brokerConfig), { brokerConfig: node.brokerConfig, ...options }),
  };
  fs.copyFileSync(fixturePath(FIXTURE, "server.properties"), node.brokerConfig);
  node.set("log.dirs=logs,second");
  node.format("second", SECOND_ID);
  node.copy("logs/.kafka_cleanshutdown", "second/.kafka_cleanshutdown");
  node.move("logs/orders-1", "second/orders-1");
  return node;
}

const all =
  (...changes) =>
  (node) => {
    for (const change of changes) change(node);
  };
const edit =
  (...words) =>
  (node) =>
    node.edit(...words);
const write =
  (...words) =>
  (node) =>
    node.write(...words);
const copy =
  (...words) =>
  (node) =>
    node.copy(...words);
const move =
  (...words) =>
  (node) =>
    node.move(...words);
const remove = (name) => (node) => node.remove(name);
const set = (lines) => (node) => node.set(lines);
const toVersion0 = (node) => node.toVersion0();
const separateMetadata = (node) => node.separateMetadata();
const THREE_VOTERS = all(
  set("controller.quorum.voters=1@a:1,2@b:1,3@c:1"),
  edit(`logs/${METADATA}/quorum-state`, '{"voterId":1}', '{"voterId":3},{"voterId":2},{"voterId":1}'),
);
const withoutDirectoryIds = all(
  ...["logs", "second"].map((disk) => edit(`${disk}/meta.properties`, /directory\.id=.*/, "")),
);

const BOOTSTRAP = `logs/${METADATA}/00000000000000000000-0000000000.checkpoint`;
const SNAPSHOT = `logs/${METADATA}/00000000000000000067-0000000001.checkpoint`;

const STATES = [
  ["nothing is changed", all(), "keeps-data"],
  [
    "a separate metadata directory holds lost+found",
    all(separateMetadata, copy("second/orders-1", "metadata/lost+found")),
    "keeps-data",
  ],
  ["a migrated broker keeps version=0", all(separateMetadata, toVersion0), "keeps-data"],
  [
    "a disk is of another cluster",
    edit("second/meta.properties", "cluster.id=a", "cluster.id=b"),
    "refused",
    "cluster-id-mismatch",
  ],
  ["a disk is of another node", edit("logs/meta.properties", "node.id=1", "node.id=2"), "refused", "node-id-mismatch"],
  ["the settings have another node.id", set("node.id=2"), "refused", "node-id-mismatch"],
  [
    "meta.properties was copied",
    copy("logs/meta.properties", "second/meta.properties"),
    "refused",
    "directory-id-duplicate",
  ],
  ["a disk is not mounted", remove("second"), "refused", "meta-properties-missing/empty-directory"],
  ["a disk has lost meta.properties", remove("second/meta.properties"), "refused", "meta-properties-missing"],
  ["meta.properties is empty", write("second/meta.properties", ""), "refused", "meta-properties-garbled"],
  [
    "the second meta.properties is garbled",
    write("second/meta.properties", "version=1"),
    "loses-data",
    "meta-properties-garbled/offline",
  ],
  [
    "a checkpoint of the second disk is garbled",
    write("second/replication-offset-checkpoint", "x"),
    "loses-data",
    "checkpoint-garbled",
  ],
  [
    "a checkpoint beside the metadata log is garbled",
    write("logs/replication-offset-checkpoint", "x"),
    "refused",
    "checkpoint-garbled",
  ],
  [
    "a partition is on both disks",
    all(withoutDirectoryIds, copy("logs/orders-0", "second/orders-0")),
    "refused",
    "duplicate-partition",
    "directory-id-changed",
  ],
  ["log.dirs is reversed", set("log.dirs=second,logs"), "refused", "metadata-log-misplaced"],
  [
    "the metadata log was copied, not moved",
    all(separateMetadata, copy(`metadata/${METADATA}`, `logs/${METADATA}`)),
    "refused",
    "metadata-log-misplaced",
  ],
  ["quorum-state is empty", write(`logs/${METADATA}/quorum-state`, ""), "refused", "quorum-state-garbled"],
  [
    "bootstrap.checkpoint is zeros",
    write("logs/bootstrap.checkpoint", Buffer.alloc(200)),
    "refused",
    "bootstrap-garbled",
  ],
  ["the settings are ZooKeeper's", set(ZOOKEEPER), "refused", "mode-mismatch/kraft-data", "metadata-log-stale"],
  ["a migration was rolled back", all(toVersion0, set(ZOOKEEPER)), "unknown", "metadata-log-stale"],
  ["the voters changed", set("controller.quorum.voters=1@a:1,2@b:1"), "unknown", "voters-changed"],
  [
    "the voters of an old release changed",
    all(withoutDirectoryIds, set("controller.quorum.voters=1@a:1,2@b:1")),
    "refused",
    "voters-changed/old-release",
    "directory-id-changed",
  ],
  ["the only controller has lost its log", remove(`logs/${METADATA}`), "loses-data", "metadata-log-missing"],
  [
    "one of three controllers has lost its log",
    all(THREE_VOTERS, remove(`logs/${METADATA}`)),
    "unknown",
    "metadata-log-missing/voter",
  ],
  [
    "a broker that is no controller has lost its log",
    all(set("process.roles=broker\ncontroller.quorum.voters=2@a:1"), remove(`logs/${METADATA}`)),
    "unknown",
    "metadata-log-missing/fetched",
  ],
  [
    "ZooKeeper's data meets KRaft settings",
    all(toVersion0, remove(`logs/${METADATA}`)),
    "loses-data",
    "mode-mismatch/zookeeper-data",
  ],
  [
    "a migrated broker has lost a topic id",
    all(toVersion0, remove("second/orders-1/partition.metadata")),
    "loses-data",
    "topic-id-missing",
  ],
  [
    "a topic id on the second disk is zeros",
    write("second/orders-1/partition.metadata", Buffer.alloc(43)),
    "loses-data",
    "topic-id-garbled/offline",
  ],
  [
    "a topic id is cut short",
    write("second/orders-1/partition.metadata", "version: 0\ntopic_id: abc"),
    "refused",
    "topic-id-garbled",
  ],
  ["an old snapshot is zeros", write(BOOTSTRAP, Buffer.alloc(99)), "keeps-data", "metadata-snapshot-damaged/unneeded"],
  ["the newest snapshot is zeros", write(SNAPSHOT, Buffer.alloc(99)), "refused", "metadata-snapshot-damaged"],
  ["the newest snapshot is empty", write(SNAPSHOT, ""), "unknown", "metadata-snapshot-damaged/cut"],
  [
    "the node was renumbered",
    all(
      set("node.id=2"),
      edit("logs/meta.properties", "node.id=1", "node.id=2"),
      edit("second/meta.properties", "node.id=1", "node.id=2"),
    ),
    "refused",
    "directory-id-duplicate/registered",
    "partition-unassigned",
  ],
  [
    "a disk has a new directory.id",
    edit("logs/meta.properties", /directory\.id=./, "directory.id=Z"),
    "loses-data",
    "directory-id-changed",
  ],
  ["a partition is gone", remove("second/orders-1"), "loses-data", "replica-missing"],
  ["a disk is left out of log.dirs", set("log.dirs=logs"), "loses-data", "replica-missing"],
  [
    "the data is ahead of the controller",
    write("logs/accounts-0/leader-epoch-checkpoint", "0\n2\n0 0\n90 9999\n"),
    "keeps-data",
    "leader-epoch-ahead/only-replica",
    "metadata-log-behind",
  ],
  ["a move has begun", copy("logs/orders-0", `second/${FUTURE}`), "keeps-data", "move-unfinished"],
  ["a move has lost its source", move("logs/orders-0", `second/${FUTURE}`), "loses-data", "move-unfinished/no-source"],
  ["a move lacks only its last rename", move("logs/orders-0", `logs/${FUTURE}`), "keeps-data", "move-unfinished"],
  [
    "a move is recorded, but its copy is empty",
    all(
      move("logs/orders-0", "second/orders-0"),
      copy("second/orders-0/partition.metadata", `logs/${FUTURE}/partition.metadata`),
    ),
    "loses-data",
    "move-unfinished/behind",
    "checkpoint-past-end",
  ],
  [
    "a partition was moved without its log start",
    move("logs/trimmed-0", "second/trimmed-0"),
    "keeps-data",
    "move-unfinished/log-start",
  ],
];

for (const [state, change, nextStart, ...kinds] of STATES) {
  test(`${state}: ${nextStart}`, async (t) => {
    const node = twoDisks(t);
    change(node);
    const { findings, nodes } = await node.verify();
    assert.deepEqual([...new Set(findings.map(kindOf))], kinds);
    assert.deepEqual(
      nodes.map((one) => one.nextStart),
      [nextStart],
    );
  });
}

test("a start with all its data is promised only for a whole node with its settings", async (t) => {
  const node = twoDisks(t);
  const { at, brokerConfig } = node;
  for (const [result, explanation] of [
    [await verify([at("logs"), at("second")]), /`brokerConfig`/],
    [await verify(at("logs"), { brokerConfig }), /not all of .*second/],
    [await node.verify({ topics: ["orders"] }), /not all of/],
    [
      await verify([at("logs"), at("second")], { brokerConfig: fixturePath(FIXTURE, "server.properties") }),
      /does not name/,
    ],
  ]) {
    assert.deepEqual([result.findings, result.nodes.map(({ nextStart }) => nextStart)], [[], ["unknown"]]);
    assert.match(result.nodes[0].explanation, explanation);
  }
});

test("alone, the disk without the metadata log says what it cannot know, and still finds two ids for one topic", async (t) => {
  const node = twoDisks(t);
  node.move("logs/orders-0", "second/orders-0");
  node.copy("logs/accounts-0/partition.metadata", "second/orders-1/partition.metadata");
  const { findings, notes } = await verify(node.at("second"));
  assert.deepEqual(findings.map(kindOf), ["topic-id-conflict"]);
  assert.match(notes.join(), /no metadata log .* `brokerConfig`/);
});

test("of a partition on two disks, the shorter copy is the one to set aside", async (t) => {
  for (const [short, whole] of [
    ["logs", "second"],
    ["second", "logs"],
  ]) {
    const node = twoDisks(t);
    node.copy("logs/orders-0", "second/orders-0");
    node.remove(`${short}/orders-0/00000000000000000000.log`);
    const { file, problem } = (await node.verify()).findings.find(({ code }) => code === "duplicate-partition");
    assert.equal(file, node.at(`${short}/orders-0`));
    assert.ok(problem.includes(node.at(whole)));
  }
});

test("the command for a log start that was left behind cures it", async (t) => {
  const node = twoDisks(t);
  node.move("logs/trimmed-0", "second/trimmed-0");
  const [{ command }] = (await node.verify()).findings;
  const [, directory, offset] = /^kseg truncate (\S+) --before (\d+)$/.exec(command);
  await truncate(directory, { before: { offset: Number(offset) }, execute: true });
  assert.deepEqual((await node.verify()).findings, []);
});

test("a running broker is told from a crashed one", async (t) => {
  const node = twoDisks(t);
  node.remove("logs/.kafka_cleanshutdown");
  assert.deepEqual((await node.verify()).findings.map(kindOf), ["unclean-shutdown"]);
  const { findings, nodes } = await node.verify({ disk: { ...nodeDisk, lockHolder: () => ({ pid: 7 }) } });
  assert.deepEqual([findings.map(kindOf), nodes[0].isRunning], [["broker-running"], true]);
});

test("a migrated broker's empty partition.metadata is written again, and never deleted", async (t) => {
  const node = twoDisks(t);
  const { at, brokerConfig } = node;
  all(separateMetadata, toVersion0, write("logs/.kafka_cleanshutdown", ""))(node);
  const file = "logs/orders-0/partition.metadata";
  const intact = node.read(file);
  node.write(file, "");
  const { remaining } = await repair(at("logs"), { execute: true });
  assert.deepEqual([node.read(file), remaining.map(kindOf)], ["", ["topic-id-garbled"]]);
  assert.match(remaining[0].remedy, /`brokerConfig`/);
  for (const [paths, options] of [
    [at("logs"), { brokerConfig }],
    [at("logs"), { metadataDirectory: at("metadata") }],
    [[at("logs"), at("second")], {}],
  ]) {
    node.write(file, "");
    await repair(paths, { ...options, topics: ["orders"], execute: true });
    assert.equal(node.read(file), intact);
  }
});

test("an oversized checkpoint or meta.properties is a finding, and is not read", async (t) => {
  for (const [name, kind] of [
    ["meta.properties", "meta-properties-garbled"],
    ["replication-offset-checkpoint", "checkpoint-garbled"],
    [`${METADATA}/quorum-state`, "quorum-state-garbled"],
  ]) {
    const node = twoDisks(t);
    fs.truncateSync(node.at(`logs/${name}`), 2 ** 29 + 1);
    const { findings } = await node.verify();
    assert.deepEqual(findings.map(kindOf), [kind]);
    assert.match(findings[0].problem, /too many/);
  }
});

test("a lost meta.properties is reported with the directory.id that it had", async (t) => {
  const node = twoDisks(t);
  const [, id] = /directory\.id=(.*)/.exec(node.read("logs/meta.properties"));
  node.remove("logs/meta.properties");
  assert.ok((await node.verify()).findings[0].problem.endsWith(`directory.id was ${id}`));
});
