// `diff` must find nothing wrong with what Kafka's own cleaner does to one of two replicas.
import assert from "node:assert/strict";
import { test } from "node:test";
import { diff } from "#src/index.js";
import { clean } from "./support/library.js";
import { Twins } from "./support/twins.js";

const DAY_MS = 86_400_000;
const START_MS = Date.UTC(2024, 0, 1);

test("a replica that Kafka cleans stays equivalent to one that it does not, pass after pass", async (t) => {
  const twins = new Twins(t, 40, { startsBeforeAborts: true });
  const config = { "cleanup.policy": "compact" };
  let cleanedRecords = 0;
  for (const [day, stepCount] of [50, 25, 0, 15, 0].entries()) {
    const now = START_MS + day * DAY_MS;
    if (stepCount > 0) await twins.append(stepCount, now - DAY_MS, now);
    for (const { name, kafka: cleaned, kseg: untouched } of twins.partitions) {
      await clean(cleaned, { now });
      const { a, b, divergence, problems } = await diff(untouched, cleaned, { config });
      assert.deepEqual([divergence, problems, b.ownRecords], [null, [], 0], `${name}, pass ${day + 1}`);
      cleanedRecords += a.ownRecords;
    }
  }
  assert.ok(cleanedRecords > 0);
});
