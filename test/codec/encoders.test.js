import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { hex } from "../support/bytes.js";
import { copyFixture, FIXTURES } from "../support/fixtures.js";
import { marker } from "../support/logs.js";

const codec = await import("kseg/codec");

const roundTrip = (batch) => codec.decodeBatches(codec.encodeBatch({ baseOffset: 0, ...batch }))[0];
const dated = (...times) => times.map((timestamp) => ({ timestamp }));

test("maxTimestamp follows from the records, except where it is all that dates them", () => {
  const stale = { maxTimestamp: 99n, records: dated(5n, 7n, 6n) };
  assert.equal(roundTrip(stale).maxTimestamp, 7n);
  assert.equal(roundTrip({ ...stale, maxTimestamp: 1n }).maxTimestamp, 7n);
  assert.equal(roundTrip({ ...stale, deleteHorizon: 500n }).maxTimestamp, 7n);
  assert.equal(roundTrip({ ...stale, records: [] }).maxTimestamp, 99n);
  assert.deepEqual(
    roundTrip({ ...stale, timestampType: "LogAppendTime" }).records.map(({ timestamp }) => timestamp),
    [99n, 99n, 99n],
  );
});

test("the offset and time indexes are written relative to the base offset", () => {
  const base = 2 ** 40;
  const offsets = [
    { offset: base, position: 0 },
    { offset: base + 2 ** 31 - 1, position: 256 },
  ];
  assert.deepEqual(codec.encodeOffsetIndex(offsets, base), hex("00000000 00000000 7fffffff 00000100"));
  const times = [0n, 2n ** 63n - 1n].map((timestamp) => ({ timestamp, offset: base + 1 }));
  assert.deepEqual(codec.encodeTimeIndex(times, base), hex("0000000000000000 00000001 7fffffffffffffff 00000001"));
});

for (const fixture of FIXTURES) {
  test(`the index encoders give back what the broker of ${fixture} wrote`, (t) => {
    const logs = copyFixture(t, fixture);
    const kinds = { ".index": "OffsetIndex", ".timeindex": "TimeIndex", ".txnindex": "TxnIndex" };
    const names = fs.readdirSync(logs, { recursive: true }).filter((name) => path.extname(name) in kinds);
    assert.ok(names.length > 0);
    for (const name of names) {
      const [bytes, kind] = [fs.readFileSync(path.join(logs, name)), kinds[path.extname(name)]];
      const baseOffset = Number.parseInt(path.basename(name), 10);
      const encoded = codec[`encode${kind}`](codec[`decode${kind}`](bytes, baseOffset), baseOffset);
      assert.ok(bytes.equals(Buffer.concat([encoded], bytes.length)), name);
    }
  });
}

const producer = {
  producerId: 7n,
  producerEpoch: 1,
  lastSequence: 2,
  lastOffset: 30,
  offsetDelta: 2,
  timestamp: 5n,
  coordinatorEpoch: 6,
  currentTxnFirstOffset: -1,
};

/** Two valid entries, and changes to the second that each make the file invalid. */
const LISTS = {
  encodeOffsetIndex: [
    [
      { offset: 12, position: 100 },
      { offset: 15, position: 200 },
    ],
    { offset: [12, 9, 10 + 2 ** 31], position: [100, -1, 2 ** 31] },
  ],
  encodeTimeIndex: [
    [
      { timestamp: 5n, offset: 12 },
      { timestamp: 6n, offset: 12 },
    ],
    { timestamp: [5n, -1n, 2n ** 63n], offset: [11, 10 + 2 ** 31] },
  ],
  encodeTxnIndex: [
    [
      { producerId: 1n, firstOffset: 3, lastOffset: 5, lastStableOffset: 2 },
      { producerId: 2n, firstOffset: 2, lastOffset: 8, lastStableOffset: 9 },
    ],
    { producerId: [-1n, 2n ** 63n], firstOffset: [9, -1], lastOffset: [5, 2 ** 53], lastStableOffset: [10, -1] },
  ],
  encodeLeaderEpochs: [
    [
      { epoch: 1, startOffset: 5 },
      { epoch: 4, startOffset: 9 },
    ],
    { epoch: [1, 2 ** 31], startOffset: [4, 2 ** 53] },
  ],
  encodeOffsetCheckpoint: [
    [
      { topic: "a", partition: 0, offset: 5 },
      { topic: "a", partition: 1, offset: 0 },
    ],
    { topic: ["", "a b", "a\nb", "..", "a".repeat(250)], partition: [0, -1, 2 ** 31], offset: [-1, 1e21] },
  ],
  encodeProducerSnapshot: [
    [producer, { ...producer, producerId: 8n }],
    { producerId: [7n, -1n], producerEpoch: [2 ** 15], lastSequence: [2 ** 31], lastOffset: [-2], offsetDelta: [-1] },
  ],
};

for (const [name, [[first, second], changes]] of Object.entries(LISTS)) {
  test(`${name} refuses a wrong order, range or type`, () => {
    const encode = (entries) => codec[name](entries, 10);
    const refused = { kind: "usage", code: "invalid-value" };
    assert.deepEqual(codec[name.replace("encode", "decode")](encode([first, second]), 10), [first, second]);
    for (const field of Object.keys(second)) {
      const wrongTypes = [undefined, null, 20.5, Number.NaN, {}, field === "topic" ? 5 : String(second[field])];
      for (const value of [...(changes[field] ?? []), ...wrongTypes]) {
        assert.throws(() => encode([first, { ...second, [field]: value }]), refused, `${field}: ${value}`);
      }
    }
    for (const entries of [undefined, "text", first, [null], new Array(1)])
      assert.throws(() => encode(entries), refused);
  });
}

test("encodeBatch refuses what a broker could not load, and names the field", () => {
  const [abort] = marker("ABORT", 1n).records;
  for (const [fields, problem] of [
    [{ records: undefined }, /`records` must be an array/],
    [{ records: [null] }, /`records\[0\]` must be an object/],
    [{ records: [{ headers: { trace: "abc" } }] }, /`headers` must be an array/],
    [{ records: [{ timestamp: new Date(5) }] }, /`timestamp` must be a bigint/],
    [{ records: [{ value: 5 }] }, /`value` must be bytes/],
    [{ baseOffset: 1n }, /`baseOffset` must be a whole number/],
    [{ timestampType: "logAppendTime" }, /`timestampType` must be one of/],
    [{ isControl: "false" }, /`isControl` must be true or false/],
    [{ deleteHorizon: "soon" }, /`deleteHorizon`/],
    [{ isTransactional: true }, /needs a `producerId`/],
    [{ isControl: true }, /has no type/],
    [marker("ABORT", 1n, { records: [{ ...abort, value: hex("0000") }] }), /cut short/],
    [marker("ABORT", 1n, { records: [abort, abort] }), /batch of its own/],
    [marker("ABORT", 1n, { isTransactional: false }), /transactional batch/],
  ]) {
    assert.throws(() => roundTrip({ records: [{}], ...fields }), { kind: "usage", code: "invalid-batch", problem });
  }
});

test("no function takes an argument of the wrong type", () => {
  const refused = { name: "KsegError", kind: "usage" };
  for (const name of Object.keys(codec).filter((name) => /^(en|de)code/.test(name))) {
    for (const argument of [undefined, null, "text", 5, {}])
      assert.throws(() => codec[name](argument, 0), refused, name);
  }
  for (const name of ["OffsetIndex", "TimeIndex"]) {
    assert.throws(() => codec[`decode${name}`](hex()), refused);
    assert.throws(() => codec[`encode${name}`]([], -1), refused);
  }
  assert.throws(() => codec.decodeBatches(hex(), { maxBatchBytes: "1MiB" }), refused);
  assert.throws(() => codec.encodePartitionMetadata({ topicId: "A".repeat(22) }), refused);
  assert.throws(() => codec.encodeOffsetIndex([{ offset: 3, position: 0 }], 3), /padding/);
});
