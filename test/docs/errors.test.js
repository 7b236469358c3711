import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

const read = (name) => fs.readFileSync(new URL(`../../${name}`, import.meta.url), "utf8");
const captured = (text, pattern) => Array.from(text.matchAll(pattern), ([, first]) => first);

const CODES = captured(read("src/base/error-codes.ts"), /"(.+)"/g);
const ROWS = Array.from(
  read("docs/reference/errors.md").matchAll(/^\| `(.+?)` +\| (.+?) +\|/gm),
  ([, ...cells]) => cells,
);
const SOURCE = fs
  .readdirSync(new URL("../../src", import.meta.url), { recursive: true })
  .filter((name) => name.endsWith(".ts") && !name.endsWith("error-codes.ts"))
  .map((name) => read(`src/${name}`))
  .join("\n");

test("docs/reference/errors.md has one row for each error code", () => {
  assert.deepEqual(ROWS.map(([code]) => code).sort(), CODES.toSorted());
});

test("each error code is in use", () => {
  assert.deepEqual(
    CODES.filter((code) => !SOURCE.includes(`"${code}"`)),
    [],
  );
});

test("docs/reference/errors.md gives the exit code of each kind of error that has the code", () => {
  const exits = new Map(ROWS);
  for (const [makers, exit] of [
    [/usageError\(\{\s*code: "(.+?)"/g, /2/],
    [/(?:refusal|NotApplicable)\(\{\s*code: "(.+?)"/g, /3/],
  ]) {
    const codes = captured(SOURCE, makers);
    assert.ok(codes.length > 10);
    for (const code of codes) assert.match(exits.get(code) ?? "", exit, code);
  }
});
