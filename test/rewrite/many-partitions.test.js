// The work on a log directory's checkpoints must not grow with the square of its partitions.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { compact, decodeOffsetCheckpoint, move, truncate, undo } from "#src/index.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { aged, daysAgo, writeCheckpoint } from "../support/dated-logs.js";
import { scratchDirectory, writePartition } from "../support/logs.js";

const PARTITIONS = 25;
const LINES = 1000;

/** Beside the partitions, the cleaner's checkpoint has lines for many more. */
function crowdedDirectory(t) {
  const logs = path.join(scratchDirectory(t), "logs");
  const lines = (topic, length, offset) => Array.from({ length }, (_, number) => [`${topic}-${number}`, offset]);
  for (const [name] of lines("orders", PARTITIONS)) writePartition(path.join(logs, name), aged(2, 1));
  writeCheckpoint(logs, "replication", Object.fromEntries(lines("orders", PARTITIONS, 4)));
  writeCheckpoint(logs, "cleaner", Object.fromEntries(lines("other", LINES, 2)));
  return logs;
}

function counting(method, ending) {
  const disk = { ...nodeDisk, count: 0 };
  disk[method] = (file, ...rest) => {
    if (file.endsWith(ending)) disk.count++;
    return nodeDisk[method](file, ...rest);
  };
  return disk;
}

const cleanerLinesIn = (logs) =>
  decodeOffsetCheckpoint(fs.readFileSync(path.join(logs, "cleaner-offset-checkpoint"))).length;

for (const mode of ["execute", "output"]) {
  test(`compact --${mode} writes a long cleaner checkpoint a few times, and leaves it complete`, async (t) => {
    const logs = crowdedDirectory(t);
    const output = mode === "output" ? path.join(logs, "..", "copy") : undefined;
    const disk = counting("rename", "cleaner-offset-checkpoint.tmp");
    await compact(logs, { topics: ["orders"], execute: !output, output, disk });
    assert.equal(cleanerLinesIn(output ?? logs), LINES + PARTITIONS);
    assert.ok(disk.count <= 3, `it was written ${disk.count} times`);
  });
}

test("truncate and move share the writes of a long checkpoint among partitions", async (t) => {
  const logs = crowdedDirectory(t);
  const other = path.join(logs, "..", "other");
  for (const directory of [logs, other]) {
    fs.mkdirSync(directory, { recursive: true });
    fs.writeFileSync(path.join(directory, "meta.properties"), "version=0\nbroker.id=1\n");
  }
  fs.copyFileSync(path.join(logs, "cleaner-offset-checkpoint"), path.join(logs, "log-start-offset-checkpoint"));
  const startsIn = (directory) =>
    decodeOffsetCheckpoint(fs.readFileSync(path.join(directory, "log-start-offset-checkpoint"))).flatMap(
      ({ topic, offset }) => (topic === "orders" ? offset : []),
    );
  const disk = counting("rename", "log-start-offset-checkpoint.tmp");
  await truncate(logs, { topics: ["orders"], before: { timestamp: BigInt(daysAgo(2)) }, execute: true, disk });
  assert.deepEqual(startsIn(logs), Array(PARTITIONS).fill(1));
  assert.ok(disk.count < PARTITIONS, `it was written ${disk.count} times`);

  disk.count = 0;
  const partitions = Array.from({ length: PARTITIONS }, (_, number) => path.join(logs, `orders-${number}`));
  await move(partitions, { to: other, execute: true, disk });
  assert.deepEqual([startsIn(logs), startsIn(other)], [[], Array(PARTITIONS).fill(1)]);
  assert.ok(disk.count <= 4, `it was written ${disk.count} times`);
});

test("undo reads a checkpoint once, and a partition that has gone stops no other", async (t) => {
  const logs = crowdedDirectory(t);
  const backup = path.join(logs, "..", "backup");
  await compact(logs, { topics: ["orders"], execute: true, backup });
  fs.rmSync(path.join(logs, "orders-3"), { recursive: true });
  const disk = counting("open", "cleaner-offset-checkpoint");
  const { partitions } = await undo(backup, { execute: true, disk });
  assert.equal(disk.count, 1);
  assert.deepEqual(partitions.map(({ outcome }) => outcome).sort(), [...Array(PARTITIONS - 1).fill("done"), "refused"]);
  assert.equal(cleanerLinesIn(logs), LINES + 1);
});

const TRUNCATE = { topics: ["orders"], before: { timestamp: BigInt(daysAgo(2)) }, execute: true };

test("if a shared write of a checkpoint fails, no partition that waited for it loses a segment", async (t) => {
  const logs = crowdedDirectory(t);
  fs.copyFileSync(path.join(logs, "cleaner-offset-checkpoint"), path.join(logs, "log-start-offset-checkpoint"));
  const segmentFiles = () => fs.readdirSync(logs, { recursive: true }).filter((name) => name.startsWith("orders-"));
  const before = segmentFiles();
  const rename = (from, to) => {
    if (to.endsWith("log-start-offset-checkpoint")) throw diskError("EIO", "rename", from);
    nodeDisk.rename(from, to);
  };
  const beforeLast = { timestamp: BigInt(daysAgo(1)) };
  const { partitions } = await truncate(logs, { ...TRUNCATE, before: beforeLast, disk: { ...nodeDisk, rename } });
  assert.deepEqual(
    partitions.map(({ reason }) => reason?.code),
    Array(PARTITIONS).fill("io-error"),
  );
  assert.deepEqual(segmentFiles(), before);
});

test("undo removes a checkpoint that was absent, even if an earlier partition is slow", async (t) => {
  const logs = crowdedDirectory(t);
  const backup = path.join(logs, "..", "backup");
  const checkpoint = path.join(logs, "log-start-offset-checkpoint");
  // With a throttle the partitions take turns, so only the first finds no checkpoint.
  await truncate(logs, { ...TRUNCATE, backup, throttleBytesPerSecond: 2 ** 40 });
  assert.ok(fs.existsSync(checkpoint));
  const syncDirectoryAsync = async (directory) => {
    if (directory.endsWith("orders-9")) await setTimeout(100);
    await nodeDisk.syncDirectoryAsync(directory);
  };
  await undo(backup, { execute: true, disk: { ...nodeDisk, syncDirectoryAsync } });
  assert.ok(!fs.existsSync(checkpoint));
});
