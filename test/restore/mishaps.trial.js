// A restore that is refused, stopped or taken back, or that meets missing or damaged partitions.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { IDS } from "../interop/support/cluster.js";
import { KSEG, kseg } from "../interop/support/kseg.js";
import {
  allDisks,
  assertBack,
  loseMetadata,
  restoreArguments,
  restoreAtOnce,
  stopAll,
  stoppedCluster,
} from "../interop/support/outage.js";
import { LATEST } from "../interop/support/releases.js";
import { treeOf } from "../support/logs.js";
import { losePage, RELEASES, startEmpty } from "./support/accidents.js";

const KILLER = new URL("support/kill-at-rename.js", import.meta.url).href;

/** A lock file means nothing once its holder is gone. */
const filesOn = (cluster) => allDisks(cluster).map((disk) => ({ ...treeOf(disk), ".lock": undefined }));

/** Quicker, where indexes are padded. A broker ignores a file that was never renamed into place. */
const namesAndTimesOn = (cluster) =>
  allDisks(cluster)
    .flatMap((disk) => fs.readdirSync(disk, { recursive: true }).map((name) => path.join(disk, name)))
    .filter((file) => !/\.(lock|tmp)$/.test(file))
    .map((file) => `${file} ${fs.statSync(file).mtimeMs}`)
    .join("\n");

for (const version of RELEASES) {
  test(`${version}: a node whose restore was killed refuses to start, until a run finishes`, async (t) => {
    const site = await stoppedCluster(t, { version, brokerIds: [1] });
    const { cluster } = site;
    await startEmpty(site, { isUsed: false });
    const untouched = namesAndTimesOn(cluster);
    const command = ["--import", KILLER, KSEG, ...(await restoreArguments(site)), "--execute"];
    let refusalCount = 0;
    for (let renames = 1; ; renames++) {
      const run = spawnSync(process.execPath, command, { env: { ...process.env, KILL_AT_RENAME: renames } });
      if (run.status === 0) break;
      assert.equal(run.signal, "SIGKILL", `${run.stdout}${run.stderr}`);
      const before = namesAndTimesOn(cluster);
      if (before === untouched) continue;
      const failure = await cluster.start([1]).catch((error) => error);
      // Only the backup was left to finish. The check below fails if it was more.
      if (!failure) await stopAll(cluster);
      if (!failure) break;
      assert.match(failure.message, /did not start/);
      assert.equal(namesAndTimesOn(cluster), before, "the refused start changes nothing");
      refusalCount++;
    }
    t.diagnostic(`${refusalCount} starts were refused`);
    assert.ok(refusalCount >= 3);
    await assertBack(site);
  });
}

test("undo gives the data of 2.1.1 back as it was, and a second restore works", async (t) => {
  const site = await stoppedCluster(t, { version: LATEST, writtenBy: "2.1.1", brokerIds: [1] });
  const before = filesOn(site.cluster);
  const { nodes } = await restoreAtOnce(site);
  assert.notDeepEqual(filesOn(site.cluster), before);
  kseg(["undo", nodes[0].backup, "--execute"]);
  assert.deepEqual(filesOn(site.cluster), before);

  const [{ backup }] = (await restoreAtOnce(site)).nodes;
  await assertBack(site);
  const restored = filesOn(site.cluster);
  kseg(["undo", backup, "--execute"], 3);
  assert.deepEqual(filesOn(site.cluster), restored, "undo is refused once the node has run");
});

test("a healthy cluster is refused, and a partition that no node holds comes back empty only on request", async (t) => {
  const site = await stoppedCluster(t, { version: LATEST, brokerIds: IDS });
  const { cluster, history } = site;
  const assertRefused = async (pattern) => {
    const { stdout, stderr } = kseg([...(await restoreArguments(site)), "--execute"], 3);
    assert.match(stdout + stderr, pattern);
  };
  await assertRefused(/healthy/);

  loseMetadata(cluster);
  for (const id of IDS) fs.rmSync(cluster.directoryOf(id, "orders-1"), { recursive: true });
  const before = filesOn(cluster);
  await assertRefused(/orders-1.*--allow-empty/s);
  assert.deepEqual(filesOn(cluster), before);

  await restoreAtOnce(site, ["--allow-empty", "orders-1"]);
  history.partitions["orders-1"].records = [];
  await assertBack(site, () => assertRefused(/running/));
});

test("a copy that its node will truncate at start-up does not lead", async (t) => {
  const site = await stoppedCluster(t, { version: LATEST, brokerIds: IDS });
  loseMetadata(site.cluster);
  losePage(site, [1, 3]);
  const { topics } = await restoreAtOnce(site);
  assert.deepEqual(topics.find(({ name }) => name === "long").partitions[0].isr, [2]);
  await assertBack(site);
});
