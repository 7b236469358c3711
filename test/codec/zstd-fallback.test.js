import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import zlib from "node:zlib";

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

function codecTestsWithoutAddon(pattern) {
  const flags = [
    "--require",
    beside("without-zstd-addon.cjs"),
    "--test-reporter=tap",
    `--test-name-pattern=${pattern}`,
  ];
  return spawnSync(process.execPath, [...flags, beside("codecs.test.js")], { encoding: "utf8", env: {} });
}

test("without the addon, zstd is Node's own, or else a refusal that says how to get it", () => {
  const { status, stdout } = codecTestsWithoutAddon("zstd|levels");
  if (zlib.zstdCompressSync) {
    assert.equal(status, 0, stdout);
    assert.match(stdout, /^# pass [1-9]/m);
  } else {
    assert.match(stdout, /code: 'zstd-unavailable'/);
    assert.match(stdout, /use Node 22\.15 or later, or run `npm rebuild zstd-napi .*`/);
  }
});

test("the other codecs do not need the addon", () => {
  const { status, stdout } = codecTestsWithoutAddon("^(gzip|snappy|lz4):");
  assert.equal(status, 0, stdout);
  assert.match(stdout, /^# pass [1-9]/m);
});
