/**
 * When an open transaction began. Its records carry whatever times their producer chose, and one that replays old events
 * must not look as if it hung. So they are compared with the broker's own clock, which markers and mtimes show.
 */

import { toInt64 } from "../../base/int64.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { ProducerEntry } from "../../codec/files/producer-snapshot.js";
import { STOP } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { findSegment, mtimeMsOf } from "../../log/segment.js";

/** Clocks differ a little, and a record is dated before it is sent. */
const CLOCK_SLACK_MS = 60_000;

export interface TransactionStart {
  readonly timeMs: number;
  readonly source: "record" | "snapshot" | "marker" | "file" | "coordinator";
  /** Whether any of its batches is still in the log. */
  readonly isInLog: boolean;
}

/** An earlier marker takes a longer scan to find, so it is sought only if the records are dated before `doubtBeforeMs`. */
export async function findTransactionStart(
  log: Log,
  producer: ProducerEntry,
  doubtBeforeMs: number,
): Promise<TransactionStart> {
  const { segments } = log;
  const firstOffset = Math.max(producer.currentTxnFirstOffset, log.startOffset);
  const lastOffset = producer.lastOffset < 0 ? Number.POSITIVE_INFINITY : producer.lastOffset;
  const producerId = toInt64(producer.producerId);
  const slot = Math.max(findSegment(segments, firstOffset), 0);
  let start: TransactionStart = { timeMs: Number(producer.timestamp), source: "snapshot", isInLog: false };
  const findFirstBatch = (batch: BatchView) => {
    if (batch.lastOffset > lastOffset) return STOP;
    if (batch.lastOffset < firstOffset || batch.producerId !== producerId) return undefined;
    start = { timeMs: Number(batch.maxTimestamp), source: "record", isInLog: true };
    return STOP;
  };
  await log.batches({ fromOffset: firstOffset }, "skip").each(findFirstBatch);

  const segment = segments.at(slot);
  if (!segment) return start;
  if (start.timeMs < 0 || start.timeMs > mtimeMsOf(segment) + CLOCK_SLACK_MS)
    return { ...start, timeMs: mtimeMsOf(segment), source: "file" };
  const claimedMs = start.timeMs + CLOCK_SLACK_MS;
  const findMarker = (batch: BatchView) => {
    if (batch.baseOffset >= producer.currentTxnFirstOffset) return STOP;
    const timeMs = Number(batch.maxTimestamp);
    if (batch.isControl && timeMs > Math.max(claimedMs, start.timeMs)) start = { ...start, timeMs, source: "marker" };
    return undefined;
  };
  for (const earlier of segments.slice(Math.max(slot - 1, 0), slot + 1).toReversed()) {
    if (start.source !== "marker" && start.timeMs < doubtBeforeMs)
      await log.batches({ segments: [earlier] }, "skip").each(findMarker);
  }
  return start;
}
