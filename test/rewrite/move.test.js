import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { move, undo } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { namesIn } from "#src/rewrite/move/transfer.js";
import { writeLogDirectory } from "../crash/support/log-directories.js";
import { MemoryDisk } from "../crash/support/memory-disk.js";
import { BROKER, childrenOf, fill, listingOf } from "../crash/support/trees.js";
import { ksegExits } from "../support/cli.js";
import { setCheckpoint } from "../support/faults.js";
import { scratchDirectory, treeOf } from "../support/logs.js";

const SEGMENTS = ["a=1 | b=1", "c=1"];

function node(t) {
  const root = scratchDirectory(t);
  const from = writeLogDirectory(path.join(root, "one"), { "t-0": SEGMENTS, "t-1": SEGMENTS });
  const to = writeLogDirectory(path.join(root, "two"), { "u-0": SEGMENTS });
  return { root, from, to, partition: path.join(from, "t-0") };
}

const linesIn = (logs) =>
  ["log-start", "recovery-point", "replication", "cleaner"].map((kind) =>
    fs
      .readFileSync(path.join(logs, `${kind}-offset-checkpoint`), "utf8")
      .split("\n")
      .slice(2, -1)
      .sort()
      .join(),
  );

test("a partition moves with its four lines, a second run finds it done, and undo moves it back", async (t) => {
  const { root, from, to, partition } = node(t);
  setCheckpoint(from, "log-start", "t-0", 1);
  fs.writeFileSync(path.join(from, "cleaner-offset-checkpoint"), "0\n1\nt 0 2\n");
  const [all, files, lines] = [treeOf(root), treeOf(partition), [from, to].map(linesIn)];
  assert.equal((await move(partition, { to })).partitions[0].outcome, "planned");
  assert.deepEqual(treeOf(root), all);

  const options = { to, execute: true, backup: path.join(root, "backup") };
  assert.equal((await move(partition, options)).partitions[0].outcome, "done");
  assert.deepEqual(treeOf(path.join(to, "t-0")), files);
  assert.deepEqual(linesIn(from), ["", "t 1 3", "t 1 3", ""]);
  assert.deepEqual(linesIn(to), ["t 0 1", "t 0 3,u 0 3", "t 0 3,u 0 3", "t 0 2"]);
  assert.equal((await move(partition, options)).partitions[0].outcome, "unchanged");

  await undo(options.backup, { execute: true });
  assert.deepEqual([treeOf(partition), [from, to].map(linesIn)], [files, lines]);
  assert.ok(!fs.existsSync(path.join(to, "t-0")));
});

test("a copy that was made by hand is removed, and the lines of the original stay", async (t) => {
  const { from, to, partition } = node(t);
  setCheckpoint(from, "log-start", "t-0", 1);
  const lines = linesIn(from);
  fs.cpSync(partition, path.join(to, "t-0"), { recursive: true });
  await ksegExits(0, ["move", path.join(to, "t-0"), "--to", from, "--execute"]);
  assert.deepEqual([linesIn(from), fs.existsSync(path.join(to, "t-0"))], [lines, false]);
});

test("of two copies, the later log start stays", async (t) => {
  const { from, to, partition } = node(t);
  fs.cpSync(partition, path.join(to, "t-0"), { recursive: true });
  setCheckpoint(from, "log-start", "t-0", 1);
  setCheckpoint(to, "log-start", "t-0", 2);
  await move(partition, { to, execute: true });
  assert.deepEqual([linesIn(from)[0], linesIn(to)[0]], ["", "t 0 2"]);
});

const outcomesOf = ({ partitions }) => partitions.map(({ outcome, reason }) => reason?.code ?? outcome);

test("of two different copies that are sent to one disk, the second stays", async (t) => {
  const { root, from, to, partition } = node(t);
  const shorter = path.join(writeLogDirectory(path.join(root, "three"), { "t-0": SEGMENTS.slice(0, 1) }), "t-0");
  fs.symlinkSync(from, path.join(root, "link"));
  const files = treeOf(partition);
  const paths = [shorter, partition, path.join(root, "link", "t-0")];
  for (const execute of [false, true])
    assert.deepEqual(outcomesOf(await move(paths, { to, execute })), [execute ? "done" : "planned", "already-exists"]);
  assert.deepEqual(treeOf(partition), files);
});

test("a partition is not taken for its own copy", async (t) => {
  const { root, from, to, partition } = node(t);
  const files = treeOf(partition);
  const execute = true;
  const mount = path.join(root, "mount");
  fs.symlinkSync(from, mount);
  const mounted = { ...nodeDisk, realPath: (file) => path.resolve(file) };
  assert.deepEqual(outcomesOf(await move(partition, { to: mount, disk: mounted })), ["already-exists"]);

  fs.symlinkSync(path.join(root, "nowhere"), path.join(to, "t-0"));
  assert.deepEqual(outcomesOf(await move(partition, { to, execute })), ["already-exists"]);
  fs.rmSync(path.join(to, "t-0"));
  fs.symlinkSync(partition, path.join(to, "t-0"));
  await move([from, to], { balance: true, execute });
  assert.deepEqual(treeOf(partition), files);

  const { future } = namesIn({ path: from }, "t-0");
  fs.renameSync(partition, future);
  assert.deepEqual(outcomesOf(await move(partition, { to: from, execute })), ["unchanged"]);
  assert.deepEqual(treeOf(future), files);
});

const write = (name, text) => (directory) => fs.writeFileSync(path.join(directory, name), text);
const REFUSALS = {
  "belongs to node 1": write("meta.properties", "version=0\nbroker.id=2\n"),
  "a different cluster": write("meta.properties", "version=0\nbroker.id=1\ncluster.id=other\n"),
  "whose directory this is": (to) => fs.rmSync(path.join(to, "meta.properties")),
  "another copy is here": (to) =>
    fs.cpSync(path.join(to, "u-0"), path.join(to, "t-0"), {
      recursive: true,
      filter: (file) => !file.endsWith("2.log"),
    }),
  "the broker has begun to move it": (to) => fs.mkdirSync(path.join(to, `t-0.${"a".repeat(32)}-future`)),
  "replication-offset-checkpoint": write("replication-offset-checkpoint", "0\n7\n"),
  "it is a link"(to, partition) {
    fs.renameSync(partition, `${to}-elsewhere`);
    fs.symlinkSync(`${to}-elsewhere`, partition);
  },
  "two/t-0: this is a link": (to, partition) => fs.symlinkSync(partition, path.join(to, "t-0")),
  ".index: this is a link"(to, partition) {
    fs.mkdirSync(path.join(to, "t-0"));
    for (const name of fs.readdirSync(partition))
      fs.symlinkSync(path.join(partition, name), path.join(to, "t-0", name));
  },
  "no such partition": (_, partition) => fs.rmSync(partition, { recursive: true }),
};

for (const [problem, prepare] of Object.entries(REFUSALS)) {
  test(`it refuses, and changes nothing: ${problem}`, async (t) => {
    const { root, to, partition } = node(t);
    prepare(to, partition);
    const before = treeOf(root);
    const { stderr } = await ksegExits(3, ["move", partition, "--to", to, "--execute"]);
    assert.ok(stderr.includes(problem), stderr);
    assert.deepEqual(treeOf(root), before);
  });
}

test("it needs one of --to and --balance, log directories, and a backup outside them", async (t) => {
  const { root, from, to, partition } = node(t);
  for (const args of [
    [partition],
    [from, "--to", to],
    [from, "--balance"],
    [partition, "--to", root],
    [from, to, "--balance", "--to", to],
  ])
    await ksegExits(2, ["move", ...args]);
  await ksegExits(3, ["move", partition, "--to", to, "--backup", path.join(to, "saved")]);
  const stray = `${partition}.${"b".repeat(32)}-stray`;
  fs.mkdirSync(stray);
  await ksegExits(3, ["move", stray, "--to", to, "--execute"]);
  assert.ok(fs.existsSync(partition));
});

/** Three file systems, of which the first has six partitions. */
function threeDisks(...freeBytes) {
  const disk = new MemoryDisk();
  const directories = freeBytes.map((bytes, slot) => {
    const logs = `/disk${slot}/logs`;
    disk.makeDirectory(path.dirname(logs), { ...BROKER, mode: 0o755 });
    disk.mount(path.dirname(logs));
    const names = slot === 0 ? [0, 1, 2, 3, 4, 5] : [];
    fill(disk, logs, (scratch) =>
      writeLogDirectory(scratch, Object.fromEntries(names.map((one) => [`t-${one}`, SEGMENTS]))),
    );
    disk.leaveFree(logs, bytes);
    return logs;
  });
  const held = () =>
    directories.map((logs) => [...childrenOf(disk, logs).values()].filter(({ kind }) => kind === "directory").length);
  return { disk, directories, held };
}

test("balance evens out the free space of a full disk and two others, once", async () => {
  const { disk, directories, held } = threeDisks(200, 4000, 3000);
  const options = { disk, balance: true, execute: true, backup: "/backup" };
  await move(directories, options);
  assert.deepEqual(held(), [3, 2, 1]);
  assert.deepEqual((await move(directories, options)).partitions, []);
  await undo("/backup", { disk, execute: true });
  assert.deepEqual(held(), [6, 0, 0]);
});

test("balance finishes what a killed run left, wherever that was", async () => {
  for (let stop = 1, wasKilled = true; wasKilled; stop++) {
    const { disk, directories, held } = threeDisks(0, 2000);
    let syncs = 0;
    disk.intercept = (name) => (syncs >= stop || (name === "syncDirectory" && ++syncs === stop) ? "EIO" : undefined);
    await move(directories, { disk, balance: true, execute: true }).catch((error) =>
      assert.equal(error.code, "io-error"),
    );
    [wasKilled, disk.intercept] = [syncs >= stop, undefined];
    await move(directories, { disk, balance: true, execute: true });
    assert.deepEqual(held(), [5, 1], `killed at sync ${stop}`);
  }
});

test("space is checked for all partitions together, before any moves", async () => {
  const {
    disk,
    directories: [from, to],
  } = threeDisks(0, 1000);
  const before = listingOf(disk, "/");
  const { partitions } = await move([`${from}/t-0`, `${from}/t-1`], { disk, to });
  assert.deepEqual(
    partitions.map(({ outcome, reason }) => reason?.code ?? outcome),
    ["planned", "no-space"],
  );
  assert.deepEqual(listingOf(disk, "/"), before);
});

test("either directory's lock keeps it out", async () => {
  for (const slot of [0, 1]) {
    const { disk, directories } = threeDisks(9000, 9000);
    disk.create(`${directories[slot]}/.lock`, { ...BROKER, mode: 0o644 }).close();
    disk.tryLock(`${directories[slot]}/.lock`, "exclusive");
    await assert.rejects(move(`${directories[0]}/t-0`, { disk, to: directories[1], execute: true }), {
      code: "locked",
    });
  }
});
