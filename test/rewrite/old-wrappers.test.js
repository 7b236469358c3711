import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { erase, recompress } from "#src/index.js";
import { copyFixture } from "../support/fixtures.js";
import { batchesOf, editFile, filesOf, treeOf } from "../support/logs.js";

test("a last wrapper that claims more than its messages is refused, since rebuilding it would lower the log's end", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-2.1.1"), "v0-0");
  const last = batchesOf(directory).at(-1);
  assert.ok(last.codec !== "none" && last.records.length > 1);
  editFile(filesOf(directory).at(-1), (bytes) => bytes.writeBigInt64BE(BigInt(last.lastOffset + 5), last.position));
  const before = treeOf(directory);
  const operations = [
    () => recompress(directory, { codec: "none", execute: true }),
    () => erase(directory, { offsets: [last.records[0].offset], execute: true }),
  ];
  for (const operation of operations) {
    const [{ outcome, reason }] = (await operation()).partitions;
    assert.deepEqual([outcome, reason.position], ["refused", last.position]);
    assert.match(reason.problem, /wrapper that claims offset/);
    assert.deepEqual(treeOf(directory), before);
  }
});
