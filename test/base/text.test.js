import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { invariant, KsegError, locate, MalformedError, usageError } from "#src/base/errors.js";
import { formatBytes, formatCount, formatDuration, formatTime, plural } from "#src/base/human.js";
import { printable, shellPath, shellWord } from "#src/base/shell.js";

test("quantities read as people say them", () => {
  const sizes = [0, 1023, 1024, -1536, 2 ** 20 - 1, 5 * 2 ** 30, 2 ** 60];
  assert.deepEqual(sizes.map(formatBytes), [
    "0 B",
    "1023 B",
    "1.0 KiB",
    "-1.5 KiB",
    "1.0 MiB",
    "5.0 GiB",
    "1024.0 PiB",
  ]);
  assert.deepEqual([999, 1000, -1234567].map(formatCount), ["999", "1,000", "-1,234,567"]);
  assert.deepEqual(
    [plural(1, "key"), plural(0, "key"), plural(2000, "batch", "batches")],
    ["1 key", "0 keys", "2,000 batches"],
  );
  assert.deepEqual([0, 999, 90_000, -3_600_000, 604_800_000].map(formatDuration), [
    "0ms",
    "999ms",
    "1.5m",
    "-1h",
    "7d",
  ]);
  assert.deepEqual([0, -1, 2n ** 63n - 1n].map(formatTime), ["1970-01-01T00:00:00.000Z", "-1", "9223372036854775807"]);
});

test("nothing that steers a terminal is printable", () => {
  assert.equal(printable("é\x1b[2J\n\x7f\x9b\u202e日"), "é\\u001b[2J\\n\\u007f\\u009b\\u202e日");
});

test("a shell reads each word back as it was", () => {
  const words = [
    "a-0/b.log",
    "",
    "two words",
    "it's",
    "$(false)`false`",
    "a=b",
    "~",
    "*",
    "!x",
    "\\",
    "'\n\\\x1b\u202eé",
  ];
  const line = words.map(shellWord).join(" ");
  assert.equal(printable(line), line);
  assert.deepEqual(execFileSync("bash", ["-c", `printf '%s\\0' ${line}`], { encoding: "utf8" }).split("\0"), [
    ...words,
    "",
  ]);
  assert.deepEqual(["orders-0", "-rf"].map(shellPath), ["orders-0", "./-rf"]);
});

test("an error gains its place once, and keeps its kind", () => {
  const placed = locate(new MalformedError("bad", { position: 3 }), "a.log");
  assert.ok(placed instanceof MalformedError);
  assert.match(placed.message, /^a\.log: byte 3: bad; run `kseg verify`/);
  assert.equal(locate(placed, "b.log", 9), placed);
  const usage = locate(usageError({ code: "c", problem: "p" }), "a.log", 0);
  assert.deepEqual(
    [usage.kind, JSON.stringify(usage)],
    ["usage", '{"code":"c","problem":"p","file":"a.log","position":0}'],
  );
});

test("a bug is never passed off as bad input", () => {
  const bug = new TypeError("x");
  assert.equal(locate(bug, "a.log"), bug);
  assert.throws(
    () => invariant(false, "x"),
    (error) => !(error instanceof KsegError),
  );
});
