// A file inside a package can change in any release, unless the package offers it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

const at = (name) => new URL(`../../${name}`, import.meta.url);
const read = (name) => fs.readFileSync(at(name), "utf8");
const { dependencies, optionalDependencies } = JSON.parse(read("package.json"));

/** Named in the package's manual or in its `exports`. */
const OFFERED = [
  ...["datapage", "dictionary", "unconvert"].map((name) => `hyparquet-writer/src/${name}.js`),
  "protobufjs/ext/descriptor.js",
  "zstd-napi/binding",
];

test("the source reaches into no package, except for the files listed here", () => {
  const packages = Object.keys({ ...dependencies, ...optionalDependencies });
  const found = fs
    .readdirSync(at("src"), { recursive: true })
    .filter((name) => name.endsWith(".ts"))
    .flatMap((name) => read(`src/${name}`).match(/(?<=")[\w@./-]+(?=")/g) ?? [])
    .filter((text) => packages.some((name) => text.startsWith(`${name}/`)));
  assert.deepEqual([...new Set(found)].sort(), OFFERED.toSorted());
});
