import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { nodeDisk } from "#src/io/node-disk.js";
import { scratchDirectory } from "../support/logs.js";

test("free space is counted in fragments where the block size is another, as on virtiofs", (t) => {
  const directory = scratchDirectory(t);
  const real = fs.statfsSync(directory);
  t.mock.method(fs, "statfsSync", () => ({ ...real, type: 0x65735546, bsize: 2 ** 20, bfree: 12, bavail: 10 }));
  assert.equal(nodeDisk.freeBytes(directory), 10 * real.bsize);
});
