// Cutting the tail of one replica while the whole cluster is stopped. Its node stopped last, which is the worst case:
// the controller counts that replica as the best, and the others cut themselves to match a leader.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { split } from "../interop/support/clients.js";
import { Cluster, IDS, trialDirectory } from "../interop/support/cluster.js";
import { runScript } from "../interop/support/operator.js";
import { filesOf } from "../support/logs.js";
import { carryOut, followVerify, run } from "./support/advice.js";
import { SharedOutages } from "./support/outage.js";
import { assertAfterLeading, damageBatch, RELEASE, range, writeTopic } from "./support/topics.js";

const NODE = 3;
const OTHERS = [1, 2];

/** Each leaves a replica with fewer records than it had acknowledged, and gives the text of kseg's plan. */
const CUTS = {
  "verify's advice for a flipped bit"(directory, elsewhere, configFile) {
    damageBatch(directory, 35);
    return followVerify([directory, "--broker-config", configFile], elsewhere);
  },
  "truncate --after": (directory) => carryOut(run(["truncate", directory, "--after", 19])),
  "set-aside": (directory, elsewhere) => carryOut(run(["set-aside", directory, "--to", elsewhere])),
  "repair of a log whose last segment is gone"(directory) {
    for (const file of filesOf(directory, "").filter((name) => /0090\.\w+$/.test(name))) fs.rmSync(file);
    return carryOut(run(["repair", directory]));
  },
};

/** What a plan says to do once the others run. */
async function electAnotherLeader(cluster, name, plan) {
  const { leader } = await cluster.until("the stopped node to be fenced", name, (state) => state.leader !== NODE);
  const [command] = /kafka-leader-election\.sh --election-type \w+/.exec(plan) ?? [];
  if (leader !== null || command === undefined) return;
  const { address } = cluster;
  const where = ["--bootstrap-server", address, "--topic", split(name).topic, "--partition", "0"];
  runScript({ version: RELEASE, address }, [...command.split(" "), ...where]);
  await cluster.until("another leader", name, (state) => OTHERS.includes(state.leader));
}

test(`all three nodes of Kafka ${RELEASE} are stopped`, async (t) => {
  const root = trialDirectory();
  const cluster = await Cluster.start(t, RELEASE, root, { lastToStop: NODE });
  const cut = (change, name) =>
    change(cluster.directoryOf(NODE, name), path.join(root, name), cluster.node(NODE).configFile);

  await t.test("and started in the order that the plan gives", { concurrency: true }, async (t) => {
    const plans = new Map();
    const outages = new SharedOutages({
      stop: () => cluster.stop(IDS),
      async start() {
        await cluster.start(OTHERS);
        for (const [name, plan] of plans) await electAnotherLeader(cluster, name, plan);
        await cluster.start([NODE]);
      },
    });

    await Promise.all([
      ...Object.entries(CUTS).map(([title, change], slot) =>
        outages.test(t, `${title} loses nothing`, async (whileStopped) => {
          const name = await writeTopic(cluster, `ordered${slot}`);
          await whileStopped(() => plans.set(name, cut(change, name)));
          await assertAfterLeading(cluster, NODE, name);
          assert.match(plans.get(name), /[Ss]tart the other/);
        }),
      ),

      outages.test(
        t,
        "truncate --after lasts when it is run on every replica, as its plan says",
        async (whileStopped) => {
          const name = await writeTopic(cluster, "everywhere");
          const [plan] = await whileStopped(() =>
            IDS.map((id) => CUTS["truncate --after"](cluster.directoryOf(id, name))),
          );
          await assertAfterLeading(cluster, NODE, name, { serves: range(0, 20), othersHold: range(0, 20) });
          assert.match(plan, /every replica/);
        },
      ),
    ]);
  });

  // The marker speaks for a whole node, so each of these needs a start of its own.
  const skip = RELEASE.startsWith("3.") && "controllers before 4.0 ignore the clean-shutdown marker";
  for (const [slot, [title, change]] of Object.entries(CUTS).entries()) {
    await t.test(`and started in the wrong order: after ${title} the node is not elected`, { skip }, async () => {
      const name = await writeTopic(cluster, `claim${slot}`, { "min.insync.replicas": 2 });
      await cluster.stop(IDS);
      try {
        cut(change, name);
      } finally {
        // Node 1 left the in-sync set first, so only the cut replica could lead until node 2 is back.
        await cluster.start([1, NODE]);
        await cluster.start([2]);
      }
      await assertAfterLeading(cluster, NODE, name);
    });
  }
});
