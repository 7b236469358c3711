import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeProducerSnapshot, truncate, undo, verify } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, manifest } from "../support/fixtures.js";
import { filesOf, flipBit, marker, recordsOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const dated = (...times) => ({ records: times.map((time) => ({ key: "k", value: "v", timestamp: BigInt(time) })) });
const write = (t, segments) => writePartition(path.join(scratchDirectory(t), "t-0"), segments);
const offsetsOf = (directory) => recordsOf(directory).map(({ offset }) => offset);
const detailsOf = async (args) => (await ksegJson(["truncate", ...args, "--execute"])).partitions[0].details;
const checkpointsOf = (logs) => filesOf(logs, "-checkpoint").map((file) => fs.readFileSync(file, "utf8"));

for (const [fixture, name] of [
  ["kafka-4.4.0", "payments-0"],
  ["kafka-4.4.0", "cleaned-0"],
  ["kafka-4.4.0", "trimmed-0"],
  ["kafka-4.4.0-killed", "payments-0"],
  ["kafka-2.1.1", "payments-0"],
  ["kafka-2.1.1", "upgraded-0"],
]) {
  test(`${fixture} ${name}: each cut keeps the rest, verifies, is finished, and is undone`, async (t) => {
    const logs = copyFixture(t, fixture);
    const directory = path.join(logs, name);
    const [tree, records, checkpoints] = [treeOf(directory), recordsOf(directory), checkpointsOf(logs)];
    const { logStartOffset: start, logEndOffset: end } = manifest(fixture).partitions[name];
    const secondBase = Number(path.basename(filesOf(directory).at(-1), ".log"));
    const points = [start, start + 3, Math.floor((start + end) / 2), Math.max(secondBase, start), end - 1, end];
    const cuts = [...points.flatMap((offset) => [[offset], [undefined, offset - 1]]), [start + 2, end - 3]];
    for (const [slot, [first, last]] of cuts.entries()) {
      const what = `from ${first} to ${last}`;
      const point = (offset) => (offset === undefined ? undefined : { offset });
      const options = { before: point(first), after: point(last), execute: true };
      const backup = path.join(logs, `../backup-${slot}`);
      const [report] = (await truncate(directory, { ...options, backup })).partitions;
      assert.equal(report.reason, undefined, what);
      const kept = records.filter(({ offset }) => !(offset < first || offset > last));
      assert.deepEqual(recordsOf(directory), kept, what);
      const { findings } = await verify([logs], { topics: [name.slice(0, -2)] });
      assert.deepEqual(
        findings.filter(({ severity }) => severity !== "note"),
        [],
        what,
      );
      assert.equal((await truncate(directory, options)).partitions[0].outcome, "unchanged", what);

      if (report.outcome === "done")
        assert.equal((await undo(backup, { execute: true })).partitions[0].outcome, "done");
      assert.deepEqual([treeOf(directory), checkpointsOf(logs)], [tree, checkpoints], what);
    }
  });
}

test("a cut behind a transaction's data reopens it, in the snapshot too", async (t) => {
  const data = { ...dated(1), producerId: 7n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const directory = write(t, [[dated(1), data, marker("ABORT", 7n), dated(1)]]);
  const [report] = (await ksegJson(["truncate", directory, "--after", 1, "--execute"])).partitions;
  assert.deepEqual(report.details.reopenedTransactions, [{ producerId: 7, firstOffset: 1 }]);
  assert.match(report.warnings.join(), /use --after 0/);
  assert.deepEqual(filesOf(directory, ".txnindex"), []);
  const [producer] = decodeProducerSnapshot(fs.readFileSync(path.join(directory, "00000000000000000002.snapshot")));
  assert.equal(producer.currentTxnFirstOffset, 1);
});

test("a batch that is cut through keeps its last offset", async (t) => {
  const directory = write(t, [[dated(1, 2, 3), dated(4)]]);
  const { cutOffset, logEndOffsetAfter } = await detailsOf([directory, "--after", 0]);
  assert.deepEqual([offsetsOf(directory), cutOffset, logEndOffsetAfter], [[0], 1, 3]);
});

test("a time cuts at the first record that reaches it, whatever follows", async (t) => {
  const directory = write(t, [
    [dated(10), dated(20, 5)],
    [dated(30), dated(40), dated(25)],
  ]);
  await detailsOf([directory, "--before", "@20", "--after", "1970-01-01T00:00:00.030Z"]);
  assert.deepEqual(offsetsOf(directory), [1, 2, 3]);
});

test("leader epochs are trimmed at both ends", async (t) => {
  const directory = write(t, [[dated(1), dated(1), dated(1), dated(1), dated(1)]]);
  const file = path.join(directory, "leader-epoch-checkpoint");
  fs.writeFileSync(file, "0\n4\n0 0\n1 1\n2 3\n3 4\n");
  await detailsOf([directory, "--before", 2, "--after", 3]);
  assert.equal(fs.readFileSync(file, "utf8"), "0\n2\n1 2\n2 3\n");
});

test("damage behind the cut is no obstacle, and damage before it is", async (t) => {
  const directory = write(t, [[dated(1), dated(2), dated(3)], [dated(4)]]);
  flipBit(filesOf(directory)[0], 70 + 65);
  await ksegExits(3, ["truncate", directory, "--after", 2, "--execute"]);
  await detailsOf([directory, "--after", 0]);
  assert.deepEqual(offsetsOf(directory), [0]);
});

test("--output cuts a slice with its own checkpoints, and leaves the source", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const [tree, slice] = [treeOf(logs), path.join(logs, "../slice")];
  await ksegExits(0, ["truncate", path.join(logs, "payments-0"), "--before", 42, "--after", 55, "--output", slice]);
  assert.deepEqual(offsetsOf(path.join(slice, "payments-0")), [42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52]);
  assert.equal(fs.readFileSync(path.join(slice, "log-start-offset-checkpoint"), "utf8"), "0\n1\npayments 0 42\n");
  assert.equal(fs.readFileSync(path.join(slice, "replication-offset-checkpoint"), "utf8"), "0\n1\npayments 0 56\n");
  assert.deepEqual(treeOf(logs), tree);
});

test("points outside the log, or in the wrong order, are refused", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-4.4.0"), "trimmed-0");
  await ksegExits(2, ["truncate", directory]);
  await ksegExits(2, ["truncate", path.dirname(directory), "--before", "2024-01-01"]);
  assert.match(
    (await ksegExits(3, ["truncate", directory, "--before", 1798190998470])).stderr,
    /past the log end offset/,
  );
  assert.match((await ksegExits(3, ["truncate", directory, "--after", 5])).stderr, /below the log start offset, 7/);
  assert.match(
    (await ksegExits(3, ["truncate", directory, "--before", 9, "--after", 8])).stderr,
    /no record would remain/,
  );
});

test("the plan warns if a segment that goes reaches beyond the cut", async (t) => {
  const directory = write(t, [[dated(1)], [dated(2)], [dated(3)]]);
  const warningsAt = async (offset) =>
    (await truncate(directory, { before: { offset } })).partitions[0].warnings.join();
  assert.doesNotMatch(await warningsAt(1), /only copy/);
  const [first, second] = filesOf(directory);
  fs.appendFileSync(first, fs.readFileSync(second));
  assert.match(await warningsAt(1), /up to offset 1\. It may hold the only copy/);
});
