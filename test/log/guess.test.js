import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { nodeDisk } from "#src/io/node-disk.js";
import { guessBatchStart } from "#src/log/reader/seek.js";
import { batchesOf, filesOf, scratchDirectory, writePartition } from "../support/logs.js";

test("from any byte it finds the next batch, and not a header whose length leads nowhere", (t) => {
  const decoy = Buffer.alloc(17);
  decoy.writeBigInt64BE(3n);
  decoy.writeInt32BE(480, 8);
  decoy[16] = 2;
  const directory = writePartition(scratchDirectory(t), [
    Array(12).fill({ leaderEpoch: 0, records: [{ value: decoy }] }),
  ]);
  const [path] = filesOf(directory);
  const { size } = fs.statSync(path);
  const starts = batchesOf(directory).map(({ position }) => position);
  for (let from = 1; from < size; from++)
    assert.equal(
      guessBatchStart(nodeDisk, { path, baseOffset: 0 }, from, size),
      starts.find((start) => start >= from) ?? size,
    );
});
