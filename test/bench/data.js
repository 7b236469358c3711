// Seeded partitions for the benchmarks. They are large, so each is written once and kept in a cache directory.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { offsetFileName } from "#src/codec/files/names.js";
import { IndexBuilder } from "#src/codec/index/indexes.js";
import {
  encodeBatch,
  encodeLeaderEpochs,
  encodePartitionMetadata,
  encodeProducerSnapshot,
  encodeTxnIndex,
} from "#src/index.js";
import { offsetCommit } from "../support/offset-commits.js";
import { seededRandom } from "../support/random.js";
import { avroValue } from "./avro.js";

export const WORK_DIRECTORY = process.env.KSEG_BENCH_DIR ?? path.join(os.tmpdir(), "kseg-bench");
export const SEGMENT_BYTES = 128 * 2 ** 20;
export const FIRST_TIMESTAMP = 1_700_000_000_000;

const STATES = ["created", "paid", "packed", "shipped", "delivered", "returned"];
const CITIES = ["Amsterdam", "Bogota", "Cairo", "Denver", "Edinburgh", "Fukuoka", "Geneva", "Hanoi"];

/** About 185 bytes of JSON, which LZ4 shrinks to well under half. */
function jsonValue(random, timestamp) {
  const id = () => (random.below(2 ** 32) + 2 ** 32).toString(16).slice(1);
  return (
    `{"orderId":"${id()}-${id()}-${id()}","customer":${100_000 + random.below(900_000)},"status":"${random.pick(STATES)}",` +
    `"amount":${random.below(100_000) / 100},"currency":"EUR","city":"${random.pick(CITIES)}",` +
    `"channel":"web-checkout-v2","updatedAt":${timestamp}}`
  );
}

/** Records of `__consumer_offsets` for 1,000 groups. Each key comes once as a tombstone, and then `liveKeys` of them get commits. */
function commitMaker({ keys, liveKeys }, random) {
  const templates = Array.from({ length: 1000 }, (_, group) => offsetCommit(`g${group}`, "t", 0, 1));
  return (count, timestamp) => {
    const number = count < keys ? count : random.below(liveKeys);
    const template = templates[number % templates.length];
    const key = Buffer.from(template.key);
    key.writeInt32BE(Math.floor(number / templates.length), key.length - 4);
    return { key, value: count < keys ? null : template.value, timestamp };
  };
}

function* batchesOf({
  records,
  keys = 1_000_000,
  perBatch = 80,
  codec = "none",
  keyBytes = 17,
  liveKeys,
  groups,
  epochs = 1,
  isAvro,
  abortEvery,
}) {
  const random = seededRandom(1);
  const commitOf = liveKeys && commitMaker({ keys, liveKeys }, random);
  for (let offset = 0, written = 0, count = 0; written < records; count++) {
    const batch = Array.from({ length: Math.min(perBatch, records - written) }, () => {
      const timestamp = FIRST_TIMESTAMP + written;
      const number = written++;
      if (commitOf) return commitOf(number, BigInt(timestamp));
      if (groups) return offsetCommit(`group-${number % groups}`, "bench", 0, number, { timestamp: BigInt(timestamp) });
      const key = String(random.below(keys)).padStart(keyBytes - 4, "0");
      const value = (isAvro ? avroValue : jsonValue)(random, timestamp);
      return { key: `key-${key}`, value, timestamp: BigInt(timestamp) };
    });
    const producer = abortEvery && {
      producerId: 1n,
      producerEpoch: 0,
      baseSequence: written - batch.length,
      isTransactional: true,
    };
    yield { baseOffset: offset, codec, leaderEpoch: Math.min(count, epochs - 1), records: batch, ...producer };
    offset += batch.length;
    if (!abortEvery) continue;
    const isAbort = count % abortEvery === 0;
    const marker = {
      key: Buffer.from([0, 0, 0, isAbort ? 0 : 1]),
      value: Buffer.alloc(6),
      timestamp: batch.at(-1).timestamp,
    };
    const aborted = isAbort && {
      producerId: 1n,
      firstOffset: offset - batch.length,
      lastOffset: offset,
      lastStableOffset: offset + 1,
    };
    yield {
      ...producer,
      baseOffset: offset++,
      baseSequence: -1,
      leaderEpoch: 0,
      isControl: true,
      records: [marker],
      aborted,
    };
  }
}

/** Repeats cost no encoding: the base offset, which the writer sets, lies outside the CRC. */
function* encodedBatchesOf({ repeats = 1, ...shape }) {
  const kept = [];
  for (const batch of batchesOf(shape)) {
    const { records, aborted } = batch;
    const encoded = { bytes: encodeBatch(batch), count: records.length, timestamp: records.at(-1).timestamp, aborted };
    if (repeats > 1) kept.push(encoded);
    yield encoded;
  }
  for (let round = 1; round < repeats; round++)
    for (const encoded of kept) yield { ...encoded, bytes: Buffer.from(encoded.bytes) };
}

function writePartition(directory, shape) {
  fs.mkdirSync(directory, { recursive: true });
  let end = 0;
  let segment;
  const roll = () => {
    if (segment) {
      const txnindex = segment.aborted.length > 0 && { txnindex: encodeTxnIndex(segment.aborted) };
      const files = { log: Buffer.concat(segment.chunks), ...segment.indexes.finish(), ...txnindex };
      for (const [part, bytes] of Object.entries(files))
        fs.writeFileSync(path.join(directory, offsetFileName(segment.base, part)), bytes);
    }
    segment = { base: end, size: 0, chunks: [], aborted: [], indexes: new IndexBuilder(end, 4096) };
  };
  roll();
  for (const { bytes, count, timestamp, aborted } of encodedBatchesOf(shape)) {
    if (segment.size > 0 && segment.size + bytes.length > (shape.segmentBytes ?? SEGMENT_BYTES)) roll();
    bytes.writeBigInt64BE(BigInt(end));
    end += count;
    segment.indexes.add(segment.size, end - 1, timestamp);
    segment.chunks.push(bytes);
    segment.size += bytes.length;
    if (aborted) segment.aborted.push(aborted);
  }
  // The active segment is empty, so that both cleaners take all the records.
  roll();
  roll();
  fs.writeFileSync(path.join(directory, offsetFileName(end, "snapshot")), encodeProducerSnapshot([]));
  const { epochs = 1, perBatch = 80 } = shape;
  const starts = Array.from({ length: epochs }, (_, epoch) => ({ epoch, startOffset: epoch * perBatch }));
  fs.writeFileSync(path.join(directory, "leader-epoch-checkpoint"), encodeLeaderEpochs(starts));
  fs.writeFileSync(
    path.join(directory, "partition.metadata"),
    encodePartitionMetadata({ topicId: "a3NlZy1iZW5jaC10b3BpYw" }),
  );
  return end;
}

/**
 * The path of a cleanly shut down log directory with the partitions `bench-0` and up. `shape` takes `records` for each
 * partition, and `partitions`, `keys`, `keyBytes`, `perBatch`, `codec`, `segmentBytes`, `abortEvery`, `repeats` and `epochs`.
 * With `liveKeys` or `groups`, the records are offset commits. With `isAvro`, the values are Avro.
 */
export function dataset(shape) {
  const logs = path.join(WORK_DIRECTORY, "data", Object.entries(shape).sort().flat().join("-"));
  const marker = path.join(logs, ".kafka_cleanshutdown");
  if (fs.existsSync(marker)) return logs;
  fs.rmSync(logs, { recursive: true, force: true });
  const end = writePartition(path.join(logs, "bench-0"), shape);
  const numbers = Array.from({ length: shape.partitions ?? 1 }, (_, number) => number);
  for (const number of numbers.slice(1))
    fs.cpSync(path.join(logs, "bench-0"), path.join(logs, `bench-${number}`), { recursive: true });
  const lines = ["0", numbers.length, ...numbers.map((number) => `bench ${number} ${end}`), ""].join("\n");
  for (const name of ["recovery-point", "replication"])
    fs.writeFileSync(path.join(logs, `${name}-offset-checkpoint`), lines);
  fs.writeFileSync(marker, "");
  return logs;
}
