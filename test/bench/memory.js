// Peak memory at sizes where it could go wrong. Compaction must give the same files with little memory as with plenty.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { dataset } from "./data.js";
import { TEN_GB } from "./growth.js";
import { filesOf, freshCopy, kseg, logBytesOf, measure, partitionOf } from "./processes.js";
import { COMPACT_FLAGS } from "./speed.js";

const reading = (...args) => ({
  name: `\`${args.join(" ")}\``,
  shape: TEN_GB,
  limit: "200 MB",
  run: (logs) => measure(kseg(...args, partitionOf(logs))),
});

const hashesIn = (logs) =>
  filesOf(logs, /\.log$/).map((file) => createHash("sha1").update(fs.readFileSync(file)).digest("hex"));

const compacting = (name, shape) => ({
  name: `\`compact --memory 256MiB\`, ${name}`,
  shape,
  limit: "268 MB",
  async run(source) {
    const runWith = async (size) => {
      const logs = freshCopy(source);
      const measured = await measure(kseg("compact", partitionOf(logs), ...COMPACT_FLAGS, "--memory", size));
      return { measured, hashes: hashesIn(logs) };
    };
    const little = await runWith("256MiB");
    assert.deepEqual(little.hashes, (await runWith("8GiB")).hashes);
    return little.measured;
  },
});

const ROWS = [
  reading("verify", "--deep"),
  reading("dump", "--records", "--json"),
  {
    ...reading("dump-log", "--print-data-log"),
    run: (logs) => measure(kseg("dump-log", "--print-data-log", "--files", filesOf(logs, /\.log$/).join())),
  },
  {
    ...reading("recompress", "--codec", "zstd"),
    run: (logs) => measure(kseg("recompress", partitionOf(freshCopy(logs)), "--codec", "zstd", "--execute")),
  },
  compacting("50M distinct keys in 60M records", {
    records: 6e7,
    codec: "lz4",
    keys: 5e7,
    isEachKeyNew: true,
    isTerse: true,
  }),
  compacting("keys of 10 KB, 200,000 records", { records: 2e5, keys: 1e5, keyBytes: 10_000 }),
];

async function runRow({ name, shape, limit, run }) {
  const logs = dataset(shape);
  const { seconds, megabytes } = await run(logs);
  return [
    name,
    (logBytesOf(logs) / 1e9).toFixed(1),
    `${seconds.toFixed(1)} s`,
    `**${megabytes.toFixed(0)} MB**`,
    limit,
  ];
}

export const memory = { columns: ["Job", "GB", "Time", "Peak", "Limit"], rows: ROWS, runRow };
