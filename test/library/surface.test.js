import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { surfaceFiles } from "../../scripts/surface/files.js";
import { libraryEntries } from "../../scripts/surface/library.js";

const library = libraryEntries();
const namesOf = (entries) => entries.map(({ name }) => name);

for (const [file, text] of surfaceFiles(library)) {
  test(`${path.basename(file.pathname)} is up to date (if the change is meant, run \`npm run surface\`)`, () => {
    assert.deepEqual(text.split("\n"), fs.readFileSync(file, "utf8").split("\n"));
  });
}

test("every export has a doc comment", () => {
  const exported = library.filter(({ isExported, isInCodec, isInText }) => isExported || isInCodec || isInText);
  assert.deepEqual(namesOf(exported.filter(({ isDocumented }) => !isDocumented)), []);
});

test("no export leads to an object of the machinery", () => {
  assert.deepEqual(namesOf(library.filter(({ text }) => /^(class|interface Disk\b)/.test(text))), ["KsegError"]);
});

test("the manual names every function", async () => {
  const manual = fs.readFileSync(new URL("../../docs/reference/library.md", import.meta.url), "utf8");
  const isNamed = (name) => new RegExp(`\`${name}[\`(]`).test(manual);
  assert.deepEqual(
    Object.keys({ ...(await import("kseg")), ...(await import("kseg/codec")), ...(await import("kseg/text")) }).filter(
      (name) => !isNamed(name),
    ),
    [],
  );
});
