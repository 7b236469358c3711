import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { MalformedError } from "#src/base/errors.js";
import { encodeBatch } from "#src/index.js";
import { Context } from "#src/io/context.js";
import { FileWindow } from "#src/io/file-window.js";
import { STOP } from "#src/log/damage.js";
import { batchesIn } from "#src/log/walk.js";
import { message, wrapper } from "../support/bytes.js";
import { scratchDirectory } from "../support/logs.js";

const batch = (baseOffset, value = "v".repeat(32)) => encodeBatch({ baseOffset, records: [{ value }] });
/** Three batches of 100 bytes. */
const three = () => Buffer.concat([0, 1, 2].map((offset) => batch(offset)));
const edited = (change, bytes = three()) => {
  change(bytes);
  return bytes;
};

function logOf(t, bytes) {
  const log = { path: path.join(scratchDirectory(t), "00000000000000000000.log"), baseOffset: 0 };
  fs.writeFileSync(log.path, bytes);
  return log;
}

/** Each intact batch as its last offset, and each damaged range as `kind position+size`. */
async function walk(log, options = {}, context = new Context()) {
  const seen = [];
  const onDamage = ({ kind, position, size }) => void seen.push(`${kind} ${position}+${size}`);
  const walk = batchesIn(context, log, options.policy ?? onDamage, { ignoresOrder: true });
  await walk.each(({ lastOffset }) => void seen.push(lastOffset));
  return seen;
}

const joined = (...parts) => Buffer.concat(parts);

for (const [name, bytes, expected] of [
  ["an empty file", joined(), []],
  [
    "mixed formats",
    joined(message(0, { offset: 0 }), wrapper(1, "lz4", [{ offset: 1 }, { offset: 2 }]), batch(3)),
    [0, 2, 3],
  ],
  ["a batch larger than a read", joined(batch(0), batch(1, Buffer.alloc(3 << 20)), batch(2)), [0, 1, 2]],
  ["a flipped bit", edited((log) => log.writeUInt8(0, 180)), [0, "bad-crc 100+100", 2]],
  [
    "two bad batches in a row",
    edited((log) => log.fill(0, 80, 81).fill(0, 180, 181)),
    ["bad-crc 0+100", "bad-crc 100+100", 2],
  ],
  ["a length past the end", edited((log) => log.writeInt32BE(2 ** 31 - 1, 108)), [0, "bad-framing 100+100", 2]],
  ["a length that is too short", edited((log) => log.writeInt32BE(60, 108)), [0, "bad-framing 100+100", 2]],
  ["a length that swallows the next batch", edited((log) => log.writeInt32BE(188, 8)), ["bad-framing 0+100", 1, 2]],
  ["a bad batch whose value is a batch", joined(batch(0, batch(1)).fill(9, 30, 31), batch(2)), ["bad-crc 0+170", 2]],
  ["a negative length", edited((log) => log.writeInt32BE(-1, 8)), ["bad-framing 0+100", 1, 2]],
  ["an unknown magic", edited((log) => log.writeUInt8(3, 116)), [0, "bad-framing 100+100", 2]],
  ["a negative offset", edited((log) => log.writeUInt8(0x80, 100)), [0, "bad-offsets 100+100", 2]],
  [
    "a raised offset before other damage",
    edited((log) => log.fill(1, 5, 6).fill(0xff, 108, 112)),
    [65536, "bad-framing 100+100", 2],
  ],
  ["a hole of zeros", edited((log) => log.fill(0, 100, 200)), [0, "bad-framing 100+100", 2]],
  ["a tail of zeros", joined(three(), Buffer.alloc(200_000)), [0, 1, 2, "zeros 300+200000"]],
  ["a cut inside a batch", three().subarray(0, 250), [0, 1, "torn 200+50"]],
  ["a cut inside a header", three().subarray(0, 210), [0, 1, "torn 200+10"]],
]) {
  test(`reading ${name}`, async (t) => assert.deepEqual(await walk(logOf(t, bytes)), expected));
}

test("one changed byte never costs more than its own batch", async (t) => {
  const log = logOf(t, "");
  for (let position = 100; position < 200; position++) {
    for (const bits of [0x01, 0x80]) {
      fs.writeFileSync(
        log.path,
        edited((bytes) => bytes.writeUInt8(bytes[position] ^ bits, position)),
      );
      const seen = await walk(log);
      assert.deepEqual([seen.length, seen[0], seen[2]], [3, 0, 2], `byte ${position}: ${seen}`);
    }
  }
});

test("damage is an error unless it is asked for, but zeros behind the active segment are none", async (t) => {
  const strict = { policy: "refuse" };
  const torn = logOf(t, three().subarray(0, 250));
  await assert.rejects(walk(torn, strict), { code: "damaged", file: torn.path, position: 200 });
  const padded = logOf(t, joined(three(), Buffer.alloc(50)));
  assert.deepEqual(await walk(padded, strict), [0, 1, 2]);
  await assert.rejects(walk({ ...padded, nextBaseOffset: 3 }, strict), { position: 300 });
});

test("a scan starts where it is told, stops when asked, and places its visitor's errors", async (t) => {
  const log = logOf(t, three());
  assert.equal((await batchesIn(new Context(), log, "refuse", { fromPosition: 100 }).each(() => STOP)).position, 200);
  const visit = ({ baseOffset }) => {
    if (baseOffset === 2) throw new MalformedError("no good");
  };
  await assert.rejects(batchesIn(new Context(), log, "refuse").each(visit), { file: log.path, position: 200 });
});

test("a real batch above the limit is refused, and a damaged length above it is only damage", async (t) => {
  const context = new Context({ maxBatchBytes: 120 });
  const refusal = { code: "limit-exceeded", position: 100, remedy: /`maxBatchBytes`/ };
  await assert.rejects(walk(logOf(t, joined(batch(0), batch(1, "v".repeat(99)))), {}, context), refusal);
  assert.deepEqual(
    await walk(
      logOf(
        t,
        edited((log) => log.writeInt32BE(150, 8)),
      ),
      {},
      context,
    ),
    ["bad-framing 0+100", 1, 2],
  );
});

test("a running broker may rename, extend or cut the segment", async (t) => {
  const renamed = logOf(t, three());
  fs.renameSync(renamed.path, `${renamed.path}.deleted`);
  assert.deepEqual(await walk(renamed), [0, 1, 2]);
  const grown = logOf(t, three());
  const append = () => fs.appendFileSync(grown.path, batch(3));
  assert.equal((await batchesIn(new Context(), grown, "refuse").each(append)).position, 300);
  const cut = logOf(t, joined(batch(0), batch(1, Buffer.alloc(100_000, 1))));
  const damage = [];
  await batchesIn(new Context(), cut, ({ kind }) => void damage.push(kind)).each(() =>
    fs.truncateSync(cut.path, 50_000),
  );
  assert.deepEqual(damage, ["torn"]);
});

test("a window shows any range in any order, over a disk that reads in scraps", () => {
  const contents = Buffer.alloc(2_500_000).map((_, i) => i % 251);
  const file = {
    size: () => contents.length,
    read: (target, start, length, position) =>
      contents.copy(target, start, position, position + Math.min(length, 5001)),
    close() {},
  };
  const steps = fc.tuple(fc.integer({ min: -20_000, max: 400_000 }), fc.oneof(fc.nat(20_000), fc.nat(1_500_000)));
  fc.assert(
    fc.property(fc.array(steps), (ranges) => {
      const window = new FileWindow(file);
      let position = 0;
      for (const [step, length] of ranges) {
        position = Math.max(position + step, 0);
        const start = window.cover(position, length);
        if (position + length > contents.length) assert.equal(start, -1);
        else
          assert.ok(
            window.bytes.subarray(start, start + length).equals(contents.subarray(position, position + length)),
          );
      }
      window.close();
    }),
    { seed: 1, numRuns: 100 },
  );
});
