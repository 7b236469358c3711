/**
 * An ABORT marker, its entry in the transaction index and its aborted records have to come back in that order: an entry
 * with no marker makes the cleaner delete the producer's later records, and records with no entry are served. The first
 * and the last may share a log, so where no swap is safe the markers are put in by themselves beforehand.
 */

import { KiB, MAX_INT32 } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import type { BatchView } from "../../codec/batch/view.js";
import { type AbortedTransaction, decodeTxnIndex } from "../../codec/index/txn-index.js";
import type { Context } from "../../io/context.js";
import { readFile } from "../../io/files.js";
import { SegmentReader, scanSegment } from "../../log/reader/segment-reader.js";
import type { LogFile, Segment } from "../../log/segment.js";
import type { PartitionFiles } from "./partition-files.js";
import { SegmentWriter } from "./segment-writer.js";

const LAYOUT = { indexIntervalBytes: 4 * KiB, maxLogBytes: MAX_INT32 };
/** The log is about to be replaced, damage and all. */
const PAST_DAMAGE = { onDamage() {} };

export interface KeptMarker {
  readonly log: LogFile;
  readonly offset: number;
  readonly position: number;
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
  if (lost.size > 0) await scanSegment(context, segment, (batch) => void lost.delete(batch.lastOffset), PAST_DAMAGE);
  const log = { path: kept.log, baseOffset: segment.baseOffset };
  const markers: KeptMarker[] = [];
  const visit = ({ isControl, lastOffset: offset, position }: BatchView) => {
    if (isControl && offset < endOffset && lost.delete(offset)) markers.push({ log, offset, position });
  };
  if (lost.size > 0) await scanSegment(context, log, visit, PAST_DAMAGE);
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
      const reader = new SegmentReader(context, markers[next].log, { from: markers[next].position });
      try {
        if (reader.next() && !reader.damage) append(reader.batch);
      } finally {
        reader.close();
      }
    }
  };
  const visit = (batch: BatchView) => {
    appendMarkersBelow(batch.baseOffset);
    append(batch);
  };
  try {
    await scanSegment(context, segment, visit, PAST_DAMAGE);
    appendMarkersBelow(Number.POSITIVE_INFINITY);
    await writer.finish(entriesOf(context, segment.indexes.txnindex));
  } finally {
    writer.close();
  }
}

/** A repair may have kept an index that cannot be decoded. */
function entriesOf({ disk }: Context, path: string | undefined): AbortedTransaction[] {
  try {
    return path === undefined ? [] : decodeTxnIndex(readFile(disk, path));
  } catch (error) {
    if (error instanceof MalformedError) return [];
    throw error;
  }
}
