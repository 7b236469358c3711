// Installs happen in scratch directories, and what they give is run as its users run it.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { contractOf, jsonLines } from "../support/cli.js";
import { copyFixture, expectedRecords, manifest } from "../support/fixtures.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const FIXTURE = "kafka-4.4.0";

/** What `npm run` adds would point npm back at this checkout, and put its tools on the PATH. */
const USER_ENVIRONMENT = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config_)|npm_config_(\w+_)?prefix$|NODE_TEST_CONTEXT$)/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(path.delimiter)
    .filter((directory) => !/node_modules/.test(directory))
    .join(path.delimiter),
  npm_config_prefer_offline: "true",
};

/** Checks the exit code, and gives `{ stdout, stderr }`. `env` adds to a user's environment. */
export function run(program, args, { status = 0, env, cwd } = {}) {
  const options = { cwd, env: { ...USER_ENVIRONMENT, ...env }, encoding: "utf8", maxBuffer: 2 ** 30 };
  const result = spawnSync(program, args.map(String), options);
  assert.equal(result.status, status, `${program} ${args.join(" ")}\n${result.error ?? result.stderr + result.stdout}`);
  return result;
}

/** An environment in which `node` and `npm` are of this major version, from `KSEG_TEST_NODES` or the PATH. */
export function nodeEnvironment(major) {
  const directories = [process.env.KSEG_TEST_NODES ?? [], USER_ENVIRONMENT.PATH].flat().join(path.delimiter);
  const versionIn = (directory) => spawnSync(path.join(directory, "node"), ["-v"], { encoding: "utf8" }).stdout;
  const found = directories.split(path.delimiter).find((directory) => versionIn(directory)?.startsWith(`v${major}.`));
  assert.ok(found, `Node ${major} is missing: add its bin directory to KSEG_TEST_NODES, which is written like PATH`);
  return { PATH: [found, USER_ENVIRONMENT.PATH].join(path.delimiter) };
}

/** Serves zstd-napi's installer the binary that `npm ci` got, in place of a download or of 40 s of compiling. */
export function prebuiltZstd(directory) {
  const addon = path.join(ROOT, "node_modules/zstd-napi");
  const { version, binary } = JSON.parse(fs.readFileSync(path.join(addon, "package.json"), "utf8"));
  const name = `zstd-napi-v${version}-napi-v${binary.napi_versions[0]}-${process.platform}-${process.arch}.tar.gz`;
  run("tar", ["-czf", path.join(directory, name), "-C", addon, "build/Release/binding.node"]);
  return { npm_config_zstd_napi_local_prebuilds: directory };
}

export const readManifest = (name) => parse(fs.readFileSync(path.join(ROOT, `container/${name}.yaml`), "utf8"));

/** A repository that holds this working tree, with what is not yet committed. */
export function cloneWorkingTree(directory) {
  const names = run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT }).stdout;
  for (const name of names.split("\0").filter((name) => name && fs.existsSync(path.join(ROOT, name)))) {
    fs.cpSync(path.join(ROOT, name), path.join(directory, name));
  }
  const git = (...args) => run("git", ["-c", "user.name=kseg", "-c", "user.email=", ...args], { cwd: directory });
  git("init", "--quiet");
  git("add", "--all");
  git("commit", "--quiet", "--no-gpg-sign", "--message", "The working tree");
  return directory;
}

/** Compacts and recompresses real logs, and holds the outcome against Kafka's. It loads every native addon. */
export function runMainJob(t, program, env) {
  const [codec, compacted, partition] = ["zstd", "accounts-0", "orders-0"];
  const cwd = copyFixture(t, FIXTURE);
  const kseg = (...args) => run(program, args, { cwd, env }).stdout;
  const records = (name) => jsonLines(kseg("dump", name, "--records", "--json")).map(contractOf);

  kseg("compact", compacted, "--now", manifest(FIXTURE).now, "--execute");
  assert.deepEqual(records(compacted), expectedRecords(FIXTURE, compacted, 1));

  const before = records(partition);
  kseg("recompress", partition, "--codec", codec, "--execute");
  assert.equal(jsonLines(kseg("dump", partition, "--json"))[0].codec, codec);
  assert.deepEqual(records(partition), before);
  kseg("verify", compacted, partition, "--deep");
}
