// Full disks on a real file system: a small tmpfs, filled to the last block.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { fileOf, NOW_MS, PARTITION, writeLogDirectory } from "../crash/support/log-directories.js";
import { filesOf, flipBit, recordsOf, treeOf } from "../support/logs.js";
import { kseg } from "./support/kseg.js";
import { loadPartition } from "./support/library.js";
import { LATEST } from "./support/releases.js";

const SEGMENTS = 100;
const BATCHES = 40;
const PER_BATCH = 10;
const PER_SEGMENT = BATCHES * PER_BATCH;

/** Every second record has a key of its own, so compaction halves each segment and can drop none. */
function writeLogs(logs, options) {
  let offset = 0;
  const list = (length, item) => Array.from({ length }, item);
  const record = () => (offset++ % 2 === 0 ? `own-${offset}=1` : "shared=1");
  const segments = list(SEGMENTS, () => list(BATCHES, () => list(PER_BATCH, record).join(" ")).join("|"));
  return writeLogDirectory(logs, { [PARTITION]: segments }, options);
}

/** Gives the mount point, or skips the test where this user may not mount. */
function mountSmallDisk(t) {
  const mount = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-test-"));
  const { status, stderr, error } = spawnSync("mount", [
    "-t",
    "tmpfs",
    "-o",
    "size=12m,nr_inodes=1000",
    "tmpfs",
    mount,
  ]);
  t.after(() => {
    if (status === 0) spawnSync("umount", [mount]);
    fs.rmdirSync(mount);
  });
  if (status === 0) return mount;
  t.skip(`a tmpfs cannot be mounted here: ${error?.message ?? stderr}`);
}

function freeBytes(mount) {
  const { bsize, bavail } = fs.statfsSync(mount);
  return bsize * bavail;
}

function leaveFree(mount, bytes) {
  const ballast = path.join(mount, "ballast");
  fs.rmSync(ballast, { force: true });
  fs.writeFileSync(ballast, Buffer.alloc(freeBytes(mount) - bytes));
}

function useUpInodes(mount) {
  assert.throws(() => {
    for (let count = 0; ; count++) fs.writeFileSync(path.join(mount, `empty-${count}`), "");
  }, /ENOSPC/);
}

const offsetsOf = (records) => records.map(({ offset }) => offset);

test("compact frees as it goes, so a hundredth of the partition's size is room enough", async (t) => {
  const mount = mountSmallDisk(t);
  if (!mount) return;
  const partition = path.join(writeLogs(path.join(mount, "logs")), PARTITION);
  const compact = ["compact", partition, "--now", NOW_MS, "--config", "segment.bytes=1MiB"];
  const size = filesOf(partition).reduce((sum, file) => sum + fs.statSync(file).size, 0);
  const before = treeOf(partition);

  leaveFree(mount, 8192);
  assert.match(kseg([...compact, "--execute"], 3).stderr, /needs .* free/s);
  assert.deepEqual(treeOf(partition), before);

  leaveFree(mount, Math.floor(size / 100));
  assert.ok(freeBytes(mount) <= size / 100);
  kseg([...compact, "--execute"]);
  assert.ok(freeBytes(mount) > 0.4 * size);
  kseg(["verify", partition, "--deep"]);
  const activeBase = (SEGMENTS - 1) * PER_SEGMENT;
  const survivors = [...Array(SEGMENTS * PER_SEGMENT).keys()].filter(
    (offset) => offset % 2 === 0 || offset >= activeBase - 1,
  );
  fs.rmSync(path.join(mount, "ballast"));
  assert.deepEqual(offsetsOf((await loadPartition(LATEST, partition)).committed), survivors);
});

test("retain works with no free byte or inode, despite a torn tail and damage in what it keeps", async (t) => {
  const mount = mountSmallDisk(t);
  if (!mount) return;
  const logs = writeLogs(path.join(mount, "logs"), { isKilled: true });
  const partition = path.join(logs, PARTITION);
  const kept = offsetsOf(recordsOf(partition)).slice(90 * PER_SEGMENT, -PER_BATCH);
  const [damaged, active] = [95, 99].map((slot) => fileOf(logs, slot * PER_SEGMENT, "log"));
  flipBit(damaged, 100);
  fs.truncateSync(active, fs.statSync(active).size - 20);
  const limit = filesOf(partition)
    .slice(90)
    .reduce((sum, file) => sum + fs.statSync(file).size, 0);
  leaveFree(mount, 0);
  useUpInodes(mount);
  assert.equal(freeBytes(mount), 0);
  const before = treeOf(partition);

  kseg(["retain", partition, "--retention-bytes", limit, "--now", NOW_MS, "--execute"]);
  assert.ok(freeBytes(mount) > 8 * limit);
  assert.equal(filesOf(partition).length, 10);
  for (const [name, text] of Object.entries(treeOf(partition)))
    if (name.endsWith(".log")) assert.equal(text, before[name]);
  flipBit(damaged, 100);
  assert.deepEqual(offsetsOf((await loadPartition(LATEST, partition)).committed), kept);
});
