// A broker with two disks, of which only the first has the metadata log.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { encodePartitionMetadata } from "#src/index.js";
import { DirectoryLock } from "#src/io/lock.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { topicId } from "../cluster/metadata.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { fullDisk } from "../support/dated-logs.js";
import { copyFixture, manifest } from "../support/fixtures.js";
import { editFile, filesOf, treeOf } from "../support/logs.js";

const FIXTURE = "kafka-4.4.0";
const NOW = ["--now", manifest(FIXTURE).now];
const ON_SECOND = ["accounts-0", "orders-0", "append-time-0"];

function twoDisks(t) {
  const first = copyFixture(t, FIXTURE);
  const second = path.join(first, "..", "second");
  fs.mkdirSync(second);
  for (const name of fs.readdirSync(first)) {
    const [from, to] = [path.join(first, name), path.join(second, name)];
    if (ON_SECOND.includes(name)) fs.renameSync(from, to);
    else if (fs.statSync(from).isFile()) fs.copyFileSync(from, to);
  }
  return [first, second];
}

const byName = (partitions, pick) =>
  Object.fromEntries(partitions.map((partition) => [path.basename(partition.directory), pick(partition)]));

for (const command of [["compact"], ["retain", "--retention-bytes", "1KiB"], ["recompress", "--codec", "topic"]]) {
  test(`${command[0]} does on two disks what it does on one`, async (t) => {
    const resultOn = async (paths) => {
      const { partitions } = await ksegJson([...command, ...paths, ...NOW, "--execute"]);
      return byName(partitions, ({ outcome, reason, after, details }) => [outcome, reason?.code, after, details]);
    };
    assert.deepEqual(await resultOn(twoDisks(t).reverse()), await resultOn([copyFixture(t, FIXTURE)]));
  });
}

test("the metadata log serves the broker's other disks, and no other broker's", async (t) => {
  const disks = twoDisks(t);
  const policyOn = async (paths) => byName((await ksegJson(["stats", ...paths])).partitions, ({ policy }) => policy);
  assert.equal((await policyOn(disks))["accounts-0"], "compact");
  assert.equal((await policyOn([disks[1]]))["accounts-0"], null);

  const idFile = path.join(disks[1], "orders-0", "partition.metadata");
  fs.writeFileSync(idFile, encodePartitionMetadata({ topicId: topicId(9) }));
  const { findings } = await ksegJson(["verify", ...disks, "--topic", "orders", "--partition", 0], 1);
  assert.ok(findings.some(({ file }) => file === idFile));

  editFile(path.join(disks[1], "meta.properties"), (bytes) => Buffer.from(`${bytes}cluster.id=another\n`));
  assert.equal((await policyOn(disks))["accounts-0"], null);
});

test("a disk without the metadata log says what is missing, and makes up no setting", async (t) => {
  const [first, second] = twoDisks(t);
  const reasonOf = async (...request) => (await ksegJson(request)).partitions[0].reason;
  assert.match((await reasonOf("compact", second)).remedy, /--metadata-dir/);
  assert.match((await reasonOf("recompress", second, "--codec", "topic")).problem, /no compression.type is known/);
  const { partitions } = await ksegJson(["compact", second, "--metadata-dir", first, "--topic", "accounts"]);
  assert.equal(partitions[0].outcome, "planned");
});

test("groups are found on any disk, also for what --free costs them", async (t) => {
  const disks = twoDisks(t);
  assert.deepEqual(
    await ksegJson(["groups", ...disks.toReversed()]),
    await ksegJson(["groups", copyFixture(t, FIXTURE)]),
  );

  await ksegExits(2, ["groups", disks[0], copyFixture(t, FIXTURE)]);

  const closed = filesOf(path.join(disks[1], "orders-0")).slice(0, -1);
  const closedBytes = closed.reduce((sum, file) => sum + fs.statSync(file).size, 0);
  const request = ["retain", ...disks, "--free", closedBytes, "--topic", "orders", "--partition", 0];
  assert.match((await ksegExits(2, request)).stderr, /shares a file system/);
  const { partitions } = await ksegJson(request, 0, { disk: fullDisk(disks[1], disks[0]) });
  assert.ok(partitions[0].details.unread.some(({ group }) => group === "billing"));
});

test("nothing changes unless every directory can be taken, and one backup serves them all", async (t) => {
  const disks = twoDisks(t);
  const before = disks.map(treeOf);
  const lock = new DirectoryLock(nodeDisk, disks[1]);
  lock.takeExclusive();
  await ksegExits(3, ["compact", ...disks, "--execute"]);
  lock.release();
  const aside = path.join(disks[0], "..", "aside");
  await ksegExits(2, ["compact", ...disks, "--output", aside]);
  await ksegExits(2, ["compact", ...disks, "--topic", "nowhere", "--execute"]);
  assert.deepEqual(disks.map(treeOf), before);

  const segmentsIn = (tree) => Object.entries(tree).filter(([name]) => name.endsWith(".log"));
  await ksegExits(0, ["compact", ...disks, `${disks[0]}/`, "--execute", "--backup", aside]);
  for (const [slot, disk] of disks.entries()) assert.notDeepEqual(segmentsIn(treeOf(disk)), segmentsIn(before[slot]));
  await ksegExits(0, ["undo", aside, "--execute"]);
  assert.deepEqual(disks.map(treeOf).map(segmentsIn), before.map(segmentsIn));
});
