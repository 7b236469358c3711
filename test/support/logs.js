/** Builds small partitions for cases that the fixtures do not hold. */
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { offsetFileName } from "#src/codec/files/names.js";
import { IndexBuilder } from "#src/codec/index/indexes.js";
import { decodeBatches, encodeBatch, encodeTxnIndex } from "#src/index.js";

/** An empty directory that is removed after the test. */
export function scratchDirectory(t) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "kseg-test-"));
  t.after(() => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** The fields of a transaction marker's batch. */
export function marker(outcome, producerId, fields = {}) {
  const key = Buffer.from([0, 0, 0, outcome === "ABORT" ? 0 : 1]);
  const records = [{ key, value: Buffer.alloc(6), timestamp: 1000n }];
  return { records, producerId, producerEpoch: 0, isTransactional: true, isControl: true, ...fields };
}

/**
 * Writes a partition with all its indexes. `segments` is a list of lists of batches as `encodeBatch` takes them; a batch
 * with no `baseOffset` follows the one before.
 */
export function writePartition(directory, segments, { startOffset = 0, indexIntervalBytes = 100 } = {}) {
  fs.mkdirSync(directory, { recursive: true });
  const open = new Map();
  let next = startOffset;
  for (const batches of segments) {
    const baseOffset = next;
    const log = Buffer.concat(
      batches.map((batch) => {
        const bytes = encodeBatch({ baseOffset: next, ...batch });
        next = Number(bytes.readBigInt64BE(0)) + bytes.readInt32BE(23) + 1;
        return bytes;
      }),
    );
    const indexes = new IndexBuilder(baseOffset, indexIntervalBytes);
    const aborted = [];
    for (const batch of decodeBatches(log)) {
      indexes.add(batch.position, batch.lastOffset, batch.maxTimestamp);
      trackTransaction(batch, open, aborted);
    }
    const files = { log, ...indexes.finish(), ...(aborted.length > 0 && { txnindex: encodeTxnIndex(aborted) }) };
    for (const [part, bytes] of Object.entries(files)) {
      fs.writeFileSync(path.join(directory, offsetFileName(baseOffset, part)), bytes);
    }
  }
  return directory;
}

function trackTransaction({ producerId, baseOffset, isTransactional, isControl, records }, open, aborted) {
  if (isTransactional && !isControl && !open.has(producerId)) open.set(producerId, baseOffset);
  if (!isControl || records.length === 0 || !open.has(producerId)) return;
  const firstOffset = open.get(producerId);
  open.delete(producerId);
  const lastStableOffset = Math.min(baseOffset + 1, ...open.values());
  if (records[0].key[3] === 0) aborted.push({ producerId, firstOffset, lastOffset: baseOffset, lastStableOffset });
}

/** The paths of a partition's files with this ending, oldest first. */
export function filesOf(directory, suffix = ".log") {
  const names = fs.readdirSync(directory).filter((name) => name.endsWith(suffix));
  return names.sort().map((name) => path.join(directory, name));
}

export const batchesOf = (directory) => filesOf(directory).flatMap((file) => decodeBatches(fs.readFileSync(file)));

export const recordsOf = (directory) => batchesOf(directory).flatMap((batch) => (batch.isControl ? [] : batch.records));

/** Changes a file's bytes: `change` edits them in place or returns new ones. */
export function editFile(file, change) {
  const bytes = fs.readFileSync(file);
  const result = change(bytes);
  fs.writeFileSync(file, result instanceof Uint8Array ? result : bytes);
}

export const flipBit = (file, position) => editFile(file, (bytes) => bytes.writeUInt8(bytes[position] ^ 1, position));

/** Every file below a directory with its bytes, mode and mtime, to show that nothing changed. */
export function treeOf(directory) {
  const names = fs.readdirSync(directory, { recursive: true }).sort();
  return Object.fromEntries(
    names.map((name) => {
      const file = path.join(directory, name);
      const stats = fs.statSync(file);
      if (stats.isDirectory()) return [name, "directory"];
      const digest = createHash("sha256").update(fs.readFileSync(file)).digest("hex");
      return [name, `${stats.size} bytes ${digest} mode ${stats.mode.toString(8)} mtime ${Math.floor(stats.mtimeMs)}`];
    }),
  );
}
