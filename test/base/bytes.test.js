import assert from "node:assert/strict";
import { test } from "node:test";
import { ByteBuilder, bufferOf, rangeOf } from "#src/base/bytes.js";
import { hex } from "../support/bytes.js";

test("a builder keeps its contents however it grows", () => {
  const long = Buffer.alloc(100, "xyz");
  for (const capacity of [0, 1, 2, 3, 7, 256]) {
    const builder = new ByteBuilder(capacity);
    builder.int8(-1);
    builder.int16(0x0102);
    builder.int32(-2);
    builder.int64(2 ** 32 + 5);
    builder.append(hex("aabbcc"), 1, 2);
    builder.append(long, 3);
    const copy = builder.copy();
    builder.clear().int8(0);
    assert.deepEqual(copy, Buffer.concat([hex("ff 0102 fffffffe 0000000100000005 bb"), long.subarray(3)]));
  }
});

test("views respect where their source starts", () => {
  const inner = new Uint8Array([0, 1, 2, 3, 4]).subarray(1);
  assert.deepEqual(bufferOf(rangeOf(inner, 1, 3)), hex("0203"));
});
