import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { crc32c } from "@node-rs/crc32";
import { decodeTxnIndex, recompress } from "#src/index.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture } from "../support/fixtures.js";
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

const CODECS = ["gzip", "snappy", "lz4", "zstd", "none"];
const apartFromCodec = ({ codec, crc, position, sizeBytes, ...rest }) => rest;
const lonePartition = (t, segments) => writePartition(path.join(scratchDirectory(t), "orders-0"), segments);
const padded = (bytes, fields = {}) => ({ codec: "lz4", records: [{ key: "k", value: "x".repeat(bytes) }], ...fields });
const run = async (directory, status, ...flags) =>
  (await ksegJson(["recompress", directory, ...flags], status)).partitions[0];

test("only the codec changes, and a round trip gives the same bytes", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  for (const name of ["orders-0", "librdkafka-0", "payments-0", "cleaned-0", "append-time-0"]) {
    const directory = path.join(logs, name);
    const original = batchesOf(directory).map(apartFromCodec);
    await run(directory, 0, "--codec", "none", "--execute");
    const plain = treeOf(directory);
    for (const codec of CODECS) {
      await run(directory, 0, "--codec", codec, "--execute");
      const batches = batchesOf(directory);
      assert.deepEqual(batches.map(apartFromCodec), original);
      for (const batch of batches)
        assert.equal(batch.codec, batch.isControl || batch.records.length === 0 ? "none" : codec);
    }
    const logsOnly = (tree) => Object.entries(tree).filter(([file]) => file.endsWith(".log"));
    assert.deepEqual(logsOnly(treeOf(directory)), logsOnly(plain));
    assert.equal((await run(directory, 0, "--codec", "none", "--execute")).outcome, "unchanged");
  }
  await ksegExits(0, ["verify", logs, "--deep"]);
});

test("old formats keep their format under every codec that they have, and refuse zstd", async (t) => {
  const logs = copyFixture(t, "kafka-2.1.1");
  for (const name of ["v0-0", "v1-0", "upgraded-0"]) {
    const directory = path.join(logs, name);
    const withMagic = () =>
      batchesOf(directory).flatMap(({ magic, records }) => records.map((record) => ({ magic, ...record })));
    const original = withMagic();
    const before = treeOf(directory);
    assert.equal((await run(directory, 3, "--codec", "zstd", "--execute")).reason.code, "zstd-needs-v2");
    assert.deepEqual(treeOf(directory), before);
    for (const codec of ["lz4", "snappy", "none", "gzip"]) {
      await run(directory, 0, "--codec", codec, "--execute");
      assert.deepEqual(withMagic(), original);
      assert.deepEqual([...new Set(batchesOf(directory).map((batch) => batch.codec))], [codec]);
    }
  }
  await ksegExits(0, ["verify", logs, "--deep"]);
});

test("a level takes effect even where the codec stays, and a wrong one is a usage error", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0");
  const sizeAt = async (level) =>
    (await run(directory, 0, "--codec", "zstd", "--level", level, "--execute")).after.bytes;
  assert.ok((await sizeAt(-100)) > (await sizeAt(19)));
  for (const [codec, level] of [
    ["gzip", 10],
    ["zstd", 23],
    ["lz4", 9],
    ["topic", 1],
  ]) {
    await ksegExits(2, ["recompress", directory, "--codec", codec, "--level", level]);
  }
});

test("--codec topic applies a topic's own type and level, and skips producer", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const { partitions } = await ksegJson([
    "recompress",
    logs,
    "--codec",
    "topic",
    "--topic",
    "orders",
    "--topic",
    "__transaction_state",
  ]);
  assert.deepEqual(
    partitions.map(({ details, reason }) => details?.codec ?? reason.code),
    ["none", "codec-is-producer", "codec-is-producer"],
  );
  const config = ["--config", "compression.type=gzip", "--config", "compression.gzip.level=2"];
  const { details } = await run(path.join(logs, "orders-0"), 0, "--codec", "topic", ...config);
  assert.deepEqual([details.codec, details.level], ["gzip", 2]);
});

test("the plan warns of batches that pass max.message.bytes, and of zstd", async (t) => {
  const directory = lonePartition(t, [[padded(100), padded(1_048_500), padded(1_048_600)]]);
  const { details, warnings } = await run(directory, 0, "--codec", "none");
  assert.equal(details.batchesOversized, 1);
  assert.match(warnings.join(), /^1 batch will exceed max.message.bytes/);
  assert.match(
    (await run(directory, 0, "--codec", "zstd")).warnings.join(),
    /^Consumers and brokers older than Kafka 2.1/,
  );
});

/** Far more than a run that writes decodes beforehand. */
const BULK = Array.from({ length: 40 }, () => padded(10_000));

test("a run that writes counts the batches that pass max.message.bytes as its plan does", async (t) => {
  const directory = lonePartition(t, [[...BULK, padded(1_048_500), ...BULK, padded(1_048_550), padded(1_048_600)]]);
  const [plan, done] = [
    await run(directory, 0, "--codec", "none"),
    await run(directory, 0, "--codec", "none", "--execute"),
  ];
  assert.equal(plan.details.batchesOversized, 2);
  assert.deepEqual([done.details, done.warnings], [plan.details, plan.warnings]);
});

test("a batch whose records are wrong under a right CRC is refused, and its segment stays as it was", async (t) => {
  const directory = lonePartition(t, [[...BULK, padded(100)]]);
  const { position } = batchesOf(directory).at(-1);
  editFile(filesOf(directory)[0], (bytes) => {
    bytes.writeInt32BE(2, position + 57);
    bytes.writeUInt32BE(crc32c(bytes.subarray(position + 21)), position + 17);
    return bytes;
  });
  const before = treeOf(directory);
  for (const flags of [[], ["--execute"]]) {
    const { reason } = await run(directory, 3, "--codec", "zstd", ...flags);
    assert.deepEqual([reason.code, reason.position], ["damaged", position]);
  }
  assert.deepEqual(treeOf(directory), before);
});

test("the comparison takes only the start of a batch that is larger than its sample", async (t) => {
  const directory = lonePartition(t, [[padded(100), padded(9_000_000)]]);
  const { sampledBytes, codecs } = await ksegJson(["recompress", directory]);
  assert.equal(sampledBytes, 4 * 2 ** 20);
  const { estimatedBytes } = codecs.find(({ codec }) => codec === "none");
  assert.ok(Math.abs(estimatedBytes / 9_000_000 - 1) < 0.01, `${estimatedBytes} bytes`);
});

test("a segment that outgrows the format is split between transactions, each piece with its own aborts", async (t) => {
  const transaction = (outcome) => {
    const data = padded(1000, { producerId: 1n, producerEpoch: 0, baseSequence: 0, isTransactional: true });
    return [data, data, marker(outcome, 1n)];
  };
  const directory = lonePartition(t, [
    Array.from({ length: 12 }, (_, i) => transaction(i % 2 ? "ABORT" : "COMMIT")).flat(),
    [padded(1)],
  ]);
  const original = recordsOf(directory);
  const options = { codec: "none", execute: true, maxSegmentBytes: 10_000 };
  const before = treeOf(directory);
  assert.equal((await recompress(directory, options)).partitions[0].reason.code, "unsafe-split");
  assert.deepEqual(treeOf(directory), before);

  fs.writeFileSync(path.join(directory, "partition.metadata"), `version: 0\ntopic_id: ${"B".repeat(21)}A`);
  await recompress(directory, options);
  assert.deepEqual(
    filesOf(directory).map((file) => Number.parseInt(path.basename(file), 10)),
    [0, 12, 24, 36],
  );
  assert.deepEqual(recordsOf(directory), original);
  const aborts = filesOf(directory, ".txnindex").map((file) =>
    decodeTxnIndex(fs.readFileSync(file)).map((entry) => entry.lastOffset),
  );
  assert.deepEqual(aborts, [
    [5, 11],
    [17, 23],
    [29, 35],
  ]);
  await ksegExits(0, ["verify", directory, "--deep"]);
});

test("damage in the last segment is refused before the first is touched", async (t) => {
  const directory = lonePartition(t, [[padded(100)], [padded(100)]]);
  flipBit(filesOf(directory)[1], 70);
  const before = treeOf(directory);
  const { reason } = await run(directory, 3, "--codec", "gzip", "--execute");
  assert.deepEqual([reason.code, reason.file, reason.position], ["damaged", filesOf(directory)[1], 0]);
  assert.deepEqual(treeOf(directory), before);
});

test("with no codec it measures them all, writes nothing, and its sizes are those of a real run", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-4.4.0"), "payments-0");
  const before = treeOf(directory);
  const { codecs } = await ksegJson(["recompress", directory]);
  assert.match(
    (await ksegExits(0, ["recompress", directory])).stdout,
    /^zstd level 9 +[\d.]+ KiB +\d+% +[\d.]+ +[\d,]+ MB\/s/m,
  );
  await ksegExits(2, ["recompress", directory, "--execute"]);
  assert.deepEqual(treeOf(directory), before);
  assert.deepEqual(new Set(codecs.map(({ codec }) => codec)), new Set(CODECS));
  const snappy = codecs.find(({ codec }) => codec === "snappy");
  await run(directory, 0, "--codec", "none", "--execute");
  assert.equal((await run(directory, 0, "--codec", "snappy", "--execute")).after.bytes, snappy.estimatedBytes);
  assert.ok(snappy.estimatedBytesInLargeBatches < snappy.estimatedBytes);
});
