// Inputs on which commands once disagreed, crashed or lost data: each as it was met, then in other commands and places.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { offsetFileName } from "#src/codec/files/names.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { dumpJson, kseg, ksegExits, ksegJson } from "../support/cli.js";
import { batchAt, segmentFile, setCheckpoint } from "../support/faults.js";
import { copyFixture, expectedBatches, expectedRecords, fixturePath, manifest } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, flipBit, recordsOf, scratchDirectory, treeOf } from "../support/logs.js";

const KSEG = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
const FIXTURE = "kafka-4.4.0";
const MiB = 2 ** 20;
const NOW = ["--now", manifest(FIXTURE).now];

/** Each goes ahead on the fixture's `orders-0`, and takes its path next. */
const WRITERS = [
  ["compact", "--config", "cleanup.policy=compact", "--include-active"],
  ["retain", "--retention-bytes", 5000],
  ["recompress", "--codec", "gzip"],
  ["erase", "--offset", 230],
  ["truncate", "--before", 250],
  ["truncate", "--after", 250],
];
const REPAIRERS = [["reindex", "--all"], ["repair"]];
const READERS = [
  ["dump"],
  ["lookup", "--offset", 5],
  ["verify"],
  ["verify-index"],
  ["stats", "--deep"],
  ["transactions"],
];

function copyOf(t, partition, fixture = FIXTURE) {
  const logs = copyFixture(t, fixture);
  return { root: path.dirname(logs), logs, directory: path.join(logs, partition) };
}

const withoutLocks = (tree) => Object.entries(tree).filter(([name]) => path.basename(name) !== ".lock");
const offsetsIn = (directory) => recordsOf(directory).map(({ offset }) => offset);
const removeSegment = (file) => {
  for (const part of ["log", "index", "timeindex", "txnindex"]) fs.rmSync(file.replace(/log$/, part), { force: true });
};

/** Runs a writer that has to refuse and change nothing below `directory`. Gives what it printed, on one line. */
async function refused(directory, line) {
  const before = withoutLocks(treeOf(directory));
  const { stdout, stderr } = await ksegExits(3, [...line, "--execute"]);
  assert.deepEqual(withoutLocks(treeOf(directory)), before, line.join(" "));
  return (stdout + stderr).replace(/\s+/g, " ");
}

/** The real disk, which calls `act` before it first creates a file of a segment below `directory`. */
function diskThatActs(directory, act) {
  let hasActed = false;
  const create = (file, ownership) => {
    if (!hasActed && file.startsWith(directory) && /^\d{20}\./.test(path.basename(file))) {
      hasActed = true;
      act();
    }
    return nodeDisk.create(file, ownership);
  };
  return Object.assign(Object.create(nodeDisk), { create });
}

test("of a plain folder, only the selected partitions are locked", async (t) => {
  const { logs, directory } = copyOf(t, "orders-0");
  const folder = `${logs}-plain`;
  for (const name of ["orders-0", "orders-1"]) fs.cpSync(directory, `${folder}/${name}`, { recursive: true });
  fs.writeFileSync(`${folder}/orders-1/.lock`, "");
  const held = nodeDisk.tryLock(`${folder}/orders-1/.lock`, "exclusive");
  t.after(() => held.release());
  await ksegJson(["recompress", folder, "--partition", 0, "--codec", "gzip", "--execute"]);
  assert.equal((await kseg(["recompress", folder, "--codec", "gzip", "--execute"])).status, 3);
});

describe("an active segment that is preallocated", () => {
  const KILLED = "kafka-4.4.0-killed";
  const preallocate = (logs, partition) => fs.truncateSync(segmentFile(logs, partition, -1), 2 * MiB);

  test("retain --retention-bytes 1MiB deletes nothing", async (t) => {
    const { logs, directory } = copyOf(t, "orders-0", KILLED);
    preallocate(logs, "orders-0");
    const segments = filesOf(directory);
    const report = await ksegJson(["retain", logs, "--retention-bytes", "1MiB", "--execute"]);
    assert.equal(report.partitions.find((one) => one.directory === directory).outcome, "unchanged");
    assert.deepEqual(filesOf(directory), segments);
  });

  test("a write that stopped before its length is an unfinished write like any other", async (t) => {
    const { logs, directory } = copyOf(t, "orders-0", KILLED);
    const file = segmentFile(logs, "orders-0", -1);
    const { position } = batchAt(file, -1);
    fs.appendFileSync(file, fs.readFileSync(file).subarray(position, position + 8));
    preallocate(logs, "orders-0");
    const { findings } = await ksegJson(["verify", directory]);
    assert.ok(findings.some(({ code }) => code === "torn-tail"));
    const { partitions } = await ksegJson(["retain", directory, "--retention-bytes", "1KiB", "--execute"]);
    assert.equal(partitions[0].outcome, "done");
  });

  test("every size is what it is without the zeros", async (t) => {
    const { logs, directory } = copyOf(t, "orders-0", KILLED);
    const lines = [
      ["stats", logs],
      ["stats", directory, "--deep"],
      ["verify", directory],
      ["recompress", directory],
      ["explain", directory, "--retention-bytes", "1MiB", ...NOW],
      ["explain", `${logs}/payments-0`, ...NOW],
      ...[...WRITERS, ...REPAIRERS].map((words) => [...words, directory, ...NOW]),
    ];
    const sizesIn = (value, name) =>
      typeof value === "object"
        ? Object.entries(value ?? {}).flatMap(([key, inner]) => sizesIn(inner, `${name}.${key}`))
        : [`${name}: ${value}`].filter(
            () => /bytes$/i.test(name) && !/findings|\.(free|other|peakExtra)|PerSec/.test(name),
          );
    const measure = async () => {
      const sizes = [];
      for (const line of lines) sizes.push(...sizesIn(JSON.parse((await kseg([...line, "--json"])).stdout), line[0]));
      return sizes;
    };
    const expected = await measure();
    assert.ok(expected.length > lines.length);
    for (const partition of ["orders-0", "payments-0"]) preallocate(logs, partition);
    assert.deepEqual(await measure(), expected);
  });
});

describe("the last batch's base offset is wrong", () => {
  function damaged(t, position, byte) {
    const { logs, directory } = copyOf(t, "orders-0");
    const file = segmentFile(logs, "orders-0", -1);
    assert.equal(batchAt(file, -1).position, 2483);
    editFile(file, (bytes) => void bytes.writeUInt8(byte, position));
    return { logs, directory, file };
  }

  for (const [name, position, byte] of [
    ["two too low", 2490, 0x04],
    ["below its segment", 2489, 0x00],
    ["too high", 2490, 0x09],
  ]) {
    test(`${name}: every writer refuses`, async (t) => {
      const { logs, directory } = damaged(t, position, byte);
      for (const words of [["retain", "--retention-ms", 1], ...WRITERS])
        assert.match(await refused(logs, [...words, directory]), /219\.log.*2483/, words.join(" "));
    });

    test(`${name}: readers that give the end say that it is in doubt`, async (t) => {
      const { directory, file } = damaged(t, position, byte);
      for (const words of [
        ["stats"],
        ["explain"],
        ["transactions"],
        ["lookup", "--offset", 9999],
        ["diff", directory],
      ]) {
        const { stdout, stderr } = await ksegExits(1, [...words, directory]);
        assert.ok((stdout + stderr).includes(path.basename(file)), `${words[0]}\n${stdout}${stderr}`);
      }
    });

    test(`${name}: salvage puts it right`, async (t) => {
      const { directory, file } = damaged(t, position, byte);
      await ksegExits(0, ["repair", directory, "--salvage", "--no-backup", "--execute"]);
      assert.deepEqual(
        fs.readFileSync(file),
        fs.readFileSync(fixturePath(FIXTURE, "logs/orders-0", path.basename(file))),
      );
    });
  }
});

test("a bad CRC in the last batch is named, and not taken for an earlier end", async (t) => {
  const { logs, directory } = copyOf(t, "orders-0");
  flipBit(segmentFile(logs, "orders-0", -1), 2483 + 70);
  for (const words of [
    ["truncate", "--before", 267],
    ["truncate", "--before", 264],
    ["erase", "--offset", 264],
    ...WRITERS.slice(0, 3),
  ]) {
    const text = await refused(logs, [...words, directory]);
    assert.match(text, /219\.log.*2483.*CRC/, words.join(" "));
    assert.doesNotMatch(text, /--before 262/);
  }
});

describe("records with no timestamp", () => {
  for (const partition of ["v0-0", "upgraded-0"]) {
    test(`${partition} is not cut at a date`, async (t) => {
      const { logs, directory } = copyOf(t, partition, "kafka-2.1.1");
      assert.match(await refused(logs, ["truncate", directory, "--before", "2001-01-01"]), /no time/);
    });
  }

  test("nor are they newer than a date", async (t) => {
    const { directory } = copyOf(t, "v0-0", "kafka-2.1.1");
    const offsets = offsetsIn(directory);
    const { status } = await kseg(["truncate", directory, "--after", "2001-01-01", "--execute"]);
    assert.ok(status === 0 || status === 3);
    assert.deepEqual(offsetsIn(directory), offsets);
  });
});

describe("an aborted transaction that spans a roll", () => {
  /** `payments-0` as it was just after the markers at 67 to 69, when the newest snapshot was the one of the roll at 65. */
  async function afterRoll(t) {
    const directory = path.join(scratchDirectory(t), "payments-0");
    fs.cpSync(fixturePath(FIXTURE, "logs/payments-0"), directory, { recursive: true });
    const [, closed, active, later] = filesOf(directory);
    removeSegment(later);
    for (const file of filesOf(directory, ".snapshot").slice(2)) fs.rmSync(file);
    fs.truncateSync(active, batchAt(active, 4).position);
    await ksegExits(0, ["reindex", directory, "--execute"]);
    return { directory, closed };
  }

  test("is clean once the broker's cleaner has taken its first batches", async (t) => {
    const { directory, closed } = await afterRoll(t);
    const { baseOffset, position, sizeBytes } = batchAt(closed, -3);
    assert.equal(baseOffset, 59);
    assert.ok(!expectedBatches(FIXTURE, "payments-0", 1).some((batch) => batch.baseOffset === 59));
    editFile(closed, (bytes) => Buffer.concat([bytes.subarray(0, position), bytes.subarray(position + sizeBytes)]));
    await kseg(["reindex", directory, "--execute"]);
    assert.deepEqual(
      (await ksegJson(["verify", directory])).findings.filter(({ code }) => code !== "offset-gap"),
      [],
    );
    assert.equal((await ksegJson(["repair", directory])).partitions[0].outcome, "unchanged");
    assert.deepEqual(
      (await ksegJson(["transactions", directory])).partitions.flatMap((one) => one.transactions),
      [],
    );
  });

  for (const words of [
    ["compact", "--config", "cleanup.policy=compact"],
    ["erase", "--offset", "59-60"],
  ]) {
    test(`is clean after ${words[0]}`, async (t) => {
      const { directory } = await afterRoll(t);
      await ksegExits(0, [...words, directory, "--execute"]);
      assert.ok(!offsetsIn(directory).includes(59));
      assert.deepEqual(
        (await ksegJson(["verify", directory])).findings.filter(({ code }) => code !== "offset-gap"),
        [],
      );
    });
  }
});

test("every command takes a plain folder of partitions", async (t) => {
  const folder = path.join(scratchDirectory(t), "copy");
  const names = ["__consumer_offsets-0", "orders-0", "payments-0"];
  for (const name of names) fs.cpSync(fixturePath(FIXTURE, "logs", name), path.join(folder, name), { recursive: true });
  assert.equal(
    (await dumpJson([folder, "--records"])).length,
    names.flatMap((name) => expectedRecords(FIXTURE, name)).length,
  );
  assert.equal((await ksegJson(["groups", folder])).groups.length, 3);
  for (const words of [...READERS, ["diff", folder], ...WRITERS, ...REPAIRERS])
    await ksegExits(0, [...words, folder, "--topic", "orders"]);
  assert.deepEqual(fs.readdirSync(folder).sort(), names);
});

describe("a partition with no segment and a log start above 0", () => {
  function emptied(t) {
    const { root, logs, directory } = copyOf(t, "trimmed-0");
    for (const file of filesOf(directory)) removeSegment(file);
    return { logs, directory, output: path.join(root, "output") };
  }

  for (const words of [...WRITERS.slice(0, 3), ...REPAIRERS]) {
    test(`${words[0]} --output copies it with its log start`, async (t) => {
      const { logs, output } = emptied(t);
      const selection = words[0] === "compact" ? ["--topic", "trimmed"] : [];
      const { status, stderr } = await kseg([...words, logs, ...selection, "--output", output]);
      assert.ok(status <= 1, stderr);
      const { logStartOffset, logEndOffset } = await ksegJson(["explain", `${output}/trimmed-0`]);
      assert.deepEqual([logStartOffset, logEndOffset], [7, 7]);
    });
  }

  test("no command crashes on it", async (t) => {
    const { directory, output } = emptied(t);
    const copying = [...WRITERS, ...REPAIRERS].map((words, slot) => [...words, "--output", output + slot]);
    for (const words of [...READERS, ["explain"], ["diff", directory], ...copying]) {
      const { status, stderr } = await kseg([...words, directory]);
      assert.notEqual(status, 70, `${words.join(" ")}\n${stderr}`);
    }
  });
});

test("a file that holds no records is not taken for a segment", async (t) => {
  const { logs } = copyOf(t, "orders-0");
  const names = ["meta.properties", "recovery-point-offset-checkpoint", "orders-0/partition.metadata"];
  const files = [...names.map((name) => path.join(logs, name)), segmentFile(logs, "orders-0", 1, "snapshot")];
  const readers = [["stats"], ["recompress"], ["lookup", "--offset", 1], ["explain"], ["transactions"], ["groups"]];
  for (const file of files)
    for (const words of [...readers, ["diff", file], ...WRITERS, ...REPAIRERS]) await ksegExits(2, [...words, file]);
});

describe("a partition that is a symbolic link", () => {
  const COMPACT = ["compact", "--include-active", ...NOW, "--execute"];

  function linked(t) {
    const { root, logs, directory } = copyOf(t, "accounts-0");
    const real = path.join(root, "disk2", "accounts-0");
    fs.mkdirSync(path.dirname(real));
    fs.renameSync(directory, real);
    fs.symlinkSync(real, directory);
    setCheckpoint(logs, "replication", "accounts-0", 100);
    return { root, logs, directory, real };
  }

  /** As a shell starts it after `cd directory`. */
  const runInside = (directory, words) =>
    spawnSync(process.execPath, [KSEG, ...words.map(String), "."], {
      cwd: directory,
      env: { ...process.env, PWD: directory },
      encoding: "utf8",
    });

  test("is compacted from inside as through the link, below the high watermark", async (t) => {
    const [through, inside] = [linked(t), linked(t)];
    await ksegExits(0, [...COMPACT, through.directory]);
    assert.equal(runInside(inside.directory, [...COMPACT, "--config", "cleanup.policy=compact"]).status, 0);
    const unreplicated = (offsets) => offsets.filter((offset) => offset >= 100);
    const written = expectedRecords(FIXTURE, "accounts-0").map(({ offset }) => offset);
    assert.deepEqual(unreplicated(offsetsIn(inside.real)), unreplicated(written));
    assert.deepEqual(batchesOf(inside.real), batchesOf(through.real));
    assert.ok(offsetsIn(inside.real).length < written.length);
  });

  test("is not written from inside while a broker holds the lock", (t) => {
    const { logs, directory, real } = linked(t);
    fs.writeFileSync(path.join(logs, ".lock"), "");
    const lock = nodeDisk.tryLock(path.join(logs, ".lock"), "exclusive");
    t.after(() => lock.release());
    const before = treeOf(real);
    assert.equal(runInside(directory, ["recompress", "--codec", "gzip", "--execute"]).status, 3);
    assert.deepEqual(treeOf(real), before);
  });

  for (const [first, second] of [
    ["directory", "real"],
    ["real", "directory"],
    ["logs", "real"],
  ]) {
    test(`has one writer at a time: "${first}", then "${second}"`, async (t) => {
      const names = linked(t);
      let other;
      const disk = diskThatActs(names[first] === names.logs ? names.directory : names[first], () => {
        other = runInside(names[second], ["erase", "--offset", 3, "--execute"]);
      });
      await ksegExits(0, ["recompress", names[first], "--topic", "accounts", "--codec", "gzip", "--execute"], { disk });
      assert.equal(other.status, 3, other.stdout);
      assert.match(other.stderr, /lock/);
    });
  }
});

describe("--output from a source that changes meanwhile", () => {
  const CHANGES = {
    grows(file) {
      const next = Buffer.from(fs.readFileSync(file).subarray(batchAt(file, -1).position));
      next.writeBigInt64BE(267n);
      fs.appendFileSync(file, next);
    },
    shrinks: (file) => fs.truncateSync(file, batchAt(file, -1).position),
  };

  for (const [name, change] of Object.entries(CHANGES)) {
    test(`it ${name}: refused, and no copy is left to load`, async (t) => {
      for (const words of [...WRITERS.slice(0, -1), ...REPAIRERS]) {
        const { root, logs, directory } = copyOf(t, "orders-0");
        const output = path.join(root, "output");
        const disk = diskThatActs(output, () => change(segmentFile(logs, "orders-0", -1)));
        const { stdout, stderr } = await ksegExits(3, [...words, directory, "--output", output], { disk });
        assert.match(stdout + stderr, /changed/, words.join(" "));
        assert.ok(!fs.existsSync(`${output}/orders-0`), words.join(" "));
      }
    });
  }
});

describe("a side file of 512 MiB of zeros", () => {
  const inPartition = (name) => `payments-0/${name}`;
  const FILES = [
    inPartition(offsetFileName(35, "txnindex")),
    inPartition(offsetFileName(132, "snapshot")),
    inPartition("leader-epoch-checkpoint"),
    inPartition("partition.metadata"),
    ...["recovery-point", "replication", "log-start", "cleaner"].map((name) => `${name}-offset-checkpoint`),
    "meta.properties",
    ".kafka_cleanshutdown",
  ];

  /** A read that is too large fails before it can fill the memory. */
  function frugalDisk(huge) {
    const open = (name) => {
      const file = nodeDisk.open(name);
      if (name !== huge) return file;
      let total = 0;
      const read = (target, start, length, position) => {
        assert.ok((total += length) <= 16 * MiB, `it reads ${total} bytes of ${name}`);
        return file.read(target, start, length, position);
      };
      return { size: () => file.size(), close: () => file.close(), read };
    };
    return Object.assign(Object.create(nodeDisk), { open });
  }

  for (const name of FILES) {
    test(`${name} is named, and never read whole`, async (t) => {
      const { logs, directory } = copyOf(t, "payments-0");
      const file = path.join(logs, name);
      fs.writeFileSync(file, "");
      fs.truncateSync(file, 512 * MiB);
      const disk = frugalDisk(file);
      const { stdout, stderr } = await kseg(["verify", logs, "--json"], { disk });
      assert.notEqual(stdout, "", stderr);
      if (name !== ".kafka_cleanshutdown") assert.ok(JSON.parse(stdout).findings.some((found) => found.file === file));
      const lines = [
        ...READERS,
        ["explain"],
        ["dump", "--all-files"],
        ["compact"],
        ["erase", "--offset", 40],
        ...REPAIRERS,
      ];
      for (const line of [
        ["dump", file],
        ["dump-log", "--files", file],
        ...lines.map((words) => [...words, directory]),
      ]) {
        const { status, stderr } = await kseg(line, { disk });
        assert.notEqual(status, 70, `${line.join(" ")}\n${stderr}`);
      }
    });
  }
});

test("a segment named 2^60 is named as past the limit by every command", async (t) => {
  const { logs, directory } = copyOf(t, "orders-0");
  const name = `${String(2n ** 60n).padStart(20, "0")}.log`;
  fs.copyFileSync(segmentFile(logs, "orders-0", -1), path.join(directory, name));
  const names = new RegExp(`${name}.*limit`, "s");
  for (const target of [directory, logs]) {
    for (const words of [...READERS, ["diff", target]]) {
      const { status, stdout, stderr } = await kseg([...words, target, "--topic", "orders", "--partition", 0]);
      assert.ok(status === 1 || status === 3, `${words[0]} exits with ${status}`);
      assert.match(stdout + stderr, names, words[0]);
    }
  }
  for (const words of [...WRITERS, ...REPAIRERS]) assert.match(await refused(logs, [...words, directory]), names);
});

describe("a damaged abort marker", () => {
  // Producer 31 wrote key-3 at offset 47, and aborted at 53. Its next transaction is committed.
  for (const [field, position] of Object.entries({ "record's type": 69, "control bit": 22, magic: 16, length: 9 })) {
    test(`in its ${field}, leaves the transaction in doubt everywhere`, async (t) => {
      const { logs, directory } = copyOf(t, "payments-0");
      const file = segmentFile(logs, "payments-0", 1);
      const marker = batchAt(file, 12);
      assert.equal(marker.baseOffset, 53);
      editFile(file, (bytes) => {
        bytes[marker.position + position] ^= field === "control bit" ? 0x20 : 1;
      });

      const marksIn = (records) => records.find(({ offset }) => offset === 47).marks;
      assert.deepEqual(marksIn(await dumpJson([directory, "--records"], 1)), ["in-doubt"]);
      assert.deepEqual(marksIn((await ksegJson(["lookup", directory, "--key", "key-3"], 1)).history), ["in-doubt"]);
      const committed = await dumpJson([directory, "--isolation", "read_committed"], 1);
      assert.ok(!committed.some(({ offset }) => offset === 47));
      const found = await ksegJson(["lookup", directory, "--offset", 47], 1);
      assert.equal(found.partitions[0].transaction.state, "unknown");
      // `transactions` reads only what follows the newest snapshot.
      for (const snapshot of filesOf(directory, ".snapshot").slice(1)) fs.rmSync(snapshot);
      for (const words of [
        ["transactions", ...NOW],
        ["explain", "--key", "key-3"],
        ["stats", "--deep"],
      ]) {
        const { stdout, stderr } = await ksegExits(1, [...words, directory]);
        assert.match(stdout + stderr, new RegExp(`35\\.log.*${marker.position}`, "s"), words[0]);
      }
      await refused(logs, ["compact", directory]);
    });
  }
});

describe("offsets that no segment holds", () => {
  const gapsIn = async (target, status) =>
    (await ksegJson(["verify", target], status)).findings.filter(({ severity }) => severity !== "note");

  test("a missing middle segment of a topic that is not compacted is a warning that names them", async (t) => {
    const { logs, directory } = copyOf(t, "orders-0");
    removeSegment(segmentFile(logs, "orders-0", 1));
    for (const target of [directory, logs]) {
      const [{ severity, offset, lastOffset }, ...others] = await gapsIn(target, 1);
      assert.deepEqual([severity, offset, lastOffset, others], ["warning", 70, 145, []]);
    }
  });

  test("in a compacted topic they are no warning", async (t) => {
    const { logs, directory } = copyOf(t, "accounts-0");
    removeSegment(segmentFile(logs, "accounts-0", 1));
    assert.deepEqual(await gapsIn(directory, 0), []);
  });

  for (const range of ["70-145", "60-150", "140-145", "0-266"]) {
    test(`nor after erase --offset ${range}`, async (t) => {
      const { directory } = copyOf(t, "orders-0");
      await ksegExits(0, ["erase", directory, "--offset", range, "--execute"]);
      assert.deepEqual(await gapsIn(directory, 0), []);
    });
  }

  const LOSSES = {
    "a segment's first batch": (file) => flipBit(file, 70),
    "a segment's last batch": (file) => flipBit(file, batchAt(file, -1).position + 70),
    "a whole segment": (file) => editFile(file, (bytes) => bytes.fill(0xaa)),
  };
  for (const [name, damage] of Object.entries(LOSSES)) {
    test(`nor after salvage has cut out ${name}`, async (t) => {
      const { logs, directory } = copyOf(t, "orders-0");
      damage(segmentFile(logs, "orders-0", 1));
      await ksegExits(4, ["repair", directory, "--salvage", "--no-backup", "--execute"]);
      assert.deepEqual(await gapsIn(directory, 0), []);
    });
  }
});
