/** What a partition holds, read with none of kseg's readers, and what a writer may have done to it. */
import assert from "node:assert/strict";
import { crc32c } from "@node-rs/crc32";
import { namesIn, readFile, remembering } from "../../crash/support/trees.js";
import { decompress } from "../../support/bytes.js";
import { isMarker, LOGS } from "./subjects.js";

const CODECS = ["none", "gzip", "snappy", "lz4", "zstd"];
const HEADER_BYTES = 61;

function recordsIn(batch) {
  const codec = CODECS[batch[22] & 7];
  const bytes = codec === "none" ? batch.subarray(HEADER_BYTES) : decompress(codec, batch.subarray(HEADER_BYTES));
  let position = 0;
  const varint = () => {
    let zigzag = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      zigzag += (bytes[position] & 0x7f) * scale;
      more = bytes[position++] >= 0x80;
    }
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  };
  const field = () => {
    const length = varint();
    return length < 0 ? null : bytes.toString("hex", position, (position += length));
  };
  return Array.from({ length: batch.readInt32BE(57) }, () => {
    const end = varint() + position++;
    const timestamp = Number(batch.readBigInt64BE(27)) + varint();
    const offset = Number(batch.readBigInt64BE(0)) + varint();
    const content = `${timestamp} ${field()} ${field()} ${bytes.toString("hex", position, end)}`;
    position = end;
    return { offset, content };
  });
}

/** Tries every byte as a batch's start, which is slow and cannot be misled by a wrong length. */
const batchesIn = remembering((log) => {
  const found = [];
  for (let position = 0; position + HEADER_BYTES <= log.length; position++) {
    const size = 12 + log.readInt32BE(position + 8);
    if (log[position + 16] !== 2 || size < HEADER_BYTES || position + size > log.length) continue;
    const batch = log.subarray(position, position + size);
    if (crc32c(batch.subarray(21)) !== batch.readUInt32BE(17)) continue;
    found.push({ end: Number(batch.readBigInt64BE(0)) + batch.readInt32BE(23) + 1, records: recordsIn(batch) });
    position += size - 1;
  }
  return found;
});

const filesIn = (disk, directory, suffix) =>
  namesIn(disk, directory, suffix).map((name) => readFile(disk, `${directory}/${name}`));

/** Every record and marker in a partition's directory, as `{ offset, content }`. */
export const storedRecords = (disk, directory) =>
  filesIn(disk, directory, ".log").flatMap((log) => batchesIn(log).flatMap(({ records }) => records));

function activeSegment(disk, directory) {
  const name = namesIn(disk, directory, ".log").at(-1);
  const bytes = readFile(disk, `${directory}/${name}`);
  return { name, bytes, end: batchesIn(bytes).at(-1)?.end ?? Number.parseInt(name, 10) };
}

function checkpointed(disk, logs, name, partition) {
  const line = new RegExp(`^${partition.replace(/-(\d+)$/, " $1")} (\\d+)$`, "m");
  return Number(line.exec(readFile(disk, `${logs}/${name}-offset-checkpoint`)?.toString())?.[1] ?? 0);
}

/** Whether a broker tells consumers to pass over this batch, which it learns from the transaction indexes alone. */
function isIndexedAsAborted(disk, directory, { producerId, baseOffset }) {
  return filesIn(disk, directory, ".txnindex").some((index) => {
    for (let entry = 0; entry + 34 <= index.length; entry += 34) {
      const [producer, first, last] = [2, 10, 18].map((field) => Number(index.readBigInt64BE(entry + field)));
      if (producer === producerId && first <= baseOffset && baseOffset <= last) return true;
    }
    return false;
  });
}

/**
 * Holds the log directory `logs` on `disk` against `scene.disk`, the damaged one that the writer was given.
 * `asked` is what its command line allows: `mayDrop(offset, batch, isKept)`, the lowest and highest of the new `ends`, and
 * `isInDoubt(batch)` for a transaction that it has said it may get wrong.
 */
export function judgeWrite(scene, disk, logs, asked) {
  const { subject, damage } = scene;
  const directory = `${logs}/${subject.partition}`;
  const isKept = judgeRecords(scene, disk, directory, checkpointed(disk, logs, "log-start", subject.partition), asked);

  const [before, after] = [activeSegment(scene.disk, subject.directory), activeSegment(disk, directory)];
  const isUntouched = before.name === after.name && before.bytes.equals(after.bytes);
  const [lowest, highest] = asked.ends ?? [damage.end ?? subject.end, subject.end];
  if (!isUntouched || asked.ends)
    assert.ok(after.end >= lowest && after.end <= highest, `the log ends at ${after.end}`);

  const [was, is] = [
    checkpointed(scene.disk, LOGS, "replication", subject.partition),
    checkpointed(disk, logs, "replication", subject.partition),
  ];
  assert.ok(is >= Math.min(was, lowest), `the high watermark fell from ${was} to ${is}`);

  for (const batch of subject.batches) {
    const { marker } = batch;
    // A transaction whose marker is cut off the log's end is open again.
    if (!marker || marker.baseOffset >= lowest) continue;
    if (!batch.records.some(({ offset }) => isKept(offset)) || asked.isInDoubt?.(batch)) continue;
    const isHidden = isIndexedAsAborted(disk, directory, batch);
    if (isHidden === isIndexedAsAborted(scene.disk, subject.directory, batch)) continue;
    assert.equal(isHidden, batch.outcome === "aborted", `consumers now misjudge ${batch.outcome} ${batch.baseOffset}`);
  }
}

/** Returns a test of whether consumers can still reach the record or marker at an offset. */
function judgeRecords({ subject, damage, disk: damaged }, disk, directory, logStartOffset, asked) {
  const pristine = new Map(storedRecords(subject.disk, subject.directory).map((one) => [one.offset, one.content]));
  const stored = storedRecords(disk, directory);
  const isTrue = ({ offset, content }) => pristine.get(offset) === content;
  const falseBefore = storedRecords(damaged, subject.directory).filter((record) => !isTrue(record));
  for (const { offset, content } of stored.filter((record) => !isTrue(record))) {
    const wasThere = falseBefore.some((record) => record.offset === offset && record.content === content);
    assert.ok(wasThere, `offset ${offset} now has a record that it never had`);
  }

  const kept = new Set(stored.filter(isTrue).map(({ offset }) => offset));
  const isKept = (offset) => kept.has(offset) && offset >= logStartOffset;
  const dropped = subject.batches
    .filter((batch) => !damage.hit.includes(batch))
    .flatMap((batch) => offsetsOf(batch).filter((offset) => !isKept(offset) && !asked.mayDrop?.(offset, batch, isKept)))
    .filter((offset) => offset >= (damage.start ?? subject.start));
  assert.ok(dropped.length === 0, `it dropped offsets ${dropped}, unasked`);
  return isKept;
}

export const offsetsOf = (batch) => (isMarker(batch) ? [batch.baseOffset] : batch.records.map(({ offset }) => offset));
