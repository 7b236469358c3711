// The topics that the trials write, and what their replicas hold by Kafka's own reader.
import assert from "node:assert/strict";
import path from "node:path";
import { eventually } from "../../interop/support/broker.js";
import { consume, createTopics, openProducer } from "../../interop/support/clients.js";
import { IDS } from "../../interop/support/cluster.js";
import { splitLog } from "../../interop/support/damage.js";
import { scan } from "../../interop/support/library.js";
import { LATEST } from "../../interop/support/releases.js";
import { editFile, filesOf } from "../../support/logs.js";

export const RELEASE = process.env.KSEG_RELEASE ?? LATEST;

const BATCH_RECORDS = 5;
export const SEGMENT_RECORDS = 15;
const KEY_COUNT = 10;
const BATCH_COUNT = 19;
const TOMBSTONE_OFFSET = 84;
const TWO_DAYS_AGO_MS = Date.now() - 2 * 86_400_000;

export const segmentsOf = (bytes) => ({
  [RELEASE.startsWith("3.") ? "segment.bytes" : "internal.segment.bytes"]: bytes,
});
/** Room for three of the batches below. */
export const SMALL_SEGMENTS = segmentsOf(1500);

export const range = (first, end) => Array.from({ length: end - first }, (_, index) => first + index);

const recordAt = (offset) => ({
  key: `key-${offset % KEY_COUNT}`,
  value: offset === TOMBSTONE_OFFSET ? null : `value-${offset}`.padEnd(60, "."),
  timestamp: TWO_DAYS_AGO_MS + offset,
});

/** Appends 95 records to a log that ends at `first`, and gives their offsets. */
export async function append(broker, name, first = 0) {
  const producer = await openProducer(broker, { acks: "all" });
  const written = [];
  for (const batch of range(0, BATCH_COUNT)) {
    const offset = first + batch * BATCH_RECORDS;
    written.push(...(await producer.send(name, range(offset, offset + BATCH_RECORDS).map(recordAt))));
  }
  await producer.close();
  return written;
}

/** Creates a topic of one partition, on every node, with offsets 0 to 94. Gives the partition's name. */
export async function writeTopic(cluster, topic, config = {}, replicas = IDS) {
  const name = `${topic}-0`;
  await createTopics(cluster, [{ name: topic, replicas, config: { ...SMALL_SEGMENTS, ...config } }]);
  await cluster.untilInSync(name);
  assert.deepEqual(await append(cluster, name), ALL);
  return name;
}

export const ALL = range(0, BATCH_COUNT * BATCH_RECORDS);

/** The offsets of records, each of which has to be the one that was written there. */
function offsetsOf(records) {
  for (const { offset, key, value, timestamp } of records)
    assert.deepEqual({ key, value, timestamp }, recordAt(offset));
  return records.map(({ offset }) => offset);
}

export const served = async (broker, name) => offsetsOf(await consume(broker, name));

/**
 * Lets a node lead, and checks what it serves and what the others hold. They have followed it by then, and so cut
 * whatever they will: each has acknowledged one more record.
 */
export async function assertAfterLeading(cluster, id, name, { serves = ALL, othersHold = ALL } = {}) {
  await cluster.lead(id, name);
  const producer = await openProducer(cluster, { acks: "all" });
  const [end] = await producer.send(name, [{ key: "one more" }]);
  await producer.close();
  await cluster.untilInSync(name);
  const earlier = (records) => {
    assert.equal(records.at(-1).offset, end);
    return offsetsOf(records.slice(0, -1));
  };
  assert.deepEqual(earlier(await consume(cluster, name)), serves, `what node ${id} serves`);
  for (const other of IDS.filter((replica) => replica !== id)) {
    const { records } = await scan(cluster.directoryOf(other, name));
    assert.deepEqual(earlier(records), othersHold, `what node ${other} holds`);
  }
}

/** Flips a bit in the last value of the batch that starts at an offset. */
export function damageBatch(directory, offset) {
  const file = filesOf(directory).findLast((log) => baseOffsetOf(log) <= offset);
  editFile(file, (log) => {
    const { bytes } = splitLog(log).find((batch) => batch.bytes.readBigInt64BE(0) === BigInt(offset));
    bytes[bytes.length - 5] ^= 1;
  });
}

export const baseOffsetOf = (file) => Number.parseInt(path.basename(file), 10);

export async function moveToSecondDisk(cluster, id, name) {
  const disk = cluster.disks(id)[1];
  await cluster.moveToDisk(id, name, disk);
  await eventually(`${name} to reach ${disk}`, () => cluster.directoryOf(id, name)?.startsWith(disk));
}
