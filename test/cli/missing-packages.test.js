// A package that cannot be loaded must never pass for damage, since a repair would then drop good records.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { nodeDisk } from "#src/io/node-disk.js";
import { copyFixture } from "../support/fixtures.js";
import { scratchDirectory, treeOf } from "../support/logs.js";

const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

function ksegWithout(packages, args) {
  const start = ["--require", beside("../support/without-packages.cjs"), beside("../../bin/kseg.js")];
  return spawnSync(process.execPath, [...start, ...args], { encoding: "utf8", env: { KSEG_TEST_WITHOUT: packages } });
}

for (const packages of ["@node-rs/crc32", "lz4-napi|snappy", "fs-native-extensions|koffi"]) {
  test(`without ${packages}, commands say so and change nothing`, (t) => {
    const logs = copyFixture(t, "kafka-4.4.0");
    const partition = path.join(logs, "orders-0");
    const before = treeOf(partition);
    const backup = path.join(scratchDirectory(t), "backup");
    const writes = [
      ["recompress", partition, "--codec", "gzip", "--execute"],
      ["repair", partition, "--salvage", "--backup", backup, "--execute"],
    ];
    const reads = packages.includes("koffi")
      ? []
      : [
          ["verify", partition, "--deep"],
          ["dump", partition, "--records"],
        ];
    for (const args of [...reads, ...writes]) {
      const { status, stdout, stderr } = ksegWithout(packages, args);
      assert.match(
        (stdout + stderr).replace(/\s+/g, " "),
        new RegExp(`cannot load its package (${packages})`),
        args[0],
      );
      assert.equal(status, 3, `${args[0]}\n${stdout}${stderr}`);
    }
    assert.deepEqual(treeOf(partition), before);
  });
}

test("the lock works without its usual package, as on Alpine", { skip: process.platform !== "linux" }, (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const args = ["recompress", path.join(logs, "orders-0"), "--codec", "gzip", "--execute"];
  const lock = path.join(logs, ".lock");
  nodeDisk.create(lock, nodeDisk.stat(logs)).close();
  const held = nodeDisk.tryLock(lock, "shared");
  assert.match(ksegWithout("fs-native-extensions", args).stderr, /holds the lock/);
  held.release();
  assert.equal(ksegWithout("fs-native-extensions", args).status, 0);
});
