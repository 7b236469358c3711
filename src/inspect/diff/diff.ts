/** Compares two partitions by their records, whatever their codecs, formats and segment boundaries. */

import { type ErrorFields, usageError } from "../../base/errors.js";
import { locateTarget, openTargetLog, type PartitionSelection, selectPartitions } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import type { SchemaSet } from "../../codec/payload/catalog.js";
import { type CommonOptions, Context, withinMemory } from "../../io/context.js";
import { Problems } from "../../log/damage.js";
import { epochsOf } from "../../log/epochs.js";
import { totalBytes } from "../../log/segment.js";
import { bestCopies, lastEpochOf, truncationOffset } from "../../rules/election.js";
import { lookUpIn, type PlacedRecord } from "../lookup/lookup.js";
import { loadSchemas, type SchemaOptions } from "../schemas/load.js";
import { checkpointOf } from "../verify/log-directory.js";
import { changesBetween } from "./changes.js";
import { findUnexplainedGap } from "./compaction.js";
import { tallyAll } from "./slices.js";
import { type Divergence, Tally } from "./tally.js";

/** In a log directory, `topics` and `partitions` have to choose one partition. */
export interface DiffOptions extends CommonOptions, PartitionSelection, SettingsOptions, SchemaOptions {
  /** As for `compact`. Keys are needed only where one side lacks records. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
}

export interface DiffSide {
  readonly path: string;
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  /** Of the last batch. Null if there is none, or its format has no epochs. */
  readonly leaderEpoch: number | null;
  /** As checkpointed. Null outside a log directory. */
  readonly highWatermark: number | null;
  /** Among the offsets that both sides span, records that only this one has. Markers count as records. */
  readonly ownRecords: number;
  readonly firstOwnOffset: number | null;
  /** With schemas: its record at the divergence, decoded, or null if it has no data record there. */
  readonly record?: PlacedRecord | null;
}

/** What `diff` found. */
export interface DiffResult {
  /**
   * - `same`: the same records between the same ends
   * - `equivalent`: retention or compaction accounts for all that one side lacks
   * - `behind`: so far they agree, but one side ends earlier
   * - `disjoint`: one ends before the other starts, so there is nothing to compare
   * - `diverged`: see `divergence`
   */
  readonly verdict: "same" | "equivalent" | "behind" | "disjoint" | "diverged";
  readonly a: DiffSide;
  readonly b: DiffSide;
  /** The copy that a cluster would keep: that with the higher leader epoch, or else the longer. Null if they are level. */
  readonly best: "a" | "b" | null;
  /** Where the other is cut once `best` leads. Null if the epochs show nothing to cut. */
  readonly truncationOffset: number | null;
  readonly equalRecords: number;
  /** Offsets at which the two sides have different records. */
  readonly differentRecords: number;
  /** The first difference that neither retention nor compaction accounts for. */
  readonly divergence: Divergence | null;
  /** Records were put down to compaction, though the topic's policy is unknown. */
  readonly isCompactionAssumed: boolean;
  /** What could not be read or is in doubt, up to 100 places. Unreadable records count as lacking. */
  readonly problems: readonly ErrorFields[];
}

export async function diff(pathA: string, pathB: string, options: DiffOptions = {}): Promise<DiffResult> {
  const context = new Context(withinMemory(options));
  const schemaSet = await loadSchemas(context, options);
  const sides = [await openSide(context, pathA, options), await openSide(context, pathB, options)] as const;
  const [a, b] = sides;
  const startOffset = Math.max(a.range.logStartOffset, b.range.logStartOffset);
  const endOffset = Math.min(a.range.logEndOffset, b.range.logEndOffset);
  const longerSide = a.range.logEndOffset > endOffset ? 0 : b.range.logEndOffset > endOffset ? 1 : undefined;
  const problems = new Problems();
  const scope = {
    context,
    segments: [a.log.segments, b.log.segments],
    fromOffset: startOffset,
    toOffset: Number.POSITIVE_INFINITY,
    problems,
  } as const;
  const tally = new Tally(endOffset);
  const startPhase = (phase: string) => context.startPhase(phase, totalBytes([...a.log.segments, ...b.log.segments]));
  startPhase("comparing");
  const division = await tallyAll(scope, tally, [a.range.logEndOffset, b.range.logEndOffset]);
  for (const { doubt } of sides) if (doubt) problems.add(doubt);

  const { conflict } = tally;
  const firstConflictOffset = conflict?.offset ?? Number.POSITIVE_INFINITY;
  const firstGap = tally.firstGap && tally.firstGap.offset < firstConflictOffset ? tally.firstGap : undefined;
  const isKnownCompacted = sides.some(({ isCompacted }) => isCompacted);
  const isPolicyUnknown = sides.every(({ isCompacted }) => isCompacted === undefined);
  let gap = firstGap;
  if (firstGap && (isKnownCompacted || isPolicyUnknown)) {
    startPhase("reading transactions");
    const transactions = tally.hasTransactions
      ? ([await a.log.transactions(), await b.log.transactions()] as const)
      : undefined;
    startPhase("comparing keys");
    const question = { endOffset, longerSide, firstGap, firstConflictOffset, isKnownCompacted } as const;
    gap = await findUnexplainedGap(context, division, question, transactions, problems);
  }
  const divergence: Divergence | undefined =
    gap && gap.offset < firstConflictOffset
      ? { offset: gap.offset, kind: gap.side === 0 ? "only-in-a" : "only-in-b" }
      : conflict;
  const verdictOf = (): DiffResult["verdict"] => {
    if (divergence) return "diverged";
    if (longerSide !== undefined) return startOffset >= endOffset ? "disjoint" : "behind";
    return tally.firstGap || a.range.logStartOffset !== b.range.logStartOffset ? "equivalent" : "same";
  };
  const [best, level] = bestCopies([a.copy, b.copy]);
  const decoded = schemaSet && divergence && (await decodeAt(divergence.offset, sides, schemaSet));
  return {
    verdict: verdictOf(),
    a: { ...a.range, ...tally.own[0], ...(decoded && { record: decoded.a }) },
    b: { ...b.range, ...tally.own[1], ...(decoded && { record: decoded.b }) },
    best: level ? null : best === a.copy ? "a" : "b",
    truncationOffset: level ? null : truncationOffset(best === a.copy ? b.copy : a.copy, best),
    equalRecords: tally.equalRecords,
    differentRecords: tally.differentRecords,
    divergence: divergence ? { ...divergence, ...(decoded?.changes && { changes: decoded.changes }) } : null,
    isCompactionAssumed: isPolicyUnknown && gap?.offset !== firstGap?.offset,
    problems: problems.list,
  };
}

async function decodeAt(offset: number, sides: readonly Awaited<ReturnType<typeof openSide>>[], schemaSet: SchemaSet) {
  const records: (PlacedRecord | null)[] = [];
  for (const { log, target, location } of sides) {
    const { record } = await lookUpIn(log.context, target, location, { offset }, schemaSet);
    records.push(record?.offset === offset ? record : null);
  }
  const [a, b] = records;
  return { a, b, changes: a && b ? changesBetween(a, b) : undefined };
}

async function openSide(context: Context, path: string, options: DiffOptions) {
  const target = locateTarget(context.disk, path);
  const [location, ...others] = selectPartitions(context.disk, target, target.kind === "log-directory" ? options : {});
  if (!location || others.length > 0 || (target.kind === "file" && target.fileKind !== "log")) {
    throw usageError({
      code: "needs-partition",
      file: path,
      problem: "this is not one partition or segment",
      remedy: "name one, or choose one in a log directory with `topics` and `partitions`",
    });
  }
  const log = await openTargetLog(context, target, location);
  const { likelyPolicy } = (await Node.open(context, target, options)).settingsOf(location);
  const { offset: logEndOffset, doubt } = await log.end();
  const copy = { logStartOffset: log.startOffset, logEndOffset, epochs: await epochsOf(log, logEndOffset) };
  const range = {
    path: target.kind === "file" ? path : location.directory,
    logStartOffset: log.startOffset,
    logEndOffset,
    leaderEpoch: lastEpochOf(copy),
    highWatermark: checkpointOf(log, "highWatermark") ?? null,
  };
  return { log, target, location, copy, range, doubt, isCompacted: likelyPolicy?.compact };
}
