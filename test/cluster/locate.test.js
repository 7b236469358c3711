import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { locateTarget, locateTargets, selectInAll, selectPartitions } from "#src/cluster/locate.js";
import { compareCodecs, recompress, stats, verify } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { checkpointedOffset, labelOf } from "#src/log/location.js";
import { copyFixture, fixturePath } from "../support/fixtures.js";
import { scratchDirectory, writePartition } from "../support/logs.js";

const STRAY = `a.b-2.${"0".repeat(32)}-stray`;

function broker(t) {
  const root = scratchDirectory(t);
  const at = (...names) => path.join(root, "my logs", ...names);
  for (const name of ["a.b-10", "a.b-2", "axb-0", STRAY]) writePartition(at(name), [[]]);
  fs.mkdirSync(at("lost+found"));
  fs.writeFileSync(at("notes-1"), "");
  fs.writeFileSync(at("replication-offset-checkpoint"), "0\n1\na.b 2 42\n");
  return { root, at };
}

const locate = (target) => locateTarget(nodeDisk, target);
const highWatermarkAt = (target) => checkpointedOffset(locate(target).location, "highWatermark");

test("a path is a log directory, a partition or a file", (t) => {
  const { at } = broker(t);
  const paths = [at(), `${at("a.b-2")}/`, at("a.b-2", "00000000000000000000.index")];
  assert.deepEqual(
    paths.map((target) => locate(target).kind),
    ["log-directory", "partition", "file"],
  );
  assert.deepEqual(paths.slice(1).map(highWatermarkAt), [42, 42]);
});

test("a partition finds its log directory through a link either way", (t) => {
  const { root, at } = broker(t);
  fs.symlinkSync(at("a.b-2"), path.join(root, "shortcut"));
  assert.equal(highWatermarkAt(path.join(root, "shortcut")), 42);
  fs.renameSync(at("a.b-2"), path.join(root, "moved"));
  fs.symlinkSync(path.join(root, "moved"), at("a.b-2"));
  assert.equal(highWatermarkAt(at("a.b-2")), 42);
});

test("a copy and a directory that was set aside have no checkpoint lines", (t) => {
  const { root, at } = broker(t);
  const copy = writePartition(path.join(root, "copy"), [[]]);
  assert.deepEqual(locate(copy).location, { directory: copy, name: undefined });
  assert.deepEqual([copy, at(STRAY), at("axb-0")].map(highWatermarkAt), [undefined, undefined, undefined]);
});

test("anything else is a usage error with a next step", (t) => {
  const { root, at } = broker(t);
  for (const [file, remedy] of [
    [root, `did you mean ${at()}?`],
    [at("missing"), "check the path"],
    [at("notes-1", "below-a-file"), "check the path"],
    [at("notes-1"), /restore its file extension/],
    [at("lost+found"), /log\.dirs/],
  ]) {
    assert.throws(() => locate(file), { kind: "usage", code: "not-kafka-data", file, remedy });
  }
});

test("partitions are chosen by glob and number, in numeric order", (t) => {
  const target = locate(broker(t).at());
  const chosen = (selection) => selectPartitions(nodeDisk, target, selection).map(labelOf);
  assert.deepEqual(chosen(), ["a.b-2", STRAY, "a.b-10", "axb-0"]);
  assert.deepEqual(chosen({ topics: ["a.b"], partitions: [0, 10] }), ["a.b-10"]);
  assert.deepEqual(chosen({ topics: ["a?b", "("], partitions: [0, 10] }), ["a.b-10", "axb-0"]);
  assert.deepEqual(chosen({ topics: ["*x*"] }), ["axb-0"]);
  assert.throws(() => chosen({ topics: ["a"] }), { code: "nothing-selected", remedy: "its topics are a.b, axb" });
});

test("an empty list selects nothing", (t) => {
  const target = locate(broker(t).at());
  for (const selection of [{ topics: [] }, { partitions: [] }, { topics: ["*"], partitions: [] }])
    assert.deepEqual(selectPartitions(nodeDisk, target, selection), []);
});

test("a partition that several paths reach is taken once, by a name that finds its checkpoints", (t) => {
  const { root, at } = broker(t);
  const moved = path.join(root, "moved");
  fs.renameSync(at("a.b-2"), moved);
  fs.symlinkSync(moved, at("a.b-2"));
  fs.symlinkSync(at(), path.join(root, "alias"));
  const segment = at("axb-0", "00000000000000000000.log");
  for (const paths of [
    [moved, at()],
    [at(), path.join(root, "alias"), moved, at("a.b-2"), segment],
    [segment, path.join(root, "alias", "axb-0"), moved, at("a.b-2"), at("a.b-10"), at(STRAY)],
  ]) {
    const chosen = selectInAll(nodeDisk, locateTargets(nodeDisk, paths), {}).flatMap(([, locations]) => locations);
    assert.deepEqual(chosen.map(labelOf).sort(), ["a.b-10", "a.b-2", STRAY, "axb-0"]);
    assert.equal(new Set(chosen.map(({ logDirectory }) => logDirectory)).size, 1);
  }
});

test("a linked partition is the same from inside it", (t) => {
  const { root, at } = broker(t);
  fs.renameSync(at("a.b-2"), path.join(root, "moved"));
  fs.symlinkSync(path.join(root, "moved"), at("a.b-2"));
  const [directory, { PWD }] = [process.cwd(), process.env];
  try {
    process.chdir(at("a.b-2"));
    process.env.PWD = at("a.b-2");
    assert.deepEqual(locate("."), locate(at("a.b-2")));
    assert.equal(highWatermarkAt("00000000000000000000.log"), 42);
    process.env.PWD = at("a.b-10");
    assert.deepEqual(locate(".").location, { directory: ".", name: undefined });
  } finally {
    process.chdir(directory);
    process.env.PWD = PWD;
  }
});

test("a plain folder of partitions is read and changed, and nothing appears beside them", async (t) => {
  const folder = path.join(scratchDirectory(t), "copy");
  for (const name of ["orders-0", "orders-1"])
    fs.cpSync(fixturePath("kafka-4.4.0", "logs", name), path.join(folder, name), { recursive: true });
  fs.mkdirSync(path.join(folder, "notes-1"));
  assert.deepEqual((await verify(folder)).findings, []);
  const { partitions } = await recompress(folder, { codec: "gzip", execute: true });
  assert.deepEqual(
    partitions.map(({ outcome }) => outcome),
    ["done", "done"],
  );
  assert.deepEqual(fs.readdirSync(folder).sort(), ["notes-1", "orders-0", "orders-1"]);
  assert.ok(!fs.existsSync(path.join(folder, "orders-0", ".lock")));
});

test("a link in a plain folder does not get round a log directory's lock", (t) => {
  const { root, at } = broker(t);
  fs.symlinkSync(at("a.b-2"), path.join(root, "a.b-2"));
  assert.throws(() => locate(root), { kind: "usage", problem: /link into the log directory/ });
});

test("several partitions of one log directory are changed in one run", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const paths = ["orders-0", "orders-1", "orders-0/."].map((name) => `${logs}/${name}`);
  const { partitions } = await recompress(paths, { codec: "gzip", execute: true });
  assert.deepEqual(
    partitions.map(({ outcome }) => outcome),
    ["done", "done"],
  );
});

test("a file without records is no log", async () => {
  const file = fixturePath("kafka-4.4.0", "logs", "meta.properties");
  for (const command of [stats, compareCodecs]) await assert.rejects(command(file), { kind: "usage", file });
});
