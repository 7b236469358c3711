/**
 * A starting broker and a consumer, in miniature. It shares nothing with kseg's handling of leftovers, and
 * test/interop/crash.interop.js holds it to Kafka's own loaders.
 */
import { crc32, crc32c } from "@node-rs/crc32";
import { decodeBatches } from "#src/index.js";
import { childrenOf, remembering } from "./trees.js";

/** One release for each set of start-up rules. */
export const RELEASES = ["2.1.1", "2.8.2", "4.4.0"];

const INDEXES = ["index", "timeindex", "txnindex"];
const NO_BYTES = Buffer.alloc(0);
const SOME_TOPIC_ID = `version: 0\ntopic_id: ${"Q".repeat(22)}`;

const nameOf = (base, ending) => `${String(base).padStart(20, "0")}.${ending}`;
const baseOf = (name) => Number.parseInt(name, 10);
const endOf = (base, batches) => (batches.at(-1)?.lastOffset ?? base - 1) + 1;
const int64 = (bytes, at) => Number(bytes.readBigInt64BE(at));

/** `{ partitions, problems }` of a log directory. A problem is what stops a broker, or makes it serve or delete wrongly. */
export function startUp(release, disk, logs) {
  const children = childrenOf(disk, logs);
  const problems = [];
  const checkpoint = (name) => {
    const lines = linesOf(children.get(name)?.data.bytes, name, problems);
    return new Map(lines.map(([topic, partition, offset]) => [`${topic}-${partition}`, Number(offset)]));
  };
  const [starts, recoveryPoints, cleaned] = ["log-start", "recovery-point", "cleaner", "replication"].map((kind) =>
    checkpoint(`${kind}-offset-checkpoint`),
  );
  const partitions = {};
  for (const [name, node] of children) {
    if (node.kind !== "directory") continue;
    if (!/^.+-\d+(\.[0-9a-f]{32}-delete)?$/.test(name)) problems.push(`${name} is no partition's name`);
    const files = new Map([...childrenOf(disk, `${logs}/${name}`)].map(([file, { data }]) => [file, data?.bytes]));
    const own = [];
    linesOf(files.get("leader-epoch-checkpoint"), "leader-epoch-checkpoint", own);
    if (!/^version: 0\ntopic_id: \S{22}\s*$/.test(files.get("partition.metadata") ?? SOME_TOPIC_ID))
      own.push("partition.metadata is malformed");
    // A broker reads these two files even of a partition that it is about to delete.
    if (name.endsWith("-delete")) {
      problems.push(...own);
      continue;
    }
    const recoverFrom = children.has(".kafka_cleanshutdown") ? undefined : (recoveryPoints.get(name) ?? 0);
    const view = consume(load(release, files, recoverFrom), starts.get(name) ?? 0, release, own);
    for (const [file, bytes] of files)
      if (file.endsWith(".snapshot") && !isSoundSnapshot(bytes)) own.push(`${file} is corrupt`);
    problems.push(...own.map((problem) => `${name}: ${problem}`));
    partitions[name] = { ...view, cleanerOffset: cleaned.get(name) ?? 0 };
  }
  return { partitions, problems };
}

function linesOf(bytes = NO_BYTES, name, problems) {
  const [version, count, ...lines] = bytes.toString().split("\n");
  if (bytes.length > 0 && (version !== "0" || lines.pop() !== "" || String(lines.length) !== count))
    problems.push(`${name} is malformed`);
  return lines.map((line) => line.split(" "));
}

const isSoundSnapshot = (bytes) => bytes.length >= 10 && bytes.readUInt32BE(2) === crc32c(bytes.subarray(6));

/** `batches` are the intact ones that framing leads to, and `soundBytes` is where the first damage begins. */
const parseLog = remembering((bytes) => {
  const batches = [];
  let soundBytes = 0;
  for (let position = 0, end = 0; position + 26 <= bytes.length; position = end) {
    end = position + 12 + bytes.readInt32BE(position + 8);
    if (end < position + 26 || end > bytes.length) break;
    const own = bytes.subarray(position, end);
    const isIntact =
      own[16] === 2
        ? own.readUInt32BE(17) === crc32c(own.subarray(21))
        : own.readUInt32BE(12) === crc32(own.subarray(16));
    if (!isIntact) continue;
    if (soundBytes === position) soundBytes = end;
    const [batch] = decodeBatches(own);
    const records = batch.records.map(({ offset, key, value, timestamp }) => ({
      offset,
      key: key && Buffer.from(key).toString("latin1"),
      value: value && Buffer.from(value).toString("latin1"),
      timestamp: Number(timestamp),
    }));
    batches.push({ ...batch, position, records, isAbort: batch.isControl && batch.records[0]?.key[3] === 0 });
  }
  return { batches, soundBytes };
});

/** Settles `files` as the release does, and gives the segments, oldest first. */
function load(release, files, recoverFrom) {
  const named = (pattern) => [...files.keys()].filter((name) => /^\d{20}\./.test(name) && pattern.test(name)).sort();
  const endOfFile = (name) => endOf(baseOf(name), parseLog(files.get(name)).batches);
  const move = (swap) => {
    files.set(swap.slice(0, -".swap".length), files.get(swap));
    files.delete(swap);
  };
  const lowestCleaned = Math.min(...named(/\.cleaned$/).map(baseOf));
  const recovered = new Set();
  if (release !== "4.4.0")
    for (const swap of named(/\.swap$/)) for (const index of INDEXES) files.delete(nameOf(baseOf(swap), index));
  for (const swap of named(/\.swap$/)) if (baseOf(swap) >= lowestCleaned) files.delete(swap);

  const swaps = named(/\.log\.swap$/);
  if (release === "4.4.0") {
    const [low, high] = [Math.min(...swaps.map(baseOf)), Math.max(...swaps.map(endOfFile))];
    for (const name of named(/(?<!\.swap)$/)) if (baseOf(name) >= low && baseOf(name) < high) files.delete(name);
    named(/\.swap$/).forEach(move);
  } else {
    for (const swap of swaps) {
      const overlaps = (log) => baseOf(log) < endOfFile(swap) && endOfFile(log) > baseOf(swap);
      for (const log of named(/\.log$/).filter(overlaps)) files.delete(log);
      recovered.add(baseOf(swap));
      move(swap);
    }
  }

  const segments = [];
  const bases = named(/\.log$/).map(baseOf);
  for (const [slot, base] of bases.entries()) {
    const [log, index, timeindex, txnindex] = ["log", ...INDEXES].map((part) => files.get(nameOf(base, part)));
    const { batches, soundBytes } = parseLog(log);
    const isUnflushed = recoverFrom !== undefined && !(bases[slot + 1] <= recoverFrom);
    const isRecovered = isUnflushed || recovered.has(base) || (!index && release !== "2.1.1");
    const isDamaged = soundBytes < log.length;
    if (isRecovered)
      segments.push({ base, isRecovered, batches: batches.filter((batch) => batch.position < soundBytes) });
    else segments.push({ base, batches, isDamaged, index, timeindex, txnindex });
    if (isUnflushed && isDamaged) break;
  }
  return segments;
}

function checkIndexes({ base, batches, isDamaged, index = NO_BYTES, timeindex = NO_BYTES }, release, problems) {
  if (isDamaged) problems.push(`segment ${base} is damaged`);
  for (let at = 0; at + 8 <= index.length && !isDamaged; at += 8) {
    const batch = batches.find(({ position }) => position === index.readInt32BE(at + 4));
    if (!batch || batch.lastOffset > base + index.readInt32BE(at)) problems.push(`the index of ${base} misleads`);
  }
  const largest = Math.max(-1, ...batches.map((batch) => Number(batch.maxTimestamp)));
  // With no entry the mtime decides, which is all that a swap leaves to the oldest brokers.
  const indexed = timeindex.length >= 12 ? int64(timeindex, timeindex.length - (timeindex.length % 12) - 12) : -1;
  if (indexed < largest && !(indexed === -1 && release === "2.1.1"))
    problems.push(`retention takes segment ${base} for older than it is`);
}

function consume(segments, checkpointedStart, release, problems) {
  // While an overflowing segment is split, it and its pieces have the same batches. A consumer gets each offset once.
  const overflowing = segments.filter(({ base, batches }) => endOf(base, batches) - base > 2 ** 31);
  const repeatsOverflow = ({ base, batches }) =>
    overflowing.some((one) => one.base < base && endOf(base, batches) <= endOf(one.base, one.batches));
  const open = new Map();
  const aborted = [];
  let end = 0;
  for (const segment of segments) {
    const { base, batches, isRecovered, txnindex = NO_BYTES } = segment;
    if (base < end && !repeatsOverflow(segment)) problems.push(`segment ${base} overlaps the one before`);
    end = endOf(base, batches);
    if (!isRecovered) checkIndexes(segment, release, problems);
    for (const { producerId, baseOffset, isTransactional, isControl, isAbort } of batches) {
      if (isTransactional && !isControl && !open.has(producerId)) open.set(producerId, baseOffset);
      if (isAbort && isRecovered && open.has(producerId))
        aborted.push({ producerId, first: open.get(producerId), last: baseOffset });
      if (isControl) open.delete(producerId);
    }
    for (let at = 0; at + 34 <= txnindex.length; at += 34) {
      const [first, last] = [int64(txnindex, at + 10), int64(txnindex, at + 18)];
      aborted.push({ producerId: txnindex.readBigInt64BE(at + 2), first, last });
      if (!batches.some((batch) => batch.isAbort && batch.baseOffset === last))
        problems.push(`the transaction index of ${base} has an entry with no marker`);
    }
  }

  if (end < checkpointedStart) return consume([{ base: checkpointedStart, batches: [] }], 0, release, problems);
  const logStartOffset = Math.max(checkpointedStart, segments[0]?.base ?? 0);
  const lastStableOffset = Math.max(Math.min(end, ...open.values()), logStartOffset);
  const isHidden = ({ isTransactional, producerId, lastOffset }) =>
    lastOffset >= lastStableOffset ||
    (isTransactional &&
      aborted.some((it) => it.producerId === producerId && it.first <= lastOffset && lastOffset < it.last));
  const data = segments
    .filter((one) => !repeatsOverflow(one))
    .flatMap(({ batches }) => batches.filter((batch) => !batch.isControl));
  const recordsOf = (batches) =>
    batches.flatMap(({ records }) => records.filter(({ offset }) => offset >= logStartOffset));
  const committed = recordsOf(data.filter((batch) => !isHidden(batch)));
  return { logStartOffset, logEndOffset: end, lastStableOffset, uncommitted: recordsOf(data), committed };
}
