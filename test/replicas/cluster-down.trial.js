// The whole cluster is down and its replicas disagree. An operator takes inventories and does what `cluster` says.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { writeProperties } from "../interop/support/broker.js";
import { consume, openProducer } from "../interop/support/clients.js";
import { Cluster, IDS, trialDirectory } from "../interop/support/cluster.js";
import { scan } from "../interop/support/library.js";
import { runScript } from "../interop/support/operator.js";
import { run, runLine } from "./support/advice.js";
import { append, assertAfterLeading, RELEASE, range, writeTopic } from "./support/topics.js";

const NEWER = range(0, 5).map((serial) => ({ key: "newer", value: `newer-${serial}` }));

/** Node 1 gets 95 records that node 2 never sees. Node 2 then leads uncleanly, and gets 5 others. */
async function diverge(cluster, name) {
  await cluster.stop([2]);
  await append(cluster, name, 95);
  await cluster.stop([1]);
  await cluster.start([2]);
  await cluster.until("no leader", name, ({ leader }) => leader === null);
  await cluster.electUncleanly(name);
  await cluster.until("node 2 to lead", name, ({ leader }) => leader === 2);
  const producer = await openProducer(cluster, { acks: "all" });
  assert.deepEqual(await producer.send(name, NEWER), range(95, 100));
  await producer.close();
}

function examine(cluster, root) {
  const files = IDS.map((id) => {
    const settings = writeProperties(path.join(root, `node${id}.properties`), cluster.node(id).properties);
    const { status, stdout, text } = run(["inventory", "--broker-config", settings]);
    assert.equal(status, 0, text);
    assert.doesNotMatch(stdout, /key-\d|value-\d|newer/);
    fs.writeFileSync(path.join(root, `node${id}.json`), stdout);
    return path.join(root, `node${id}.json`);
  });
  return { ...JSON.parse(run(["cluster", ...files, "--json"]).stdout), printed: run(["cluster", ...files]) };
}

test(`a cluster of Kafka ${RELEASE} keeps the copies that kseg calls best`, async (t) => {
  const root = trialDirectory();
  const cluster = await Cluster.start(t, RELEASE, root, { lastToStop: 3 });
  const [parted, gone, lonely] = await Promise.all([
    writeTopic(cluster, "parted", {}, [1, 2]),
    writeTopic(cluster, "gone"),
    writeTopic(cluster, "lonely", {}, [2, 3, 1]),
  ]);
  await diverge(cluster, parted);
  await cluster.stop([2, 3]);
  // Node 3 stopped last, so the controller trusts its replica most.
  fs.rmSync(cluster.directoryOf(3, gone), { recursive: true });
  // An unclean election would take node 2's empty replica, the first in the assignment.
  for (const id of [2, 3]) fs.rmSync(cluster.directoryOf(id, lonely), { recursive: true });
  const disk = cluster.disks(2)[1];
  fs.renameSync(disk, `${disk}.unmounted`);
  fs.mkdirSync(disk);

  const unmounted = examine(cluster, root);
  t.diagnostic(unmounted.printed.stdout);
  assert.equal(unmounted.printed.status, 1);
  assert.deepEqual(
    unmounted.nodes.filter(({ nextStart }) => nextStart === "refused").map(({ id }) => id),
    [2],
  );
  assert.equal(unmounted.steps[0].node, 2);
  assert.ok(unmounted.steps[0].action.startsWith(`Mount the disk of ${disk}.`));

  fs.renameSync(`${disk}.unmounted`, disk);
  const { quorum, topics, partitions, steps, printed } = examine(cluster, root);
  t.diagnostic(printed.stdout);
  assert.equal(quorum.canElect, true);
  assert.deepEqual(
    partitions.map(({ best, replicas }) => [best, replicas.map((one) => [one.node, one.logEndOffset, one.divergesAt])]),
    [
      [
        [1, 2],
        [
          [1, 95, null],
          [2, 95, null],
        ],
      ],
      [[1], [[1, 95, null]]],
      [
        [2],
        [
          [1, 190, 95],
          [2, 100, null],
        ],
      ],
    ],
  );
  assert.deepEqual(
    topics.map(({ partitions: [{ losses }] }) => losses),
    [
      [{ node: 3, firstOffset: 0, lastOffset: 94, committedCount: 95 }],
      [2, 3].map((node) => ({ node, firstOffset: 0, lastOffset: 94, committedCount: 95 })),
      [{ node: 1, firstOffset: 95, lastOffset: 99, committedCount: 5 }],
    ],
  );

  for (const { action, commands } of steps) {
    if (action.startsWith("Start ")) await cluster.start(action.match(/\d+/g).map(Number));
    for (const command of commands) {
      if (!command.startsWith("kafka-")) {
        assert.equal(runLine(`cd ${root} && ${command}`).status, 0, command);
        continue;
      }
      const { leader } = await cluster.until("the stopped node to be fenced", gone, (state) => state.leader !== 3);
      if (command.includes("unclean") && leader !== null) continue;
      runScript(
        { version: RELEASE, address: cluster.address },
        command.replace("HOST:PORT", cluster.address).split(" "),
      );
    }
  }

  const saved = fs.readFileSync(path.join(root, "parted-0.node1.jsonl"), "utf8").trim().split("\n");
  assert.deepEqual(
    saved.map((line) => JSON.parse(line).offset),
    range(95, 190),
  );
  await Promise.all([assertAfterLeading(cluster, 3, gone), assertAfterLeading(cluster, 2, lonely)]);
  await cluster.lead(1, parted);
  const newer = (records) => records.slice(95).map(({ key, value }) => ({ key, value }));
  assert.deepEqual(newer(await consume(cluster, parted)), NEWER);
  for (const id of [1, 2]) assert.deepEqual(newer((await scan(cluster.directoryOf(id, parted))).records), NEWER);
});
