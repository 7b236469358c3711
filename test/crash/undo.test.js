// --backup and undo on the real disk. The sweep stops both at every point.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeBatches, encodeBatch, undo } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { writeCheckpoint } from "../support/dated-logs.js";
import { setCheckpoint } from "../support/faults.js";
import { copyFixture, fixturePath, manifest } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { fileOf, NOW_MS, PARTITION, stampFiles, writeLogDirectory } from "./support/log-directories.js";
import { KEYED } from "./support/scenarios.js";
import { exportTree } from "./support/trees.js";
import { BACKUP, diskOf, LOGS } from "./support/trials.js";

const FIXTURE = "kafka-4.4.0";

function writeKeyed(t) {
  const root = scratchDirectory(t);
  const logs = writeLogDirectory(path.join(root, "logs"), { [PARTITION]: KEYED });
  return { logs, partition: path.join(logs, PARTITION), backup: path.join(root, "backup") };
}

const compact = (partition, ...flags) => ["compact", partition, "--now", NOW_MS, ...flags];

/**
 * A checkpoint is shared with other partitions, so it gets back its bytes but not its mtime. The clean-shutdown marker
 * speaks for them all, so once a cut has emptied it, it stays empty.
 */
function restorableOf(logs) {
  const entries = Object.entries(treeOf(logs)).map(([name, text]) => [
    name,
    name === ".kafka_cleanshutdown" ? "" : text,
  ]);
  return entries.map(([name, text]) => [name, name.endsWith("-offset-checkpoint") ? text.split(" mtime")[0] : text]);
}

for (const [command, ...flags] of [
  ["compact", "--include-active"],
  ["retain", "--topic", "orders", "--retention-bytes", 1],
  ["recompress", "--topic", "payments", "--codec", "gzip"],
  ["reindex", "--topic", "orders", "--all", "--config", "index.interval.bytes=1"],
  ["erase", "--topic", "payments", "--offset", "3-20"],
  ["truncate", "--topic", "payments", "--before", 5, "--after", 30],
]) {
  test(`undo of ${command} restores the same bytes, modes and mtimes`, async (t) => {
    const logs = copyFixture(t, FIXTURE);
    const backup = path.join(logs, "..", "backup");
    for (const name of ["orders-0", "payments-0"])
      for (const file of filesOf(path.join(logs, name), "")) fs.chmodSync(file, file.endsWith(".log") ? 0o660 : 0o604);
    const before = restorableOf(logs);
    await ksegExits(0, [command, logs, ...flags, "--now", manifest(FIXTURE).now, "--backup", backup, "--execute"]);
    const [changed, kept] = [restorableOf(logs), treeOf(backup)];
    assert.notDeepEqual(changed, before);

    assert.match((await ksegJson(["undo", backup])).command, /^kseg undo \S+ --json --execute$/);
    assert.deepEqual(restorableOf(logs), changed);
    await ksegExits(0, ["undo", backup, "--execute"]);
    assert.deepEqual(restorableOf(logs), before);
    assert.deepEqual(treeOf(backup), kept);
    const again = await ksegJson(["undo", backup, "--execute"]);
    assert.deepEqual(new Set(again.partitions.map(({ outcome }) => outcome)), new Set(["unchanged"]));
  });
}

async function changeOrders(t, command, ...flags) {
  const logs = copyFixture(t, FIXTURE);
  const [partition, backup] = [path.join(logs, "orders-0"), path.join(logs, "..", "backup")];
  const before = restorableOf(logs);
  await ksegExits(0, [command, partition, ...flags, "--now", manifest(FIXTURE).now, "--backup", backup, "--execute"]);
  return { logs, partition, backup, before };
}

test("undo lowers the log start that a broker has noted for deleted segments", async (t) => {
  const { logs, partition, backup, before } = await changeOrders(t, "retain", "--retention-bytes", 5000);
  setCheckpoint(logs, "log-start", "orders-0", Number(path.basename(filesOf(partition)[0], ".log")));
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(restorableOf(logs), before);
});

test("undo does not bring back records that were deleted after the change", async (t) => {
  for (const change of [
    ["retain", "--retention-bytes", 5000],
    ["truncate", "--before", 146],
  ]) {
    const { logs, backup } = await changeOrders(t, ...change);
    setCheckpoint(logs, "log-start", "orders-0", 147);
    const moved = restorableOf(logs);
    assert.match((await undo(backup, { execute: true })).partitions[0].reason.problem, /below offset 147/);
    assert.deepEqual(restorableOf(logs), moved);
  }
});

test("undo drops the epoch that a broker began at the end of a shortened log", async (t) => {
  const { logs, partition, backup } = await changeOrders(t, "truncate", "--after", 218);
  const epochs = path.join(partition, "leader-epoch-checkpoint");
  fs.writeFileSync(epochs, "0\n2\n0 0\n5 219\n");
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.equal(fs.readFileSync(epochs, "utf8"), "0\n1\n0 0\n");
  await ksegExits(0, ["verify", logs]);
});

test("two commands may share a backup, and undo goes back to before both", async (t) => {
  const { logs, partition, backup } = writeKeyed(t);
  const before = restorableOf(logs);
  await ksegExits(0, compact(partition, "--backup", backup, "--execute"));
  await ksegExits(0, ["recompress", partition, "--codec", "gzip", "--backup", backup, "--execute"]);
  await ksegExits(0, ["undo", path.join(backup, PARTITION), "--execute"]);
  assert.deepEqual(restorableOf(logs), before);
});

test("a backup links finished segments, and copies those that a broker may still cut or append to", async (t) => {
  for (const [checkpoint, offset, expected] of [
    ["replication", 11, [0, 3, 6]],
    ["replication", 7, [0, 3]],
    ["recovery-point", 3, [0]],
  ]) {
    const { logs, partition, backup } = writeKeyed(t);
    writeCheckpoint(logs, checkpoint, { [PARTITION]: offset });
    // An open file keeps its inode number from being given to a copy.
    const originals = new Map([0, 3, 6, 9].map((base) => [base, fs.openSync(fileOf(logs, base, "log"))]));
    await ksegExits(0, ["recompress", partition, "--codec", "gzip", "--backup", backup, "--execute"]);
    const linked = [...originals].filter(
      ([base, fd]) => fs.fstatSync(fd).ino === fs.statSync(fileOf(backup, base, "log")).ino,
    );
    for (const fd of originals.values()) fs.closeSync(fd);
    assert.deepEqual(
      linked.map(([base]) => base),
      expected,
    );
  }
});

test("the plan says when a backup means that no space is freed", async (t) => {
  const { partition, backup } = writeKeyed(t);
  assert.match((await ksegExits(0, compact(partition, "--backup", backup))).stdout, /no space is freed/);
  assert.doesNotMatch((await ksegExits(0, compact(partition))).stdout, /no space is freed/);
  assert.ok(!fs.existsSync(backup));
});

const nextBatch = encodeBatch({ baseOffset: 11, records: [{ key: "z", value: "1", timestamp: BigInt(NOW_MS) }] });

for (const [what, code, change] of [
  ["a broker has appended", "moved-on", ({ logs }) => fs.appendFileSync(fileOf(logs, 9, "log"), nextBatch)],
  ["a broker has rolled and appended", "moved-on", ({ logs }) => fs.writeFileSync(fileOf(logs, 11, "log"), nextBatch)],
  ["a broker has truncated", "moved-on", ({ logs }) => fs.truncateSync(fileOf(logs, 9, "log"))],
  [
    "the topic has been made anew",
    "moved-on",
    ({ partition }) => editFile(path.join(partition, "partition.metadata"), (bytes) => bytes.fill("R", 25, 30)),
  ],
  ["a kept log has been cut short", "backup-damaged", ({ backup }) => fs.truncateSync(fileOf(backup, 3, "log"), 10)],
  ["a kept log has been removed", "backup-damaged", ({ backup }) => fs.rmSync(fileOf(backup, 3, "log"))],
  [
    "a later kseg wrote the backup",
    "backup-version",
    ({ backup }) => fs.writeFileSync(path.join(backup, PARTITION, "kseg-backup.json"), '{"version":2}'),
  ],
]) {
  test(`undo refuses and changes nothing when ${what}`, async (t) => {
    const paths = writeKeyed(t);
    await ksegExits(0, compact(paths.partition, "--backup", paths.backup, "--execute"));
    change(paths);
    const before = treeOf(paths.logs);
    const { stdout, stderr } = await ksegExits(3, ["undo", paths.backup, "--execute", "--json"]);
    assert.match(
      stdout + stderr,
      code === "backup-version" ? /format version 2.*newer kseg/s : new RegExp(`"${code}"`),
    );
    assert.deepEqual(treeOf(paths.logs), before);
  });
}

const batchAt = (file, slot) => decodeBatches(fs.readFileSync(file))[slot].position;

/** Like a failing disk, it leaves the mtime. */
function rot(file, position) {
  const { mtime } = fs.statSync(file);
  flipBit(file, position);
  fs.utimesSync(file, mtime, mtime);
}

async function requireRefused({ logs, backup }, file, position) {
  const before = treeOf(logs);
  const { stdout } = await ksegExits(3, ["undo", backup, "--execute", "--json"]);
  const { reason } = JSON.parse(stdout).partitions[0];
  assert.deepEqual([reason.code, reason.file, reason.position], ["backup-damaged", file, position]);
  assert.match(reason.remedy, /intact copy/);
  assert.deepEqual(treeOf(logs), before);
  return reason;
}

for (const [command, ...flags] of [
  ["compact", "--now", NOW_MS],
  ["recompress", "--codec", "gzip"],
  ["erase", "--offset", 5],
  ["truncate", "--after", 4],
]) {
  test(`undo of ${command} refuses a kept log with a flipped bit, inside a batch's CRC or outside`, async (t) => {
    const paths = writeKeyed(t);
    const before = restorableOf(paths.logs);
    await ksegExits(0, [command, paths.partition, ...flags, "--backup", paths.backup, "--execute"]);
    const kept = fileOf(paths.backup, 3, "log");
    const batch = batchAt(kept, 1);
    const [inRecord, inBaseOffset, inEpoch] = [100, 7, 15];
    for (const byte of [inRecord, inBaseOffset, inEpoch]) {
      rot(kept, batch + byte);
      await requireRefused(paths, kept, byte === inRecord ? batch : 0);
      rot(kept, batch + byte);
    }
    await ksegExits(0, ["undo", paths.backup, "--execute"]);
    assert.deepEqual(restorableOf(paths.logs), before);
  });
}

test("undo names the place of a change far into a kept log", async (t) => {
  const [logs, backup] = ["logs", "backup"].map((name) => path.join(scratchDirectory(t), name));
  const batches = Array.from({ length: 18 }, () => ({ records: [{ key: "k", value: Buffer.alloc(1_000_000) }] }));
  const partition = writePartition(path.join(logs, PARTITION), [batches]);
  await ksegExits(0, ["truncate", partition, "--after", 0, "--backup", backup, "--execute"]);
  const kept = fileOf(backup, 0, "log");
  const batch = batchAt(kept, 16);
  rot(kept, 2 ** 24);
  assert.match((await requireRefused({ logs, backup }, kept, batch)).problem, /bytes 16777216 to/);
});

for (const [status, warnings, command, ...flags] of [
  [4, 0, "repair", "--salvage"],
  [0, 0, "truncate", "--after", 3],
  [0, 1, "truncate", "--before", 6],
  [0, 1, "retain", "--retention-bytes", 400, "--now", NOW_MS],
]) {
  test(`undo of ${command} ${flags[0]} restores a log that was damaged when it was kept`, async (t) => {
    const paths = writeKeyed(t);
    const { logs, partition, backup } = paths;
    const batch = batchAt(fileOf(logs, 3, "log"), 2);
    flipBit(fileOf(logs, 3, "log"), batch + 100);
    const before = restorableOf(stampFiles(logs));
    await ksegExits(status, [command, partition, ...flags, "--backup", backup, "--execute"]);
    const kept = fileOf(backup, 3, "log");
    if (warnings === 0) {
      rot(kept, 100);
      await requireRefused(paths, kept, 0);
      rot(kept, 100);
    }
    const [report] = (await ksegJson(["undo", backup, "--execute"])).partitions;
    assert.equal(report.warnings.filter((text) => text.includes(`damaged at position ${batch}`)).length, warnings);
    assert.deepEqual(restorableOf(logs), before);
  });
}

test("undo restores damage that came between two commands of one backup", async (t) => {
  const { logs, partition, backup } = writeKeyed(t);
  await ksegExits(0, compact(partition, "--backup", backup, "--execute"));
  rot(fileOf(logs, 9, "log"), 100);
  const damaged = fs.readFileSync(fileOf(logs, 9, "log"));
  await ksegExits(4, ["repair", partition, "--salvage", "--backup", backup, "--execute"]);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(fs.readFileSync(fileOf(logs, 9, "log")), damaged);
});

test("a log that a stopped retain has kept unread does not replace a sounder original", async (t) => {
  const paths = writeKeyed(t);
  const { logs, partition, backup } = paths;
  const before = restorableOf(logs);
  await ksegExits(0, ["retain", partition, "--retention-bytes", 400, "--now", NOW_MS, "--backup", backup, "--execute"]);
  const { files } = JSON.parse(fs.readFileSync(path.join(backup, PARTITION, "kseg-backup.json")));
  assert.ok(!files.some(({ name, checksums }) => name.endsWith(".log") && checksums));
  await ksegExits(0, ["undo", backup, "--execute"]);
  const kept = fileOf(backup, 3, "log");
  rot(kept, 100);
  await requireRefused(paths, kept, 0);
  rot(kept, 100);
  rot(fileOf(logs, 3, "log"), 100);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(restorableOf(logs), before);
});

test("undo refuses a manifest in which any field but the source has been changed", async (t) => {
  const { logs, backup } = writeKeyed(t);
  await ksegExits(0, ["truncate", path.join(logs, PARTITION), "--before", 4, "--backup", backup, "--execute"]);
  const file = path.join(backup, PARTITION, "kseg-backup.json");
  const [written, before] = [JSON.parse(fs.readFileSync(file)), treeOf(logs)];
  for (const change of [
    { logEndOffset: 10 },
    { maxLogEndOffset: 12 },
    { files: written.files.slice(1) },
    { checkpoints: {} },
    { maxLogStartOffset: 5 },
    { maxLogStartOffset: undefined },
    { holdsDamage: true },
    { holdsDamage: null },
  ]) {
    fs.writeFileSync(file, JSON.stringify({ ...written, ...change }));
    assert.match((await ksegExits(3, ["undo", backup, "--execute"])).stderr, /not an intact backup manifest/);
  }
  assert.deepEqual(treeOf(logs), before);
  fs.renameSync(logs, `${logs}-moved`);
  fs.writeFileSync(file, JSON.stringify({ ...written, source: path.join(`${logs}-moved`, PARTITION) }));
  await ksegExits(0, ["undo", backup, "--execute"]);
});

test("a backup, scratch or output path inside the log directory is refused, with the reason", async (t) => {
  const { logs, partition } = writeKeyed(t);
  const link = path.join(logs, "..", "link");
  fs.symlinkSync(logs, link);
  const before = treeOf(logs);
  for (const flag of ["--backup", "--scratch", "--output"]) {
    for (const place of [logs, `${logs}/aside`, `${partition}/aside`, `${link}/new/aside`, `${logs}/../logs/aside/`]) {
      const { stderr } = await ksegExits(
        3,
        compact(partition, flag, place, ...(flag === "--output" ? [] : ["--execute"])),
      );
      assert.match(stderr, new RegExp(`${flag} is inside .*choose a directory outside`, "s"));
    }
  }
  assert.deepEqual(treeOf(logs), before);
  await ksegExits(0, compact(partition, "--backup", `${logs}-backup`, "--execute"));
});

for (const [manifestFile, warningCount] of [
  ["backup/t-0/kseg-backup.json", 1],
  ["kseg-backup-finished.json", 0],
]) {
  test(`a backup in format version 1 is still restored, by ${manifestFile}`, async (t) => {
    const { mtimes, restored } = JSON.parse(fs.readFileSync(fixturePath("backup-v1", "manifest.json")));
    const copyOf = (part) => (target) => {
      fs.cpSync(fixturePath("backup-v1", part), target, { recursive: true });
      if (part === "backup") fs.cpSync(fixturePath("backup-v1", manifestFile), `${target}/t-0/kseg-backup.json`);
      for (const [name, ms] of Object.entries(mtimes[part]))
        fs.utimesSync(path.join(target, name), new Date(ms), new Date(ms));
    };
    // The backup names its partition by an absolute path, which the disk's twin can offer.
    const disk = diskOf({ write: copyOf("logs"), writeBackup: copyOf("backup") });
    const { stdout } = await ksegExits(0, ["undo", BACKUP, "--execute", "--json"], { disk });
    assert.equal(JSON.parse(stdout).partitions[0].warnings.length, warningCount);
    const result = scratchDirectory(t);
    exportTree(disk, LOGS, result);
    const files = Object.entries(treeOf(path.join(result, PARTITION)));
    assert.deepEqual(Object.fromEntries(files.map(([name, text]) => [name, text.replace(/ mode \d+/, "")])), restored);
    assert.equal(fs.readFileSync(path.join(result, "cleaner-offset-checkpoint"), "utf8"), "");
  });
}
