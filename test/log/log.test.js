import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { locateTarget } from "#src/cluster/locate.js";
import { encodeBatch } from "#src/index.js";
import { Context } from "#src/io/context.js";
import { hasInterruptedSwap } from "#src/log/leftovers.js";
import { Log } from "#src/log/log.js";
import { openLoneSegment } from "#src/log/segment.js";
import { copyFixture, FIXTURES, manifest } from "../support/fixtures.js";
import { editFile, filesOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";

const context = new Context();
const open = (directory) => Log.open(context, locateTarget(context.disk, directory).location);
const long = (name) => name.replace(/^\d+/, (digits) => digits.padStart(20, "0"));
const short = (name) => path.basename(name).replace(/^0+(?=\d)/, "");

for (const name of FIXTURES) {
  test(`${name}: each partition starts and ends where Kafka says`, async (t) => {
    const logs = copyFixture(t, name);
    for (const [directory, expected] of Object.entries(manifest(name).partitions)) {
      const partition = await open(path.join(logs, directory));
      assert.equal(partition.startOffset, expected.logStartOffset, directory);
      assert.equal(await partition.knownEnd(), expected.logEndOffset, directory);
    }
  });
}

test("the log end is behind the last intact batch, whatever the index says", async (t) => {
  const batches = Array(10).fill({ records: [{ value: "a" }, { value: "b" }] });
  const directory = writePartition(scratchDirectory(t), [batches], { startOffset: 100 });
  editFile(filesOf(directory, ".index")[0], (index) => index.fill(1));
  editFile(filesOf(directory)[0], (log) => log.subarray(0, -1));
  assert.equal((await (await open(directory)).end()).offset, 118);
  fs.writeFileSync(path.join(directory, long("500.log")), "");
  assert.equal((await (await open(directory)).end()).offset, 500);
});

test("a renamed segment takes its base offset from its first batch", async (t) => {
  const file = path.join(scratchDirectory(t), "broken.log");
  fs.writeFileSync(file, encodeBatch({ baseOffset: 2 ** 40, records: [{}] }));
  assert.equal((await openLoneSegment(context, file)).baseOffset, 2 ** 40);
  await assert.rejects(openLoneSegment(context, file.replace("broken.log", "other.index")), { code: "log-missing" });
});

/** Segments 0, 10 and 20, and beside them `files`, where `name:N` is a log that ends at offset N. */
function interrupted(t, files) {
  const directory = scratchDirectory(t);
  for (const file of `0.log:9 0.index 10.log:19 10.txnindex 10.snapshot 20.log:29 20.snapshot ${files}`.split(" ")) {
    const [name, last] = file.split(":");
    fs.writeFileSync(
      path.join(directory, long(name)),
      last ? encodeBatch({ baseOffset: Number(last), records: [{}] }) : "",
    );
  }
  return directory;
}

const UNTOUCHED = "0.log 10.log 20.log";

for (const [name, files, segments, leftovers] of [
  ["foreign files", ".DS_Store ._0.log notes.txt", UNTOUCHED, {}],
  [
    "deleted files and an index with no log",
    "5.log.deleted:7 5.index",
    UNTOUCHED,
    { deleted: "5.log.deleted", orphaned: "5.index" },
  ],
  [
    "a swap that is not committed",
    "0.log.swap:19 0.index.cleaned",
    UNTOUCHED,
    { abandoned: "0.log.swap", unfinished: "0.index.cleaned" },
  ],
  [
    "a committed merge",
    "0.log.swap:19 0.index.swap",
    "0.log.swap 20.log",
    { committed: "0.log.swap 0.index.swap", superseded: "0.log 0.index 10.log 10.snapshot 10.txnindex" },
  ],
  [
    "an empty swap",
    "10.log.swap",
    "0.log 10.log.swap 20.log",
    { committed: "10.log.swap", superseded: "10.log 10.txnindex" },
  ],
  [
    "swaps around an untouched segment",
    "0.log.swap:9 20.log.swap:29",
    "0.log.swap 10.log 20.log.swap",
    { committed: "0.log.swap 20.log.swap", superseded: "0.log 0.index 20.log" },
  ],
  ["an index swap whose log is in place", "0.index.swap", UNTOUCHED, { committed: "0.index.swap" }],
]) {
  test(`a partition with ${name} reads as a broker would load it`, async (t) => {
    const directory = interrupted(t, files);
    const before = treeOf(directory);
    const partition = await open(directory);
    assert.equal(partition.segments.map((segment) => short(segment.path)).join(" "), segments);
    const groups = Object.entries(partition.leftovers).filter(([, names]) => names.length > 0);
    assert.deepEqual(
      Object.fromEntries(groups.map(([group, names]) => [group, names.map(short).join(" ")])),
      leftovers,
    );
    assert.equal(hasInterruptedSwap(partition.leftovers), files.includes("swap"));
    assert.deepEqual(treeOf(directory), before);
  });
}
