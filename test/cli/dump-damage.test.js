import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { encodeBatch } from "#src/index.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { dumpJson, jsonLines, kseg, ksegExits } from "../support/cli.js";
import { copyFixture, expectedRecords } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const BATCH = { records: [{ value: "a".repeat(40) }, { value: "b".repeat(40) }] };
const SIZE = encodeBatch({ baseOffset: 0, ...BATCH }).length;

/** Offsets 0 to 23, two to a batch and eight to a segment. */
function partitionOf(t) {
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), Array(3).fill(Array(4).fill(BATCH)));
  return { directory, logs: filesOf(directory) };
}

const allBut = (first, last) => Array.from({ length: 24 }, (_, i) => i).filter((i) => i < first || i > last);

async function dumpRecords(status, directory, environment) {
  const { stdout, stderr } = await ksegExits(status, ["dump", directory, "--records", "--json"], environment);
  const records = jsonLines(stdout);
  return { records, offsets: records.map(({ offset }) => offset), stderr };
}

/** A disk on which `act` runs just before a file is opened. */
const diskThat = (act) => Object.create(nodeDisk, { open: { value: (file) => act(file) ?? nodeDisk.open(file) } });

test("a batch with a bad CRC is shown as bad", async (t) => {
  const { directory, logs } = partitionOf(t);
  flipBit(logs[0], SIZE + 80);
  const { records, stderr } = await dumpRecords(1, directory);
  assert.equal(records.length, 24);
  assert.deepEqual(
    records.filter(({ marks }) => marks?.includes("bad-crc")).map(({ offset }) => offset),
    [2, 3],
  );
  assert.match(stderr, new RegExp(`0000.log: byte ${SIZE}: the batch's stored CRC is`));
  assert.match((await ksegExits(1, ["dump", directory])).stdout, /^offsets=2\.\.3 .* \[bad-crc\]$/m);
});

test("destroyed framing is skipped, with its bytes and offsets", async (t) => {
  const { directory, logs } = partitionOf(t);
  editFile(logs[1], (bytes) => bytes.fill(0xee, SIZE, 2 * SIZE + 30));
  const { offsets, stderr } = await dumpRecords(1, directory);
  assert.deepEqual(offsets, allBut(10, 13));
  assert.match(stderr, new RegExp(`skipped bytes ${SIZE} to ${3 * SIZE - 1} and offsets 10 to 13;`));
});

test("a torn tail is damage, and preallocated zeros are not", async (t) => {
  const { directory, logs } = partitionOf(t);
  fs.appendFileSync(logs[2], Buffer.alloc(5000));
  assert.equal((await dumpRecords(0, directory)).offsets.length, 24);
  fs.truncateSync(logs[2], 4 * SIZE - 1);
  fs.truncateSync(logs[0], 4 * SIZE - 1);
  assert.match((await dumpRecords(1, directory)).stderr, /and offsets 6 to 7;.*\n.*and any offsets from 22 on;/);
});

test("a record is not passed off as the last when damage may hide a later one", async (t) => {
  const batches = ["old", "other", "new"].map((value) => ({
    records: [{ key: value === "other" ? "b" : "a", value }],
  }));
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches, []]);
  editFile(filesOf(directory)[0], (bytes) => void bytes.fill(0xee, bytes.length - 72));
  for (const [flags, values] of [
    [["--latest"], "old other "],
    [["--latest", "--key", "a"], "old "],
    [["--latest", "--limit", 1], "old "],
    [["--latest", "--tail", 1], "other "],
    [["--tail", 1], "other "],
    [["--tail", 1, "--key", "a"], "old "],
  ]) {
    const { stdout, stderr } = await ksegExits(1, ["dump", directory, "--format", "%s ", ...flags]);
    assert.deepEqual([stdout, stderr.match(/skipped bytes/g).length], [values, 1], flags.join(" "));
  }
  assert.match((await ksegExits(1, ["lookup", directory, "--key", "a"])).stdout, /may contain a later one/);
  assert.match((await ksegExits(1, ["lookup", directory, "--key", "c"])).stdout, /No readable record/);
});

test("a damaged offset is reported, and does not end a range early", async (t) => {
  const { directory, logs } = partitionOf(t);
  flipBit(logs[0], SIZE + 5);
  const { stdout, stderr } = await ksegExits(1, ["dump", directory, "--format", "%o ", "--to-offset", 7]);
  assert.equal(stdout, "0 1 4 5 6 7 ");
  assert.match(
    stderr,
    new RegExp(`^[^\\n]*byte ${SIZE}: the batch at offset 65538 is between offsets 1 and 4;[^\\n]*\\n$`),
  );
  assert.match((await ksegExits(1, ["dump", directory])).stdout, /^offsets=65538\.\.65539 .* \[bad-offsets\]$/m);

  // No next segment bounds the active one.
  flipBit(logs[2], SIZE + 5);
  const active = await ksegExits(1, ["dump", logs[2]]);
  assert.match(active.stderr, /^[^\n]*offset 65554 is between offsets 17 and 20[^\n]*\n$/);
});

test("a lost marker leaves its transaction in doubt, not joined to the next", async (t) => {
  const data = { ...BATCH, producerId: 5n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const batches = [data, marker("ABORT", 5n), data, marker("COMMIT", 5n)];
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches]);
  flipBit(filesOf(directory)[0], SIZE + 69);
  const { records } = await dumpRecords(1, directory);
  assert.deepEqual(
    records.map(({ marks }) => marks?.[0]),
    ["in-doubt", "in-doubt", undefined, undefined],
  );
  const { stdout, stderr } = await ksegExits(1, ["dump", directory, "--isolation", "read_committed", "--to-offset", 0]);
  assert.equal(stdout, "");
  assert.match(stderr, /a marker may be lost here/);
  // The dump ends before the damage.
  const first = await ksegExits(1, ["dump", directory, "--limit", 1]);
  assert.match(first.stdout, / \[in-doubt\]\n$/);
  assert.match(first.stderr, new RegExp(`^[^\\n]*byte ${SIZE}: the batch's stored CRC[^\\n]*\\n$`));
});

test("a damaged last marker is in doubt to a key's history and to the latest values, and not open", async (t) => {
  const records = [{ key: "k", value: "new" }];
  const data = { records, producerId: 5n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const batches = [{ records: [{ key: "k", value: "old" }] }, data, marker("ABORT", 5n), BATCH];
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches]);
  const [log] = filesOf(directory);
  flipBit(log, fs.statSync(log).size - SIZE - 3);
  const history = await ksegExits(1, ["lookup", directory, "--key", "k"]);
  assert.match(history.stdout, /value="new" \[in-doubt\]\n\n.*current value is at offset 0\.\nThat is in doubt/);
  const latest = await ksegExits(1, ["dump", directory, "--latest", "--format", "%s"]);
  assert.equal(latest.stdout, "old");
  assert.match(latest.stderr, /are in doubt, and hold back offsets from 1 on/);
  assert.doesNotMatch(latest.stderr, /an open transaction/);
});

test("a last batch whose offset was raised puts the end in doubt", async (t) => {
  const { directory, logs } = partitionOf(t);
  flipBit(logs[2], 3 * SIZE + 2);
  for (const flags of [[], ["--tail", 1], ["--latest"]]) {
    const { stderr } = await ksegExits(1, ["dump", directory, ...flags]);
    assert.match(stderr, new RegExp(`^[^\\n]*byte ${3 * SIZE}: the log's end is in doubt[^\\n]*\\n$`));
  }
});

test("a segment named 2^60 is named as past the limit", async (t) => {
  const { directory, logs } = partitionOf(t);
  const far = path.join(directory, "01152921504606846976.log");
  fs.writeFileSync(far, fs.readFileSync(logs[2]).subarray(0, SIZE));
  editFile(far, (bytes) => void bytes.writeBigInt64BE(2n ** 60n));
  for (const [status, args] of [
    [3, ["dump", directory]],
    [3, ["dump", far]],
    [3, ["lookup", directory, "--key", "k"]],
    [1, ["dump-log", "--files", far]],
  ]) {
    assert.match((await ksegExits(status, args)).stderr, /01152921504606846976\.log: .*past kseg's limit/);
  }
});

test("a plain folder of partitions is read like a log directory", async (t) => {
  const { directory } = partitionOf(t);
  fs.cpSync(directory, path.join(directory, "../t-1"), { recursive: true });
  const records = await dumpJson([path.dirname(directory), "--records", "--tail", 1]);
  assert.deepEqual(
    records.map(({ partition, offset }) => `${partition}:${offset}`),
    ["0:23", "1:23"],
  );
});

test("what cannot be read does not stop the rest", async (t) => {
  const { directory, logs } = partitionOf(t);
  const disk = diskThat((file) => {
    if (file === logs[1]) throw diskError("EACCES", "open", file);
  });
  const { offsets, stderr } = await dumpRecords(3, directory, { disk });
  assert.deepEqual(offsets, allBut(8, 15));
  assert.match(stderr, /permission denied/);
  assert.equal((await dumpJson([path.join(directory, "missing.log"), logs[2]], 2)).length, 4);

  const fixture = copyFixture(t, "kafka-4.4.0");
  fs.writeFileSync(path.join(fixture, "log-start-offset-checkpoint"), "garbled");
  const all = await ksegExits(1, ["dump", fixture, "--topic", "orders", "--records", "--json"]);
  const expected = ["orders-0", "orders-1"].flatMap((name) => expectedRecords("kafka-4.4.0", name));
  assert.equal(jsonLines(all.stdout).length, expected.length);
  assert.equal(all.stderr.match(/log-start-offset-checkpoint/g).length, 1);
});

test("a segment that a broker renames or deletes meanwhile", async (t) => {
  const { directory, logs } = partitionOf(t);
  const disk = diskThat((file) => {
    if (file !== logs[0]) return;
    fs.renameSync(logs[2], `${logs[2]}.deleted`);
    fs.rmSync(logs[1]);
  });
  const { offsets, stderr } = await dumpRecords(1, directory, { disk });
  assert.deepEqual(offsets, allBut(8, 15));
  assert.match(stderr, /0008.log: .*does not exist/);
});

test("a batch that a broker is still appending is no damage", async (t) => {
  const { directory, logs } = partitionOf(t);
  const next = encodeBatch({ baseOffset: 24, ...BATCH });
  fs.appendFileSync(logs[2], next.subarray(0, 70));
  const disk = diskThat((name) => {
    if (name !== logs[2] || fs.statSync(name).size === 5 * SIZE) return undefined;
    const file = nodeDisk.open(name);
    const size = file.size();
    fs.appendFileSync(name, next.subarray(70));
    return { size: () => size, read: (...args) => file.read(...args), close: () => file.close() };
  });
  assert.equal((await dumpRecords(0, directory, { disk })).offsets.length, 24);
  assert.equal((await dumpRecords(0, directory)).offsets.length, 26);
});

test("a closed pipe ends a dump quietly", async (t) => {
  const batch = { records: Array(1000).fill({ value: "v".repeat(1000) }) };
  const [log] = filesOf(writePartition(path.join(scratchDirectory(t), "t-0"), [[batch, batch, batch]]));
  const bin = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
  for (const args of [
    ["dump", log, "--records"],
    ["dump-log", "--files", log, "--print-data-log"],
  ]) {
    const child = spawn(process.execPath, [bin, ...args]);
    const errors = child.stderr.toArray();
    child.stdout.once("data", () => child.stdout.destroy());
    assert.deepEqual(await once(child, "close"), [0, null]);
    assert.deepEqual(await errors, []);
  }
});

test("random damage to any file gives a report and whole lines, never a crash", async (t) => {
  const random = seededRandom(3);
  for (const [fixture, name] of [
    ["kafka-2.1.1", "upgraded-0"],
    ["kafka-4.4.0", "payments-0"],
    ["kafka-4.4.0", "__cluster_metadata-0"],
  ]) {
    const directory = path.join(copyFixture(t, fixture), name);
    const files = filesOf(directory, "").filter((file) => fs.statSync(file).size > 0 && fs.statSync(file).size < 1e6);
    for (let round = 0; round < 40; round++) {
      const file = random.pick(round % 2 ? files : files.filter((other) => other.endsWith(".log")));
      const original = fs.readFileSync(file);
      editFile(file, (bytes) => {
        for (let i = 0; i < 4; i++) bytes[random.below(bytes.length)] = random.below(256);
      });
      const flags = random.pick([["--all-files"], ["--control"], ["--latest"], ["--tail", 9, "-r"]]);
      const dump = await kseg(["dump", directory, "--json", ...flags]);
      assert.ok(dump.status <= 1, dump.stderr);
      jsonLines(dump.stdout);
      const dumpLog = await kseg(["dump-log", "--print-data-log", "--files", file]);
      assert.ok(dumpLog.status <= 1, dumpLog.stderr);
      fs.writeFileSync(file, original);
    }
  }
});
