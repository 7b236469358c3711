import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { retain } from "#src/index.js";
import { cluster, topic, topicConfig } from "../cluster/metadata.js";
import { ksegExits } from "../support/cli.js";
import {
  aged,
  baseOffsetsOf,
  dated,
  daysAgo,
  fullDisk,
  NOW,
  setMtime,
  writeCheckpoint,
  YEAR_2037,
} from "../support/dated-logs.js";
import { copyFixture } from "../support/fixtures.js";
import { filesOf, treeOf, writePartition } from "../support/logs.js";

const SEGMENT_BYTES = 2 * 173;

/** Each topic is `[segments, policy]`, and replicated to its end. */
function broker(t, topics) {
  const entries = Object.entries(topics);
  const records = entries.flatMap(([name, [, policy = "delete"]], slot) => [
    topic(name, slot + 1),
    topicConfig(name, "cleanup.policy", policy),
  ]);
  const { root, logs, addPartition } = cluster(t, records);
  for (const [slot, [name, [segments]]] of entries.entries())
    writePartition(addPartition(`${name}-0`, slot + 1), segments);
  writeCheckpoint(logs, "replication", Object.fromEntries(entries.map(([name]) => [`${name}-0`, 1000])));
  const starts = () => entries.map(([name]) => baseOffsetsOf(path.join(logs, `${name}-0`))[0]);
  return { root, logs, starts };
}

const free = (logs, segments, options) =>
  retain(logs, {
    freeBytes: segments * SEGMENT_BYTES,
    now: BigInt(NOW),
    execute: true,
    disk: fullDisk(logs),
    ...options,
  });

test("the oldest segments of all topics go, nothing is written, and a second run takes no more", async (t) => {
  const { logs, starts } = broker(t, { orders: [aged(50, 30, 10, 0)], views: [aged(40, 20, 60, 0)] });
  fs.writeFileSync(path.join(logs, ".lock"), "");
  fs.writeFileSync(path.join(logs, "orders-0", "leader-epoch-checkpoint"), "0\n1\n0 0\n");
  const disk = Object.assign(fullDisk(logs), { create: assert.fail });
  await free(logs, 2.5, { disk });
  assert.deepEqual(starts(), [4, 2]);
  const again = await free(logs, 2.5, { disk });
  assert.deepEqual(starts(), [4, 2]);
  assert.match(again.notes.join(), /is free already/);
});

test("space that goes to the file system's reserve is reported, and a second run makes up for it", async (t) => {
  const { logs, starts } = broker(t, { orders: [aged(50, 40, 30, 20, 0)] });
  const disk = fullDisk(logs);
  const { freeBytes } = disk;
  disk.freeBytes = () => Math.max(freeBytes() - SEGMENT_BYTES, 0);
  assert.match((await free(logs, 2, { disk })).notes.at(-1), /^Only 346 B is free/);
  assert.deepEqual(starts(), [4]);
  assert.doesNotMatch((await free(logs, 2, { disk })).notes.join(), /is free at/);
  assert.deepEqual(starts(), [6]);
});

test("compacted, internal and unknown topics stay, however old", async (t) => {
  const old = aged(90, 90, 90);
  const { logs, starts } = broker(t, {
    orders: [aged(2, 1, 0)],
    accounts: [old, "compact"],
    sessions: [old, "compact,delete"],
    __share_group_state: [old],
    mystery: [old],
  });
  fs.rmSync(path.join(logs, "mystery-0", "partition.metadata"));
  const before = treeOf(logs);
  await assert.rejects(free(logs, 3, { execute: false }), {
    code: "not-enough-to-free",
    message: /mystery-0.*not known.*`topics`/,
  });
  assert.deepEqual(treeOf(logs), before);
  await free(logs, 2);
  assert.deepEqual(starts(), [4, 0, 0, 0, 0]);
  await free(logs, 2, { topics: ["*"] });
  assert.deepEqual(starts(), [4, 0, 0, 0, 4]);
});

test("the active segment and unreplicated ones stay, and too large a wish deletes nothing", async (t) => {
  const { logs, starts } = broker(t, { orders: [aged(90, 80, 70)], views: [aged(9, 8)] });
  writeCheckpoint(logs, "replication", { "orders-0": 3, "views-0": 4 });
  await assert.rejects(free(logs, 3), { remedy: new RegExp(`\`freeBytes: ${2 * SEGMENT_BYTES}\``) });
  assert.deepEqual(starts(), [0, 0]);
  await free(logs, 2);
  assert.deepEqual(starts(), [2, 2]);
});

test("what no consumer can read goes before anything that one can", async (t) => {
  const { logs, starts } = broker(t, { orders: [aged(90, 0)], views: [aged(2, 1, 0)] });
  writeCheckpoint(logs, "log-start", { "views-0": 2 });
  fs.writeFileSync(path.join(logs, "views-0", "00000000000000000000.log.deleted"), Buffer.alloc(SEGMENT_BYTES));
  await free(logs, 2);
  assert.deepEqual(starts(), [0, 2]);
});

test("impossible dates neither shield a segment nor condemn it", async (t) => {
  const { logs, starts } = broker(t, {
    orders: [aged(30, 0)],
    ahead: [[[dated(YEAR_2037), dated(daysAgo(60))], ...aged(0)]],
    seconds: [[[dated(NOW / 1000), dated(NOW / 1000)], ...aged(0)]],
  });
  setMtime(filesOf(path.join(logs, "seconds-0"))[0], NOW);
  await free(logs, 1);
  assert.deepEqual(starts(), [0, 2, 0]);
});

test("a backup must be on another file system, and can be undone", async (t) => {
  const { root, logs, starts } = broker(t, { orders: [aged(30, 0)] });
  const backup = path.join(root, "mount");
  fs.mkdirSync(backup);
  await assert.rejects(free(logs, 1, { backup }), { code: "backup-on-same-disk" });
  await free(logs, 1, { backup, disk: fullDisk(logs, backup) });
  assert.deepEqual(starts(), [2]);
  await ksegExits(0, ["undo", backup, "--execute"]);
  assert.deepEqual(starts(), [0]);
});

test("the plan shows each new start and oldest time, and other limits are refused beside it", async (t) => {
  const { root, logs } = broker(t, { orders: [aged(50, 30, 0)], views: [aged(40, 20, 0)] });
  const line = ["retain", logs, "--free", 2 * SEGMENT_BYTES, "--now", NOW];
  const { stdout } = await ksegExits(0, line, { disk: fullDisk(logs) });
  assert.match(stdout, /orders-0 +3 -> 2 .* 2 +2025-05-01 23:59\n/);
  assert.match(stdout, /Free space rises from 0 B to about 692 B/);
  await ksegExits(2, [...line, "--retention-ms", "1d"]);
  await ksegExits(2, [...line, "--output", path.join(root, "copy")]);
});

test("the groups that have not read that far are named", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const orders = path.join(logs, "orders-0");
  const kept = baseOffsetsOf(orders).findIndex((offset) => offset > 42);
  const start = baseOffsetsOf(orders)[kept];
  assert.ok(start <= 100, "billing, at 100, has read all that goes");
  const freeBytes = filesOf(orders)
    .slice(0, kept)
    .reduce((sum, file) => sum + fs.statSync(file).size, 0);
  const [{ details, warnings }] = (await retain(orders, { freeBytes, disk: fullDisk(logs) })).partitions;
  assert.deepEqual(details.unread, [{ group: "audit", fromOffset: 42 }]);
  assert.ok(warnings.includes(`Group audit loses offsets 42 to ${start - 1} unread.`));
});
