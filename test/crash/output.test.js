// The two uses of --output: trying a change aside, and putting the result back in place of the original.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { contractOf, dumpJson, ksegExits } from "../support/cli.js";
import { copyFixture, expectedRecords, manifest } from "../support/fixtures.js";
import { treeOf } from "../support/logs.js";

const FIXTURE = "kafka-4.4.0";
const compact = (target, ...flags) => ["compact", target, "--now", manifest(FIXTURE).now, ...flags];
const recordsIn = async (logs, name) => (await dumpJson([path.join(logs, name), "--records"])).map(contractOf);

function setUp(t) {
  const logs = copyFixture(t, FIXTURE);
  return { logs, output: path.join(logs, "..", "output"), old: path.join(logs, "..", "old") };
}

test("a change tried aside leaves the source as it is, and shares no file with it", async (t) => {
  const { logs, output } = setUp(t);
  const before = treeOf(logs);
  await ksegExits(0, compact(path.join(logs, "accounts-0"), "--output", output));
  assert.deepEqual(await recordsIn(output, "accounts-0"), expectedRecords(FIXTURE, "accounts-0", 1));
  await ksegExits(0, ["verify", path.join(output, "accounts-0")]);
  for (const name of fs.readdirSync(path.join(output, "accounts-0")))
    fs.appendFileSync(path.join(output, "accounts-0", name), "as a broker might");
  assert.deepEqual(treeOf(logs), before);
});

test("a partition from --output takes the original's place", async (t) => {
  const { logs, output, old } = setUp(t);
  const partition = path.join(logs, "payments-0");
  await ksegExits(0, compact(partition, "--output", output));
  fs.renameSync(partition, old);
  fs.renameSync(path.join(output, "payments-0"), partition);
  await ksegExits(0, ["verify", logs, "--deep"]);
  assert.deepEqual(await recordsIn(logs, "payments-0"), expectedRecords(FIXTURE, "payments-0", 1));
});

test("a log directory from --output takes the original's place, and is what --execute would have made", async (t) => {
  const { logs, output, old } = setUp(t);
  await ksegExits(0, compact(logs, "--output", output));
  fs.renameSync(logs, old);
  fs.renameSync(output, logs);
  await ksegExits(0, ["verify", logs, "--deep"]);
  await ksegExits(0, compact(old, "--execute"));
  const { "cleaner-offset-checkpoint": copied, ...copy } = treeOf(logs);
  const { "cleaner-offset-checkpoint": changed, ...original } = treeOf(old);
  assert.deepEqual(copy, original);
  assert.equal(copied.split(" mtime")[0], changed.split(" mtime")[0]);
});

test("--output never writes over anything", async (t) => {
  const { logs, output } = setUp(t);
  const line = compact(path.join(logs, "accounts-0"), "--output", output);
  await ksegExits(0, line);
  const before = treeOf(output);
  assert.match((await ksegExits(3, line)).stderr, /not an empty directory/);
  assert.deepEqual(treeOf(output), before);
});
