// Lints one small file for each import that a layer may or may not make, by the project's own biome.json.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { test } from "node:test";
import { scratchDirectory } from "../support/logs.js";

const LAYERS = [
  "base",
  "codec",
  "io",
  "parallel",
  "log",
  "keys",
  "cluster",
  "rules",
  "inspect",
  "rewrite",
  "api",
  "cli",
];

const PURE = "../cluster/metadata-image.js";
const fileOf = (layer) => `../${layer}/x.js`;
const IMPORTS = [
  ...LAYERS.map(fileOf),
  "../index.js",
  "../codec/index.js",
  "../log/reader/x.js",
  PURE,
  "node:fs",
  "node:fs/promises",
  "commander",
];

function isAllowed(layer, wanted) {
  if (wanted.startsWith("node:fs")) return layer === "io";
  if (wanted === "commander") return layer === "cli";
  if (wanted === "../index.js") return layer === "cli" || layer === "api";
  if (wanted === "../codec/index.js") return layer === "cli" || layer === "api";
  const [, other] = wanted.split("/");
  if (layer === "cli") return other === "cli";
  if (wanted.includes("/reader/")) return layer === "log";
  if (layer === "rules") return ["base", "codec", "rules"].includes(other) || wanted === PURE;
  return LAYERS.indexOf(other) <= LAYERS.indexOf(layer);
}

test("the linter holds each layer to its imports", (t) => {
  const root = scratchDirectory(t);
  const config = JSON.parse(fs.readFileSync(new URL("../../biome.json", import.meta.url), "utf8"));
  fs.writeFileSync(path.join(root, "biome.json"), JSON.stringify({ ...config, $schema: undefined, vcs: undefined }));
  const cases = LAYERS.flatMap((layer) =>
    IMPORTS.map((wanted, slot) => ({ layer, wanted, file: `src/${layer}/case-${slot}.ts` })),
  );
  for (const { layer, wanted, file } of cases) {
    fs.mkdirSync(path.join(root, "src", layer), { recursive: true });
    fs.writeFileSync(path.join(root, file), `import { a } from "${wanted}";\nexport const b = a;\n`);
  }
  const biome = createRequire(import.meta.url).resolve("@biomejs/biome/bin/biome");
  const args = [biome, "lint", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = spawnSync(process.execPath, args, { cwd: root, encoding: "utf8" });
  const refused = stdout.split("\n").filter((line) => line.includes("noRestrictedImports"));
  const isRefused = (file) => refused.some((line) => line.includes(`${file},`));
  const wrong = cases.filter(({ layer, wanted, file }) => isRefused(file) === isAllowed(layer, wanted));
  assert.deepEqual(wrong, []);
});
