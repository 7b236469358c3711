import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, diff, recompress } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, fixturePath, manifest, passTime } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";

const COMPACTED = { config: { "cleanup.policy": "compact" } };

/** A word is an offset: `k=v`, a tombstone `k=`, a keyless `=v`, a gap `.`, `COMMIT`, `ABORT`, or `k=v*` in a transaction. */
function write(t, text) {
  const batches = text.split(" ").flatMap((word, baseOffset) => {
    if (word === ".") return [];
    if (!word.includes("=")) return [marker(word, 7n, { baseOffset })];
    const [key, value] = word.replace("*", "").split("=");
    const producer = word.endsWith("*") && { producerId: 7n, producerEpoch: 0, isTransactional: true };
    return [{ baseOffset, records: [{ key: key || null, value: value || null, timestamp: 1000n }], ...producer }];
  });
  return writePartition(path.join(scratchDirectory(t), "t-0"), [batches]);
}

const outcomeOf = ({ verdict, divergence }) => divergence?.offset ?? verdict;

/** The outcome is a verdict, or the offset at which they diverge. */
const CASES = {
  "equal logs": ["a=1 b=2", "a=1 b=2", "same"],
  "another value": ["a=1 b=2 c=3", "a=1 b=9 c=9", 1],
  "another outcome of a transaction": ["a=1* COMMIT", "a=1* ABORT", 1],
  "a shorter log": ["a=1 b=2", "a=1", "behind"],
  "a superseded record is gone": ["a=1 a=2", ". a=2", "equivalent"],
  "each lacks other superseded records": ["a=1 . a=3", ". a=2 a=3", "equivalent"],
  "a key's last value is gone": ["a=1 a=2 z=1", ". . z=1", 1],
  "a tombstone is gone with its value": ["a=1 a= z=1", ". . z=1", "equivalent"],
  "a tombstone is gone without its value": ["a=1 a= z=1", "a=1 . z=1", 1],
  "an aborted transaction is gone": ["a=1* ABORT z=1", ". . z=1", "equivalent"],
  "an aborted record supersedes nothing": ["a=1 a=2* ABORT", ". a=2* ABORT", 0],
  "an undecided record supersedes nothing": ["a=1 a=2*", ". a=2*", 0],
  "an undecided record is gone": ["a=1* a=2", ". a=2", 0],
  "a marker is gone before its records": ["a=1* COMMIT z=1", "a=1* . z=1", 1],
  "the longer side cleaned for a record of its tail": ["a=1 z=1", ". z=1 a=2", "behind"],
  "the shorter side cannot have": [". z=1", "a=1 z=1 a=2", 0],
  "the longer side saw the abort": ["a=1* z=1", ". z=1 ABORT", "behind"],
  "the longer side saw a tombstone committed": ["a=1 a=* z=1", ". . z=1 COMMIT", "behind"],
  "a gap is not blamed for a later conflict": ["a=1 b=1", ". a=2", 1],
  "an unexplained gap comes before a conflict": ["a=1 b=1", ". b=2", 0],
};
for (const [name, [left, right, expected]] of Object.entries(CASES)) {
  test(`compacted: ${name}`, async (t) => {
    const [a, b] = [write(t, left), write(t, right)];
    assert.equal(outcomeOf(await diff(a, b, COMPACTED)), expected);
    assert.equal(outcomeOf(await diff(b, a, COMPACTED)), expected);
  });
}

test("compaction is an excuse only where it may have run, and a guess is called one", async (t) => {
  const [a, b] = [write(t, "z=1 a=1 a=2"), write(t, "z=1 . a=2")];
  assert.match((await ksegExits(0, ["diff", a, b])).stdout, /policy is unknown.*diverge\sat\soffset\s1\./s);
  assert.equal((await diff(a, b, COMPACTED)).isCompactionAssumed, false);
  const { divergence } = await ksegJson(["diff", a, b, "--config", "cleanup.policy=delete"], 1);
  assert.deepEqual(divergence, { offset: 1, kind: "only-in-a" });

  const keyless = [write(t, "a=1 a=2 =3"), write(t, ". a=2 =3")];
  assert.equal(outcomeOf(await diff(...keyless)), 0);
  assert.equal(outcomeOf(await diff(...keyless, COMPACTED)), "equivalent");
});

test("logs with no offset in common are not called equal", async (t) => {
  const later = writePartition(scratchDirectory(t), [[{ records: [{ key: "a", value: "1" }] }]], { startOffset: 5 });
  assert.match((await ksegExits(1, ["diff", write(t, "a=1"), later])).stdout, /no offset in common/);
});

test("damage is reported, and the rest is compared", async (t) => {
  const [a, b] = [write(t, "a=1 a=2 a=3"), write(t, "a=1 a=2 a=3")];
  flipBit(filesOf(b)[0], 70 + 65);
  const { equalRecords, problems } = await ksegJson(["diff", a, b], 1);
  assert.deepEqual([equalRecords, problems.map(({ file, position }) => [file, position])], [2, [[filesOf(b)[0], 70]]]);
});

for (const [fixture, names] of Object.entries({
  "kafka-2.1.1": ["v0-0", "v1-0", "upgraded-0"],
  "kafka-4.4.0": ["payments-0", "accounts-0", "append-time-0"],
})) {
  test(`${fixture}: recompressed copies are the same, and compacted ones equivalent`, async (t) => {
    const logs = copyFixture(t, fixture);
    for (const name of names) {
      const [original, copy] = [fixturePath(fixture, "logs", name), path.join(logs, name)];
      await recompress(copy, { codec: "gzip", execute: true });
      assert.equal((await diff(original, copy)).verdict, "same", name);
      for (const pass of [1, 2]) {
        await compact(copy, { ...COMPACTED, now: BigInt(passTime(manifest(fixture).now, pass)), execute: true });
        assert.equal((await diff(original, copy, COMPACTED)).verdict, "equivalent", name);
      }
    }
  });
}

test("the report fits 80 columns, tells the sides apart, and says how to see the record", async (t) => {
  const [a, b] = ["broker-1", "broker-2"].map((name) => path.join(scratchDirectory(t), "x".repeat(60), name, "t-0"));
  fs.cpSync(write(t, "a=1 b=2"), a, { recursive: true });
  fs.cpSync(write(t, "a=1 c=3"), b, { recursive: true });
  const { stdout } = await ksegExits(1, ["diff", a, b]);
  assert.match(stdout, /A .*broker-1\/t-0 .*\nB .*broker-2\/t-0 /);
  assert.match(stdout, /diverge at offset 1: the two records differ in key, value/);
  assert.ok(stdout.includes(`kseg lookup ${b} --offset 1\n`));
  assert.ok(stdout.split("\n").every((line) => line.length <= 80 || line.includes("kseg lookup")));
});

test("it takes segments, and log directories in which one partition is chosen", async () => {
  const logs = fixturePath("kafka-4.4.0", "logs");
  const [segment] = filesOf(path.join(logs, "orders-0"));
  await ksegExits(0, ["diff", segment, segment]);
  await ksegExits(0, ["diff", logs, path.join(logs, "orders-1"), "--topic", "orders", "--partition", 1]);
  await ksegExits(2, ["diff", logs, logs, "--topic", "orders"]);
  await ksegExits(2, ["diff", segment, segment.replace(/log$/, "index")]);
});

test("an end that is in doubt is reported", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  editFile(filesOf(directory).at(-1), (bytes) => bytes.writeUInt8(4, 2490));
  const { stderr } = await ksegExits(1, ["diff", fixturePath("kafka-4.4.0", "logs", "orders-0"), directory]);
  assert.match(stderr, /end is in doubt/);
});
