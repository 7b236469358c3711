// Where reading goes on behind damage: at every real batch, and at none that a record holds as its value.
import assert from "node:assert/strict";
import { test } from "node:test";
import { encodeBatch } from "#src/index.js";
import { Context } from "#src/io/context.js";
import { SegmentReader } from "#src/log/reader/segment-reader.js";
import { message } from "../support/bytes.js";
import { seededRandom } from "../support/random.js";

const batch = (baseOffset, ...values) => encodeBatch({ baseOffset, records: values.map((value) => ({ value })) });
const plain = (baseOffset) => batch(baseOffset, "v".repeat(32));
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

function noise(seed, length) {
  const random = seededRandom(seed);
  return Buffer.alloc(length).map(() => random.below(256));
}

function read(bytes) {
  const seen = { positions: [], damage: [], bytesRead: 0 };
  const file = {
    size: () => bytes.length,
    read(target, start, length, position) {
      seen.bytesRead += length;
      return bytes.copy(target, start, position, position + length);
    },
    close() {},
  };
  const reader = new SegmentReader(new Context({ disk: { open: () => file } }), { path: "log", baseOffset: 0 });
  while (reader.next()) {
    if (reader.damage) seen.damage.push(reader.damage);
    else seen.positions.push(reader.batch.position);
  }
  reader.close();
  return seen;
}

/** Batches at offsets 10 and on, holding batches whose offsets would fit there too. */
const CARRIERS = {
  "as its value": batch(10, plain(10)),
  "with the next offset": batch(10, plain(11)),
  "in the middle of its value": batch(10, joined("before", plain(10), "and after it".repeat(9))),
  "at the end of its value": batch(10, joined("before", plain(10)), "next", "last"),
  "as a whole log": batch(10, joined(plain(10), plain(11), plain(12))),
  "in each record": batch(10, plain(10), plain(11), plain(12)),
  "twice over": batch(10, batch(10, plain(10))),
  "before headers": encodeBatch({
    baseOffset: 10,
    records: [{ value: plain(10), headers: [{ key: "copy", value: plain(10) }] }],
  }),
};

const endOffsetOf = (carrier) => 11 + carrier.readInt32BE(23);

for (const [name, carrier] of Object.entries(CARRIERS)) {
  const around = (damaged, ...rest) => joined(plain(9), damaged, ...rest);
  const after = plain(endOffsetOf(carrier));

  test(`a batch held ${name} is not taken for real, whichever byte has a flipped bit`, () => {
    for (let bit = 8 * 8; bit < 8 * carrier.length; bit += bit < 8 * 80 ? 1 : 7) {
      if (bit >> 3 >= 12 && bit >> 3 < 16) continue;
      const damaged = Buffer.from(carrier);
      damaged[bit >> 3] ^= 1 << (bit & 7);
      assert.deepEqual(read(around(damaged, after)).positions, [0, 100 + carrier.length], `bit ${bit}`);
      assert.deepEqual(read(around(damaged)).positions, [0], `bit ${bit} of the last batch`);
    }
  });

  test(`nor if all before a batch held ${name} is wiped out`, () => {
    for (let length = 17; length <= 90; length++) {
      for (const filler of [Buffer.alloc(length), noise(length, length)]) {
        const damaged = joined(filler, carrier.subarray(length));
        assert.deepEqual(read(around(damaged, after)).positions, [0, 100 + carrier.length], `${length} bytes`);
      }
    }
  });

  test(`nor wherever the file ends around a batch held ${name}`, () => {
    for (let length = 12; length < carrier.length - 3; length++) {
      // These very bytes come about if a broker appends behind a torn batch, where they must be kept.
      const start = carrier.indexOf(plain(10));
      if (start > 0 && length > start && (length - start) % 100 === 0) continue;
      const { positions, damage } = read(around(carrier.subarray(0, length)));
      assert.deepEqual([positions, damage.map(({ kind }) => kind)], [[0], ["torn"]], `${length} bytes`);
      assert.deepEqual(
        read(around(carrier.subarray(0, length), Buffer.alloc(999))).positions,
        [0],
        `${length}, padded`,
      );
    }
  });
}

test("a batch that a codec stored as it is stays inside its own", () => {
  for (const codec of ["gzip", "snappy", "lz4", "zstd"]) {
    const inner = batch(10, noise(1, 300));
    const value = joined(noise(2, 3000), inner, noise(3, 3000));
    const carrier = encodeBatch({ baseOffset: 10, codec, records: [{ value }] });
    const next = [0, 100 + carrier.length];
    assert.deepEqual(read(joined(plain(9), Buffer.from(carrier).fill(0x7f, 8, 12), plain(11))).positions, next);
    assert.deepEqual(read(joined(plain(9), Buffer.from(carrier).fill(0, 0, 200), plain(11))).positions, next);
    assert.deepEqual(read(joined(plain(9), carrier.subarray(0, -100))).positions, [0]);
  }
});

test("a batch with a wrong length or magic is known to be whole, and so is not torn", () => {
  const wholeOf = (bytes) => read(bytes).damage.map(({ kind, size, wholeMagic }) => [kind, size, wholeMagic]);
  assert.deepEqual(wholeOf(plain(0).fill(1, 9, 10)), [["bad-framing", 100, 2]]);
  assert.deepEqual(wholeOf(joined(plain(0).fill(0, 16, 17), plain(1))), [["bad-crc", 100, 2]]);
  assert.deepEqual(wholeOf(joined(plain(0).fill(9, 8, 17), Buffer.alloc(500)))[0], ["bad-framing", 100, 2]);
  const old = message(1, { offset: 0, value: plain(1) });
  assert.deepEqual(wholeOf(joined(Buffer.from(old).fill(1, 9, 10), plain(1))), [["bad-framing", old.length, 1]]);
});

test("what a broker appended behind a torn batch is real", () => {
  const stump = batch(1, "v".repeat(5000)).subarray(0, 80);
  assert.deepEqual(read(joined(plain(0), stump, plain(1), plain(2))).positions, [0, 180, 280]);
});

test("a lone batch between two damaged ones is real", () => {
  const ways = [
    (one) => one.fill(0),
    (one) => noise(7, one.length),
    (one) => one.fill(1, 11, 12),
    (one) => one.fill(9, 0, 30),
  ];
  for (const first of ways) {
    for (const second of ways) {
      const log = joined(plain(0), first(plain(1)), plain(2), second(plain(3)), plain(4));
      assert.deepEqual(read(log).positions, [0, 200, 400], `${first} ${second}`);
    }
  }
});

const COUNT = 12_000;
const lengthTo = (bytes, size) => {
  bytes.writeInt32BE(size - 12, 8);
  return bytes;
};

for (const [name, spoil] of Object.entries({
  "is past the end": (one) => lengthTo(one, 2 ** 31),
  "is half the file": (one) => lengthTo(one, 50 * COUNT + 1).fill(7, 80, 81),
  "leads to the file's end": (one, slot) => lengthTo(one, 100 * (COUNT - slot)),
})) {
  test(`reading stays linear if every other length ${name}`, () => {
    const log = Buffer.concat(
      Array.from({ length: COUNT }, (_, slot) => (slot % 2 ? plain(slot) : spoil(plain(slot), slot))),
    );
    const { positions, bytesRead } = read(log);
    assert.equal(positions.length, COUNT / 2);
    assert.ok(bytesRead < 100 * log.length, `${bytesRead / log.length} times the file`);
  });
}

test("bytes that only look like a record, ending inside a later batch, hide none", () => {
  // It would end five bytes into the second batch, where the epoch reads like a length.
  const lookalike = Buffer.from([0xde, 0x01, 0, 0, 0, 0x01, 0xd0, 0x01]);
  const second = encodeBatch({ baseOffset: 3, leaderEpoch: 1, records: [{ value: "v".repeat(32) }] });
  const log = joined(plain(0), Buffer.alloc(92, 0xff), lookalike, plain(2), second, plain(4));
  assert.deepEqual(read(log).positions, [0, 200, 300, 400]);
});
