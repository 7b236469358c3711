// A real migration from ZooKeeper to KRaft, with what kseg makes of the stopped broker at each stage.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { repair, verify } from "#src/index.js";
import { scratchDirectory } from "../support/logs.js";
import { settingsAt } from "../support/settings.js";
import { freePorts, QUIET_BROKER, Server, writeProperties } from "./support/broker.js";
import { consume, createTopics, produce } from "./support/clients.js";
import { runTool } from "./support/releases.js";

const RELEASE = "3.9.1";

test("ZooKeeper is told from KRaft at each stage of a migration, and a topic id is repaired on both sides", async (t) => {
  const servers = [];
  t.after(() => Promise.all(servers.map((server) => server.end("SIGKILL"))));
  const home = scratchDirectory(t);
  const at = (name) => path.join(home, name);
  const [zooKeeperPort, controllerPort, brokerPort] = await freePorts(3);
  const broker = { address: `127.0.0.1:${brokerPort}` };
  const brokerConfig = at("broker");
  const start = async (name, settings, pattern, mainClass = "kafka.Kafka") => {
    servers.push(new Server(RELEASE, mainClass, writeProperties(at(name), settings)));
    await servers.at(-1).awaitOutput(pattern);
    return servers.at(-1);
  };
  const runBroker = async (settings, use) => {
    const server = await start("broker", settings, /Kafka Server started|\[KafkaServer id=1\] started/);
    await use?.();
    await server.end("SIGTERM");
  };
  const servesAll = async () => assert.equal((await consume(broker, "users-0")).length, 7);
  const knowledge = async (options) => {
    const { node, topic } = await settingsAt(at("logs/users-0"), options);
    return [node.mode.kind, topic.isPolicyKnown];
  };
  const prediction = async (...paths) => {
    const { nodes, findings } = await verify(paths, { brokerConfig });
    return [nodes[0].nextStart, ...findings.map(({ code }) => code)];
  };

  const quorum = {
    "controller.quorum.voters": `9@127.0.0.1:${controllerPort}`,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
  };
  const zooKeeper = { "zookeeper.connect": `127.0.0.1:${zooKeeperPort}` };
  const migrating = { ...zooKeeper, "zookeeper.metadata.migration.enable": true };
  const common = { ...QUIET_BROKER, "log.dirs": at("logs"), listeners: `PLAINTEXT://${broker.address}` };
  const underZooKeeper = { ...common, ...zooKeeper, "broker.id": 1 };
  const underKRaft = { ...common, ...quorum, "node.id": 1, "process.roles": "broker" };
  const controller = {
    ...quorum,
    "node.id": 9,
    "process.roles": "controller",
    listeners: `CONTROLLER://127.0.0.1:${controllerPort}`,
    "log.dirs": at("controller-logs"),
  };

  const zooKeeperSettings = {
    dataDir: at("zookeeper-data"),
    clientPort: zooKeeperPort,
    clientPortAddress: "127.0.0.1",
    "admin.enableServer": false,
  };
  await start("zookeeper", zooKeeperSettings, /binding to port/, "org.apache.zookeeper.server.ZooKeeperServerMain");
  await runBroker(underZooKeeper, async () => {
    await createTopics(broker, [{ name: "users", config: { "cleanup.policy": "compact" } }]);
    await produce(broker, "users-0", Array(7).fill({ key: "k", value: "v" }));
  });
  assert.deepEqual(await knowledge(), ["unknown", false]);
  assert.deepEqual(await knowledge({ brokerConfig }), ["zookeeper", false]);
  const topicIdFile = at("logs/users-0/partition.metadata");
  fs.truncateSync(topicIdFile);
  assert.deepEqual(await prediction(at("logs")), ["refused", "topic-id-garbled"]);
  await repair(at("logs"), { brokerConfig, execute: true });
  await runBroker(underZooKeeper, servesAll);

  const [, clusterId] = /cluster\.id=(.*)/.exec(fs.readFileSync(at("logs/meta.properties"), "utf8"));
  const formatting = ["format", `--cluster-id=${clusterId}`, "-c", writeProperties(at("controller"), controller)];
  assert.equal(runTool(RELEASE, "kafka.tools.StorageTool", formatting).status, 0);
  const migrator = await start("controller", { ...controller, ...migrating }, /Kafka Server started/);
  await runBroker({ ...underZooKeeper, ...quorum, ...migrating }, async () => {
    await migrator.awaitOutput(/to DUAL_WRITE/);
    await servesAll();
  });
  // A rollback from here leaves just these files.
  assert.deepEqual(await knowledge(), ["zookeeper", false]);
  assert.deepEqual(await prediction(at("logs")), ["unknown", "metadata-log-stale"]);

  await runBroker(underKRaft, servesAll);
  assert.match(fs.readFileSync(at("logs/meta.properties"), "utf8"), /version=0/);
  assert.deepEqual(await knowledge(), ["kraft", true]);
  fs.truncateSync(at("logs/.kafka_cleanshutdown"));
  assert.deepEqual(await knowledge(), ["unknown", false]);

  await migrator.end("SIGTERM");
  await start("controller", controller, /Kafka Server started/);
  fs.truncateSync(topicIdFile);
  await repair(at("logs"), { execute: true });
  assert.deepEqual(await prediction(at("logs")), ["keeps-data"]);
  await runBroker(underKRaft, async () => {
    await servesAll();
    const { nodes } = await verify([at("logs"), at("controller-logs")]);
    assert.deepEqual(
      nodes.map(({ isRunning }) => isRunning),
      [true, true],
    );
  });
  fs.truncateSync(at("logs/.kafka_cleanshutdown"));
  assert.deepEqual(await knowledge(), ["kraft", true]);
});
