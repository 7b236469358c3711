import { usageError } from "../../base/errors.js";
import { warnOfLogStart } from "../../cluster/replica-advice.js";
import type { TopicSettings } from "../../cluster/settings/settings.js";
import { tieringOf } from "../../cluster/tiering.js";
import { findExpired, type RetentionRule } from "../../inspect/retention/pass.js";
import { firstTimestamp } from "../../inspect/retention/segment-times.js";
import type { Log } from "../../log/log.js";
import { endsAtOrBelow } from "../../log/segment.js";
import {
  type CleaningOptions,
  claimedHighWatermark,
  isNamed,
  requirePolicy,
  requireSensibleCleaning,
  requireUntiered,
} from "../engine/eligibility.js";
import { planDeletion, trimLeaderEpochs } from "../engine/log-ends.js";
import { type Job, NotApplicable, type RewriteOptions, type RewriteReport } from "../engine/operation.js";
import { type Plan, removeDeletedFiles } from "../engine/plan.js";
import { rewrite } from "../engine/rewrite.js";
import { findRoom, noteShortfall, type Room, requireExpendable, requireOwnDisk } from "./free.js";
import type { UnreadLoss } from "./readers.js";
import { explainWhatStays, warnOfAssumedPolicy, warnOfMisdated, warnOfUnlimited, warnOfUnread } from "./remarks.js";

/** The limits are the settings `retention.ms` and `retention.bytes`. Kafka's own seven days never apply. */
export interface RetainOptions extends RewriteOptions, CleaningOptions {
  /** In place of the limits: deletes the oldest closed segments of all partitions until the disk has this much free. */
  readonly freeBytes?: number;
  /** Dates each segment without the records that claim to be from the future. */
  readonly ignoreFutureTimestamps?: boolean;
}

/** What `retain` reports of each partition. */
export interface RetainDetails {
  /** Oldest first. `endOffset` is the offset after the segment. */
  readonly deleted: readonly {
    readonly baseOffset: number;
    readonly endOffset: number;
    readonly bytes: number;
    readonly rule: RetentionRule;
  }[];
  readonly logStartOffsetBefore: number;
  readonly logStartOffsetAfter: number;
  readonly logEndOffset: number;
  /** Of the first record that stays. Null if nothing is deleted, nothing stays, or that record has no time. */
  readonly oldestTimestampAfter: bigint | null;
  /** With `freeBytes`: the groups that lose unread records, of those whose offsets are in the same log directory. */
  readonly unread?: readonly UnreadLoss[];
}

export async function retain(
  path: string | readonly string[],
  options: RetainOptions = {},
): Promise<RewriteReport<RetainDetails>> {
  requireSensible(options);
  const { freeBytes } = options;
  const jobs: Job[] = [];
  const prepare = async (job: Job) => {
    jobs.push(job);
    if (freeBytes !== undefined) requireOwnDisk(job, options.backup);
    requireSensibleCleaning(job, options);
    const admit = async (log: Log) => {
      requireEligible(job, log, job.node.settingsOf(log), options);
      const highWatermark = claimedHighWatermark(log, options, []);
      await log.knownEnd();
      return highWatermark;
    };
    const room = freeBytes === undefined ? undefined : await findRoom(job, freeBytes, admit);
    return {
      notes: [...job.node.notes, ...(room?.notes ?? [])],
      plan: (log: Log) => planRetention(job, log, options, room),
    };
  };
  const report = await rewrite(path, { name: "retain", prepare }, options);
  if (freeBytes === undefined || report.mode === "plan") return report;
  return { ...report, notes: [...report.notes, ...jobs.flatMap((job) => noteShortfall(job, freeBytes))] };
}

function requireSensible({ freeBytes, output, config = {} }: RetainOptions): void {
  if (freeBytes === undefined) return;
  const conflict = (problem: string, remedy: string) => usageError({ code: "conflicting-options", problem, remedy });
  if (output !== undefined) throw conflict("`output` leaves the source as it is, and frees nothing", "use `execute`");
  if ("retention.ms" in config || "retention.bytes" in config)
    throw conflict(
      "`freeBytes` looks only at free space, and cannot be combined with a retention limit",
      "run the two one after the other",
    );
}

function requireEligible(job: Job, log: Log, settings: TopicSettings, options: RetainOptions): void {
  requireUntiered(log, job.node);
  requirePolicy(log, settings, "delete", isNamed(job, options));
  if (options.freeBytes !== undefined) requireExpendable(job, log, settings);
  if (settings.isInternal && !isNamed(job, options)) {
    throw new NotApplicable({
      code: "internal-topic",
      file: log.directory,
      problem: "Kafka deletes this topic's old records itself",
      remedy: "to override that, name it with `topics`",
    });
  }
  // Reading a setting makes the plan list it.
  if (settings.isPolicyKnown) settings.get("cleanup.policy");
}

function knownLimits(log: Log, settings: TopicSettings) {
  const limitOf = (name: "retention.ms" | "retention.bytes") =>
    settings.sourceOf(name) === "default" ? undefined : settings.get(name);
  const [retentionMs, retentionBytes] = [limitOf("retention.ms"), limitOf("retention.bytes")];
  const start = log.startOffset;
  const hasSegmentsBelowStart = log.segments.some((segment) => endsAtOrBelow(segment, start));
  if (retentionMs === undefined && retentionBytes === undefined && !hasSegmentsBelowStart) {
    throw new NotApplicable({
      code: "no-limit",
      file: log.directory,
      problem: "no retention limit is known for it, and kseg assumes none",
      remedy: 'give `config["retention.ms"]` or `config["retention.bytes"]`, or `brokerConfig` if the broker sets one',
    });
  }
  return { retentionMs: retentionMs ?? -1, retentionBytes: retentionBytes ?? -1 };
}

async function planRetention(
  job: Job,
  log: Log,
  options: RetainOptions,
  room: Room | undefined,
): Promise<Plan<RetainDetails>> {
  const settings = job.node.settingsOf(log);
  const { context, nowMs } = job;
  requireEligible(job, log, settings, options);
  const limits = room
    ? { retentionMs: -1, retentionBytes: -1, freeBelowOffset: room.freeBelow.get(log.directory) }
    : knownLimits(log, settings);
  const notes: string[] = [];
  const start = log.startOffset;
  const end = await log.knownEnd();
  const highWatermark = Math.max(claimedHighWatermark(log, options, notes), start);
  log.startPhase("dating segments");
  const verdict = await findExpired(log, {
    ...limits,
    logStartOffset: start,
    nowMs,
    highWatermark,
    logEndOffset: end,
    ignoresFuture: options.ignoreFutureTimestamps,
  });
  const kept = log.segments.slice(verdict.expired.length);
  const newStart = Math.max(start, kept[0]?.baseOffset ?? end);
  const deleted = verdict.expired.map(({ segment, rule }) => ({
    baseOffset: segment.baseOffset,
    endOffset: segment.nextBaseOffset ?? end,
    bytes: log.sizeOf(segment),
    rule,
  }));
  const oldest = deleted.length > 0 && kept.length > 0 ? await firstTimestamp(context, kept[0], newStart) : -1;
  const unread = room?.readers?.lossesIn(log, start, newStart);
  // A disk can stay full for a while, as its reserve fills up first. The broker trims the epochs too, in its own time.
  // Under tiered storage they also cover what is remote, which its broker deletes once they no longer do.
  const trimsEpochs = deleted.length > 0 && !room && !tieringOf(log, job.node);
  return {
    steps: [
      ...removeDeletedFiles(log),
      ...(await planDeletion(log, deleted.length, newStart)),
      ...(trimsEpochs ? trimLeaderEpochs(log, newStart) : []),
    ],
    logEndOffset: end,
    indexIntervalBytes: 0,
    estimatedAfter: { segments: Math.max(kept.length, Math.min(deleted.length, 1)), bytes: log.bytes(kept) },
    details: {
      deleted,
      logStartOffsetBefore: start,
      logStartOffsetAfter: newStart,
      logEndOffset: end,
      oldestTimestampAfter: oldest < 0 ? null : BigInt(oldest),
      unread,
    },
    settings: settings.used(),
    notes: [...notes, ...explainWhatStays(verdict, highWatermark, options.ignoreFutureTimestamps === true)],
    warnings: [
      ...warnOfMisdated(verdict),
      ...warnOfUnlimited(verdict, settings),
      ...warnOfUnread(unread, newStart),
      ...warnOfAssumedPolicy(verdict, settings, options.brokerConfig !== undefined),
      ...(newStart > start ? warnOfLogStart(log, job.node, newStart) : []),
    ],
  };
}
