import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture } from "../support/fixtures.js";
import { recordsOf, scratchDirectory, treeOf } from "../support/logs.js";

const NOW = ["--now", 4e12];

/** Each with flags that suit both partitions. */
const COMMANDS = {
  lookup: ["--offset", 3],
  verify: [],
  "verify-index": [],
  stats: [],
  transactions: NOW,
  compact: [...NOW, "--config", "cleanup.policy=compact"],
  retain: [...NOW, "--config", "cleanup.policy=delete", "--retention-bytes", 1],
  recompress: [...NOW, "--codec", "gzip"],
  reindex: [...NOW, "--all"],
  repair: NOW,
  erase: [...NOW, "--key", "key-20"],
  truncate: [...NOW, "--before", "2001-01-01"],
};

function setUp(t) {
  const logs = copyFixture(t, "kafka-4.4.0");
  const brokerConfig = path.join(logs, "../server.properties");
  fs.writeFileSync(brokerConfig, `log.dirs=${logs}\n`);
  return { logs, brokerConfig, paths: ["accounts-0", "orders-0"].map((name) => path.join(logs, name)) };
}

const byPath = (partitions) =>
  partitions.toSorted((a, b) => (a.directory ?? a.path).localeCompare(b.directory ?? b.path));

test("a command says of two partitions what it says of each", async (t) => {
  const { paths } = setUp(t);
  for (const [command, flags] of Object.entries(COMMANDS)) {
    const partitionsOf = async (...some) => (await ksegJson([command, ...some, ...flags])).partitions;
    const each = [...(await partitionsOf(paths[0])), ...(await partitionsOf(paths[1]))];
    assert.equal(each.length, 2, command);
    assert.deepEqual(byPath(await partitionsOf(...paths)), each, command);
  }
  const [first, second] = await Promise.all(paths.map((one) => ksegJson(["explain", one, ...NOW])));
  assert.deepEqual(await ksegJson(["explain", ...paths, ...NOW]), [first, second]);
  assert.equal((await ksegJson(["recompress", ...paths])).currentBytes, first.bytes + second.bytes);
});

test("an offset or a high watermark is refused for two partitions", async (t) => {
  const { logs, paths } = setUp(t);
  const before = treeOf(logs);
  for (const [command, ...flags] of [
    ["erase", "--offset", 3, "--execute"],
    ["truncate", "--after", 3, "--execute"],
    ["compact", "--high-watermark", 3, "--execute"],
    ["explain", "--high-watermark", 3],
  ])
    assert.match((await ksegExits(2, [command, ...paths, ...flags])).stderr, /each partition|several partitions/);
  fs.rmSync(path.join(logs, ".lock"), { force: true });
  assert.deepEqual(treeOf(logs), before);
});

test("undo takes several backups, but only one of each partition", async (t) => {
  const { paths } = setUp(t);
  const [a, b, later] = ["a", "b", "later"].map((name) => path.join(scratchDirectory(t), name));
  const records = paths.map(recordsOf);
  await ksegExits(0, ["erase", paths[0], "--offset", 3, "--backup", a, "--execute"]);
  await ksegExits(0, ["erase", paths[1], "--offset", 3, "--backup", b, "--execute"]);
  await ksegExits(0, ["erase", paths[1], "--offset", 4, "--backup", later, "--execute"]);
  assert.match((await ksegExits(2, ["undo", b, later, "--execute"])).stderr, /the newest first/);
  await ksegExits(0, ["undo", later, later, "--execute"]);
  await ksegExits(0, ["undo", a, b, "--execute"]);
  assert.deepEqual(paths.map(recordsOf), records);
});

test("with no path, --broker-config names the log directories", async (t) => {
  const { logs, brokerConfig } = setUp(t);
  for (const [command, flags] of Object.entries({ ...COMMANDS, dump: ["--limit", 1], groups: [] })) {
    const rest = [...flags, "--broker-config", brokerConfig, "--topic", "accounts"];
    const { command: planned, ...found } = await ksegJson([command, ...rest]);
    const { command: _, ...named } = await ksegJson([command, logs, ...rest]);
    // The free space changes by itself.
    assert.deepEqual({ ...found, paths: found.paths?.length }, { ...named, paths: named.paths?.length }, command);
    if (planned) assert.ok(planned.startsWith(`kseg ${command} --`), planned);
    assert.match((await ksegExits(2, [command, ...flags])).stderr, /missing required argument 'path'/);
  }
  const explained = await ksegJson(["explain", "--broker-config", brokerConfig, "--topic", "accounts"]);
  assert.equal(explained[0].directory, path.join(logs, "accounts-0"));
});
