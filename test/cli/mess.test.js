// Ordinary mess gives the same result as clean input, or a message that names the cause.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { encodeBatch } from "#src/index.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { fileOf, NOW_MS, PARTITION, writeLogDirectory } from "../crash/support/log-directories.js";
import { KEYED } from "../crash/support/scenarios.js";
import { KSEG } from "../interop/support/kseg.js";
import { jsonLines, kseg, ksegExits, ksegJson } from "../support/cli.js";
import { writeCheckpoint } from "../support/dated-logs.js";
import { fixturePath } from "../support/fixtures.js";
import { editFile, filesOf, recordsOf, scratchDirectory, treeOf } from "../support/logs.js";

const CLOCK = ["--now", NOW_MS];
const READS = [
  ["dump", "--records"],
  ["lookup", "--offset", 4],
  ["lookup", "--key", "d"],
  ["stats"],
  ["explain"],
  ["transactions"],
];
const WRITES = [
  ["recompress", "--codec", "gzip"],
  ["compact"],
  ["erase", "--key", "d"],
  ["truncate", "--before", 5],
  ["retain", "--retention-ms", 1],
];

/** The log start and the high watermark both matter, so a checkpoint that is misread shows. */
function writeLogs(t, name = "logs") {
  const logs = writeLogDirectory(path.join(scratchDirectory(t), name), { [PARTITION]: KEYED });
  writeCheckpoint(logs, "log-start", { [PARTITION]: 1 });
  return logs;
}

/** What each command finds, and what each leaves, in terms that do not depend on paths or sizes. */
async function outcomeOf(logs) {
  const partition = `${logs}/${PARTITION}${logs.endsWith("/") ? "/" : ""}`;
  const records = async () => jsonLines((await ksegExits(0, ["dump", partition, "--records", "--json"])).stdout);
  const outcome = { records: await records() };
  for (const [command, ...flags] of READS.slice(1))
    outcome[[command, ...flags]] = (await ksegJson([command, partition, ...flags])).record ?? "done";
  for (const [command, ...flags] of WRITES) {
    await ksegExits(0, [command, logs, "--topic", "t", ...flags, ...CLOCK, "--execute"]);
    outcome[command] = await records();
  }
  return outcome;
}

const TEXT_FILES = [
  ...["log-start", "recovery-point", "replication"].map((kind) => `${kind}-offset-checkpoint`),
  "meta.properties",
  `${PARTITION}/leader-epoch-checkpoint`,
  `${PARTITION}/partition.metadata`,
];

const retyped = (change) => (logs) => {
  for (const name of TEXT_FILES) editFile(path.join(logs, name), (bytes) => Buffer.from(change(bytes.toString())));
};

const moveAndLink = (directory, target) => {
  fs.renameSync(directory, target);
  fs.symlinkSync(target, directory);
};

/** Each changes a log directory, and may give another path to it. */
const MESSES = {
  "CRLF line ends": retyped((text) => text.replaceAll("\n", "\r\n")),
  "a byte order mark": retyped((text) => `\uFEFF${text}`),
  "no final line end": retyped((text) => text.trimEnd()),
  "zero-byte checkpoints": (logs) => {
    for (const name of ["recovery-point-offset-checkpoint", `${PARTITION}/leader-epoch-checkpoint`])
      fs.truncateSync(path.join(logs, name));
  },
  "missing indexes": (logs) => {
    for (const file of filesOf(path.join(logs, PARTITION), "index")) fs.rmSync(file);
  },
  "a preallocated log": (logs) => {
    fs.truncateSync(fileOf(logs, 9, "log"), 65_536);
    fs.rmSync(path.join(logs, ".kafka_cleanshutdown"));
  },
  "a linked log directory": (logs) => moveAndLink(logs, `${logs}-elsewhere`),
  "a linked partition": (logs) => moveAndLink(path.join(logs, PARTITION), `${logs}-elsewhere`),
  "trailing slashes": (logs) => `${logs}/`,
  "spaces and quotes in the path": (logs) => {
    fs.renameSync(logs, `${logs} of 'broker 1'`);
    return `${logs} of 'broker 1'`;
  },
  "lost+found": (logs) => {
    for (const directory of [logs, path.join(logs, PARTITION)]) fs.mkdirSync(path.join(directory, "lost+found"));
  },
  ".DS_Store and ._* files": (logs) => {
    for (const directory of [logs, path.join(logs, PARTITION)]) {
      for (const name of [".DS_Store", ...fs.readdirSync(directory).map((file) => `._${file}`)])
        fs.writeFileSync(path.join(directory, name), Buffer.from("0005160700020000", "hex"));
    }
  },
};

test("mess changes no result", async (t) => {
  const clean = await outcomeOf(writeLogs(t));
  assert.deepEqual(
    WRITES.map(([command]) => clean[command].length),
    [11, 6, 5, 4, 0],
  );
  for (const [name, makeMess] of Object.entries(MESSES)) {
    await t.test(name, async (t) => {
      const logs = writeLogs(t);
      assert.deepEqual(await outcomeOf(makeMess(logs) ?? logs), clean);
    });
  }
});

test("empty segments, in the middle and at the end, are read, cleaned and deleted like others", async (t) => {
  const logs = writeLogs(t);
  for (const base of [3, 11])
    for (const ending of ["log", "index", "timeindex"]) fs.writeFileSync(fileOf(logs, base, ending), "");
  const outcome = await outcomeOf(logs);
  const offsets = (records) => records.map(({ offset }) => offset);
  assert.deepEqual(offsets(outcome.records), [0, 1, 2, 6, 7, 8, 9, 10]);
  assert.deepEqual([outcome.compact, outcome.retain].map(offsets), [[1, 7, 8, 9, 10], []]);
});

test("verify names the mess that a broker would not get past", async (t) => {
  for (const [name, cause] of [
    ["a byte order mark", /byte order mark/],
    ["lost+found", /lost\+found/],
  ]) {
    const logs = writeLogs(t);
    MESSES[name](logs);
    assert.match((await ksegExits(1, ["verify", logs])).stdout, cause);
  }
});

test("blank lines and trailing spaces, which stop a broker too, are refused by file and line", async (t) => {
  for (const [change, cause] of [
    [(text) => `${text}\n`, /-checkpoint: line 4 should be "topic partition offset", but is ""/],
    [(text) => text.replaceAll("\n", " \n"), /-checkpoint: line 1 should be the version, 0, but is "0 "/],
  ]) {
    const logs = writeLogs(t);
    retyped(change)(logs);
    const before = treeOf(logs);
    assert.match((await ksegExits(3, ["compact", path.join(logs, PARTITION), "--execute"])).stderr, cause);
    assert.deepEqual(treeOf(logs), before);
  }
});

test("a zero-byte replication checkpoint is not taken for a replicated log", async (t) => {
  const logs = writeLogs(t);
  fs.truncateSync(path.join(logs, "replication-offset-checkpoint"));
  assert.match((await ksegExits(3, ["compact", path.join(logs, PARTITION)])).stderr, /--high-watermark/);
});

const diskWith = (overrides) => Object.assign(Object.create(nodeDisk), overrides);

test("a file that the disk fails to examine is not taken for a stray folder", async (t) => {
  const logs = writeLogs(t);
  fs.writeFileSync(path.join(logs, "notes"), "");
  const stat = (file) => {
    if (path.basename(file) === "notes") throw diskError("EIO", "examine", file);
    return nodeDisk.stat(file);
  };
  const { findings } = await ksegJson(["verify", logs], 1, { disk: diskWith({ stat }) });
  assert.deepEqual(
    findings.map(({ code }) => code),
    ["unreadable"],
  );
});

test("an unreadable file is named, or was not needed", async (t) => {
  const template = writeLogs(t);
  const names = [...TEXT_FILES, ...["log", "index", "timeindex", "snapshot"].map((part) => fileOf("", 3, part))];
  const run = async ([command, ...flags], unreadable) => {
    const logs = path.join(template, "..", "copy");
    fs.rmSync(logs, { recursive: true, force: true });
    fs.cpSync(template, logs, { recursive: true, preserveTimestamps: true });
    const open = (file) => {
      if (unreadable && file === path.join(logs, unreadable)) throw diskError("EACCES", "read", file);
      return nodeDisk.open(file);
    };
    const disk = diskWith({ open, syncDirectory() {} });
    const result = await kseg([command, path.join(logs, PARTITION), ...flags], { disk });
    return { ...result, left: recordsOf(path.join(logs, PARTITION)).map(({ offset }) => offset) };
  };
  for (const line of [
    ["dump", "--records"],
    ["verify"],
    ["reindex", "--execute"],
    ["compact", ...CLOCK, "--execute"],
  ]) {
    const clean = await run(line);
    for (const name of names) {
      const { status, stdout, stderr, left } = await run(line, name);
      const story = `${line[0]} without ${name}: exit ${status}\n${stdout}${stderr}`;
      if (status === 0) assert.deepEqual(left, clean.left, story);
      else assert.ok(status <= 3 && left.length === 11 && /permission denied/.test(stdout + stderr), story);
      if (status !== 0) assert.ok((stdout + stderr).includes(path.basename(name)), story);
      if (name.endsWith(".log")) assert.notEqual(status, 0, story);
    }
  }
});

/** Runs each reading command once for each of its opens, with `act` done to the log directory just before that one. */
async function* racesWith(t, act) {
  for (const [command, ...flags] of [...READS, ["verify"]]) {
    for (let slot = 0, opens = 1; slot < opens; slot++) {
      const logs = writeLogDirectory(
        path.join(scratchDirectory(t), "logs"),
        { [PARTITION]: KEYED },
        { isKilled: true },
      );
      opens = 0;
      const open = (file) => {
        if (opens++ === slot) act(logs);
        return nodeDisk.open(file);
      };
      const result = await kseg([command, path.join(logs, PARTITION), ...flags, "--json"], {
        disk: diskWith({ open }),
      });
      yield {
        command,
        ...result,
        story: `${command}, open ${slot}: exit ${result.status}\n${result.stderr}${result.stdout.slice(0, 900)}`,
      };
    }
  }
}

test("a broker may append while kseg reads", async (t) => {
  const batch = encodeBatch({
    baseOffset: 11,
    leaderEpoch: 0,
    records: [{ key: "z", value: "1", timestamp: BigInt(NOW_MS) }],
  });
  for await (const { command, status, stdout, story } of racesWith(t, (logs) =>
    fs.appendFileSync(fileOf(logs, 9, "log"), batch),
  )) {
    assert.equal(status, 0, story);
    if (command === "dump")
      assert.ok(
        jsonLines(stdout).every(({ offset }, slot) => offset === slot) && jsonLines(stdout).length >= 11,
        story,
      );
  }
});

test("a broker may delete a segment while kseg reads", async (t) => {
  const deleteOldest = (logs) => {
    for (const part of ["log", "index", "timeindex"])
      fs.renameSync(fileOf(logs, 0, part), fileOf(logs, 0, `${part}.deleted`));
  };
  for await (const { command, status, stdout, stderr, story } of racesWith(t, deleteOldest)) {
    if (status !== 0) assert.ok(status === 3 && /running broker removed it/.test(stderr), story);
    else if (command === "dump") assert.equal(jsonLines(stdout).at(-1).offset, 10, story);
  }
});

test("a closed pipe ends a command quietly, and takes nothing from one that writes", async (t) => {
  const logs = writeLogs(t);
  const before = treeOf(logs);
  const log = filesOf(fixturePath("kafka-4.4.0", "logs", "orders-0"))[0];
  for (const line of [
    ["dump", log, "--records"],
    ["dump-log", "--files", log],
    ["compact", logs, "--topic", "t", "--execute"],
  ]) {
    const child = spawn(process.execPath, [KSEG, ...line]);
    child.stdout.destroy();
    let stderr = "";
    child.stderr.on("data", (chunk) => (stderr += chunk));
    assert.deepEqual([(await once(child, "close"))[0], stderr], [0, ""]);
  }
  assert.notDeepEqual(treeOf(logs), before);
  await ksegExits(0, ["verify", logs]);
});
