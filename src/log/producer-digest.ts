/**
 * The batches of a segment that decide its producers' state, cut down to bytes that can cross threads: markers whole, and
 * of each producer's run of data the headers of the first batch with records and of the last.
 */

import { ByteBuilder, bufferOf, copyRange, dataViewOf } from "../base/bytes.js";
import { MalformedError } from "../base/errors.js";
import type { Int64 } from "../base/int64.js";
import type { Limits } from "../base/limits.js";
import { markerOf } from "../codec/batch/control.js";
import { V2 } from "../codec/batch/layout.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import { BatchView } from "../codec/batch/view.js";

const NOT_YET = -1;

export class ProducerDigest {
  private readonly output = new ByteBuilder();
  /** For each producer in a run, where the header of its last batch lies. */
  private readonly lastHeaders = new Map<Int64, number>();

  /** No run reaches across `snapshotOffset`, so that the state at that offset can be replayed too. */
  constructor(private snapshotOffset = Number.POSITIVE_INFINITY) {}

  visit(batch: BatchView): void {
    const { producerId, bytes, start } = batch;
    if (producerId < 0) return;
    if (batch.baseOffset >= this.snapshotOffset) {
      this.lastHeaders.clear();
      this.snapshotOffset = Number.POSITIVE_INFINITY;
    }
    if (batch.isControl) {
      this.output.append(bytes, start, batch.end);
      this.lastHeaders.delete(producerId);
      return;
    }
    const known = this.lastHeaders.get(producerId);
    const at = known === undefined || known === NOT_YET ? this.output.claim(V2.headerBytes) : known;
    copyRange(bytes, start, start + V2.headerBytes, this.output.bytes, at);
    if (known === NOT_YET) this.lastHeaders.set(producerId, at);
    else if (known === undefined && batch.recordCount !== 0) this.lastHeaders.set(producerId, NOT_YET);
  }

  finish(): Uint8Array {
    return this.output.borrow();
  }
}

/** Only the header of a data batch may be read. */
export function replayDigest(digest: Uint8Array, visit: (batch: BatchView) => void): void {
  const bytes = bufferOf(digest);
  const view = dataViewOf(digest);
  const batch = new BatchView();
  for (let at = 0; at < bytes.length; at += batch.isControl ? batch.size : V2.headerBytes) {
    visit(batch.point(bytes, view, at, at));
  }
}

/**
 * A copy for keeping, without the committed transactions that decide nothing: those that lie between two commits of their
 * producer, and during which no other transaction was aborted. So its size depends on the number of producers and aborts.
 */
export function thinDigest(digest: Uint8Array, limits: Limits, snapshotOffset = Number.POSITIVE_INFINITY): Buffer {
  const records = new RecordCursor(limits);
  const kept = new Map<number, Uint8Array>();
  /** For each producer that has had a marker: the batches since, and its last transaction if a commit may supersede it. */
  const producers = new Map<Int64, { open: number[]; hasRecords: boolean; spare: number[] }>();
  let lastAbortAt = -1;
  replayDigest(digest, (batch) => {
    const { producerId, start } = batch;
    kept.set(start, digest.subarray(start, start + (batch.isControl ? batch.size : V2.headerBytes)));
    if (batch.baseOffset >= snapshotOffset) {
      producers.clear();
      snapshotOffset = Number.POSITIVE_INFINITY;
    }
    const producer = producers.get(producerId);
    const outcome = batch.isTransactional ? markerOf(batch, records)?.outcome : undefined;
    if (outcome === "ABORT") lastAbortAt = start;
    if (outcome) {
      const supersedes = outcome === "COMMIT" && producer?.hasRecords;
      if (supersedes) for (const at of producer.spare) kept.delete(at);
      const spare = supersedes && lastAbortAt < producer.open[0] ? [...producer.open, start] : [];
      producers.set(producerId, { open: [], hasRecords: false, spare });
    } else if (producer && batch.isTransactional && !batch.isControl) {
      producer.open.push(start);
      producer.hasRecords ||= batch.recordCount !== 0;
    } else {
      producers.delete(producerId);
    }
  });
  return Buffer.concat([...kept.values()]);
}

/** Whether bytes from a file can be replayed. */
export function isDigest(bytes: Uint8Array, limits: Limits): boolean {
  const records = new RecordCursor(limits);
  try {
    replayDigest(bytes, (batch) => {
      const end = batch.isControl ? batch.end : batch.start + V2.headerBytes;
      if (batch.magic !== 2 || batch.size < V2.headerBytes || end > bytes.length) throw new RangeError("not a batch");
      markerOf(batch, records);
    });
    return true;
  } catch (error) {
    if (error instanceof RangeError || error instanceof MalformedError) return false;
    throw error;
  }
}
