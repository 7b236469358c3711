import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { encodeTimeIndex } from "#src/codec/index.js";
import { compact, decodeProducerSnapshot, decodeTxnIndex } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, expectedBatches, expectedRecords, FIXTURES, manifest, passTime } from "../support/fixtures.js";
import {
  batchesOf,
  editFile,
  filesOf,
  flipBit,
  marker,
  recordsOf,
  scratchDirectory,
  treeOf,
  writePartition,
} from "../support/logs.js";

const DAY = 86_400_000;
const put = (key, value = "v", timestamp = 1000n) => ({ records: [{ key, value, timestamp }] });
const inTransaction = (producerId, batch) => ({
  ...batch,
  producerId,
  producerEpoch: 0,
  baseSequence: 0,
  isTransactional: true,
});
const offsetsOf = (directory) => recordsOf(directory).map((record) => record.offset);
const basesOf = (directory) => filesOf(directory).map((file) => Number.parseInt(path.basename(file), 10));

const lonePartition = (t, segments) => writePartition(path.join(scratchDirectory(t), "accounts-0"), segments);

function inLogDirectory(t, segments, checkpoints) {
  const directory = lonePartition(t, segments);
  for (const [name, offset] of Object.entries(checkpoints)) {
    fs.writeFileSync(
      path.join(directory, "..", `${name}-offset-checkpoint`),
      `0\n2\nother 3 7\naccounts 0 ${offset}\n`,
    );
  }
  return directory;
}

async function run(directory, ...flags) {
  return (await ksegJson(["compact", directory, "--execute", ...flags])).partitions[0];
}

const headerOf = (batch) => ({
  baseOffset: batch.baseOffset,
  lastOffset: batch.lastOffset,
  count: batch.count ?? batch.records.length,
  codec: batch.codec,
  leaderEpoch: batch.leaderEpoch,
  producerId: Number(batch.producerId),
  producerEpoch: batch.producerEpoch,
  baseSequence: batch.baseSequence,
  maxTimestamp: Number(batch.maxTimestamp),
  deleteHorizon: Number(batch.deleteHorizon ?? -1),
});

for (const name of FIXTURES) {
  test(`${name}: pass after pass, compaction leaves what Kafka's cleaner left`, async (t) => {
    const logs = copyFixture(t, name);
    const { now, partitions } = manifest(name);
    const compacted = Object.entries(partitions).filter(([, { passes }]) => passes > 0);
    assert.ok(compacted.length > 0);
    for (const [partition, { passes }] of compacted) {
      const directory = path.join(logs, partition);
      const original = new Map(recordsOf(directory).map((record) => [record.offset, record]));
      const magics = new Set(batchesOf(directory).map((batch) => batch.magic));
      for (let pass = 1; pass <= passes; pass++) {
        const { details } = await run(directory, "--config", "cleanup.policy=compact", "--now", passTime(now, pass));
        const survivors = expectedRecords(name, partition, pass).map(({ offset }) => original.get(offset));
        assert.deepEqual(recordsOf(directory), survivors, `${partition}, pass ${pass}`);
        assert.equal(details.recordsAfter, survivors.length);
        const batches = batchesOf(directory);
        if (magics.has(0) || magics.has(1)) assert.ok(batches.some((batch) => batch.magic < 2));
        else assert.deepEqual(batches.map(headerOf), expectedBatches(name, partition, pass).map(headerOf));
      }
    }
    await ksegExits(0, ["verify", logs, "--deep"]);
  });
}

test("a plan changes nothing, and its command removes what it said", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const before = treeOf(logs);
  const plan = await ksegJson(["compact", logs]);
  assert.deepEqual(treeOf(logs), before);
  const [program, ...args] = plan.command.split(" ");
  assert.deepEqual([program, ...args.slice(-3)], ["kseg", "--now", String(plan.now), "--execute"]);
  const done = JSON.parse((await ksegExits(0, args)).stdout);
  assert.deepEqual(
    done.partitions.map((partition) => partition.details),
    plan.partitions.map((partition) => partition.details),
  );
  const outcomes = Object.fromEntries(
    done.partitions.map(({ directory, outcome }) => [path.basename(directory), outcome]),
  );
  assert.deepEqual(
    [outcomes["accounts-0"], outcomes["orders-0"], outcomes["__cluster_metadata-0"]],
    ["done", "skipped", "skipped"],
  );
});

test("the report says why records went", async (t) => {
  const expired = { records: [{ key: "gone", value: null }], deleteHorizon: 5n };
  const directory = lonePartition(t, [
    [
      put("a"),
      put(null),
      inTransaction(1n, put("a")),
      marker("ABORT", 1n),
      expired,
      marker("COMMIT", 2n, { deleteHorizon: 5n }),
      put("a"),
      put("b", null),
    ],
    [put("a")],
  ]);
  const { details, before, after } = await run(directory, "--config", "cleanup.policy=compact");
  assert.deepEqual(details, {
    recordsBefore: 7,
    recordsAfter: 3,
    removed: { superseded: 1, tombstones: 1, aborted: 1, keyless: 1, markers: 1 },
    keptTombstones: 1,
    distinctKeys: 3,
    cleanedBelowOffset: 8,
    bound: "active-segment",
    boundOffset: 8,
  });
  assert.equal(
    after.bytes,
    filesOf(directory).reduce((sum, file) => sum + fs.statSync(file).size, 0),
  );
  assert.ok(after.bytes < before.bytes);
});

test("a tombstone goes at its horizon and not before, unless told otherwise", async (t) => {
  const fresh = () => lonePartition(t, [[put("a"), put("a", null)], [put("b")]]);
  const directory = fresh();
  await run(directory, "--now", 5000);
  assert.deepEqual(batchesOf(directory)[0].deleteHorizon, BigInt(5000 + DAY));
  await run(directory, "--now", 5000 + DAY - 1);
  await run(directory, "--now", 5000 + DAY, "--keep-tombstones");
  assert.deepEqual(offsetsOf(directory), [1, 2]);
  await run(directory, "--now", 5000 + DAY);
  assert.deepEqual(offsetsOf(directory), [2]);

  const purged = fresh();
  assert.match((await run(purged, "--purge-tombstones")).warnings.at(-1), /has not yet read the purged tombstones/);
  assert.deepEqual(offsetsOf(purged), [2]);
  const kept = fresh();
  await run(kept, "--keep-tombstones");
  assert.equal(batchesOf(kept)[0].deleteHorizon, null);
});

test("nothing at or above the high watermark, in an open transaction or within the lag supersedes a record", async (t) => {
  const log = (third) => [[put("a"), put("a")], [third], [put("z")]];
  const lagging = inLogDirectory(t, log(put("a")), { replication: 2 });
  const open = lonePartition(t, log(inTransaction(1n, put("a"))));
  const young = lonePartition(t, log(put("a", "v", 9000n)));
  const unreplicatedMarker = inLogDirectory(
    t,
    [[put("a"), put("a")], [inTransaction(1n, put("a"))], [marker("COMMIT", 1n)], []],
    { replication: 3 },
  );
  for (const [directory, bound, ...flags] of [
    [lagging, "high-watermark"],
    [open, "open-transaction"],
    [young, "min-compaction-lag", "--config", "min.compaction.lag.ms=2s", "--now", 10_000],
    [unreplicatedMarker, "open-transaction"],
  ]) {
    assert.equal((await run(directory, ...flags)).details.bound, bound);
    assert.deepEqual(offsetsOf(directory).slice(0, 2), [1, 2], bound);
  }
  await run(lagging, "--high-watermark", "end");
  assert.deepEqual(offsetsOf(lagging), [2, 3]);
});

test("the log is read once for its keys, and a time index that is wrong in either way changes no result", async (t) => {
  const lag = { config: { "min.compaction.lag.ms": "2000" }, now: 10_000n, execute: true };
  for (const [time, indexedTime, offsets, passes] of [
    [9000n, 9000n, [1, 2, 3], 1],
    [9000n, 1000n, [1, 2, 3], 2],
    [1000n, 9000n, [2, 3], 2],
  ]) {
    const directory = lonePartition(t, [[put("a"), put("a")], [put("a", "v", time)], [put("z")]]);
    fs.writeFileSync(filesOf(directory, ".timeindex")[1], encodeTimeIndex([{ timestamp: indexedTime, offset: 2 }], 2));
    const phases = new Set();
    await compact(directory, { ...lag, onProgress: ({ phase }) => phases.add(phase) });
    assert.deepEqual(offsetsOf(directory), offsets);
    assert.equal([...phases].filter((phase) => /checking|reading/.test(phase)).length, passes);
  }
});

test("the cleaner checkpoint advances, and other partitions' lines stay", async (t) => {
  const directory = inLogDirectory(t, [[put("a"), put("a")], [put("a")], [put("b")]], { replication: 4, cleaner: 2 });
  await run(directory);
  assert.deepEqual(offsetsOf(directory), [2, 3]);
  assert.equal(
    fs.readFileSync(path.join(directory, "../cleaner-offset-checkpoint"), "utf8"),
    "0\n2\nother 3 7\naccounts 0 3\n",
  );
  assert.equal((await run(directory)).outcome, "unchanged");
});

test("--include-active rolls first, keeping the log end and the producers' state", async (t) => {
  const idempotent = { ...put("a"), producerId: 7n, producerEpoch: 1, baseSequence: 41 };
  const directory = lonePartition(t, [[idempotent, put("a"), put("a", null)]]);
  fs.appendFileSync(filesOf(directory)[0], Buffer.alloc(4096));
  fs.appendFileSync(filesOf(directory, ".timeindex")[0], Buffer.alloc(1200));
  await run(directory, "--include-active", "--purge-tombstones");
  assert.deepEqual(basesOf(directory), [0, 3]);
  assert.deepEqual(
    batchesOf(directory).map((batch) => [batch.lastOffset, batch.records.length]),
    [
      [0, 0],
      [2, 0],
    ],
  );
  const [producer] = decodeProducerSnapshot(fs.readFileSync(path.join(directory, "00000000000000000003.snapshot")));
  assert.deepEqual([producer.producerId, producer.producerEpoch, producer.lastSequence], [7n, 1, 41]);
  assert.deepEqual(fs.readdirSync(path.dirname(directory)), ["accounts-0"]);
  await ksegExits(0, ["verify", directory]);
});

test("segments merge within segment.bytes, and within segment.ms where the policy also deletes", async (t) => {
  const fresh = () =>
    lonePartition(
      t,
      [0n, 1n, 2n, 10n, 11n, 12n].map((day) => [put(`key ${day % 10n}${day / 10n}`, "v", day * BigInt(DAY))]),
    );
  const oneSize = fs.statSync(filesOf(fresh())[0]).size;
  for (const [config, bases] of [
    ["cleanup.policy=compact", [0, 5]],
    [`segment.bytes=${2 * oneSize}`, [0, 2, 4, 5]],
    ["segment.index.bytes=40", [0, 2, 4, 5]],
    ["cleanup.policy=compact,delete", [0, 3, 5]],
  ]) {
    const directory = fresh();
    const records = recordsOf(directory);
    await run(directory, "--config", config);
    assert.deepEqual([basesOf(directory), recordsOf(directory)], [bases, records], config);
  }
});

test("results are joined as they are written, and one that turns out too large is taken back", async (t) => {
  // Each segment loses half its records, but these are far from half its bytes.
  const segment = (key, bytes) => [put(key), put(key, "v".repeat(bytes), BigInt(bytes))];
  const sizes = [400_000, 410_000, 1_300_000, 100_000, 1_500_000];
  const directory = lonePartition(t, [
    [put("key 0")],
    ...sizes.map((bytes, slot) => segment(`key ${slot}`, bytes)),
    [],
  ]);
  const expected = recordsOf(directory).filter(({ value }) => value.length > 1);
  const created = [];
  const create = (file, owner) => created.push(path.basename(file)) && nodeDisk.create(file, owner);
  const config = { "segment.bytes": "2000000" };
  await compact(directory, { config, execute: true, disk: { ...nodeDisk, create } });
  assert.deepEqual([basesOf(directory), recordsOf(directory)], [[0, 5, 9, 11], expected]);
  assert.equal(created.filter((name) => name.endsWith(".log.cleaned")).length, 3);
  const indexes = () => filesOf(directory, "index").map((file) => fs.readFileSync(file));
  const written = indexes();
  await ksegExits(0, ["reindex", directory, "--all", "--execute"]);
  assert.deepEqual(indexes(), written);
});

test("segments with aborted transactions merge only where partition.metadata proves a broker that can take it", async (t) => {
  const fresh = () =>
    lonePartition(t, [[put("a")], [inTransaction(1n, put("b")), marker("ABORT", 1n)], [put("c")], []]);
  const [old, recent] = [fresh(), fresh()];
  fs.writeFileSync(path.join(recent, "partition.metadata"), `version: 0\ntopic_id: ${"B".repeat(21)}A`);
  for (const [directory, bases] of [
    [old, [0, 1, 3, 4]],
    [recent, [0, 4]],
  ]) {
    await run(directory);
    assert.deepEqual(basesOf(directory), bases);
    assert.equal(decodeTxnIndex(fs.readFileSync(filesOf(directory, ".txnindex")[0]))[0].lastOffset, 2);
  }
});

test("mode and mtime are kept, and a segment with nothing to lose is not rewritten", async (t) => {
  const directory = lonePartition(t, [[put("a"), put("a")], [put("b")], [put("c")]]);
  const [changed, untouched] = filesOf(directory);
  fs.chmodSync(changed, 0o640);
  fs.utimesSync(changed, new Date(1_500_000_000_123), new Date(1_500_000_000_123));
  const { mtimeMs } = fs.statSync(changed);
  const { ino } = fs.statSync(untouched);
  await run(directory, "--config", "segment.bytes=100");
  assert.deepEqual(
    [fs.statSync(changed).mode & 0o777, Math.floor(fs.statSync(changed).mtimeMs)],
    [0o640, Math.floor(mtimeMs)],
  );
  assert.equal(fs.statSync(untouched).ino, ino);
});

test("keys with one MD5 are different keys", async (t) => {
  const key = "TEXTCOLLBYfGiJUETHQ4hAcKSMd5zYpgqf1YRDhkmxHkhPWptrkoyz28wnI9V0aHeAuaKnak";
  const directory = lonePartition(t, [[put(key), put(key.replace("hAcK", "hEcK"))], []]);
  await compact(directory, { execute: true });
  assert.deepEqual(offsetsOf(directory), [0, 1]);
});

const REFUSALS = {
  damaged: (directory) => flipBit(filesOf(directory)[1], 65),
  "damaged (a base offset, which no CRC covers)": (directory) => flipBit(filesOf(directory)[0], 6),
  "damaged (a torn tail)": (directory) => editFile(filesOf(directory)[2], (bytes) => bytes.subarray(0, -1)),
  "txn-index-disagrees": (directory) => fs.rmSync(filesOf(directory, ".txnindex")[0]),
  "keyless-records": (directory) => writePartition(directory, [[put(null)], []], { startOffset: 6 }),
  "high-watermark-unknown": (directory) => fs.writeFileSync(path.join(directory, "../meta.properties"), ""),
  "metadata-log": (directory) => fs.writeFileSync(path.join(directory, "quorum-state"), "{}"),
};

for (const [title, spoil] of Object.entries(REFUSALS)) {
  test(`refused, and left as it was: ${title}`, async (t) => {
    const directory = lonePartition(t, [
      [put("a"), put("a")],
      [put("b"), inTransaction(1n, put("a")), marker("ABORT", 1n)],
      [put("c")],
    ]);
    spoil(directory);
    const before = treeOf(path.dirname(directory));
    for (const flags of [[], ["--execute"]]) {
      const { partitions } = await ksegJson(["compact", directory, ...flags], 3);
      assert.equal(partitions[0].reason.code, title.split(" ")[0]);
    }
    assert.deepEqual(treeOf(path.dirname(directory)), before);
  });
}

test("a policy is never guessed", async (t) => {
  const zookeeper = copyFixture(t, "kafka-2.1.1");
  const taken = async (...flags) =>
    (await ksegJson(["compact", zookeeper, ...flags])).partitions
      .filter(({ outcome }) => outcome !== "skipped")
      .map(({ topic }) => topic)
      .sort();
  assert.deepEqual(await taken(), ["__consumer_offsets", "__transaction_state"]);
  assert.deepEqual(await taken("--topic", "acc*"), ["accounts"]);
  assert.deepEqual(await taken("--min-dirty-ratio", "1"), []);
  await ksegExits(2, ["compact", zookeeper, "--config", "cleanup.policy=compact"]);
  const { partitions } = await ksegJson(["compact", path.join(copyFixture(t, "kafka-4.4.0"), "trimmed-0")], 3);
  assert.equal(partitions[0].reason.code, "policy-excludes");
});

test("--min-dirty-ratio skips the logs that are clean enough, also those just compacted", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const request = [
    "compact",
    logs,
    "--min-dirty-ratio",
    "0.5",
    "--topic",
    "accounts",
    "--topic",
    "cleaned",
    "--execute",
  ];
  const outcomes = async () =>
    (await ksegJson(request)).partitions.map(({ topic, outcome, reason }) => `${topic} ${reason?.code ?? outcome}`);
  assert.deepEqual(await outcomes(), ["accounts done", "cleaned clean-enough"]);
  assert.deepEqual((await outcomes()).sort(), ["accounts clean-enough", "cleaned clean-enough"]);
});

test("one damaged partition does not stop the others, which go dirtiest first", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  flipBit(filesOf(path.join(logs, "accounts-0"))[0], 70);
  const { partitions } = await ksegJson(
    ["compact", logs, "--execute", "--topic", "accounts", "--topic", "cleaned", "--topic", "payments"],
    3,
  );
  assert.deepEqual(
    partitions.map(({ topic }) => topic),
    ["accounts", "payments", "cleaned"],
  );
  assert.deepEqual(
    partitions.slice(0, 2).map(({ outcome }) => outcome),
    ["refused", "done"],
  );
});
