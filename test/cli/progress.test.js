import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ProgressBar } from "#src/cli/progress-bar.js";
import { compact, retain, stats, verify } from "#src/index.js";
import { ksegExits } from "../support/cli.js";
import { aged, NOW } from "../support/dated-logs.js";
import { copyFixture } from "../support/fixtures.js";
import { filesOf, scratchDirectory, writePartition } from "../support/logs.js";

const MiB = 2 ** 20;
const CLEAR = "\r\x1b[K";

/** `at` reports progress at a time in milliseconds, and gives the line that this drew, if any. */
function screen(columns = 80) {
  let nowMs = 0;
  const written = [];
  const bar = new ProgressBar({ columns, write: (bytes) => written.push(bytes.toString()) }, () => nowMs);
  const at = (timeMs, phase, doneMiB, totalMiB, partitions) => {
    nowMs = timeMs;
    bar.update({ phase, doneBytes: doneMiB * MiB, totalBytes: totalMiB * MiB, partitions });
    return written.pop()?.replace(CLEAR, "");
  };
  return { bar, written, at };
}

test("the bar appears late, with rate and time left, and clears only what it drew", () => {
  const { bar, written, at } = screen();
  assert.equal(at(0, "orders-0: checking", 0, 400), undefined);
  assert.equal(at(400, "orders-0: checking", 20, 400), undefined);
  bar.clear();
  assert.deepEqual(written, []);
  assert.equal(at(2000, "orders-0: checking", 100, 400), "orders-0: checking [###---------] 25% 50.0 MiB/s, 6s left");
  assert.equal(at(2010, "orders-0: checking", 101, 400), undefined);
  at(3000, "orders-0: checking", 0, 400);
  assert.match(at(4000, "orders-0: checking", 200, 400), / 50% 200.0 MiB\/s, 1s left$/);
  assert.match(at(5000, "orders-0: checking", 400, 400), / 100%, finishing$/);
  bar.clear();
  assert.deepEqual(written, [CLEAR]);
});

test("many partitions are counted, and one that takes long gets the bar to itself", () => {
  const { at } = screen();
  at(0, "ranking", 0, 0, { done: 0, total: 5000 });
  at(9000, "writing", 0, 0, { done: 0, total: 5000 });
  const partitions = { done: 1250, total: 5000 };
  const counted = "writing 1,250 of 5,000 partitions [###---------] 25% 125/s, 30s left";
  assert.equal(at(19_000, "big-0: checking", 0, 100, partitions), counted);
  assert.match(at(19_500, "big-0: checking", 5, 100, partitions), /^writing 1,250 of/);
  assert.equal(
    at(24_000, "big-0: checking", 50, 100, partitions),
    "(1251/5000) big-0: checking [######------] 50% 10.0 MiB/s, 5s left",
  );
});

test("the line never wraps, and a name cannot steer the terminal", () => {
  for (const columns of [20, 60, 80]) {
    const line = screen(columns).at(1000, `${"long".repeat(60)}\x1b[2J-0: checking`, 1, 2);
    assert.equal(line.length, columns - 1);
    assert.ok(!line.includes("\x1b"));
  }
});

test("only a terminal gets a bar, and --quiet takes it away", async (t) => {
  const directory = writePartition(path.join(scratchDirectory(t), "orders-0"), aged(30, 20, 10, 0));
  let nowMs = 0;
  t.mock.method(performance, "now", () => (nowMs += 1000));
  const term = process.env.TERM;
  t.after(() => Object.assign(process.env, { TERM: term ?? "" }));
  process.env.TERM = "xterm";
  const shown = async (days, isTerminal, ...flags) => {
    const request = ["retain", directory, "--retention-ms", `${days}d`, "--now", NOW, "--execute", ...flags];
    return (await ksegExits(0, request, { isTerminal })).stderr;
  };
  assert.equal(await shown(25, false), "");
  assert.equal(await shown(15, true, "--quiet"), "");
  const drawn = await shown(5, true);
  assert.match(drawn, /orders-0: writing \[#+\] 100%/);
  assert.ok(drawn.endsWith(CLEAR));
});

test("work on a log directory counts its partitions, and merging is a phase of its own", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const total = (await stats(logs)).partitions.length;
  const phases = new Set();
  for (const operation of [stats, verify, retain, compact]) {
    const counts = new Set();
    const onProgress = ({ phase, partitions }) => {
      phases.add(phase);
      if (partitions) counts.add(`${partitions.done}/${partitions.total}`);
    };
    await operation(logs, { onProgress, execute: true });
    assert.deepEqual(
      [...counts],
      Array.from({ length: total }, (_, done) => `${done}/${total}`),
    );
  }
  // Small partitions are changed while the count moves on, so only one on its own shows its phases.
  const alone = path.join(copyFixture(t, "kafka-4.4.0"), "accounts-0");
  await compact(alone, { onProgress: ({ phase }) => phases.add(phase), execute: true });
  assert.ok(phases.has("accounts-0: merging"));
});

test("verify measures a log directory as a whole, since it checks several partitions at once", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const totals = new Map();
  const onProgress = ({ phase, totalBytes }) => totalBytes > 0 && totals.set(phase, totalBytes);
  const { sizeBytes } = await verify(logs, { onProgress });
  assert.deepEqual([...totals], [[`${logs}: verifying`, sizeBytes]]);
});

/** A clock that only sleeping moves. */
function sleepClock(t) {
  const clock = { nowMs: 0 };
  t.mock.method(performance, "now", () => clock.nowMs);
  t.mock.method(globalThis, "setTimeout", (resume, delayMs) => {
    clock.nowMs += delayMs;
    resume();
  });
  return clock;
}

test("--throttle holds all through a segment, for reading and writing together", async (t) => {
  const batches = Array.from({ length: 160 }, (_, n) => ({
    records: [{ key: `k${n % 159}`, value: "v".repeat(1e5) }],
  }));
  const directory = writePartition(path.join(scratchDirectory(t), "orders-0"), [batches, []]);
  const clock = sleepClock(t);
  let [movedBytes, mostAheadBytes] = [0, 0];
  for (const method of ["readSync", "writeSync"]) {
    const original = fs[method];
    t.mock.method(fs, method, (...args) => {
      const bytes = original(...args);
      movedBytes += bytes;
      mostAheadBytes = Math.max(mostAheadBytes, movedBytes - (MiB * clock.nowMs) / 1000);
      return bytes;
    });
  }
  await ksegExits(0, ["compact", directory, "--execute", "--throttle", "1MiB"]);
  assert.ok(movedBytes > 60 * MiB);
  assert.ok(mostAheadBytes < 8 * MiB, `it got ${mostAheadBytes} bytes ahead`);
});

test("--throttle counts what is copied to a backup", async (t) => {
  const root = scratchDirectory(t);
  const directory = writePartition(path.join(root, "orders-0"), aged(30, 20, 0));
  // A segment with no offset index is copied rather than linked.
  for (const file of filesOf(directory, ".index")) fs.rmSync(file);
  const segmentBytes = fs.statSync(filesOf(directory)[0]).size;
  const clock = sleepClock(t);
  await ksegExits(0, [
    ...["retain", directory, "--retention-bytes", segmentBytes, "--execute"],
    ...["--backup", path.join(root, "backup"), "--throttle", segmentBytes],
  ]);
  assert.equal(filesOf(directory).length, 1);
  assert.ok(clock.nowMs >= 4000, `two segments were read and written in ${clock.nowMs} ms, at one a second`);
});
