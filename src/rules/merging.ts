/** Which neighbouring segments become one. */
import { MAX_INT32 } from "../base/bytes.js";
import { OFFSET_INDEX, TIME_INDEX } from "../codec/index/indexes.js";

export interface SegmentSpan {
  readonly baseOffset: number;
  readonly endOffset: number;
  readonly firstTime: number;
  readonly largestTime: number;
}

export interface MergeCandidate extends SegmentSpan {
  readonly logBytes: number;
  readonly indexBytes: number;
  readonly timeIndexBytes: number;
  /** Set where an interrupted merge could cost the segment its transaction index. */
  readonly mustStayAlone: boolean;
}

export interface MergeLimits {
  readonly logBytes: number;
  readonly indexBytes: number;
  /** Retention drops whole segments, so old records merged with young ones would be kept too long. */
  readonly timeSpanMs: number;
}

// Leaves room for the merged segment's indexes.
const USABLE_SHARE_OF_FREE_SPACE = 0.9;

export const withinFreeSpace = (limits: MergeLimits, freeBytes: number): MergeLimits => ({
  ...limits,
  logBytes: Math.min(limits.logBytes, USABLE_SHARE_OF_FREE_SPACE * freeBytes),
});

/** Greedy runs, oldest first, as the broker forms them. Every candidate is in exactly one, perhaps alone. */
export function groupSegments<T extends MergeCandidate>(candidates: readonly T[], limits: MergeLimits): T[][] {
  const groups: T[][] = [];
  let merged: MergeCandidate | undefined;
  for (const candidate of candidates) {
    const grown = merged && joinIfFits(merged, candidate, limits);
    if (grown) {
      groups[groups.length - 1].push(candidate);
      merged = grown;
    } else {
      groups.push([candidate]);
      merged = candidate;
    }
  }
  return groups;
}

/** The two as one segment, or undefined if that would pass a limit. An empty second one always fits. */
export function joinIfFits(
  first: MergeCandidate,
  second: MergeCandidate,
  limits: MergeLimits,
): MergeCandidate | undefined {
  if (second.logBytes === 0) return first;
  const joined = join(first, second);
  return fits(joined, limits) ? joined : undefined;
}

function join(first: MergeCandidate, second: MergeCandidate): MergeCandidate {
  const times = first.logBytes === 0 ? second : first;
  return {
    baseOffset: first.baseOffset,
    endOffset: second.endOffset,
    logBytes: first.logBytes + second.logBytes,
    // A segment's first batch has no index entries of its own, but may get them once it is not the first.
    indexBytes: first.indexBytes + second.indexBytes + OFFSET_INDEX.entryBytes,
    timeIndexBytes: first.timeIndexBytes + second.timeIndexBytes + TIME_INDEX.entryBytes,
    firstTime: Math.min(times.firstTime, second.firstTime),
    largestTime: Math.max(times.largestTime, second.largestTime),
    mustStayAlone: first.mustStayAlone || second.mustStayAlone,
  };
}

function fits(segment: MergeCandidate, limits: MergeLimits): boolean {
  return (
    !segment.mustStayAlone &&
    segment.logBytes <= Math.min(limits.logBytes, MAX_INT32) &&
    Math.max(segment.indexBytes, segment.timeIndexBytes) <= limits.indexBytes &&
    segment.endOffset - 1 - segment.baseOffset <= MAX_INT32 &&
    segment.largestTime - segment.firstTime <= limits.timeSpanMs
  );
}
