import assert from "node:assert/strict";
import { test } from "node:test";
import { dataViewOf } from "#src/base/bytes.js";
import { checkRun } from "#src/codec/crc.js";
import { encodeBatch } from "#src/index.js";

const batchOf = (baseOffset, valueBytes) => encodeBatch({ baseOffset, records: [{ value: "v".repeat(valueBytes) }] });
const runOf = (bytes, limit = bytes.length) => checkRun(bytes, dataViewOf(bytes), 0, limit);

test("small batches of every size pass together, and a large or cut one ends the run", () => {
  for (let valueBytes = 0; valueBytes < 370; valueBytes++) {
    const small = Buffer.concat([batchOf(0, valueBytes), batchOf(1, 9), batchOf(2, 369 - valueBytes)]);
    assert.deepEqual(runOf(Buffer.concat([small, batchOf(3, 500)])), { size: small.length, isIntact: true });
    assert.deepEqual(runOf(Buffer.concat([small, batchOf(3, 5)]), small.length + 70), runOf(small));
  }
});

test("no flipped bit under a CRC passes, nor the same one in two batches", () => {
  const size = batchOf(0, 40).length;
  const bytes = Buffer.concat([0, 1, 2].map((offset) => batchOf(offset, 40)));
  for (let bit = 8 * 17; bit < 8 * size; bit++) {
    for (const batches of [[0], [1], [2], [0, 1], [0, 2]]) {
      const damaged = Buffer.from(bytes);
      for (const batch of batches) damaged[batch * size + (bit >> 3)] ^= 1 << (bit & 7);
      assert.deepEqual(runOf(damaged), { size: bytes.length, isIntact: false });
    }
  }
});
