// Makes one archive that runs on any Linux of one processor type: kseg, its dependencies, Node, and the C library that Node
// needs. Bringing that library along is what lets the same archive run on glibc of any age and on musl.
// Usage: npm run bundle [-- DIRECTORY] [--node FILE] [--libraries DIRECTORY]
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const readJson = (name) => JSON.parse(fs.readFileSync(path.join(ROOT, name), "utf8"));

/** By the loader that a program names. Debian's packages for cross-compiling put their libraries under the triplet. */
const TARGETS = {
  "ld-linux-x86-64.so.2": { arch: "x64", triplet: "x86_64-linux-gnu" },
  "ld-linux-aarch64.so.1": { arch: "arm64", triplet: "aarch64-linux-gnu" },
};
const C_RUNTIME = /^(lib(c|m|dl|rt|util|pthread|atomic|gcc_s|stdc\+\+)|ld-linux-[\w-]+)\.so\.\d+$/;
const ZSTD_ADDON = "node_modules/zstd-napi/build/Release/binding.node";

// Links are followed by hand, because not every readlink has -f. A library that the host preloads fits only its own C library.
const launcher = (loader) => `#!/bin/sh
self=$0
while :; do
  case $self in */*) home=\${self%/*} ;; *) home=. ;; esac
  [ -L "$self" ] || break
  self=$(command -p readlink "$self") || exit 3
  case $self in /*) ;; *) self=$home/$self ;; esac
done
home=$(CDPATH='' cd -P -- "$home" && pwd) || exit 3
unset LD_PRELOAD
exec "$home/node/lib/${loader}" --library-path '$ORIGIN/lib' "$home/node/node" "$home/lib/bin/kseg.js" "$@"
`;

function fail(message) {
  console.error(`bundle: ${message}`);
  process.exit(1);
}

function readElf(file) {
  const { stdout, error } = spawnSync("readelf", ["-ldW", file], { encoding: "utf8", env: { PATH: process.env.PATH } });
  if (error) fail("it needs readelf, from the package binutils");
  return {
    loader: /program interpreter: (.+)\]/.exec(stdout)?.[1],
    needed: Array.from(stdout.matchAll(/\(NEEDED\).*\[(.+)\]/g), ([, name]) => name),
  };
}

function describeNode(node, libraries) {
  const { loader = "", needed } = readElf(node);
  const target = TARGETS[path.basename(loader)];
  if (!target || !needed.every((name) => C_RUNTIME.test(name))) {
    fail(`${node} is not one of the Node project's own builds for Linux on x64 or arm64; name one with --node`);
  }
  const own = target.arch === process.arch && fs.existsSync(loader) && path.dirname(fs.realpathSync(loader));
  const directories = libraries ? [libraries] : own ? [own, `/usr${own}`] : [`/usr/${target.triplet}/lib`];
  return { arch: target.arch, loader: path.basename(loader), directories };
}

function findNodeLicence(node) {
  const prefix = path.resolve(node, "../..");
  const places = ["LICENSE", "share/doc/nodejs/LICENSE", "share/doc/nodejs/copyright", "share/licenses/nodejs/LICENSE"];
  const isNodes = (file) => fs.existsSync(file) && fs.readFileSync(file, "utf8").startsWith("Node.js is licensed");
  return (
    places.map((place) => path.join(prefix, place)).find(isNodes) ??
    fail(`Node's licence must be included; put it at ${path.join(prefix, "LICENSE")}`)
  );
}

const copy = (from, to) => fs.cpSync(from, to, { recursive: true, dereference: true });
const remove = (file) => fs.rmSync(file, { recursive: true, force: true });

function installPackage(lib, arch) {
  for (const name of [...readJson("package.json").files, "package.json", "package-lock.json", "README.md", "LICENSE"]) {
    copy(path.join(ROOT, name), path.join(lib, name));
  }
  const platform = ["--os=linux", `--cpu=${arch}`, "--libc=glibc"];
  const flags = [
    "--omit=dev",
    "--include=optional",
    "--ignore-scripts",
    "--no-bin-links",
    "--prefer-offline",
    "--no-audit",
  ];
  execFileSync("npm", ["ci", "--prefix", lib, ...platform, ...flags], { stdio: ["ignore", "ignore", "inherit"] });

  for (const [name, { dev, os = ["linux"], cpu = [arch] }] of Object.entries(readJson("package-lock.json").packages)) {
    if (dev || !os.includes("linux") || !cpu.includes(arch)) continue;
    const directory = path.join(lib, name);
    // These packages choose a build by the host's C library, but it is the bundle's that will load it.
    if (name.endsWith("-musl")) {
      remove(directory);
      copy(directory.replace(/musl$/, "gnu"), directory);
    }
    // npm leaves out an optional package that it cannot fetch, and says nothing.
    if (!fs.existsSync(directory)) fail(`npm did not install ${name}`);
  }
  // This one is compiled, not fetched. Without it, zstd is Node's own or WebAssembly.
  if (process.platform === "linux" && arch === process.arch && fs.existsSync(path.join(ROOT, ZSTD_ADDON))) {
    copy(path.join(ROOT, ZSTD_ADDON), path.join(lib, ZSTD_ADDON));
  }
}

/** Sources for compiling, and other platforms' binaries. */
function isSurplus(file, arch) {
  const [, platform] = /\/prebuilds\/([^/]+)/.exec(file) ?? [];
  if (platform) return platform !== `linux-${arch}`;
  return /\/zstd-napi\/(deps|src)\/(?!zstd(\/LICENSE)?$)|\/koffi-linux-\w+\/musl_/.test(file);
}

/** Copies what `binaries` need, and what that needs in turn. Returns the originals. */
function copyLibraries(binaries, directories, target) {
  const names = new Set(binaries.flatMap((file) => readElf(file).needed));
  const originals = [];
  for (const name of names) {
    const original =
      directories.map((directory) => path.join(directory, name)).find((file) => fs.existsSync(file)) ??
      fail(`${name} is not in ${directories[0]}; name the directory of the target's libraries with --libraries`);
    copy(fs.realpathSync(original), path.join(target, name));
    originals.push(fs.realpathSync(original));
    for (const next of readElf(original).needed) names.add(next);
  }
  return originals;
}

function copyLibraryLicences(originals, target) {
  // dpkg may know a file in /usr/lib only as one in /lib.
  const spellings = originals.flatMap((file) => [file, file.replace(/^\/usr/, "")]);
  const { stdout } = spawnSync("dpkg-query", ["--search", ...spellings], { encoding: "utf8" });
  const owners = new Set(stdout?.match(/^[^:\s]+(?=:)/gm));
  const licences = [
    ...[...owners].map((owner) => [`/usr/share/doc/${owner}/copyright`, owner]),
    ...["LGPL-2.1", "GPL-3"].map((name) => [`/usr/share/common-licenses/${name}`, name]),
  ];
  const found = licences.filter(([file]) => fs.existsSync(file));
  for (const [file, name] of found) copy(file, path.join(target, name));
  if (owners.size === 0 || found.length < licences.length) {
    console.error("bundle: the licences of node/lib were not all found; add them before you pass the archive on");
  }
}

const { values, positionals } = parseArgs({
  options: { node: { type: "string", default: process.execPath }, libraries: { type: "string" } },
  allowPositionals: true,
});
if (!fs.existsSync(values.node)) fail(`${values.node} does not exist`);
const node = fs.realpathSync(values.node);
const { arch, loader, directories } = describeNode(node, values.libraries);
const licence = findNodeLicence(node);
const name = `kseg-${readJson("package.json").version}-linux-${arch}`;
const archive = path.resolve(positionals[0] ?? ".", `${name}.tgz`);
const stage = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-bundle-"));
process.once("exit", () => remove(stage));

const home = path.join(stage, name);
installPackage(path.join(home, "lib"), arch);
const files = fs.readdirSync(home, { recursive: true }).map((file) => path.join(home, file));
for (const file of files.filter((file) => isSurplus(file, arch))) remove(file);
const addons = files.filter((file) => file.endsWith(".node") && fs.existsSync(file));

copy(node, path.join(home, "node/node"));
copy(licence, path.join(home, "node/LICENSE"));
const libraries = copyLibraries([node, ...addons], directories, path.join(home, "node/lib"));
copyLibraryLicences(libraries, path.join(home, "node/lib/licences"));
fs.chmodSync(path.join(home, "node/lib", loader), 0o755);
fs.writeFileSync(path.join(home, "kseg"), launcher(loader), { mode: 0o755 });

// It is unpacked by root and run by the broker's user, and must belong to no account of the build host.
execFileSync("chmod", ["-R", "a+rX,go-w", home]);
fs.mkdirSync(path.dirname(archive), { recursive: true });
execFileSync("tar", ["--owner=0", "--group=0", "--numeric-owner", "-czf", archive, "-C", stage, name]);
console.log(archive);
