// Changes a stopped two-disk node by a seed, and holds verify's prediction against what the real broker then does.
import fs from "node:fs";
import path from "node:path";
import { logDirectories, verify } from "#src/index.js";
import { seededRandom } from "../../support/random.js";
import { CLUSTER_ID, freePorts, QUIET_BROKER, Server, writeProperties } from "./broker.js";
import { consume, createTopics, deleteRecords, produce } from "./clients.js";
import { CHANGES } from "./node-changes.js";
import { runTool } from "./releases.js";

const STARTED = /Kafka Server started/;
const TOPICS = [
  { name: "orders", partitions: 3 },
  { name: "users", partitions: 1 },
];
const PARTITIONS = ["orders-0", "orders-1", "orders-2", "users-0"];
const RECORD_COUNT = 20;
/** The first records of `orders-1` are deleted. */
const logStartOf = (partition) => (partition === "orders-1" ? 5 : 0);

async function nodeIn(home, hasMetadataDisk) {
  const [port, controllerPort] = await freePorts(2);
  const disks = ["disk-a", "disk-b"].map((name) => path.join(home, name));
  const metadataHome = hasMetadataDisk ? path.join(home, "metadata") : disks[0];
  const settings = {
    ...QUIET_BROKER,
    "node.id": 1,
    "process.roles": "broker,controller",
    listeners: `PLAINTEXT://127.0.0.1:${port},CONTROLLER://127.0.0.1:${controllerPort}`,
    "advertised.listeners": `PLAINTEXT://127.0.0.1:${port}`,
    "controller.listener.names": "CONTROLLER",
    "controller.quorum.voters": `1@127.0.0.1:${controllerPort}`,
    "broker.heartbeat.interval.ms": 300,
    "broker.session.timeout.ms": 4000,
    "log.dirs": disks.join(),
    ...(hasMetadataDisk && { "metadata.log.dir": metadataHome }),
  };
  const configure = () => writeProperties(path.join(home, "server.properties"), settings);
  return { address: `127.0.0.1:${port}`, disks, metadataHome, settings, configure };
}

/** A node that has been written to and stopped in good order. It is made once in `workshop`. */
async function pristineHome(workshop, version, hasMetadataDisk) {
  const home = path.join(workshop, `${version}-${hasMetadataDisk ? "three" : "two"}-directories`);
  if (fs.existsSync(home)) return home;
  const aside = fs.mkdtempSync(`${home}-`);
  const node = await nodeIn(aside, hasMetadataDisk);
  const run = runTool(version, "kafka.tools.StorageTool", ["format", "-t", CLUSTER_ID, "-c", node.configure()]);
  if (run.status !== 0) throw new Error(`could not format ${aside}: ${run.stdout}${run.stderr}`);
  const server = new Server(version, "kafka.Kafka", node.configure());
  await server.awaitOutput(STARTED);
  await createTopics(node, TOPICS);
  for (const partition of PARTITIONS) await produce(node, partition, Array(RECORD_COUNT).fill({ value: partition }));
  await deleteRecords(node, "orders-1", logStartOf("orders-1"));
  await server.end("SIGTERM");
  fs.renameSync(aside, home);
  return home;
}

/** A fresh copy of the pristine node, in place of the last one. */
export async function stoppedNode(workshop, version, hasMetadataDisk) {
  const home = path.join(workshop, "node");
  fs.rmSync(home, { recursive: true, force: true });
  fs.cpSync(await pristineHome(workshop, version, hasMetadataDisk), home, { recursive: true });
  return nodeIn(home, hasMetadataDisk);
}

/** Starts the broker and reads every partition. One that exits, or is not up after two minutes, has refused. */
export async function observeStart(version, node) {
  const server = new Server(version, "kafka.Kafka", node.configure());
  const firstError = () => server.output.match(/ ERROR .*\n.*/)?.[0];
  try {
    if (await server.awaitOutput(STARTED).catch(() => true)) return { outcome: "refused", evidence: firstError() };
    for (const partition of PARTITIONS) {
      const records = await consume(node, partition, undefined, { "default.api.timeout.ms": 20_000 }).catch(
        (error) => error,
      );
      if (server.jvm.exitCode !== null) return { outcome: "refused", evidence: firstError() };
      if (records instanceof Error)
        return { outcome: "loses-data", evidence: `${partition}: ${records.message.split("\n")[0]}` };
      const kept = records.filter(({ offset, value }) => offset >= logStartOf(partition) && value === partition);
      if (kept.length < RECORD_COUNT - logStartOf(partition))
        return { outcome: "loses-data", evidence: `${partition} serves ${kept.length} records` };
    }
    return { outcome: "keeps-data" };
  } finally {
    await server.end("SIGKILL");
  }
}

export async function predictStart(node) {
  const brokerConfig = node.configure();
  const { nodes, findings } = await verify(await logDirectories(brokerConfig), { brokerConfig });
  const kinds = findings.map(({ code, situation }) => (situation ? `${code}/${situation}` : code));
  return { outcome: nodes[0].nextStart, kinds: [...new Set(kinds)] };
}

/** One to three changes. One whose files an earlier change has taken away is left out. */
export async function changedNode(workshop, version, seed) {
  const random = seededRandom(seed);
  const node = await stoppedNode(workshop, version, random.chance(0.5));
  const changes = [];
  for (const count = random.pick([1, 1, 1, 2, 2, 3]); changes.length < count; ) {
    const name = random.pick(Object.keys(CHANGES));
    try {
      CHANGES[name](node, random);
      changes.push(name);
    } catch (error) {
      if (error.code === undefined) throw error;
    }
  }
  return { node, changes };
}

export async function runTrial(workshop, version, seed) {
  const { node, changes } = await changedNode(workshop, version, seed);
  const predicted = await predictStart(node);
  return { seed, changes, predicted, observed: await observeStart(version, node) };
}
