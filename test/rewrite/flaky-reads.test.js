// A failing disk can give other bytes on a second read, so a check in one pass proves nothing about the next.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, erase, recompress, reindex } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { filesOf, scratchDirectory, writePartition } from "../support/logs.js";

const batch = (...keys) => ({ records: keys.map((key) => ({ key, value: "v", timestamp: 1000n })) });
const LOG = [batch("a", "a", "a"), batch("key-2"), batch("key-3"), batch("a")];

/** Bytes under a CRC that decide what goes. */
const FLIPS = {
  "a key": (log) => log.indexOf("key-3") + 4,
  "a record count": () => 60,
  "a largest timestamp": () => 38,
};

const OPERATIONS = {
  compact,
  erase: (directory, options) => erase(directory, { ...options, offsets: [4] }),
  recompress: (directory, options) => recompress(directory, { ...options, codec: "gzip" }),
  reindex: (directory, options) => reindex(directory, { ...options, all: true }),
};

/** The `nth` opening of the file sees one bit flipped. */
function flakyDisk(file, position, nth) {
  const disk = { ...nodeDisk, opens: 0, flips: 0 };
  disk.open = (name) => {
    const opened = nodeDisk.open(name);
    if (name !== file || ++disk.opens !== nth) return opened;
    const read = (target, start, length, from) => {
      const count = opened.read(target, start, length, from);
      if (position < from || position >= from + count) return count;
      target[start + position - from] ^= 1;
      disk.flips++;
      return count;
    };
    return { ...opened, read };
  };
  return disk;
}

const segmentFilesOf = (directory) =>
  filesOf(directory, "")
    .filter((file) => /\.(log|index|timeindex)$/.test(file))
    .map((file) => fs.readFileSync(file));

for (const [name, operation] of Object.entries(OPERATIONS)) {
  test(`${name} builds on no bit that flips in any one pass`, async (t) => {
    const run = async (positionIn, nth) => {
      const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [LOG, []]);
      const [file] = filesOf(directory);
      const before = segmentFilesOf(directory);
      const disk = flakyDisk(file, positionIn(fs.readFileSync(file)), nth);
      const [{ outcome }] = (await operation(directory, { disk, execute: true, now: 5000n })).partitions;
      return { outcome, before, after: segmentFilesOf(directory), disk };
    };
    const sound = await run(() => 0, 0);
    for (const [what, positionIn] of Object.entries(FLIPS)) {
      let passes = 0;
      for (let nth = 1; nth <= sound.disk.opens; nth++) {
        const { outcome, before, after, disk } = await run(positionIn, nth);
        if (disk.flips > 0) passes++;
        assert.deepEqual(after, outcome === "refused" ? before : sound.after, `${what}, in pass ${nth}`);
      }
      assert.ok(passes >= 2, `${what} was read in ${passes} passes`);
    }
  });
}
