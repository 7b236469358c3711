import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { addInt64, readInt64, subtractInt64, toInt64, writeInt64 } from "#src/base/int64.js";

const nearSafeLimit = fc.tuple(fc.constantFrom(-1n, 1n), fc.bigInt(-(2n ** 33n), 2n ** 33n));
const longs = fc.oneof(
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  nearSafeLimit.map(([sign, distance]) => sign * 2n ** 53n + distance),
);

test("64-bit values are stored exactly, and are numbers whenever that is safe", () => {
  const view = new DataView(new ArrayBuffer(8));
  fc.assert(
    fc.property(longs, (value) => {
      writeInt64(view, 0, toInt64(value));
      assert.equal(view.getBigInt64(0), value);
      assert.equal(readInt64(view, 0), Number.isSafeInteger(Number(value)) ? Number(value) : value);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("sums and differences wrap around as Java's do", () => {
  fc.assert(
    fc.property(longs, longs, (a, b) => {
      assert.equal(BigInt(addInt64(toInt64(a), toInt64(b))), BigInt.asIntN(64, a + b));
      assert.equal(BigInt(subtractInt64(toInt64(a), toInt64(b))), BigInt.asIntN(64, a - b));
    }),
    { seed: 2, numRuns: 2000 },
  );
});
