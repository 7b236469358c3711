// The WebAssembly loops, held against a library and against the ways that stand in for them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import lz4 from "lz4-napi";
import { loadKernel } from "#src/base/wasm.js";
import { ksegExits } from "../support/cli.js";
import { filesOf, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const KSEG = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
const kernelOf = (name) => loadKernel(name) ?? assert.fail(`${name}.wat is not built, or does not load`);

function decode(kernel, block, room) {
  kernel.input.set(block);
  const size = kernel.functions.decode(block.length, room);
  return size < 0 ? undefined : Buffer.from(kernel.output(size));
}

function decodeByLibrary(block, room) {
  const prefixed = Buffer.concat([Buffer.alloc(4), block]);
  prefixed.writeUInt32LE(room);
  try {
    return lz4.uncompressSync(prefixed);
  } catch {
    return undefined;
  }
}

/** Patterns of every short period, repeated to every short length, between bytes that do not compress. */
function compressible(random) {
  const noise = (length) => Buffer.from(Array.from({ length }, () => random.below(256)));
  const piece = () => [
    noise(random.below(40)),
    Buffer.alloc(random.below(random.chance(0.1) ? 700 : 70), noise(1 + random.below(40))),
  ];
  return Buffer.concat(Array.from({ length: 1 + random.below(8) }, piece).flat());
}

test("lz4: blocks decode as the library has them, whole, damaged, cut and with too little room", () => {
  const kernel = kernelOf("lz4-block");
  const random = seededRandom(1);
  for (let round = 0; round < 1500; round++) {
    const plain = compressible(random);
    const block = lz4.compressSync(plain).subarray(4);
    assert.deepEqual(decode(kernel, block, plain.length), plain);
    assert.equal(decode(kernel, block, plain.length - 1), undefined);
    const damaged = Buffer.from(block);
    damaged[random.below(block.length)] = random.chance(0.5) ? random.below(256) : 255 * random.below(2);
    for (const bad of [damaged, block.subarray(0, random.below(block.length))])
      assert.deepEqual(decode(kernel, bad, 2000), decodeByLibrary(bad, 2000), bad.toString("hex"));
  }
});

test("lz4: the largest blocks stay inside the kernel's memory", () => {
  const kernel = kernelOf("lz4-block");
  const room = 4 * 2 ** 20;
  const zeros = Buffer.alloc(room);
  assert.ok(zeros.equals(decode(kernel, lz4.compressSync(zeros).subarray(4), room)));
  const endlessMatch = Buffer.alloc(room, 255)
    .fill(Buffer.from([0x1f, 7, 1, 0]), 0, 4)
    .fill(0, room - 2);
  const shortMatches = Buffer.alloc(room, Buffer.from([0x1e, 7, 1, 0]));
  for (const block of [Buffer.alloc(room, 255), endlessMatch, shortMatches])
    assert.equal(decode(kernel, block, room), undefined);
});

test("text is copied, and quoted as in JSON, unless a byte of it needs more care", () => {
  const kernel = kernelOf("text");
  const quote = (bytes, following) => {
    kernel.input.fill(following, 0, 100).set(bytes, 3);
    const end = kernel.functions.quote(3, bytes.length, 5);
    return end < 0 ? undefined : Buffer.from(kernel.output(end)).toString("utf8", 5);
  };
  for (let byte = 0; byte < 256; byte++) {
    const text = Array.from({ length: byte % 41 }, (_, i) => ((byte >> (i % 8)) & 1 ? '"\\'[i % 2] : i % 10)).join("");
    assert.equal(quote(Buffer.from(text), byte), JSON.stringify(text));
    assert.equal(kernel.functions.copy(3, text.length, 0), 0);

    const bytes = Buffer.alloc(33, "a").fill(byte, byte % 33, (byte % 33) + 1);
    assert.equal(quote(bytes, 0x22) === undefined, byte < 0x20 || byte > 0x7e);
    assert.equal(kernel.functions.copy(3, bytes.length, 0) === 0, byte < 0x80);
    assert.ok(bytes.equals(kernel.output(bytes.length)));
  }
});

test("values of any length are shown whole, also where WebAssembly cannot run", async (t) => {
  const long = 'a "quoted" \\ text '.repeat(10_000);
  const lengths = [0, 64, 20_000, 20_000, 32 * 1024, 32 * 1024 + 1, 5, long.length, 7];
  const values = [...lengths.map((length) => long.slice(0, length)), '"'.repeat(32 * 1024), "é\tà", `${long}é`, "last"];
  const records = values.map((value) => ({ value }));
  const directory = writePartition(scratchDirectory(t), [
    [{ codec: "lz4", records }, ...records.map((one) => ({ records: [one] }))],
  ]);
  const valuesIn = {
    dump: (text) =>
      text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).value),
    "dump-log": (text) => Array.from(text.matchAll(/ payload: (.*)/g), ([, value]) => value),
  };
  for (const args of [
    ["dump", directory, "--records", "--json"],
    ["dump-log", "--print-data-log", "--files", filesOf(directory)[0]],
  ]) {
    const { stdout } = await ksegExits(0, args);
    assert.deepEqual(valuesIn[args[0]](stdout), [...values, ...values]);
    const options = { stdio: "pipe", encoding: "utf8", maxBuffer: 2 ** 24 };
    assert.ok(execFileSync(process.execPath, ["--jitless", KSEG, ...args], options) === stdout);
  }
});
