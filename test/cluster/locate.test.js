import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { locateTarget, selectPartitions } from "#src/cluster/locate.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { checkpointedOffset, labelOf } from "#src/log/location.js";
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
    [at("notes-1"), /give it back its ending/],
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
