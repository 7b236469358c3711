import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { copyFixture, expectedRecords } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";
import { cloneWorkingTree, FIXTURE, nodeEnvironment, prebuiltZstd, ROOT, run, runMainJob } from "./support.js";

const NODES = Object.fromEntries([20, 22, 24].map((major) => [major, nodeEnvironment(major)]));

function installGlobally(t, source, env, flags = []) {
  const prefix = scratchDirectory(t);
  run("npm", ["install", "--global", "--prefix", prefix, ...flags, source], { cwd: prefix, env });
  return path.join(prefix, "bin/kseg");
}

function installInProject(t, source, env, flags = []) {
  const project = scratchDirectory(t);
  fs.writeFileSync(path.join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  run("npm", ["install", ...flags, source, "@types/node@20"], { cwd: project, env });
  // Without them kseg still works, only more slowly, so nothing else would notice.
  const kernels = (root) => fs.readdirSync(path.join(root, "dist/wasm"));
  assert.deepEqual(kernels(path.join(project, "node_modules/kseg")), kernels(ROOT));
  return { project, program: path.join(project, "node_modules/.bin/kseg") };
}

function compileAndRunConsumer(t, project, env) {
  fs.cpSync(new URL("consumer", import.meta.url), project, { recursive: true });
  run(path.join(ROOT, "node_modules/.bin/tsc"), [], { cwd: project });
  const partition = path.join(copyFixture(t, FIXTURE), "orders-0");
  const { stdout } = run("node", ["main.js", partition], { cwd: project, env });
  const records = expectedRecords(FIXTURE, "orders-0").length;
  assert.equal(stdout, `${records} records, 0 findings, done\n000000000000000500000003\n`);
}

test("the packed package", async (t) => {
  const scratch = scratchDirectory(t);
  const [{ filename, files }] = JSON.parse(
    run("npm", ["pack", "--json", "--pack-destination", scratch], { cwd: ROOT }).stdout,
  );
  const tarball = path.join(scratch, filename);
  const withZstd = { ...NODES[20], ...prebuiltZstd(scratch) };

  await t.test("holds the program and its manual, and no fixtures or tests", () => {
    const tops = new Set(files.map((file) => file.path.split("/")[0]));
    assert.deepEqual([...tops].sort(), [
      "LICENSE",
      "README.md",
      "bin",
      "container",
      "dist",
      "docs",
      "node_modules",
      "package.json",
    ]);
  });

  await t.test("installs globally, and runs on Node 20, 22 and 24", (t) => {
    const program = installGlobally(t, tarball, withZstd);
    for (const env of Object.values(NODES)) runMainJob(t, program, env);
  });

  await t.test("installs as a dependency, with types for a strict project and no way to its internals", (t) => {
    const { project, program } = installInProject(t, tarball, withZstd);
    runMainJob(t, program, NODES[20]);
    compileAndRunConsumer(t, project, NODES[20]);
    const { stderr } = run("node", ["--eval", 'import("kseg/dist/io/disk.js")'], { cwd: project, status: 1 });
    assert.match(stderr, /ERR_PACKAGE_PATH_NOT_EXPORTED/);
  });

  for (const major of [20, 22, 24]) {
    await t.test(`does everything on Node ${major} with install scripts off`, (t) => {
      runMainJob(t, installGlobally(t, tarball, NODES[major], ["--ignore-scripts"]), NODES[major]);
    });
  }

  await t.test("does everything on Node 20 when the zstd addon can be neither downloaded nor compiled", (t) => {
    const env = { ...NODES[20], npm_config_build_from_source: "zstd-napi", CC: "false", CXX: "false" };
    const program = installGlobally(t, tarball, env);
    assert.ok(!fs.existsSync(path.join(program, "../../lib/node_modules/kseg/node_modules/zstd-napi")));
    runMainJob(t, program, env);
  });
});

test("a git URL", async (t) => {
  const url = `git+${pathToFileURL(cloneWorkingTree(scratchDirectory(t)))}`;
  const env = { ...NODES[20], ...prebuiltZstd(scratchDirectory(t)) };

  await t.test("installs globally", (t) => {
    runMainJob(t, installGlobally(t, url, env), env);
  });

  await t.test("installs as a dependency", (t) => {
    const { project, program } = installInProject(t, url, env);
    runMainJob(t, program, env);
    compileAndRunConsumer(t, project, env);
  });
});
