import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { erase, undo, verify } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, manifest } from "../support/fixtures.js";
import {
  batchesOf,
  filesOf,
  flipBit,
  marker,
  recordsOf,
  scratchDirectory,
  treeOf,
  writePartition,
} from "../support/logs.js";

const record = (key, value, fields) => ({ key, value, timestamp: 1000n, ...fields });
const one = (key, value, fields) => ({ records: [record(key, value)], ...fields });
const write = (t, segments) => writePartition(path.join(scratchDirectory(t), "t-0"), segments);
const offsetsOf = (directory) => recordsOf(directory).map(({ offset }) => offset);
const markersOf = (directory) => batchesOf(directory).flatMap((batch) => (batch.isControl ? [batch.records] : []));

for (const [fixture, name] of [
  ["kafka-4.4.0", "payments-0"],
  ["kafka-4.4.0", "orders-0"],
  ["kafka-4.4.0", "cleaned-0"],
  ["kafka-4.4.0-killed", "payments-0"],
  ["kafka-2.1.1", "v0-0"],
  ["kafka-2.1.1", "upgraded-0"],
]) {
  test(`${fixture} ${name}: all other records and the markers stay, and undo restores the bytes`, async (t) => {
    const logs = copyFixture(t, fixture);
    const [directory, backup] = [path.join(logs, name), path.join(logs, "../backup")];
    const [tree, records, markers] = [treeOf(directory), recordsOf(directory), markersOf(directory)];
    const end = manifest(fixture).partitions[name].logEndOffset;
    const isChosen = ({ offset }) => offset % 3 === 0 || offset >= end - 12;
    const offsets = records.filter(isChosen).map(({ offset }) => offset);

    const [report] = (await erase(directory, { offsets, execute: true, backup })).partitions;
    assert.deepEqual([report.outcome, report.details.records], ["done", offsets.length]);
    assert.deepEqual(
      recordsOf(directory),
      records.filter((one) => !isChosen(one)),
    );
    assert.deepEqual(markersOf(directory), markers);
    const { findings } = await verify([directory], { deep: true });
    assert.deepEqual(
      findings.filter(({ severity }) => severity !== "note"),
      [],
    );
    assert.equal((await erase(directory, { offsets, execute: true })).partitions[0].outcome, "unchanged");

    await undo(backup, { execute: true });
    assert.deepEqual(treeOf(directory), tree);
  });
}

test("only the headers that something rests on stay", async (t) => {
  const idempotent = (baseSequence) => one("k", "v", { producerId: 1n, producerEpoch: 0, baseSequence });
  const open = (baseSequence) => ({ ...idempotent(baseSequence), producerId: 2n, isTransactional: true });
  const directory = write(t, [[idempotent(0), idempotent(1), open(0), open(1), open(2), one("k", "v"), one("k", "v")]]);
  await erase(directory, { keys: [Buffer.from("k")], execute: true });
  assert.deepEqual(
    batchesOf(directory).map(({ baseOffset, records }) => [baseOffset, records.length]),
    [1, 2, 4, 6].map((offset) => [offset, 0]),
  );
});

test("read_committed consumers can still get as far as an open transaction", async (t) => {
  const open = one("other", "v", { producerId: 1n, producerEpoch: 0, baseSequence: 0, isTransactional: true });
  const directory = write(t, [[one("k", "v"), one("k", "v"), open]]);
  await erase(directory, { keys: [Buffer.from("k")], execute: true });
  assert.deepEqual(
    batchesOf(directory).map(({ baseOffset }) => baseOffset),
    [1, 2],
  );
});

test("it warns of the lag that erasing the last record of an old format leaves", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-2.1.1"), "v0-0");
  const last = manifest("kafka-2.1.1").partitions["v0-0"].logEndOffset - 1;
  const warnings = async (offset) => (await erase(directory, { offsets: [offset] })).partitions[0].warnings.join();
  assert.match(await warnings(last), /show a lag/);
  assert.doesNotMatch(await warnings(last - 1), /show a lag/);
});

test("no byte of a secret is left, not even in a .deleted file", async (t) => {
  const directory = write(t, [[one("a", "hunter2"), one("b", "fine")], [one("a", "hunter2")]]);
  fs.copyFileSync(filesOf(directory)[0], `${filesOf(directory)[0]}.deleted`);
  const { stdout } = await ksegExits(0, ["erase", directory, "--key", "a", "--execute"]);
  assert.match(stdout, /2 records, at offsets 0, 2.*Other replicas and backups still hold/s);
  for (const file of filesOf(directory, "")) assert.ok(!fs.readFileSync(file).includes("hunter2"), file);
  assert.deepEqual(offsetsOf(directory), [1]);
});

test("a record has to pass every kind of filter", async (t) => {
  const headers = [{ key: "tenant", value: "x" }];
  const records = [
    record("a", "", { headers }),
    record("a", ""),
    record("b", "", { headers }),
    record("a", "", { headers }),
  ];
  const directory = write(t, [[{ records, codec: "lz4" }]]);
  await ksegExits(0, ["erase", directory, "--key", "a", "--header", "tenant=x", "--offset", "0-2", "--execute"]);
  assert.deepEqual(offsetsOf(directory), [1, 2, 3]);
});

test("it says which older values come back", async (t) => {
  const aborted = one("d", "old", { producerId: 1n, producerEpoch: 0, isTransactional: true });
  const older = [one("a", "old"), one("b", "old"), one("c", null), aborted, marker("ABORT", 1n), one("e", "old")];
  const newer = [
    one("a", "new"),
    one("b", null),
    one("c", "new"),
    one("d", "new"),
    one("e", "new"),
    one("e", "newest"),
  ];
  const directory = write(t, [older, newer]);
  const plan = async (...flags) => (await ksegJson(["erase", directory, "--offset", "6-10", ...flags])).partitions[0];
  const { details, warnings } = await plan();
  assert.deepEqual(details.revivedOffsets, [0, 1]);
  assert.match(warnings[0], /older value of 2 keys/);
  assert.equal((await plan("--config", "cleanup.policy=delete")).details.revivedRecords, 0);
});

test("of many values that come back, all are counted and the first are listed", async (t) => {
  const all = (value) => [{ records: Array.from({ length: 2500 }, (_, key) => ({ key: String(key), value })) }];
  const directory = write(t, [all("old"), all("new")]);
  const { details } = (await ksegJson(["erase", directory, "--offset", "2500-4999"])).partitions[0];
  assert.deepEqual([details.revivedRecords, details.revivedOffsets], [2500, [...Array(1000).keys()]]);
});

test("damage that may hide a match stops it, and damage elsewhere does not", async (t) => {
  const directory = write(t, [[one("a", "1")], [one("a", "2"), one("b", "3")]]);
  flipBit(filesOf(directory)[0], 65);
  const tree = treeOf(directory);
  await ksegExits(3, ["erase", directory, "--key", "a", "--execute"]);
  assert.deepEqual(treeOf(directory), tree);
  assert.equal((await ksegJson(["erase", directory, "--offset", 1, "--execute"])).partitions[0].details.records, 1);
});

test("it has to be aimed", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const tree = treeOf(logs);
  await ksegExits(2, ["erase", path.join(logs, "orders-0")]);
  await ksegExits(2, ["erase", path.join(logs, "orders-0"), "--offset", "9-3"]);
  await ksegExits(2, ["erase", logs, "--key", "k"]);
  await ksegExits(2, ["erase", logs, "--topic", "orders", "--offset", 3]);
  await ksegExits(0, ["erase", logs, "--topic", "orders", "--partition", 0, "--offset", 3]);
  assert.deepEqual(treeOf(logs), tree);
});

test("a stray copy of a segment is named, and left", async (t) => {
  const directory = write(t, [[one("secret", "v"), one("other", "v")]]);
  const [log] = filesOf(directory);
  for (const ending of [".bak", ".deleted"]) fs.copyFileSync(log, log + ending);
  const [{ warnings }] = (await erase(directory, { offsets: [0], execute: true })).partitions;
  const named = warnings.flatMap((warning) => /^(\S+) looks like a copy/.exec(warning)?.[1] ?? []);
  assert.deepEqual(named, [`${path.basename(log)}.bak`]);
  assert.ok(fs.existsSync(`${log}.bak`));
});

test("a match in a segment that overlaps the next is not passed over", async (t) => {
  const directory = write(t, [[one("a", "v")], [one("secret", "v")], [one("b", "v")]]);
  const [first, second] = filesOf(directory);
  fs.appendFileSync(first, fs.readFileSync(second));
  const [report] = (await erase(directory, { offsets: [1] })).partitions;
  assert.deepEqual([report.outcome, report.reason?.file], ["refused", first]);
  assert.equal((await erase(directory, { offsets: [2] })).partitions[0].outcome, "planned");
});
