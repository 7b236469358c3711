import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeOffsetIndex, reindex, verify } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, FIXTURES, fixturePath } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, flipBit, treeOf } from "../support/logs.js";

const only = (tree, pattern) => Object.fromEntries(Object.entries(tree).filter(([name]) => pattern.test(name)));
const harmful = async (target) => (await verify(target)).findings.filter(({ severity }) => severity !== "note");

for (const fixture of FIXTURES) {
  test(`sound indexes of ${fixture} stay, and --all changes no log`, async (t) => {
    const logs = copyFixture(t, fixture);
    const before = treeOf(logs);
    await reindex(logs, { execute: true });
    assert.deepEqual(treeOf(logs), before);
    await reindex(logs, { execute: true, all: true });
    assert.deepEqual(only(treeOf(logs), /\.(log|snapshot)$/), only(before, /\.(log|snapshot)$/));
    assert.deepEqual(await harmful(logs), []);
  });
}

test("only the wrong file is rebuilt, and the plan names it", async (t) => {
  const partition = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  const [file] = filesOf(partition, ".timeindex");
  const sound = fs.readFileSync(file);
  flipBit(file, 7);
  const { [path.basename(file)]: _, ...others } = treeOf(partition);
  const plan = await ksegJson(["reindex", partition]);
  assert.deepEqual(plan.partitions[0].details.rebuilt, [path.basename(file)]);
  assert.notDeepEqual(fs.readFileSync(file), sound);
  await ksegExits(0, [
    "reindex",
    partition,
    "--execute",
    "--broker-config",
    fixturePath("kafka-4.4.0", "server.properties"),
  ]);
  assert.deepEqual(fs.readFileSync(file), sound);
  assert.deepEqual(only(treeOf(partition), new RegExp(`^(?!${path.basename(file)})`)), others);
});

test("lost transaction indexes come back as the broker wrote them", async (t) => {
  const partition = path.join(copyFixture(t, "kafka-4.4.0"), "payments-0");
  const contents = () => filesOf(partition, ".txnindex").map((file) => [file, fs.readFileSync(file)]);
  const sound = contents();
  assert.ok(sound.length > 1);
  for (const [file] of sound) fs.rmSync(file);
  await reindex(partition, { execute: true });
  assert.deepEqual(contents(), sound);
});

test("index.interval.bytes spaces the entries", async (t) => {
  const partition = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  await reindex(partition, { execute: true, all: true, config: { "index.interval.bytes": 0 } });
  const indexes = filesOf(partition, ".index");
  const entries = indexes.flatMap((file) => decodeOffsetIndex(fs.readFileSync(file), 0));
  assert.equal(entries.length, batchesOf(partition).length - indexes.length);
});

test("a damaged log is indexed around its damage, unless its offsets are out of order", async (t) => {
  const partition = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  const [damaged, disordered] = filesOf(partition);
  flipBit(damaged, 70);
  editFile(disordered, (bytes) => void bytes.writeBigInt64BE(1n));
  const indexes = filesOf(partition, ".index").slice(0, 2);
  for (const file of indexes) fs.rmSync(file);
  const { remaining } = await ksegJson(["reindex", partition, "--execute"], 1);
  assert.deepEqual(remaining.map(({ code }) => code).sort(), ["bad-crc", "offsets-out-of-order"]);
  assert.deepEqual(indexes.map(fs.existsSync), [true, false]);
});
