/** Which of a log's oldest segments retention takes. */
import { KsegError } from "../base/errors.js";
import { NONE } from "../format/batch-layout.js";
import type { BatchView } from "../format/batch-view.js";
import type { Context } from "../storage/context.js";
import type { Partition } from "../storage/partition.js";
import { seekTimestamp } from "../storage/seek.js";
import { mtimeMsOf, type Segment, totalBytes } from "../storage/segment.js";
import { type Damage, damageError, STOP, scanSegment } from "../storage/segment-reader.js";

export type RetentionRule = "log-start" | "size" | "time";

export interface RetentionLimits {
  readonly logStartOffset: number;
  /** Negative for no limit, as in Kafka. */
  readonly retentionBytes: number;
  readonly retentionMs: number;
  readonly nowMs: number;
  readonly highWatermark: number;
  readonly logEndOffset: number;
}

export interface RetentionVerdict {
  /** The oldest segments, in order, each with the rule that takes it. */
  readonly expired: readonly { readonly segment: Segment; readonly rule: RetentionRule }[];
  /** Whether a segment that the limits would take stays because it is not known to be replicated. */
  readonly isHeldByHighWatermark: boolean;
  /** Damage that keeps the active segment, since its true age and end are not known. */
  readonly activeDamage?: Damage;
}

/** The broker's three rules in its order. Each stops at the first segment that it cannot take. */
export async function judgeRetention(
  context: Context,
  { segments }: Partition,
  limits: RetentionLimits,
): Promise<RetentionVerdict> {
  const expired: { segment: Segment; rule: RetentionRule }[] = [];
  let isHeldByHighWatermark = false;
  let activeDamage: Damage | undefined;
  const apply = async (rule: RetentionRule, takes: (segment: Segment) => boolean | Promise<boolean>) => {
    for (const segment of segments.slice(expired.length)) {
      const isActive = segment.nextBaseOffset === undefined;
      if ((isActive && limits.logEndOffset === segment.baseOffset) || !(await takes(segment))) return;
      isHeldByHighWatermark = limits.highWatermark < (segment.nextBaseOffset ?? limits.logEndOffset);
      if (isActive) activeDamage = await firstDamage(context, segment);
      if (isHeldByHighWatermark || activeDamage) return;
      expired.push({ segment, rule });
    }
  };

  await apply(
    "log-start",
    ({ nextBaseOffset }) => nextBaseOffset !== undefined && nextBaseOffset <= limits.logStartOffset,
  );
  if (limits.retentionBytes >= 0) {
    let excessBytes = totalBytes(segments.slice(expired.length)) - limits.retentionBytes;
    await apply("size", ({ info }) => (excessBytes -= info.size) >= 0);
  }
  if (limits.retentionMs >= 0) {
    await apply("time", (segment) => isOlderThan(context, segment, limits.nowMs - limits.retentionMs));
  }
  return { expired, isHeldByHighWatermark, activeDamage };
}

/**
 * A time index has no checksum, and a padded or stale one makes a broker delete fresh data. So it only serves to find a
 * young batch quickly, and a segment counts as old only when all its batches have been read.
 */
async function isOlderThan(context: Context, segment: Segment, cutoffMs: number): Promise<boolean> {
  const hint = await seekTimestamp(context, segment, cutoffMs);
  for (const from of new Set([hint.position, 0])) {
    const { largestTime, damage } = await scanForTime(context, segment, from, cutoffMs);
    if (largestTime >= cutoffMs) return false;
    if (from > 0) continue;
    const isOld = largestTime >= 0 || mtimeMsOf(segment) < cutoffMs;
    // The damaged range might hold younger records. That of an active segment is dealt with by the caller.
    if (isOld && damage && segment.nextBaseOffset !== undefined) throw undatable(segment, damage);
    return isOld;
  }
  return false;
}

async function scanForTime(context: Context, segment: Segment, from: number, stopAtMs: number) {
  const found: { largestTime: number; damage?: Damage } = { largestTime: NONE };
  const visit = (batch: BatchView) => {
    found.largestTime = Math.max(found.largestTime, Number(batch.maxTimestamp));
    return found.largestTime >= stopAtMs ? STOP : undefined;
  };
  const onDamage = (damage: Damage) => {
    if (damage.kind !== "zeros") found.damage ??= damage;
  };
  await scanSegment(context, segment, visit, { from, onDamage });
  return found;
}

const firstDamage = async (context: Context, segment: Segment): Promise<Damage | undefined> =>
  (await scanForTime(context, segment, 0, Number.POSITIVE_INFINITY)).damage;

function undatable(segment: Segment, damage: Damage): KsegError {
  const error = damageError(segment, damage);
  const remedy = "its age is therefore unknown: mend it with `kseg repair`, or go by size with --retention-bytes";
  return new KsegError("refused", { ...error.toJSON(), remedy });
}
