import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { ByteBuilder, dataViewOf } from "#src/base/bytes.js";
import { toInt64 } from "#src/base/int64.js";
import { DEFAULT_LIMITS } from "#src/base/limits.js";
import { BatchRewriter } from "#src/codec/batch/rewriter.js";
import { BatchView } from "#src/codec/batch/view.js";
import { CODEC_NAMES } from "#src/codec/compression/codec.js";
import { decodeBatches, encodeBatch } from "#src/index.js";
import { longs, newBatches } from "../support/arbitraries.js";
import { batchAround, compress, hex, message, wrapper } from "../support/bytes.js";

const rewriter = new BatchRewriter(DEFAULT_LIMITS);
const OLD_CODECS = ["gzip", "snappy", "lz4"];

/** Neither input nor output starts at byte 0, as in real use. */
function rewrite(method, bytes, ...args) {
  const padded = Buffer.concat([hex("ffffff"), bytes, hex("ff")]);
  const output = new ByteBuilder(1);
  output.int8(0xff);
  rewriter[method](new BatchView().point(padded, dataViewOf(padded), 3, 0), ...args, output);
  return output.copy().subarray(1);
}

const only = (offsets) => (record) => offsets.includes(record.offset);
const recordsIn = (bytes) => decodeBatches(bytes).flatMap((batch) => batch.records);

test("filtering gives the batch that the survivors would have made, under the same header", () => {
  fc.assert(
    fc.property(newBatches, fc.nat(63), fc.option(longs), (batch, mask, deleteHorizon) => {
      const records = batch.records.filter((_, i) => mask & (1 << i));
      const maxTimestamp = batch.timestampType === "LogAppendTime" ? batch.maxTimestamp : undefined;
      const expected = records.length === 0 ? hex() : encodeBatch({ ...batch, records, maxTimestamp, deleteHorizon });
      const horizon = deleteHorizon === null ? undefined : toInt64(deleteHorizon);
      assert.deepEqual(
        rewrite("filter", encodeBatch(batch), only(records.map(({ offset }) => offset)), horizon),
        expected,
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("an emptied batch keeps its offsets, producer and largest time, and loses its codec and horizon", () => {
  fc.assert(
    fc.property(newBatches, (batch) => {
      assert.deepEqual(
        rewrite("empty", encodeBatch(batch)),
        encodeBatch({ ...batch, records: [], deleteHorizon: null }),
      );
    }),
    { seed: 2, numRuns: 100 },
  );
});

test("another codec changes nothing else", () => {
  const withRecords = newBatches.filter((batch) => batch.records.length > 0);
  fc.assert(
    fc.property(withRecords, fc.constantFrom(...CODEC_NAMES), (batch, codec) => {
      assert.deepEqual(rewrite("transcode", encodeBatch(batch), codec, undefined), encodeBatch({ ...batch, codec }));
    }),
    { seed: 3, numRuns: 200 },
  );
});

const MESSAGES = [
  { offset: 10, timestamp: 5, key: "a", value: "" },
  { offset: 11, timestamp: 3, key: "", value: null },
  { offset: 14, timestamp: 9, key: null, value: "c" },
];

for (const [magic, appendTime] of [[0], [1], [1, 77]]) {
  const format = `magic ${magic}${appendTime ? " with LogAppendTime" : ""}`;

  test(`${format}: a filtered wrapper keeps its format and ends at its last survivor`, () => {
    for (const codec of OLD_CODECS) {
      const bytes = wrapper(magic, codec, MESSAGES, { appendTime });
      for (const [offsets, newest] of [
        [[10, 11], 5],
        [[11], 3],
        [[10, 14], 9],
      ]) {
        const [batch] = decodeBatches(rewrite("filter", bytes, only(offsets), 123));
        assert.deepEqual(batch.records, recordsIn(bytes).filter(only(offsets)));
        const maxTimestamp = BigInt(magic === 0 ? -1 : (appendTime ?? newest));
        assert.deepEqual(
          [batch.magic, batch.codec, batch.lastOffset, batch.maxTimestamp],
          [magic, codec, offsets.at(-1), maxTimestamp],
        );
      }
      assert.equal(rewrite("filter", bytes, only([]), undefined).length, 0);
    }
  });

  test(`${format}: wrappers change codec, come apart into messages, and form around one`, () => {
    const attributes = appendTime ? 8 : 0;
    const plain = MESSAGES.map((fields) =>
      message(magic, { ...fields, attributes, timestamp: appendTime ?? fields.timestamp }),
    );
    for (const codec of OLD_CODECS) {
      const bytes = wrapper(magic, codec, MESSAGES, { appendTime });
      assert.deepEqual(rewrite("transcode", bytes, "lz4", undefined), wrapper(magic, "lz4", MESSAGES, { appendTime }));
      assert.deepEqual(rewrite("transcode", bytes, "none", undefined), Buffer.concat(plain));
      assert.deepEqual(recordsIn(rewrite("transcode", plain[2], codec, undefined)), recordsIn(plain[2]));
    }
    assert.deepEqual(rewrite("filter", plain[0], only([10]), undefined), plain[0]);
  });
}

test("damage is never sealed under a new CRC", () => {
  const keepAll = () => true;
  const flipped = encodeBatch({ baseOffset: 0, records: [{ value: "value" }] }).fill("V", 67, 68);
  for (const [method, ...args] of [["filter", keepAll, undefined], ["empty"], ["transcode", "gzip", undefined]]) {
    assert.throws(() => rewrite(method, flipped, ...args), { code: "damaged", problem: /stored CRC/ }, method);
  }
  const inner = message(1, { offset: 0, value: "value" }).fill("V", 34, 35);
  const badInside = message(1, { offset: 0, attributes: 1, value: compress("gzip", inner) });
  assert.throws(() => rewrite("transcode", badInside, "none", undefined), { problem: /its own CRC/ });
  for (const [bytes, problem] of [
    [badInside, /its own CRC/],
    [batchAround(hex("0c 00 00 02 01 01 00")), /outside its batch/],
    [batchAround(hex("0c 00 00 00 01 01 00".repeat(2)), { count: 2 }), /follows the one at 0/],
  ]) {
    assert.throws(() => rewrite("filter", bytes, keepAll, undefined), { problem });
  }
});
