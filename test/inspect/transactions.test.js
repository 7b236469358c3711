import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { offsetFileName } from "#src/codec/files/names.js";
import { encodeProducerSnapshot } from "#src/codec/files/producer-snapshot.js";
import { transactions } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, FIXTURES, manifest } from "../support/fixtures.js";
import { filesOf, flipBit, marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const NOW = 1_700_000_000_000;
const [MINUTE, WEEK] = [60_000, 7 * 86_400_000];

const plain = (ageMs) => ({ records: [{ key: "k", value: "v", timestamp: BigInt(NOW - ageMs) }] });
const data = (producerId, ageMs) => ({ ...plain(ageMs), producerId, producerEpoch: 0, isTransactional: true });

function end(outcome, producerId, ageMs) {
  const batch = marker(outcome, producerId);
  return { ...batch, records: [{ ...batch.records[0], timestamp: BigInt(NOW - ageMs) }] };
}

function write(t, segments, { name = "t-0", ...options } = {}) {
  const directory = writePartition(path.join(scratchDirectory(t), name), segments, options);
  for (const file of filesOf(directory)) fs.utimesSync(file, new Date(NOW), new Date(NOW));
  return directory;
}

/** One record of `__transaction_state` in the classic encoding, for a transaction in partition 0 of `topic`. */
function state(producerId, status, { topic = "t", ageMs = WEEK } = {}) {
  const int = (bytes, value) => Buffer.from(value.toString(16).padStart(2 * bytes, "0"), "hex");
  const string = (text) => [int(2, text.length), Buffer.from(text)];
  const key = Buffer.concat([int(2, 0), ...string("app")]);
  if (status === null) return { records: [{ key, value: null }] };
  const code = ["Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit"].indexOf(status);
  const head = [int(2, 0), int(8, producerId), int(2, 0), int(4, MINUTE), int(1, code)];
  const partitions = [int(4, 1), ...string(topic), int(4, 1), int(4, 0)];
  return { records: [{ key, value: Buffer.concat([...head, ...partitions, int(8, NOW), int(8, NOW - ageMs)]) }] };
}

const inspect = async (directory, options) =>
  (await transactions(directory, { now: BigInt(NOW), ...options })).partitions[0];

for (const fixture of FIXTURES) {
  test(`${fixture}: last stable offsets are the broker's, and the coordinator knows the open transaction`, async (t) => {
    const logs = copyFixture(t, fixture);
    const [{ now, partitions }, tree] = [manifest(fixture), treeOf(logs)];
    const result = await ksegJson(["transactions", logs, "--now", now]);
    const served = Object.entries(partitions).filter(([name]) => name !== "__cluster_metadata-0");
    assert.deepEqual(
      Object.fromEntries(result.partitions.map((one) => [`${one.topic}-${one.partition}`, one.lastStableOffset])),
      Object.fromEntries(served.map(([name, { lastStableOffset }]) => [name, lastStableOffset])),
    );
    const open = result.partitions.flatMap((one) => one.transactions);
    assert.deepEqual(
      open.map(({ coordinator, abortCommand }) => [coordinator.transactionalId, coordinator.status, abortCommand]),
      [["abandoned", "Ongoing", null]],
    );
    assert.deepEqual(treeOf(logs), tree);
  });
}

test("only an overdue transaction gets a command, and it begins at its first batch", async (t) => {
  const ended = [data(1n, 3 * WEEK), data(2n, 3 * WEEK), end("COMMIT", 1n, 3 * WEEK), end("ABORT", 2n, 3 * WEEK)];
  const directory = write(t, [ended, [data(1n, 2 * WEEK)], [data(1n, MINUTE), data(3n, 15 * MINUTE)]]);
  const { lastStableOffset, transactions: open } = await inspect(directory, { bootstrapServer: "kafka-1:9093" });
  assert.equal(lastStableOffset, 4);
  const command = "kafka-transactions.sh --bootstrap-server kafka-1:9093 abort --topic t --partition 0";
  assert.deepEqual(
    open.map((one) => [one.producerId, one.firstOffset, one.ageMs, one.abortCommand]),
    [
      [1n, 4, 2 * WEEK, `${command} --producer-id 1 --producer-epoch 0 --coordinator-epoch 0`],
      [3n, 6, 15 * MINUTE, null],
    ],
  );
  const { stdout } = await ksegExits(1, ["transactions", directory, "--now", NOW]);
  assert.match(stdout, / 4 +14d +hanging\n.* 6 +15m +open\n/);
  assert.ok(stdout.split("\n").every((line) => line.length <= 80 || line.includes("kafka-transactions.sh")));

  const properties = path.join(directory, "../server.properties");
  fs.writeFileSync(properties, `transaction.max.timeout.ms=${3 * WEEK}\n`);
  await ksegExits(0, ["transactions", directory, "--now", NOW, "--broker-config", properties]);
});

const AGES = {
  "old events behind a fresh marker": [[data(2n, MINUTE), end("COMMIT", 2n, MINUTE), data(1n, WEEK)], "marker", MINUTE],
  "a marker that slipped in ahead": [[end("COMMIT", 2n, WEEK - 5), data(1n, WEEK)], "record", WEEK],
  "a later marker": [[data(1n, WEEK), end("COMMIT", 2n, MINUTE)], "record", WEEK],
  "a date in the future": [[data(1n, -WEEK)], "file", 0],
  "no date": [[data(1n, NOW + 1)], "file", 0],
};
for (const [name, [batches, source, ageMs]] of Object.entries(AGES)) {
  test(`age, with ${name}`, async (t) => {
    const [open] = (await inspect(write(t, [batches]))).transactions;
    assert.deepEqual([open.startSource, open.ageMs], [source, ageMs]);
  });
}

for (const snapshotOffset of [10, 11]) {
  test(`a transaction whose records have expired is found in a snapshot at ${snapshotOffset}`, async (t) => {
    const directory = write(t, [[plain(0), plain(0)]], { startOffset: 10 });
    const last = { lastSequence: 0, lastOffset: 3, offsetDelta: 0, timestamp: BigInt(NOW - WEEK) };
    const producer = { producerId: 9n, producerEpoch: 2, coordinatorEpoch: 5, currentTxnFirstOffset: 3, ...last };
    fs.writeFileSync(
      path.join(directory, offsetFileName(snapshotOffset, "snapshot")),
      encodeProducerSnapshot([producer]),
    );
    const { lastStableOffset, transactions: open } = await inspect(directory);
    assert.deepEqual(
      [lastStableOffset, open[0].firstOffset, open[0].isOnlyInSnapshot, open[0].ageMs],
      [10, 3, true, WEEK],
    );
    const { stdout } = await ksegExits(1, ["transactions", directory, "--now", NOW]);
    assert.match(stdout, /records were deleted.*--producer-id 9 --producer-epoch 2 --coordinator-epoch 5\n/s);
  });
}

/** What the coordinator has logged, its verdict, and whether to abort. */
const COORDINATORS = {
  "has it under way": [[state(1n, "Ongoing")], "tracked", true],
  "saw it begin a minute ago": [[state(1n, "Ongoing", { ageMs: MINUTE })], "tracked", false],
  "is committing it": [[state(1n, "Ongoing"), state(1n, "PrepareCommit")], "tracked", false],
  "has finished": [[state(1n, "Ongoing"), state(1n, "CompleteCommit")], "untracked", true],
  "has one elsewhere": [[state(1n, "Ongoing", { topic: "other", ageMs: 0 })], "untracked", true],
  "gave the id a new producer": [[state(1n, "Ongoing"), state(2n, "Ongoing")], "not-at-hand", true],
};
for (const [name, [batches, verdict, isToAbort]] of Object.entries(COORDINATORS)) {
  test(`the coordinator ${name}`, async (t) => {
    const transactionState = [write(t, [batches], { name: "__transaction_state-0" })];
    const [open] = (await inspect(write(t, [[data(1n, WEEK)]]), { transactionState })).transactions;
    assert.deepEqual([open.coordinator.verdict, open.abortCommand !== null], [verdict, isToAbort]);
  });
}

test("a producer is forgotten only if all of the state is at hand and intact; the longest replica counts", async (t) => {
  const directory = write(t, [[data(1n, WEEK)]]);
  const replica = (batches) => write(t, [batches], { name: "__transaction_state-0" });
  const [lagging, whole] = [replica([state(1n, "Ongoing")]), replica([state(1n, "Ongoing"), state(1n, null)])];
  const properties = path.join(directory, "../server.properties");
  fs.writeFileSync(properties, "transaction.state.log.num.partitions=1\n");
  const verdict = async (...flags) => {
    const args = ["transactions", directory, "--transaction-state", whole, ...flags];
    return (await ksegJson(args, 1)).partitions[0].transactions[0].coordinator.verdict;
  };
  assert.equal(await verdict(), "not-at-hand");
  assert.equal(await verdict("--broker-config", properties, "--transaction-state", lagging), "forgotten");
  flipBit(filesOf(whole)[0], 65);
  assert.equal(await verdict("--broker-config", properties), "not-at-hand");
});

test("a partition on one disk is checked against the coordinator on another", async (t) => {
  const [first, second] = [copyFixture(t, "kafka-4.4.0"), scratchDirectory(t)];
  fs.copyFileSync(path.join(first, "meta.properties"), path.join(second, "meta.properties"));
  fs.renameSync(path.join(first, "payments-0"), path.join(second, "payments-0"));
  const { partitions } = await ksegJson(["transactions", first, second, "--topic", "payments", "--now", 2 ** 42], 1);
  assert.deepEqual(
    partitions.map(({ transactions: [open] }) => open.coordinator.transactionalId),
    ["abandoned"],
  );
});

test("damage that may hide a marker is reported", async (t) => {
  const directory = write(t, [[data(1n, 0), end("COMMIT", 1n, 0), plain(0)]]);
  flipBit(filesOf(directory)[0], 70 + 65);
  const { problems, partitions } = await ksegJson(["transactions", directory, "--now", NOW], 1);
  assert.deepEqual([problems.map(({ position }) => position), partitions[0].lastStableOffset], [[70], 0]);
});

test("a renamed copy asks for its name, and a wrong path is refused", async (t) => {
  const directory = write(t, [[data(1n, WEEK)]], { name: "copy" });
  assert.match((await ksegExits(1, ["transactions", directory])).stdout, /fill in TOPIC and N.*--topic TOPIC/s);
  await ksegExits(2, ["transactions", filesOf(directory)[0]]);
  await ksegExits(2, ["transactions", directory, "--transaction-state", write(t, [[plain(0)]])]);
});
