// What only real processes on the real disk can show: signals, the lock between two runs, and ownership under root.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { nodeDisk } from "#src/io/node-disk.js";
import { KSEG } from "../interop/support/kseg.js";
import { ksegExits } from "../support/cli.js";
import { batchesOf, recordsOf, scratchDirectory, treeOf } from "../support/logs.js";
import { NOW_MS, PARTITION, writeLogDirectory } from "./support/log-directories.js";
import { TRANSACTIONAL } from "./support/scenarios.js";

const LONG = Array.from({ length: 50 }, (_, slot) => `a=${slot} b=${slot}`);
const contentsOf = (partition) => recordsOf(partition).map(({ offset, key, value }) => `${offset} ${key} ${value}`);
const leftoversIn = (directory) =>
  fs.readdirSync(directory, { recursive: true }).filter((name) => /\.(cleaned|swap|tmp|lock)$|-delete$/.test(name));

function writeLogs(t, segments) {
  const root = scratchDirectory(t);
  const logs = writeLogDirectory(path.join(root, "logs"), { [PARTITION]: segments });
  return { root, logs, partition: path.join(logs, PARTITION) };
}

/** Starts a run that its throttle keeps going for seconds, and waits until it has changed the first segment. */
async function startSlowRun(t) {
  const paths = writeLogs(t, LONG);
  const line = ["recompress", paths.partition, "--codec", "gzip", "--execute"];
  const first = path.join(paths.partition, `${"0".repeat(20)}.log`);
  const [records, { size }] = [contentsOf(paths.partition), fs.statSync(first)];
  const child = spawn(process.execPath, [KSEG, ...line, "--throttle", "8KiB"]);
  t.after(() => child.kill("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const ended = once(child, "close").then(([status]) => ({ status, output }));
  while (fs.statSync(first).size === size) {
    assert.equal(child.exitCode, null, output);
    await setTimeout(5);
  }
  return { ...paths, line, records, child, ended };
}

const codecsOf = (partition) => [...new Set(batchesOf(partition).map(({ codec }) => codec))];

for (const signal of ["SIGINT", "SIGTERM"]) {
  test(`${signal} stops a run half-way, tidies up and says where things stand`, async (t) => {
    const { logs, partition, records, child, ended } = await startSlowRun(t);
    child.kill(signal);
    const { status, output } = await ended;
    assert.equal(status, 3, output);
    assert.match(output, /stopped on request, with nothing lost.*run it again/s);
    assert.deepEqual(codecsOf(partition), ["gzip", "none"]);
    assert.deepEqual(contentsOf(partition), records);
    assert.deepEqual(leftoversIn(logs), []);
    await ksegExits(0, ["verify", logs]);
  });
}

test("a second run is kept out while the first lives, and finishes the job once that is killed", async (t) => {
  const { root, logs, partition, line, records, child, ended } = await startSlowRun(t);
  child.kill("SIGSTOP");
  for (const other of [
    line,
    ["compact", logs, "--execute"],
    ["reindex", partition, "--output", path.join(root, "copy")],
  ])
    assert.match((await ksegExits(3, other)).stderr, /another kseg.* holds the lock/s);
  child.kill("SIGKILL");
  await ended;
  assert.deepEqual(codecsOf(partition), ["gzip", "none"]);
  await ksegExits(0, line);
  assert.deepEqual([codecsOf(partition), contentsOf(partition)], [["gzip"], records]);
  await ksegExits(0, ["verify", logs]);
});

const BROKER = { uid: 4242, gid: 4343 };
const unlessRoot = { skip: process.geteuid?.() !== 0 && "only root can give files to another user" };

test("under root, each new file is the broker's from its first moment", unlessRoot, async (t) => {
  const { root, logs, partition } = writeLogs(t, TRANSACTIONAL);
  const everything = () => ["", ...fs.readdirSync(root, { recursive: true })].map((name) => path.join(root, name));
  for (const file of everything()) fs.chownSync(file, BROKER.uid, BROKER.gid);
  const requireBrokers = (file) => {
    const { uid, gid, mode } = fs.statSync(file);
    assert.deepEqual({ file, uid, gid, rights: mode & 0o600 }, { file, ...BROKER, rights: 0o600 });
  };
  // A kill could fall between creating a file and giving it away, so giving away must have nothing left to do.
  t.mock.method(fs, "fchownSync", () => {});
  t.mock.method(fs, "chownSync", () => {});
  const created = [];
  const disk = Object.create(nodeDisk);
  for (const call of ["create", "makeDirectory"]) {
    disk[call] = (file, ownership) => {
      const result = nodeDisk[call](file, ownership);
      requireBrokers(file);
      created.push(path.basename(file));
      return result;
    };
  }
  const before = treeOf(partition);
  const [output, backup] = [path.join(root, "output"), path.join(root, "backup")];
  const compact = ["compact", logs, "--topic", "t", "--now", NOW_MS];
  await ksegExits(0, [...compact, "--output", output], { disk });
  await ksegExits(0, [...compact, "--backup", backup, "--execute"], { disk });
  everything().forEach(requireBrokers);
  await ksegExits(0, ["undo", backup, "--execute"], { disk });
  everything().forEach(requireBrokers);
  assert.deepEqual(treeOf(partition), before);
  for (const name of [".lock", "cleaner-offset-checkpoint.tmp", "output"]) assert.ok(created.includes(name), name);
});

test("another user than the owner is refused before anything changes", async (t) => {
  const { logs, partition } = writeLogs(t, TRANSACTIONAL);
  const before = treeOf(logs);
  const disk = Object.assign(Object.create(nodeDisk), { uid: BROKER.uid });
  const { stderr } = await ksegExits(3, ["compact", partition, "--execute"], { disk });
  assert.match(stderr, /new files would belong to user 4242/);
  assert.deepEqual(treeOf(logs), before);
});
