/** What became of one record's transaction, without reading the whole partition. */
import { KsegError } from "../base/errors.js";
import { toInt64 } from "../base/int64.js";
import type { BatchView } from "../format/batch-view.js";
import { markerOf } from "../format/control.js";
import { decodeProducerSnapshot } from "../format/producer-snapshot.js";
import { RecordCursor } from "../format/record-cursor.js";
import type { Context } from "../storage/context.js";
import { decodeFile } from "../storage/files.js";
import type { Partition } from "../storage/partition.js";
import { seekOffset } from "../storage/seek.js";
import { findSegment } from "../storage/segment.js";
import { STOP, scanSegment } from "../storage/segment-reader.js";

export interface TransactionOutcome {
  /** `unknown`: its marker may lie in damage, or in a segment that is not at hand. */
  readonly state: "committed" | "aborted" | "open" | "unknown";
  readonly markerOffset?: number;
}

/** The producer's next marker decides. Snapshots that show the transaction still open let the scan skip ahead. */
export async function findTransactionOutcome(
  context: Context,
  partition: Partition,
  producerId: bigint,
  offset: number,
): Promise<TransactionOutcome> {
  const openUntil = lastKnownOpenAt(context, partition, producerId, offset);
  const producer = toInt64(producerId);
  const records = new RecordCursor(context.limits);
  let outcome: TransactionOutcome | undefined;
  let isPastRecord = false;
  const visit = (batch: BatchView) => {
    isPastRecord = batch.lastOffset >= offset;
    const marker = isPastRecord && batch.producerId === producer ? markerOf(batch, records) : undefined;
    if (!marker) return undefined;
    outcome = { state: marker.outcome === "ABORT" ? "aborted" : "committed", markerOffset: batch.baseOffset };
    return STOP;
  };
  for (const segment of partition.segments.slice(findSegment(partition.segments, openUntil))) {
    const from = seekOffset(context, segment, openUntil).position;
    await scanSegment(context, segment, visit, {
      from,
      onDamage({ kind }) {
        if (kind !== "zeros" && (isPastRecord || segment.baseOffset > offset)) outcome = { state: "unknown" };
        return outcome && STOP;
      },
    });
    if (outcome) return outcome;
  }
  return { state: "open" };
}

function lastKnownOpenAt({ disk }: Context, partition: Partition, producerId: bigint, offset: number): number {
  let openUntil = offset;
  for (const snapshot of partition.snapshots.filter((later) => later.offset > offset)) {
    try {
      const entry = decodeFile(disk, snapshot.path, decodeProducerSnapshot).find((p) => p.producerId === producerId);
      if (!entry || entry.currentTxnFirstOffset < 0 || entry.currentTxnFirstOffset > offset) break;
      openUntil = snapshot.offset;
    } catch (error) {
      // A snapshot is only a short cut.
      if (!(error instanceof KsegError)) throw error;
    }
  }
  return openUntil;
}
