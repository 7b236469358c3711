// Each state that `restore` cures, on each release, with one node and with three. Three nodes go by a saved plan.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { topicSettings } from "../interop/support/clients.js";
import { IDS } from "../interop/support/cluster.js";
import { kseg } from "../interop/support/kseg.js";
import {
  assertBack,
  assertRestoreIsAdvised,
  configsOf,
  loseMetadata,
  METADATA,
  restoreArguments,
  restoreAtOnce,
  restoreByPlan,
  stoppedCluster,
} from "../interop/support/outage.js";
import { deleteTopics, RELEASES, startEmpty } from "./support/accidents.js";

for (const version of RELEASES) {
  for (const brokerIds of [[1], IDS]) {
    const isAlone = brokerIds.length === 1;
    const restore = isAlone ? restoreAtOnce : restoreByPlan;
    const trial = (title, body, writtenBy) =>
      test(`${version}, ${isAlone ? "one node" : "three nodes"}: ${title}`, async (t) =>
        body(await stoppedCluster(t, { version, writtenBy, brokerIds })));

    trial("only an old copy of the metadata log survives", async (site) => {
      const { cluster, root, history } = site;
      loseMetadata(cluster, isAlone ? [1] : [1, 2]);
      if (isAlone) fs.renameSync(path.join(root, "older"), path.join(cluster.disks(1)[0], METADATA));
      await assertRestoreIsAdvised(cluster);
      const { state, warnings } = await restore(site);
      assert.equal(state, "copy-survives");
      assert.match(warnings.join("\n"), /too old to know/);
      await assertBack(site, async () => {
        const keepsAll = { "cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1" };
        for (const topic of ["orders", "accounts"]) {
          const { "unclean.leader.election.enable": _, ...settings } = await topicSettings(cluster, topic);
          assert.deepEqual(settings, { ...history.settings[topic], ...keepsAll });
        }
      });
    });

    trial("no metadata log survives", async (site) => {
      loseMetadata(site.cluster);
      await assertRestoreIsAdvised(site.cluster);
      assert.equal((await restore(site)).state, "no-metadata");
      await assertBack(site);
    });

    for (const writtenBy of ["2.1.1", "2.8.2"]) {
      const body = async (site) => {
        const [config] = await configsOf(site.cluster);
        assert.match(kseg(["verify", "--broker-config", config], 1).stdout, /kseg restore /);
        assert.equal((await restore(site)).state, "zookeeper");
        await assertBack(site);
      };
      trial(`the ZooKeeper of ${writtenBy} is lost`, body, writtenBy);
    }

    trial("a start has set every partition aside, and clients have used the empty cluster", async (site) => {
      await startEmpty(site, { isUsed: true });
      await assertRestoreIsAdvised(site.cluster);
      const undecided = kseg([...(await restoreArguments(site)), "--execute"], 3);
      assert.match(undecided.stdout + undecided.stderr, /--generation/);
      const { state, warnings } = await restore(site, ["--generation", "old"]);
      assert.equal(state, "set-aside");
      assert.match(warnings.join("\n"), /served again: trimmed-0 before offset 2/);
      await assertBack(site);
    });

    trial("one topic was deleted, and another was created again", async (site) => {
      await deleteTopics(site);
      await assertRestoreIsAdvised(site.cluster, 0);
      const report = await restore(site, ["--topic", "trimmed", "--topic", "payments"]);
      assert.equal(report.state, "old-topic");
      await assertBack(site, async () =>
        assert.deepEqual(await topicSettings(site.cluster, "orders"), site.history.settings.orders),
      );
    });
  }
}
