// What verify predicts of a node's next start, held against real brokers. `npm run trial:start-up` tries more seeds.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { logDirectories, repair, setAside, verify } from "#src/index.js";
import { filesOf } from "../support/logs.js";
import { CHANGES } from "./support/node-changes.js";
import { LATEST } from "./support/releases.js";
import { observeStart, predictStart, runTrial, stoppedNode } from "./support/start-up.js";

const workshop = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-start-up-"));
after(() => fs.rmSync(workshop, { recursive: true }));

for (const seed of [1, 2, 3, 4, 5]) {
  test(`the broker does what verify predicts, after the changes of seed ${seed}`, async () => {
    const trial = await runTrial(workshop, LATEST, seed);
    assert.equal(trial.observed.outcome, trial.predicted.outcome, JSON.stringify(trial));
  });
}

test("a migrated broker with a separate metadata directory and an empty partition.metadata is repaired without loss", async () => {
  const node = await stoppedNode(workshop, LATEST, true);
  CHANGES["go back to version 0"](node);
  const [partition] = node.disks.flatMap((disk) => filesOf(disk, "users-0"));
  fs.truncateSync(path.join(partition, "partition.metadata"));
  assert.deepEqual(await predictStart(node), { outcome: "refused", kinds: ["topic-id-garbled"] });

  const brokerConfig = node.configure();
  await repair(await logDirectories(brokerConfig), { brokerConfig, execute: true });
  assert.deepEqual(await predictStart(node), { outcome: "keeps-data", kinds: [] });
  assert.deepEqual(await observeStart(LATEST, node), { outcome: "keeps-data" });
});

test("the cures that verify names bring a node back with all its data", async () => {
  const node = await stoppedNode(workshop, LATEST, false);
  const [first, second] = node.disks;
  const [partition] = node.disks.flatMap((disk) => filesOf(disk, "orders-2"));
  const copy = path.join(partition.startsWith(first) ? second : first, "orders-2");
  fs.cpSync(partition, copy, { recursive: true });
  fs.truncateSync(filesOf(copy)[0]);
  fs.truncateSync(path.join(first, "__cluster_metadata-0", "quorum-state"));
  fs.rmSync(path.join(second, "meta.properties"));

  const brokerConfig = node.configure();
  const { findings } = await verify(node.disks, { brokerConfig });
  const toSetAside = findings.filter(({ command }) => command?.startsWith("kseg set-aside")).map(({ file }) => file);
  await setAside(toSetAside, { to: path.join(first, "..", "aside"), execute: true });
  const { problem } = findings.find(({ code }) => code === "meta-properties-missing");
  const identity = fs.readFileSync(path.join(first, "meta.properties"), "utf8");
  fs.writeFileSync(path.join(second, "meta.properties"), identity.replace(/(?<=directory\.id=).*/, problem.slice(-22)));
  assert.deepEqual(await predictStart(node), { outcome: "keeps-data", kinds: [] });
  assert.deepEqual(await observeStart(LATEST, node), { outcome: "keeps-data" });
});
