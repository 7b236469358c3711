// An ABORT marker is damaged, and the same producer later commits. No command may take the aborted record for committed.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { ksegJson } from "../support/cli.js";
import { filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { offsetCommit } from "../support/offset-commits.js";

const IN_DOUBT = /transactions open at this point are in doubt/;
const TRANSACTION = { producerId: 7n, producerEpoch: 0, isTransactional: true };

const commit = (baseOffset, partition, offset, fields) => ({
  baseOffset,
  records: [offsetCommit("g", "t", partition, offset)],
  ...fields,
});

function write(t, first = [commit(0, 0, 10)]) {
  const directory = writePartition(path.join(scratchDirectory(t), "__consumer_offsets-0"), [
    [...first, commit(1, 0, 11, TRANSACTION)],
    [marker("ABORT", 7n)],
    [commit(3, 1, 20, TRANSACTION), marker("COMMIT", 7n), commit(5, 1, 21)],
  ]);
  flipBit(filesOf(directory)[1], 70);
  return directory;
}

const assertDoubt = ({ problems }) => assert.ok(problems.some(({ problem }) => IN_DOUBT.test(problem)));

test("groups does not count a commit that is in doubt, and says so", async (t) => {
  const result = await ksegJson(["groups", write(t)], 1);
  assert.deepEqual(
    result.groups[0].offsets.map(({ offset }) => offset),
    [10, 21],
  );
  assertDoubt(result);
});

test("stats counts a record that is in doubt as undecided, and says so", async (t) => {
  const result = await ksegJson(["stats", write(t), "--deep"], 1);
  const { live, superseded, undecided } = result.deep.kinds;
  assert.deepEqual([live.records, superseded.records, undecided.records], [2, 1, 1]);
  assertDoubt(result);
});

test("diff lets no record that is in doubt excuse a gap, and says so", async (t) => {
  const result = await ksegJson(["diff", write(t), write(t, [])], 1);
  assert.deepEqual(result.divergence, { offset: 0, kind: "only-in-a" });
  assertDoubt(result);
});

test("erase says that it cannot tell which values come back", async (t) => {
  const [{ details, warnings }] = (await ksegJson(["erase", write(t), "--offset", "5"])).partitions;
  assert.deepEqual(details.revivedOffsets, [3]);
  assert.match(warnings.join("\n"), IN_DOUBT);
});
