import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, erase, undo, verify } from "#src/index.js";
import { changeWithBackup } from "../support/backups.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, fixturePath, manifest } from "../support/fixtures.js";
import { filesOf, flipBit, recordsOf, scratchDirectory, treeOf } from "../support/logs.js";

const originalRecords = (name) => recordsOf(fixturePath("kafka-4.4.0", "logs", name));
const without = (records, key) => records.filter((record) => String(record.key) !== key);
const compacted = (t) => changeWithBackup(t, "compact", "--topic", "accounts");

async function assertSound(directory) {
  const { findings } = await verify(directory, { deep: true });
  assert.deepEqual(
    findings.filter(({ severity }) => severity !== "note"),
    [],
  );
}

for (const [name, change] of [
  ["accounts-0", ["compact"]],
  ["payments-0", ["compact"]],
  ["payments-0", ["truncate", "--after", 10]],
  ["orders-0", ["recompress", "--codec", "gzip"]],
  ["orders-0", ["retain", "--retention-bytes", 5000]],
]) {
  for (const isApart of [false, true]) {
    const how = isApart ? "one after the other" : "in one command";
    test(`after ${change[0]} on ${name}, backup and partition are erased ${how}, and undo brings back the rest`, async (t) => {
      const { logs, backup } = await changeWithBackup(t, ...change, "--topic", name.slice(0, -2));
      const directory = path.join(logs, name);
      const isChosen = ({ offset }) => offset % 3 === 0;
      const offsets = originalRecords(name).flatMap((record) => (isChosen(record) ? record.offset : []));
      for (const paths of isApart ? [backup, directory] : [[directory, backup]]) {
        const { partitions } = await erase(paths, { offsets, partitions: [0], execute: true });
        assert.ok(partitions.every(({ outcome }) => outcome === "done"));
      }
      assert.ok(!recordsOf(path.join(backup, name)).some(isChosen));
      await ksegExits(0, ["undo", backup, "--execute"]);
      assert.deepEqual(
        recordsOf(directory),
        originalRecords(name).filter((record) => !isChosen(record)),
      );
      await assertSound(directory);
    });
  }
}

test("a backup is planned first, erased on its own, and keeps its files' attributes", async (t) => {
  const { logs, backup } = await compacted(t);
  const folder = path.join(backup, "accounts-0");
  const attributes = () => filesOf(folder).map((file) => [fs.statSync(file).mode, fs.statSync(file).mtimeMs]);
  const [tree, live, records, before] = [treeOf(backup), treeOf(logs), recordsOf(folder), attributes()];
  const [plan] = (await ksegJson(["erase", backup, "--key", "key-3"])).partitions;
  assert.deepEqual([plan.outcome, plan.details.records], ["planned", 6]);
  assert.equal(plan.details.backupOf, path.join(logs, "accounts-0"));
  assert.deepEqual(treeOf(backup), tree);

  await ksegExits(0, ["erase", folder, "--key", "key-3", "--execute"]);
  assert.deepEqual([recordsOf(folder), attributes(), treeOf(logs)], [without(records, "key-3"), before, live]);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(recordsOf(path.join(logs, "accounts-0")), without(originalRecords("accounts-0"), "key-3"));
});

test("undo refuses a partition that has lost records which the backup still holds", async (t) => {
  const { logs, backup } = await compacted(t);
  const directory = path.join(logs, "accounts-0");
  await erase([directory, backup], { keys: ["key-3"], execute: true });
  await erase(directory, { keys: ["key-20"], execute: true });
  assert.equal((await undo(backup)).partitions[0].reason.code, "moved-on");

  // What else has changed cannot be known any more.
  const [report] = (await erase(backup, { keys: ["key-20"], execute: true })).partitions;
  assert.deepEqual([report.outcome, report.notes.length], ["done", 1]);
  assert.equal((await undo(backup)).partitions[0].reason.code, "moved-on");
});

test("an erased partition needs a new backup", async (t) => {
  const { logs, backup, now } = await compacted(t);
  const directory = path.join(logs, "accounts-0");
  await erase([directory, backup], { offsets: [217], execute: true });
  const { partitions } = await compact(directory, { includeActive: true, execute: true, backup, now });
  assert.equal(partitions[0].reason.code, "moved-on");
});

test("indexes that were kept without their log are never put beside an erased one", async (t) => {
  const flags = ["--topic", "orders", "--all", "--config", "index.interval.bytes=1"];
  const { logs, backup } = await changeWithBackup(t, "reindex", ...flags);
  const { partitions } = await erase([path.join(logs, "orders-0"), backup], {
    offsets: [3],
    partitions: [0],
    execute: true,
  });
  assert.match(partitions[1].notes[0], /will refuse this backup/);
  assert.equal((await undo(path.join(backup, "orders-0"))).partitions[0].reason.code, "moved-on");
});

test("it warns of an older value that an undo would bring back", async (t) => {
  const { backup } = await compacted(t);
  const all = originalRecords("accounts-0");
  const historyOf = ({ key }) => all.filter((record) => record.key.equals(key));
  const [older, newest] = all.map((record) => historyOf(record).slice(-2)).find(([a, b]) => a.value && b?.offset < 200);
  const [{ details, warnings }] = (await erase(backup, { offsets: [newest.offset] })).partitions;
  assert.deepEqual(details.revivedOffsets, [older.offset]);
  assert.match(warnings[0], /undoing this backup brings back an older value of 1 key/);
});

test("a damaged backup gets no new checksums", async (t) => {
  const { backup } = await compacted(t);
  // A leader epoch is outside the batch's own checksum.
  flipBit(filesOf(path.join(backup, "accounts-0"))[0], 15);
  const tree = treeOf(path.join(backup, "accounts-0"));
  const { partitions } = await ksegJson(["erase", backup, "--key", "key-3", "--execute"], 3);
  assert.equal(partitions[0].reason.code, "backup-damaged");
  assert.deepEqual(treeOf(path.join(backup, "accounts-0")), tree);
});

test("a backup in an old format loses records, but not the one that holds the log's end", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-2.1.1"), "v0-0");
  const backup = path.join(scratchDirectory(t), "backup");
  const records = recordsOf(directory);
  const last = manifest("kafka-2.1.1").partitions["v0-0"].logEndOffset - 1;
  await erase(directory, { offsets: [last - 1], execute: true, backup });
  assert.equal((await erase(backup, { offsets: [last], execute: true })).partitions[0].outcome, "refused");
  await erase(backup, { offsets: [last - 2], execute: true });
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(recordsOf(directory), records.toSpliced(-3, 1));
});

test("a backup is not copied, and not erased in every topic at once", async (t) => {
  const { backup } = await changeWithBackup(t, "compact", "--topic", "accounts", "--topic", "payments");
  const keys = ["key-3"];
  await assert.rejects(erase(backup, { keys }), { code: "needs-topic" });
  await assert.rejects(erase(backup, { keys, topics: ["other"] }), { code: "nothing-selected" });
  await assert.rejects(erase(backup, { offsets: [1], topics: ["*"] }), { code: "needs-partition" });
  await assert.rejects(erase(backup, { keys, topics: ["*"], output: `${backup}2` }), { code: "conflicting-options" });
});
