// Kafka 4.4's cleaner and `kseg compact`, given the same logs.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { scratchDirectory } from "../support/logs.js";
import { configFlags, kseg } from "./support/kseg.js";
import { clean, loadLogDirectory, scan, writeLog } from "./support/library.js";
import { LATEST } from "./support/releases.js";
import { TOPIC, Twins } from "./support/twins.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const START_MS = Date.UTC(2024, 0, 1);

/** The steps appended before each daily pass. The quiet days let horizons run out and markers go. */
const STEPS_BEFORE_PASS = [50, 25, 0, 15, 0, 0];

const VARIANTS = [
  { name: "default settings, where a horizon falls exactly on the next pass" },
  { name: "no delete retention", config: { "delete.retention.ms": 0 } },
  { name: "a horizon just after the next pass", config: { "delete.retention.ms": DAY_MS + 1 } },
  { name: "a compaction lag", config: { "min.compaction.lag.ms": 9 * HOUR_MS, "delete.retention.ms": HOUR_MS } },
  { name: "little room to merge", config: { "segment.index.bytes": 72, "index.interval.bytes": 1 << 20 } },
  { name: "the active segment included", roll: true },
];

for (const [group, { name, config: overrides, roll }] of VARIANTS.entries()) {
  test(`random logs come out alike, pass after pass: ${name}`, async (t) => {
    const config = { "cleanup.policy": "compact", ...overrides };
    const twins = new Twins(t, group, { startsBeforeAborts: true });
    const seen = { emptied: 0, horizons: 0, gaps: 0 };
    for (const [day, stepCount] of STEPS_BEFORE_PASS.entries()) {
      const now = START_MS + day * DAY_MS;
      if (stepCount > 0) await twins.append(stepCount, now - DAY_MS, now);
      const flags = [...configFlags(config), ...(roll ? ["--include-active"] : [])];
      kseg(["compact", twins.ksegLogs, "--topic", TOPIC, ...flags, "--now", now, "--execute"]);
      kseg(["verify", twins.ksegLogs, "--deep"]);

      for (const partition of twins.partitions) {
        await clean(partition.kafka, { now, config, roll });
        const [actual, expected] = [await scan(partition.kseg), await scan(partition.kafka)];
        assertAlike(`${partition.name}, pass ${day + 1}`, actual, expected);
        seen.emptied += actual.batches.filter((batch) => batch.count === 0).length;
        seen.horizons += actual.batches.filter((batch) => batch.deleteHorizon >= 0).length;
        seen.gaps += actual.batches.filter((batch) => batch.count <= batch.lastOffset - batch.baseOffset).length;
      }
    }
    const load = (logs) => loadLogDirectory(LATEST, logs, { now: START_MS });
    assert.deepEqual(await load(twins.ksegLogs), await load(twins.kafkaLogs));
    for (const [what, count] of Object.entries(seen)) assert.ok(count > 0, `the logs never had ${what}`);
  });
}

/** Names the first batch that differs, where a diff of two long lists would not. */
function assertAlike(where, actual, expected) {
  for (const [index, batch] of expected.batches.entries()) {
    assert.deepEqual(
      actual.batches[index],
      batch,
      `${where}: ${JSON.stringify({ kseg: actual.batches[index], kafka: batch })}`,
    );
  }
  assert.equal(actual.batches.length, expected.batches.length, where);
  assert.deepEqual({ where, records: actual.records }, { where, records: expected.records });
}

/** Cleans a copy of one log on each side, and gives the offsets of the data records that each side leaves. */
async function survivors(t, log) {
  const [kafkas, ours] = [scratchDirectory(t), scratchDirectory(t)].map((logs) => path.join(logs, "keys-0"));
  for (const directory of [kafkas, ours]) await writeLog(directory, { ...log, now: START_MS });
  await clean(kafkas, { now: START_MS });
  kseg(["compact", ours, "--now", START_MS, "--execute"]);
  const offsets = async (directory) => (await scan(directory)).records.map((record) => record.offset);
  return { kafka: await offsets(kafkas), kseg: await offsets(ours) };
}

const ROLL = { roll: true };
const PRODUCER = { producerId: 1, producerEpoch: 0 };
const batchOf = (...keys) => ({ records: keys.map((key) => ({ key, value: "value", timestamp: START_MS })) });
const transactionOf = (key) => ({ ...batchOf(key), ...PRODUCER, baseSequence: 0, transactional: true });
const markerOf = (marker) => ({ ...PRODUCER, marker, timestamp: START_MS });

test("of two keys with one MD5, Kafka deletes one and kseg keeps both", async (t) => {
  const first = "TEXTCOLLBYfGiJUETHQ4hAcKSMd5zYpgqf1YRDhkmxHkhPWptrkoyz28wnI9V0aHeAuaKnak";
  const steps = [batchOf(first, first, first.replace("hAcK", "hEcK")), ROLL];
  assert.deepEqual(await survivors(t, { steps }), { kafka: [2], kseg: [1, 2] });
});

test("a commit above the high watermark supersedes in a Kafka that has just started, but not in kseg", async (t) => {
  const steps = [batchOf("key"), transactionOf("key"), ROLL, markerOf("commit")];
  assert.deepEqual(await survivors(t, { steps, highWatermark: 2 }), { kafka: [1], kseg: [0, 1] });
});

test("Kafka keeps a record whose abort lies below the log start, and kseg removes it", async (t) => {
  const steps = [transactionOf("aborted"), markerOf("abort"), batchOf("key"), ROLL];
  assert.deepEqual(await survivors(t, { steps, logStartOffset: 2 }), { kafka: [0, 2], kseg: [2] });
});
