import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileKindOf } from "#src/codec/files/names.js";
import { IndexBuilder } from "#src/codec/index/indexes.js";
import * as kseg from "#src/index.js";
import { expectedBatches, expectedRecords, FIXTURES, fixturePath, manifest } from "../support/fixtures.js";
import { batchesOf, filesOf, recordsOf } from "../support/logs.js";
import { shownRecord } from "../support/shown.js";

function shownBatch({ position, sizeBytes, crc, records, isControl, isTransactional, ...header }) {
  const markerKind = ["abort", "commit"][records[0]?.key?.[3]] ?? "control";
  return {
    ...header,
    count: records.length,
    kind: isControl ? markerKind : isTransactional ? "transactional" : "data",
    producerId: Number(header.producerId),
    maxTimestamp: Number(header.maxTimestamp),
    deleteHorizon: Number(header.deleteHorizon ?? -1),
  };
}

const SIDE_FILES = {
  snapshot: [kseg.decodeProducerSnapshot, kseg.encodeProducerSnapshot],
  txnindex: [kseg.decodeTxnIndex, kseg.encodeTxnIndex],
  "leader-epochs": [kseg.decodeLeaderEpochs, kseg.encodeLeaderEpochs],
  "offset-checkpoint": [kseg.decodeOffsetCheckpoint, kseg.encodeOffsetCheckpoint],
  "partition-metadata": [kseg.decodePartitionMetadata, kseg.encodePartitionMetadata],
};

for (const name of FIXTURES) {
  const partitions = Object.keys(manifest(name).partitions);
  const directoryOf = (partition) => fixturePath(name, "logs", partition);

  test(`${name} decodes to what Kafka read`, () => {
    for (const partition of partitions) {
      const records = expectedRecords(name, partition).map(({ topic, partition: _, ...record }) => record);
      assert.deepEqual(recordsOf(directoryOf(partition)).map(shownRecord), records, partition);
      const batches = expectedBatches(name, partition).map(({ baseTimestamp, ...batch }) => batch);
      assert.deepEqual(batchesOf(directoryOf(partition)).map(shownBatch), batches, partition);
    }
  });

  test(`${name}: uncompressed batches encode to the broker's bytes`, () => {
    let compared = 0;
    for (const file of partitions.flatMap((partition) => filesOf(directoryOf(partition)))) {
      const log = fs.readFileSync(file);
      for (const batch of kseg.decodeBatches(log)) {
        // Under LogAppendTime the producer's own times stay in the bytes, unread.
        if (batch.magic < 2 || batch.codec !== "none" || batch.timestampType === "LogAppendTime") continue;
        assert.deepEqual(kseg.encodeBatch(batch), log.subarray(batch.position, batch.position + batch.sizeBytes), file);
        compared++;
      }
    }
    assert.ok(compared > 20);
  });

  test(`${name}: side files encode to the broker's bytes`, () => {
    const files = fs.readdirSync(directoryOf(""), { recursive: true });
    const kinds = new Set();
    for (const file of files) {
      const kind = fileKindOf(path.basename(file));
      const bytes = kind in SIDE_FILES ? fs.readFileSync(directoryOf(file)) : [];
      if (bytes.length === 0) continue;
      const [decode, encode] = SIDE_FILES[kind];
      assert.deepEqual(encode(decode(bytes)), bytes, file);
      kinds.add(kind);
    }
    assert.equal(kinds.size, name === "kafka-2.1.1" ? 4 : 5);
  });

  test(`${name}: the indexes of closed segments are built as the broker built them`, () => {
    const files = ["orders-0", "payments-0"].flatMap((partition) => filesOf(directoryOf(partition)).slice(0, -1));
    assert.ok(files.length > 2);
    for (const file of files) {
      const builder = new IndexBuilder(Number(path.basename(file, ".log")), 256);
      for (const batch of kseg.decodeBatches(fs.readFileSync(file))) {
        builder.add(batch.position, batch.lastOffset, batch.maxTimestamp);
      }
      const { index, timeindex } = builder.finish();
      assert.deepEqual(index, fs.readFileSync(file.replace(/log$/, "index")), file);
      // Brokers up to 3.7 name the record with the largest time, not the end of its batch.
      const comparable = (bytes) =>
        name === "kafka-2.1.1" ? kseg.decodeTimeIndex(bytes, 0).map((entry) => entry.timestamp) : bytes;
      assert.deepEqual(comparable(timeindex), comparable(fs.readFileSync(file.replace(/log$/, "timeindex"))), file);
    }
  });
}
