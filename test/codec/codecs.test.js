import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { deflateSync, gunzipSync, gzipSync } from "node:zlib";
import { xxh32 } from "@node-rs/xxhash";
import fc from "fast-check";

import { compressFrameSync, decompressFrameSync } from "lz4-napi";
import { ByteBuilder } from "#src/base/bytes.js";
import { CODECS } from "#src/codec/compression/codecs.js";
import { compress, decompress, hex, littleEndian } from "../support/bytes.js";

import { seededRandom } from "../support/random.js";

const DAMAGED = { code: "damaged" };
const text = (codec, stored, options) => decompress(codec, stored, options).toString();

/** An alphabet of 1 shrinks to almost nothing, and one of 256 not at all. */
function noise(seed, size, alphabet) {
  const random = seededRandom(seed);
  return Buffer.alloc(size).map(() => random.below(alphabet));
}

for (const codec of ["gzip", "snappy", "lz4", "zstd"]) {
  test(`${codec} gives back what it was given, around every block size, in buffers that are reused`, () => {
    const sizes = fc.oneof(fc.nat(300), fc.constantFrom(0, 32767, 32768, 32769, 65535, 65536, 65537, 131072, 300_000));
    const output = new ByteBuilder();
    const scratch = new ByteBuilder();
    fc.assert(
      fc.property(fc.nat(), sizes, fc.constantFrom(1, 4, 256), (seed, size, alphabet) => {
        const plain = noise(seed, size + 1, alphabet).subarray(1);
        output.clear().int8(0);
        CODECS[codec].compress(plain, output, 2);
        assert.ok(plain.equals(CODECS[codec].decompress(output.borrow().subarray(1), scratch, 2, Math.max(size, 1))));
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  test(`${codec} refuses one byte past the limit`, () => {
    for (const size of [10, 200_000]) {
      const stored = compress(codec, Buffer.alloc(size));
      const expected = { code: "limit-exceeded", remedy: /`maxDecompressedBytes`/ };
      assert.throws(() => decompress(codec, stored, { limitBytes: size - 1 }), expected);
    }
  });

  test(`${codec} notices a stream that is cut anywhere`, () => {
    const stored = compress(codec, noise(1, 200, 4));
    for (let size = 1; size < stored.length; size++) {
      // Snappy has no end mark, so its bare header is a whole stream.
      if (codec === "snappy" && size === 16) continue;
      assert.throws(() => decompress(codec, stored.subarray(0, size)), DAMAGED, `${size} bytes`);
    }
  });
}

test("levels reach the libraries", () => {
  const plain = noise(1, 50_000, 4);
  for (const codec of ["gzip", "zstd"]) {
    const { min, max } = CODECS[codec].levels;
    const [fast, small] = [min, max].map((level) => compress(codec, plain, 2, level));
    assert.ok(small.length < fast.length, codec);
    for (const stored of [fast, small]) assert.deepEqual(decompress(codec, stored), plain);
  }
});

test("zstd: each negative level is faster, and so larger, than the one above it", () => {
  const plain = fs.readFileSync(new URL(import.meta.url));
  const sizes = [3, -1, -2, -5, -131072].map((level) => compress("zstd", plain, 2, level).length);
  assert.ok(
    sizes.every((size, slot) => slot === 0 || size > sizes[slot - 1]),
    String(sizes),
  );
});

test("gzip: one member is written, several are read, and bare zlib is not", () => {
  assert.equal(gunzipSync(compress("gzip", Buffer.from("abc"))).toString(), "abc");
  assert.equal(text("gzip", Buffer.concat([gzipSync("a".repeat(5000)), gzipSync("b")])), `${"a".repeat(5000)}b`);
  assert.throws(() => text("gzip", deflateSync(noise(1, 100, 256))), DAMAGED);
  assert.throws(() => text("gzip", gzipSync("abc").fill(0xff, 19)), DAMAGED);
});

const XERIAL = "82534e4150505900 00000001 00000001";
const SNAPPY_ABC = "03 08 616263";

test("snappy: Java's framing is written", () => {
  assert.deepEqual(compress("snappy", Buffer.from("abc")), hex(XERIAL, "00000005", SNAPPY_ABC));
});

test("snappy: a raw block, several chunks and a repeated header are read", () => {
  assert.equal(text("snappy", hex(SNAPPY_ABC)), "abc");
  assert.equal(text("snappy", hex(XERIAL, "00000005", SNAPPY_ABC, XERIAL, "00000005", SNAPPY_ABC)), "abcabc");
  assert.equal(text("snappy", hex(XERIAL, "00000001 00", "00000005", SNAPPY_ABC)), "abc");
});

test("snappy: other framing and absurd sizes are damage", () => {
  for (const stored of [
    "",
    "ff060000 734e61507059",
    "ffffffff0f 00 61",
    "ffffffffff",
    `${XERIAL} ffffffff 00`,
    "04 08 616263",
  ]) {
    assert.throws(() => text("snappy", hex(stored)), DAMAGED, stored);
  }
});

const STORED_ABC = "03000080 616263";
const END_MARK = "00000000";

function lz4Frame(descriptor, ...body) {
  const checksum = (xxh32(hex(descriptor)) >> 8) & 0xff;
  return Buffer.concat([hex("04224d18", descriptor), littleEndian(1, checksum), hex(...body)]);
}

test("lz4: Kafka's header is written, with the old checksum for magic 0", () => {
  assert.deepEqual(compress("lz4", Buffer.from("abc")), hex("04224d18 60 40 82", STORED_ABC, END_MARK));
  const old = compress("lz4", Buffer.from("abc"), 0);
  assert.deepEqual(old, hex("04224d18 60 40 1a", STORED_ABC, END_MARK));
  assert.equal(text("lz4", old, { magic: 0 }), "abc");
  assert.throws(() => text("lz4", old, { magic: 1 }), { problem: /header fails its checksum/ });
});

test("lz4: frames agree with the library's own, at its larger block sizes too", () => {
  for (const size of [1000, 100_000, 400_000]) {
    const plain = noise(size, size, 4);
    assert.ok(decompressFrameSync(compress("lz4", plain)).equals(plain));
    assert.ok(decompress("lz4", compressFrameSync(plain)).equals(plain));
  }
});

test("lz4: the options that Kafka allows are read", () => {
  const blockChecksum = littleEndian(4, xxh32("abc")).toString("hex");
  for (const frame of [
    lz4Frame("70 40", STORED_ABC, blockChecksum, END_MARK),
    lz4Frame("68 70 0300000000000000", STORED_ABC, END_MARK),
    lz4Frame("64 40", STORED_ABC, END_MARK, "deadbeef"),
    lz4Frame("60 40", "04000000 30616263", END_MARK, "04224d18 604082", STORED_ABC, END_MARK),
  ]) {
    assert.equal(text("lz4", frame), "abc", frame.toString("hex"));
  }
});

test("lz4: what Kafka refuses is refused", () => {
  for (const [frame, problem] of [
    [lz4Frame("40 40", STORED_ABC, END_MARK), /linked blocks/],
    [lz4Frame("61 40", STORED_ABC, END_MARK), /Kafka does not read/],
    [lz4Frame("a0 40", STORED_ABC, END_MARK), /Kafka does not read/],
    [lz4Frame("60 30", STORED_ABC, END_MARK), /Kafka does not read/],
    [lz4Frame("70 40", STORED_ABC, "00000000", END_MARK), /block fails its checksum/],
    [lz4Frame("60 40", "01000100", END_MARK), /too large/],
    [lz4Frame("60 40", "03000000 0f0100", END_MARK), /does not decode/],
    [hex("02214c18 604082", STORED_ABC, END_MARK), /signature/],
  ]) {
    assert.throws(() => text("lz4", frame), { ...DAMAGED, problem });
  }
});

const ZSTD_ABC = "28b52ffd 20 03 190000 616263";
const ZSTD_UNSIZED_RUN = "28b52ffd 00 00 230000 7a";

test("zstd: frames are read with or without a size, several in a row, and around a skippable one", () => {
  assert.deepEqual(compress("zstd", Buffer.from("abc")), hex(ZSTD_ABC));
  assert.equal(text("zstd", hex(ZSTD_UNSIZED_RUN)), "zzzz");
  assert.equal(text("zstd", hex(ZSTD_ABC, ZSTD_UNSIZED_RUN, ZSTD_ABC)), "abczzzzabc");
  assert.equal(text("zstd", hex("502a4d18 02000000 ffff", ZSTD_ABC)), "abc");
});

test("zstd: a wrong size, junk, and use in an old format are damage", () => {
  for (const stored of ["28b52ffd 20 04 190000 616263", `${ZSTD_ABC} 00`, "28b52ffd 20 03 1f0000 616263"]) {
    assert.throws(() => text("zstd", hex(stored)), DAMAGED, stored);
  }
  assert.throws(() => text("zstd", hex(ZSTD_ABC), { magic: 1 }), { problem: /does not exist in message format v1/ });
});
