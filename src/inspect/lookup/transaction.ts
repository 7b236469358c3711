/** What became of one record's transaction, without reading the whole partition. */
import { KsegError } from "../../base/errors.js";
import { toInt64 } from "../../base/int64.js";
import { markerOf } from "../../codec/batch/control.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { decodeProducerSnapshot } from "../../codec/files/producer-snapshot.js";
import type { Context } from "../../io/context.js";
import { decodeFile } from "../../io/files.js";
import type { Partition } from "../../log/log.js";
import { MarkerScan } from "../../log/marker-scan.js";
import { seekOffset } from "../../log/reader/seek.js";
import { findSegment } from "../../log/segment.js";
import type { FoundBatch } from "./search.js";

export interface TransactionOutcome {
  /** `unknown`: its marker may lie in damage, or in a segment that is not at hand. */
  readonly state: "committed" | "aborted" | "open" | "unknown";
  readonly markerOffset?: number;
}

/** The producer's next marker decides. Snapshots that show the transaction still open let the scan skip ahead. */
export async function findTransactionOutcome(
  context: Context,
  partition: Partition,
  { producerId, position, sizeBytes }: FoundBatch,
  offset: number,
): Promise<TransactionOutcome> {
  const { segments } = partition;
  const openUntil = lastKnownOpenAt(context, partition, producerId, offset);
  const segment = segments[findSegment(segments, openUntil)];
  const behindRecord = segment.baseOffset <= offset ? position + sizeBytes : 0;
  const from = Math.max(behindRecord, openUntil > offset ? seekOffset(context, segment, openUntil).position : 0);
  const scan = new MarkerScan(context, segments, openUntil, from);
  const producer = toInt64(producerId);
  const records = new RecordCursor(context.limits);
  let outcome: TransactionOutcome | undefined;
  while (!outcome && !scan.isAtEnd) {
    await scan.readOn((batch) => {
      const marker = batch.producerId === producer ? markerOf(batch, records) : undefined;
      if (!marker) return false;
      outcome = { state: marker.outcome === "ABORT" ? "aborted" : "committed", markerOffset: batch.baseOffset };
      return true;
    });
  }
  return outcome ?? { state: scan.obstacle ? "unknown" : "open" };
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
