import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { checkErasure } from "#src/index.js";
import { changeWithBackup } from "../support/backups.js";
import { ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture } from "../support/fixtures.js";
import { filesOf, flipBit, recordsOf, treeOf } from "../support/logs.js";

const KEY = ["--topic", "accounts", "--key", "key-3"];
const NOBODY = { topics: ["accounts"], keys: ["nobody"] };
const SUFFIX = "0123456789abcdef0123456789abcdef";

test("it finds records in every kind of place, and passes only once all are gone", async (t) => {
  const { logs, backup } = await changeWithBackup(t, "compact", "--topic", "accounts");
  const directory = path.join(logs, "accounts-0");
  for (const state of ["delete", "future", "stray"])
    fs.cpSync(directory, `${directory}.${SUFFIX}-${state}`, { recursive: true });
  const [original] = filesOf(path.join(backup, "accounts-0"));
  const copies = ["deleted", "cleaned", "bak"].map((ending) => `${filesOf(directory)[0]}.${ending}`);
  fs.mkdirSync(`${directory}.old`);
  copies.push(`${directory}.old/first`);
  for (const copy of copies) fs.copyFileSync(original, copy);

  const trees = [treeOf(logs), treeOf(backup)];
  const found = await ksegJson(["erase", logs, backup, ...KEY, "--check"], 1);
  assert.deepEqual([treeOf(logs), treeOf(backup)], trees);
  assert.deepEqual(found.searchedFor, { topics: ["accounts"], keys: ["key-3"], keyCount: 1 });
  const matchesIn = ({ files }) => files.reduce((sum, { matches }) => sum + matches, 0);
  assert.deepEqual(
    found.places.map((place) => [place.kind, matchesIn(place)]),
    Object.entries({ partition: 7, delete: 1, future: 1, stray: 1, backup: 6, other: 2 }),
  );
  assert.deepEqual([found.matches, found.unreadable, found.isClean], [18, [], false]);

  await ksegExits(0, ["erase", logs, backup, ...KEY, "--execute"]);
  const { stdout } = await ksegExits(1, ["erase", logs, backup, ...KEY, "--check"]);
  assert.deepEqual(stdout.match(/\S+(?=: 2 records, at offsets 12, 17)/g), copies.slice(2));
  for (const copy of copies.slice(2)) fs.rmSync(copy);
  const clean = await ksegJson(["erase", logs, backup, ...KEY, "--check"]);
  const read = clean.places[0].files.reduce((sum, { records }) => sum + records, 0);
  assert.deepEqual([clean.isClean, read], [true, recordsOf(directory).length]);
});

for (const [what, harm, code] of [
  ["a damaged batch", (directory) => flipBit(filesOf(directory)[0], 80), "damaged"],
  ["a torn end", (directory) => fs.truncateSync(filesOf(directory).at(-1), 70), "damaged"],
  ["a file that is no log", (directory) => fs.writeFileSync(`${directory}/old.tgz`, "x".repeat(99)), "damaged"],
  ["a link to nothing", (directory) => fs.symlinkSync("gone", `${directory}/moved`), "not-found"],
  ["tiered storage", (directory) => fs.writeFileSync(`${directory}/1.tierstate`, ""), "tiered"],
]) {
  test(`${what} fails the check, though nothing matches`, async (t) => {
    const logs = copyFixture(t, "kafka-4.4.0");
    harm(path.join(logs, "accounts-0"));
    const { isClean, matches, unreadable } = await checkErasure(logs, NOBODY);
    assert.deepEqual([isClean, matches, unreadable.map((problem) => problem.code)], [false, 0, [code]]);
  });
}

test("a renamed copy in a backup's directory is searched", async (t) => {
  const { backup } = await changeWithBackup(t, "compact", "--topic", "accounts");
  fs.cpSync(path.join(backup, "accounts-0"), path.join(backup, "copy"), { recursive: true });
  await ksegExits(0, ["erase", backup, ...KEY, "--execute"]);
  const { matches, unreadable } = await ksegJson(["erase", backup, ...KEY, "--check"], 1);
  assert.deepEqual([matches, unreadable], [6, []]);
});

test("a disk that is not mounted fails the check", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const brokerConfig = path.join(logs, "../two-disks.properties");
  fs.writeFileSync(brokerConfig, `log.dirs=${logs},${logs}2\n`);
  const { unreadable } = await checkErasure(logs, { ...NOBODY, brokerConfig });
  assert.deepEqual(
    unreadable.map(({ file }) => file),
    [`${logs}2`],
  );
});

test("erasing a tiered topic in a log directory is refused, not skipped", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  fs.writeFileSync(path.join(logs, "accounts-0", "1.tierstate"), "");
  const [{ outcome, reason }] = (await ksegJson(["erase", logs, ...KEY, "--execute"], 3)).partitions;
  assert.deepEqual([outcome, reason.code], ["refused", "tiered"]);
});
