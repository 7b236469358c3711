import type { TopicSettings } from "../../cluster/settings/settings.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { SegmentSurvey } from "../../log/survey.js";
import { groupSegments, type MergeLimits, withinFreeSpace } from "../../rules/merging.js";
import type { MergeSituation, Step } from "../engine/plan.js";
import { swapKeepsTransactions } from "../engine/swap.js";

/** Joins the cleaned segments as far as the topic's limits allow. `estimatedSizeOf` is what each will take by then. */
export function planMerge(
  log: Log,
  cleaned: readonly SegmentSurvey[],
  estimatedSizeOf: (segment: Segment) => number,
  settings: TopicSettings,
): { steps: Step[]; segmentsSaved: number } {
  if (cleaned.length < 2) return { steps: [], segmentsSaved: 0 };
  const limits: MergeLimits = {
    logBytes: settings.get("segment.bytes"),
    indexBytes: settings.get("segment.index.bytes"),
    timeSpanMs: settings.likelyPolicy?.delete ? settings.get("segment.ms") : Number.POSITIVE_INFINITY,
  };
  const canCarryAborts = swapKeepsTransactions((name) => log.fileNames.includes(name));
  const members = cleaned.map(({ segment, endOffset, firstTime, largestTime }) => {
    const span = { baseOffset: segment.baseOffset, endOffset, firstTime, largestTime };
    return { ...span, segment, estimatedBytes: estimatedSizeOf(segment) };
  });
  const formGroups = ({ sizeOf, freeBytes, keepsApart, joined }: MergeSituation) => {
    const candidates = members.flatMap(({ segment, ...own }) => {
      const span = joined?.has(segment) ? joined.get(segment) : own;
      if (!span) return [];
      return {
        ...span,
        segment,
        logBytes: sizeOf(segment, "log"),
        indexBytes: sizeOf(segment, "index"),
        timeIndexBytes: sizeOf(segment, "timeindex"),
        mustStayAlone: !canCarryAborts && sizeOf(segment, "txnindex") > 0,
      };
    });
    const limitsNow = withinFreeSpace(limits, freeBytes);
    const starts = candidates.flatMap(({ baseOffset }, slot) => (slot === 0 || keepsApart?.(baseOffset) ? [slot] : []));
    return starts
      .flatMap((start, slot) => groupSegments(candidates.slice(start, starts[slot + 1]), limitsNow))
      .map((group) => group.map(({ segment }) => segment));
  };

  const sizeOf = (segment: Segment, part: string) =>
    part === "log" ? estimatedSizeOf(segment) : Number(part === "txnindex" && segment.indexes.txnindex !== undefined);
  const groups = formGroups({ sizeOf, freeBytes: Number.POSITIVE_INFINITY });
  const estimatedBytes = groups
    .filter((group) => group.length > 1)
    .map((group) => group.reduce((sum, segment) => sum + estimatedSizeOf(segment), 0))
    .reduce((most, bytes) => Math.max(most, bytes), 0);
  const segmentsSaved = cleaned.length - groups.length;
  const mayMerge = segmentsSaved > 0 || cleaned.some(({ segment }) => estimatedSizeOf(segment) !== log.sizeOf(segment));
  return {
    steps: mayMerge ? [{ kind: "merge", formGroups, estimatedBytes, joining: { members, limits } }] : [],
    segmentsSaved,
  };
}
