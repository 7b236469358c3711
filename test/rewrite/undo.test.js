// What `undo` checks before it changes anything: the partition for later changes, and the backup for lost files.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeProducerSnapshot, undo, verify } from "kseg";
import { changeWithBackup, LOSSES, withoutResults } from "../support/backups.js";
import { ksegExits } from "../support/cli.js";
import { copyFixture, expectedRecords, fixturePath } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, recordsOf, treeOf } from "../support/logs.js";

const logsOf = (directory) => filesOf(directory).map((file) => [path.basename(file), fs.readFileSync(file)]);

for (const [what, laterCommand] of Object.entries({
  "erase of a record that it kept": ({ offsets }) => ["erase", "--offset", offsets[0]],
  "erase of all that it kept": ({ offsets }) => ["erase", "--offset", `0-${offsets.at(-2)}`],
  "erase in the segment that it left alone": ({ offsets }) => ["erase", "--offset", offsets.at(-1)],
  "truncate --before": ({ offsets }) => ["truncate", "--before", offsets[1]],
  "truncate --after": ({ offsets }) => ["truncate", "--after", offsets[1]],
  retain: () => ["retain", "--retention-bytes", 1, "--config", "cleanup.policy=delete"],
  recompress: () => ["recompress", "--codec", "gzip", "--level", 1],
  "a compaction that removes tombstones": ({ now }) => ["compact", "--now", now + 30 * 86_400_000],
})) {
  test(`undo of compact is refused after ${what}, unless that shared the backup`, async (t) => {
    for (const isShared of [false, true]) {
      const { logs, backup, now } = await changeWithBackup(t, "compact", "--topic", "accounts");
      const partition = path.join(logs, "accounts-0");
      const [command, ...flags] = laterCommand({ now, offsets: recordsOf(partition).map(({ offset }) => offset) });
      await ksegExits(0, [command, partition, ...flags, ...(isShared ? ["--backup", backup] : []), "--execute"]);
      const before = treeOf(logs);
      const { outcome, reason } = (await undo(backup, { execute: true })).partitions[0];
      assert.deepEqual([outcome, reason?.code], isShared ? ["done", undefined] : ["refused", "moved-on"]);
      if (isShared) assert.deepEqual(logsOf(partition), logsOf(fixturePath("kafka-4.4.0", "logs", "accounts-0")));
      else assert.deepEqual(treeOf(logs), before);
    }
  });
}

test("a record that is erased after an undo does not come back with a second one", async (t) => {
  const { logs, backup } = await changeWithBackup(t, "compact", "--topic", "accounts");
  await ksegExits(0, ["undo", backup, "--execute"]);
  await ksegExits(0, ["erase", path.join(logs, "accounts-0"), "--offset", 0, "--execute"]);
  assert.equal((await undo(backup, { execute: true })).partitions[0].reason.code, "moved-on");
});

test("rebuilding the indexes is no change that stops undo", async (t) => {
  const { logs, backup } = await changeWithBackup(t, "compact", "--topic", "accounts");
  const flags = ["--all", "--config", "index.interval.bytes=1", "--execute"];
  await ksegExits(0, ["reindex", path.join(logs, "accounts-0"), ...flags]);
  const { outcome, warnings } = (await undo(backup, { execute: true })).partitions[0];
  assert.deepEqual([outcome, warnings], ["done", []]);
});

test("undo replaces a log that the disk has damaged since", async (t) => {
  const { logs, backup } = await changeWithBackup(t, "recompress", "--topic", "orders", "--codec", "none");
  const [file] = filesOf(path.join(logs, "orders-0"));
  const { mtime } = fs.statSync(file);
  flipBit(file, 70);
  fs.utimesSync(file, mtime, mtime);
  await ksegExits(0, ["undo", backup, "--execute"]);
  await ksegExits(0, ["verify", logs]);
});

test("undo warns where the backup cannot tell of later changes", async (t) => {
  const { backup } = await changeWithBackup(t, "compact", "--topic", "accounts");
  withoutResults(path.join(backup, "accounts-0"));
  assert.match((await undo(backup)).partitions[0].warnings.join(), /this brings them back/);
});

for (const [what, harm] of Object.entries({
  "its manifest": (folder) => fs.rmSync(path.join(folder, "kseg-backup.json")),
  "a log": (folder) => fs.rmSync(filesOf(folder).at(-1)),
  "a bit of a log": (folder) => flipBit(filesOf(folder)[0], 70),
})) {
  test(`no partition is restored when the last one's backup has lost ${what}`, async (t) => {
    const { logs, backup } = await changeWithBackup(t, "compact", "--topic", "accounts", "--topic", "payments");
    harm(path.join(backup, "payments-0"));
    const before = treeOf(logs);
    const { stdout, stderr } = await ksegExits(3, ["undo", backup, "--execute"]);
    assert.match(stdout + stderr, /backup\/payments-0\/.*(missing|lost|changed)/s);
    assert.deepEqual(treeOf(logs), before);
    assert.equal((await undo(path.join(backup, "accounts-0"), { execute: true })).partitions[0].outcome, "done");
  });
}

test("undo refuses leader epochs that have been cut short in the backup", async (t) => {
  const { backup } = await changeWithBackup(t, "truncate", "--topic", "payments", "--before", 30);
  editFile(path.join(backup, "payments-0", "leader-epoch-checkpoint"), (bytes) => bytes.subarray(0, -2));
  assert.equal((await undo(backup, { execute: true })).partitions[0].reason.code, "backup-damaged");
});

for (const [what, { change, harm, needsChecksums }] of Object.entries(LOSSES)) {
  for (const isOld of needsChecksums ? [false] : [false, true]) {
    test(`undo makes up for ${what}${isOld ? ", in a backup by the first release" : ""}`, async (t) => {
      const { logs, backup } = await changeWithBackup(t, ...change);
      const [partition, folder] = [logs, backup].map((root) => path.join(root, "payments-0"));
      const original = fixturePath("kafka-4.4.0", "logs", "payments-0");
      if (isOld) withoutResults(folder);
      harm(folder);
      const [{ outcome, warnings }] = (await undo(backup, { execute: true })).partitions;
      assert.equal(outcome, "done");
      assert.match(warnings.join(), /Missing or damaged in the backup, and rebuilt/);
      assert.deepEqual(logsOf(partition), logsOf(original));
      assert.deepEqual((await verify(partition, { deep: true })).findings, []);
      const state = (directory) => decodeProducerSnapshot(fs.readFileSync(filesOf(directory, ".snapshot").at(-1)));
      assert.deepEqual(new Set(state(partition)), new Set(state(original)));
      assert.equal((await undo(backup, { execute: true })).partitions[0].outcome, "unchanged");
    });
  }
}

test("a later run does not keep its own index in the place of one that the backup has lost", async (t) => {
  const { logs, backup } = await changeWithBackup(t, "recompress", "--topic", "orders", "--codec", "gzip");
  const partition = path.join(logs, "orders-0");
  for (const file of filesOf(path.join(backup, "orders-0"), "index")) fs.rmSync(file);
  await ksegExits(0, ["recompress", partition, "--codec", "none", "--backup", backup, "--execute"]);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual((await verify(partition)).findings, []);
  assert.equal(recordsOf(partition).length, expectedRecords("kafka-4.4.0", "orders-0").length);
});

test("a backup records a misplaced last batch's offset as it is stored, as version 1 always has", async (t) => {
  const orders = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  const backup = path.join(orders, "..", "..", "backup");
  editFile(filesOf(orders).at(-1), (bytes) => void bytes.writeUInt8(4, 2490));
  const before = treeOf(orders);
  await ksegExits(0, ["repair", orders, "--salvage", "--backup", backup, "--execute"]);
  assert.match(fs.readFileSync(path.join(backup, "orders-0", "kseg-backup.json"), "utf8"), /"logEndOffset": ?265\b/);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(treeOf(orders), before);
});

test("a last batch whose offset fell below earlier segments does not make them a lost tail", async (t) => {
  const orders = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  const backup = path.join(orders, "..", "..", "backup");
  editFile(filesOf(orders).at(-1), (bytes) => void bytes.writeUInt8(0, 2489));
  const before = treeOf(orders);
  await ksegExits(1, ["reindex", orders, "--all", "--backup", backup, "--execute"]);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(treeOf(orders), before);
});
