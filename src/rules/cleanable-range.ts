/** How much of a log the cleaner may touch. */

export type CleaningBound = "active-segment" | "log-end" | "high-watermark" | "open-transaction" | "min-compaction-lag";

export interface CleanableRange {
  /** The cleaner takes the segments below this offset, which is a base offset or the log's end. */
  readonly endOffset: number;
  /** What keeps it from going further, and at which offset. */
  readonly bound: CleaningBound;
  readonly boundOffset: number;
}

export interface CleaningLimits {
  readonly segments: readonly { readonly segment: { readonly baseOffset: number }; readonly largestTime: number }[];
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  readonly highWatermark: number;
  /** Below it, every transaction has a replicated outcome. */
  readonly lastStableOffset: number;
  /** Where the last cleaning ended. */
  readonly firstDirtyOffset: number;
}

/** The share of the bytes below `endOffset` that has not been cleaned. A segment that holds both kinds counts as both. */
export function dirtyRatio<Segment extends { readonly baseOffset: number; readonly nextBaseOffset?: number }>(
  log: { readonly segments: readonly Segment[]; bytes(segments: readonly Segment[]): number },
  firstDirty: number,
  endOffset: number,
): number {
  const cleanBytes = log.bytes(log.segments.filter(({ baseOffset }) => baseOffset < firstDirty));
  const dirty = log.segments.filter(
    (one) => one.baseOffset < endOffset && (one.nextBaseOffset ?? endOffset) > firstDirty,
  );
  const dirtyBytes = firstDirty < endOffset ? log.bytes(dirty) : 0;
  return dirtyBytes === 0 ? 0 : dirtyBytes / (cleanBytes + dirtyBytes);
}

export function findCleanableRange(
  limits: CleaningLimits,
  options: { readonly nowMs: number; readonly minCompactionLagMs: number; readonly includesActive: boolean },
): CleanableRange {
  const { segments, logEndOffset, logStartOffset: start } = limits;
  const bases = segments.map(({ segment }) => segment.baseOffset);
  const slotOf = (offset: number) =>
    Math.max(
      bases.findLastIndex((base) => base <= offset),
      0,
    );
  const bounds: [CleaningBound, number][] = [
    options.includesActive ? ["log-end", logEndOffset] : ["active-segment", bases.at(-1) ?? start],
    ["high-watermark", limits.highWatermark],
    ["open-transaction", limits.lastStableOffset],
  ];
  if (options.minCompactionLagMs > 0) {
    const dirty = segments.slice(slotOf(limits.firstDirtyOffset));
    const young = dirty.find(({ largestTime }) => largestTime > options.nowMs - options.minCompactionLagMs);
    if (young) bounds.push(["min-compaction-lag", young.segment.baseOffset]);
  }
  const [bound, boundOffset] = bounds.reduce((lowest, other) => (other[1] < lowest[1] ? other : lowest));

  const roundedDown = bound === "log-end" ? boundOffset : (bases[slotOf(boundOffset)] ?? start);
  // With no key to read at or above the log start, the broker cleans nothing.
  return { endOffset: roundedDown > start ? roundedDown : (bases[0] ?? start), bound, boundOffset };
}
