import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { nodeDisk } from "#src/io/node-disk.js";
import { definitions, EARLIER, examplesOf, Stage } from "../support/examples.js";
import { copyFixture } from "../support/fixtures.js";
import { batchesOf, recordsOf, scratchDirectory, treeOf } from "../support/logs.js";
import { emulate, insideRoot, makeBundle, makeMuslRoot, markAsAlpine, unpack } from "./hosts.js";
import { FIXTURE, ROOT, readManifest, run, runMainJob } from "./support.js";

const LOCK_JAVA = fileURLToPath(new URL("Lock.java", import.meta.url));

/** One example from each command's help, which writes if any does. */
async function runEveryCommand(t, program) {
  for (const name of (await definitions()).commands.map((command) => command.name())) {
    await t.test(name, async (t) => {
      const examples = await examplesOf([name]);
      const example = examples.find((line) => /--execute|--output/.test(line)) ?? examples[0];
      const stage = new Stage(t);
      if (EARLIER[name]) await stage.run(EARLIER[name]);
      const { status, stdout, stderr } = spawnSync(program, stage.argumentsOf(example), { encoding: "utf8" });
      // The program has the real clock, by which the fixture's open transaction is hanging.
      assert.ok(status === 0 || (status === 1 && name === "transactions"), `${example}\n${stderr}${stdout}`);
    });
  }
}

async function checkLock(t, program) {
  const logs = copyFixture(t, FIXTURE);
  const lock = path.join(logs, ".lock");
  const write = ["recompress", path.join(logs, "orders-0"), "--codec", "none"];

  const jvm = spawn("java", [LOCK_JAVA, lock]);
  t.after(() => jvm.kill());
  assert.match(String(await once(jvm.stdout, "data")), /^locked/);
  const before = treeOf(logs);
  for (const destination of [["--execute"], ["--output", `${logs}-copy`]]) {
    assert.match(run(program, [...write, ...destination], { status: 3 }).stderr, /holds the lock/);
  }
  assert.deepEqual(treeOf(logs), before);
  jvm.stdin.end();
  await once(jvm, "exit");

  const job = spawn(program, [...write, "--throttle", "1KiB", "--execute"], { stdio: "ignore" });
  t.after(() => job.kill("SIGKILL"));
  while (!nodeDisk.lockHolder(lock)) {
    assert.equal(job.exitCode, null, "kseg ended before it was seen to hold the lock");
    await setTimeout(5);
  }
  job.kill("SIGSTOP");
  assert.equal(run("java", [LOCK_JAVA, lock]).stdout, "refused\n");
  job.kill("SIGKILL");
  await once(job, "exit");
  assert.equal(run("java", [LOCK_JAVA, lock]).stdout, "locked\n");
}

/** The partition starts with a batch of each codec. */
async function checkCodecs(t, program) {
  const original = path.join(copyFixture(t, FIXTURE), "orders-0");
  const copy = path.join(copyFixture(t, FIXTURE), "orders-0");
  for (const codec of ["gzip", "snappy", "lz4", "zstd", "none"]) {
    run(program, ["recompress", copy, "--codec", codec, "--execute"]);
    assert.deepEqual([...new Set(batchesOf(copy).map((batch) => batch.codec))], [codec]);
    assert.deepEqual(recordsOf(copy), recordsOf(original));
  }
}

async function checkNativeParts(t, program) {
  await t.test("reads and writes every codec", (t) => checkCodecs(t, program));
  await t.test("and a JVM keep each other out", (t) => checkLock(t, program));
}

async function checkHost(t, program) {
  await t.test("runs every command", (t) => runEveryCommand(t, program));
  await checkNativeParts(t, program);
}

/** Builds the image on a base that is made here, and runs the init container's command in it. */
function checkImage(t, archive) {
  const scratch = scratchDirectory(t);
  const storage = ["--storage-driver=vfs", `--root=${scratch}/storage`, `--runroot=${scratch}/run`];
  const env = { BUILDAH_ISOLATION: "chroot" };
  const buildah = (...args) => run("buildah", [...storage, ...args], { env }).stdout.trim();
  const base = buildah("from", "scratch");
  buildah("add", base, makeMuslRoot(path.join(scratch, "root")), "/");
  buildah("config", "--env=PATH=/bin", base);
  buildah("commit", "--rm", base, "localhost/base");
  const recipe = ["--file", path.join(ROOT, "container/Containerfile"), "--build-arg=BASE=localhost/base"];
  buildah("build", "--pull-never", ...recipe, "--tag=localhost/kseg", path.dirname(archive));
  const container = buildah("from", "--pull-never", "localhost/kseg");

  const [{ command, env: variables, volumeMounts }] = readManifest("init-container").spec.template.spec.initContainers;
  const start = (volume) => {
    run("chown", ["-R", "1000:1000", volume]);
    const flags = variables.map(({ name, value }) => `--env=${name}=${value}`);
    return buildah("run", ...flags, `--volume=${volume}:${volumeMounts[0].mountPath}`, container, "--", ...command);
  };
  assert.equal(start(scratchDirectory(t)), "");
  assert.deepEqual(
    JSON.parse(start(copyFixture(t, FIXTURE))).partitions.map(({ outcome }) => outcome),
    ["done"],
  );
}

test("the bundle for arm64, under emulation", async (t) => {
  const scratch = scratchDirectory(t);
  const program = unpack(makeBundle(scratch, "arm64"), path.join(scratch, "home"));
  // Emulation is slow, and the two hosts differ only in which native parts are loaded.
  await t.test("on glibc", (t) => checkNativeParts(t, emulate(program, scratchDirectory(t))));
  await t.test("on what looks like musl", (t) => checkHost(t, emulate(program, markAsAlpine(scratchDirectory(t)))));
});

test("the bundle for x64", async (t) => {
  const scratch = scratchDirectory(t);
  const archive = makeBundle(scratchDirectory(t), "x64");
  const home = path.join(scratch, "any: where");
  const program = unpack(archive, home);
  const emptyPath = { PATH: scratchDirectory(t) };

  await t.test("on glibc", (t) => checkHost(t, program));
  await t.test("on musl", (t) => checkHost(t, insideRoot(makeMuslRoot(path.join(scratch, "root")), program)));
  await t.test("makes an image, in which the init container compacts a volume", (t) => checkImage(t, archive));

  await t.test("runs where it is unpacked, with nothing on the PATH", (t) => {
    runMainJob(t, program, emptyPath);
  });

  await t.test("runs through a chain of links, found on the PATH", (t) => {
    fs.mkdirSync(path.join(scratch, "bin"));
    fs.symlinkSync("../any: where/kseg", path.join(scratch, "bin/relative"));
    const elsewhere = scratchDirectory(t);
    fs.symlinkSync(path.join(scratch, "bin/relative"), path.join(elsewhere, "kseg"));
    runMainJob(t, "kseg", { PATH: elsewhere });
  });

  await t.test("holds the licences, and nothing of development or of this machine", () => {
    assert.match(fs.readFileSync(path.join(home, "node/LICENSE"), "utf8"), /^Node\.js is licensed/);
    for (const name of ["LICENSE", "node_modules/zstd-napi/deps/zstd/LICENSE", "../node/lib/licences/libc6"]) {
      assert.ok(fs.existsSync(path.join(home, "lib", name)), name);
    }
    const entries = run("tar", ["-tvzf", archive]).stdout.trim().split("\n");
    const isAmiss = (entry) => /^l|\/lib\/(test|fixtures)\/|\/node_modules\/(typescript|@biomejs)\/|\.o$/.test(entry);
    assert.deepEqual(entries.filter(isAmiss), []);
  });
});
