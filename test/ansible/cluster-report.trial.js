// docs/ansible/cluster-report.yml on three nodes' directories, with a local connection. It needs Ansible.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { KSEG } from "../interop/support/kseg.js";
import { scratchDirectory } from "../support/logs.js";
import { writeNode } from "../support/nodes.js";
import { play } from "./play.js";

test("the playbook collects inventories and reports on those that it got", async (t) => {
  const root = scratchDirectory(t);
  const configOf = (id) => path.join(root, `node${id}.properties`);
  for (const id of [1, 2, 3]) {
    const logs = writeNode(path.join(root, `node${id}`), id, { "orders-0": { end: 100 } });
    fs.writeFileSync(configOf(id), `broker.id=${id}\nlog.dirs=${logs}\nzookeeper.connect=127.0.0.1:2181\n`);
  }
  const hosts = Object.fromEntries([1, 2, 3].map((id) => [`node${id}`, { kafka_config: configOf(id) }]));
  const vars = {
    ansible_connection: "local",
    kseg_program: KSEG,
    kseg_local_program: KSEG,
    kseg_inventories: path.join(root, "inventories"),
  };
  const inventory = path.join(root, "hosts.json");
  fs.writeFileSync(inventory, JSON.stringify({ kafka_brokers: { hosts, vars } }));

  const healthy = await play("cluster-report", inventory);
  assert.equal(healthy.status, 0, healthy.output);
  assert.match(healthy.output, /3 nodes, 1 topic.*Nothing is wrong/s);

  fs.rmSync(configOf(1));
  fs.rmSync(path.join(root, "node3/orders-0"), { recursive: true });
  const troubled = await play("cluster-report", inventory);
  assert.notEqual(troubled.status, 0, troubled.output);
  assert.match(troubled.output, /2 nodes, 1 topic.*replica-missing.*Start node 2\./s);
});
