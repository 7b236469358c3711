// The encoders of kseg/codec and writeSegment, against Kafka's own readers. formats.interop.js has every field of a batch.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { describePartition, verify, writeSegment } from "kseg";
import { longs } from "../support/arbitraries.js";
import { resealLog } from "../support/bytes.js";
import { copyFixture, manifest } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";
import { callJava } from "./support/driver.js";
import { LOADERS, loadPartition, retain, scan, writeLog } from "./support/library.js";
import { LATEST } from "./support/releases.js";

const codec = await import("kseg/codec");

const BASE_OFFSET = 2 ** 40;
const ids = fc.bigInt(0n, 2n ** 63n - 1n);
const offsets = fc.nat().map((relative) => BASE_OFFSET + relative);

/** Lists of entries in which each of these fields rises. */
const rising = (fields) =>
  fc.nat(20).chain((length) => {
    const column = (values) =>
      fc.uniqueArray(values, { minLength: length, maxLength: length }).map((all) => all.sort((a, b) => Number(a - b)));
    const columns = Object.fromEntries(Object.entries(fields).map(([name, values]) => [name, column(values)]));
    const rowOf = (table, slot) => Object.fromEntries(Object.keys(fields).map((name) => [name, table[name][slot]]));
    return fc.record(columns).map((table) => Array.from({ length }, (_, slot) => rowOf(table, slot)));
  });

const FILES = {
  OffsetIndex: rising({ offset: offsets, position: fc.integer({ min: 1 }) }),
  TimeIndex: rising({ timestamp: ids, offset: offsets }),
  TxnIndex: rising({ producerId: ids, lastOffset: offsets }).map((entries) =>
    entries.map(({ producerId, lastOffset }, slot) => ({
      producerId,
      firstOffset: lastOffset - slot,
      lastOffset,
      lastStableOffset: lastOffset + 1 - 2 * slot,
    })),
  ),
  ProducerSnapshot: fc.uniqueArray(
    fc.record({
      producerId: ids,
      producerEpoch: fc.nat(32767),
      lastSequence: fc.nat(),
      lastOffset: offsets,
      offsetDelta: fc.nat(),
      timestamp: longs,
      coordinatorEpoch: fc.integer({ min: -1 }),
      currentTxnFirstOffset: fc.oneof(offsets, fc.constant(-1)),
    }),
    { selector: ({ producerId }) => producerId },
  ),
  LeaderEpochs: rising({ epoch: fc.nat(), startOffset: offsets }),
  OffsetCheckpoint: fc.uniqueArray(
    fc.record({ topic: fc.stringMatching(/^\w[\w.-]{0,248}$/), partition: fc.nat(), offset: fc.maxSafeNat() }),
    { selector: ({ partition }) => partition },
  ),
  PartitionMetadata: fc
    .uint8Array({ minLength: 15, maxLength: 15 })
    .map((bytes) => ({ topicId: Buffer.from([...bytes, 1]).toString("base64url") })),
};

for (const [kind, values] of Object.entries(FILES)) {
  test(`Kafka reads every field that encode${kind} writes`, async (t) => {
    const directory = scratchDirectory(t);
    for (const [slot, value] of fc.sample(values, { seed: 1, numRuns: 60 }).entries()) {
      const file = path.join(directory, `${slot}`);
      fs.writeFileSync(file, codec[`encode${kind}`](value, BASE_OFFSET));
      const read = await callJava(LATEST, "SideFiles.read", { kind, file, baseOffset: BASE_OFFSET });
      const written = [value].flat().map((entry) => Object.values(entry).join(" "));
      assert.deepEqual(...[read, written].map((lines) => (kind === "OffsetCheckpoint" ? lines.sort() : lines)));
    }
  });
}

for (const name of ["none", "gzip"]) {
  test(`a leader gives a batch under ${name} the maxTimestamp that encodeBatch does, whatever it came with`, async (t) => {
    const records = [5000n, 7000n, 6000n].map((timestamp) => ({ value: "v", timestamp }));
    const bytes = codec.encodeBatch({ baseOffset: 0, codec: name, maxTimestamp: 1n, records });
    assert.equal(codec.decodeBatches(bytes)[0].maxTimestamp, 7000n);
    const steps = [1n, 9000n].map((stale) => {
      bytes.writeBigInt64BE(stale, 35);
      return { batch: { base64: resealLog(bytes).toString("base64") } };
    });
    const directory = path.join(scratchDirectory(t), "stale-0");
    await writeLog(directory, { now: 8000, steps });
    assert.deepEqual(
      (await scan(directory)).batches.map(({ maxTimestamp }) => maxTimestamp),
      [7000, 7000],
    );
    assert.deepEqual((await verify(directory, { deep: true })).findings, []);
  });
}

test("Kafka serves a killed broker's partition that writeSegment has added to, and expires nothing early", async (t) => {
  const { now, partitions } = manifest("kafka-4.4.0-killed");
  const end = partitions["orders-0"].logEndOffset;
  async function extended() {
    const directory = path.join(scratchDirectory(t), "orders-0");
    fs.cpSync(path.join(copyFixture(t, "kafka-4.4.0-killed"), "orders-0"), directory, { recursive: true });
    // Only the killed broker's active segment stays, with its padded indexes.
    const active = path.basename((await describePartition(directory)).segments.at(-1).file, ".log");
    for (const name of fs.readdirSync(directory)) if (name < active) fs.rmSync(path.join(directory, name));
    await writeSegment(directory, [{ baseOffset: end, records: [{ value: "added", timestamp: BigInt(now) }] }]);
    fs.writeFileSync(path.join(directory, "../.kafka_cleanshutdown"), "");
    return directory;
  }
  for (const version of LOADERS) {
    const { offset, value } = (await loadPartition(version, await extended(), { now })).uncommitted.at(-1);
    assert.deepEqual([offset, value], [end, "added"], version);
  }
  const config = { "retention.ms": 365 * 86_400_000 };
  assert.equal((await retain(await extended(), { now, config })).deletedSegments, 0);
});
