// The disk is full and the broker will not start: find what fills it, make room, start the broker.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { baseOffsetsOf, DAY_MS } from "../support/dated-logs.js";
import { expectedRecords, fixturePath, restoreFixture } from "../support/fixtures.js";
import { scratchDirectory, treeOf } from "../support/logs.js";
import { eventually, startBrokerOnFixture } from "./support/broker.js";
import { consume, createTopics, openProducer, produce } from "./support/clients.js";
import { kseg } from "./support/kseg.js";
import { mountSmallDisk } from "./support/small-disk.js";

const FIXTURE = "kafka-4.4.0";
const MiB = 2 ** 20;
const WANTED_BYTES = 3 * MiB;
const EVENTS = ["events-0", "events-1", "events-2", "events-3"];
const SEGMENTS_EACH = 6;
const VALUE = "v".repeat(250_000);

const json = (args, status) => JSON.parse(kseg([...args, "--json"], status).stdout);

/** A segment for each record, written in turns, and behind a compacted topic that is older still. */
async function writeHistory(broker) {
  const config = { "segment.ms": DAY_MS };
  await createTopics(broker, [
    { name: "events", partitions: EVENTS.length, config },
    { name: "profiles", partitions: 1, config: { ...config, "cleanup.policy": "compact" } },
  ]);
  const producer = await openProducer(broker, {});
  const turns = ["profiles-0", "profiles-0", "profiles-0", ...Array(SEGMENTS_EACH).fill(EVENTS).flat()];
  const history = [];
  for (const [turn, name] of turns.entries()) {
    const timestamp = Date.UTC(2020, 0, 1) + 2 * turn * DAY_MS;
    const [offset] = await producer.send(name, [{ key: `k${turn}`, value: VALUE, timestamp }]);
    history.push({ name, offset, timestamp });
  }
  await producer.close();
  return history;
}

test("room is made with no free byte, and the broker serves all that the plan kept", async (t) => {
  const disk = mountSmallDisk(t, 48 * MiB);
  if (!disk) return;
  const logs = restoreFixture(FIXTURE, path.join(disk.root, "logs"));
  const broker = await startBrokerOnFixture(t, FIXTURE, logs, { "replica.high.watermark.checkpoint.interval.ms": 100 });
  const history = await writeHistory(broker);
  const watermarks = path.join(logs, "replication-offset-checkpoint");
  await eventually("a checkpoint", () => fs.readFileSync(watermarks, "utf8").includes(`events 3 ${SEGMENTS_EACH}`));
  await eventually("the broker to fail", () => {
    disk.fill();
    return /No space left on device/.test(broker.output);
  });
  await broker.kill();
  disk.fill();
  await assert.rejects(broker.start(), /did not start/);
  // A write to a mapped index file that finds no room shows as a memory fault.
  assert.match(broker.output, /No space left on device|unsafe memory access/);
  disk.fill();
  // Any --execute clears away the checkpoint that the broker left half written.
  const lastingTree = () =>
    Object.fromEntries(Object.entries(treeOf(logs)).filter(([name]) => !/^[\w-]+\.tmp$/.test(name)));
  const before = lastingTree();

  const settings = ["--broker-config", fixturePath(FIXTURE, "server.properties"), "--metadata-dir", logs];
  const request = ["retain", logs, "--free", WANTED_BYTES, ...settings];
  disk.remount("ro");
  const usage = json(["stats", logs]);
  assert.deepEqual([usage.paths[0].freeBytes, usage.topics[0].topic], [0, "events"]);
  const plan = json(request);
  disk.remount("rw");
  assert.match(kseg([...request, "--execute", "--backup", path.join(disk.root, "backup")], 3).stderr, /file system/);
  assert.deepEqual(lastingTree(), before);

  const backup = scratchDirectory(t);
  const done = json([...request, "--execute", "--backup", backup]);
  const detailsOf = ({ partitions }) => partitions.map(({ details }) => details);
  assert.deepEqual(detailsOf(done), detailsOf(plan));
  assert.ok(disk.freeBytes() >= WANTED_BYTES);

  const events = history.filter(({ name }) => EVENTS.includes(name));
  const lost = events.filter(({ name, offset }) => offset < baseOffsetsOf(path.join(logs, name))[0]);
  assert.deepEqual(lost, events.slice(0, Math.ceil(WANTED_BYTES / VALUE.length)));
  const [after, kept] = [treeOf(logs), treeOf(backup)];
  for (const [file, state] of Object.entries(before)) {
    const hasMoved = EVENTS.includes(path.dirname(file)) && !(file in after);
    assert.equal((hasMoved ? kept : after)[file], state, file);
  }

  await broker.start();
  for (const name of [...EVENTS, "profiles-0"]) {
    const expected = history.filter((record) => record.name === name && !lost.includes(record));
    const served = await consume(broker, name);
    assert.deepEqual(
      served.map(({ offset, timestamp, value }) => ({ name, offset, timestamp, isWhole: value === VALUE })),
      expected.map((record) => ({ ...record, isWhole: true })),
    );
    assert.deepEqual(await produce(broker, name, [{ key: "next", value: "v" }]), [expected.at(-1).offset + 1]);
    if (!EVENTS.includes(name)) continue;
    const { details } = plan.partitions.find(({ directory }) => path.basename(directory) === name);
    assert.deepEqual(
      [details.logStartOffsetAfter, details.oldestTimestampAfter],
      [served[0].offset, served[0].timestamp],
    );
  }
  assert.deepEqual(await consume(broker, "accounts-0"), expectedRecords(FIXTURE, "accounts-0"));
});

test("where no policy can be learned, it asks for the topics", (t) => {
  const disk = mountSmallDisk(t, 8 * MiB);
  if (!disk) return;
  const logs = restoreFixture("kafka-2.1.1", path.join(disk.root, "logs"));
  disk.fill();
  const before = treeOf(logs);
  const request = ["retain", logs, "--free", 8192, "--execute"];
  assert.match(kseg(request, 3).stderr, /cleanup.policy is not known.*--topic/);
  assert.deepEqual(treeOf(logs), before);
  kseg([...request, "--topic", "orders"]);
  assert.ok(disk.freeBytes() >= 8192);
  const gone = Object.keys(before).filter((file) => !fs.existsSync(path.join(logs, file)));
  assert.ok(gone.every((file) => file.startsWith("orders-")));
});
