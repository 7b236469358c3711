// A broker whose migration to KRaft was rolled back keeps a metadata log that no longer says what ZooKeeper does.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Broker, eventually, freePorts } from "../interop/support/broker.js";
import { configure, createTopics } from "../interop/support/clients.js";
import { trialDirectory } from "../interop/support/cluster.js";
import { runTool } from "../interop/support/releases.js";
import { filesOf } from "../support/logs.js";
import { run } from "./support/advice.js";
import { ALL, append, RELEASE, SMALL_SEGMENTS, served } from "./support/topics.js";

const CONTROLLER_ID = 100;

function deleteZnode(zooKeeper, znode) {
  const shell = runTool(RELEASE, "org.apache.zookeeper.ZooKeeperMain", ["-server", zooKeeper, "deleteall", znode]);
  assert.equal(shell.status, 0, shell.stdout + shell.stderr);
}

/** Migrates as far as a controller that writes to ZooKeeper too, and goes back as Kafka's manual says to. */
async function migrateAndRollBack(t, broker, metadataDirectory) {
  const address = `127.0.0.1:${(await freePorts(1))[0]}`;
  const zooKeeper = broker.properties["zookeeper.connect"];
  const migration = {
    "zookeeper.metadata.migration.enable": true,
    "zookeeper.connect": zooKeeper,
    "controller.quorum.voters": `${CONTROLLER_ID}@${address}`,
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
  };
  const controller = new Broker(RELEASE, metadataDirectory, {
    ...migration,
    "node.id": CONTROLLER_ID,
    "process.roles": "controller",
    listeners: `CONTROLLER://${address}`,
    "advertised.listeners": undefined,
  });
  t.after(() => controller.dispose());
  [, controller.clusterId] = /cluster\.id=(.*)/.exec(
    fs.readFileSync(path.join(broker.logDirectory, "meta.properties")),
  );
  await Promise.all([broker.stop(), controller.start()]);

  const { settings } = broker;
  broker.settings = { ...settings, ...migration };
  await broker.start();
  const logs = () => filesOf(path.join(broker.logDirectory, "__cluster_metadata-0"));
  await eventually("the migration", () => /to DUAL_WRITE/.test(controller.output));
  await eventually("the broker's copy", () => logs().some((file) => fs.readFileSync(file).includes("cleanup.policy")));

  await broker.stop();
  await controller.stop();
  for (const znode of ["/controller", "/migration"]) deleteZnode(zooKeeper, znode);
  broker.settings = settings;
  await broker.start();
}

const skip = !RELEASE.startsWith("3.") && "only Kafka 3 migrates";

test("compact does not trust the metadata log of a migration that was rolled back", { skip }, async (t) => {
  const root = trialDirectory();
  const broker = new Broker(RELEASE, path.join(root, "logs"), { "controlled.shutdown.enable": false });
  t.after(() => broker.dispose());
  broker.usesZooKeeper = true;
  await broker.start();
  await createTopics(broker, [{ name: "events", config: { ...SMALL_SEGMENTS, "cleanup.policy": "compact" } }]);
  await migrateAndRollBack(t, broker, path.join(root, "controller"));
  assert.deepEqual(await served(broker, "events-0"), []);
  await configure(broker, { topic: "events" }, { "cleanup.policy": "delete" });
  await append(broker, "events-0");
  await broker.stop();

  const runs = [[], ["--broker-config", broker.configFile]].map((flags) =>
    run(["compact", broker.logDirectory, ...flags, "--execute"]),
  );
  await broker.start();
  assert.deepEqual(await served(broker, "events-0"), ALL);
  for (const { status, text } of runs) {
    assert.equal(status, 0, text);
    assert.match(text, /ZooKeeper/);
  }
});
