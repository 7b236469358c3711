import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { ByteBuilder } from "#src/base/bytes.js";
import { formatTime } from "#src/base/human.js";
import { toInt64 } from "#src/base/int64.js";
import { toJson } from "#src/base/json.js";
import { ByteFields } from "#src/inspect/dump/byte-fields.js";
import { append, Literal, putInteger, putTime } from "#src/inspect/dump/byte-text.js";

const check = (arbitrary, assertion) => fc.assert(fc.property(arbitrary, assertion), { seed: 6, numRuns: 2000 });

function written(put, value) {
  const out = new ByteBuilder();
  out.length = put(out.view, 0, value);
  return out.borrow().toString();
}

const int64 = fc.tuple(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.bigInt(0n, 63n)).map(([n, by]) => toInt64(n >> by));

test("integers have all their digits", () => {
  const aroundPowers = Array.from({ length: 19 }, (_, i) => [-1n, 0n, 1n].map((d) => toInt64(10n ** BigInt(i) + d)));
  for (const value of aroundPowers.flat()) assert.equal(written(putInteger, value), String(value));
  check(int64, (value) => assert.equal(written(putInteger, value), String(value)));
});

test("times read as formatTime gives them", () => {
  const nearby = fc.integer({ min: 1_700_000_000_000, max: 1_700_200_000_000 });
  check(fc.oneof(int64, nearby), (value) => assert.equal(written(putTime, value), formatTime(value)));
});

test("a literal keeps any text", () => {
  check(fc.string({ unit: "binary" }), (text) => {
    const out = new ByteBuilder(1);
    append(out, new Literal(text));
    assert.equal(out.borrow().toString(), text);
  });
});

test("bytes are written as toJson writes them", () => {
  const character = fc.integer({ min: 0, max: 0x2100 }).map((code) => String.fromCharCode(code));
  const text = fc.array(fc.oneof(fc.string(), character, fc.string({ unit: "binary" }))).map((parts) => parts.join(""));
  const everyCharacter = String.fromCharCode(...Array.from({ length: 0xd800 }, (_, code) => code));
  const assertSame = (content) => {
    const bytes = Buffer.concat([Buffer.from([0xff]), Buffer.from(content), Buffer.from([0x80])]);
    const out = new ByteBuilder(1);
    const fields = new ByteFields(out, "utf8", true);
    fields.readFrom(bytes);
    fields.field(1, bytes.length - 2);
    assert.equal(out.borrow().toString(), toJson(bytes.subarray(1, -1)));
  };
  check(fc.oneof(text, fc.uint8Array()), assertSame);
  assertSame(everyCharacter);
  assertSame(Buffer.alloc(200_000, 0xfe));
});
