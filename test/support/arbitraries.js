/** Batches for property tests, as `encodeBatch` takes them, with every field given. */
import fc from "fast-check";
import { CODEC_NAMES } from "#src/codec/compression/codec.js";

export const longs = fc.oneof(
  fc.constantFrom(-1n, 0n, 2n ** 53n, 2n ** 53n + 1n, -(2n ** 63n), 2n ** 63n - 1n),
  fc.bigInt(1_700_000_000_000n, 1_700_000_100_000n),
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
);

const field = fc.oneof(
  fc.constantFrom(null, Buffer.alloc(0)),
  fc.uint8Array({ maxLength: 200, size: "max" }).map((bytes) => Buffer.from(bytes)),
);

const record = fc.record({
  gap: fc.oneof(fc.constant(0), fc.nat(100_000)),
  timestamp: longs,
  key: field,
  value: field,
  headers: fc.array(fc.record({ key: fc.string({ unit: "binary" }), value: field }), { maxLength: 3 }),
});

export const newBatches = fc
  .record({
    baseOffset: fc.oneof(fc.nat(), fc.constant(2 ** 53 - 2 ** 21)),
    records: fc.array(record, { maxLength: 6 }),
    trailingGap: fc.nat(3),
    codec: fc.constantFrom(...CODEC_NAMES),
    leaderEpoch: fc.integer({ min: -1 }),
    appendTime: fc.option(longs),
    deleteHorizon: fc.option(longs, { freq: 2 }),
    producerId: longs,
    producerEpoch: fc.integer({ min: -1, max: 32767 }),
    baseSequence: fc.integer({ min: -1 }),
    isTransactional: fc.boolean(),
  })
  .map(({ records, trailingGap, appendTime, ...batch }) => {
    const timestampType = appendTime === null ? "CreateTime" : "LogAppendTime";
    let offset = batch.baseOffset - 1;
    const placed = records.map(({ gap, timestamp, headers, ...fields }) => ({
      offset: (offset += 1 + gap),
      timestamp: appendTime ?? timestamp,
      timestampType,
      ...fields,
      headers: headers.map((header) => ({ ...header })),
    }));
    return {
      ...batch,
      isTransactional: batch.isTransactional && batch.producerId >= 0n,
      codec: placed.length === 0 ? "none" : batch.codec,
      lastOffset: Math.max(offset, batch.baseOffset) + trailingGap,
      timestampType,
      maxTimestamp: appendTime ?? [-1n, ...placed.map(({ timestamp }) => timestamp)].sort((a, b) => Number(b - a))[0],
      records: placed,
    };
  });
