import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { scratchDirectory } from "../support/logs.js";
import { ROOT, run, runMainJob } from "./support.js";

test("the bundle", async (t) => {
  const scratch = scratchDirectory(t);
  const archive = run(process.execPath, [path.join(ROOT, "scripts/bundle.js"), scratch]).stdout.trim();
  const home = path.join(scratch, "any where");
  fs.mkdirSync(home);
  run("tar", ["-xzf", archive, "--strip-components=1", "-C", home]);
  const emptyPath = { PATH: scratchDirectory(t) };

  await t.test("runs where it is unpacked, with nothing on the PATH", (t) => {
    runMainJob(t, path.join(home, "kseg"), emptyPath);
  });

  await t.test("runs through a chain of links, found on the PATH", (t) => {
    fs.mkdirSync(path.join(scratch, "bin"));
    fs.symlinkSync("../any where/kseg", path.join(scratch, "bin/relative"));
    const elsewhere = scratchDirectory(t);
    fs.symlinkSync(path.join(scratch, "bin/relative"), path.join(elsewhere, "kseg"));
    runMainJob(t, "kseg", { PATH: elsewhere });
  });

  await t.test("holds the licences, and nothing of development or of this machine", () => {
    assert.match(fs.readFileSync(path.join(home, "node/LICENSE"), "utf8"), /^Node\.js is licensed/);
    for (const name of ["LICENSE", "node_modules/zstd-napi/deps/zstd/LICENSE"]) {
      assert.ok(fs.existsSync(path.join(home, "lib", name)), name);
    }
    const entries = run("tar", ["-tvzf", archive]).stdout.trim().split("\n");
    const isAmiss = (entry) => /^l|\/lib\/(test|fixtures)\/|\/node_modules\/(typescript|@biomejs)\/|\.o$/.test(entry);
    assert.deepEqual(entries.filter(isAmiss), []);
  });
});
