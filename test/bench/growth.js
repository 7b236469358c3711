// What ten times the input costs. Each input is only as large as it takes for a cost that grows faster to show.
import fs from "node:fs";
import path from "node:path";
import { dataset, FIRST_TIMESTAMP } from "./data.js";
import {
  kseg,
  linkedCopy,
  measure,
  outputOf,
  partitionOf,
  partitionsOf,
  scratchPath,
  summarise,
  warm,
} from "./processes.js";
import { COMPACT_FLAGS, smallPartitions, smallSegments } from "./speed.js";

const TOPIC = ["--topic", "bench"];
const META = "version=0\nbroker.id=1\ncluster.id=a3NlZy1iZW5jaC1jbHVzdA\n";

function asNode(logs) {
  fs.mkdirSync(logs, { recursive: true });
  fs.writeFileSync(path.join(logs, "meta.properties"), META);
  return logs;
}

const copyOf = (source) => asNode(linkedCopy(source));

function withoutIndexes(logs) {
  for (const partition of partitionsOf(logs))
    for (const name of fs.readdirSync(partition)) if (name.endsWith("index")) fs.rmSync(path.join(partition, name));
  return logs;
}

function fileWith(name, text) {
  const file = scratchPath(name);
  fs.writeFileSync(file, text);
  return file;
}

const keyFile = (count) =>
  fileWith("keys.txt", Array.from({ length: count }, (_, key) => `key-${String(key).padStart(13, "0")}\n`).join(""));

/** Each prepares its input, which is not timed, and gives the arguments. */
const JOBS = {
  "verify --deep": (logs) => ["verify", "--deep", logs],
  lookup: (logs, { records }) => ["lookup", partitionOf(logs), "--offset", String(Math.floor(records * 0.7))],
  compact: (logs) => ["compact", copyOf(logs), ...TOPIC, ...COMPACT_FLAGS],
  reindex: (logs) => ["reindex", withoutIndexes(copyOf(logs)), "--execute"],
  repair: (logs) => ["repair", withoutIndexes(copyOf(logs)), "--execute"],
  // One key in a hundred, which touches every large segment and a fifth of the smallest ones.
  erase: (logs, { keys = 1e6 }) => [
    ...["erase", copyOf(logs), ...TOPIC],
    ...["--keys-from", keyFile(Math.ceil(keys / 100)), "--execute"],
  ],
  truncate: (logs, { records }) => [
    ...["truncate", copyOf(logs), ...TOPIC],
    ...["--before", new Date(FIRST_TIMESTAMP + records / 4).toISOString(), "--execute"],
  ],
  move: (logs) => ["move", ...partitionsOf(copyOf(logs)), "--to", asNode(scratchPath("disk")), "--execute"],
  "set-aside": (logs) => ["set-aside", ...partitionsOf(copyOf(logs)), "--to", scratchPath("aside"), "--execute"],
  inventory: (logs) => ["inventory", copyOf(logs)],
  cluster: async (logs) => ["cluster", fileWith("node.json", await outputOf(kseg("inventory", copyOf(logs))))],
  export: (logs) => ["export", logs, "--output", scratchPath("tables")],
  restore: (logs) => ["restore", copyOf(logs), "--backup", scratchPath("backup"), "--execute"],
  verify: (logs) => ["verify", logs],
  "dump --keys-from": (logs, { records }) => ["dump", logs, "--keys-from", keyFile(records / 20)],
  groups: (logs) => ["groups", linkedCopy(partitionOf(logs), "offsets")],
};

const tenfold = (small, shapeOf) => [small, 10 * small].map(shapeOf);
const CORE = ["verify --deep", "lookup", "compact"];
const OTHER_WRITERS = ["reindex", "repair", "erase", "truncate"];

const INPUTS = [
  [
    "0.1 GB to 1 GB",
    tenfold(5e5, (records) => ({ records })),
    [...CORE, ...OTHER_WRITERS, "move", "set-aside", "inventory"],
  ],
  ["100,000 to 1M records", tenfold(1e5, (records) => ({ records })), ["export"]],
  ["2,000 to 20,000 segments", tenfold(2000, smallSegments), [...CORE, "inventory", "restore"]],
  ["500 to 5,000 segments", tenfold(500, smallSegments), [...OTHER_WRITERS, "export", "move", "set-aside"]],
  ["500 to 5,000 partitions", tenfold(500, smallPartitions), [...CORE, "inventory", "cluster", "restore"]],
  ["200 to 2,000 partitions", tenfold(200, smallPartitions), [...OTHER_WRITERS, "export", "move", "set-aside"]],
  [
    "20,000 to 200,000 aborted transactions",
    tenfold(2e4, (count) => ({ records: 2 * count, perBatch: 1, keys: 1e4, abortEvery: 2, segmentBytes: 2 ** 17 })),
    [...CORE, ...OTHER_WRITERS],
  ],
  [
    "10,000 to 100,000 leader epochs",
    tenfold(1e4, (epochs) => ({ records: epochs, perBatch: 1, epochs, segmentBytes: 2 ** 20 })),
    ["verify", "inventory"],
  ],
  ["25,000 keys in 0.1 GB to 250,000 in 1 GB", tenfold(5e5, (records) => ({ records })), ["dump --keys-from"]],
  ["10,000 to 100,000 groups", tenfold(1e4, (groups) => ({ records: groups, groups })), ["groups"]],
];

const ROWS = INPUTS.flatMap(([input, shapes, jobs]) =>
  jobs.map((job) => ({ name: `\`${job}\`, ${input}`, shapes, prepare: JOBS[job] })),
);

async function runRow({ name, shapes, prepare }, runs) {
  const times = [[], []];
  for (let run = 0; run < runs; run++) {
    for (const [slot, shape] of shapes.entries()) {
      const args = await prepare(dataset(shape), shape);
      warm(dataset(shape));
      times[slot].push(await measure(kseg(...args)));
    }
  }
  const [small, large] = times.map(summarise);
  const cost = (measured) => `${(large[measured] / small[measured]).toFixed(1)}×`;
  return [
    name,
    `${small.seconds.toFixed(2)} s`,
    `${large.seconds.toFixed(2)} s`,
    `**${cost("seconds")}**`,
    cost("cpuSeconds"),
  ];
}

export const growth = {
  columns: ["Job", "Small", "Ten times as much", "Cost", "In CPU time"],
  rows: ROWS,
  runRow,
  usualRuns: 1,
};
