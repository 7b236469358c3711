// kseg and Kafka in turn on the same files. A row counts only if their results agree.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import { schemaFolder } from "./avro.js";
import { dataset, SEGMENT_BYTES, WORK_DIRECTORY } from "./data.js";
import {
  apacheAvro,
  filesOf,
  floor,
  freshCopy,
  kafka,
  kafkaDumpLog,
  kseg,
  logBytesOf,
  measure,
  outputOf,
  partitionOf,
  summarise,
  warm,
} from "./processes.js";

const SINGLES = { records: 4e6, perBatch: 1 };
export const PLAIN = { records: 5e6 };
export const LZ4 = { records: 1e7, codec: "lz4" };
export const AVRO = { records: 3e5, repeats: 10, codec: "lz4", isAvro: true };
// 20 million draws from as many keys hit 12.6 million of them.
const MANY_KEYS = { records: 2e7, codec: "lz4", keys: 2e7 };

export const smallPartitions = (partitions) => ({ records: 200, keys: 50, partitions });
export const smallSegments = (count) => ({ records: 20 * count, perBatch: 20, keys: 1e4, segmentBytes: 1 });

export const COMPACT_FLAGS = [
  "--config",
  "cleanup.policy=compact",
  "--config",
  `segment.bytes=${SEGMENT_BYTES}`,
  "--execute",
];

const logFiles = (logs) => filesOf(logs, /\.log$/).join();
const recordsIn = (logs) => outputOf(kafka("digest", partitionOf(logs)));

async function hashOfOutput(command, normalise = (chunk) => chunk) {
  const hash = createHash("sha1");
  await measure(command, (chunk) => hash.update(normalise(chunk)));
  return hash.digest("hex");
}

/** Of what `fieldsOf` finds in each line. */
async function hashOfLines(command, fieldsOf) {
  let rest = "";
  return hashOfOutput(command, (chunk) => {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    return lines.flatMap((line) => fieldsOf(line)?.map((field) => `${field}\n`) ?? []).join("");
  });
}

const dumpJson = (name, shape, target) => ({
  ...{ name, shape, target, floorJob: "decode" },
  kafka: (logs) => kafkaDumpLog("--files", logFiles(logs), "--print-data-log"),
  kseg: (logs) => kseg("dump", partitionOf(logs), "--records", "--json"),
  async check(logs) {
    const theirs = (line) => /^\| offset: (\d+) CreateTime: (\d+) .*? key: (.*?) payload: (.*)/.exec(line)?.slice(1);
    const ours = (line) => {
      const { offset, timestamp, key, value } = JSON.parse(line);
      return [offset, timestamp, key, value];
    };
    assert.equal(await hashOfLines(this.kseg(logs), ours), await hashOfLines(this.kafka(logs), theirs));
  },
});

const dumpLog = (name, shape, target, floorJob, ...flags) => ({
  ...{ name, shape, target, floorJob },
  kafka: (logs) => kafkaDumpLog("--files", logFiles(logs), ...flags),
  kseg: (logs) => kseg("dump-log", "--files", logFiles(logs), ...flags),
  async check(logs) {
    assert.equal(await hashOfOutput(this.kseg(logs)), await hashOfOutput(this.kafka(logs)));
  },
});

const compact = (name, shape, target) => ({
  ...{ name, shape, target, floorJob: shape.codec ? "decode" : "copy" },
  kafka: (logs) => kafka("compact", partitionOf(logs)),
  kseg: (logs) => kseg("compact", partitionOf(logs), ...COMPACT_FLAGS),
  resultIn: recordsIn,
});

/** A row that writes has `resultIn`, and runs on a fresh copy each time. One that reads has `check`. */
const ROWS = [
  { ...dumpLog("`dump-log`, 1,000 records", { records: 1000 }, 2, "read"), minRuns: 15 },
  dumpLog("`dump-log`, 4M one-record batches", SINGLES, 10, "read"),
  dumpLog("`dump-log --print-data-log`, 10M records, lz4", LZ4, 12, "decode", "--print-data-log"),
  dumpJson("`dump --records --json` against `--print-data-log`, 10M records, lz4", LZ4, 12),
  {
    ...{
      name: "`verify --deep` against `--deep-iteration`, 10M records, lz4",
      shape: LZ4,
      target: 20,
      floorJob: "decode",
    },
    kafka: (logs) => kafkaDumpLog("--files", logFiles(logs), "--deep-iteration"),
    kseg: (logs) => kseg("verify", "--deep", partitionOf(logs)),
    async check(logs) {
      const { findings, batchCount } = JSON.parse(await outputOf([...this.kseg(logs), "--json"]));
      const verdicts = (await outputOf(kafkaDumpLog("--files", logFiles(logs)))).match(/isvalid: \w+/g);
      assert.deepEqual([findings, verdicts], [[], Array(batchCount).fill("isvalid: true")]);
    },
  },
  {
    ...{
      name: "`dump --json --schemas` against Apache Avro, 3M records, lz4",
      shape: AVRO,
      target: 2,
      floorJob: "decode",
    },
    kafka: (logs) => apacheAvro(schemaFolder(WORK_DIRECTORY), ...filesOf(logs, /\.log$/)),
    kseg: (logs) =>
      kseg("dump", partitionOf(logs), "--json", "--encoding", "base64", "--schemas", schemaFolder(WORK_DIRECTORY)),
    async check(logs) {
      // Avro's JSON has spaces, and no quotes around a decimal.
      const bare = (chunk) => chunk.toString("latin1").replace(/[ "]/g, "");
      assert.equal(await hashOfOutput(this.kseg(logs), bare), await hashOfOutput(this.kafka(logs), bare));
    },
  },
  {
    ...{ name: "`reindex` against recovery, 4M one-record batches", shape: SINGLES, target: 10, floorJob: "read" },
    prepare(logs) {
      for (const file of filesOf(logs, /index$/)) fs.rmSync(file);
    },
    kafka: (logs) => kafka("recover", partitionOf(logs)),
    kseg: (logs) => kseg("reindex", partitionOf(logs), "--execute"),
    // Kafka also makes empty indexes for the empty segment.
    resultIn: (logs) =>
      filesOf(logs, /index$/)
        .filter((file) => fs.statSync(file).size > 0)
        .map((file) => createHash("sha1").update(fs.readFileSync(file)).digest("hex")),
  },
  compact("`compact`, 1M keys, 4M one-record batches", SINGLES, 3),
  compact("`compact`, 1M keys, 5M records, uncompressed", PLAIN, 4),
  compact("`compact`, 1M keys, 10M records, lz4", LZ4, 3.5),
  compact("`compact`, 12.6M keys, 20M records, lz4", MANY_KEYS, 5),
  {
    ...{ name: "`compact`, 5,000 partitions of 200 records", shape: smallPartitions(5000) },
    kafka: (logs) => kafka("compact", logs),
    kseg: (logs) => kseg("compact", logs, "--topic", "bench", ...COMPACT_FLAGS),
    resultIn: (logs) => outputOf(kafka("digest", logs)),
  },
  // Kafka holds every segment open, and 20,000 open files is a usual limit. The growth table goes up to 20,000.
  { ...compact("`compact`, 19,000 segments of 20 records", smallSegments(19_000)), floorJob: undefined },
  {
    ...{ name: "`recompress` lz4 to zstd, 10M records", shape: LZ4, target: 2.5, floorJob: "transcode" },
    kafka: (logs) => kafka("recompress", partitionOf(logs)),
    kseg: (logs) => kseg("recompress", partitionOf(logs), "--codec", "zstd", "--execute"),
    resultIn: recordsIn,
  },
];

const describe = ({ seconds, megabytes }) => `${seconds.toPrecision(3)} s, ${megabytes.toFixed(0)} MB`;

/** One repeat: the two sides take turns, also at going first, so that a change in the machine's speed meets both. */
async function repeat(row, runs, isChecked) {
  const source = dataset(row.shape);
  const times = { kafka: [], kseg: [] };
  const results = {};
  if (!isChecked) await row.check?.(source);
  for (let run = 0; run < Math.max(runs, row.minRuns ?? 0); run++) {
    for (const side of run % 2 ? ["kseg", "kafka"] : ["kafka", "kseg"]) {
      const logs = inputOf(row, source);
      times[side].push(await measure(row[side](logs)));
      if (!isChecked) results[side] ??= await row.resultIn?.(logs);
    }
  }
  assert.deepEqual(results.kseg, results.kafka);
  const files = row.floorJob && filesOf(row.floorJob === "copy" ? freshCopy(source) : source, /\.log$/);
  const least = files && (await measure(floor(row.floorJob, ...files)));
  return { name: row.name, at: new Date(), theirs: summarise(times.kafka), ours: summarise(times.kseg), least };
}

function inputOf(row, source) {
  const logs = row.resultIn ? freshCopy(source) : source;
  row.prepare?.(logs);
  warm(logs);
  return logs;
}

const ratioOf = ({ theirs, ours }) => theirs.seconds / ours.seconds;

/** Gives the repeat with the lowest ratio, of this one and those that the file `repeats` has kept. `runs` may then be 0. */
async function runRow(row, runs, { repeats: file }) {
  const lines = file && fs.existsSync(file) ? fs.readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  const repeats = lines.map((line) => JSON.parse(line)).filter(({ name }) => name === row.name);
  if (runs > 0) {
    repeats.push(await repeat(row, runs, repeats.length > 0));
    if (file) fs.appendFileSync(file, `${JSON.stringify(repeats.at(-1))}\n`);
  }
  if (repeats.length === 0) return [row.name, "not measured"];
  repeats.sort((a, b) => ratioOf(a) - ratioOf(b));
  const { theirs, ours, least } = repeats[0];
  return [
    row.name,
    (logBytesOf(dataset(row.shape)) / 1e9).toFixed(2),
    describe(theirs),
    describe(ours),
    `**${(theirs.seconds / ours.seconds).toFixed(1)}×**`,
    repeats.map((one) => ratioOf(one).toFixed(1)).join(", "),
    row.target ? `${row.target}×` : "",
    least ? `${row.floorJob} ${least.seconds.toFixed(2)} s` : "",
  ];
}

/** The same jobs beside another build of kseg, to show what a change costs. The two take turns at going first. */
async function compareRow(row, runs, { against: other }) {
  const source = dataset(row.shape);
  const times = { other: [], ours: [] };
  for (let run = 0; run < Math.max(runs, 3 * (row.minRuns ?? 0)); run++) {
    for (const side of run % 2 ? ["ours", "other"] : ["other", "ours"]) {
      const logs = inputOf(row, source);
      times[side].push(await measure(side === "ours" ? row.kseg(logs) : row.kseg(logs).with(1, other)));
    }
  }
  const [theirs, ours] = Object.values(times).map(summarise);
  return [row.name, describe(theirs), describe(ours), (ours.seconds / theirs.seconds).toFixed(2)];
}

export const change = {
  columns: ["Job", "Other build", "This build", "Time, this to other"],
  rows: ROWS,
  runRow: compareRow,
};

/** Virtual cores may be halves of one real core, and then a second thread gains little. */
async function describeCores(runs) {
  if (runs === 0) return "";
  const command = floor("decode", ...filesOf(dataset(LZ4), /\.log$/));
  const cores = os.availableParallelism();
  const [alone, together] = [[], []];
  for (let run = 0; run < runs; run++) {
    alone.push(await measure(command));
    together.push(...(await Promise.all(Array.from({ length: cores }, () => measure(command)))));
  }
  const gain = (cores * summarise(alone).seconds) / summarise(together).seconds;
  return `${cores} cores decode lz4 ${gain.toFixed(1)} times as fast as one.`;
}

export const speed = {
  footnote: describeCores,
  columns: ["Job", "GB", "Kafka", "kseg", "Lowest ratio", "All repeats", "Target", "Floor"],
  rows: ROWS,
  runRow,
};
