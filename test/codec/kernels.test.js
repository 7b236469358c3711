// The WebAssembly loops, held against a library and against the ways that stand in for them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import lz4 from "lz4-napi";
import { lazyKernel } from "#src/base/wasm.js";
import { ksegExits } from "../support/cli.js";
import { scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";

const KSEG = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
const kernelOf = (name) => lazyKernel(name)() ?? assert.fail(`${name}.wat is not built, or does not load`);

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

test("quoting agrees with JSON, and leaves alone what is not printable ASCII", () => {
  const kernel = kernelOf("quote");
  const quote = (bytes) => {
    kernel.input.set(bytes);
    const size = kernel.functions.escape(bytes.length);
    return size < 0 ? undefined : `"${Buffer.from(kernel.output(size))}"`;
  };
  for (let set = 0; set < 256; set++) {
    const text = Array.from({ length: 16 + (set % 17) }, (_, i) => ((set >> (i % 8)) & 1 ? '"\\'[i % 2] : i % 10)).join(
      "",
    );
    assert.equal(quote(Buffer.from(text)), JSON.stringify(text));
    assert.equal(
      quote(Buffer.alloc(33, "a").fill(set, set % 33, (set % 33) + 1)) === undefined,
      set < 0x20 || set > 0x7e,
    );
  }
  assert.equal(quote(Buffer.alloc(16 * 1024, '"')), JSON.stringify('"'.repeat(16 * 1024)));
});

test("dump shows the same where WebAssembly cannot run", async (t) => {
  const long = 'a "quoted" \\ text '.repeat(5000);
  const values = [long.slice(0, 64), long, `${long}é\n${long}`];
  const directory = writePartition(scratchDirectory(t), [
    values.map((value) => ({ codec: "lz4", records: [{ value }] })),
  ]);
  const args = ["dump", directory, "--records", "--json"];
  const { stdout } = await ksegExits(0, args);
  assert.deepEqual(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).value),
    values,
  );
  assert.equal(
    execFileSync(process.execPath, ["--jitless", KSEG, ...args], { stdio: "pipe", encoding: "utf8" }),
    stdout,
  );
});
