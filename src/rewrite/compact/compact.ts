import { KsegError, refusal } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import { addInt64 } from "../../base/int64.js";
import { shellPath } from "../../base/shell.js";
import type { TopicSettings } from "../../cluster/settings/settings.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import {
  type CleaningPolicy,
  type CleaningVerdict,
  judgeRecords,
  type RemovedRecords,
} from "../../inspect/cleaning/pass.js";
import type { KeyMemoryOptions } from "../../io/context.js";
import { cores } from "../../io/context.js";
import { scratchDirectory } from "../../keys/scratch-directory.js";
import { threadsWithin } from "../../keys/table.js";
import type { PartitionLocation } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { openPartition, type Partition } from "../../log/log.js";
import { findSegment, readAbortedTransactions, type Segment } from "../../log/segment.js";
import type { LogSurvey } from "../../log/survey.js";
import { surveyLog } from "../../log/survey.js";
import {
  type CleanableRange,
  type CleaningBound,
  dirtyRatio,
  findCleanableRange,
} from "../../rules/cleanable-range.js";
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
import { planMerge } from "./merge-plan.js";
import { warnOfCleaning, warnOfUnreplicated } from "./warnings.js";

/** The options of `compact`. */
export interface CompactOptions extends RewriteOptions, CleaningOptions, KeyMemoryOptions {
  /** Rolls the active segment first, so that it is cleaned too. */
  readonly includeActive?: boolean;
  /** `purge` removes tombstones at once and `keep` removes none. By default they go at their delete horizon. */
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

/** Runs the log cleaner's pass, as Kafka 4.4 would, on a partition or on the compacted topics of log directories. */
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
      plan: (partition: Partition) => planCompaction(job, partition, job.node.settingsOf(partition), options),
    };
  };
  const threads = Math.min(options.threads ?? cores(), threadsWithin(options));
  return rewrite(path, { name: "compact", prepare }, { ...options, threads });
}

/** By sizes alone, without reading a record. */
async function estimateDirtyRatio(partition: Log, includesActive = false): Promise<number> {
  const { offset: end } = await partition.end();
  const cleanableEnd = includesActive ? end : (partition.segments.at(-1)?.baseOffset ?? 0);
  return dirtyRatio(partition, partition.firstDirtyOffset(end), cleanableEnd);
}

async function dirtiestFirst(job: Job): Promise<readonly PartitionLocation[]> {
  if (job.locations.length < 2) return job.locations;
  const ranked: { location: PartitionLocation; ratio: number }[] = [];
  for (const location of job.context.across("ranking", job.locations)) {
    try {
      ranked.push({ location, ratio: await estimateDirtyRatio(await openPartition(job.context, location)) });
    } catch (error) {
      // Planning will meet the same error, and report it.
      if (!(error instanceof KsegError)) throw error;
      ranked.push({ location, ratio: 0 });
    }
  }
  return ranked.sort((a, b) => b.ratio - a.ratio).map(({ location }) => location);
}

async function planCompaction(
  job: Job,
  partition: Partition,
  settings: TopicSettings,
  options: CompactOptions,
): Promise<Plan<CompactDetails>> {
  const { context, nowMs } = job;
  requireUntiered(partition, job.node);
  requirePolicy(partition, settings, "compact", isNamed(job, options));
  await requireDirty(partition, options);
  if (settings.isPolicyKnown) settings.get("cleanup.policy");
  const notes: string[] = [];
  const survey = await surveyLog(partition, claimedHighWatermark(partition, options, notes));
  const aborted = new Map(partition.segments.map((segment) => [segment, readAbortedTransactions(context, segment)]));
  requireAgreement(partition, survey, [...aborted.values()].flat());

  const includesActive = options.includeActive === true;
  const minCompactionLagMs = settings.get("min.compaction.lag.ms");
  const range = findCleanableRange(survey, { nowMs, minCompactionLagMs, includesActive });
  const cleanable = partition.segments.filter((segment) => segment.baseOffset < range.endOffset);
  const policy: CleaningPolicy = {
    nowMs,
    deleteRetentionMs: settings.get("delete.retention.ms"),
    tombstones: options.tombstones ?? "expire",
    firstDirtyOffset: survey.firstDirtyOffset,
  };
  partition.startPhase("reading keys", cleanable);
  const verdict = await judgeRecords(context, survey, cleanable, policy);
  if (verdict.removed.keyless > 0 && !settings.isPolicyKnown) throw keylessRecords(partition, verdict.removed.keyless);

  const replacements = planReplacements(partition, verdict, aborted, policy);
  const sizes = new Map(replacements.map((step) => [step.segment, step.estimatedBytes]));
  const sizeAfter = (segment: Segment) => sizes.get(segment) ?? partition.sizeOf(segment);
  const rolls = cleanable.length > 0 && cleanable.length === partition.segments.length;
  const merge = planMerge(partition, survey.segments.slice(0, cleanable.length), sizeAfter, settings);
  const steps: Step[] = [
    ...removeDeletedFiles(partition),
    ...(rolls ? planRoll(partition, survey.segments[cleanable.length - 1], survey.producers) : []),
    ...replacements,
    ...merge.steps,
    ...planCheckpoint(partition, range, policy),
  ];
  return {
    steps,
    logEndOffset: survey.logEndOffset,
    indexIntervalBytes: settings.get("index.interval.bytes"),
    estimatedAfter: {
      segments: partition.segments.length - merge.segmentsSaved + Number(rolls),
      bytes: partition.segments.reduce((sum, segment) => sum + sizeAfter(segment), 0),
    },
    details: describe(survey, range, verdict),
    settings: settings.used(),
    notes,
    warnings: [
      ...warnOfCleaning(verdict, settings, options),
      ...warnOfUnreplicated(partition, job.node, range.endOffset),
    ],
  };
}

async function requireDirty(partition: Partition, { minDirtyRatio, includeActive }: CompactOptions): Promise<void> {
  if (minDirtyRatio === undefined) return;
  const ratio = await estimateDirtyRatio(partition, includeActive);
  if (ratio > minDirtyRatio) return;
  throw new NotApplicable({
    code: "clean-enough",
    file: partition.directory,
    problem: `its dirty ratio is only ${ratio.toFixed(2)}`,
  });
}

/** Going by either one alone could hide committed records or bring aborted ones out. */
function requireAgreement(partition: Partition, { transactions }: LogSurvey, entries: AbortedTransaction[]): void {
  const [disagreement] = transactions.compareWithIndex(entries);
  if (!disagreement) return;
  const segment = partition.segments[Math.max(findSegment(partition.segments, disagreement.offset), 0)];
  throw refusal({
    code: "txn-index-disagrees",
    file: segment.indexes.txnindex ?? segment.path,
    problem: disagreement.problem,
    remedy: `rebuild the index with \`kseg reindex ${shellPath(partition.directory)}\``,
  });
}

const keylessRecords = ({ directory }: Partition, count: number) =>
  refusal({
    code: "keyless-records",
    file: directory,
    problem: `it holds ${plural(count, "record")} with no key, which suggests that it is not a compacted topic, and compaction would remove them`,
    remedy: "if you mean that, give --config cleanup.policy=compact",
  });

/** Oldest first, so that no tombstone goes before the value that it hides. */
function planReplacements(
  log: Log,
  verdict: CleaningVerdict,
  aborted: Map<Segment, AbortedTransaction[]>,
  policy: CleaningPolicy,
): StepOf<"replace">[] {
  const { dropped, stamped, keptHeaders } = verdict;
  const deleteHorizon = addInt64(policy.nowMs, Math.min(policy.deleteRetentionMs, Number.MAX_SAFE_INTEGER));
  return verdict.segments.flatMap(
    ({ segment, firstOrdinal, endOrdinal, landmarks, hasNeedlessHeader, neededAborts }) => {
      const entries = aborted.get(segment) ?? [];
      const keptEntries = entries.filter((entry) => neededAborts.has(entry.lastOffset));
      const droppedCount = dropped.count(firstOrdinal, endOrdinal);
      const changes = droppedCount + stamped.count(firstOrdinal, endOrdinal) + entries.length - keptEntries.length;
      if (changes === 0 && !hasNeedlessHeader) return [];
      const edit = { kind: "filter", firstOrdinal, landmarks, dropped, stamped, deleteHorizon, keptHeaders } as const;
      const estimatedBytes = Math.round(
        log.sizeOf(segment) * (1 - droppedCount / Math.max(endOrdinal - firstOrdinal, 1)),
      );
      return [{ kind: "replace", segment, edit, aborted: keptEntries, estimatedBytes }];
    },
  );
}

/** Last of all: a checkpoint that ran ahead of the cleaning would let tombstones expire that never took effect. */
function planCheckpoint(partition: Partition, { endOffset }: CleanableRange, policy: CleaningPolicy): Step[] {
  const advances = partition.logDirectory && partition.name && endOffset > policy.firstDirtyOffset;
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
