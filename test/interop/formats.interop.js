import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { CODEC_NAMES } from "#src/codec/compression/codec.js";
import { offsetFileName } from "#src/codec/files/names.js";
import { decodeBatches, encodeBatch } from "#src/index.js";
import { newBatches } from "../support/arbitraries.js";
import { batchAround, compress, hex, wrapper } from "../support/bytes.js";
import { scratchDirectory, writePartition } from "../support/logs.js";
import { ODD_FRAMES } from "../support/odd-frames.js";
import { seededRandom } from "../support/random.js";
import { shownRecord } from "../support/shown.js";
import { LOADERS, loadPartition, scan } from "./support/library.js";

const withoutPlace = (records) => records.map(({ topic, partition, ...record }) => record);

function partitionOf(t, log) {
  const directory = path.join(scratchDirectory(t), "formats-0");
  fs.mkdirSync(directory);
  fs.writeFileSync(path.join(directory, offsetFileName(0, "log")), log);
  return directory;
}

test("Kafka reads every field of any batch that encodeBatch writes", async (t) => {
  const batches = fc.sample(newBatches, { seed: 1, numRuns: 400 });
  const read = await scan(partitionOf(t, Buffer.concat(batches.map(encodeBatch))));
  assert.deepEqual(
    withoutPlace(read.records),
    batches.flatMap(({ records }) => records.map(shownRecord)),
  );
  for (const [index, { records, isTransactional, ...header }] of batches.entries()) {
    for (const [name, value] of Object.entries({ ...header, count: records.length })) {
      const expected = typeof value === "bigint" ? Number(value) : (value ?? -1);
      assert.equal(read.batches[index][name], expected, name);
    }
    assert.equal(read.batches[index].kind, isTransactional ? "transactional" : "data");
  }
});

for (const version of LOADERS) {
  test(`Kafka ${version} serves every codec, with records longer than its blocks`, async (t) => {
    const random = seededRandom(1);
    const values = [4, 256].map((alphabet) => Buffer.alloc(150_000).map(() => random.below(alphabet)));
    const records = [null, hex(), ...values].map((value) => ({ key: hex("6b"), value, timestamp: 1000n, headers: [] }));
    const levels = [
      { codec: "gzip", level: 1 },
      { codec: "zstd", level: -1 },
      { codec: "zstd", level: -5 },
      { codec: "zstd", level: 22 },
    ];
    const batches = [...CODEC_NAMES.map((codec) => ({ codec })), ...levels].map((choice) => ({ ...choice, records }));
    const directory = writePartition(path.join(scratchDirectory(t), "formats-0"), [batches]);
    const expected = batches
      .flatMap(() => records)
      .map((record, offset) => shownRecord({ ...record, offset, timestampType: "CreateTime" }));
    assert.deepEqual(withoutPlace((await loadPartition(version, directory, { now: 2000 })).uncommitted), expected);
  });
}

test("Kafka and kseg read the same from old wrappers and unusual framing", async (t) => {
  const messages = [
    { offset: 3, timestamp: 7, key: "a" },
    { offset: 5, timestamp: 6, value: "b".repeat(70_000) },
  ];
  const record = hex("0e 00 00 00 01 0276 00");
  const halves = (codec) =>
    Buffer.concat([record.subarray(0, 3), record.subarray(3)].map((half) => compress(codec, half)));
  const log = Buffer.concat([
    ...["gzip", "snappy", "lz4"].flatMap((codec) => [
      wrapper(0, codec, messages),
      wrapper(1, codec, messages),
      wrapper(1, codec, messages, { appendTime: 9 }),
    ]),
    ...["gzip", "snappy", "zstd"].map((codec) => batchAround(halves(codec), { codec })),
    batchAround(compress("snappy", record).subarray(20), { codec: "snappy" }),
    batchAround(Buffer.concat([compress("lz4", record), hex("ffff")]), { codec: "lz4" }),
    batchAround(Buffer.concat([hex("502a4d18 01000000 ff"), compress("zstd", record)]), { codec: "zstd" }),
  ]);
  const ours = decodeBatches(log).flatMap(({ records }) => records.map(shownRecord));
  assert.deepEqual(ours, withoutPlace((await scan(partitionOf(t, log))).records));
});

for (const [name, { log, isRead }] of Object.entries(ODD_FRAMES)) {
  test(`Kafka ${isRead ? "reads" : "refuses"} ${name}`, async (t) => {
    const reading = scan(partitionOf(t, log));
    if (isRead) assert.deepEqual(withoutPlace((await reading).records), decodeBatches(log)[0].records.map(shownRecord));
    else await assert.rejects(reading, /ZipException|EOFException|BufferUnderflowException|too much memory/);
  });
}
