// Peak memory at sizes where it could go wrong. With little memory, a job must still give the answer that its data was made for.
import assert from "node:assert/strict";
import { dataset } from "./data.js";
import { AVRO, exportFlagsOf, measureExport } from "./export.js";
import { filesOf, kseg, linkedCopy, logBytesOf, measure, partitionOf } from "./processes.js";
import { COMPACT_FLAGS, PLAIN } from "./speed.js";

/** KSEG_BENCH_KEYS tries the rows out on fewer. */
const KEYS = Number(process.env.KSEG_BENCH_KEYS ?? 5e7);
const LIVE_KEYS = 10_000;
const MANY_KEYS = { records: KEYS + 50 * LIVE_KEYS, keys: KEYS, liveKeys: LIVE_KEYS, perBatch: 500, codec: "lz4" };
const LONG_KEYS = { records: 1e5, keys: 1e9, keyBytes: 10_000 };
const THREE_GB = { ...PLAIN, repeats: 3 };

const streaming = (words, argsOf = (logs) => [partitionOf(logs)]) => ({
  name: `\`${words}\``,
  shape: THREE_GB,
  limit: "200 MB",
  run: (logs) => measure(kseg(...words.split(" "), ...argsOf(logs))),
});

const exporting = (name, shape, ...flags) => ({
  ...{ name, shape, limit: "300 MB" },
  run: (logs) =>
    measureExport((output) => kseg("export", partitionOf(logs), ...exportFlagsOf(shape), ...flags, "--output", output)),
});

/** `check` gets the job's output. */
const grouping = (words, argsOf, check, mebibytes = 256) => ({
  name: `\`${words} --memory ${mebibytes}MiB\`, ${KEYS / 1e6}M distinct keys`,
  shape: MANY_KEYS,
  limit: `${Math.round((mebibytes * 2 ** 20) / 1e6)} MB`,
  async run(logs) {
    let output = "";
    const command = kseg(...words.split(" "), ...(await argsOf(logs)), "--memory", `${mebibytes}MiB`, "--json");
    const measured = await measure(command, (chunk) => (output += chunk));
    check(output);
    return measured;
  },
});

const compacting = (check, mebibytes) =>
  grouping(
    "compact",
    (logs) => [partitionOf(linkedCopy(logs)), ...COMPACT_FLAGS],
    (output) => check(JSON.parse(output).partitions[0].details),
    mebibytes,
  );

const keepsEachKey = ({ distinctKeys, recordsAfter }) => assert.deepEqual([distinctKeys, recordsAfter], [KEYS, KEYS]);

/** The partition, and a copy that lacks one superseded record. Only all the keys can tell that a cleaner explains it. */
async function almostEqual(logs) {
  const copy = partitionOf(linkedCopy(logs));
  await measure(kseg("erase", copy, "--offset", "5", "--execute"));
  return [partitionOf(logs), copy];
}

const ROWS = [
  streaming("verify --deep"),
  streaming("dump --records --json"),
  streaming("dump-log --print-data-log", (logs) => ["--files", filesOf(logs, /\.log$/).join()]),
  streaming("recompress --codec zstd", (logs) => [partitionOf(linkedCopy(logs)), "--execute"]),
  exporting("`export`", THREE_GB),
  exporting("`export --schemas`, 3M Avro records", AVRO),
  exporting(`\`export --latest\`, ${KEYS / 1e6}M distinct keys`, MANY_KEYS, "--latest"),
  compacting(keepsEachKey),
  // The default, which has room for a second thread.
  compacting(keepsEachKey, 512),
  {
    ...compacting(({ distinctKeys, recordsAfter }) =>
      assert.ok(recordsAfter === distinctKeys && distinctKeys > 99_900),
    ),
    name: "`compact --memory 256MiB`, 100,000 keys of 10 KB",
    shape: LONG_KEYS,
  },
  grouping(
    "stats --deep",
    (logs) => [partitionOf(logs)],
    (output) => assert.match(output, new RegExp(`"distinctKeys": ${KEYS}\\b`)),
  ),
  grouping(
    "dump --latest",
    (logs) => [partitionOf(logs)],
    (output) => assert.equal(output.split("\n").length - 1, LIVE_KEYS),
  ),
  grouping("diff", almostEqual, (output) => assert.match(output, /"verdict": "equivalent"/)),
  grouping(
    "groups",
    (logs) => [linkedCopy(partitionOf(logs), "offsets")],
    (output) => assert.equal(JSON.parse(output).groups.flatMap(({ offsets }) => offsets).length, LIVE_KEYS),
  ),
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
