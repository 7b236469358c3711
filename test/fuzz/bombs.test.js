/** Small files that claim or expand to more than the whole memory of the process that reads them. */
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { batchAround, compress, hex, int, littleEndian, message } from "../support/bytes.js";
import { kseg } from "../support/cli.js";
import { scratchDirectory } from "../support/logs.js";
import { COMMANDS } from "./invocations.js";

const KSEG = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
const MiB = 2 ** 20;
const MEMORY_CAP_MIB = 1024;
const BOMB_MIB = 1100;

function runCapped(command, ...args) {
  const script = `ulimit -d ${MEMORY_CAP_MIB * 1024}; exec "$@"`;
  const run = spawnSync("sh", ["-c", script, "sh", process.execPath, ...command, ...args], { encoding: "utf8" });
  return { status: run.status, output: run.stdout + run.stderr };
}

function logOf(t, bytes) {
  const file = path.join(scratchDirectory(t), "00000000000000000000.log");
  fs.writeFileSync(file, bytes);
  return file;
}

function dump(t, bytes, { sizeBytes = bytes.length, flags = [] } = {}) {
  const file = logOf(t, bytes);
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

test("a record of twenty million empty headers is not turned into objects", (t) => {
  // A length of 40,000,009, no key or value, and a count of 20,000,000.
  const record = Buffer.concat([hex("92e89226 00 00 00 01 01 80b48913"), Buffer.alloc(40_000_000)]);
  const file = logOf(t, batchAround(compress("zstd", record), { codec: "zstd" }));
  assertEnds(runCapped([KSEG, "lookup", "--offset", "0"], file), 3, PAST_LIMIT);
});

for (const command of COMMANDS) {
  test(`${command.name} keeps to the limit that it is given, and names its flag`, async (t) => {
    // Whoever decompresses this all the same finds a record that makes no sense.
    const log = batchAround(compress("gzip", Buffer.alloc(2000)), { codec: "gzip", baseOffset: 5 });
    for (const flags of [...command.flagSets, ...command.switches.map((flag) => [flag])]) {
      const file = logOf(t, log);
      fs.writeFileSync(file.replace("0.log", "6.log"), "");
      const [target] = command.targets({ file, partition: path.dirname(file) });
      const line = command.line(target, [...flags, "--max-decompressed-size", 1000]);
      const { status, stdout, stderr } = await kseg(line);
      const story = `kseg ${line.join(" ")}\n${stdout}${stderr}`;
      assert.notEqual(status, 70, story);
      assert.doesNotMatch(stdout + stderr, /do not add up/, story);
      if (/limit\s+of/.test(stdout + stderr)) assert.match(stdout + stderr, /--max-decompressed-size/, story);
    }
  });
}

test("the cap is real", { skip: process.platform !== "linux" }, () => {
  assert.notEqual(runCapped(["-e", `Buffer.alloc(${BOMB_MIB * MiB}, 1)`]).status, 0);
});
