// Thousands of partitions, and of segments, with 256 file descriptors. It needs no Kafka, but takes too long for `npm test`.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { decodeOffsetCheckpoint } from "#src/index.js";
import { daysAgo, NOW, writeCheckpoint } from "../support/dated-logs.js";
import { filesOf, writePartition } from "../support/logs.js";
import { KSEG } from "./support/kseg.js";

const PARTITIONS = 5000;
const SEGMENTS = 20_000;
const ALL = ["--topic", "*", "--now", NOW];

/** In memory where there is room for it, since the writing commands sync some hundred thousand times. */
function quickDirectory(t) {
  const { bavail = 0, bsize = 0 } = fs.existsSync("/dev/shm") ? fs.statfsSync("/dev/shm") : {};
  const root = fs.mkdtempSync(path.join(bavail * bsize > 2 ** 31 ? "/dev/shm" : os.tmpdir(), "kseg-scale-"));
  t.after(() => fs.rmSync(root, { recursive: true, force: true }));
  return root;
}

function limited(...args) {
  const command = ["-c", 'ulimit -n 256 && exec "$@"', "sh", process.execPath, KSEG, ...args.map(String)];
  const run = spawnSync("sh", command, { encoding: "utf8", maxBuffer: 2 ** 30 });
  assert.equal(run.status, 0, `kseg ${args.join(" ")}\n${run.stderr}${run.stdout.slice(0, 2000)}`);
  return run.stdout;
}

const json = (...args) => JSON.parse(limited(...args, "--json"));
const countDone = (...args) => json(...args).partitions.filter(({ outcome }) => outcome === "done").length;

/** Each has a key of its own, and one that the next supersedes. */
function segment(number, ageDays) {
  const timestamp = BigInt(daysAgo(ageDays) + number);
  return [{ records: ["shared", `own-${number}`].map((key) => ({ key, timestamp, value: "v".repeat(100) })) }];
}

/** What both shapes go through. `recordCount` is that of the whole log directory. */
function readAll(logs, segmentCount, recordCount) {
  const { topics, deep } = json("stats", logs, "--deep");
  assert.equal(
    topics.reduce((sum, topic) => sum + topic.segmentCount, 0),
    segmentCount,
  );
  assert.equal(deep.kinds.live.records + deep.kinds.superseded.records, recordCount);
  assert.equal(json("verify", logs, "--deep").segmentCount, segmentCount);
  assert.equal(limited("dump", logs, "--records", "--json").split("\n").length - 1, recordCount);
}

test(`a log directory of ${PARTITIONS} partitions`, (t) => {
  const root = quickDirectory(t);
  const [logs, backup, copy] = ["logs", "backup", "copy"].map((name) => path.join(root, name));
  const names = Array.from({ length: PARTITIONS }, (_, number) => `topic${number % 500}-${Math.floor(number / 500)}`);
  const model = writePartition(path.join(root, "model"), [segment(0, 30), segment(1, 20), segment(2, 1)]);
  const files = fs.readdirSync(model).map((file) => [file, fs.readFileSync(path.join(model, file))]);
  for (const name of names) {
    fs.mkdirSync(path.join(logs, name), { recursive: true });
    for (const [file, bytes] of files) fs.writeFileSync(path.join(logs, name, file), bytes);
  }
  for (const kind of ["replication", "recovery-point"])
    writeCheckpoint(logs, kind, Object.fromEntries(names.map((name) => [name, 6])));

  readAll(logs, 3 * PARTITIONS, 6 * PARTITIONS);
  assert.equal(countDone("recompress", logs, "--codec", "gzip", "--output", copy), PARTITIONS);
  fs.rmSync(copy, { recursive: true });
  assert.equal(countDone("retain", logs, ...ALL, "--retention-ms", "25d", "--execute", "--backup", backup), PARTITIONS);
  assert.equal(countDone("undo", backup, "--execute"), PARTITIONS);
  assert.equal(countDone("compact", logs, ...ALL, "--execute"), PARTITIONS);
  assert.deepEqual(
    decodeOffsetCheckpoint(fs.readFileSync(path.join(logs, "cleaner-offset-checkpoint"))).map(({ offset }) => offset),
    Array(PARTITIONS).fill(4),
  );
  assert.equal(json("verify", logs).segmentCount, 2 * PARTITIONS);
});

test(`a partition of ${SEGMENTS} segments`, (t) => {
  const root = quickDirectory(t);
  const [logs, backup] = ["logs", "backup"].map((name) => path.join(root, name));
  const segments = Array.from({ length: SEGMENTS }, (_, number) => segment(number, number < SEGMENTS / 2 ? 30 : 1));
  const directory = writePartition(path.join(logs, "orders-0"), segments);
  for (const kind of ["replication", "recovery-point"]) writeCheckpoint(logs, kind, { "orders-0": 2 * SEGMENTS });

  readAll(logs, SEGMENTS, 2 * SEGMENTS);
  assert.equal(json("stats", directory).partitions[0].segments.length, SEGMENTS);
  assert.equal(json("lookup", directory, "--key", "own-7").record.offset, 15);
  assert.ok(json("explain", directory, "--now", NOW).causes.some(({ code }) => code === "retention-due"));

  assert.equal(countDone("compact", logs, ...ALL, "--execute", "--backup", backup), 1);
  assert.equal(filesOf(directory).length, 2);
  assert.equal(countDone("undo", backup, "--execute"), 1);
  fs.rmSync(backup, { recursive: true });
  assert.equal(countDone("recompress", logs, "--codec", "gzip", "--execute"), 1);
  assert.equal(countDone("retain", logs, ...ALL, "--retention-ms", "7d", "--execute"), 1);
  assert.equal(json("verify", logs).segmentCount, SEGMENTS / 2);
});
