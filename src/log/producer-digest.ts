/**
 * The batches of a segment that decide its producers' state, cut down to bytes that can cross threads: markers whole, and
 * of each producer's run of data the headers of the first batch with records and of the last.
 */
import { ByteBuilder, bufferOf, copyRange, dataViewOf } from "../base/bytes.js";
import type { Int64 } from "../base/int64.js";
import { V2 } from "../codec/batch/layout.js";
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
