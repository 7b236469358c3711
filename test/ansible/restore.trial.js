// docs/ansible/restore.yml on three real nodes, with a local connection. It needs Ansible.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { topicSettings } from "../interop/support/clients.js";
import { IDS } from "../interop/support/cluster.js";
import { KSEG } from "../interop/support/kseg.js";
import { allDisks, assertBack, configsOf, loseMetadata, stoppedCluster } from "../interop/support/outage.js";
import { LATEST } from "../interop/support/releases.js";
import { treeOf } from "../support/logs.js";
import { play } from "./play.js";

test("the playbook plans a restore, and finishes it after a failure on one node", async (t) => {
  const site = await stoppedCluster(t, { version: LATEST, brokerIds: IDS });
  const { cluster, root, history } = site;
  loseMetadata(cluster, [1, 3]);
  const configs = await configsOf(cluster);
  const hosts = Object.fromEntries(IDS.map((id) => [`node${id}`, { kafka_config: configs[id - 1] }]));
  const vars = {
    ansible_connection: "local",
    kseg_program: KSEG,
    kseg_local_program: KSEG,
    kseg_folder: path.join(root, "plans"),
    kseg_arguments: ["--kafka-version", "4.4"],
  };
  const inventory = path.join(root, "hosts.json");
  fs.writeFileSync(inventory, JSON.stringify({ kafka_brokers: { hosts, vars } }));

  const before = allDisks(cluster).map(treeOf);
  const planned = await play("restore", inventory);
  assert.equal(planned.status, 0, planned.output);
  assert.match(planned.output, /Show the plan.*payments/s);
  assert.deepEqual(allDisks(cluster).map(treeOf), before);

  fs.rmSync(configs[2]);
  const failed = await play("restore", inventory, { kseg_execute: true });
  assert.notEqual(failed.status, 0, failed.output);
  await assert.rejects(cluster.start([1]), /did not start/);

  await configsOf(cluster);
  const finished = await play("restore", inventory, { kseg_execute: true });
  assert.equal(finished.status, 0, finished.output);
  await assertBack(site, async () => assert.deepEqual(await topicSettings(cluster, "orders"), history.settings.orders));
});
