// `verify --state` beside a broker that is writing, rolling, cleaning and deleting.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { verify } from "#src/index.js";
import { filesOf, flipBit } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { startBroker } from "./support/broker.js";
import { createTopics, openProducer } from "./support/clients.js";
import { trialDirectory } from "./support/cluster.js";
import { LATEST } from "./support/releases.js";

const TOPICS = [
  { name: "kept", config: { "segment.ms": 500 } },
  { name: "expiring", config: { "segment.ms": 300, "retention.ms": 2000, "file.delete.delay.ms": 100 } },
  {
    name: "cleaned",
    config: {
      "cleanup.policy": "compact",
      "segment.ms": 300,
      "min.cleanable.dirty.ratio": 0.01,
      "delete.retention.ms": 500,
      "file.delete.delay.ms": 100,
    },
  },
];

async function writeTransactions(broker, seed, count) {
  const random = seededRandom(seed);
  const producer = await openProducer(broker, { "transactional.id": `writer-${seed}` });
  for (let round = 0; round < count; round++) {
    await producer.begin();
    for (const { name } of TOPICS)
      await producer.send(`${name}-0`, [{ key: `k${random.below(20)}`, value: random.chance(0.2) ? null : "v" }]);
    await (random.chance(0.2) ? producer.abort() : producer.commit());
  }
  await producer.close();
}

test(`beside Kafka ${LATEST}, runs with a state raise no false alarm, and agree with a full one`, async (t) => {
  const logs = path.join(trialDirectory(), "logs");
  const broker = await startBroker(t, LATEST, logs, {
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 200,
    "log.flush.offset.checkpoint.interval.ms": 500,
  });
  await createTopics(broker, TOPICS);
  const options = { state: path.join(logs, "../verify.state"), rereadEvery: 10, threads: 1 };
  const serious = ({ findings }) => findings.filter(({ severity }) => severity !== "note");
  const totals = { runs: 0, read: 0, covered: 0 };
  const alarms = [];
  let isWriting = true;
  const writing = Promise.all([1, 2].map((seed) => writeTransactions(broker, seed, 150))).finally(() => {
    isWriting = false;
  });
  while (isWriting) {
    const result = await verify(logs, options);
    alarms.push(...serious(result), ...(result.state.explanation ? [result.state] : []));
    totals.runs++;
    totals.read += result.state.readSegmentCount;
    totals.covered += result.segmentCount;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  await writing;
  t.diagnostic(JSON.stringify(totals));
  assert.deepEqual(alarms, []);
  assert.ok(totals.read < totals.covered / 2);
  assert.ok(filesOf(path.join(logs, "kept-0")).length > 3, "it rolled");
  assert.ok(!fs.existsSync(path.join(logs, "expiring-0", `${"0".repeat(20)}.log`)), "it deleted");
  assert.match(fs.readFileSync(path.join(logs, "cleaner-offset-checkpoint"), "utf8"), /^cleaned 0 [1-9]/m);

  const [damaged] = filesOf(path.join(logs, "kept-0"));
  flipBit(damaged, 65);
  assert.deepEqual(
    serious(await verify(logs, options)).map(({ code, file }) => [code, file]),
    [["bad-crc", damaged]],
  );
  await broker.stop();
  const { state, ...result } = await verify(logs, options);
  assert.deepEqual(result, await verify(logs));
  assert.ok(state.readSegmentCount < result.segmentCount);
});
