import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { decodeBatches, encodeBatch, lookup, readRecords } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { batchAt } from "../support/faults.js";
import { expectedCommitted, expectedRecords, FIXTURES, fixturePath, manifest } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, recordsOf, scratchDirectory, writePartition } from "../support/logs.js";

const LOGS = fixturePath("kafka-4.4.0", "logs");
const one = async (target, query) => (await lookup(target, query)).partitions[0];
const numbered = (count, from = 0) =>
  Array.from({ length: count }, (_, n) => ({
    records: [{ value: `v${from + n}`, timestamp: BigInt(1000 + from + n) }],
  }));
const partitionOf = (t, segments, options) => writePartition(path.join(scratchDirectory(t), "t-0"), segments, options);

for (const fixture of FIXTURES) {
  test(`${fixture}: offsets and times give the records that Kafka read`, async () => {
    for (const [name, { logStartOffset, logEndOffset }] of Object.entries(manifest(fixture).partitions)) {
      if (name.startsWith("__")) continue;
      const directory = fixturePath(fixture, "logs", name);
      const records = expectedRecords(fixture, name).filter(({ offset }) => offset >= logStartOffset);
      for (let offset = logStartOffset; offset < logEndOffset; offset += 13) {
        const expected = records.find((record) => record.offset >= offset);
        const { record } = await ksegJson(["lookup", directory, "--offset", offset], expected ? 0 : 1);
        assert.deepEqual(record, expected ?? null, `${name} at ${offset}`);
        if (!(expected?.timestamp >= 0)) continue;
        const byTime = await one(directory, { timestamp: BigInt(expected.timestamp) });
        assert.equal(byTime.record.offset, records.find(({ timestamp }) => timestamp >= expected.timestamp).offset);
      }
    }
  });

  test(`${fixture}: a record counts as committed just when a read_committed consumer gets it`, async () => {
    const { lastStableOffset } = manifest(fixture).partitions["payments-0"];
    const committed = new Set(expectedCommitted(fixture, "payments-0").map(({ offset }) => offset));
    for (const { offset } of expectedRecords(fixture, "payments-0").filter(
      (record) => record.offset <= lastStableOffset,
    )) {
      const { transaction } = await one(fixturePath(fixture, "logs", "payments-0"), { offset });
      const expected = offset === lastStableOffset ? "open" : committed.has(offset) ? "committed" : "aborted";
      assert.equal(transaction?.state ?? "committed", expected, `offset ${offset}`);
    }
  });
}

test("a missing, padded or wrong index never gives a wrong answer", async (t) => {
  const root = scratchDirectory(t);
  const times = fc.array(fc.bigInt(1n, 40n), { minLength: 1, maxLength: 3 });
  const log = fc.array(fc.array(times, { minLength: 1, maxLength: 14, size: "max" }), { minLength: 1, maxLength: 3 });
  const harms = {
    remove: (file) => fs.rmSync(file),
    pad: (file) => fs.appendFileSync(file, Buffer.alloc(240)),
    cut: (file, at) => fs.truncateSync(file, at % (fs.statSync(file).size + 1)),
    flip: (file, at, bit) => editFile(file, (bytes) => void (bytes[(4 * at + 3) % bytes.length] ^= 1 << bit)),
    fill: (file, at, bit) => editFile(file, (bytes) => void bytes.fill(37 * bit, at % (bytes.length + 1))),
  };
  const harm = fc.tuple(fc.constantFrom(...Object.keys(harms), "flip", "flip"), fc.nat(200), fc.nat(7));
  let run = 0;
  const property = fc.asyncProperty(log, harm, harm, async (segments, ofIndex, ofTimeIndex) => {
    const batches = segments.map((segment) =>
      segment.map((batch) => ({ records: batch.map((timestamp) => ({ timestamp })) })),
    );
    const directory = writePartition(path.join(root, `t-${run++}`), batches, { indexIntervalBytes: 60 });
    for (const [suffix, [name, ...where]] of [
      [".index", ofIndex],
      [".timeindex", ofTimeIndex],
    ]) {
      for (const file of filesOf(directory, suffix)) harms[name](file, ...where);
    }
    const records = recordsOf(directory);
    for (let offset = run % 3; offset <= records.length; offset += 3) {
      assert.equal((await lookup(directory, { offset })).record?.offset, records[offset]?.offset);
    }
    for (let timestamp = BigInt(run % 3); timestamp < 43n; timestamp += 3n) {
      const expected = records.find((record) => record.timestamp >= timestamp);
      assert.equal((await lookup(directory, { timestamp })).record?.offset, expected?.offset);
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 60 });
});

test("a time entry that slid onto a later batch of the same time does not hide what lies between", async (t) => {
  const batches = [1n, 5n, 9n, 5n].map((timestamp) => ({ records: [{ timestamp }] }));
  const directory = partitionOf(t, [batches], { indexIntervalBytes: 0 });
  editFile(filesOf(directory, ".timeindex")[0], (bytes) => void bytes.writeInt32BE(3, 8));
  assert.equal((await lookup(directory, { timestamp: 7n })).record.offset, 2);
});

test("it reads a sliver of a large segment, even when the nearest index entry is wrong", async (t) => {
  const directory = partitionOf(t, [numbered(20_000)], { indexIntervalBytes: 4096 });
  let bytesRead = 0;
  const open = (name) => {
    const file = nodeDisk.open(name);
    const read = (...request) => {
      const count = file.read(...request);
      bytesRead += count;
      return count;
    };
    return { ...file, read };
  };
  const disk = { ...nodeDisk, open };
  const [{ offsetIndex }] = (await one(directory, { offset: 15_000, disk })).steps;
  assert.equal((await lookup(directory, { timestamp: 16_000n, disk })).record.offset, 15_000);
  flipBit(filesOf(directory, ".index")[0], 8 * offsetIndex.slot + 7);
  const { record, steps } = await one(directory, { offset: 15_000, disk });
  assert.deepEqual([record.offset, steps[0].offsetIndex.outcome], [15_000, "rejected"]);
  assert.ok(bytesRead < 150_000, `${bytesRead} bytes were read`);
});

test("it examines hardly any of a partition's many segments", async (t) => {
  const segments = Array.from({ length: 200 }, () => [{ records: [{ key: "k", value: "v" }] }]);
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), segments);
  const examined = new Set();
  const disk = { ...nodeDisk, stat: (file) => examined.add(file) && nodeDisk.stat(file) };
  assert.equal((await lookup(directory, { offset: 150, disk })).record.offset, 150);
  assert.ok([...examined].filter((file) => file.endsWith(".log")).length <= 2);
});

test("an offset with no data record gives the next one, and the reason", async (t) => {
  const producer = { producerId: 7n, producerEpoch: 0, isTransactional: true };
  const directory = partitionOf(t, [
    [{ ...numbered(1)[0], ...producer }, marker("ABORT", 7n)],
    [{ ...numbered(1)[0], baseOffset: 5, lastOffset: 8 }],
    [...numbered(1), marker("COMMIT", 7n)],
  ]);
  const answers = [];
  for (const offset of [0, 1, 2, 6, 10, 11]) {
    const { outcome, record } = await one(directory, { offset });
    answers.push([outcome, record?.offset]);
  }
  const expected = [
    ["found", 0],
    ["marker", 5],
    ["compacted", 5],
    ["compacted", 9],
    ["marker", undefined],
    ["out-of-range", undefined],
  ];
  assert.deepEqual(answers, expected);
  assert.match((await ksegExits(0, ["lookup", directory, "--offset", 0])).stdout, /transaction aborted at offset 1/);
  assert.match((await ksegExits(0, ["lookup", directory, "--offset", 6])).stdout, /6 was compacted away.* at offset 9/);
});

test("lookup and dump agree on how a transaction ended, whatever is damaged on the way to its marker", async (t) => {
  const data = { ...numbered(1)[0], producerId: 7n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const log = [data, ...numbered(1), marker("ABORT", 7n), data, marker("COMMIT", 7n)];
  const flip = (slot, at, bits) => (bytes) => {
    bytes[decodeBatches(bytes)[slot].position + at] ^= bits;
  };
  const tearMarker = (bytes) => bytes.subarray(0, decodeBatches(bytes)[2].position + 30);
  for (const [damage, state, mark] of [
    [flip(1, 65, 1), "aborted", "aborted"],
    [flip(1, 8, 0x40), "unknown", "in-doubt"],
    [flip(2, 70, 1), "unknown", "in-doubt"],
    // Without its control bit the marker looks like data, and the next transaction's would commit both.
    [flip(2, 22, 0x20), "unknown", "in-doubt"],
    [tearMarker, "open", "undecided"],
  ]) {
    const directory = partitionOf(t, [log]);
    editFile(filesOf(directory)[0], damage);
    const { value: record } = await readRecords(directory, { limit: 1 }).next();
    assert.deepEqual(
      [(await one(directory, { offset: 0 })).transaction.state, record.isInDoubt ? ["in-doubt"] : record.marks],
      [state, [mark]],
    );
  }
});

test("out of range names the range", async () => {
  const { logStartOffset, logEndOffset } = manifest("kafka-4.4.0").partitions["trimmed-0"];
  for (const query of [
    ["--offset", logStartOffset - 1],
    ["--offset", logEndOffset],
    ["--timestamp", "2999-01-01"],
  ]) {
    const { stdout } = await ksegExits(1, ["lookup", path.join(LOGS, "trimmed-0"), ...query]);
    assert.match(stdout.replace(/\s+/g, " "), new RegExp(`holds offsets ${logStartOffset} to ${logEndOffset - 1}`));
  }
});

test("a damaged offset gives the next intact one, and the next that a broker can serve", async (t) => {
  const directory = partitionOf(t, [numbered(30), numbered(3, 30)], { indexIntervalBytes: 700 });
  const [file] = filesOf(directory);
  const positions = [3, 13, 25].map((slot) => batchAt(file, slot).position);
  flipBit(file, positions[0] + 66);
  for (const position of positions.slice(1)) flipBit(file, position + 8);
  const answer = async (offset) => {
    const { outcome, record, damage } = await one(directory, { offset });
    return [outcome, record.offset, damage?.nextIntactOffset, damage?.nextServableOffset];
  };
  assert.deepEqual(await answer(2), ["found", 2, undefined, undefined]);
  assert.deepEqual(await answer(3), ["damaged", 4, 4, 4]);
  assert.deepEqual(await answer(4), ["found", 4, undefined, undefined]);
  assert.deepEqual(await answer(13), ["damaged", 14, 14, 21]);
  assert.deepEqual(await answer(15), ["found", 15, 14, 21]);
  assert.deepEqual(await answer(25), ["damaged", 26, 26, 30]);
  const { stdout } = await ksegExits(1, ["lookup", directory, "--offset", 13]);
  assert.match(
    stdout.replace(/\s+/g, " "),
    /next intact offset is 14\. The next offset that a broker can serve is 21\./,
  );
});

test("a base offset that is too high or too low is damage, not compaction", async (t) => {
  for (const wrong of [1n, 6n, 500n]) {
    const directory = partitionOf(t, [numbered(9)], { indexIntervalBytes: 4096 });
    const [file] = filesOf(directory);
    const { position } = batchAt(file, 4);
    editFile(file, (bytes) => void bytes.writeBigInt64BE(wrong, position));
    const { outcome, record } = await one(directory, { offset: 4 });
    assert.deepEqual([outcome, `${record.value}`], ["damaged", "v5"]);
  }
});

test("a running broker's half-written batch and preallocated room are the end of the log", async (t) => {
  const directory = partitionOf(t, [numbered(3)]);
  fs.appendFileSync(filesOf(directory)[0], Buffer.alloc(500));
  assert.equal((await one(directory, { offset: 3 })).outcome, "out-of-range");
  const other = partitionOf(t, [numbered(3)]);
  fs.appendFileSync(filesOf(other)[0], encodeBatch({ ...numbered(1)[0], baseOffset: 3 }).subarray(0, 40));
  const { outcome, range } = await one(other, { offset: 900 });
  assert.deepEqual([outcome, range], ["out-of-range", { logStartOffset: 0, logEndOffset: 3 }]);
});

test("a log directory lists its partitions, with the record on top if there is just one", async () => {
  const several = await ksegJson(["lookup", LOGS, "--topic", "orders", "--offset", 200]);
  assert.deepEqual(
    several.partitions.map(({ outcome }) => outcome),
    ["found", "out-of-range"],
  );
  assert.ok(!("record" in several));
  const single = await ksegJson(["lookup", LOGS, "--topic", "orders", "--partition", 1, "--offset", 5]);
  assert.deepEqual(single.record, expectedRecords("kafka-4.4.0", "orders-1")[5]);
});

test("a lone renamed segment has no topic or partition", async (t) => {
  const file = path.join(scratchDirectory(t), "broken.log");
  fs.copyFileSync(filesOf(path.join(LOGS, "orders-0"))[1], file);
  const offset = batchAt(file, 2).lastOffset;
  const expected = { ...expectedRecords("kafka-4.4.0", "orders-0")[offset], topic: null, partition: null };
  assert.deepEqual((await ksegJson(["lookup", file, "--offset", offset])).record, expected);
});

test("a password in the metadata log is hidden unless asked for, in a renamed copy too", async (t) => {
  const string = (text) => [text.length + 1, ...Buffer.from(text)];
  const value = Buffer.from([1, 4, 0, 4, ...string("1"), ...string("ssl.key.password"), ...string("hunter2"), 0]);
  for (const name of ["__cluster_metadata-0", "copy"]) {
    const directory = writePartition(path.join(scratchDirectory(t), name), [[{ records: [{ value }] }]]);
    for (const format of [[], ["--json"]]) {
      const shows = async (...flags) =>
        (await ksegExits(0, ["lookup", directory, "--offset", 0, ...format, ...flags])).stdout;
      assert.doesNotMatch(await shows(), /hunter2|base64/);
      assert.match(await shows("--show-secrets"), /hunter2/);
    }
  }
});

test("it needs exactly one thing to look for, and a path with records", async () => {
  await ksegExits(2, ["lookup", LOGS]);
  await ksegExits(2, ["lookup", LOGS, "--offset", 1, "--timestamp", 1]);
  await ksegExits(2, ["lookup", path.join(LOGS, "meta.properties"), "--offset", 1]);
});
