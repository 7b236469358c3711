// Kafka 4.4's retention and `kseg retain`, given the same logs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { configFlags, kseg } from "./support/kseg.js";
import { loadPartition, retain, scan } from "./support/library.js";
import { LATEST } from "./support/releases.js";
import { TOPIC, Twins } from "./support/twins.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const START_MS = Date.UTC(2024, 0, 1);

/** The steps appended before each daily round. On the quiet day whole logs expire. */
const STEPS_BEFORE_ROUND = [50, 25, 0, 15];

const VARIANTS = {
  "by time": { "retention.ms": 10 * HOUR_MS, "retention.bytes": -1 },
  "by size": { "retention.ms": -1, "retention.bytes": 3000 },
  "by time and size": { "retention.ms": 30 * HOUR_MS, "retention.bytes": 5000 },
  "down to no bytes": { "retention.ms": -1, "retention.bytes": 0 },
  "by log start alone": { "retention.ms": 1000 * DAY_MS, "retention.bytes": -1 },
};

for (const [group, [name, limits]] of Object.entries(VARIANTS).entries()) {
  test(`random logs keep the same segments, round after round: ${name}`, async (t) => {
    const config = { "cleanup.policy": "delete", ...limits };
    const twins = new Twins(t, 10 + group);
    let deletedSegments = 0;
    for (const [day, stepCount] of STEPS_BEFORE_ROUND.entries()) {
      const now = START_MS + day * DAY_MS;
      if (stepCount > 0) await twins.append(stepCount, now - DAY_MS, now);
      kseg(["retain", twins.ksegLogs, "--topic", TOPIC, ...configFlags(config), "--now", now, "--execute"]);
      kseg(["verify", twins.ksegLogs, "--deep"]);

      for (const partition of twins.partitions) {
        deletedSegments += (await retain(partition.kafka, { now, config })).deletedSegments;
        partition.history.replaceProducers();
        const state = async (directory) => ({
          where: `${partition.name}, round ${day + 1}`,
          segments: (await scan(directory)).segments,
          ...(await loadPartition(LATEST, directory, { now })),
        });
        assert.deepEqual(await state(partition.kseg), await state(partition.kafka));
      }
    }
    assert.ok(deletedSegments > 0);
  });
}
