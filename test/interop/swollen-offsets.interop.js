// __consumer_offsets has outgrown the disk since one broken record stopped the cleaner: mend it, compact it, start the broker.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { crc32c } from "#src/codec/crc.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { LogDirectory } from "#src/log/log-directory.js";
import { DAY_MS, logBytesIn } from "../support/dated-logs.js";
import { restoreFixture } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { offsetCommit } from "../support/offset-commits.js";
import { eventually, startBrokerOnFixture } from "./support/broker.js";
import { KSEG, kseg } from "./support/kseg.js";
import { clean, loadPartition } from "./support/library.js";
import { abortCommandsIn, assertNoComplaints, runScript } from "./support/operator.js";
import { LATEST } from "./support/releases.js";
import { mountSmallDisk } from "./support/small-disk.js";

const FIXTURE = "kafka-4.4.0";
const NAME = "__consumer_offsets-0";
const SEGMENTS = 30;
const BROKEN_IN = 2;
const OPEN_IN = 26;
const COMMITS_PER_BATCH = 1000;
const TIME = BigInt(Date.now() - 3 * DAY_MS);

const EXPECTED_CSV = [
  `chatty,orders,0,${SEGMENTS * COMMITS_PER_BATCH - 1}`,
  "early,orders,1,7",
  `exact,orders,0,${SEGMENTS - 1}`,
];

const json = (args, status) => JSON.parse(kseg([...args, "--json"], status).stdout);
const exported = (logs, status) => kseg(["groups", logs, "--csv"], status).stdout.trim().split("\n");
const commit = (group, partition, offset) => offsetCommit(group, "orders", partition, offset, { timestamp: TIME });

function transaction(producerId, baseSequence, record, outcome) {
  const end = outcome && marker(outcome, producerId);
  return [
    { records: [record], producerId, producerEpoch: 0, baseSequence, isTransactional: true },
    ...(end ? [{ ...end, records: [{ ...end.records[0], timestamp: TIME }] }] : []),
  ];
}

/** In each, `exact` commits and then aborts a higher offset. `gone` commits in the first ten, and is deleted in the 20th. */
function segment(number) {
  const chatter = Array.from({ length: COMMITS_PER_BATCH }, (_, n) =>
    commit("chatty", 0, number * COMMITS_PER_BATCH + n),
  );
  return [
    { records: chatter },
    ...transaction(9001n, 2 * number, commit("exact", 0, number), "COMMIT"),
    ...transaction(9001n, 2 * number + 1, commit("exact", 0, 5000 + number), "ABORT"),
    ...(number === 0 ? [{ records: [commit("early", 1, 7)] }] : []),
    ...(number < 10 || number === 20 ? [{ records: [commit("gone", 0, number === 20 ? null : number)] }] : []),
    ...(number === OPEN_IN ? transaction(9002n, 0, commit("early", 1, 9999)) : []),
  ];
}

/** The first record of one batch claims a wrong length, under a good checksum. */
function writeSwollenLog(logs) {
  const directory = path.join(logs, NAME);
  for (const name of fs.readdirSync(directory)) if (/^\d/.test(name)) fs.rmSync(path.join(directory, name));
  writePartition(
    directory,
    Array.from({ length: SEGMENTS }, (_, number) => segment(number)),
  );
  const end = batchesOf(directory).at(-1).lastOffset + 1;
  for (const kind of ["highWatermark", "recoveryPoint"])
    new LogDirectory(nodeDisk, logs).setCheckpoint(kind, { topic: "__consumer_offsets", partition: 0 }, end);
  editFile(filesOf(directory)[BROKEN_IN], (bytes) => {
    bytes[61] = 0x7e;
    const view = new DataView(bytes.buffer, bytes.byteOffset);
    bytes.writeUInt32BE(crc32c(bytes, view, 21, 12 + bytes.readInt32BE(8)), 17);
  });
  return directory;
}

function copyOf(t, logs) {
  const copy = scratchDirectory(t);
  for (const name of fs.readdirSync(logs).filter((entry) => entry === NAME || entry.endsWith("-checkpoint")))
    fs.cpSync(path.join(logs, name), path.join(copy, name), { recursive: true, preserveTimestamps: true });
  return path.join(copy, NAME);
}

/** Stops a throttled compaction dead, once it has passed some of the deleted group's commits and not yet its tombstone. */
async function killHalfWay(t, request, directory) {
  const sizeOf = (file) => fs.statSync(file).size;
  const [passed, ahead] = [filesOf(directory)[5], filesOf(directory)[20]];
  const [passedBytes, aheadBytes] = [passed, ahead].map(sizeOf);
  const job = spawn(process.execPath, [KSEG, ...request, "--throttle", "500KB"], { stdio: "ignore" });
  t.after(() => job.kill("SIGKILL"));
  const exited = once(job, "exit");
  await eventually("the sixth segment to shrink", () => sizeOf(passed) < passedBytes);
  job.kill("SIGKILL");
  await exited;
  assert.equal(sizeOf(ahead), aheadBytes);
}

test("it is compacted in little space, no group moves, and the broker's cleaner carries on", async (t) => {
  const disk = mountSmallDisk(t, 32 * 2 ** 20);
  if (!disk) return;
  const logs = restoreFixture(FIXTURE, path.join(disk.root, "logs"));
  const directory = writeSwollenLog(logs);
  const swollenBytes = logBytesIn(directory);
  disk.fill(Math.ceil(swollenBytes / 10));
  const untouchable = filesOf(directory)
    .slice(OPEN_IN)
    .map((file) => path.basename(file, ".log"));
  const tailOf = (tree) => Object.entries(tree).filter(([file]) => untouchable.includes(file.split(".")[0]));
  const tail = tailOf(treeOf(directory));
  await assert.rejects(clean(copyOf(t, logs), { now: Date.now() }), /InvalidRecordException/);

  const { causes } = json(["explain", directory], 1);
  assert.equal(causes.find(({ code }) => code === "stops-cleaner").file, filesOf(directory)[BROKEN_IN]);
  assert.ok(causes.some(({ code }) => code === "open-transaction"));
  assert.match(kseg(["groups", logs], 1).stdout, /write the most.*\nchatty /);
  assert.deepEqual(exported(logs, 1), EXPECTED_CSV);

  kseg(["compact", directory], 3);
  kseg(["repair", directory, "--salvage", "--execute", "--backup", scratchDirectory(t)], 4);
  const request = ["compact", directory, "--memory", "128MiB", "--purge-tombstones", "--now", String(Date.now())];
  const [plan] = json(request).partitions;
  await killHalfWay(t, [...request, "--execute"], directory);
  assert.deepEqual(exported(logs), EXPECTED_CSV);
  const { committed } = await loadPartition(LATEST, copyOf(t, logs), { now: Date.now() });
  assert.equal(committed.findLast(({ key }) => key.includes("gone")).value, null);

  const [done] = json([...request, "--execute"]).partitions;
  assert.equal(done.details.recordsAfter, plan.details.recordsAfter);
  assert.ok(Math.abs(done.after.bytes - plan.after.bytes) < 0.05 * plan.after.bytes);
  assert.ok(done.after.bytes < swollenBytes / 5);
  assert.deepEqual(exported(logs), EXPECTED_CSV);
  assert.deepEqual(tailOf(treeOf(directory)), tail);

  const broker = await startBrokerOnFixture(t, FIXTURE, logs, { "log.cleaner.min.cleanable.ratio": 0.01 });
  const bootstrap = ["--bootstrap-server", broker.address];
  const [abort] = abortCommandsIn(kseg(["transactions", directory, ...bootstrap], 1).stdout);
  runScript(broker, abort);
  const activeOffset = Number(untouchable.at(-1));
  await eventually("the broker's cleaner", () =>
    fs
      .readFileSync(path.join(logs, "cleaner-offset-checkpoint"), "utf8")
      .includes(`__consumer_offsets 0 ${activeOffset}\n`),
  );
  const described = runScript(broker, ["kafka-consumer-groups.sh", ...bootstrap, "--describe", "--all-groups"]);
  const rows = described
    .split("\n")
    .map((line) => line.split(/ +/))
    .filter((row) => row[1] === "orders");
  assert.deepEqual(rows.map((row) => row.slice(0, 4).join()).sort(), EXPECTED_CSV);
  assertNoComplaints(broker);
});
