// Makes one archive for this platform: kseg, its dependencies as they are installed here, and the Node that runs this.
// Usage: npm run bundle [-- DIRECTORY]
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const readJson = (name) => JSON.parse(fs.readFileSync(path.join(ROOT, name), "utf8"));

// Links are followed by hand, because not every readlink has -f.
const LAUNCHER = `#!/bin/sh
self=$0
while :; do
  case $self in */*) home=\${self%/*} ;; *) home=. ;; esac
  [ -L "$self" ] || break
  self=$(command -p readlink "$self") || exit 3
  case $self in /*) ;; *) self=$home/$self ;; esac
done
home=$(CDPATH='' cd -P -- "$home" && pwd) || exit 3
exec "$home/node/node" "$home/lib/bin/kseg.js" "$@"
`;

/** What compiling zstd-napi needs or leaves, and other platforms' binaries. */
function isSurplus(file) {
  const [, platform] = /\/prebuilds\/([^/]+)/.exec(file) ?? [];
  if (platform) return platform !== `${process.platform}-${process.arch}`;
  return /\/zstd-napi\/(build|deps|src)\/./.test(file) && !/\/(Release(\/binding\.node)?|zstd(\/LICENSE)?)$/.test(file);
}

function fail(message) {
  console.error(`bundle: ${message}`);
  process.exit(1);
}

function requirePortableNode() {
  const { variables } = process.config;
  if (Object.keys(variables).some((name) => name.startsWith("node_shared") && String(variables[name]) === "true")) {
    fail(`${process.execPath} needs libraries of this machine; run this with one of the Node project's own builds`);
  }
}

function findNodeLicence() {
  const prefix = path.resolve(fs.realpathSync(process.execPath), "../..");
  const places = ["LICENSE", "share/doc/nodejs/LICENSE", "share/doc/nodejs/copyright", "share/licenses/nodejs/LICENSE"];
  const isNodes = (file) => fs.existsSync(file) && fs.readFileSync(file, "utf8").startsWith("Node.js is licensed");
  return (
    places.map((place) => path.join(prefix, place)).find(isNodes) ??
    fail(`Node's licence must go with it; put it at ${path.join(prefix, "LICENSE")}`)
  );
}

function copyPackage(target) {
  const copy = (name, filter) =>
    fs.cpSync(path.join(ROOT, name), path.join(target, name), { recursive: true, dereference: true, filter });
  for (const name of [...readJson("package.json").files, "package.json", "README.md", "LICENSE"]) copy(name);
  for (const [name, { dev }] of Object.entries(readJson("package-lock.json").packages)) {
    if (name === "" || dev || !fs.existsSync(path.join(ROOT, name))) continue;
    copy(name, (file) => !isSurplus(`/${path.relative(ROOT, file)}`));
  }
}

/** Where the archive goes there is no compiler, so a codec that is missing must be found out here. */
function requireZstd(home) {
  const script = `import { encodeBatch } from "kseg/codec";
    encodeBatch({ baseOffset: 0, codec: "zstd", records: [{}] });`;
  try {
    execFileSync("../node/node", ["--input-type=module", "--eval", script], {
      cwd: path.join(home, "lib"),
      stdio: "pipe",
    });
  } catch (error) {
    fail(`it would have no zstd; run \`npm ci\` with install scripts on, or use Node 22.15 or later\n${error.stderr}`);
  }
}

requirePortableNode();
const licence = findNodeLicence();
const name = `kseg-${readJson("package.json").version}-${process.platform}-${process.arch}`;
const archive = path.resolve(process.argv[2] ?? ".", `${name}.tgz`);
const stage = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-bundle-"));
process.once("exit", () => fs.rmSync(stage, { recursive: true }));

const home = path.join(stage, name);
copyPackage(path.join(home, "lib"));
fs.cpSync(process.execPath, path.join(home, "node/node"), { dereference: true });
fs.cpSync(licence, path.join(home, "node/LICENSE"), { dereference: true });
fs.writeFileSync(path.join(home, "kseg"), LAUNCHER, { mode: 0o755 });
requireZstd(home);

// It is unpacked by root and run by the broker's user, and must belong to no account of this machine.
execFileSync("chmod", ["-R", "a+rX,go-w", home]);
fs.mkdirSync(path.dirname(archive), { recursive: true });
execFileSync("tar", ["--owner=0", "--group=0", "--numeric-owner", "-czf", archive, "-C", stage, name]);
console.log(archive);
