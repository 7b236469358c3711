// `inventory` of one broker with 5,000 replicas, `cluster` on the inventories of fifty such brokers, and the plan of a
// `restore` of 5,000 partitions.
import fs from "node:fs";
import path from "node:path";
import { encodeLeaderEpochs, encodeOffsetCheckpoint, encodePartitionMetadata } from "#src/index.js";
import { writePartition } from "../support/logs.js";
import { WORK_DIRECTORY } from "./data.js";
import { kseg, measure, outputOf, summarise } from "./processes.js";

const NODES = 50;
const PARTITIONS_PER_TOPIC = 50;
/** Each node has three replicas of every topic, so 5,001 in all. */
const TOPICS = 1667;
const END_OFFSET = 200;
const EPOCHS = [0, 1, 2, 3, 4].map((epoch) => ({ epoch, startOffset: epoch * 40 }));
const ROOT = path.join(WORK_DIRECTORY, "cluster");
const LOGS = path.join(ROOT, "logs");
const LOST_ROOT = path.join(WORK_DIRECTORY, "restore");
const LOST_LOGS = path.join(LOST_ROOT, "logs");
const LOST_TOPICS = 100;

const times = (count, make) => Array.from({ length: count }, (_, slot) => make(slot));
const int32 = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
const topicOf = (slot) => ({ name: `orders-region-${slot}`, id: Buffer.concat([int32(slot + 1)], 16) });
const replicasOf = (partition) => times(3, (slot) => ((partition + slot) % NODES) + 1);
const partitionsOn = (node) => times(PARTITIONS_PER_TOPIC, Number).filter((one) => replicasOf(one).includes(node));

/** A `TopicRecord` and its `PartitionRecord`s. */
function metadataOf({ name, id }) {
  const record = (type, ...fields) => ({
    value: Buffer.concat([[1, type, 0], ...fields, [0]].map((field) => Buffer.from(field))),
    timestamp: 1n,
  });
  const partitions = times(PARTITIONS_PER_TOPIC, (partition) => {
    const ids = replicasOf(partition).map(int32);
    return record(3, int32(partition), id, [4], ...ids, [4], ...ids, [1, 1], ids[0], int32(4), int32(4));
  });
  return [record(2, [name.length + 1], name, id), ...partitions];
}

/** Node 1, with these `partitions` of each topic and no metadata log. */
function writeNode(logs, topics, partitions) {
  const batches = times(END_OFFSET / 10, (slot) => ({
    leaderEpoch: Math.floor(slot / 4),
    records: times(10, (index) => ({
      key: `key-${index}`,
      value: "x".repeat(100),
      timestamp: BigInt(slot * 10 + index),
    })),
  }));
  const lines = topics.flatMap(({ name, id }) =>
    partitions.map((partition) => {
      const directory = writePartition(
        path.join(logs, `${name}-${partition}`),
        [batches.slice(0, 10), batches.slice(10)],
        { indexIntervalBytes: 4096 },
      );
      fs.writeFileSync(path.join(directory, "leader-epoch-checkpoint"), encodeLeaderEpochs(EPOCHS));
      fs.writeFileSync(
        path.join(directory, "partition.metadata"),
        encodePartitionMetadata({ version: 0, topicId: id.toString("base64url") }),
      );
      return { topic: name, partition, offset: END_OFFSET };
    }),
  );
  fs.writeFileSync(path.join(logs, "replication-offset-checkpoint"), encodeOffsetCheckpoint(lines));
  fs.writeFileSync(path.join(logs, ".kafka_cleanshutdown"), "");
  fs.writeFileSync(path.join(logs, "meta.properties"), "version=1\nnode.id=1\ncluster.id=a3NlZy1iZW5jaG1hcmtzLg\n");
}

/** The first node's real inventory, relabelled for each of the others. */
async function inventories() {
  const files = times(NODES, (slot) => path.join(ROOT, `node${slot + 1}.json`));
  if (fs.existsSync(files.at(-1))) return files;
  fs.rmSync(ROOT, { recursive: true, force: true });
  const topics = times(TOPICS, topicOf);
  writeNode(LOGS, topics, partitionsOn(1));
  writePartition(path.join(LOGS, "__cluster_metadata-0"), [
    topics.map((topic) => ({ leaderEpoch: 1, records: metadataOf(topic) })),
  ]);
  const model = JSON.parse(await outputOf(kseg("inventory", LOGS)));
  const first = partitionsOn(1);
  for (const [slot, file] of files.entries()) {
    const own = partitionsOn(slot + 1);
    const partitions = model.partitions.map((one) => ({ ...one, partition: own[first.indexOf(one.partition)] }));
    fs.writeFileSync(file, JSON.stringify({ ...model, node: { ...model.node, id: slot + 1 }, partitions }));
  }
  return files;
}

/** Of three nodes that each hold every partition, and have lost the metadata log. */
async function lostInventories() {
  const files = times(3, (slot) => path.join(LOST_ROOT, `node${slot + 1}.json`));
  if (fs.existsSync(files.at(-1))) return files;
  fs.rmSync(LOST_ROOT, { recursive: true, force: true });
  writeNode(LOST_LOGS, times(LOST_TOPICS, topicOf), times(PARTITIONS_PER_TOPIC, Number));
  const model = JSON.parse(await outputOf(kseg("inventory", LOST_LOGS)));
  for (const [slot, file] of files.entries())
    fs.writeFileSync(file, JSON.stringify({ ...model, node: { ...model.node, id: slot + 1 } }));
  return files;
}

const ROWS = [
  { name: "`inventory`, 5,001 replicas", command: () => kseg("inventory", LOGS) },
  { name: "`cluster`, 50 inventories", command: (files) => kseg("cluster", ...files) },
  { name: "`cluster --json`, 50 inventories", command: (files) => kseg("cluster", "--json", ...files) },
  { name: "`restore` plan, 5,000 partitions", prepare: lostInventories, command: () => kseg("restore", LOST_LOGS) },
  {
    name: "`restore` plan, 3 inventories of 5,000",
    prepare: lostInventories,
    command: (files) => kseg("restore", ...files),
  },
];

async function runRow({ name, prepare = inventories, command }, runs) {
  const line = command(await prepare());
  const measured = [];
  let bytes = 0;
  for (let run = 0; run < runs; run++) measured.push(await measure(line, (chunk) => (bytes += chunk.length)));
  const { seconds, cpuSeconds, megabytes } = summarise(measured);
  return [
    name,
    `${cpuSeconds.toFixed(1)} s`,
    `${seconds.toFixed(1)} s`,
    `${megabytes.toFixed(0)} MB`,
    `${(bytes / runs / 1e6).toFixed(1)} MB`,
  ];
}

export const cluster = { columns: ["Job", "CPU", "Wall time", "Peak memory", "Output"], rows: ROWS, runRow };
