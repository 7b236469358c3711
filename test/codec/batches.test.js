import assert from "node:assert/strict";
import { test } from "node:test";
import { crc32c as nativeCrc32c } from "@node-rs/crc32";
import fc from "fast-check";
import { ByteBuilder, dataViewOf } from "#src/base/bytes.js";
import { toInt64 } from "#src/base/int64.js";
import { addToSequence } from "#src/codec/batch/layout.js";
import { VarintReader, varintSize, writeVarint } from "#src/codec/batch/varint.js";
import { crc32c } from "#src/codec/crc.js";
import { decodeBatches, encodeBatch } from "#src/index.js";
import { longs, newBatches } from "../support/arbitraries.js";
import { batchAround, compress, hex, message, resealLog, wrapper } from "../support/bytes.js";

const reader = (bytes) => Object.assign(new VarintReader(), { bytes });

function varint(value) {
  const output = new ByteBuilder(0);
  writeVarint(output, value);
  return output.copy();
}

test("varints are zigzag, low group first", () => {
  for (const [value, bytes] of [
    [0, "00"],
    [-1, "01"],
    [1, "02"],
    [-64, "7f"],
    [64, "8001"],
    [2 ** 31 - 1, "feffffff0f"],
    [-(2 ** 31), "ffffffff0f"],
  ]) {
    assert.deepEqual(varint(value), hex(bytes));
    assert.deepEqual([reader(hex(bytes)).varint(), reader(hex(bytes)).varlong()], [value, value]);
  }
  assert.deepEqual(varint(-(2n ** 63n)), hex("ffffffffffffffffff01"));
  assert.throws(() => reader(hex("8080808080 00")).varint(), { problem: /5 bytes/ });
  assert.throws(() => reader(hex("80".repeat(10), "00")).varlong(), { problem: /10 bytes/ });
});

test("varlongs are exact at every width", () => {
  const edges = fc.tuple(fc.bigInt(0n, 63n), fc.bigInt(-2n, 2n), fc.constantFrom(1n, -1n));
  const values = fc.oneof(
    longs,
    edges.map(([bits, step, sign]) => sign * 2n ** bits + step),
  );
  fc.assert(
    fc.property(values.map(toInt64), (value) => {
      const bytes = varint(value);
      const input = reader(bytes);
      assert.deepEqual([input.varlong(), input.position, varintSize(value)], [value, bytes.length, bytes.length]);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test("CRC-32C has its check value, and is the same at every length and split", () => {
  const digits = Buffer.from("123456789");
  assert.equal(crc32c(digits, dataViewOf(digits), 0, 9), 0xe3069283);
  const bytes = Buffer.alloc(1000).map((_, i) => i * i + (i >> 3));
  const view = dataViewOf(bytes);
  for (let end = 3; end < bytes.length; end++) {
    assert.equal(crc32c(bytes, view, end, 1000, crc32c(bytes, view, 3, end)), nativeCrc32c(bytes.subarray(3)));
  }
});

test("sequences wrap to 0, and no sequence stays none", () => {
  assert.deepEqual([addToSequence(2 ** 31 - 2, 3), addToSequence(-1, 3)], [1, -1]);
});

test("a batch is laid out as Kafka lays it out", () => {
  const records = [
    { timestamp: 1000n, key: "k", value: null, headers: [{ key: "h", value: "" }] },
    { timestamp: 999n, offset: 7, key: null, value: "v" },
  ];
  const producer = { producerId: 9n, producerEpoch: 2, baseSequence: 4, isTransactional: true };
  const expected = hex(
    "0000000000000005 00000044 00000003 02 00000000", // base offset, length, leader epoch, magic, CRC
    "0010 00000002 00000000000003e8 00000000000003e8", // attributes, last offset delta, base and max timestamp
    "0000000000000009 0002 00000004 00000002", // producer id and epoch, base sequence, count
    "14 00 00 00 026b 01 02 0268 00",
    "0e 00 01 04 01 0276 00",
  );
  assert.deepEqual(encodeBatch({ baseOffset: 5, leaderEpoch: 3, records, ...producer }), resealLog(expected));
});

test("every field of any batch survives encoding", () => {
  fc.assert(
    fc.property(fc.array(newBatches, { maxLength: 3 }), (batches) => {
      const decoded = decodeBatches(Buffer.concat(batches.map(encodeBatch)));
      const fields = decoded.map(({ position, sizeBytes, magic, crc, isControl, ...rest }) => rest);
      assert.deepEqual(fields, batches);
    }),
    { seed: 2, numRuns: 300 },
  );
});

test("decoded records own their bytes", () => {
  const bytes = encodeBatch({ baseOffset: 0, records: [{ value: "v" }] });
  const [{ records }] = decodeBatches(bytes);
  bytes.fill(0);
  assert.equal(records[0].value.toString(), "v");
});

test("what a batch cannot hold is refused, not stored as something else", () => {
  for (const fields of [
    { baseOffset: -1 },
    { baseOffset: 2 ** 53 },
    { baseOffset: 2 ** 53 - 1 },
    { lastOffset: 2 ** 31 },
    { records: [{ offset: 1 }, { offset: 1 }] },
    { records: [{}, {}], lastOffset: 0 },
    { records: [{ timestamp: 2n ** 63n }] },
    { records: [{ headers: [{ key: null, value: "" }] }] },
    { records: [{ value: 5 }] },
    { deleteHorizon: 1.5 },
    { producerEpoch: 32768 },
    { codec: "brotli" },
    { codec: "gzip", level: 10 },
    { codec: "snappy", level: 1 },
  ]) {
    assert.throws(
      () => encodeBatch({ baseOffset: 0, records: [{}], ...fields }),
      { kind: "usage" },
      Object.keys(fields).join(),
    );
  }
});

const BARE_RECORD = "0c 00 00 00 01 01 00";

test("records that break their format under a good CRC are damage, at their batch's position", () => {
  const first = batchAround(hex(BARE_RECORD));
  for (const [payload, count, problem] of [
    [`${BARE_RECORD} 00`, 1, /bytes are left/],
    [BARE_RECORD, 2 ** 31 - 1, /runs past/],
    [BARE_RECORD, -1, /claims -1 records/],
    ["feffffff0f 00", 1, /runs past/],
    ["0e 00 00 00 01 01 00 00", 1, /do not add up/],
    ["14 00 00 00 feffffff0f 01 00", 1, /do not add up/],
    ["14 00 00 00 01 01 feffffff0f", 1, /do not add up/],
    ["0c 00 00 00 01 01 01", 1, /negative header count/],
    ["10 00 00 00 01 01 02 01 01", 1, /header with no key/],
  ]) {
    const log = Buffer.concat([first, batchAround(hex(payload), { count })]);
    assert.throws(() => decodeBatches(log), { code: "damaged", problem, position: first.length }, payload);
  }
});

test("a batch that is cut, changed or out of range is damage", () => {
  const good = () => batchAround(hex(BARE_RECORD));
  for (const [bytes, problem] of [
    [good().subarray(0, -1), /no whole batch/],
    [good().fill(3, 16, 17), /no whole batch/],
    [good().fill(9, 30, 31), /stored CRC/],
    [good().fill(0x7f, 0, 1), /out of range/],
    [resealLog(good().fill(7, 22, 23)), /codec id 7/],
  ]) {
    assert.throws(() => decodeBatches(bytes), { code: "damaged", problem });
  }
});

test("the limits of decodeBatches are those that it is given", () => {
  const bytes = encodeBatch({ baseOffset: 0, codec: "gzip", records: [{ value: "v".repeat(1000) }] });
  assert.throws(() => decodeBatches(bytes, { maxDecompressedBytes: 1000 }), { code: "limit-exceeded" });
  assert.throws(() => decodeBatches(bytes, { maxBatchBytes: 61 }), { code: "limit-exceeded" });
  assert.equal(decodeBatches(bytes, { maxDecompressedBytes: undefined }).length, 1);
  const crowded = encodeBatch({ baseOffset: 0, records: Array(100).fill({}) });
  assert.throws(() => decodeBatches(crowded, { maxDecompressedBytes: 10_000 }), { code: "limit-exceeded" });
});

const offsetsAndTimes = (bytes) =>
  decodeBatches(bytes).flatMap(({ records }) => records.map(({ offset, timestamp }) => [offset, Number(timestamp)]));
const SPARSE = [
  { offset: 10, timestamp: 7 },
  { offset: 13, timestamp: 5 },
];

test("old wrappers give absolute offsets, and the times that Kafka reports", () => {
  assert.deepEqual(offsetsAndTimes(wrapper(0, "lz4", SPARSE)), [
    [10, -1],
    [13, -1],
  ]);
  assert.deepEqual(offsetsAndTimes(wrapper(1, "gzip", SPARSE)), [
    [10, 7],
    [13, 5],
  ]);
  assert.deepEqual(offsetsAndTimes(wrapper(1, "snappy", SPARSE, { appendTime: 9 })), [
    [10, 9],
    [13, 9],
  ]);
  assert.deepEqual(offsetsAndTimes(wrapper(1, "gzip", SPARSE).fill(0, 0, 8)), [
    [0, 7],
    [3, 5],
  ]);
});

test("wrappers that Kafka rejects are damage", () => {
  const around = (inner) => message(1, { offset: 1, attributes: 1, value: inner && compress("gzip", inner) });
  for (const [bytes, problem] of [
    [around(null), /has no value/],
    [around(Buffer.alloc(0)), /holds no messages/],
    [around(wrapper(1, "gzip", [{ offset: 0 }])), /another compressed one/],
    [around(message(1, { offset: 2 })), /below that of its contents/],
    [around(message(1, { offset: 0 }).subarray(0, -1)), /wrong length or magic/],
    [around(batchAround(hex(BARE_RECORD))), /wrong length or magic/],
    [resealLog(message(0, { offset: 0 }).fill(0x7f, 18, 19)), /do not add up/],
  ]) {
    assert.throws(() => decodeBatches(bytes), { code: "damaged", problem });
  }
});
