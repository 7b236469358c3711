// Quorums other than a static one of nodes that are also brokers.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { CLUSTER_ID } from "../interop/support/broker.js";
import { featureLevels } from "../interop/support/clients.js";
import { IDS, trialDirectory } from "../interop/support/cluster.js";
import {
  assertBack,
  loseMetadata,
  openCluster,
  restoreAtOnce,
  restoreByPlan,
  writeHistory,
} from "../interop/support/outage.js";
import { runTool } from "../interop/support/releases.js";
import { RELEASES } from "./support/accidents.js";

async function stoppedSite(t, version, layout) {
  const root = trialDirectory();
  const cluster = await openCluster(t, version, root, layout);
  return { root, cluster, history: await writeHistory(cluster, root) };
}

for (const version of RELEASES) {
  test(`${version}: a dynamic quorum loses two metadata logs, and later all three`, async (t) => {
    const site = await stoppedSite(t, version, { brokerIds: IDS, isDynamic: true });
    const { cluster } = site;
    const addresses = cluster.node(1).settings["controller.quorum.bootstrap.servers"].split(",");
    const voters = addresses.map((address, slot) => `${slot + 1}@${address}`);
    const assertVoters = (report) =>
      assert.deepEqual(
        report.voters.map(({ id, host, port }) => `${id}@${host}:${port}`),
        voters,
      );

    loseMetadata(cluster, [2, 3]);
    assertVoters(await restoreByPlan(site));
    await assertBack(site);

    loseMetadata(cluster);
    const flags = voters.flatMap((voter) => ["--voter", voter]);
    assertVoters(await restoreAtOnce(site, flags));
    await assertBack(site, async () => assert.equal((await featureLevels(cluster))["kraft.version"], 1));
  });

  test(`${version}: a controller apart from its brokers loses its disk, and later every metadata log is lost`, async (t) => {
    const site = await stoppedSite(t, version, { brokerIds: [1, 2], controllerIds: [3] });
    const { cluster } = site;
    fs.rmSync(cluster.disks(3)[0], { recursive: true });
    const formatting = ["format", `--cluster-id=${CLUSTER_ID}`, "-c", cluster.node(3).configFile];
    assert.equal(runTool(version, "kafka.tools.StorageTool", formatting).status, 0);
    const { state, remains } = await restoreByPlan(site);
    assert.deepEqual([state, remains.node], ["copy-survives", 1]);
    await assertBack(site);

    loseMetadata(cluster);
    assert.equal((await restoreAtOnce(site)).state, "no-metadata");
    await assertBack(site);
  });
}
