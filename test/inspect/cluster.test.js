import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { cluster, compact, diff, encodePartitionMetadata, inventory, recompress, truncate } from "kseg";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture } from "../support/fixtures.js";
import { filesOf, flipBit, scratchDirectory } from "../support/logs.js";
import { parseMetrics } from "../support/metrics.js";
import { writeNode } from "../support/nodes.js";

const WHOLE = { end: 100 };
const OLDER = { end: 250, highWatermark: 160 };
const NEWER = {
  epochs: [
    [0, 0],
    [2, 150],
  ],
  end: 180,
};

/** A node for each copy of orders-0, with ids from 1. */
function nodesWith(t, ...copies) {
  const root = scratchDirectory(t);
  return copies.map((copy, slot) => writeNode(path.join(root, `node${slot + 1}`), slot + 1, { "orders-0": copy }));
}

const orders = (node) => path.join(node, "orders-0");
const problemsOf = ({ findings }) =>
  findings.filter(({ severity }) => severity !== "note").map(({ code, node }) => `${code} ${node}`);
const commandsOf = ({ steps }) => steps.flatMap(({ commands }) => commands);
const startsOf = ({ steps }) => steps.map(({ action }) => action).filter((action) => action.startsWith("Start"));
const divergencesOf = ({ partitions }) => partitions[0].replicas.map(({ divergesAt }) => divergesAt);

function save(t, document) {
  const file = path.join(scratchDirectory(t), "inventory.json");
  fs.writeFileSync(file, JSON.stringify(document));
  return file;
}

/** Inventories of three KRaft nodes with the fixture's orders-0. `change` gets them, and the controller's state of it. */
async function kraftNodes(t, change = () => {}) {
  const model = await inventory(copyFixture(t, "kafka-4.4.0"));
  const state = { leader: 1, isr: [1, 2, 3], eligible: [] };
  const nodes = [1, 2, 3].map((id) => {
    const one = structuredClone(model);
    Object.assign(one.node, { id, voterIds: [1, 2, 3], metadataDirectory: `/disk${id}` });
    one.partitions = one.partitions.filter(({ directory }) => directory.endsWith("orders-0"));
    one.metadata.topics = one.metadata.topics.filter(({ name }) => name === "orders");
    return one;
  });
  change(nodes, state);
  for (const topic of nodes.flatMap(({ metadata }) => metadata?.topics ?? []))
    topic.partitions = `0:${state.leader}:1,2,3:${state.isr}:${state.eligible}`;
  return nodes.map((one) => save(t, one));
}

test("the shorter copy in the newer epoch is the best, from directories, inventories or both", async (t) => {
  const nodes = nodesWith(t, OLDER, NEWER, { end: 120 });
  const files = await Promise.all(nodes.map(async (node) => save(t, await inventory(node))));
  for (const inputs of [nodes, files, [files[2], nodes[1], files[0]]]) {
    const result = await ksegJson(["cluster", ...inputs], 1);
    const replicas = [
      { node: 1, logStartOffset: 0, logEndOffset: 250, leaderEpoch: 0, divergesAt: 150 },
      { node: 2, logStartOffset: 0, logEndOffset: 180, leaderEpoch: 2, divergesAt: null },
      { node: 3, logStartOffset: 0, logEndOffset: 120, leaderEpoch: 0, divergesAt: null },
    ];
    assert.deepEqual(result.partitions, [{ topic: "orders", partition: 0, best: [2], replicas }]);
    assert.deepEqual(result.topics[0].partitions[0].losses, [
      { node: 1, firstOffset: 150, lastOffset: 179, committedCount: 30 },
      { node: 3, firstOffset: 120, lastOffset: 179, committedCount: 60 },
    ]);
    assert.deepEqual(problemsOf(result), ["replica-diverged 1", "replica-behind 3", "one-good-copy 2"]);
    assert.match(result.findings[0].problem, /10 of them were committed/);
    assert.equal(
      commandsOf(result)[0],
      `kseg dump ${orders(nodes[0])} --records --json --from-offset 150 > orders-0.node1.jsonl`,
    );
    assert.deepEqual(startsOf(result), ["Start node 2.", "Start node 1.", "Start node 3."]);
    assert.equal(result.quorum, null);
  }
});

test("diff shows epochs and high watermarks, and the side that the cluster keeps", async (t) => {
  const [older, newer] = nodesWith(t, OLDER, NEWER).map(orders);
  const { a, b, best, truncationOffset } = await diff(older, newer);
  assert.deepEqual([a.leaderEpoch, a.highWatermark, b.leaderEpoch, b.highWatermark], [0, 160, 2, 180]);
  assert.deepEqual([best, truncationOffset], ["b", 150]);
  const { stdout } = await ksegExits(1, ["diff", newer, older]);
  assert.match(
    stdout.replaceAll("\n", " "),
    /would keep A, whose last batch has the higher leader epoch\. Once it leads, B loses offsets 150 to 249\./,
  );
  assert.equal((await diff(older, older)).best, null);
});

test("epochs come from the batches where their file is gone, or behind after a crash", async (t) => {
  const nodes = nodesWith(t, OLDER, NEWER, NEWER);
  fs.rmSync(path.join(orders(nodes[1]), "leader-epoch-checkpoint"));
  fs.writeFileSync(path.join(orders(nodes[2]), "leader-epoch-checkpoint"), "0\n1\n0 0\n");
  fs.rmSync(path.join(nodes[2], ".kafka_cleanshutdown"));
  for (const node of nodes.slice(1))
    assert.deepEqual((await inventory(node)).partitions[0].epochs, { offsets: [0, 150], values: [0, 2] });
});

test("a flipped bit in a batch's epoch does not make its replica the best", async (t) => {
  const nodes = nodesWith(t, { end: 85 }, WHOLE);
  flipBit(filesOf(orders(nodes[0])).at(-1), 15);
  assert.deepEqual((await cluster(nodes)).partitions[0].best, [2]);
});

test("compaction, retention and recompression on one replica are not divergence", async (t) => {
  const copy = {
    epochs: [
      [0, 0],
      [1, 30],
      [3, 70],
    ],
    end: 85,
  };
  const nodes = nodesWith(t, copy, copy, copy, copy);
  await compact(orders(nodes[0]), { execute: true, includeActive: true, config: { "cleanup.policy": "compact" } });
  await truncate(orders(nodes[1]), { execute: true, before: { offset: 80 }, noBackup: true });
  await recompress(orders(nodes[2]), { execute: true, codec: "gzip" });
  for (const deep of [false, true]) {
    const result = await cluster(nodes, { deep });
    assert.equal(new Set(result.nodes.map(({ sizeBytes }) => sizeBytes)).size, 4);
    assert.deepEqual(
      [result.partitions[0].best, divergencesOf(result)],
      [
        [1, 2, 3, 4],
        [null, null, null, null],
      ],
    );
    assert.deepEqual([problemsOf(result), result.steps], [[], []]);
  }
});

test("digests show other records under the same epoch", async (t) => {
  const change = (offset) => offset >= 97 && { timestamp: 5n };
  const result = await cluster(nodesWith(t, { end: 100, change }, WHOLE, WHOLE));
  assert.deepEqual(
    [result.partitions[0].best, divergencesOf(result)],
    [
      [2, 3],
      [97, null, null],
    ],
  );
  assert.deepEqual(problemsOf(result), ["replica-differs 1"]);
  assert.match(commandsOf(result)[1], /^kseg set-aside /);
});

test("deep digests compare replicas that end far apart", async (t) => {
  const nodes = nodesWith(
    t,
    { end: 270, highWatermark: 0, change: (offset) => offset > 128 && { timestamp: 5n } },
    { end: 500, highWatermark: 0 },
  );
  assert.deepEqual(divergencesOf(await cluster(nodes)), [null, null]);
  assert.deepEqual(divergencesOf(await cluster(nodes, { deep: true })), [1, null]);
});

test("a replica that lacks only uncommitted records is healthy", async (t) => {
  const { stdout } = await ksegExits(0, ["cluster", ...nodesWith(t, { end: 100, highWatermark: 90 }, { end: 90 })]);
  assert.match(stdout, /Nothing is wrong\.\n$/);
});

test("under ZooKeeper the checkpoint shows a replica that is gone", async (t) => {
  const nodes = nodesWith(t, WHOLE, WHOLE, WHOLE);
  fs.rmSync(orders(nodes[0]), { recursive: true });
  const result = await cluster(nodes);
  assert.deepEqual(problemsOf(result), ["replica-missing 1"]);
  assert.deepEqual(startsOf(result), ["Start nodes 2, 3.", "Start node 1."]);
});

test("damage is cured from a good copy, else from any other, and salvaged only if there is none", async (t) => {
  const nodes = nodesWith(t, WHOLE, WHOLE, { end: 60 });
  flipBit(filesOf(orders(nodes[0]))[0], 80);
  const cureAmong = async (...ids) => {
    const result = await cluster(
      ids.map((id) => nodes[id - 1]),
      { deep: true },
    );
    return [result.partitions[0].best, commandsOf(result)[0].replace(orders(nodes[0]), "P")];
  };
  assert.deepEqual(await cureAmong(1, 2), [[2], "kseg repair P --refetch --backup DIR"]);
  assert.deepEqual(await cureAmong(1, 3), [[1], "kseg repair P --from COPY/orders-0 --backup DIR"]);
  assert.deepEqual(await cureAmong(1), [[1], "kseg repair P --salvage --backup DIR"]);
  assert.deepEqual(problemsOf(await cluster(nodes.slice(0, 2))), []);
  flipBit(filesOf(orders(nodes[1])).at(-1), 80);
  assert.deepEqual((await cluster(nodes.slice(0, 2))).topics[0].partitions[0].damaged, [2]);
});

test("another cluster's input is reported and left out, as is an earlier topic of the same name", async (t) => {
  const nodes = nodesWith(t, WHOLE, WHOLE, NEWER);
  const foreign = writeNode(path.join(scratchDirectory(t), "foreign"), 2, { "orders-0": NEWER }, "cluster-two");
  for (const [slot, letter] of [..."AAB"].entries())
    fs.writeFileSync(
      path.join(orders(nodes[slot]), "partition.metadata"),
      encodePartitionMetadata({ version: 0, topicId: `${letter.repeat(21)}Q` }),
    );
  const result = await cluster([foreign, ...nodes]);
  assert.deepEqual(problemsOf(result), ["other-cluster null", "topic-id-conflict 3"]);
  assert.deepEqual([result.clusterId, result.partitions[0].best], ["cluster-one", [1, 2]]);
});

test("a node's disks may come apart, but no disk twice", async (t) => {
  const [first] = nodesWith(t, WHOLE);
  const second = writeNode(`${first}b`, 1, { "orders-0": { end: 50 }, "orders-1": WHOLE });
  const file = save(t, await inventory(second));
  const result = await cluster([first, file]);
  assert.deepEqual([problemsOf(result), result.nodes.length], [["duplicate-partition 1"], 1]);
  assert.equal(commandsOf(result)[0], `kseg set-aside ${orders(second)} --to DIR`);
  await assert.rejects(cluster([second, file]), { code: "conflicting-options" });
});

test("of two copies on one node, the one in the older epoch is set aside", async (t) => {
  const [older] = nodesWith(t, OLDER);
  const newer = writeNode(`${older}b`, 1, { "orders-0": NEWER, "orders-1": WHOLE });
  assert.deepEqual(commandsOf(await cluster([older, newer])), [`kseg set-aside ${orders(older)} --to DIR`]);
});

test("a healthy cluster is a few lines", async (t) => {
  const { stdout } = await ksegExits(0, ["cluster", ...(await kraftNodes(t))]);
  assert.ok(stdout.split("\n").length < 9, stdout);
});

test("a node that was not given is unknown, not missing", async (t) => {
  const result = await cluster((await kraftNodes(t))[0]);
  const { missing, unknown } = result.topics[0].partitions[0];
  assert.deepEqual([missing, unknown, result.unknownNodes], [[], [2, 3], [2, 3]]);
  assert.deepEqual([problemsOf(result), result.quorum.canElect], [[], null]);
});

test("a node waits only if the controller may elect its missing replica", async (t) => {
  const without = (state) =>
    kraftNodes(t, (nodes, given) => {
      nodes[2].partitions = [];
      Object.assign(given, state);
    });
  for (const state of [{}, { leader: -1, isr: [], eligible: [3] }]) {
    const result = await cluster(await without(state));
    assert.deepEqual(
      [problemsOf(result), startsOf(result)],
      [["replica-missing 3"], ["Start nodes 1, 2.", "Start node 3."]],
    );
  }
  assert.deepEqual(startsOf(await cluster(await without({ isr: [1, 2] }))), ["Start nodes 1, 2, 3."]);
  const alone = await cluster((await without({}))[2]);
  assert.deepEqual(
    [problemsOf(alone), startsOf(alone)],
    [["replica-missing 3"], ["Start nodes 1, 2.", "Start node 3."]],
  );
});

test("where the quorum needs a node that should wait, it is given the best copy", async (t) => {
  const result = await cluster(await kraftNodes(t, (nodes) => (nodes[1].partitions = nodes[2].partitions = [])));
  assert.deepEqual(
    result.steps.flatMap(({ node, commands }) =>
      commands.map((command) => `${node} ${command.replace(/ \/\S+/, " P")}`),
    ),
    [
      "1 tar -C P -cf orders-0.tar orders-0",
      ...[2, 3].flatMap((node) => [`${node} tar -C P -xpf orders-0.tar`, `${node} kseg repair P`]),
    ],
  );
  assert.deepEqual([result.steps[0].node, startsOf(result)], [1, ["Start nodes 1, 2.", "Start node 3."]]);
});

test("a disk that was not given makes its replicas unknown", async (t) => {
  const result = await cluster(
    await kraftNodes(t, (nodes) => {
      nodes[2].partitions = [];
      nodes[0].metadata.brokers.push({ id: 3, directoryIds: [nodes[2].node.directories[0].id, "another"] });
    }),
  );
  assert.deepEqual([problemsOf(result), result.topics[0].partitions[0].unknown], [["directory-not-seen 3"], [3]]);
});

test("a quorum without a majority of logs is restored before any node starts", async (t) => {
  const inputs = await kraftNodes(t, (nodes) => {
    nodes[0].metadata = null;
    nodes[2].metadata.isIntact = false;
  });
  const result = await cluster(inputs);
  assert.deepEqual(
    [problemsOf(result), result.quorum.canElect, result.quorum.best],
    [["quorum-lost null"], false, [2]],
  );
  assert.deepEqual([commandsOf(result), startsOf(result)], [[`kseg restore ${inputs.join(" ")}`], []]);

  const undecided = await cluster(inputs.slice(0, 2));
  assert.deepEqual([undecided.quorum.canElect, undecided.steps.length], [null, 1]);
  assert.match(undecided.steps[0].action, /^Do not start any node yet.*inventory of node 3/);
});

test("a minority of controllers fetches the metadata log again", async (t) => {
  const result = await cluster(await kraftNodes(t, (nodes) => (nodes[2].metadata.isIntact = false)));
  assert.deepEqual(
    [commandsOf(result), startsOf(result)],
    [["kseg set-aside /disk3/__cluster_metadata-0 --to DIR"], ["Start nodes 1, 2, 3."]],
  );
});

test("topics are those of the metadata log with the highest epoch", async (t) => {
  const result = await cluster(
    await kraftNodes(t, (nodes) => {
      Object.assign(nodes[1].metadata, { leaderEpoch: 9, logEndOffset: 50 });
      nodes[1].metadata.topics[0].settings = { "retention.ms": "5" };
    }),
  );
  assert.deepEqual([result.quorum.best, result.topics[0].settings], [[2], { "retention.ms": "5" }]);
});

test("its metrics count the copies, and say nothing of a quorum that is not known", async (t) => {
  const metrics = async (status, inputs) =>
    parseMetrics((await ksegExits(status, ["cluster", ...inputs, "--format", "prometheus"])).stdout);
  const diverged = await metrics(1, nodesWith(t, OLDER, NEWER));
  assert.equal(diverged['kseg_cluster_findings_by_code{code="replica-diverged",severity="warning"}'], 1);
  assert.equal(diverged['kseg_cluster_partitions{good_copies="one"}'], 1);
  assert.deepEqual([diverged.kseg_cluster_diverged_replicas, diverged.kseg_cluster_quorum_can_elect], [1, undefined]);

  const harmed = await kraftNodes(t, ([first, second]) => {
    first.partitions = [];
    second.partitions[0].isDamaged = true;
  });
  const { kseg_cluster_missing_replicas, kseg_cluster_damaged_replicas } = await metrics(1, harmed);
  assert.deepEqual([kseg_cluster_missing_replicas, kseg_cluster_damaged_replicas], [1, 1]);

  const healthy = await kraftNodes(t);
  const [all, one] = [await metrics(0, healthy), await metrics(0, healthy.slice(0, 1))];
  assert.deepEqual([all['kseg_cluster_partitions{good_copies="several"}'], all.kseg_cluster_quorum_can_elect], [1, 1]);
  assert.deepEqual([one['kseg_cluster_partitions{good_copies="unknown"}'], one.kseg_cluster_unknown_nodes], [1, 2]);
  assert.equal((await ksegExits(0, ["cluster", ...healthy, "--quiet-on-success"])).stdout, "");
});
