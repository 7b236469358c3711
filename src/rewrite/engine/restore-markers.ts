/**
 * An ABORT marker, its entry in the transaction index and its aborted records have to come back in that order: an entry
 * with no marker makes the cleaner delete the producer's later records, and records with no entry are served. The first
 * and the last may share a log, so where no swap is safe the markers are put in by themselves beforehand.
 */

import { dataViewOf, KiB, MAX_INT32 } from "../../base/bytes.js";
import { BatchView } from "../../codec/batch/view.js";
import { type AbortedTransaction, decodeTxnIndex } from "../../codec/index/txn-index.js";
import type { Context } from "../../io/context.js";
import { decodeFile } from "../../io/files.js";
import { unlessMalformed } from "../../log/damage.js";
import type { Segment } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";
import type { PartitionFiles } from "./partition-files.js";
import { SegmentWriter } from "./segment-writer.js";

const LAYOUT = { indexIntervalBytes: 4 * KiB, maxLogBytes: MAX_INT32 };

interface KeptMarker {
  readonly offset: number;
  readonly bytes: Buffer;
}

/** The markers below `endOffset` that the kept log has, its transaction index names, and `segment` lacks. */
export async function findLostMarkers(
  context: Context,
  segment: Segment,
  kept: { log: string; txnindex: string },
  endOffset: number,
): Promise<KeptMarker[]> {
  const lost = new Set(entriesOf(context, kept.txnindex).map(({ lastOffset }) => lastOffset));
  for (const { lastOffset } of entriesOf(context, segment.indexes.txnindex)) lost.delete(lastOffset);
  // The log is about to be replaced, damage and all.
  if (lost.size > 0) await batchesIn(context, segment, "skip").each((batch) => void lost.delete(batch.lastOffset));
  const log = { path: kept.log, baseOffset: segment.baseOffset };
  const markers: KeptMarker[] = [];
  const visit = ({ isControl, lastOffset: offset, bytes, start, end }: BatchView) => {
    if (isControl && offset < endOffset && lost.delete(offset))
      markers.push({ offset, bytes: Buffer.from(bytes.subarray(start, end)) });
  };
  if (lost.size > 0) await batchesIn(context, log, "skip").each(visit);
  return markers;
}

/** Stages `segment` with the markers in their places, and with the entries that it has now. */
export async function stageWithMarkers(
  files: PartitionFiles,
  segment: Segment,
  markers: readonly KeptMarker[],
): Promise<void> {
  const { context } = files;
  const writer = new SegmentWriter(files, segment.baseOffset, segment.info, LAYOUT);
  // Only damage to a base offset puts a batch out of order or out of reach.
  const append = (batch: BatchView) => {
    if (batch.baseOffset >= writer.endOffset && writer.hasRoomFor(batch)) writer.append(batch);
  };
  let next = 0;
  const appendMarkersBelow = (offset: number) => {
    for (; next < markers.length && markers[next].offset < offset; next++) {
      const { bytes } = markers[next];
      append(new BatchView().point(bytes, dataViewOf(bytes), 0, 0));
    }
  };
  const visit = (batch: BatchView) => {
    appendMarkersBelow(batch.baseOffset);
    append(batch);
  };
  try {
    await batchesIn(context, segment, "skip").each(visit);
    appendMarkersBelow(Number.POSITIVE_INFINITY);
    writer.finish(entriesOf(context, segment.indexes.txnindex));
  } finally {
    writer.close();
  }
}

/** A repair may have kept an index that cannot be decoded. */
function entriesOf({ disk }: Context, path: string | undefined): AbortedTransaction[] {
  return path === undefined ? [] : (unlessMalformed(() => decodeFile(disk, path, decodeTxnIndex)) ?? []);
}
