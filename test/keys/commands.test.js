// Every command that groups by key, with too little memory for its keys and with plenty.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { kseg, ksegExits } from "../support/cli.js";
import { marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { offsetCommit } from "../support/offset-commits.js";
import { seededRandom } from "../support/random.js";

/** Commits and tombstones of 900 keys, some in transactions. Its copy lacks every batch whose number `isLost`. */
function writeLogs(t, isLost = (number) => number < 40 || number === 150) {
  const random = seededRandom(1);
  const commit = () => {
    const offset = random.below(8) === 0 ? null : random.below(1000);
    return offsetCommit(`group-${random.below(30)}`, "t", random.below(30), offset, {
      keyType: random.pick([0, 1, 1]),
    });
  };
  const transaction = { producerId: 7n, producerEpoch: 0, isTransactional: true };
  const batches = Array.from({ length: 160 }, (_, number) => {
    const batch = { baseOffset: 100 * number, records: Array.from({ length: random.between(20, 40) }, commit) };
    return number % 7 === 0 ? [{ ...batch, ...transaction }, marker(random.pick(["ABORT", "COMMIT"]), 7n)] : [batch];
  });
  const write = (kept) => {
    const logs = scratchDirectory(t);
    fs.writeFileSync(path.join(logs, "meta.properties"), "version=0\nbroker.id=1\n");
    return writePartition(path.join(logs, "__consumer_offsets-0"), [kept.slice(0, 80).flat(), kept.slice(80).flat()]);
  };
  return [write(batches), write(batches.filter((_, number) => !isLost(number)))];
}

const NOW = ["--now", "1700000000000"];
const COMMANDS = {
  compact: [(log) => [log, "--include-active", "--high-watermark", "end", ...NOW], /"superseded": ?[1-9]/],
  diff: [(log, copy) => [log, copy], /"only-in-a"/],
  dump: [(log) => [log, "--latest"], /group-29/],
  erase: [(log) => [log, "--offset", "9000-16000", ...NOW], /"revivedRecords": ?[1-9]/],
  groups: [(log) => [log], /group-29/],
  stats: [(log) => [log, "--deep"], /"distinctKeys": ?[1-9]/],
};

for (const [name, [argsOf, expected]] of Object.entries(COMMANDS)) {
  test(`${name} gives the same answer in any memory, and writes only to the scratch directory`, async (t) => {
    const [log, copy] = writeLogs(t);
    const scratch = scratchDirectory(t);
    const before = treeOf(path.dirname(log));
    const created = [];
    const disk = Object.assign(Object.create(nodeDisk), {
      freeBytes: () => 2 ** 40,
      create: (file, owner) => created.push(path.dirname(file)) && nodeDisk.create(file, owner),
    });
    const run = (...flags) => kseg([name, ...argsOf(log, copy), "--json", "--scratch", scratch, ...flags], { disk });
    const inMemory = await run();
    assert.match(inMemory.stdout, expected, inMemory.stderr);
    assert.deepEqual(created, []);
    const spilled = await run("--memory", "1");
    assert.deepEqual([spilled.status, spilled.stdout.replace(" --memory 1", "")], [inMemory.status, inMemory.stdout]);
    assert.deepEqual(created, [scratch]);
    assert.deepEqual([fs.readdirSync(scratch), treeOf(path.dirname(log))], [[], before]);
  });

  test(`${name} fails when the scratch disk is full, and gives no partial answer`, async (t) => {
    const disk = Object.assign(Object.create(nodeDisk), {
      create(file) {
        throw diskError("ENOSPC", "create", file);
      },
    });
    const { stdout, stderr } = await ksegExits(3, [name, ...argsOf(...writeLogs(t)), "--memory", "1"], { disk });
    assert.match(stdout + stderr, /with\s+free\s+space\s+in\s+--scratch/);
    assert.doesNotMatch(stdout, /group-\d/);
  });

  test(`${name} refuses a scratch directory among Kafka's files`, async (t) => {
    const [log, copy] = writeLogs(t);
    fs.rmSync(path.join(copy, "../meta.properties"));
    for (const scratch of [path.dirname(log), log, copy]) {
      const { stdout, stderr } = await ksegExits(3, [name, ...argsOf(log, copy), "--scratch", scratch]);
      assert.match(stdout + stderr, /--scratch\s+is\s+inside/);
    }
  });
}

test("keys are not spilled to a temporary directory that is a log directory", async (t) => {
  const [log] = writeLogs(t);
  const { TMPDIR } = process.env;
  t.after(() => (TMPDIR === undefined ? delete process.env.TMPDIR : (process.env.TMPDIR = TMPDIR)));
  process.env.TMPDIR = path.dirname(log);
  await ksegExits(0, ["groups", log]);
  await ksegExits(3, ["groups", log, "--memory", "1"]);
});
