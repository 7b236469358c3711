import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeTxnIndex, encodeProducerSnapshot, encodeTxnIndex } from "#src/codec/index.js";
import { verify } from "#src/index.js";
import { diskError } from "#src/io/disk.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { FAULTS, FAULTY_FIXTURE, segmentFile } from "../support/faults.js";
import { copyFixture, FIXTURES, fixturePath } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const NEVER = 2 ** 40;
const stateBeside = (directory) => path.join(directory, "..", "verify.state");
const changing = (change) => ({
  ...nodeDisk,
  stat: (file) => nodeDisk.stat(file) && { ...nodeDisk.stat(file), ...change },
});
/** On this disk a write leaves no trace but the bytes, like decay. */
const timeless = changing({ mtimeMicros: 0, ctimeMicros: 0 });

/** Runs with and without the state, requires one result of both, and gives that of the first. */
async function agreed(target, options) {
  const result = await verify(target, { state: stateBeside(target), rereadEvery: NEVER, ...options });
  const { state, ...rest } = result;
  assert.deepEqual(rest, await verify(target, { ...options, rereadEvery: undefined }));
  return result;
}

/** The logs that a run opens. */
async function logsReadBy(target, options) {
  const opened = new Set();
  const disk = { ...nodeDisk, open: (file) => opened.add(file) && nodeDisk.open(file) };
  const { state } = await verify(target, { state: stateBeside(target), ...options, disk });
  return { state, files: [...opened].filter((file) => /\d\.log$/.test(file) && !file.includes("__cluster_metadata")) };
}

test("a second run has the same result, reads only segments with findings, and writes nothing among the logs", async (t) => {
  for (const fixture of FIXTURES) {
    const logs = copyFixture(t, fixture);
    const before = treeOf(logs);
    const first = await agreed(logs);
    assert.deepEqual([first.state.readSegmentCount, first.state.readBytes], [first.segmentCount, first.sizeBytes]);
    assert.equal((await agreed(logs)).state.readSegmentCount, 0);
    assert.deepEqual((await logsReadBy(logs, { rereadEvery: NEVER })).files, []);
    assert.deepEqual(treeOf(logs), before);
    assert.deepEqual(fs.readdirSync(path.dirname(logs)), ["logs", "verify.state"]);
  }
});

for (const [kind, inflict] of Object.entries(FAULTS)) {
  test(`${kind} is found after a clean run, and stays found`, async (t) => {
    const logs = copyFixture(t, FAULTY_FIXTURE);
    const options = { state: stateBeside(logs), rereadEvery: NEVER, deep: true, threads: 1 };
    await verify(logs, options);
    inflict(logs);
    const { findings } = await agreed(logs, { deep: true, threads: 1 });
    assert.ok(findings.some(({ code }) => code === kind.split("/")[0]));
    assert.deepEqual((await verify(logs, options)).findings, findings);
  });
}

test("any `rereadEvery` runs in a row read every segment once", async (t) => {
  const directory = writePartition(
    path.join(scratchDirectory(t), "t-0"),
    Array(60).fill([{ records: [{ value: "v" }] }]),
  );
  await logsReadBy(directory, {});
  for (const rereadEvery of [4, 1, 7]) {
    const runs = [];
    for (let run = 0; run < 2 * rereadEvery; run++) {
      const { state, files } = await logsReadBy(directory, { rereadEvery });
      assert.equal(state.readSegmentCount, files.length);
      assert.ok(rereadEvery === 1 || files.length < 45);
      runs.push(files);
      if (runs.length >= rereadEvery) assert.deepEqual(runs.slice(-rereadEvery).flat().sort(), filesOf(directory));
    }
  }
});

test("decay is found when its segment's turn comes, and in every run after", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const countOf = async (rereadEvery) =>
    (await verify(logs, { state: stateBeside(logs), rereadEvery, disk: timeless })).counts.error;
  await countOf(NEVER);
  flipBit(segmentFile(logs, "orders-0", 0), 70);
  assert.equal(await countOf(NEVER), 0);
  for (let run = 1; run < 5; run++) await countOf(5);
  assert.deepEqual([await countOf(5), await countOf(NEVER), await countOf(NEVER)], [1, 1, 1]);
});

test("a change that keeps size and mtime is seen at once, and so is one of options", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const disk = changing({ mtimeMicros: 0 });
  await agreed(logs, { disk });
  flipBit(segmentFile(logs, "orders-0", 0), 70);
  assert.equal((await agreed(logs, { disk })).state.readSegmentCount, 1);
  for (const options of [{ deep: true }, { deep: true, maxBatchBytes: 200 }]) {
    const { state, segmentCount } = await agreed(logs, { disk, ...options });
    assert.equal(state.readSegmentCount, segmentCount);
  }
});

/** Interleaved transactions, most of them committed, with emptied batches and rising epochs. */
function randomSegments(random) {
  const open = new Set();
  let leaderEpoch = 0;
  const batch = () => {
    const producerId = BigInt(random.between(1, 4));
    if (random.chance(0.02)) leaderEpoch++;
    if (random.chance(open.has(producerId) ? 0.6 : 0.05)) {
      open.delete(producerId);
      return marker(random.chance(0.15) ? "ABORT" : "COMMIT", producerId, { leaderEpoch });
    }
    const isTransactional = producerId < 4n;
    if (isTransactional) open.add(producerId);
    const contents = random.chance(0.1)
      ? { records: [], lastOffsetDelta: 0 }
      : { records: [{ value: "v", timestamp: 1000n }] };
    return { ...contents, producerId, producerEpoch: 0, baseSequence: 0, isTransactional, leaderEpoch };
  };
  return Array.from({ length: 6 }, () => Array.from({ length: random.between(1, 60) }, batch));
}

/** Most leave the logs alone, so that what is found depends on the stored reports. */
const CHANGES = {
  "move an abort's bounds": (random, directory) => {
    const file = random.pick(filesOf(directory, ".txnindex"));
    const shift = (offset, most) => Math.min(Math.max(offset + random.between(-12, 12), 0), most);
    const move = (entry) => ({
      ...entry,
      firstOffset: shift(entry.firstOffset, entry.lastOffset),
      lastStableOffset: shift(entry.lastStableOffset, entry.lastOffset + 1),
    });
    if (file) editFile(file, (bytes) => encodeTxnIndex(decodeTxnIndex(bytes).map(move)));
  },
  "lose a transaction index": (random, directory) => {
    for (const file of filesOf(directory, ".txnindex")) if (random.chance(0.3)) fs.rmSync(file);
  },
  "invent a snapshot": (random, directory) => {
    const offset = Number.parseInt(path.basename(filesOf(directory).at(-1)), 10) + random.pick([0, random.below(40)]);
    const entries = [1n, 2n, 3n, 4n].map((producerId) => ({
      ...{ producerId, producerEpoch: 0, lastSequence: 0, offsetDelta: 0, timestamp: 0n, coordinatorEpoch: 0 },
      lastOffset: random.pick([offset, random.below(offset)]),
      currentTxnFirstOffset: random.pick([-1, 0]),
    }));
    for (const file of filesOf(directory, ".snapshot")) fs.rmSync(file);
    fs.writeFileSync(
      path.join(directory, `${String(offset).padStart(20, "0")}.snapshot`),
      encodeProducerSnapshot(entries),
    );
  },
  "invent epochs": (random, directory) =>
    fs.writeFileSync(path.join(directory, "leader-epoch-checkpoint"), `0\n2\n0 0\n1 ${random.between(1, 90)}\n`),
  "lose or damage a segment": (random, directory) => {
    const file = random.pick(filesOf(directory));
    if (random.chance(0.7) && filesOf(directory).length > 1) fs.rmSync(file);
    else flipBit(file, random.below(fs.statSync(file).size));
  },
};

test("runs with a state agree with full ones over random histories", async (t) => {
  const codes = new Set();
  let skipped = 0;
  for (let seed = 0; seed < 40; seed++) {
    const random = seededRandom(seed);
    const directory = writePartition(path.join(scratchDirectory(t), "t-0"), randomSegments(random));
    for (let step = 0; step < 8; step++) {
      const options = { threads: 1, rereadEvery: random.pick([3, NEVER]) };
      const { findings, state, segmentCount } = await agreed(directory, options).catch((error) => {
        throw new Error(`seed ${seed}, step ${step}`, { cause: error });
      });
      skipped += segmentCount - state.readSegmentCount;
      for (const { code } of findings) codes.add(code);
      random.pick(Object.values(CHANGES))(random, directory);
    }
  }
  assert.ok(skipped > 800);
  for (const code of ["txnindex-wrong", "txnindex-incomplete", "snapshot-wrong", "epochs-wrong", "bad-crc"])
    assert.ok(codes.has(code), code);
});

test("the file does not grow with the number of commits", async (t) => {
  const data = { records: [{ value: "v" }], producerId: 1n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [
    Array(2000)
      .fill([data, marker("COMMIT", 1n)])
      .flat(),
  ]);
  await agreed(directory);
  assert.equal((await agreed(directory)).state.readSegmentCount, 0);
  assert.ok(fs.statSync(stateBeside(directory)).size < 1000);
});

test("an abort that reaches over committed records is found past a commit that the cleaner emptied", async (t) => {
  const data = { records: [{ value: "v" }], producerId: 1n, producerEpoch: 0, baseSequence: 0, isTransactional: true };
  const [emptied, commit] = [{ ...data, records: [], lastOffsetDelta: 0 }, marker("COMMIT", 1n)];
  const batches = [data, commit, data, commit, emptied, commit, data, marker("ABORT", 1n)];
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches]);
  await agreed(directory);
  const [file] = filesOf(directory, ".txnindex");
  editFile(file, (bytes) => encodeTxnIndex([{ ...decodeTxnIndex(bytes)[0], firstOffset: 2 }]));
  const { state, findings } = await agreed(directory);
  assert.equal(state.readSegmentCount, 0);
  assert.ok(findings.some(({ code }) => code === "txnindex-wrong"));
});

const signed = (body) => `kseg-verify-state 1 ${createHash("sha256").update(`${body}\n`).digest("hex")}\n${body}\n`;

test("a file that cannot be used costs a full run and a remark, and is replaced", async (t) => {
  const logs = path.join(copyFixture(t, FAULTY_FIXTURE), "payments-0");
  const state = path.join(scratchDirectory(t), "state");
  const args = ["verify", logs, "--state", state, "--reread-every", NEVER];
  await ksegExits(0, args);
  const good = fs.readFileSync(state, "utf8");
  const [entry] = JSON.parse(good.split("\n")[1]);
  const withFields = (fields) => signed(JSON.stringify([{ ...entry, ...fields }]));
  const digest = Buffer.from(entry.producerDigest, "base64");
  const endless = Buffer.from(digest).fill(0x20, 22, 23);
  endless.writeInt32BE(-12, 8);
  for (const text of [
    good.slice(0, 7),
    good.slice(0, -50),
    good.replace('"batchCount":', '"batchCount":1'),
    good.replace(" 1 ", " 2 "),
    ...["{", "null", "{}", "[null]", "[{}]"].map(signed),
    ...[{ turn: 0.5 }, { endOffset: "9" }, { epochRuns: [{}] }, { epochRuns: 5 }].map(withFields),
    ...[digest.subarray(0, 9), digest.subarray(0, 30), endless].map((bytes) =>
      withFields({ producerDigest: bytes.toString("base64") }),
    ),
  ]) {
    fs.writeFileSync(state, text);
    const { stdout, stderr } = await ksegExits(0, args);
    assert.match(stderr, /state is (damaged|from another release of kseg), so every segment was read\.\n$/);
    assert.match(stdout, /: (\d+) segments.*\nThis run read \1 segments/);
    assert.equal((await ksegJson(args)).state.readSegmentCount, 0);
  }
});

test("a file that is not ours, or is among the logs, is never written", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const beside = (name) => path.join(logs, "..", name);
  fs.writeFileSync(beside("notes"), "kseg-verify is what I run\n");
  fs.cpSync(path.join(logs, "orders-0"), beside("copy"), { recursive: true });
  fs.symlinkSync(logs, beside("link"));
  const before = [logs, beside("copy")].map(treeOf);
  for (const state of ["logs/state", "logs/orders-0/state", "link/state", "copy/state"].map(beside))
    await assert.rejects(verify(logs, { state }), { code: "inside-log-directory" });
  for (const state of [beside("notes"), beside("copy")])
    await assert.rejects(verify(logs, { state }), { code: "already-exists" });
  assert.equal(fs.readFileSync(beside("notes"), "utf8"), "kseg-verify is what I run\n");
  assert.deepEqual([logs, beside("copy")].map(treeOf), before);

  fs.writeFileSync(beside("1.state"), "", { mode: 0o600 });
  fs.writeFileSync(beside("1.state.tmp"), "mine");
  assert.equal((await verify(logs, { state: beside("1.state") })).state.explanation, undefined);
  assert.equal(fs.statSync(beside("1.state")).mode & 0o777, 0o600);
  assert.equal(fs.readFileSync(beside("1.state.tmp"), "utf8"), "mine");
});

test("a full disk leaves the old file whole, and the report is still given", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const args = ["verify", logs, "--state", stateBeside(logs), "--quiet-on-success"];
  await ksegExits(0, args);
  const before = treeOf(path.dirname(logs));
  const create = (file, ownership) => {
    nodeDisk.create(file, ownership).close();
    throw diskError("ENOSPC", "write", file);
  };
  const { stdout, stderr } = await ksegExits(1, args, { disk: { ...nodeDisk, create } });
  assert.match(stdout, /Nothing is wrong/);
  assert.match(stderr, /the state was not saved.*the disk is full/);
  assert.deepEqual(treeOf(path.dirname(logs)), before);
});

test("the sample of format 1 spares every segment, and still shows a lost transaction index", async (t) => {
  const sample = fixturePath("state-v1");
  const home = scratchDirectory(t);
  fs.cpSync(sample, home, { recursive: true });
  // The sample was made for /kafka/payments-0, with the times of all files taken as 0.
  const moved = (call) => (file) => call(file.replace(/^\/kafka(?=\/|$)/, home));
  const calls = ["stat", "list", "open", "realPath"].map((name) => [name, moved(timeless[name])]);
  const options = {
    state: path.join(home, "verify.state"),
    rereadEvery: NEVER,
    disk: { ...nodeDisk, ...Object.fromEntries(calls) },
  };
  const { state, findings, segmentCount } = await verify("/kafka/payments-0", options);
  assert.deepEqual([state.explanation, state.readSegmentCount, findings], [undefined, 0, []]);
  assert.equal(segmentCount, filesOf(path.join(home, "payments-0")).length);
  fs.rmSync(filesOf(path.join(home, "payments-0"), ".txnindex")[0]);
  const later = await verify("/kafka/payments-0", options);
  assert.deepEqual(
    [later.state.readSegmentCount, later.findings.map(({ code }) => code)],
    [0, ["txnindex-incomplete"]],
  );
});
