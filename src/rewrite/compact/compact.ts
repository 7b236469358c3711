import { KsegError, refusal } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import { addInt64 } from "../../base/int64.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import type { CleaningPolicy, CleaningVerdict, RemovedRecords } from "../../inspect/cleaning/pass.js";
import { type KeyMemoryOptions, withinMemory } from "../../io/context.js";
import { scratchDirectory } from "../../keys/scratch-directory.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { LogSurvey } from "../../log/survey.js";
import { type CleanableRange, type CleaningBound, dirtyRatio } from "../../rules/cleanable-range.js";
import {
  type CleaningOptions,
  claimedHighWatermark,
  isNamed,
  requirePolicy,
  requireSensibleCleaning,
  requireUntiered,
} from "../engine/eligibility.js";
import { planRoll } from "../engine/log-ends.js";
import { type Job, NotApplicable, type RewriteOptions, type RewriteReport } from "../engine/operation.js";
import { type Plan, removeDeletedFiles, type Step, type StepOf } from "../engine/plan.js";
import { rewrite } from "../engine/rewrite.js";
import { judgeLog } from "./judge.js";
import { planMerge } from "./merge-plan.js";
import { warnOfCleaning, warnOfUnreplicated } from "./warnings.js";

/** The options of `compact`. */
export interface CompactOptions extends RewriteOptions, CleaningOptions, KeyMemoryOptions {
  /** Rolls the active segment first, so that it is cleaned too. */
  readonly includeActive?: boolean;
  /** `purge` removes tombstones at once and `keep` removes none. By default they are removed at their delete horizon. */
  readonly tombstones?: "expire" | "purge" | "keep";
  /** Skips a log unless more than this share of it has not been cleaned yet. */
  readonly minDirtyRatio?: number;
}

/** What `compact` reports of each partition. */
export interface CompactDetails {
  /** Data records in the whole partition. */
  readonly recordsBefore: number;
  readonly recordsAfter: number;
  readonly removed: Readonly<RemovedRecords>;
  /** Among the cleaned records. */
  readonly keptTombstones: number;
  readonly distinctKeys: number;
  /** Records from this offset on are left as they are, because of `bound` at `boundOffset`. */
  readonly cleanedBelowOffset: number;
  readonly bound: CleaningBound;
  readonly boundOffset: number;
}

export function compact(
  path: string | readonly string[],
  options: CompactOptions = {},
): Promise<RewriteReport<CompactDetails>> {
  const prepare = async (job: Job) => {
    if (options.scratch !== undefined) scratchDirectory(job.context);
    requireSensibleCleaning(job, options);
    return {
      notes: job.node.notes,
      order: await dirtiestFirst(job),
      plan: (log: Log) => planCompaction(job, log, options),
    };
  };
  return rewrite(path, { name: "compact", prepare }, withinMemory(options));
}

/** By sizes alone, without reading a record. */
async function estimateDirtyRatio(log: Log, includesActive = false): Promise<number> {
  const { offset: end } = await log.end();
  const cleanableEnd = includesActive ? end : (log.segments.at(-1)?.baseOffset ?? 0);
  return dirtyRatio(log, log.firstDirtyOffset(end), cleanableEnd);
}

async function dirtiestFirst(job: Job): Promise<readonly PartitionLocation[]> {
  if (job.locations.length < 2) return job.locations;
  const ranked: { location: PartitionLocation; ratio: number }[] = [];
  for (const location of job.context.across("ranking", job.locations)) {
    try {
      ranked.push({ location, ratio: await estimateDirtyRatio(await Log.open(job.context, location)) });
    } catch (error) {
      // Planning will meet the same error, and report it.
      if (!(error instanceof KsegError)) throw error;
      ranked.push({ location, ratio: 0 });
    }
  }
  return ranked.sort((a, b) => b.ratio - a.ratio).map(({ location }) => location);
}

async function planCompaction(job: Job, log: Log, options: CompactOptions): Promise<Plan<CompactDetails>> {
  const settings = job.node.settingsOf(log);
  requireUntiered(log, job.node);
  requirePolicy(log, settings, "compact", isNamed(job, options));
  await requireDirty(log, options);
  // Reading a setting makes the plan list it.
  if (settings.isPolicyKnown) settings.get("cleanup.policy");
  const notes: string[] = [];
  const { survey, aborted, range, cleanable, policy, verdict } = await judgeLog(log, {
    claimedHighWatermark: claimedHighWatermark(log, options, notes),
    nowMs: job.nowMs,
    includesActive: options.includeActive === true,
    minCompactionLagMs: settings.get("min.compaction.lag.ms"),
    deleteRetentionMs: settings.get("delete.retention.ms"),
    tombstones: options.tombstones ?? "expire",
  });
  if (verdict.removed.keyless > 0 && !settings.isPolicyKnown) throw keylessRecords(log, verdict.removed.keyless);

  if (verdict.dropped.size === 0 && verdict.stamped.size > 0)
    notes.push(
      "No record is removed yet. This sets the time at which tombstones and old transaction markers will be removed.",
    );

  const replacements = planReplacements(log, verdict, aborted, policy);
  const sizes = new Map(replacements.map((step) => [step.segment, step.estimatedBytes]));
  const sizeAfter = (segment: Segment) => sizes.get(segment) ?? log.sizeOf(segment);
  const rolls = cleanable.length > 0 && cleanable.length === log.segments.length;
  const merge = planMerge(log, survey.segments.slice(0, cleanable.length), sizeAfter, settings);
  const steps: Step[] = [
    ...removeDeletedFiles(log),
    ...(rolls ? planRoll(log, survey.segments[cleanable.length - 1], survey.producers) : []),
    ...replacements,
    ...merge.steps,
    ...planCheckpoint(log, range, policy),
  ];
  return {
    steps,
    logEndOffset: survey.logEndOffset,
    hasNoTransactions: survey.transactions.isEmpty,
    indexIntervalBytes: settings.get("index.interval.bytes"),
    estimatedAfter: {
      segments: log.segments.length - merge.segmentsSaved + Number(rolls),
      bytes: log.segments.reduce((sum, segment) => sum + sizeAfter(segment), 0),
    },
    details: describe(survey, range, verdict),
    settings: settings.used(),
    notes,
    warnings: [...warnOfCleaning(verdict, settings, options), ...warnOfUnreplicated(log, job.node, range.endOffset)],
  };
}

async function requireDirty(log: Log, { minDirtyRatio, includeActive }: CompactOptions): Promise<void> {
  if (minDirtyRatio === undefined) return;
  const ratio = await estimateDirtyRatio(log, includeActive);
  if (ratio > minDirtyRatio) return;
  throw new NotApplicable({
    code: "clean-enough",
    file: log.directory,
    problem: `its dirty ratio is only ${ratio.toFixed(2)}`,
  });
}

const keylessRecords = ({ directory }: Log, count: number) =>
  refusal({
    code: "keyless-records",
    file: directory,
    problem: `it holds ${plural(count, "record")} with no key, which suggests that it is not a compacted topic, and compaction would remove them`,
    remedy: 'if you mean that, give `config: { "cleanup.policy": "compact" }`',
  });

/** Oldest first, so that no tombstone is removed before the value that it hides. */
function planReplacements(
  log: Log,
  verdict: CleaningVerdict,
  aborted: ReadonlyMap<Segment, AbortedTransaction[]>,
  policy: CleaningPolicy,
): StepOf<"replace">[] {
  const { dropped, stamped } = verdict;
  const deleteHorizon = addInt64(policy.nowMs, Math.min(policy.deleteRetentionMs, Number.MAX_SAFE_INTEGER));
  return verdict.segments.flatMap(
    ({ segment, firstOrdinal, endOrdinal, splitPoints, hasNeedlessHeader, neededAborts, keptHeaders }) => {
      const entries = aborted.get(segment) ?? [];
      const keptEntries = entries.filter((entry) => neededAborts.has(entry.lastOffset));
      const droppedCount = dropped.count(firstOrdinal, endOrdinal);
      const changes = droppedCount + stamped.count(firstOrdinal, endOrdinal) + entries.length - keptEntries.length;
      if (changes === 0 && !hasNeedlessHeader) return [];
      const edit = { kind: "filter", firstOrdinal, splitPoints, dropped, stamped, deleteHorizon, keptHeaders } as const;
      const estimatedBytes = Math.round(
        log.sizeOf(segment) * (1 - droppedCount / Math.max(endOrdinal - firstOrdinal, 1)),
      );
      return [{ kind: "replace", segment, edit, aborted: keptEntries, estimatedBytes }];
    },
  );
}

/** Last of all: a checkpoint that ran ahead of the cleaning would let tombstones expire that never took effect. */
function planCheckpoint(log: Log, { endOffset }: CleanableRange, policy: CleaningPolicy): Step[] {
  const advances = log.logDirectory && log.name && endOffset > policy.firstDirtyOffset;
  return advances ? [{ kind: "checkpoint", checkpoint: "cleaner", offset: endOffset, isCleanerAdvance: true }] : [];
}

function describe(survey: LogSurvey, range: CleanableRange, verdict: CleaningVerdict): CompactDetails {
  const { removed, keptTombstones, distinctKeys } = verdict;
  const recordsBefore = survey.segments.reduce((sum, segment) => sum + segment.dataRecords, 0);
  return {
    recordsBefore,
    recordsAfter: recordsBefore - (verdict.dropped.size - removed.markers),
    removed,
    keptTombstones,
    distinctKeys,
    cleanedBelowOffset: range.endOffset,
    bound: range.bound,
    boundOffset: range.boundOffset,
  };
}
