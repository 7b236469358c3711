/** Small files that claim or expand to more than the whole memory of the process that reads them. */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { batchAround, compress, hex, int, littleEndian, message } from "../support/bytes.js";
import { scratchDirectory } from "../support/logs.js";

const KSEG = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
const MiB = 2 ** 20;
const MEMORY_CAP_MIB = 1024;
const BOMB_MIB = 1100;

function runCapped(command, ...args) {
  const script = `ulimit -d ${MEMORY_CAP_MIB * 1024}; exec "$@"`;
  const run = spawnSync("sh", ["-c", script, "sh", process.execPath, ...command, ...args], { encoding: "utf8" });
  return { status: run.status, output: run.stdout + run.stderr };
}

function dump(t, bytes, { sizeBytes = bytes.length, flags = [] } = {}) {
  const file = path.join(scratchDirectory(t), "00000000000000000000.log");
  fs.writeFileSync(file, bytes);
  fs.truncateSync(file, sizeBytes);
  return runCapped([KSEG, "dump", "--records", ...flags], file);
}

function assertEnds({ status, output }, expectedStatus, pattern) {
  assert.match(output, pattern);
  assert.equal(status, expectedStatus, output);
}

/** Repeats the part of a MiB of compressed zeros that lies between `head` and `tail` bytes of framing. */
function bomb(codec, head = 0, tail = 0) {
  const one = compress(codec, Buffer.alloc(MiB));
  const end = one.length - tail;
  return Buffer.concat([one.subarray(0, head), ...Array(BOMB_MIB).fill(one.subarray(head, end)), one.subarray(end)]);
}

const zstdRuns = () => hex("28b52ffd 00 38", "020010 00".repeat(8 * BOMB_MIB), "010000");
const PAST_LIMIT = /byte 0: .*limit of 268435456 bytes.*--max-decompressed-size/;

for (const [name, make] of Object.entries({
  "gzip, whose trailer claims 4 GiB": () =>
    batchAround(Buffer.concat([bomb("gzip").subarray(0, -4), int(4, -1)]), { codec: "gzip" }),
  "gzip in an old wrapper": () => message(1, { offset: 0, attributes: 1, value: bomb("gzip") }),
  snappy: () => batchAround(bomb("snappy", 16), { codec: "snappy" }),
  lz4: () => batchAround(bomb("lz4", 7, 4), { codec: "lz4" }),
  "zstd with no declared size": () => batchAround(zstdRuns(), { codec: "zstd" }),
})) {
  test(`a bomb is refused with the limit and its flag: ${name}`, (t) => assertEnds(dump(t, make()), 3, PAST_LIMIT));
}

test("a batch of 2 GiB is refused unread", (t) => {
  const header = Buffer.concat([int(8, 0), int(4, 2 ** 31 - 13), hex("00000000 02")]);
  assertEnds(dump(t, header, { sizeBytes: 2 ** 31 - 1 }), 3, /limit of 268435456.*--max-batch-size/);
});

test("the flag moves the limit", (t) => {
  const log = batchAround(compress("lz4", hex("0c 00 00 00 01 01 00")), { codec: "lz4" });
  assertEnds(dump(t, log, { flags: ["--max-decompressed-size", "6"] }), 3, /limit of 6 bytes/);
  assert.equal(dump(t, log, { flags: ["--max-decompressed-size", "7"] }).status, 0);
});

test("absurd lengths and counts are damage, and nothing is allocated for them", (t) => {
  const hugeZstd = Buffer.concat([hex("28b52ffd e0"), littleEndian(8, 2 ** 40), hex("090000 61")]);
  const claims = [
    [hex("0c 00 00 00 01 01 00"), { count: 2 ** 31 - 1 }],
    [hex("14 00 00 00 01 01 feffffff0f"), {}],
    [hex("14 00 00 00 01 feffffff0f 00"), {}],
    [hex("ffffffff0f 00 61"), { codec: "snappy" }],
    [hex("04224d18 604082 ffffff7f 00 00000000"), { codec: "lz4" }],
    [hugeZstd, { codec: "zstd" }],
  ];
  for (const [payload, fields] of claims)
    assert.equal(dump(t, batchAround(payload, fields)).status, 1, payload.toString("hex"));
});

test("the cap is real", { skip: process.platform !== "linux" }, () => {
  assert.notEqual(runCapped(["-e", `Buffer.alloc(${BOMB_MIB * MiB}, 1)`]).status, 0);
});
