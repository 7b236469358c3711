import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { kseg, ksegExits } from "../support/cli.js";
import { fixturePath } from "../support/fixtures.js";
import { filesOf, scratchDirectory } from "../support/logs.js";
import { REGISTRY_LOGS, registryPartition } from "../support/registry.js";

const segmentOf = (directory) => fs.readFileSync(filesOf(directory)[0]);
const payments = segmentOf(fixturePath("kafka-4.4.0", "logs", "payments-0"));
const inPieces = (bytes) =>
  Array.from({ length: Math.ceil(bytes.length / 100) }, (_, n) => bytes.subarray(100 * n, 100 * n + 100));

test("a segment on standard input gives what the same bytes give as a file, and leaves nothing behind", async (t) => {
  const file = path.join(scratchDirectory(t), "copy.log");
  const scratch = scratchDirectory(t);
  const damaged = Buffer.from(payments).fill(0xff, 300, 320);
  const cases = [
    [payments],
    [payments, "--control", "--json"],
    [payments, "--tail", 2, "--isolation", "read_committed"],
    [payments, "--latest"],
    [damaged, "--records"],
    [payments.subarray(0, -5), "--records"],
    [segmentOf(registryPartition("purchases")), "--schemas", REGISTRY_LOGS, "--where", "key.id>20"],
  ];
  for (const [bytes, ...flags] of cases) {
    fs.writeFileSync(file, bytes);
    const expected = await kseg(["dump", file, ...flags]);
    const piped = await kseg(["dump", "-", "--scratch", scratch, ...flags], { stdin: Readable.from(inPieces(bytes)) });
    assert.notEqual(piped.stdout, "");
    assert.deepEqual(
      [piped.status, piped.stdout],
      [expected.status, expected.stdout.replaceAll(file, "standard input")],
    );
  }
  assert.deepEqual(fs.readdirSync(scratch), []);
});

test("through a real pipe", () => {
  const program = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
  const input = segmentOf(registryPartition("plain"));
  const { status, stdout } = spawnSync(process.execPath, [program, "dump", "-", "--format", "%k,"], {
    input,
    encoding: "utf8",
  });
  assert.deepEqual([status, stdout], [0, "k0,k1,k2,k3,,"]);
});

test("input that is empty, a terminal, wanted twice or no segment is named as such", async () => {
  assert.match((await ksegExits(0, ["dump", "-"], { stdin: Readable.from([]) })).stderr, /was empty/);
  assert.match((await ksegExits(2, ["dump", "-"], { stdin: { isTTY: true } })).stderr, /is a terminal/);
  assert.match(
    (await ksegExits(2, ["dump", "-", "--keys-from", "-"], { stdin: Readable.from([]) })).stderr,
    /only once/,
  );
  assert.match(
    (await ksegExits(1, ["dump", "-"], { stdin: Readable.from(Buffer.from("cat: no such file".repeat(9))) })).stderr,
    /standard input: byte 0/,
  );
});
