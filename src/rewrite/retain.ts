import { join } from "node:path";
import { MalformedError } from "../base/errors.js";
import type { TopicSettings } from "../config/settings.js";
import { decodeLeaderEpochs, encodeLeaderEpochs } from "../format/checkpoints.js";
import { LEADER_EPOCH_FILE, offsetFileName } from "../format/file-names.js";
import { encodeProducerSnapshot } from "../format/producer-snapshot.js";
import { loadProducerState } from "../rules/producer-state.js";
import { judgeRetention, type RetentionRule, type RetentionVerdict } from "../rules/retention.js";
import type { Context } from "../storage/context.js";
import { decodeFile } from "../storage/files.js";
import { labelOf } from "../storage/locate.js";
import { logEndOffset, logStartOffset, type Partition } from "../storage/partition.js";
import { totalBytes } from "../storage/segment.js";
import {
  type CleaningOptions,
  claimedHighWatermark,
  isNamed,
  loadCleaningSettings,
  requirePolicy,
} from "./eligibility.js";
import { type Job, NotApplicable, type RewriteOptions, type RewriteReport } from "./operation.js";
import { type Plan, removeDeletedFiles, type Step } from "./plan.js";
import { rewrite } from "./rewrite.js";

/** The limits are the settings `retention.ms` and `retention.bytes`. Kafka's own seven days never apply. */
export interface RetainOptions extends RewriteOptions, CleaningOptions {}

export interface RetainDetails {
  /** Oldest first. `endOffset` is the offset behind the segment. */
  readonly deleted: readonly {
    readonly baseOffset: number;
    readonly endOffset: number;
    readonly bytes: number;
    readonly rule: RetentionRule;
  }[];
  readonly logStartOffsetBefore: number;
  readonly logStartOffsetAfter: number;
  readonly logEndOffset: number;
}

/** Deletes a log's oldest segments by time, size and log start offset, as its broker would. */
export function retain(path: string, options: RetainOptions = {}): Promise<RewriteReport<RetainDetails>> {
  const prepare = async (job: Job) => {
    const cluster = await loadCleaningSettings(job, options);
    return {
      notes: cluster.notes,
      plan: (partition: Partition) => planRetention(job, partition, cluster.forPartition(partition), options),
    };
  };
  return rewrite(path, { name: "retain", prepare }, options);
}

async function planRetention(
  job: Job,
  partition: Partition,
  settings: TopicSettings,
  options: RetainOptions,
): Promise<Plan<RetainDetails>> {
  const { context, nowMs } = job;
  const file = partition.directory;
  requirePolicy(partition, settings, "delete", isNamed(job, options));
  if (settings.isInternal && !isNamed(job, options)) {
    throw new NotApplicable({
      code: "internal-topic",
      file,
      problem: "Kafka trims this topic itself",
      remedy: "to go against that, name it with --topic",
    });
  }
  if (settings.isPolicyKnown) settings.get("cleanup.policy");
  const limitOf = (name: "retention.ms" | "retention.bytes") =>
    settings.sourceOf(name) === "default" ? undefined : settings.get(name);
  const [retentionMs, retentionBytes] = [limitOf("retention.ms"), limitOf("retention.bytes")];
  const start = logStartOffset(partition);
  const hasSegmentsBelowStart = (partition.segments[0]?.nextBaseOffset ?? Number.POSITIVE_INFINITY) <= start;
  if (retentionMs === undefined && retentionBytes === undefined && !hasSegmentsBelowStart) {
    const remedy = "give --retention-ms or --retention-bytes, or --broker-config if the broker sets one";
    throw new NotApplicable({
      code: "no-limit",
      file,
      problem: "no retention limit is known for it, and kseg assumes none",
      remedy,
    });
  }

  const notes: string[] = [];
  const end = await logEndOffset(context, partition);
  const highWatermark = Math.max(claimedHighWatermark(partition, options, notes), start);
  context.startPhase(`${labelOf(partition)}: dating segments`, totalBytes(partition.segments));
  const verdict = await judgeRetention(context, partition, {
    logStartOffset: start,
    retentionBytes: retentionBytes ?? -1,
    retentionMs: retentionMs ?? -1,
    nowMs,
    highWatermark,
    logEndOffset: end,
  });
  const kept = partition.segments.slice(verdict.expired.length);
  const newStart = Math.max(start, kept[0]?.baseOffset ?? end);
  const deleted = verdict.expired.map(({ segment, rule }) => ({
    baseOffset: segment.baseOffset,
    endOffset: segment.nextBaseOffset ?? end,
    bytes: segment.info.size,
    rule,
  }));
  return {
    steps: [...removeDeletedFiles(partition), ...(await planDeletion(context, partition, verdict, newStart))],
    logEndOffset: end,
    indexIntervalBytes: 0,
    estimatedAfter: { segments: Math.max(kept.length, Math.min(deleted.length, 1)), bytes: totalBytes(kept) },
    details: { deleted, logStartOffsetBefore: start, logStartOffsetAfter: newStart, logEndOffset: end },
    settings: settings.used(),
    notes: [...notes, ...explainWhatStays(verdict, highWatermark)],
    warnings: [],
  };
}

/** Segments are unlinked before any byte is written, so that this works on a full disk. */
async function planDeletion(
  context: Context,
  partition: Partition,
  { expired }: RetentionVerdict,
  newStart: number,
): Promise<Step[]> {
  if (expired.length === 0) return [];
  const steps: Step[] = expired.map(({ segment }) => ({ kind: "delete", segment }));
  if (expired.length === partition.segments.length) {
    // An empty segment has to hold the log's end offset before the last one with records goes.
    steps.splice(-1, 0, { kind: "roll", baseOffset: newStart });
    if (!partition.snapshots.some(({ offset }) => offset === newStart)) {
      const producers = await loadProducerState(context, partition, newStart, { onDamage() {} });
      steps.push({
        kind: "side-file",
        name: offsetFileName(newStart, "snapshot"),
        bytes: encodeProducerSnapshot(producers.entries()),
      });
    }
  }
  return [...steps, ...trimLeaderEpochs(context, partition, newStart)];
}

/** Of the epochs that began at or before the new log start, the broker keeps the newest, and has it begin there. */
function trimLeaderEpochs({ disk }: Context, { directory, fileNames }: Partition, startOffset: number): Step[] {
  if (!fileNames.includes(LEADER_EPOCH_FILE)) return [];
  try {
    const epochs = decodeFile(disk, join(directory, LEADER_EPOCH_FILE), decodeLeaderEpochs);
    const newest = epochs.findLastIndex((epoch) => epoch.startOffset <= startOffset);
    if (newest < 0 || (newest === 0 && epochs[0].startOffset === startOffset)) return [];
    const trimmed = [{ epoch: epochs[newest].epoch, startOffset }, ...epochs.slice(newest + 1)];
    return [{ kind: "side-file", name: LEADER_EPOCH_FILE, bytes: encodeLeaderEpochs(trimmed) }];
  } catch (error) {
    // A garbled file is for `repair`, and no reason to leave the disk full.
    if (error instanceof MalformedError) return [];
    throw error;
  }
}

function explainWhatStays({ isHeldByHighWatermark, activeDamage }: RetentionVerdict, highWatermark: number): string[] {
  if (activeDamage)
    return [
      `The active segment stays because it is damaged at byte ${activeDamage.position}: ${activeDamage.problem}.`,
    ];
  return isHeldByHighWatermark
    ? [`Segments that reach past the high watermark, ${highWatermark}, stay although they are past the limit.`]
    : [];
}
