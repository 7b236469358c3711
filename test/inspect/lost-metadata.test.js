// What verify and cluster say in each state that restore cures. test/restore brings the states about with real brokers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { cluster, inventory, verify } from "kseg";
import { kindOf } from "#src/inspect/verify/findings.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { scratchDirectory } from "../support/logs.js";
import { idOf, record, topicRecords, writeKRaftNode, writeMetadataLog } from "../support/lost-metadata.js";
import { writeNode } from "../support/nodes.js";

const ORDERS = { "orders-0": { end: 40 } };
const ordersOn = (ids) => topicRecords("orders", [ids]);

/** Nodes that are each a broker and a controller. `write` fills the log directory of one. */
async function writeCluster(t, ids, write) {
  const root = scratchDirectory(t);
  const nodes = [];
  for (const id of ids) {
    const [logs, brokerConfig, file] = ["", ".properties", ".json"].map((end) => path.join(root, `node${id}${end}`));
    write(logs, id);
    const voters = ids.map((voter) => `${voter}@127.0.0.1:909${voter}`);
    const settings = `process.roles=broker,controller\nnode.id=${id}\ncontroller.quorum.voters=${voters}\nlog.dirs=${logs}\n`;
    fs.writeFileSync(brokerConfig, settings);
    fs.writeFileSync(file, JSON.stringify(await inventory(logs, { brokerConfig })));
    nodes.push({ logs, brokerConfig, file });
  }
  return nodes;
}

const withLog = (partitions, records, voters) => (logs, id) =>
  writeMetadataLog(writeKRaftNode(logs, id, partitions), records, { voters });

const STATES = [
  {
    title: "two of three controllers have no metadata log",
    ids: [1, 2, 3],
    write(logs, id) {
      writeKRaftNode(logs, id, ORDERS);
      if (id === 3) writeMetadataLog(logs, ordersOn([1, 2, 3]), { voters: [1, 2, 3] });
    },
    found: ["copy-survives", "metadata-log-missing/voter", "quorum-lost"],
  },
  {
    title: "the metadata log does not know a topic",
    write: withLog({ ...ORDERS, "late-0": { end: 5 } }, ordersOn([1])),
    found: ["copy-survives", "metadata-log-behind", "metadata-log-behind"],
  },
  {
    title: "the metadata log does not know the last leader",
    write: withLog({ "orders-0": { end: 40, epochs: [[9, 0]] } }, ordersOn([1])),
    found: ["copy-survives", "metadata-log-behind", "metadata-log-behind"],
  },
  {
    title: "no metadata log is left",
    write: (logs, id) => writeKRaftNode(logs, id, ORDERS),
    found: ["no-metadata", "metadata-log-missing", "quorum-lost"],
  },
  {
    title: "ZooKeeper's data has KRaft settings",
    ids: [1, 2, 3],
    write: (logs, id) => writeNode(logs, id, ORDERS),
    found: ["zookeeper", "mode-mismatch/zookeeper-data", "quorum-lost"],
  },
  {
    title: "a start has set the partitions aside",
    ids: [1, 2, 3],
    write: withLog({ "orders-0": { end: 40, suffix: "stray" } }, [], [1, 2, 3]),
    found: ["set-aside", "metadata-log-replaced", "metadata-log-replaced"],
  },
];

for (const { title, ids = [1], write, found } of STATES) {
  const [state, ofNode, ofCluster] = found;
  test(`where ${title}, no node is to start, and the command that is given plans the restore`, async (t) => {
    const nodes = await writeCluster(t, ids, write);
    const [{ logs, brokerConfig }] = nodes;
    const verified = await verify(logs, { brokerConfig });
    const { severity, remedy, command } = verified.findings.find((finding) => kindOf(finding) === ofNode);
    assert.deepEqual([severity, command], ["warning", `kseg restore --broker-config ${brokerConfig}`]);
    assert.match(remedy, /do not start any/i);
    const others = nodes.slice(1).map(({ file }) => file);
    const withoutRemains = others.length > 0 ? ["--without-remains"] : [];
    assert.equal((await ksegJson([...command.split(" ").slice(1), ...others, ...withoutRemains])).state, state);

    const files = nodes.map(({ file }) => file);
    const { findings, steps } = await cluster(files);
    assert.deepEqual(
      findings.filter(({ code }) => code === ofCluster).map(({ node }) => node),
      [null],
    );
    assert.deepEqual(
      steps.map(({ action, commands }) => [action.split(".")[0], commands]),
      [["Do not start any node", [`kseg restore ${files.join(" ")}`]]],
    );
  });
}

test("the folders of a deleted topic are only a note, with the command that takes them back", async (t) => {
  const removal = record("RemoveTopicRecord", { topicId: idOf("gone") });
  const partitions = { ...ORDERS, "gone-0": { end: 10, suffix: "delete" } };
  const [{ logs }] = await writeCluster(
    t,
    [1],
    withLog(partitions, [...ordersOn([1]), ...topicRecords("gone", [[1]]), removal]),
  );
  for (const name of ["verify", "cluster"]) {
    const { findings } = await ksegJson([name, logs]);
    const commands = findings.flatMap(({ code, command }) => (code === "deleted-topic" ? command : []));
    assert.deepEqual(commands, [`kseg restore ${logs} --topic gone`]);
    assert.match((await ksegExits(0, [name, logs])).stdout, /do\s+not\s+start\s+any.*kseg\s+restore/s);
  }
  assert.equal((await ksegJson(["restore", logs, "--topic", "gone"])).state, "old-topic");
});

test("a replica that was moved away is no reason to restore", async (t) => {
  const [{ logs }] = await writeCluster(t, [1], withLog({ "orders-0": { end: 40, suffix: "stray" } }, ordersOn([2])));
  assert.doesNotMatch((await ksegExits(0, ["verify", logs])).stdout, /restore/);
  assert.deepEqual((await cluster(logs)).steps, []);
});

test("without settings, one directory may be a second disk, but a whole cluster has lost its metadata", async (t) => {
  const nodes = await writeCluster(t, [1, 2], (logs, id) => writeKRaftNode(logs, id, ORDERS));
  const { counts, notes } = await verify(nodes[0].logs);
  assert.deepEqual([counts.error, counts.warning], [0, 0]);
  assert.match(notes.at(-1), /if the cluster's metadata is lost, do not start any node.*kseg restore/);
  const { findings } = await cluster(nodes.map(({ logs }) => logs));
  assert.deepEqual(findings.map(kindOf), ["quorum-lost"]);
});

test("a ZooKeeper cluster is healthy, since its disks cannot show that ZooKeeper is lost", async (t) => {
  const logs = writeNode(path.join(scratchDirectory(t), "logs"), 1, ORDERS);
  for (const { counts, notes } of [await verify(logs), await cluster(logs)]) {
    assert.deepEqual([counts.error, counts.warning], [0, 0]);
    assert.match(notes.join("\n"), /is lost, do not start any node.*kseg restore/);
  }
});
