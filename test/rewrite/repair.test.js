import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeProducerSnapshot, encodeBatch, repair, undo, verify } from "#src/index.js";
import { CATALOGUE } from "#src/inspect/verify/catalogue.js";
import { kindOf } from "#src/inspect/verify/findings.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { batchAt, FAULTS, FAULTY_FIXTURE, segmentFile, withFault } from "../support/faults.js";
import { copyFixture, FIXTURES, fixturePath } from "../support/fixtures.js";
import { editFile, filesOf, recordsOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const PRISTINE = fixturePath(FAULTY_FIXTURE, "logs");
const brokerConfig = fixturePath(FAULTY_FIXTURE, "server.properties");
const PARTITIONS = { topics: ["orders", "payments", "accounts"], partitions: [0] };
const SPOILED = /^(orders|payments|accounts|__cluster_metadata)-0$/;
const OPTIONS = { ...PARTITIONS, brokerConfig };

const mendable = async (logs) =>
  (await verify(logs, { ...OPTIONS, deep: true })).findings.map(kindOf).filter((kind) => CATALOGUE[kind].fix);
const kindsWith = (...mends) => Object.keys(FAULTS).filter((kind) => mends.includes(CATALOGUE[kind].fix));
const detailsOf = ({ partitions }) => partitions.map(({ details }) => details);
const changed = (before, after) =>
  Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name] && name !== ".lock");

/** What undo leaves mended: it is settled ahead of the backup, or a broker may have come to rely on it. */
const NOT_UNDONE = /swap|log-missing|checkpoint-garbled|topic-id-missing/;

for (const kind of kindsWith("reindex", "repair", "salvage")) {
  const salvage = CATALOGUE[kind].fix === "salvage";
  test(`${kind} is mended as planned, alike in a copy, and undone`, async (t) => {
    const logs = withFault(t, kind);
    // A copy of every partition would take most of the time.
    for (const name of fs.readdirSync(logs).filter((one) => /-\d+$/.test(one) && !SPOILED.test(one)))
      fs.rmSync(path.join(logs, name), { recursive: true });
    const [backup, output] = ["backup", "output"].map((name) => path.join(logs, "..", name));
    const before = treeOf(logs);
    const plan = await repair(logs, { ...OPTIONS, salvage });
    await repair(logs, { ...OPTIONS, salvage, output });
    assert.deepEqual(treeOf(logs), before);
    // Only a replica can fill the gap that a lost log leaves.
    const left = kind === "log-missing" ? ["offset-gap/between-segments"] : [];
    assert.deepEqual(await mendable(output), left);

    const done = await repair(logs, { ...OPTIONS, salvage, backup, execute: true });
    assert.deepEqual([detailsOf(done), done.remaining.map(kindOf)], [detailsOf(plan), left]);
    assert.deepEqual(await mendable(logs), left);
    const details = detailsOf(done).flatMap(({ fixes, losses }) => [...fixes, ...losses]);
    const named = new Set(details.map(({ file }) => path.relative(logs, file).split(".")[0]));
    for (const name of changed(before, treeOf(logs))) {
      const isOfNewSegment = kind === "offset-overflow" && name.includes("4294967296");
      const isNoted = done.partitions.some(({ notes }) => notes.some((note) => note.startsWith(name)));
      assert.ok(named.has(name.split(".")[0]) || isOfNewSegment || isNoted, `the plan names ${name}`);
    }

    if (NOT_UNDONE.test(kind)) return;
    await undo(backup, { execute: true });
    assert.deepEqual(
      changed(before, treeOf(logs)).filter((name) => name.includes("/")),
      [],
    );
  });
}

for (const kind of [...kindsWith("salvage"), "segment-overlap", "foreign-directory", "bad-file-name", "epochs-wrong"]) {
  if (kind === "bad-record") continue;
  test(`${kind} is listed, and waits for a decision`, async (t) => {
    const logs = withFault(t, kind);
    const before = treeOf(logs);
    const { remaining } = await repair(logs, { ...OPTIONS, execute: true });
    const evidence = kind === "torn-tail/indexed" ? ["index-wrong", "timeindex-wrong"] : [];
    assert.deepEqual([...new Set(remaining.map(kindOf))], [...evidence, kind]);
    assert.deepEqual(changed(before, treeOf(logs)), []);
  });
}

for (const fixture of FIXTURES) {
  test(`nothing of ${fixture} changes, even under --salvage`, async (t) => {
    const logs = copyFixture(t, fixture);
    const before = treeOf(logs);
    await ksegExits(0, ["repair", logs, "--salvage", "--no-backup", "--execute"]);
    assert.deepEqual(changed(before, treeOf(logs)), []);
  });
}

for (const kind of [
  "torn-tail/unrecovered",
  "zero-tail/closed",
  "epochs-garbled",
  "topic-id-garbled",
  "timeindex-padded",
]) {
  test(`after ${kind}, the files are those that the broker wrote`, async (t) => {
    const logs = withFault(t, kind);
    await repair(logs, { ...OPTIONS, execute: true });
    const contents = (root) => filesOf(path.join(root, "orders-0"), "").map((file) => fs.readFileSync(file));
    assert.deepEqual(contents(logs), contents(PRISTINE));
  });
}

for (const kind of ["snapshot-corrupt", "snapshot-wrong", "snapshot-missing"]) {
  test(`after ${kind}, the producers are those that the broker saved`, async (t) => {
    const logs = withFault(t, kind);
    await repair(logs, { ...OPTIONS, execute: true });
    const producers = (root) =>
      decodeProducerSnapshot(fs.readFileSync(filesOf(path.join(root, "payments-0"), ".snapshot").at(-1))).sort((a, b) =>
        Number(a.producerId - b.producerId),
      );
    assert.deepEqual(producers(logs), producers(PRISTINE));
  });
}

test("faults that hide one another go in one run", async (t) => {
  const logs = withFault(t, "txnindex-wrong");
  for (const kind of ["txnindex-unreadable", "snapshot-wrong", "index-missing", "timeindex-missing"])
    FAULTS[kind](logs);
  for (const kind of ["checkpoint-past-end", "checkpoint-past-end/log-start", "checkpoint-garbled"]) FAULTS[kind](logs);
  await repair(logs, { ...OPTIONS, execute: true });
  assert.deepEqual(await mendable(logs), []);
  assert.match(fs.readFileSync(path.join(logs, "log-start-offset-checkpoint"), "utf8"), /^orders 0 0$/m);
});

test("a garbled checkpoint keeps its sound lines, and the backup has the original", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const file = path.join(logs, "recovery-point-offset-checkpoint");
  const [version, count, , ...others] = fs.readFileSync(file, "utf8").split("\n");
  const garbled = [version, count, "\0\0\0", ...others].join("\n");
  fs.writeFileSync(file, garbled);
  const backup = path.join(logs, "..", "backup");
  await ksegExits(0, ["repair", path.join(logs, "orders-0"), "--execute", "--backup", backup]);
  assert.equal(fs.readFileSync(file, "utf8"), [version, count - 1, ...others].join("\n"));
  assert.equal(fs.readFileSync(path.join(backup, "orders-0", path.basename(file)), "utf8"), garbled);
});

test("a topic id that neither a metadata log nor another partition has is not made up", async (t) => {
  const logs = withFault(t, "topic-id-garbled");
  for (const name of ["__cluster_metadata-0", "orders-1"]) fs.rmSync(path.join(logs, name), { recursive: true });
  const { remaining } = await ksegJson(["repair", logs, "--execute"], 1);
  assert.deepEqual(
    remaining.map(({ code, command }) => [code, command]),
    [["topic-id-garbled", null]],
  );
});

test("damage to the metadata log is listed, and never touched", async (t) => {
  const logs = withFault(t, "metadata-snapshot-damaged");
  const before = treeOf(logs);
  const { remaining } = await ksegJson(["repair", logs, "--salvage", "--no-backup", "--execute"], 1);
  assert.deepEqual([remaining.map(kindOf), changed(before, treeOf(logs))], [["metadata-snapshot-damaged"], []]);
});

test("a torn tail is cut with no free byte", async (t) => {
  const logs = withFault(t, "torn-tail");
  const disk = Object.assign(Object.create(nodeDisk), {
    freeBytes: () => 0,
    create: (file) => {
      throw diskError("ENOSPC", "create", file);
    },
  });
  fs.writeFileSync(path.join(logs, ".lock"), "");
  await repair(logs, { ...OPTIONS, execute: true, disk });
  assert.deepEqual(recordsOf(path.join(logs, "orders-0")), recordsOf(path.join(PRISTINE, "orders-0")));
});

test("a tail is not torn below the recovery point, nor with a batch behind it", async (t) => {
  const ways = [
    (bytes) => bytes.subarray(0, -20),
    (bytes, end) => {
      const batch = encodeBatch({ baseOffset: end, leaderEpoch: 0, records: [{ value: "v".repeat(900) }] });
      return Buffer.concat([bytes, batch.subarray(0, 80), batch]);
    },
  ];
  for (const spoil of ways) {
    const logs = copyFixture(t, FAULTY_FIXTURE);
    const file = segmentFile(logs, "orders-0", -1);
    editFile(file, (bytes) => spoil(bytes, batchAt(file, -1).lastOffset + 1));
    const before = fs.readFileSync(file);
    await ksegExits(1, ["repair", path.dirname(file), "--execute"]);
    assert.deepEqual(fs.readFileSync(file), before);
  }
});

test("an overflow that is a flipped bit is not split", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const file = segmentFile(logs, "orders-0", -1);
  const sound = fs.readFileSync(file);
  editFile(file, (bytes) => void bytes.writeUInt8(1, batchAt(file, -1).position + 3));
  const { remaining } = await ksegJson(["repair", path.dirname(file), "--execute"], 1);
  assert.match(remaining[0].command, /--salvage/);
  await ksegExits(0, ["repair", path.dirname(file), "--salvage", "--no-backup", "--execute"]);
  assert.deepEqual(fs.readFileSync(file), sound);
});

test("garbled epochs are written from the batches, past one whose own is wrong", async (t) => {
  const batches = [1, 1, 900, 1, 4, 4, 7].map((leaderEpoch) => ({ leaderEpoch, records: [{ value: "v" }] }));
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches]);
  const file = path.join(directory, "leader-epoch-checkpoint");
  fs.writeFileSync(file, "\0\0\0");
  await repair(directory, { execute: true });
  assert.equal(fs.readFileSync(file, "utf8"), "0\n3\n1 0\n4 4\n7 6\n");
});
