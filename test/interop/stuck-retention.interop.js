// Retention is seven days and the data is months old: find out why, get past it, start the broker.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import {
  aged,
  baseOffsetsOf,
  DAY_MS,
  dated,
  daysAgo,
  NOW,
  setMtime,
  writeCheckpoint,
  YEAR_2037,
} from "../support/dated-logs.js";
import { copyFixture } from "../support/fixtures.js";
import { filesOf, recordsOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { startBrokerOnFixture } from "./support/broker.js";
import { consume, produce } from "./support/clients.js";
import { kseg } from "./support/kseg.js";
import { retain } from "./support/library.js";

const FIXTURE = "kafka-4.4.0";
const NAME = "librdkafka-0";
const WEEK = ["--retention-ms", "7d", "--now", NOW, "--json"];

const SEGMENTS = [
  [dated(daysAgo(120)), dated(YEAR_2037), dated(daysAgo(119))],
  [dated(daysAgo(90) * 1000), dated(daysAgo(89))],
  [dated(daysAgo(60) / 1000, daysAgo(59) / 1000)],
  [dated(-1)],
  ...aged(30, 3, 0),
];

/** Gives a partition that the fixture's broker knows these segments, less the first few. */
function writeStuckLog(logs, skipped = 0) {
  const directory = path.join(logs, NAME);
  fs.mkdirSync(directory, { recursive: true });
  for (const name of fs.readdirSync(directory)) if (/^\d/.test(name)) fs.rmSync(path.join(directory, name));
  writePartition(directory, SEGMENTS.slice(skipped));
  setMtime(filesOf(directory)[3 - skipped], daysAgo(45));
  writeCheckpoint(logs, "replication", { [NAME]: recordsOf(directory).length });
  return directory;
}

const run = (...args) => JSON.parse(kseg([...args, ...WEEK]).stdout);

test("the plan is what Kafka deletes, whichever odd segment comes first", async (t) => {
  const counts = [];
  for (const skipped of [0, 1, 2, 3]) {
    const directory = writeStuckLog(scratchDirectory(t), skipped);
    const [{ details }] = run("retain", directory).partitions;
    const { deletedSegments } = await retain(directory, { now: NOW, config: { "retention.ms": 7 * DAY_MS } });
    assert.equal(details.deleted.length, deletedSegments);
    counts.push(deletedSegments);
  }
  assert.deepEqual(counts, [0, 0, 3, 2]);
});

test("the blocking record is found and passed, and the broker serves the rest unchanged", async (t) => {
  const logs = copyFixture(t, FIXTURE);
  const directory = writeStuckLog(logs);
  const young = recordsOf(directory)
    .slice(-4)
    .map(({ offset, timestamp }) => [offset, Number(timestamp)]);
  const oldBytes = filesOf(directory)
    .slice(0, -2)
    .reduce((sum, file) => sum + fs.statSync(file).size, 0);

  const [{ code, offset, timestamp, heldBytes }] = run("explain", directory).causes;
  assert.deepEqual([code, offset, timestamp, heldBytes], ["future-timestamp", 1, YEAR_2037, oldBytes]);

  assert.deepEqual(run("retain", directory).partitions[0].details.deleted, []);
  const before = treeOf(directory);
  const [plan] = run("retain", directory, "--ignore-future-timestamps").partitions;
  assert.match(plan.warnings.join(), /2 records, from offset 5 on, stamped in seconds/);
  assert.deepEqual(treeOf(directory), before);
  const [done] = run("retain", directory, "--ignore-future-timestamps", "--execute").partitions;
  assert.deepEqual(done.details, plan.details);
  assert.deepEqual(baseOffsetsOf(directory), [10, 12]);
  for (const [file, state] of Object.entries(treeOf(directory)))
    if (/^\d/.test(file)) assert.equal(state, before[file]);

  const broker = await startBrokerOnFixture(t, FIXTURE, logs);
  assert.deepEqual(
    (await consume(broker, NAME)).map((record) => [record.offset, record.timestamp]),
    young,
  );
  assert.deepEqual(await produce(broker, NAME, [{ value: "next" }]), [14]);
});
