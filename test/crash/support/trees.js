/** Looks at a MemoryDisk without making calls on it, edits its files, and moves trees between it and the real disk. */
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

export const BROKER = { uid: 1000, gid: 1000 };

/** Makes a function of one object remember its answers. */
export function remembering(compute) {
  const answers = new WeakMap();
  return (object) => {
    if (!answers.has(object)) answers.set(object, compute(object));
    return answers.get(object);
  };
}

const digestOf = (content) => createHash("md5").update(content).digest("base64");
const digestOfBytes = remembering(digestOf);
const describeData = ({ bytes, mtimeMicros }) => `${bytes.length} bytes ${digestOfBytes(bytes)} at ${mtimeMicros}`;
const describeNode = remembering(
  ({ uid, gid, mode, data }) => `${uid}:${gid} ${mode.toString(8)} ${data ? describeData(data) : "directory"}`,
);
const sortedEntries = remembering((entries) => [...entries].sort(([a], [b]) => (a < b ? -1 : 1)));

/** The nodes in a directory by name; none if there is no such directory. */
export function childrenOf(disk, directory) {
  const entries = disk.nodes.get(disk.idOf(directory))?.entries ?? new Map();
  return new Map(sortedEntries(entries).map(([name, id]) => [name, disk.nodes.get(id)]));
}

export const namesIn = (disk, directory, suffix) =>
  [...childrenOf(disk, directory).keys()].filter((name) => name.endsWith(suffix));

/** The disk's own bytes, which must not be changed; undefined if there is no such file. */
export const readFile = (disk, file) => disk.nodes.get(disk.idOf(file))?.data.bytes;

/** Replaces a file and keeps its mtime. With no bytes it removes the file. */
export function writeFile(disk, file, bytes) {
  const old = disk.stat(file);
  if (old) disk.unlink(file);
  if (bytes === undefined) return;
  const written = disk.create(file, { ...BROKER, mode: 0o640 });
  written.write(Buffer.from(bytes), 0);
  if (old) written.setMtime(old.mtimeMicros);
}

/** Everything below a directory but lock files, which mean nothing once their holder is gone. */
function walk(disk, id, visit, prefix = "") {
  for (const [name, child] of sortedEntries(disk.nodes.get(id)?.entries ?? new Map())) {
    if (name === ".lock") continue;
    const node = disk.nodes.get(child);
    visit(prefix + name, node, child);
    if (node.entries) walk(disk, child, visit, `${prefix}${name}/`);
  }
}

/** Each path below a directory, with its owner, mode, bytes and mtime as text. */
export function listingOf(disk, directory) {
  const listing = {};
  walk(disk, disk.idOf(directory), (name, node) => (listing[name] = describeNode(node)));
  return listing;
}

export function requireSameFiles(actual, expected) {
  const differing = Object.keys({ ...actual, ...expected }).filter((name) => actual[name] !== expected[name]);
  const lines = differing.map((name) => `${name} is ${actual[name] ?? "absent"}, not ${expected[name] ?? "absent"}`);
  assert.ok(lines.length === 0, lines.join("\n"));
}

/** Equal for two trees that hold the same, have the same hard links, and have the same still to sync. */
export function fingerprintOf(disk, directory) {
  const firstNames = new Map();
  const describeUnsynced = (node) => {
    if (node.data) return node.data === node.synced ? "" : describeData(node.synced);
    return node.unsynced.length === 0 ? "" : node.unsynced.flat().map(([name, id]) => name + (id === undefined));
  };
  const top = disk.nodes.get(disk.idOf(directory));
  let text = top ? `${describeUnsynced(top)}\n` : "";
  walk(disk, disk.idOf(directory), (name, node, id) => {
    text += `${name} ${firstNames.get(id) ?? describeNode(node)} ${describeUnsynced(node)}\n`;
    firstNames.set(id, name);
  });
  return digestOf(text);
}

/** Copies a real directory in, durably, giving all of it to one owner. */
export function importTree(disk, source, target, owner) {
  disk.makeDirectory(target, { ...owner, mode: 0o750 });
  for (const name of fs.readdirSync(source)) {
    const stats = fs.statSync(path.join(source, name));
    if (stats.isDirectory()) {
      importTree(disk, path.join(source, name), path.join(target, name), owner);
      continue;
    }
    const file = disk.create(path.join(target, name), { ...owner, mode: 0o640 });
    file.write(fs.readFileSync(path.join(source, name)), 0);
    file.setMtime(Math.round(stats.mtimeMs) * 1000);
    file.sync();
  }
  disk.syncDirectory(target);
  disk.syncDirectory(path.dirname(target));
}

/** Makes a directory of what `write` puts into a real one. */
export function fill(disk, directory, write) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-test-"));
  try {
    write(scratch);
    importTree(disk, scratch, directory, BROKER);
  } finally {
    fs.rmSync(scratch, { recursive: true });
  }
}

/** Writes a tree to a real directory, with its bytes and mtimes. */
export function exportTree(disk, source, target) {
  fs.mkdirSync(target, { recursive: true });
  walk(disk, disk.idOf(source), (name, { data }) => {
    const file = path.join(target, name);
    if (!data) return fs.mkdirSync(file);
    fs.writeFileSync(file, data.bytes);
    fs.utimesSync(file, new Date(), (data.mtimeMicros + 0.5) / 1e6);
  });
}
