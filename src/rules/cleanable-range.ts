/** How much of a log the cleaner may touch. */
import { checkpointedOffset } from "../log/location.js";
import { logStartOffset, type Partition } from "../log/log.js";
import { findSegment, totalBytes } from "../log/segment.js";
import type { LogSurvey, SegmentSurvey } from "../log/survey.js";

export type CleaningBound = "active-segment" | "log-end" | "high-watermark" | "open-transaction" | "min-compaction-lag";

export interface CleanableRange {
  /** The cleaner takes the segments below this offset, which is a base offset or the log's end. */
  readonly endOffset: number;
  /** What keeps it from going further, and at which offset. */
  readonly bound: CleaningBound;
  readonly boundOffset: number;
}

/** As much of a survey as the range depends on. */
export interface CleaningLimits
  extends Pick<LogSurvey, "logStartOffset" | "logEndOffset" | "highWatermark" | "lastStableOffset"> {
  readonly segments: readonly Pick<SegmentSurvey, "segment" | "largestTime">[];
}

/** Where the last cleaning ended, as far as the checkpoint can be believed. */
export function firstDirtyOffset(partition: Partition, logEndOffset: number): number {
  const start = logStartOffset(partition);
  const checkpoint = checkpointedOffset(partition, "cleaner") ?? start;
  return checkpoint < start || checkpoint > logEndOffset ? start : checkpoint;
}

/** The share of the bytes below `endOffset` that has not been cleaned. A segment that holds both kinds counts as both. */
export function dirtyRatio({ segments }: Partition, firstDirty: number, endOffset: number): number {
  const cleanBytes = totalBytes(segments.filter((segment) => segment.baseOffset < firstDirty));
  const dirty = segments.slice(Math.max(findSegment(segments, firstDirty), 0));
  const dirtyBytes = firstDirty < endOffset ? totalBytes(dirty.filter((segment) => segment.baseOffset < endOffset)) : 0;
  return dirtyBytes === 0 ? 0 : dirtyBytes / (cleanBytes + dirtyBytes);
}

export function findCleanableRange(
  partition: Partition,
  survey: CleaningLimits,
  options: { readonly nowMs: number; readonly minCompactionLagMs: number; readonly includesActive: boolean },
): CleanableRange {
  const { segments } = partition;
  const { logEndOffset, logStartOffset: start } = survey;
  const bounds: [CleaningBound, number][] = [
    options.includesActive ? ["log-end", logEndOffset] : ["active-segment", segments.at(-1)?.baseOffset ?? start],
    ["high-watermark", survey.highWatermark],
    ["open-transaction", survey.lastStableOffset],
  ];
  if (options.minCompactionLagMs > 0) {
    const dirty = survey.segments.slice(Math.max(findSegment(segments, firstDirtyOffset(partition, logEndOffset)), 0));
    const young = dirty.find(({ largestTime }) => largestTime > options.nowMs - options.minCompactionLagMs);
    if (young) bounds.push(["min-compaction-lag", young.segment.baseOffset]);
  }
  const [bound, boundOffset] = bounds.reduce((lowest, other) => (other[1] < lowest[1] ? other : lowest));
  const firstBase = segments[0]?.baseOffset ?? start;
  const roundedDown =
    bound === "log-end" ? boundOffset : (segments[findSegment(segments, boundOffset)]?.baseOffset ?? firstBase);
  // With no key to read at or above the log start, the broker cleans nothing.
  return { endOffset: roundedDown > start ? roundedDown : firstBase, bound, boundOffset };
}
