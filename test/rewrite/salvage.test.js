import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeBatches, encodeBatch, repair, undo, verify } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { batchAt, FAULTY_FIXTURE, segmentFile, withFault } from "../support/faults.js";
import { copyFixture } from "../support/fixtures.js";
import {
  batchesOf,
  editFile,
  filesOf,
  flipBit,
  marker,
  recordsOf,
  scratchDirectory,
  treeOf,
  writePartition,
} from "../support/logs.js";

const batch = (count = 1, fields = {}) => ({
  leaderEpoch: 3,
  records: Array.from({ length: count }, () => ({ value: "v".repeat(60), timestamp: 1000n })),
  ...fields,
});
const batches = (count) => Array.from({ length: count }, () => batch());

function partitionOf(t, segments) {
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), segments);
  fs.writeFileSync(path.join(directory, "leader-epoch-checkpoint"), "0\n1\n3 0\n");
  return directory;
}

async function salvage(directory, options) {
  const { partitions, remaining } = await repair(directory, {
    salvage: true,
    noBackup: true,
    execute: true,
    ...options,
  });
  assert.equal(partitions[0].reason, undefined);
  const harmful = (await verify(directory, { deep: true })).findings.filter(({ severity }) => severity !== "note");
  assert.deepEqual([remaining, harmful], [[], []]);
  return { ...partitions[0].details, warnings: partitions[0].warnings };
}

const rangesOf = ({ losses }) => losses.map(({ firstOffset, lastOffset }) => [firstOffset, lastOffset]);
const offsetsIn = (directory) => recordsOf(directory).map(({ offset }) => offset);
const basesOf = (directory) => filesOf(directory).map((file) => Number.parseInt(path.basename(file), 10));
const spoil = (file, slot) => flipBit(file, batchAt(file, slot).position + 70);

test("a flipped bit outside the CRC is restored, in the first, a middle and the last batch", async (t) => {
  const directory = partitionOf(t, [[batch(2), batch(1), batch(1), batch(1), batch(3)], batches(1)]);
  const [file] = filesOf(directory);
  const sound = fs.readFileSync(file);
  for (const { position } of [0, 2, 4].map((slot) => batchAt(file, slot))) {
    for (const bit of [0, 9, 31, 56, 61, 62, 63, 64, 80, 95, 96, 126, 127, 128, 134, 135]) {
      editFile(file, (bytes) => void (bytes[position + (bit >> 3)] ^= 0x80 >> (bit & 7)));
      const { losses, fixes } = await salvage(directory);
      assert.deepEqual([losses, fixes.map((fix) => fix.position)], [[], [position]], `bit ${bit} at ${position}`);
      assert.deepEqual(fs.readFileSync(file), sound);
    }
  }
});

for (const name of ["v0-0", "v1-0"]) {
  test(`so are the offsets and lengths of the old format in ${name}`, async (t) => {
    const directory = path.join(copyFixture(t, "kafka-2.1.1"), name);
    const [file] = filesOf(directory);
    const sound = fs.readFileSync(file);
    for (const codec of ["none", "gzip"]) {
      const all = filesOf(directory).flatMap((one) =>
        decodeBatches(fs.readFileSync(one)).map((it) => ({ ...it, one })),
      );
      const { one, position } = all.findLast((it) => it.codec === codec && it.one !== all.at(-1).one);
      const before = fs.readFileSync(one);
      for (const at of [0, 5, 9]) {
        flipBit(one, position + at);
        assert.deepEqual((await salvage(directory)).losses, []);
        assert.deepEqual(fs.readFileSync(one), before);
      }
    }
    assert.deepEqual(fs.readFileSync(file), sound);
  });
}

test("an offset with more than one place to go is not guessed", async (t) => {
  const directory = partitionOf(t, [[10, 11, 15, 20, 21].map((baseOffset) => batch(1, { baseOffset })), batches(1)]);
  const [file] = filesOf(directory);
  flipBit(file, batchAt(file, 2).position + 5);
  assert.deepEqual(rangesOf(await salvage(directory)), [[12, 19]]);
  assert.deepEqual(offsetsIn(directory), [10, 11, 20, 21, 22]);
});

test("batches that belong elsewhere are neither kept nor renumbered, and cost none behind them", async (t) => {
  for (const [from, to] of [
    [30, 5],
    [5, 30],
  ]) {
    for (const skew of [0, 40]) {
      const directory = partitionOf(t, [batches(40), batches(1)]);
      const [file] = filesOf(directory);
      const size = batchAt(file, 0).sizeBytes;
      editFile(
        file,
        (bytes) => void bytes.copy(bytes, to * size + skew, from * size + 2 * skew, (from + 3) * size + 2 * skew),
      );
      const last = to + (skew ? 3 : 2);
      assert.deepEqual(rangesOf(await salvage(directory)), [[to, last]]);
      assert.deepEqual(
        offsetsIn(directory),
        [...Array(41).keys()].filter((offset) => offset < to || offset > last),
      );
    }
  }
});

test("where offsets start over within a segment, the first record at each stays", async (t) => {
  const directory = partitionOf(t, [batches(6)]);
  for (const baseOffset of [3, 4, 5, 6])
    fs.appendFileSync(filesOf(directory)[0], encodeBatch(batch(1, { baseOffset, records: [{ value: "again" }] })));
  assert.deepEqual(rangesOf(await salvage(directory)), [[3, 5]]);
  assert.equal(
    recordsOf(directory)
      .map(({ value }) => String(value)[0])
      .join(""),
    "vvvvvva",
  );
});

test("a batch inside a damaged one's value stays out", async (t) => {
  const carrier = batch(1, { records: [{ value: encodeBatch(batch(1, { baseOffset: 1 })) }] });
  const directory = partitionOf(t, [[batch(), carrier, batch()]]);
  const [file] = filesOf(directory);
  const { position } = batchAt(file, 1);
  editFile(file, (bytes) => bytes.fill(0, position, position + 40));
  assert.deepEqual(rangesOf(await salvage(directory)), [[1, 1]]);
  assert.deepEqual(offsetsIn(directory), [0, 2]);
});

test("the log's end is held by a checkpoint, an index or the damaged batch itself", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const active = segmentFile(logs, "orders-0", -1);
  const { baseOffset, lastOffset, position } = batchAt(active, -1);
  fs.truncateSync(active, position);
  assert.deepEqual(rangesOf(await salvage(path.dirname(active))), [[baseOffset, lastOffset]]);
  assert.equal(basesOf(path.dirname(active)).at(-1), lastOffset + 1);

  for (const damage of [(file) => spoil(file, -1), (file) => editFile(file, (bytes) => bytes.fill(7, 200))]) {
    const directory = partitionOf(t, [[batch(), batch(), batch(4)]]);
    damage(filesOf(directory)[0]);
    assert.equal((await salvage(directory)).losses[0].lastOffset, null);
    assert.deepEqual(basesOf(directory), [0, 6]);
  }
});

test("a lost marker is told, with the transactions that it may have ended", async (t) => {
  const data = (producerId) => batch(1, { producerId, producerEpoch: 0, baseSequence: 0, isTransactional: true });
  const end = (outcome, producerId) => marker(outcome, producerId, { leaderEpoch: 3 });
  const history = [[data(7n), data(8n), batch(), end("ABORT", 7n), end("COMMIT", 8n)], batches(1)];
  const directory = partitionOf(t, history);
  spoil(filesOf(directory)[0], 3);
  const { losses, transactionsInDoubt, warnings } = await salvage(directory);
  assert.equal(losses[0].mayHoldMarker, true);
  assert.deepEqual(transactionsInDoubt, [
    { producerId: 7n, firstOffset: 0, lastOffset: 0, wasAborted: true },
    { producerId: 8n, firstOffset: 1, lastOffset: 1, wasAborted: false },
  ]);
  assert.match(warnings.join(" "), /producer 7 at offsets 0 to 0 was aborted/);

  const other = partitionOf(t, history);
  spoil(filesOf(other)[0], 2);
  assert.equal((await salvage(other)).losses[0].mayHoldMarker, false);
  assert.equal(batchesOf(other).filter(({ isControl }) => isControl).length, 2);
});

test("an overlap of mere copies needs no decision, and loses nothing", async (t) => {
  const directory = partitionOf(t, [batches(3), batches(2), batches(1)]);
  const [first, second] = filesOf(directory);
  const sound = fs.readFileSync(first);
  fs.appendFileSync(first, fs.readFileSync(second));
  assert.deepEqual((await salvage(directory, { salvage: false })).losses, []);
  assert.deepEqual(fs.readFileSync(first), sound);
});

const OVERLAPS = [
  { extra: 1, later: "aaabbbccc", earlier: "aaaxbbccc" },
  { extra: 4, later: "aaabbbccc", earlier: "aaaxxxxcc" },
  { extra: 7, later: "aaabbbccc", earlier: "aaaxxxxxxx" },
];

for (const { extra, ...outcomes } of OVERLAPS) {
  for (const [overlap, expected] of Object.entries(outcomes)) {
    test(`--overlap ${overlap} settles an overlap of ${extra}, and can be undone`, async (t) => {
      const holding = (value, baseOffset) => batch(1, { baseOffset, records: [{ value, timestamp: 1000n }] });
      const segments = [..."abc"].map((value, slot) => [0, 1, 2].map((one) => holding(value, 3 * slot + one)));
      const directory = partitionOf(t, segments);
      for (let offset = 3; offset < 3 + extra; offset++)
        fs.appendFileSync(filesOf(directory)[0], encodeBatch(holding("x", offset)));
      const before = treeOf(directory);
      const { remaining } = await repair(directory, { salvage: true });
      assert.deepEqual(
        remaining.map(({ code }) => code),
        ["segment-overlap"],
      );

      const backup = path.join(directory, "..", "backup");
      assert.equal(rangesOf(await salvage(directory, { overlap, backup }))[0][0], 3);
      assert.equal(
        recordsOf(directory)
          .map(({ value }) => value)
          .join(""),
        expected,
      );
      await undo(backup, { execute: true });
      const { ".lock": _, ...after } = treeOf(directory);
      assert.deepEqual(after, before);
    });
  }
}

test("the command needs a word on backups, warns of replicas, and exits with 4", async (t) => {
  const logs = withFault(t, "bad-crc");
  const backup = path.join(logs, "..", "backup");
  const plan = await ksegExits(0, ["repair", logs, "--salvage"]);
  assert.match(plan.stdout, /To be lost +offsets? \d+/);
  assert.doesNotMatch(plan.stdout, /follower/, "the metadata log shows that there is no other replica");
  fs.rmSync(path.join(logs, "__cluster_metadata-0"), { recursive: true });
  assert.match(
    (await ksegExits(0, ["repair", logs, "--salvage"])).stdout,
    /Warnings\s+orders-0: A follower never fetches a gap[^.]*\.[^.]*--refetch/,
  );
  assert.match(plan.stdout, /--salvage --backup DIR --now \d+ --execute/);
  assert.match((await ksegExits(2, ["repair", logs, "--salvage", "--execute"])).stderr, /--no-backup/);
  await ksegExits(2, ["repair", logs, "--overlap", "later"]);

  const file = segmentFile(logs, "orders-0", 0);
  const damaged = fs.readFileSync(file);
  const { partitions } = await ksegJson(
    ["repair", path.dirname(file), "--salvage", "--backup", backup, "--execute"],
    4,
  );
  const [{ position, sizeBytes }] = partitions[0].details.losses;
  assert.deepEqual(
    fs.readFileSync(file),
    Buffer.concat([damaged.subarray(0, position), damaged.subarray(position + sizeBytes)]),
  );
  assert.deepEqual(fs.readFileSync(path.join(backup, "orders-0", path.basename(file))), damaged);
  await ksegExits(0, ["repair", logs, "--salvage", "--no-backup", "--execute"]);
});
