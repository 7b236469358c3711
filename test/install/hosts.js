// The kinds of Linux that a bundle must run on, imitated on an x64 machine with glibc.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { shellWord } from "#src/text.js";
import { ROOT, run } from "./support.js";

const MUSL = "/lib/ld-musl-x86_64.so.1";

function write(file, text, mode = 0o755) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text, { mode });
  return file;
}

/** Gives the archive's path. */
export function makeBundle(directory, arch) {
  const node = arch === "arm64" ? process.env.KSEG_TEST_ARM64_NODE : process.execPath;
  assert.ok(node, "set KSEG_TEST_ARM64_NODE to the `node` file of a build for Linux on arm64");
  const script = path.join(ROOT, "scripts/bundle.js");
  const { stdout, stderr } = run(process.execPath, [script, directory, "--node", node]);
  assert.doesNotMatch(stderr, /^bundle:/m);
  return stdout.trim();
}

export function unpack(archive, home) {
  fs.mkdirSync(home, { recursive: true });
  run("tar", ["-xzf", archive, "--strip-components=1", "-C", home]);
  return path.join(home, "kseg");
}

/** The two files by which packages tell that they are on musl. */
export function markAsAlpine(root) {
  write(path.join(root, "etc/alpine-release"), "3.22.0\n", 0o644);
  write(path.join(root, "usr/bin/ldd"), `#!/bin/sh\nexec ${MUSL} --list "$@"\n`);
  return root;
}

/** A root file system like Alpine's: BusyBox and musl, and no file of glibc. */
export function makeMuslRoot(root) {
  markAsAlpine(root);
  for (const file of ["/bin/busybox", MUSL]) write(path.join(root, file), fs.readFileSync(file));
  for (const name of run("busybox", ["--list"]).stdout.match(/^(?!busybox$).+/gm)) {
    fs.symlinkSync("busybox", path.join(root, "bin", name));
  }
  for (const name of ["/proc", "/dev", os.tmpdir()]) fs.mkdirSync(path.join(root, name), { recursive: true });
  return root;
}

/** A program that runs `program` inside `root`. The mounts, which share the scratch directories, are private to it. */
export function insideRoot(root, program) {
  const mounts = ["/proc", "/dev", os.tmpdir()].map(
    (name) => `mount --rbind ${shellWord(name)} ${shellWord(root + name)}`,
  );
  // The checkout, where tests start, is not inside the root unless it lies among the scratch directories.
  const start = `{ [ -d ${shellWord(root)}"$PWD" ] || cd /; }`;
  const enter = `exec unshare --root ${shellWord(root)} --wd "$PWD" ${shellWord(program)} "$@"`;
  const script = shellWord([...mounts, start, enter].join(" && "));
  return write(`${root}.sh`, `#!/bin/sh\nexec unshare --map-root-user --mount sh -c ${script} sh "$@"\n`);
}

/** Makes an unpacked arm64 bundle run here. It sees the files in `overlay` in place of this machine's. */
export function emulate(program, overlay) {
  const loader = path.join(program, "../node/lib/ld-linux-aarch64.so.1");
  if (!fs.existsSync(`${loader}.real`)) fs.renameSync(loader, `${loader}.real`);
  write(loader, `#!/bin/sh\nexec qemu-aarch64 -L ${shellWord(overlay)} "$0.real" "$@"\n`);
  return program;
}
