// Agreement with Kafka's tool is in test/interop. These are its fixed text, and the places where kseg differs on purpose.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ksegExits } from "../support/cli.js";
import { copyFixture, FIXTURES } from "../support/fixtures.js";
import { editFile, filesOf, marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const dumpLog = (status, files, ...flags) => ksegExits(status, ["dump-log", "--files", files.join(","), ...flags]);

function partitionOf(t) {
  const record = { timestamp: 5n, key: "k", value: "v".repeat(50), headers: [{ key: "h", value: "x" }] };
  const batches = [{ records: [record] }, marker("COMMIT", 7n), { baseOffset: 20, records: [{ timestamp: 2000n }] }];
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches], { startOffset: 10 });
  const [log, index, timeIndex] = [".log", ".index", ".timeindex"].map((part) => filesOf(directory, part)[0]);
  return { directory, log, index, timeIndex };
}

test("the lines of a log and its indexes, with no alarm over gaps", async (t) => {
  const { log, index, timeIndex } = partitionOf(t);
  const { stdout, stderr } = await dumpLog(0, [log, index, timeIndex], "--print-data-log");
  const lines = stdout.split("\n");
  assert.deepEqual(lines.slice(0, 4), [
    `Dumping ${log}`,
    "Log starting offset: 10",
    `baseOffset: 10 lastOffset: 10 count: 1 baseSequence: -1 lastSequence: -1 producerId: -1 producerEpoch: -1 partitionLeaderEpoch: -1 isTransactional: false isControl: false deleteHorizonMs: OptionalLong.empty position: 0 CreateTime: 5 size: 123 magic: 2 compresscodec: none crc: ${fs.readFileSync(log).readUInt32BE(17)} isvalid: true`,
    `| offset: 10 CreateTime: 5 keySize: 1 valueSize: 50 sequence: -1 headerKeys: [h] key: k payload: ${"v".repeat(50)}`,
  ]);
  assert.match(lines[5], /headerKeys: \[\] endTxnMarker: COMMIT coordinatorEpoch: 0$/);
  assert.deepEqual(lines.slice(8), [
    `Dumping ${index}`,
    "offset: 11 position: 123",
    `Dumping ${timeIndex}`,
    "timestamp: 1000 offset: 11",
    "timestamp: 2000 offset: 20",
    "",
  ]);
  assert.equal(stderr, "");
});

test("nothing that a broker wrote raises an alarm, padded indexes included", async (t) => {
  for (const fixture of FIXTURES) {
    const logs = copyFixture(t, fixture);
    const names = fs
      .readdirSync(logs, { recursive: true })
      .filter((name) => /\.(log|\w*index|snapshot|checkpoint)$/.test(name));
    for (const flag of ["--deep-iteration", "--index-sanity-check"]) {
      const { stdout, stderr } = await dumpLog(
        0,
        names.map((name) => path.join(logs, name)),
        flag,
      );
      assert.equal(stderr, "");
      assert.doesNotMatch(stdout, /isvalid: false|invalid bytes|^timestamp: 0 |^offset: \d+ position: 0$/im);
    }
  }
});

test("it goes on past a zero tail, broken framing and missing files, and creates none", async (t) => {
  const { directory, log, index, timeIndex } = partitionOf(t);
  fs.appendFileSync(log, Buffer.alloc(100));
  assert.match((await dumpLog(0, [log])).stdout, /Found 100 invalid bytes at the end of 0+10\.log\n$/);

  editFile(log, (bytes) => bytes.fill(0, 123, 150));
  fs.rmSync(index);
  const before = treeOf(directory);
  const { stdout, stderr } = await dumpLog(1, [index, log, timeIndex]);
  assert.match(stdout, /baseOffset: 10 .*\nbaseOffset: 20 .*timestamp: 2000 offset: 20\n$/s);
  assert.match(stderr, /\.index: .*does not exist.*\n.*byte 123: .*skipped 78 bytes/);
  assert.deepEqual(treeOf(directory), before);
});

test("a failed sanity check exits 1, and a corrupt snapshot 0", async (t) => {
  const { directory, index } = partitionOf(t);
  fs.appendFileSync(index, "x");
  assert.match((await dumpLog(1, [index], "--index-sanity-check")).stderr, /Corrupt index found/);
  const snapshot = path.join(directory, "00000000000000000021.snapshot");
  fs.writeFileSync(snapshot, "x");
  assert.match((await dumpLog(0, [snapshot])).stderr, /too few for a snapshot/);
});

test("wrong usage exits 1, as in Kafka", async (t) => {
  const { log } = partitionOf(t);
  for (const [args, reason] of [
    [[], /^Usage/],
    [["--help"], /--offsets-decoder/],
    [["--deep-iteration"], /Missing required argument/],
    [["--files"], /requires an argument/],
    [["--files", log, "--files", log], /more than once/],
    [["--files", log, "--deep"], /not a recognized option/],
    [["--files", log, "--max-bytes", "1k"], /takes a number/],
    [["--files", log, "--value-decoder-class", "com.example.Avro"], /cannot load the decoder com.example.Avro/],
    [
      ["--files", log, "--key-decoder-class", "org.apache.kafka.tools.api.LongDecoder"],
      /too short for the long decoder/,
    ],
  ]) {
    assert.match((await ksegExits(1, ["dump-log", ...args])).stderr, reason);
  }
  assert.match((await ksegExits(0, ["dump-log", "--version"])).stdout, /^4\.4\.0 /);
});

test("bytes that are no UTF-8 are replaced, whatever their length and wherever they are in a batch", async (t) => {
  const nan = Buffer.from("010203040506f17f", "hex");
  const values = [
    "é".repeat(7),
    nan,
    "short",
    Buffer.from([0x61, 0xc3]),
    "x".repeat(23),
    Buffer.alloc(400, 0xff),
    "end",
  ];
  const records = values.map((value) => ({ value }));
  const batches = [{ records: records.slice(0, 1) }, { records }, { records }];
  const [log] = filesOf(writePartition(scratchDirectory(t), [batches]));
  const { stdout } = await dumpLog(0, [log], "--print-data-log", "--skip-record-metadata");
  assert.deepEqual(
    stdout.split("\n").filter((line) => line.startsWith("|")),
    batches.flatMap((batch) => batch.records.map(({ value }) => `| payload: ${value}`)),
  );
});
