import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { dumpJson, ksegExits } from "../support/cli.js";
import { recordsOf, scratchDirectory, writePartition } from "../support/logs.js";

const KEYS = ["a", "é", Buffer.from([0, 255]), '"quoted"', " padded", "", null, "a", "other"];

function setUp(t, keys = KEYS) {
  const root = scratchDirectory(t);
  const records = keys.map((key) => ({ key, value: "v", timestamp: 1n }));
  const file = path.join(root, "keys.txt");
  const save = (contents) => {
    fs.writeFileSync(file, contents);
    return file;
  };
  return { partition: writePartition(path.join(root, "t-0"), [[{ records }]]), save };
}

const offsetsFound = async (...args) => (await dumpJson(args)).map(({ offset }) => offset);

test("a file of keys is read however it was saved", async (t) => {
  const { partition, save } = setUp(t);
  for (const text of ["a\né\nhex:00ff\n", "\ufeffa\r\né\r\nbase64:AP8=", "\na\r\r  \ré\rhex:00FF\ra\r\r"])
    assert.deepEqual(await offsetsFound(partition, "--keys-from", save(text)), [0, 1, 2, 7], JSON.stringify(text));
  const literal = save('text:"quoted"\ntext: padded\ntext:\n');
  assert.deepEqual(await offsetsFound(partition, "--keys-from", literal, "--key", "other"), [3, 4, 5, 8]);
});

test("a line that could mean two keys is refused by its number, and nothing is erased", async (t) => {
  const { partition, save } = setUp(t);
  for (const [contents, message] of [
    ["a\nother \n", /line 2.*ends with a space/],
    ['a\n\n"other"\n', /line 3.*in quotes/],
    ["a\t1\n", /line 1.*several columns/],
    ["a,\nother\n", /line 1.*separator/],
    ["HEX:00ff\n", /line 1.*capital/],
    ["a\nhex:0\n", /line 2.*not valid hex/],
    [Buffer.from("a\n", "utf16le"), /line 1.*invisible/],
    [Buffer.from("é\n", "latin1"), /not UTF-8/],
    ["\n\n", /holds no key/],
  ]) {
    const { stderr } = await ksegExits(2, ["erase", partition, "--keys-from", save(contents), "--execute"]);
    assert.match(stderr, message);
    assert.match(stderr, /keys\.txt/);
  }
  assert.match((await ksegExits(2, ["dump", partition, "--keys-from", `${partition}/no`])).stderr, /does not exist/);
  assert.equal(recordsOf(partition).length, KEYS.length);
});

test("thousands of keys from standard input erase exactly their records", (t) => {
  const keys = Array.from({ length: 6000 }, (_, slot) => `customer-${slot}`);
  const { partition } = setUp(t, keys);
  const input = keys.filter((_, slot) => slot % 3 > 0).join("\n");
  const bin = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
  execFileSync(process.execPath, [bin, "erase", partition, "--keys-from", "-", "--execute", "--quiet"], { input });
  assert.deepEqual(
    recordsOf(partition).map(({ offset }) => offset),
    Array.from({ length: 2000 }, (_, slot) => 3 * slot),
  );
});
