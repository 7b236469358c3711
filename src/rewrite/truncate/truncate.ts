/**
 * Cuts a log's head, its tail or both. The order of the steps makes each stop on the way a log that is merely less truncated:
 *
 *   tail   lower the checkpoints, save the producers' state at the new end, delete segments newest first, replace the
 *          segment with the cut, trim the epochs, remove later snapshots (which a broker would ignore anyway)
 *   head   raise the log start, which hides the records to remove, delete segments oldest first, replace the first that stays
 */

import { usageError } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { tieringOf } from "../../cluster/tiering.js";
import { CHECKPOINT_FILES, type CheckpointKind, offsetFileName } from "../../codec/files/names.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { loadProducerState, type ProducerState } from "../../log/producer-state.js";
import type { Segment } from "../../log/segment.js";
import { requireNarrowSelection, requireUntiered } from "../engine/eligibility.js";
import { planDeletion, planSnapshot, trimLeaderEpochs } from "../engine/log-ends.js";
import { type Job, NotApplicable, type RewriteOptions, type RewriteReport } from "../engine/operation.js";
import { type Plan, removeDeletedFiles, type Step, type StepOf } from "../engine/plan.js";
import { neededHeaders, planRemoval, type RecordChoice } from "../engine/removal.js";
import { rewrite } from "../engine/rewrite.js";
import { type Cut, findCut, type LogPoint, resolveAfter, resolveBefore } from "./points.js";
import { warnOfOverlap, warnOfTruncation } from "./warnings.js";

/** At least one of the two has to be given. The offset that is named stays. */
export interface TruncateOptions extends RewriteOptions, SettingsOptions {
  /** Removes all before this offset, or before the first record dated then or later. */
  readonly before?: LogPoint;
  /** Removes all after this offset, or from the first record dated later than this. */
  readonly after?: LogPoint;
}

/** What `truncate` reports of each partition. */
export interface TruncateDetails {
  readonly logStartOffsetBefore: number;
  readonly logStartOffsetAfter: number;
  readonly logEndOffsetBefore: number;
  readonly logEndOffsetAfter: number;
  /** Where records are removed from the tail. Below the new end if the cut falls inside a batch; null if there is no cut. */
  readonly cutOffset: number | null;
  /** Transactions whose markers are cut off. */
  readonly reopenedTransactions: readonly { readonly producerId: bigint; readonly firstOffset: number }[];
}

export async function truncate(
  path: string | readonly string[],
  options: TruncateOptions,
): Promise<RewriteReport<TruncateDetails>> {
  const offsets = requireSensible(options);
  const prepare = async (job: Job) => {
    requireNarrowSelection(job, options, offsets.length > 0);
    return {
      notes: job.node.notes,
      plan: async (log: Log) => {
        requireUntiered(log, job.node);
        log.startPhase("finding where to truncate");
        return planTruncation(log, job.node, await findKept(log, options), options);
      },
    };
  };
  return rewrite(path, { name: "truncate", prepare }, options);
}

/** Returns the offsets among the two points. */
function requireSensible({ before, after }: TruncateOptions): number[] {
  if (!before && !after)
    throw usageError({
      code: "nothing-selected",
      problem: "no point to truncate at was given",
      remedy: "give `before` or `after`",
    });
  return [before, after].flatMap((point) => (point && "offset" in point ? [point.offset] : []));
}

/** The offsets that stay, and the log's end once the rest is gone. */
interface Kept {
  readonly firstOffset: number;
  readonly lastOffset: number;
  readonly endOffset: number;
  readonly cut: Cut | undefined;
}

export async function planTruncation(
  log: Log,
  node: Node,
  kept: Kept,
  options: Pick<TruncateOptions, "before" | "after">,
): Promise<Plan<TruncateDetails>> {
  const { segments, startOffset: start } = log;
  const { offset: end, doubt } = await log.end();
  const settings = node.settingsOf(log);
  const { cut, endOffset } = kept;
  const newStart = Math.min(Math.max(start, kept.firstOffset), endOffset);
  const head = segments.filter((one) => (one.nextBaseOffset ?? end) <= kept.firstOffset && one.baseOffset < endOffset);
  const tail = cut ? segments.filter((segment) => segment.baseOffset > cut.segment.baseOffset) : [];
  const remaining = segments.slice(head.length, segments.length - tail.length);

  const producers = await loadProducerState(log, endOffset);
  const replacements = await planEdges(log, remaining[0], kept, producers);
  const isCut = tail.length > 0 || replacements.some((step) => step.size !== undefined);
  // These are removed last, so they also tell a second run that the first did not finish.
  const laterSnapshots = options.after ? log.snapshots.filter(({ offset }) => offset > endOffset) : [];
  const movesEnd = isCut || laterSnapshots.length > 0;
  // Under tiered storage the epochs also cover what is remote, which its broker deletes once they no longer do.
  const lastingStart =
    tieringOf(log, node) && newStart === start ? (checkpointedOffset(log, "logStart") ?? 0) : newStart;
  const firstEpochOffset = options.before ? lastingStart : 0;

  const changes: Step[] = [
    ...(isCut ? [...lowerCheckpoints(log, endOffset), ...planSnapshot(log, endOffset, producers)] : []),
    ...(newStart > start ? raiseLogStart(log, newStart, head.length + replacements.length > 0) : []),
    ...(await planDeletion(log, head.length, end)),
    ...tail.toReversed().map((segment): Step => ({ kind: "delete", segment })),
    ...replacements,
    ...trimLeaderEpochs(log, firstEpochOffset, movesEnd ? endOffset : undefined),
    ...laterSnapshots.map(({ offset }): Step => ({ kind: "side-file", name: offsetFileName(offset, "snapshot") })),
  ];
  const details: TruncateDetails = {
    logStartOffsetBefore: start,
    logStartOffsetAfter: newStart,
    logEndOffsetBefore: end,
    logEndOffsetAfter: endOffset,
    cutOffset: isCut ? Math.min(kept.lastOffset + 1, endOffset) : null,
    reopenedTransactions: endOffset < end ? await findReopened(log, producers, end) : [],
  };
  const saved = replacements.reduce((sum, step) => sum + log.sizeOf(step.segment) - step.estimatedBytes, 0);
  return {
    steps: changes.length > 0 ? [...removeDeletedFiles(log), ...changes] : [],
    logEndOffset: endOffset,
    indexIntervalBytes: settings.get("index.interval.bytes"),
    estimatedAfter: {
      segments: remaining.length || Number(head.length > 0),
      bytes: log.bytes(remaining) - saved,
    },
    lacksRecords: movesEnd,
    details,
    settings: settings.used(),
    notes: [],
    warnings: [
      ...(doubt ? [`More may be removed than is shown, since ${doubt.problem}.`] : []),
      ...(await warnOfOverlap(log, head.at(-1), kept.firstOffset)),
      ...warnOfTruncation(log, node, details, cut),
    ],
  };
}

async function findKept(log: Log, { before, after }: TruncateOptions): Promise<Kept> {
  const { offset: end, doubt, isMisplaced } = await log.end();
  if (doubt && (isMisplaced || !after)) throw doubt;
  const firstOffset = before ? await resolveBefore(log, before, end) : 0;
  const lastOffset = after ? await resolveAfter(log, after) : Number.POSITIVE_INFINITY;
  // Damage after the last intact batch is no obstacle only if all of it is to be cut off.
  if (doubt && lastOffset >= end) throw doubt;
  const hasTail = lastOffset + 1 < end || (lastOffset + 1 === end && (log.segments.at(-1)?.info.size ?? 0) > 0);
  const cut = hasTail ? await findCut(log, lastOffset) : undefined;
  const endOffset = cut?.endOffset ?? end;
  if (before && after && firstOffset >= Math.min(endOffset, lastOffset + 1)) {
    throw new NotApplicable({
      code: "empty-slice",
      file: log.directory,
      problem: "no record would remain",
      remedy: "`before` names the first record to keep, and `after` the last",
    });
  }
  return { firstOffset, lastOffset, endOffset, cut };
}

/** Rewrites the first and the last segment that stay, where they hold something that does not. */
async function planEdges(
  log: Log,
  first: Segment | undefined,
  { firstOffset, lastOffset, endOffset, cut }: Kept,
  producers: ProducerState,
): Promise<StepOf<"replace">[]> {
  const choice: RecordChoice = {
    admitsBatch: (batch) =>
      batch.baseOffset < firstOffset || batch.lastOffset > lastOffset || batch.recordCount === undefined,
    takes: ({ offset }) => offset < firstOffset || offset > lastOffset,
  };
  const needsHeader = neededHeaders(log, producers, endOffset);
  const steps: StepOf<"replace">[] = [];
  for (const segment of new Set([first && first.baseOffset < firstOffset ? first : undefined, cut?.segment])) {
    if (!segment) continue;
    const size = segment === cut?.segment ? cut.size : undefined;
    const { step, records } = await planRemoval(log, segment, choice, needsHeader, size);
    if (records > 0 || (size ?? segment.info.size) < segment.info.size) steps.push(step);
  }
  return steps;
}

/** A log start above the end makes a broker delete every segment, and the others would vouch for records yet to come. */
export const lowerCheckpoints = (log: Log, endOffset: number): Step[] =>
  (Object.keys(CHECKPOINT_FILES) as CheckpointKind[])
    .filter((checkpoint) => (checkpointedOffset(log, checkpoint) ?? 0) > endOffset)
    .map((checkpoint) => ({ kind: "checkpoint", checkpoint, offset: endOffset }));

/** A partition on its own has no checkpoint, but its copy under `output` gets one. */
const raiseLogStart = ({ logDirectory }: Log, offset: number, removesRecords: boolean): Step[] =>
  logDirectory || removesRecords ? [{ kind: "checkpoint", checkpoint: "logStart", offset }] : [];

async function findReopened(log: Log, atCut: ProducerState, end: number) {
  const open = atCut.entries().filter(({ currentTxnFirstOffset }) => currentTxnFirstOffset >= 0);
  if (open.length === 0) return [];
  const atEnd = await loadProducerState(log, end);
  const stillOpen = new Set(atEnd.entries().map(({ currentTxnFirstOffset }) => currentTxnFirstOffset));
  return open
    .filter(({ currentTxnFirstOffset }) => !stillOpen.has(currentTxnFirstOffset))
    .map(({ producerId, currentTxnFirstOffset }) => ({ producerId, firstOffset: currentTxnFirstOffset }))
    .sort((a, b) => a.firstOffset - b.firstOffset);
}
