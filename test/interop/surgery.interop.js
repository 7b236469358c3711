// Real brokers start on what `erase` and `truncate` left, serve exactly the rest, and take more.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { copyFixture, expectedBatches, expectedCommitted, expectedRecords, manifest } from "../support/fixtures.js";
import { batchesOf, filesOf, scratchDirectory } from "../support/logs.js";
import { eventually, startBroker, startBrokerOnFixture } from "./support/broker.js";
import { consume, createTopics, openProducer } from "./support/clients.js";
import { kseg } from "./support/kseg.js";
import { abortCommandsIn, assertNoComplaints, runScript } from "./support/operator.js";
import { LATEST } from "./support/releases.js";

const range = (first, last) => ({
  args: ["--offset", `${first}-${last}`],
  takes: ({ offset }) => offset >= first && offset <= last,
});
const erase = (...choices) => ({
  args: ["erase", ...choices.flatMap(({ args }) => args)],
  keeps: (record) => !choices.some(({ takes }) => takes(record)),
});
const key = (text) => ({ args: ["--key", text], takes: (record) => record.key === text });
const truncate = ({ before, after }) => ({
  args: [
    "truncate",
    ...Object.entries({ before, after }).flatMap(([flag, at]) => (at === undefined ? [] : [`--${flag}`, at])),
  ],
  keeps: ({ offset }) => !(offset < before || offset > after),
  after,
});

/** One broker start judges them all. The cuts in `payments` fall inside batches and inside transactions. */
const JOBS = {
  "kafka-4.4.0": {
    "payments-0": erase(range(0, 30), range(50, 52), range(100, 999)),
    "accounts-0": erase(key("key-1"), key("key-2")),
    "orders-0": erase(range(20, 200), range(260, 999)),
    "librdkafka-0": erase(range(0, 999)),
    "append-time-0": truncate({ before: 33, after: 77 }),
    "cleaned-0": truncate({ after: 90 }),
    "orders-1": truncate({ before: 135 }),
    "trimmed-0": truncate({ after: 6 }),
  },
  "kafka-4.4.0-killed": {
    "payments-0": truncate({ before: 19, after: 53 }),
    "orders-0": truncate({ before: 101 }),
    "orders-1": erase(range(0, 3), range(120, 999)),
  },
  "kafka-2.1.1": {
    "payments-0": truncate({ before: 18, after: 56 }),
    "accounts-0": erase(key("key-1")),
    "v0-0": { ...erase(range(5, 40), range(100, 999)), leavesLag: true },
    "v1-0": truncate({ before: 11, after: 60 }),
    "upgraded-0": erase(range(30, 120)),
  },
};

/** What Kafka read from the original, less what the job removes. */
function expectationOf(fixture, name, { keeps, after = Number.POSITIVE_INFINITY }) {
  const { logStartOffset, logEndOffset } = manifest(fixture).partitions[name];
  const batches = expectedBatches(fixture, name).filter(({ baseOffset }) => baseOffset <= after);
  const open = new Map();
  for (const batch of batches) {
    if (batch.kind !== "transactional") open.delete(batch.producerId);
    else open.set(batch.producerId, [...(open.get(batch.producerId) ?? []), batch]);
  }
  const undecided = [...open.values()].flat();
  const isUndecided = ({ offset }) =>
    undecided.some((batch) => offset >= batch.baseOffset && offset <= batch.lastOffset);
  const stays = (record) => record.offset >= logStartOffset && keeps(record);
  const committed = expectedCommitted(fixture, name).filter(stays);
  const last = batches.at(-1);
  return {
    uncommitted: expectedRecords(fixture, name).filter(stays),
    committed: committed.filter(({ offset }) => !(offset >= undecided[0]?.baseOffset)),
    onceAborted: committed.filter((record) => !isUndecided(record)),
    openTransactions: open.size,
    // A batch that is cut through keeps its last offset, unless its format is old.
    endOffset: after > logEndOffset ? logEndOffset : last.magic === 2 ? last.lastOffset + 1 : after + 1,
  };
}

/** The next start replays every segment, and rebuilds the indexes and the producers' state from the log alone. */
function forceRecovery({ logDirectory }) {
  for (const name of [".kafka_cleanshutdown", "recovery-point-offset-checkpoint"])
    fs.rmSync(path.join(logDirectory, name));
}

const readBoth = async (broker, name) => [await consume(broker, name), await consume(broker, name, "read_committed")];

async function assertTakesMore(broker, name, { endOffset, uncommitted }) {
  // Old formats cannot hold a producer id.
  const isOld = /^v\d/.test(name);
  const producer = await openProducer(broker, { "enable.idempotence": !isOld });
  assert.deepEqual(await producer.send(name, [{ key: "appended", value: "later" }]), [endOffset], name);
  await producer.close();
  const records = await consume(broker, name);
  assert.deepEqual([records.slice(0, -1), records.at(-1).offset], [uncommitted, endOffset], name);
}

async function assertReopenedCanBeAborted(broker, name, { openTransactions, onceAborted }) {
  const directory = path.join(broker.logDirectory, name);
  const { stdout } = kseg(["transactions", directory, "--bootstrap-server", broker.address, "--now", 2 ** 42], 1);
  const commands = abortCommandsIn(stdout);
  assert.equal(commands.length, openTransactions);
  for (const command of commands) runScript(broker, command);
  const producer = await openProducer(broker, { "transactional.id": "afterwards" });
  await producer.begin();
  await producer.send(name, [{ key: "appended", value: "atomic" }]);
  await producer.commit();
  await producer.close();
  const committed = await eventually("the commit", async () => {
    const records = await consume(broker, name, "read_committed");
    return records.at(-1)?.value === "atomic" && records;
  });
  assert.deepEqual(committed.slice(0, -2), onceAborted);
}

for (const [fixture, jobs] of Object.entries(JOBS)) {
  test(`${fixture} serves what erase and truncate left, also after recovering it`, async (t) => {
    const logs = copyFixture(t, fixture);
    const expected = Object.entries(jobs).map(([name, job]) => [name, expectationOf(fixture, name, job)]);
    for (const [name, { args }] of Object.entries(jobs)) kseg([...args, path.join(logs, name), "--execute"]);
    const broker = await startBrokerOnFixture(t, fixture, logs);
    for (const [name, expectation] of expected) {
      assert.ok(expectation.uncommitted.length < expectedRecords(fixture, name).length, name);
      if (!jobs[name].leavesLag)
        assert.deepEqual(await readBoth(broker, name), [expectation.uncommitted, expectation.committed], name);
      await assertTakesMore(broker, name, expectation);
      if (jobs[name].after && expectation.openTransactions > 0)
        await assertReopenedCanBeAborted(broker, name, expectation);
    }
    assertNoComplaints(broker);

    const readAll = () => Promise.all(expected.map(([name]) => readBoth(broker, name)));
    const served = await readAll();
    await broker.stop();
    forceRecovery(broker);
    await broker.start();
    assert.deepEqual(await readAll(), served);
    assertNoComplaints(broker);
  });
}

test("producers that outlive the operation carry on", async (t) => {
  const broker = await startBroker(t, LATEST, path.join(scratchDirectory(t), "logs"));
  const names = ["erased-0", "replayed-0", "cut-0"];
  await createTopics(
    broker,
    names.map((name) => ({ name: name.slice(0, -2) })),
  );
  const records = (...keys) => keys.map((text) => ({ key: text, value: "v" }));
  const keysOf = async (name) =>
    (await readBoth(broker, name)).map((read) => read.map((record) => record.key).join(" "));
  const idempotent = await openProducer(broker);
  const transactional = await openProducer(broker, { "transactional.id": "app", "transaction.timeout.ms": 900_000 });
  await transactional.begin();
  for (const name of names) {
    await transactional.send(name, records("secret"));
    await idempotent.send(name, records("kept", "secret"));
    await idempotent.send(name, records("secret", "secret"));
  }
  await broker.stop();
  const [erased, replayed, cut] = names.map((name) => path.join(broker.logDirectory, name));
  for (const directory of [erased, replayed]) kseg(["erase", directory, "--key", "secret", "--execute"]);
  kseg(["truncate", cut, "--before", 1, "--after", 1, "--execute"]);
  // A broker replays the log in place of a corrupt snapshot.
  for (const snapshot of filesOf(replayed, ".snapshot")) fs.truncateSync(snapshot, 0);
  await broker.start();

  for (const name of names) {
    await idempotent.send(name, records("next"));
    assert.deepEqual(await keysOf(name), ["kept next", ""], name);
    await transactional.send(name, records("atomic"));
  }
  await transactional.commit();
  for (const name of names) {
    await eventually("the commit", async () => (await keysOf(name))[1] !== "");
    assert.deepEqual(await keysOf(name), ["kept next atomic", "kept next atomic"], name);
  }
  await Promise.all([idempotent.close(), transactional.close()]);
  // A producer whose sequence the broker had refused would have started again from 0.
  for (const directory of [erased, replayed])
    assert.equal(batchesOf(directory).find(({ baseOffset }) => baseOffset === 5).baseSequence, 4);
});
