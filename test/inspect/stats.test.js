import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, stats } from "#src/index.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { aged, dated, daysAgo, logBytesIn, NOW, writeCheckpoint } from "../support/dated-logs.js";
import {
  copyFixture,
  expectedBatches,
  expectedCommitted,
  expectedRecords,
  FIXTURES,
  fixturePath,
  manifest,
} from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const keyed = (key, value, fields) => ({ records: [{ key, value, timestamp: BigInt(NOW) }], ...fields });

test("a log directory is added up without reading a topic's batches", async () => {
  const logs = fixturePath("kafka-4.4.0", "logs");
  const disk = Object.assign(Object.create(nodeDisk), {
    open(file) {
      const opened = nodeDisk.open(file);
      if (!/orders-.*\.log$/.test(file)) return opened;
      // Its last bytes tell whether it is preallocated.
      const read = (target, start, length, position) => {
        assert.ok(position >= opened.size() - 8, file);
        return opened.read(target, start, length, position);
      };
      return { size: () => opened.size(), read, close: () => opened.close() };
    },
  });
  const { bytes, topics, partitions } = await stats(logs, { disk });
  assert.equal(bytes, logBytesIn(logs));
  const ordersBytes = sum(["orders-0", "orders-1"].map((name) => logBytesIn(path.join(logs, name))));
  const { topic, policy, partitionCount, bytes: largest } = topics[0];
  assert.deepEqual([topic, policy, partitionCount, largest], ["orders", "delete", 2, ordersBytes]);
  assert.equal(partitions.find((one) => one.topic === "trimmed").logStartOffset, 7);
});

test("several log directories make one report, and none counts twice", async (t) => {
  const [first, second] = ["kafka-4.4.0", "kafka-2.1.1"].map((name) => fixturePath(name, "logs"));
  const link = path.join(scratchDirectory(t), "link");
  fs.symlinkSync(first, link);
  assert.equal((await stats([first, second, link])).bytes, logBytesIn(first) + logBytesIn(second));
  assert.equal((await stats([first, second], { topics: ["v0"] })).partitions.length, 1);
  await assert.rejects(stats([first, second], { topics: ["v9"] }), { code: "nothing-selected" });
});

for (const fixture of FIXTURES) {
  test(`${fixture}: segments and contents are what Kafka read`, async (t) => {
    const logs = copyFixture(t, fixture);
    const before = treeOf(logs);
    for (const [name, { logStartOffset, logEndOffset, lastStableOffset }] of Object.entries(
      manifest(fixture).partitions,
    )) {
      const { partitions, deep, problems } = await stats(path.join(logs, name), { deep: true });
      const [{ segments, bytes }] = partitions;
      assert.deepEqual(problems, []);
      assert.equal(sum(segments.map(({ batches }) => batches)), expectedBatches(fixture, name).length, name);
      assert.equal(sum(segments.map(({ records }) => records)), expectedRecords(fixture, name).length, name);
      assert.ok(Math.abs(sum(Object.values(deep.kinds).map((kind) => kind.bytes)) - bytes) <= 4, name);
      assert.equal(sum(deep.bytesOverTime.map((bucket) => bucket.bytes)) + deep.undatedBytes, bytes, name);
      if (lastStableOffset < logEndOffset) continue;
      const committed = expectedCommitted(fixture, name).filter(
        ({ key, offset }) => key !== null && offset >= logStartOffset,
      );
      const latest = [...new Map(committed.map(({ key, value }) => [JSON.stringify(key), value])).values()];
      const { live, tombstone, superseded } = deep.kinds;
      const tombstones = latest.filter((value) => value === null).length;
      assert.deepEqual(
        [deep.distinctKeys, live.records, tombstone.records, superseded.records],
        [latest.length, latest.length - tombstones, tombstones, committed.length - latest.length],
        name,
      );
    }
    assert.deepEqual(treeOf(logs), before);
  });
}

test("only committed records supersede, as in compaction", async (t) => {
  const inTransaction = (producerId) => ({ producerId, producerEpoch: 0, baseSequence: 0, isTransactional: true });
  const directory = writePartition(path.join(scratchDirectory(t), "accounts-0"), [
    [
      keyed("a", "1"),
      keyed("a", "2"),
      keyed("b", "1"),
      keyed("b", null),
      keyed("a", "3", inTransaction(1n)),
      marker("ABORT", 1n),
    ],
    [keyed("a", "4", inTransaction(2n))],
  ]);
  const { live, superseded, tombstone, aborted, undecided } = (await stats(directory, { deep: true })).deep.kinds;
  assert.deepEqual(
    [live, superseded, tombstone, aborted, undecided].map(({ records }) => records),
    [1, 2, 1, 1, 1],
  );
  const { removed } = (await compact(directory)).partitions[0].details;
  assert.deepEqual([removed.superseded, removed.aborted], [superseded.records, aborted.records]);
});

test("the heaviest keys are exact, even one that gains its weight late", async (t) => {
  const early = Array.from({ length: 30 }, (_, n) => keyed(`key-${n}`, "v".repeat(200 + 10 * n)));
  const late = Array.from({ length: 20 }, () => keyed("\x1b[2J", "v"));
  const directory = writePartition(path.join(scratchDirectory(t), "accounts-0"), [[...early, ...late]]);
  const { deep } = await ksegJson(["stats", directory, "--deep"]);
  assert.deepEqual(
    deep.heaviestKeys.map(({ key }) => key),
    ["\x1b[2J", ...Array.from({ length: 9 }, (_, n) => `key-${29 - n}`)],
  );
  assert.match((await ksegExits(0, ["stats", directory, "--deep"])).stdout, /^hex:1b5b324a +20 /m);
});

test("impossible dates do not stretch the chart", async (t) => {
  const directory = writePartition(path.join(scratchDirectory(t), "orders-0"), [
    ...aged(9.5, 0.5),
    [dated(NOW * 1000), dated(NOW / 1000), dated(-1)],
  ]);
  const { bytesOverTime, undatedBytes } = (await stats(directory, { deep: true })).deep;
  assert.equal(bytesOverTime[0].fromTimestamp, BigInt(daysAgo(10)));
  assert.deepEqual(
    bytesOverTime.map(({ bytes }) => bytes),
    [346, 0, 0, 0, 0, 0, 0, 0, 0, 346],
  );
  assert.equal(undatedBytes, 3 * 173);
});

test("damage is reported once, and the rest is counted", async (t) => {
  const directory = writePartition(path.join(scratchDirectory(t), "orders-0"), aged(2, 1));
  flipBit(filesOf(directory)[0], 100);
  const { problems, partitions } = await ksegJson(["stats", directory, "--deep"], 1);
  assert.deepEqual(
    problems.map(({ file, position }) => [file, position]),
    [[filesOf(directory)[0], 0]],
  );
  assert.deepEqual(
    partitions[0].segments.map(({ records }) => records),
    [1, 2],
  );
});

test("tables fit 80 columns, with long names whole", async (t) => {
  const logs = scratchDirectory(t);
  const topic = "com.example.billing.invoices.changelog.repartition.by-customer.v2";
  const directory = writePartition(path.join(logs, `${topic}-10`), aged(2, 1), { startOffset: 2 ** 44 });
  writeCheckpoint(logs, "replication", { [`${topic}-10`]: 2 ** 45, "short-0": 4 });
  writePartition(path.join(logs, "short-0"), aged(2, 1));
  for (const line of [
    ["stats", logs, "--deep"],
    ["stats", directory],
    ["retain", logs, "--topic", "*", "--retention-bytes", 1],
  ]) {
    const { stdout } = await ksegExits(0, line);
    assert.deepEqual(
      stdout.split("\n").filter((text) => text.length > 80 && !text.includes(logs)),
      [],
    );
    assert.ok(stdout.includes(`${topic}-10`));
  }
});

test("the zeros that log.preallocate leaves are no data", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const directory = path.join(logs, "orders-0");
  const measure = async () => {
    const [all, one] = [await stats(logs), await stats(directory, { deep: true })];
    return [all.bytes, all.topics, one.partitions, one.deep, all.problems, one.problems];
  };
  const before = await measure();
  fs.truncateSync(filesOf(directory).at(-1), 2 * 2 ** 20);
  assert.deepEqual(await measure(), before);
});

test("a file that is no segment is wrong usage", async () => {
  for (const file of ["meta.properties", "orders-0/00000000000000000000.index", "orders-0/leader-epoch-checkpoint"]) {
    const { stderr } = await ksegExits(2, ["stats", fixturePath("kafka-4.4.0", "logs", file)]);
    assert.match(stderr, /holds no records/);
  }
});

test("a tiered partition has a log start and a local start", async (t) => {
  const logs = scratchDirectory(t);
  const directory = writePartition(path.join(logs, "orders-0"), aged(2, 1), { startOffset: 100 });
  writeCheckpoint(logs, "log-start", { "orders-0": 40 });
  const startsOf = ({ partitions: [one] }) => [one.logStartOffset, one.localStartOffset];
  const tiered = ["--config", "remote.storage.enable=true"];
  assert.deepEqual(startsOf(await ksegJson(["stats", logs, ...tiered])), [40, 100]);
  assert.match(
    (await ksegExits(0, ["stats", logs, ...tiered])).stdout,
    /Log start +Local start\norders-0 .* 40 +100\n/,
  );
  assert.match((await ksegExits(0, ["stats", directory, ...tiered])).stdout, /log start 40.*\nLocal start 100/);
  assert.deepEqual(startsOf(await stats(logs)), [100, undefined], "elsewhere the checkpoint is only out of date");
});

test("an end that is in doubt is reported", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  editFile(filesOf(directory).at(-1), (bytes) => bytes.writeUInt8(4, 2490));
  const { problems } = await ksegJson(["stats", directory, "--deep"], 1);
  assert.deepEqual(
    problems.map(({ problem }) => /end is in doubt/.test(problem)),
    [true],
  );
});

test("a segment that cannot be opened costs its partition only the details", async (t) => {
  const directory = writePartition(path.join(scratchDirectory(t), "orders-0"), aged(2, 1));
  const [first] = filesOf(directory);
  const disk = Object.assign(Object.create(nodeDisk), {
    open(file) {
      if (file === first) throw diskError("EACCES", "open", file);
      return nodeDisk.open(file);
    },
  });
  const { bytes, problems } = await stats(directory, { deep: true, disk });
  assert.deepEqual(
    [bytes, problems.map(({ file }) => file)],
    [sum(filesOf(directory).map((file) => fs.statSync(file).size)), [first]],
  );
});
