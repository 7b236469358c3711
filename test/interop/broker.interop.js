// Real brokers start on what kseg wrote, serve it, take more, and go on cleaning it.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { copyFixture, expectedRecords, manifest, passTime } from "../support/fixtures.js";
import { eventually, startBrokerOnFixture } from "./support/broker.js";
import { consume, openProducer } from "./support/clients.js";
import { configFlags, kseg } from "./support/kseg.js";
import { clean, loadPartition, retain } from "./support/library.js";
import { assertNoComplaints } from "./support/operator.js";
import { LATEST } from "./support/releases.js";

const COMPACTED = ["accounts-0", "payments-0", "cleaned-0", "append-time-0", "v0-0", "v1-0", "upgraded-0"];

/** One broker start judges every command and codec, because each partition gets a different one. */
function jobs(now) {
  const compact = (partition, pass, roll = false) => ({
    partition,
    args: [
      "compact",
      "--config",
      "cleanup.policy=compact",
      "--now",
      passTime(now, pass),
      ...(roll ? ["--include-active"] : []),
    ],
    inKafka: (directory) => clean(directory, { now: passTime(now, pass), roll }),
  });
  const expire = (partition, config) => ({
    partition,
    args: ["retain", ...configFlags(config), "--now", now],
    inKafka: (directory) => retain(directory, { now, config }),
  });
  const recompress = (partition, codec) => ({ partition, args: ["recompress", "--codec", codec], inKafka() {} });
  return [
    compact("accounts-0", 1, true),
    compact("payments-0", 1),
    compact("payments-0", 2),
    compact("__consumer_offsets-0", 1),
    compact("__transaction_state-0", 1),
    compact("v0-0", 1),
    compact("v1-0", 1),
    expire("trimmed-0", { "retention.ms": 1, "retention.bytes": -1 }),
    expire("orders-1", { "retention.ms": -1, "retention.bytes": 4000 }),
    recompress("orders-0", "zstd"),
    recompress("orders-1", "snappy"),
    recompress("librdkafka-0", "gzip"),
    recompress("append-time-0", "none"),
    recompress("cleaned-0", "lz4"),
    recompress("upgraded-0", "lz4"),
  ];
}

/** Runs the jobs with kseg and, on another copy, with Kafka. Gives kseg's log directory and Kafka's reading of its own. */
async function rewrite(t, fixture, inPlace) {
  const { now, partitions } = manifest(fixture);
  const reference = copyFixture(t, fixture);
  const expected = new Map();
  let logs = copyFixture(t, fixture);
  for (const [index, { partition, args, inKafka }] of jobs(now).entries()) {
    if (!(partition in partitions)) continue;
    const [, topic, number] = partition.match(/(.*)-(\d+)/);
    const result = inPlace ? logs : path.join(path.dirname(logs), `output${index}`);
    kseg([...args, logs, "--topic", topic, "--partition", number, ...(inPlace ? ["--execute"] : ["--output", result])]);
    logs = result;
    await inKafka(path.join(reference, partition));
    expected.set(partition, await loadPartition(LATEST, path.join(reference, partition), { now }));
  }
  return { logs, expected };
}

/** Kafka 4.4's cleaner converts old formats, so it only says which records stay. Their content is the fixture's. */
const originals = (fixture, partition, survivors) =>
  expectedRecords(fixture, partition).filter(({ offset }) => survivors.some((record) => record.offset === offset));

async function assertServes(broker, fixture, expected) {
  // Old formats cannot hold a producer id.
  const producer = await openProducer(broker, { "enable.idempotence": false });
  for (const [partition, { uncommitted, committed, logEndOffset }] of expected) {
    assert.deepEqual(await consume(broker, partition), originals(fixture, partition, uncommitted));
    assert.deepEqual(await consume(broker, partition, "read_committed"), originals(fixture, partition, committed));
    if (partition.startsWith("__")) continue;
    assert.deepEqual(await producer.send(partition, [{ key: "appended", value: "later" }]), [logEndOffset], partition);
    assert.equal((await consume(broker, partition)).at(-1).value, "later");
  }
  await producer.close();
}

/** Each key's last record, less the deleted keys. */
function liveRecords(records) {
  const last = new Map(records.map((record) => [JSON.stringify(record.key), record]));
  return records.filter((record) => record.value !== null && last.get(JSON.stringify(record.key)) === record);
}

async function assertGoesOnCleaning(broker, partitions) {
  await broker.stop();
  broker.settings = { "log.cleaner.min.cleanable.ratio": 0, "log.roll.ms": 1 };
  await broker.start();
  // Its successor aborts the transaction that was left open, which the coordinator must still know of.
  await (await openProducer(broker, { "transactional.id": "abandoned" })).close();

  const producer = await openProducer(broker, { "enable.idempotence": false });
  const values = async (partition) =>
    (await consume(broker, partition, "read_committed")).filter(({ value }) => value !== null);
  for (const partition of partitions) {
    await eventually("the open transaction to end", async () => (await values(partition)).at(-1).value === "later");
    const before = await consume(broker, partition, "read_committed");
    const updates = ["key-1", "key-2", "appended"].map((key) => ({ key, value: "newest" }));
    const [firstNew] = await producer.send(partition, updates);
    const survivors = liveRecords(before).filter(({ key }) => !updates.some((update) => update.key === key));
    await eventually(
      `the broker to clean ${partition}`,
      async () => {
        // A later record closes the segment that holds the updates.
        await producer.send(partition, [{ key: "tick", value: "tick" }]);
        const old = (await values(partition)).filter(({ offset }) => offset < firstNew);
        return isDeepStrictEqual(old, survivors);
      },
      30_000,
    );
  }
  await producer.close();
}

for (const fixture of ["kafka-2.1.1", "kafka-3.9.1", "kafka-4.4.0"]) {
  test(`${fixture} serves a directory rewritten in place, and its cleaner carries on`, async (t) => {
    const { logs, expected } = await rewrite(t, fixture, true);
    const broker = await startBrokerOnFixture(t, fixture, logs);
    await assertServes(broker, fixture, expected);
    assertNoComplaints(broker);
    await assertGoesOnCleaning(
      broker,
      COMPACTED.filter((partition) => expected.has(partition)),
    );
    assertNoComplaints(broker);
  });

  test(`${fixture} serves a directory made by --output`, async (t) => {
    const { logs, expected } = await rewrite(t, fixture, false);
    const broker = await startBrokerOnFixture(t, fixture, logs);
    await assertServes(broker, fixture, expected);
    assertNoComplaints(broker);
  });
}
