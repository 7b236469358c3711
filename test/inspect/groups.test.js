import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { groups } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, fixturePath, manifest } from "../support/fixtures.js";
import { filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { offsetCommit } from "../support/offset-commits.js";

const commit = (offset, fields) => ({ records: [offsetCommit("g", "t", 0, offset)], ...fields });
const inTransaction = (producerId) => ({ producerId, producerEpoch: 0, isTransactional: true });
const write = (t, segments) => writePartition(path.join(scratchDirectory(t), "__consumer_offsets-3"), segments);
const offsetsOf = (result) => result.groups.flatMap(({ offsets }) => offsets.map(({ offset }) => offset));

test("each release's groups have the offsets that their consumers committed", async () => {
  const both = "billing,orders,0,100\nshipping,orders,1,20\n";
  const expected = { "kafka-2.1.1": both, "kafka-3.9.1": both, "kafka-4.4.0": `audit,orders,0,42\n${both}` };
  for (const [fixture, csv] of Object.entries(expected)) {
    assert.equal((await ksegExits(0, ["groups", fixturePath(fixture, "logs"), "--csv"])).stdout, csv);
  }
});

const HISTORIES = {
  "the last commit wins, even if it is lower": [[commit(9), commit(4)], [4]],
  "an aborted commit does not count": [[commit(1), commit(2, inTransaction(7n)), marker("ABORT", 7n)], [1]],
  "an undecided commit does not count": [[commit(1), commit(2, inTransaction(7n))], [1]],
  "another producer's marker decides nothing": [[commit(1), commit(2, inTransaction(7n)), marker("COMMIT", 8n)], [1]],
  "a commit is placed by its record, not its marker": [
    [commit(2, inTransaction(7n)), commit(3), marker("COMMIT", 7n)],
    [3],
  ],
  "a tombstone deletes": [[commit(1), commit(null)], []],
  "a late marker does not bring a deleted offset back": [
    [commit(2, inTransaction(7n)), commit(null), marker("COMMIT", 7n)],
    [],
  ],
  "both types of key name one offset": [[commit(1), { records: [offsetCommit("g", "t", 0, 5, { keyType: 0 })] }], [5]],
};
for (const [name, [batches, offsets]] of Object.entries(HISTORIES)) {
  test(name, async (t) => assert.deepEqual(offsetsOf(await groups(write(t, [batches]))), offsets));
}

test("damage is reported, and what lies behind it still counts", async (t) => {
  const directory = write(t, [[commit(1)], [commit(2)]]);
  flipBit(filesOf(directory)[0], 70);
  const result = await ksegJson(["groups", directory], 1);
  assert.deepEqual(offsetsOf(result), [2]);
  assert.deepEqual(
    result.problems.map(({ file, position }) => [file, position]),
    [[filesOf(directory)[0], 0]],
  );
});

test("a key that cannot be decoded is reported with its place, and the other commits count", async (t) => {
  const directory = write(t, [[commit(1)], [{ records: [{ key: Buffer.from([0, 1, 0, 9]), value: "v" }] }]]);
  const result = await groups(directory);
  assert.deepEqual(offsetsOf(result), [1]);
  assert.deepEqual(
    result.problems.map(({ file, position }) => [file, position]),
    [[filesOf(directory)[1], 0]],
  );
});

test("the offsets partitions that are not here are named", async (t) => {
  const { stderr } = await ksegExits(0, ["groups", write(t, [[commit(1)]])]);
  assert.match(stderr, /50 partitions \(Kafka's default\).*0-2, 4-49/s);
  assert.deepEqual((await groups(fixturePath("kafka-4.4.0", "logs"))).missingPartitions, []);
});

test("odd group names are quoted in the CSV, escaped in tables, and fit 80 columns", async (t) => {
  const records = [offsetCommit('a,"b"', "t", 0, 1), offsetCommit("\x1b[2J", "t".repeat(200), 0, 2)];
  const directory = write(t, [[{ records }]]);
  assert.equal((await ksegExits(0, ["groups", directory, "--csv", "--group", "a*"])).stdout, '"a,""b""",t,0,1\n');
  const { stdout } = await ksegExits(0, ["groups", directory]);
  assert.ok(!stdout.includes("\x1b") && stdout.split("\n").every((line) => line.length <= 80), stdout);
});

test("groups are ranked by what they write, and chosen by what they consume", async () => {
  const logs = fixturePath("kafka-4.4.0", "logs");
  assert.match((await ksegExits(0, ["groups", logs])).stdout, /write the most.*\nbilling .*\naudit .*\nshipping /);
  assert.deepEqual(offsetsOf(await groups(logs, { topics: ["ord*"], partitions: [1] })), [20]);
  await ksegExits(1, ["groups", logs, "--group", "nobody"]);
  await ksegExits(2, ["groups", path.join(logs, "orders-0")]);
});

const lagsOf = (result) =>
  result.groups.flatMap(({ offsets }) => offsets.map(({ logEndOffset, lag }) => [logEndOffset, lag]));

test("lag runs to the end that the broker reported", async () => {
  for (const fixture of ["kafka-2.1.1", "kafka-3.9.1", "kafka-4.4.0"]) {
    const [first, second] = ["orders-0", "orders-1"].map((name) => manifest(fixture).partitions[name].logEndOffset);
    for (const inside of ["", "__consumer_offsets-0"]) {
      const result = await groups(fixturePath(fixture, "logs", inside), { groups: ["billing", "shipping"] });
      assert.deepEqual(lagsOf(result), [
        [first, first - 100],
        [second, second - 20],
      ]);
    }
  }
});

test("the end may be on another disk of the node, or in any path that is given", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const [other, brokerConfig] = ["other", "server.properties"].map((name) => path.join(logs, "..", name));
  fs.mkdirSync(other);
  fs.copyFileSync(path.join(logs, "meta.properties"), path.join(other, "meta.properties"));
  fs.renameSync(path.join(logs, "orders-0"), path.join(other, "orders-0"));
  fs.cpSync(path.join(other, "orders-0"), path.join(logs, `orders-0.${"a".repeat(32)}-delete`), { recursive: true });
  fs.writeFileSync(brokerConfig, `log.dirs=${logs},${other}\n`);
  const lags = async (paths, options) => lagsOf(await groups(paths, { groups: ["billing"], ...options }));
  const end = manifest("kafka-4.4.0").partitions["orders-0"].logEndOffset;
  assert.deepEqual(await lags(logs), [[null, null]]);
  assert.match((await ksegExits(0, ["groups", logs, "--group", "billing"])).stdout, /orders +0 +100 +- +20/);
  for (const found of [lags(logs, { brokerConfig }), lags([logs, other]), lags([path.join(other, "orders-0"), logs])])
    assert.deepEqual(await found, [[end, end - 100]]);
  fs.symlinkSync("loop-0", path.join(other, "loop-0"));
  assert.equal((await lags(logs, { brokerConfig })).length, 1);
  await assert.rejects(groups(path.join(other, "orders-0")), { code: "not-offsets-log" });
});

test("an end that is in doubt, lost or below the commit gives no lag", async (t) => {
  const batches = (count) => [Array(count).fill({ records: [{ value: "v", timestamp: 1n }] })];
  const cases = [
    [5, () => {}, [5, 0]],
    [4, () => {}, [null, null]],
    [9, (file) => flipBit(file, fs.statSync(file).size - 2), [null, null]],
    [9, (file) => fs.rmSync(file), [null, null]],
  ];
  for (const [count, harm, expected] of cases) {
    const folder = path.dirname(write(t, [[commit(5)]]));
    harm(filesOf(writePartition(path.join(folder, "t-0"), batches(count)))[0]);
    assert.deepEqual(lagsOf(await ksegJson(["groups", folder])), [expected]);
  }
});
