import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeTimeIndex, describePartition, readBatches, verify, writeSegment } from "kseg";
import { contractOf, dumpJson } from "../support/cli.js";
import { copyFixture, expectedRecords, FIXTURES, manifest } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";

const batchAt = (baseOffset) => ({ baseOffset, records: [{ key: "k", value: "v", timestamp: 1n }] });
const contentsOf = (directory) =>
  fs.readdirSync(directory).map((name) => [name, fs.readFileSync(path.join(directory, name))]);

for (const fixture of FIXTURES) {
  test(`describePartition finds the start and end that the broker of ${fixture} gave`, async (t) => {
    const logs = copyFixture(t, fixture);
    for (const [name, expected] of Object.entries(manifest(fixture).partitions)) {
      const { logStartOffset, logEndOffset, segments } = await describePartition(path.join(logs, name));
      assert.deepEqual([logStartOffset, logEndOffset], [expected.logStartOffset, expected.logEndOffset], name);
      const files = fs.readdirSync(path.join(logs, name)).filter((file) => file.endsWith(".log"));
      assert.deepEqual(
        segments.map(({ file }) => path.basename(file)),
        files.sort(),
      );
    }
    await assert.rejects(describePartition(logs), { kind: "usage", code: "not-kafka-data" });
  });
}

test("writeSegment rebuilds a broker's partition, with the same transaction indexes", async (t) => {
  const source = await describePartition(path.join(copyFixture(t, "kafka-4.4.0"), "payments-0"));
  const copy = path.join(scratchDirectory(t), "new", "payments-0");
  const bytesOf = (file) => file && fs.readFileSync(file);
  assert.ok(source.segments.some(({ indexes }) => indexes.txnindex));
  for (const { file, baseOffset, indexes } of source.segments) {
    const written = await writeSegment(copy, readBatches(file), { baseOffset });
    assert.deepEqual(bytesOf(written.indexes.txnindex), bytesOf(indexes.txnindex), file);
  }
  const records = (await dumpJson([copy, "--records"])).map(contractOf);
  assert.deepEqual(records, expectedRecords("kafka-4.4.0", "payments-0"));
  assert.equal((await describePartition(copy)).logEndOffset, source.logEndOffset);
  const { findings } = await verify([copy], { deep: true });
  assert.deepEqual(
    findings.filter(({ severity }) => severity !== "note"),
    [],
  );
});

test("a segment starts at the log end, and takes the place of an empty one", async (t) => {
  const directory = scratchDirectory(t);
  const bounds = async (batches) => {
    const { baseOffset, endOffset } = await writeSegment(directory, batches);
    return [baseOffset, endOffset];
  };
  assert.deepEqual(await bounds([batchAt(5)]), [5, 6]);
  assert.deepEqual(await bounds([]), [6, 6]);
  assert.deepEqual(await bounds([batchAt(9)]), [6, 10]);
  assert.equal(fs.readdirSync(directory).length, 6);
});

test("a write that fails leaves the partition as it was", async (t) => {
  const directory = scratchDirectory(t);
  await writeSegment(directory, [batchAt(0), batchAt(1)]);
  const before = contentsOf(directory);
  function* failing() {
    yield batchAt(2);
    throw new Error("the source failed");
  }
  for (const [batches, options, error] of [
    [[batchAt(1)], {}, /offset 1 is out of order/],
    [[batchAt(3), batchAt(2)], {}, /offset 2 is out of order/],
    [[batchAt(2)], { baseOffset: 0 }, /would overlap/],
    [[batchAt(2)], { baseOffset: 2.5 }, { code: "invalid-value" }],
    [[batchAt(2), batchAt(2 ** 32)], {}, /start another segment/],
    [[batchAt(2)], { signal: AbortSignal.abort() }, { code: "interrupted" }],
    [failing(), {}, /the source failed/],
  ]) {
    await assert.rejects(writeSegment(directory, batches, options), error);
    assert.deepEqual(contentsOf(directory), before);
  }
});

test("a damaged segment is not taken for an empty one", async (t) => {
  const directory = scratchDirectory(t);
  const { file } = await writeSegment(directory, [batchAt(0)]);
  fs.truncateSync(file, 30);
  await assert.rejects(writeSegment(directory, [batchAt(0)]), /would overlap/);
});

for (const [state, change] of Object.entries({
  "padded indexes": () => {},
  "a preallocated log": (file) => fs.appendFileSync(file, Buffer.alloc(4096)),
  "an unfinished last write": (file) => fs.appendFileSync(file, fs.readFileSync(file).subarray(0, 70)),
  "an unfinished time index": (file) => {
    for (const part of ["index", "timeindex"]) fs.truncateSync(file.replace(/log$/, part));
  },
})) {
  test(`writeSegment closes a killed broker's last segment, with ${state}`, async (t) => {
    const directory = path.join(scratchDirectory(t), "orders-0");
    fs.cpSync(path.join(copyFixture(t, "kafka-4.4.0-killed"), "orders-0"), directory, { recursive: true });
    const { segments, logEndOffset } = await describePartition(directory);
    const { file, indexes } = segments.at(-1);
    const records = fs.readFileSync(file);
    assert.ok(fs.statSync(indexes.timeindex).size > 12 * decodeTimeIndex(fs.readFileSync(indexes.timeindex), 0).length);
    change(file);
    await writeSegment(directory, [batchAt(logEndOffset)]);
    assert.deepEqual(fs.readFileSync(file), records);
    assert.deepEqual((await verify(directory, { deep: true })).findings, []);
  });
}

test("writeSegment stays out of a log directory", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0-killed");
  const before = fs.readdirSync(logs, { recursive: true });
  for (const name of ["orders-0", "new-0", ".", "__cluster_metadata-0"]) {
    await assert.rejects(writeSegment(path.join(logs, name), [batchAt(1000)]), { code: "inside-log-directory" });
  }
  assert.deepEqual(fs.readdirSync(logs, { recursive: true }), before);
});
