// `transactions` and `groups` beside a running broker, and Kafka's own tools fed with what they print.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { filesOf, scratchDirectory, treeOf } from "../support/logs.js";
import { eventually, startBroker } from "./support/broker.js";
import { commitOffsets, consume, createTopics, deleteRecords, openProducer, produce } from "./support/clients.js";
import { kseg } from "./support/kseg.js";
import { abortCommandsIn, runScript } from "./support/operator.js";
import { LATEST } from "./support/releases.js";

const DAY_MS = 86_400_000;

const aged = (value, days = 0) => [{ key: value, value, timestamp: Date.now() - days * DAY_MS }];
const committed = async (broker, name) => (await consume(broker, name, "read_committed")).map(({ value }) => value);
const rowsOf = (table) => table.split("\n").map((line) => line.trim().split(/\s+/));

async function begin(broker, id) {
  const producer = await openProducer(broker, { "transactional.id": id, "transaction.timeout.ms": 900_000 });
  await producer.begin();
  return producer;
}

/** Leaves a transaction open whose only record the broker has deleted, segment and all. */
async function expireOpenTransaction(broker, name) {
  const producer = await begin(broker, `expired-${name}`);
  await producer.send(name, aged("expired", 30));
  await producer.close();
  await produce(broker, name, aged("first", 21));
  await deleteRecords(broker, name, 1);
  const segment = path.join(broker.logDirectory, name, "00000000000000000000.log");
  await eventually("retention to delete the segment", () => !fs.existsSync(segment));
}

function assertAgreesWithBroker(broker, { topic, partition, transactions }) {
  const where = ["--topic", topic, "--partition", String(partition)];
  const table = runScript(broker, [
    "kafka-transactions.sh",
    "--bootstrap-server",
    broker.address,
    "describe-producers",
    ...where,
  ]);
  const open = rowsOf(table).filter((row) => /^\d+$/.test(row[5]));
  assert.deepEqual(
    transactions.map((one) => [one.producerId, one.producerEpoch, one.coordinatorEpoch, one.firstOffset]),
    open.map((row) => [0, 1, 2, 5].map((column) => Number(row[column]))).sort((a, b) => a[3] - b[3]),
  );
}

async function findsWhatOnlyTheRunningBrokerKnows(broker) {
  await expireOpenTransaction(broker, "quiet-0");
  const directory = path.join(broker.logDirectory, "quiet-0");
  assert.deepEqual(filesOf(directory, ".snapshot"), [path.join(directory, "00000000000000000001.snapshot")]);
  const [partition] = JSON.parse(kseg(["transactions", directory, "--json"]).stdout).partitions;
  assertAgreesWithBroker(broker, partition);
  assert.deepEqual([partition.lastStableOffset, await committed(broker, "quiet-0")], [1, []]);
}

async function unfreezesConsumers(t, broker) {
  const name = "frozen-0";
  await expireOpenTransaction(broker, name);
  const old = await begin(broker, "old");
  await old.send(name, aged("old", 14));
  await old.close();
  for (const outcome of ["commit", "abort"]) {
    const producer = await begin(broker, outcome);
    await producer.send(name, aged(outcome));
    await producer[outcome]();
    await producer.close();
  }
  await eventually("both markers", () => {
    const { stdout } = kseg(["transactions", path.join(broker.logDirectory, name), "--json"]);
    return JSON.parse(stdout).partitions[0].logEndOffset === 7;
  });
  // A transaction hangs when its coordinator has lost track of it.
  await broker.stop();
  kseg(["truncate", path.join(broker.logDirectory, "__transaction_state-0"), "--after", -1, "--execute"]);
  await broker.start();
  const young = await begin(broker, "young");
  await young.send(name, aged("young"));
  assert.deepEqual(await committed(broker, name), []);

  const copy = path.join(scratchDirectory(t), name);
  fs.cpSync(path.join(broker.logDirectory, name), copy, { recursive: true });
  const tree = treeOf(copy);
  const args = ["transactions", copy, "--bootstrap-server", broker.address];
  const checked = [...args, "--transaction-state", broker.logDirectory, "--metadata-dir", broker.logDirectory];
  const [partition] = JSON.parse(kseg([...checked, "--json"], 1).stdout).partitions;
  assertAgreesWithBroker(broker, partition);
  assert.equal(partition.lastStableOffset, 1);
  assert.deepEqual(
    partition.transactions.map((one) => [
      Math.round(one.ageMs / DAY_MS),
      one.isOnlyInSnapshot,
      one.coordinator.verdict,
    ]),
    [
      [30, true, "forgotten"],
      [14, false, "forgotten"],
      [0, false, "tracked"],
    ],
  );
  const { stdout } = kseg(args, 1);
  assert.match(stdout, /hanging\n.*hanging\n.*open\n.*records were deleted/s);
  assert.deepEqual(treeOf(copy), tree);

  const commands = abortCommandsIn(stdout);
  assert.equal(commands.length, 2);
  runScript(broker, commands[0]);
  assert.deepEqual(await committed(broker, name), ["first"]);
  runScript(broker, commands[1]);
  assert.deepEqual(await committed(broker, name), ["first", "commit"]);
  await young.commit();
  await young.close();
  await eventually("the young one's marker", async () => (await committed(broker, name)).length > 2);
  assert.deepEqual(await committed(broker, name), ["first", "commit", "young"]);
  assert.match(kseg(["transactions", path.join(broker.logDirectory, name)]).stdout, /No open transaction/);
}

async function exportsAndRestoresOffsets(t, broker) {
  const tool = (...args) =>
    runScript(broker, ["kafka-consumer-groups.sh", "--bootstrap-server", broker.address, ...args]);
  const inBroker = (columns = 4) =>
    rowsOf(tool("--describe", "--all-groups"))
      .filter((row) => /^\d+$/.test(row[3]))
      .map((row) => row.slice(0, columns).join(" "))
      .sort();
  const inKseg = () =>
    JSON.parse(kseg(["groups", broker.logDirectory, "--json"]).stdout)
      .groups.flatMap(({ group, offsets }) =>
        offsets.map((one) => [group, one.topic, one.partition, one.offset].join(" ")),
      )
      .sort();
  const odd = 'a,"b"';
  for (const name of ["read-0", "read-1"]) await produce(broker, name, Array(50).fill({ value: "v" }));
  await commitOffsets(broker, "read-0", [30, 10], { "group.id": "classic" });
  await commitOffsets(broker, "read-1", [11], { "group.id": "classic" });
  await commitOffsets(broker, "read-0", [12], { "group.id": "modern", "group.protocol": "consumer" });
  await commitOffsets(broker, "read-1", [13], { "group.id": odd });
  await commitOffsets(broker, "read-0", [14], { "group.id": "deleted" });
  tool("--delete", "--group", "deleted");
  const producer = await begin(broker, "offsets");
  for (const [offset, outcome] of [
    [20, "commit"],
    [21, "abort"],
  ]) {
    await producer.sendOffset("atomic", "read-0", offset);
    await producer[outcome]();
    await producer.begin();
  }
  await producer.sendOffset("atomic", "read-0", 22);
  const expected = [
    `${odd} read 1 13`,
    "atomic read 0 20",
    "classic read 0 10",
    "classic read 1 11",
    "modern read 0 12",
  ];
  assert.deepEqual([inKseg(), inBroker()], [expected, expected]);
  const endsAndLags = JSON.parse(kseg(["groups", broker.logDirectory, "--json"]).stdout).groups.flatMap(
    ({ group, offsets }) =>
      offsets.map((one) => [group, one.topic, one.partition, one.offset, one.logEndOffset, one.lag].join(" ")),
  );
  assert.deepEqual(endsAndLags.sort(), inBroker(6));
  await producer.abort();
  await producer.close();

  const save = (...flags) => {
    const file = path.join(scratchDirectory(t), "offsets.csv");
    fs.writeFileSync(file, kseg(["groups", broker.logDirectory, "--csv", ...flags]).stdout);
    return file;
  };
  const [all, one] = [save(), save("--group", "classic")];
  tool("--reset-offsets", "--all-groups", "--all-topics", "--to-earliest", "--execute");
  const rewound = expected.map((line) => line.replace(/\d+$/, "0"));
  assert.deepEqual(inKseg(), rewound);
  tool("--reset-offsets", "--group", "classic", "--from-file", one, "--execute");
  assert.deepEqual(
    inKseg(),
    expected.map((line, slot) => (line.startsWith("classic") ? line : rewound[slot])),
  );
  tool("--reset-offsets", "--all-groups", "--from-file", all, "--execute");
  assert.deepEqual([inKseg(), inBroker()], [expected, expected]);
}

test(`beside Kafka ${LATEST}`, async (t) => {
  const broker = await startBroker(t, LATEST, path.join(scratchDirectory(t), "logs"), {
    "offsets.topic.num.partitions": 3,
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 200,
  });
  const config = { "segment.ms": DAY_MS };
  await createTopics(broker, [
    { name: "quiet", config },
    { name: "frozen", config },
    { name: "read", partitions: 2 },
  ]);
  await t.test("a snapshot at the log start still shows what holds consumers back", () =>
    findsWhatOnlyTheRunningBrokerKnows(broker),
  );
  await t.test("the printed commands unfreeze a read_committed consumer", (t) => unfreezesConsumers(t, broker));
  await t.test("groups has the broker's offsets and lags, and its CSV restores them", (t) =>
    exportsAndRestoresOffsets(t, broker),
  );
});
