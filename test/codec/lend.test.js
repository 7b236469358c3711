import assert from "node:assert/strict";
import { test } from "node:test";
import { ByteBuilder } from "#src/base/bytes.js";
import { CODECS } from "#src/codec/compression/codecs.js";
import { decodeBatches, encodeBatch } from "#src/index.js";

test("snappy: a result is freed some time after the next one for its scratch, and no other is", () => {
  const plain = Buffer.alloc(20_000, "abc");
  const compressed = new ByteBuilder();
  CODECS.snappy.compress(plain, compressed, 2);
  const decompress = (scratch) => CODECS.snappy.decompress(compressed.borrow(), scratch, 2, 2 ** 20);
  const untouched = decompress(new ByteBuilder());
  const scratch = new ByteBuilder();
  const results = Array.from({ length: 40 }, () => decompress(scratch));
  assert.equal(results[0].length, 0);
  assert.ok(plain.equals(results.at(-1)) && plain.equals(untouched));
});

for (const codec of ["lz4", "snappy"]) {
  test(`${codec}: the library's records outlive the blocks that they came from`, () => {
    const values = Array.from({ length: 60 }, (_, i) => `${i},`.repeat(i % 9 ? 5000 : 50_000));
    const log = Buffer.concat(
      values.map((value, baseOffset) => encodeBatch({ baseOffset, codec, records: [{ value }] })),
    );
    assert.deepEqual(
      decodeBatches(log).map(({ records }) => Buffer.from(records[0].value).toString()),
      values,
    );
  });
}
