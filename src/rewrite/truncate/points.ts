/** Turns the offsets and times that a truncation was asked for into places in the log. */

import { refusal } from "../../base/errors.js";
import { type Int64, toInt64 } from "../../base/int64.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { STOP } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { findSegment, type Segment } from "../../log/segment.js";

/** An offset, or a time in epoch milliseconds. */
export type LogPoint = { readonly offset: number } | { readonly timestamp: bigint };

/** Where the part of the log that stays ends. */
export interface Cut {
  readonly segment: Segment;
  readonly size: number;
  readonly endOffset: number;
  /** Of the last batch that stays. */
  readonly batchOffset?: number;
}

/** The first offset that stays. */
export async function resolveBefore(log: Log, point: LogPoint, logEndOffset: number): Promise<number> {
  if ("timestamp" in point) return (await firstOffsetSince(log, toInt64(point.timestamp), true)) ?? logEndOffset;
  if (point.offset <= logEndOffset) return point.offset;
  throw outOfRange(log, `offset ${point.offset} is past the log end offset, ${logEndOffset}`, logEndOffset);
}

/** The last offset that stays; Infinity if all do. */
export async function resolveAfter(log: Log, point: LogPoint): Promise<number> {
  if ("timestamp" in point) {
    const first = await firstOffsetSince(log, toInt64(point.timestamp + 1n), false);
    return (first ?? Number.POSITIVE_INFINITY) - 1;
  }
  const start = log.startOffset;
  if (point.offset >= start - 1) return point.offset;
  throw outOfRange(log, `offset ${point.offset} is below the log start offset, ${start}`, start - 1);
}

const outOfRange = ({ directory }: Log, problem: string, limit: number) =>
  refusal({ code: "offset-out-of-range", file: directory, problem, remedy: `to remove every record, give ${limit}` });

const undated = ({ lastOffset }: BatchView) =>
  refusal({
    code: "no-timestamps",
    problem: `the record at offset ${lastOffset} has no timestamp, so it is neither older nor newer than a date`,
    remedy: "give an offset instead",
  });

/** Markers count, as they do for a broker. Damage on the way is an error, since it may hide an earlier answer. */
async function firstOffsetSince(log: Log, time: Int64, removesOlder: boolean): Promise<number | undefined> {
  const start = log.startOffset;
  const records = new RecordCursor(log.context.limits);
  let found: number | undefined;
  const visit = (batch: BatchView) => {
    if (batch.lastOffset < start) return undefined;
    if (removesOlder && batch.maxTimestamp < 0 && batch.recordCount !== 0) throw undated(batch);
    if (batch.maxTimestamp < time) return undefined;
    for (records.open(batch); found === undefined && records.next(); ) {
      if (records.timestamp >= time && records.offset >= start) found = records.offset;
    }
    return found === undefined ? undefined : STOP;
  };
  // The time index would skip records that have no time.
  await log.batches(removesOlder ? { fromOffset: start } : { fromTimestamp: time }, "refuse").each(visit);
  return found;
}

/** The point after the last batch that has to stay. Nothing beyond it is read, so damage there is no obstacle. */
export async function findCut(log: Log, lastOffset: number): Promise<Cut> {
  const { context, segments } = log;
  const records = new RecordCursor(context.limits);
  for (let slot = Math.max(findSegment(segments, lastOffset), 0); ; slot--) {
    const segment = segments[slot];
    let cut: Cut = { segment, size: 0, endOffset: segment.baseOffset };
    const visit = (batch: BatchView) => {
      const endOffset = endOfKeptPart(batch, lastOffset, records);
      if (endOffset !== undefined)
        cut = { segment, size: batch.position + batch.size, endOffset, batchOffset: batch.baseOffset };
      return batch.lastOffset >= lastOffset ? STOP : undefined;
    };
    if (segment.baseOffset <= lastOffset) await log.batches({ segments: [segment] }, "refuse").each(visit);
    if (cut.size > 0 || slot === 0) return cut;
  }
}

/** A batch that is cut through keeps its last offset, on which its producer's sequence rests. An old wrapper cannot. */
function endOfKeptPart(batch: BatchView, lastOffset: number, records: RecordCursor): number | undefined {
  if (batch.lastOffset <= lastOffset) return batch.lastOffset + 1;
  if (batch.magic === 2 && batch.baseOffset > lastOffset) return undefined;
  let end: number | undefined;
  for (records.open(batch); records.next() && records.offset <= lastOffset; ) end = records.offset + 1;
  return end !== undefined && batch.magic === 2 ? batch.lastOffset + 1 : end;
}
