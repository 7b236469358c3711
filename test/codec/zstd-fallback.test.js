import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

const FALLBACKS = {
  "whatever this Node offers": [],
  WebAssembly: ["--import", "data:text/javascript,import zlib from 'node:zlib'; delete zlib.zstdCompressSync"],
};

for (const [name, flags] of Object.entries(FALLBACKS)) {
  test(`without the addon, zstd passes the same tests with ${name}`, () => {
    const preload = ["--require", beside("../support/without-packages.cjs"), ...flags];
    const args = [...preload, "--test-reporter=tap", "--test-name-pattern=zstd|levels", beside("codecs.test.js")];
    const env = { KSEG_TEST_WITHOUT: "zstd-napi" };
    const { status, stdout } = spawnSync(process.execPath, args, { encoding: "utf8", env });
    assert.equal(status, 0, stdout);
    assert.match(stdout, /^# pass [1-9]/m);
  });
}
