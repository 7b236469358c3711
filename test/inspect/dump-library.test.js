import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { finished } from "node:stream/promises";
import { test } from "node:test";
import { dump, dumpLog, KsegError, keyHistory } from "kseg";
import { contractOf, jsonLines, ksegExits } from "../support/cli.js";
import { expectedCommitted, expectedRecords, fixturePath } from "../support/fixtures.js";
import { filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";

const LOGS = fixturePath("kafka-4.4.0", "logs");
const ORDERS = path.join(LOGS, "orders-0");

async function textOf(write, paths, options, destination = {}) {
  const chunks = [];
  await write(paths, { ...destination, write: (bytes) => chunks.push(bytes) }, options);
  return Buffer.concat(chunks).toString();
}

const partitionOf = (t, batches) => writePartition(path.join(scratchDirectory(t), "t-0"), [batches]);
const batchOf = (key, value) => ({ records: [{ key, value, timestamp: 5n }] });
const largeLog = (t) =>
  filesOf(
    partitionOf(
      t,
      Array.from({ length: 2000 }, (_, i) => batchOf("k", `${i}`.repeat(300))),
    ),
  )[0];

test("dump writes the records that Kafka's consumer gave, from several paths", async () => {
  const names = ["orders-0", "payments-0"];
  const paths = names.map((name) => path.join(LOGS, name));
  const remarks = [];
  const options = { isolation: "read_committed", json: true, onRemark: (text) => remarks.push(text) };
  assert.deepEqual(
    jsonLines(await textOf(dump, paths, options)).map(contractOf),
    names.flatMap((name) => expectedCommitted("kafka-4.4.0", name)),
  );
  assert.match(remarks.join(), /^payments-0: an open transaction holds back offsets from \d+ on$/);
});

test("dump shows batches unless an option needs records", async (t) => {
  const directory = partitionOf(t, [batchOf("k", "v")]);
  assert.match(await textOf(dump, directory, { latest: false, records: false }), /^# .*\noffsets=0\.\.0 records=1 /);
  assert.match(await textOf(dump, directory, { keys: ["k"] }), /\noffset=0 .* key="k" value="v"\n$/);
  assert.equal(await textOf(dump, directory, { keys: [] }), "");
  assert.match(await textOf(dump, directory, { allFiles: true, json: true }), /"kind":"timeindex","timestamp":5,/);
});

test("a terminal gets escapes, and colours can be of any length", async (t) => {
  const directory = partitionOf(t, Array(200).fill(batchOf("k", "\x1b[2J")));
  assert.equal(await textOf(dump, directory, { format: "%k=%s", limit: 1 }), "k=\x1b[2J");
  assert.equal(await textOf(dump, directory, { format: "%s", limit: 1 }, { isTTY: true }), "\\u001b[2J");
  const paint = (text) => `<${"-".repeat(30_000)}>${text}`;
  const colors = { strong: paint, faint: paint, warning: paint, bad: paint };
  assert.equal((await textOf(dump, directory, { colors })).replace(/<-+>/g, ""), await textOf(dump, directory));
});

test("a stream that writes later gets the same bytes as the commands print", async (t) => {
  const log = largeLog(t);
  for (const [write, options, args] of [
    [dump, { records: true }, ["dump", log, "--records"]],
    [dumpLog, { printDataLog: true }, ["dump-log", "--files", log, "--print-data-log"]],
  ]) {
    const stream = fs.createWriteStream(path.join(scratchDirectory(t), "dump.txt"));
    await write(log, stream, options);
    await finished(stream.end());
    assert.ok(fs.readFileSync(stream.path).equals((await ksegExits(0, args)).stdoutBytes));
  }
});

test("the first problem is thrown unless onProblem takes it", async (t) => {
  const [log] = filesOf(partitionOf(t, [batchOf("k", "a"), batchOf("k", "b"), batchOf("k", "c")]));
  const missing = path.join(path.dirname(log), "00000000000000000007.log");
  flipBit(log, 138);
  await assert.rejects(textOf(dump, log), { code: "damaged", file: log, position: 70 });
  await assert.rejects(keyHistory(log, "k"), { code: "damaged", file: log, position: 70 });
  await assert.rejects(textOf(dumpLog, [missing, log]), { code: "not-found" });

  const codes = [];
  const onProblem = ({ code }) => codes.push(code);
  assert.equal(await textOf(dump, [missing, log], { format: "%o", onProblem }), "012");
  assert.match(await textOf(dumpLog, [missing, log], { onProblem }), /true\n.*isvalid: false\n.*true\n$/);
  assert.deepEqual(codes, ["not-kafka-data", "damaged", "not-found"]);
});

test("a destination that fails, or a signal, ends the run in spite of onProblem", async (t) => {
  const log = largeLog(t);
  for (const [write, options] of [
    [dump, { records: true, onProblem: assert.fail }],
    [dumpLog, { printDataLog: true, onProblem: assert.fail }],
  ]) {
    const failure = new KsegError("refused", { code: "no-space", problem: "full" });
    let writes = 0;
    const destination = {
      write() {
        if (++writes === 2) throw failure;
      },
    };
    await assert.rejects(write([log, log], destination, options), (error) => error === failure);
    assert.equal(writes, 2);
    await assert.rejects(textOf(write, log, { ...options, signal: AbortSignal.abort() }), { code: "interrupted" });
  }
});

test("dumpLog decodes fields, and gives Kafka's standard error as remarks", async (t) => {
  const directory = partitionOf(t, [batchOf(Buffer.from([0, 0, 1, 2]), "v")]);
  const [log] = filesOf(directory);
  const remarks = [];
  const options = { keyDecoder: "integer", skipRecordMetadata: true, onRemark: (text) => remarks.push(text) };
  assert.match(await textOf(dumpLog, [log, "notes.txt"], options), /\n\| key: 258 payload: v\nDumping notes.txt\n$/);
  assert.deepEqual(remarks, ["Ignoring unknown file notes.txt"]);
  assert.equal(await textOf(dumpLog, log, { maxBytes: 10 }), `Dumping ${log}\nLog starting offset: 0\n`);
});

test("keyHistory finds the records that Kafka's consumer gave", async () => {
  const all = expectedRecords("kafka-4.4.0", "orders-0");
  const { key } = all.find((record) => typeof record.key === "string");
  const offsets = all.filter((record) => record.key === key).map(({ offset }) => offset);
  const { records, partitions } = await keyHistory(ORDERS, key);
  assert.deepEqual(
    records.map(({ offset }) => offset),
    offsets,
  );
  assert.deepEqual(partitions, [
    { directory: ORDERS, recordCount: offsets.length, current: records.at(-1), isInDoubt: false },
  ]);
  assert.deepEqual(await keyHistory(LOGS, "absent"), { records: [], partitions: [] });
});

test("keyHistory does not take an aborted record for the current one, and keeps none under onRecord", async (t) => {
  const aborted = { ...batchOf("k", "b"), producerId: 5n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const directory = partitionOf(t, [batchOf("k", "a"), batchOf("k", null), aborted, marker("ABORT", 5n)]);
  const lines = [];
  const onRecord = (_record, line) => lines.push(line);
  const { records, partitions } = await keyHistory(directory, Buffer.from("k"), { json: true, onRecord });
  assert.deepEqual(records, []);
  assert.deepEqual(
    [partitions[0].recordCount, partitions[0].current.offset, partitions[0].current.value],
    [3, 1, null],
  );
  assert.equal(Buffer.concat(lines).toString(), await textOf(dump, directory, { keys: ["k"], json: true }));
});

test("a record whose marker is damaged is undecided and in doubt", async (t) => {
  const data = { ...batchOf("k", "b"), producerId: 5n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const [log] = filesOf(partitionOf(t, [batchOf("k", "a"), data, marker("ABORT", 5n)]));
  flipBit(log, fs.statSync(log).size - 3);
  const positions = [];
  const { records, partitions } = await keyHistory(log, "k", { onProblem: ({ position }) => positions.push(position) });
  assert.deepEqual(
    records.map(({ marks, isInDoubt }) => [marks, isInDoubt]),
    [
      [[], undefined],
      [["undecided"], true],
    ],
  );
  assert.deepEqual([partitions[0].current.offset, partitions[0].isInDoubt, positions], [0, true, [140]]);
});
