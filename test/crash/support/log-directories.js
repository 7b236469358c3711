/** Writes the small log directories that the sweep starts from. */
import fs from "node:fs";
import path from "node:path";
import { encodeProducerSnapshot } from "#src/index.js";
import { manifest, restoreFixture } from "../../support/fixtures.js";
import { batchesOf, editFile, filesOf, marker, writePartition } from "../../support/logs.js";

export const PARTITION = "t-0";
/** The record at offset N is stamped N seconds after this. */
export const FIRST_TIME_MS = 1_700_000_000_000;
export const NOW_MS = FIRST_TIME_MS + 3_600_000;

export const fileOf = (logs, base, ending, partition = PARTITION) =>
  path.join(logs, partition, `${String(base).padStart(20, "0")}.${ending}`);

/**
 * A segment is written as batches between `|`: `a=1 b=` sets a and deletes b, `7: a=2` is in a transaction of producer 7,
 * `7: COMMIT` and `7: ABORT` end it, and a leading `!` gives a batch a delete horizon that has passed.
 */
function parseSegments(segments, codec) {
  let offset = 0;
  const nextTime = () => BigInt(FIRST_TIME_MS + 1000 * offset++);
  const parseBatch = (text) => {
    const [, isExpired, producer, body] = /^(!?)(?:(\d+): )?(.*)$/.exec(text.trim());
    const fields = { leaderEpoch: 0, deleteHorizon: isExpired ? BigInt(NOW_MS - 1) : null };
    if (body === "COMMIT" || body === "ABORT") {
      const batch = marker(body, BigInt(producer), fields);
      return { ...batch, records: [{ ...batch.records[0], timestamp: nextTime() }] };
    }
    if (producer)
      Object.assign(fields, { producerId: BigInt(producer), producerEpoch: 0, baseSequence: 0, isTransactional: true });
    const records = body.split(" ").map((record) => {
      const [key, value] = record.split("=");
      return { key, value: value === "" ? null : value.padEnd(120, "."), timestamp: nextTime() };
    });
    return { ...fields, codec, records };
  };
  return segments.map((segment) => (segment === "" ? [] : segment.split("|").map(parseBatch)));
}

function snapshotAt(batches, offset) {
  const producers = new Map();
  for (const batch of batches.filter(({ baseOffset, producerId }) => baseOffset < offset && producerId >= 0n)) {
    const { producerId, baseOffset, lastOffset, maxTimestamp: timestamp } = batch;
    const earlier = producers.get(producerId);
    const offsetDelta = lastOffset - baseOffset;
    const first = earlier?.currentTxnFirstOffset >= 0 ? earlier.currentTxnFirstOffset : baseOffset;
    const change = batch.isControl
      ? { currentTxnFirstOffset: -1 }
      : { lastSequence: offsetDelta, lastOffset, offsetDelta, currentTxnFirstOffset: first };
    const fresh = {
      producerId,
      producerEpoch: 0,
      coordinatorEpoch: 0,
      lastSequence: -1,
      lastOffset: -1,
      offsetDelta: 0,
    };
    producers.set(producerId, { ...fresh, ...earlier, timestamp, ...change });
  }
  return encodeProducerSnapshot([...producers.values()]);
}

/**
 * Writes `partitions`, a list of segments by name. `isOld` leaves out what brokers before 2.8 do not write, and `isKilled`
 * leaves the active segment's indexes padded and the last two segments unflushed.
 */
export function writeLogDirectory(logs, partitions, { isOld = false, isKilled = false, codec } = {}) {
  const lines = { replication: [], "recovery-point": [], "log-start": [] };
  for (const [name, segments] of Object.entries(partitions)) {
    const directory = writePartition(path.join(logs, name), parseSegments(segments, codec), { indexIntervalBytes: 1 });
    const batches = batchesOf(directory);
    const bases = filesOf(directory).map((file) => Number.parseInt(path.basename(file), 10));
    const end = batches.at(-1).lastOffset + 1;
    for (const offset of [...bases.slice(1), ...(isKilled ? [] : [end])])
      fs.writeFileSync(fileOf(logs, offset, "snapshot", name), snapshotAt(batches, offset));
    fs.writeFileSync(path.join(directory, "leader-epoch-checkpoint"), "0\n1\n0 0\n");
    if (!isOld) fs.writeFileSync(path.join(directory, "partition.metadata"), `version: 0\ntopic_id: ${"Q".repeat(22)}`);
    for (const ending of isKilled ? ["index", "timeindex"] : [])
      editFile(fileOf(logs, bases.at(-1), ending, name), (bytes) => Buffer.concat([bytes], 240));
    const id = name.replace(/-(\d+)$/, " $1");
    lines.replication.push(`${id} ${end}\n`);
    lines["recovery-point"].push(`${id} ${isKilled ? (bases.at(-2) ?? 0) : end}\n`);
  }
  for (const [kind, entries] of Object.entries(lines))
    fs.writeFileSync(path.join(logs, `${kind}-offset-checkpoint`), `0\n${entries.length}\n${entries.join("")}`);
  fs.writeFileSync(path.join(logs, "cleaner-offset-checkpoint"), "");
  fs.writeFileSync(path.join(logs, "meta.properties"), "version=0\nbroker.id=1\n");
  if (!isKilled) fs.writeFileSync(path.join(logs, ".kafka_cleanshutdown"), '{"version":0,"brokerEpoch":-1}');
  return stampFiles(logs);
}

/** Gives each file an mtime that follows from its name, so that a directory comes out the same every time. */
export function stampFiles(logs) {
  for (const name of fs.readdirSync(logs, { recursive: true })) {
    const time = new Date(FIRST_TIME_MS + 60_123 + 1000 * (Number.parseInt(path.basename(name), 10) || 0));
    fs.utimesSync(path.join(logs, name), time, time);
  }
  return logs;
}

/** One partition that a real broker wrote, with the files of its log directory. */
export function writeFixturePartition(logs, fixture, partition) {
  restoreFixture(fixture, logs);
  for (const name of Object.keys(manifest(fixture).partitions))
    if (name !== partition) fs.rmSync(path.join(logs, name), { recursive: true, force: true });
  for (const entry of fs.readdirSync(logs, { withFileTypes: true }))
    if (entry.isDirectory() && entry.name !== partition) fs.rmSync(path.join(logs, entry.name), { recursive: true });
}

/**
 * Leaves what a broker's cleaner does when it is killed `renames` renames into replacing the first two segments by one
 * that holds `survivors` of their batches.
 */
export function interruptBrokerSwap(logs, survivors, renames) {
  const directory = path.join(logs, PARTITION);
  const kept = batchesOf(directory).filter((_, slot) => survivors.includes(slot));
  const scratch = writePartition(path.join(logs, "scratch"), [kept], { indexIntervalBytes: 1 });
  const partsOf = (folder, base) =>
    ["log", "index", "timeindex", "txnindex"]
      .map((part) => path.basename(fileOf(logs, base, part)))
      .filter((name) => fs.existsSync(path.join(folder, name)));
  const newNames = partsOf(scratch, 0);
  const oldNames = [0, Number.parseInt(path.basename(filesOf(directory)[1]), 10)].flatMap((base) =>
    partsOf(directory, base),
  );
  for (const name of newNames) fs.renameSync(path.join(scratch, name), path.join(directory, `${name}.cleaned`));
  fs.rmdirSync(scratch);
  const steps = [
    ...newNames.map((name) => [`${name}.cleaned`, `${name}.swap`]),
    ...oldNames.map((name) => [name, `${name}.deleted`]),
    ...newNames.map((name) => [`${name}.swap`, name]),
  ];
  for (const [from, to] of steps.slice(0, renames)) fs.renameSync(path.join(directory, from), path.join(directory, to));
  return stampFiles(logs);
}
