/** Which of a log's oldest segments retention takes. */

import { KsegError } from "../../base/errors.js";
import { type Damage, damageError } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { endsAtOrBelow, findSegment, mtimeMsOf, type Segment } from "../../log/segment.js";
import { type MisdatedRecords, SegmentTimes, type TimestampFault, tallyMisdated } from "./segment-times.js";

export type RetentionRule = "log-start" | "size" | "time" | "free";

export interface RetentionLimits {
  readonly logStartOffset: number;
  /** Negative for no limit, as in Kafka. */
  readonly retentionBytes: number;
  readonly retentionMs: number;
  readonly nowMs: number;
  readonly highWatermark: number;
  readonly logEndOffset: number;
  /** Dates a segment without its records from the future, which a broker never does. */
  readonly ignoresFuture?: boolean;
  /** The segments that end at or below this offset were chosen to make room. */
  readonly freeBelowOffset?: number;
}

export interface RetentionVerdict {
  /** The oldest segments, in order, each with the rule that takes it. */
  readonly expired: readonly { readonly segment: Segment; readonly rule: RetentionRule }[];
  /** Whether a segment that the limits would take stays because it is not known to be replicated. */
  readonly isHeldByHighWatermark: boolean;
  /** Damage that keeps the active segment, since its true age and end are not known. */
  readonly activeDamage?: Damage;
  /** Among the records that the time rule takes. */
  readonly misdated: ReadonlyMap<TimestampFault, MisdatedRecords>;
  /** Set if the time rule stopped at a record from the future. */
  readonly blocker?: MisdatedRecords;
}

/** The broker's three rules in its order. Each stops at the first segment that it cannot take. */
export async function findExpired(log: Log, limits: RetentionLimits): Promise<RetentionVerdict> {
  const { context, segments } = log;
  const expired: { segment: Segment; rule: RetentionRule }[] = [];
  const misdated = new Map<TimestampFault, MisdatedRecords>();
  let isHeldByHighWatermark = false;
  let activeDamage: Damage | undefined;
  let blocker: MisdatedRecords | undefined;
  const apply = async (
    rule: RetentionRule,
    takes: (segment: Segment) => boolean | Promise<boolean>,
    onTaken?: () => void,
  ) => {
    for (const segment of segments.slice(expired.length)) {
      const isActive = segment.nextBaseOffset === undefined;
      if ((isActive && limits.logEndOffset === segment.baseOffset) || !(await takes(segment))) return;
      isHeldByHighWatermark = limits.highWatermark < (segment.nextBaseOffset ?? limits.logEndOffset);
      if (isActive) activeDamage = (await SegmentTimes.read(context, segment, limits.nowMs)).damage;
      if (isHeldByHighWatermark || activeDamage) return;
      expired.push({ segment, rule });
      onTaken?.();
    }
  };

  await apply("log-start", (segment) => endsAtOrBelow(segment, limits.logStartOffset));
  await apply("free", (segment) => endsAtOrBelow(segment, limits.freeBelowOffset ?? -1));
  if (limits.retentionBytes >= 0) {
    let excessBytes = log.bytes(segments.slice(expired.length)) - limits.retentionBytes;
    await apply("size", (segment) => (excessBytes -= log.sizeOf(segment)) >= 0);
  }
  if (limits.retentionMs >= 0) {
    const ages = new SegmentAges(log, limits);
    let age: Age;
    const isOld = async (segment: Segment) => {
      age = await ages.of(segment);
      if (!age.isOld && age.times.largestBelievable < ages.cutoffMs) blocker = age.times.firstInFuture;
      return age.isOld;
    };
    await apply("time", isOld, () => {
      for (const records of age.times.misdated.values()) tallyMisdated(misdated, records);
    });
  }
  return { expired, isHeldByHighWatermark, activeDamage, misdated, blocker };
}

interface Age {
  readonly isOld: boolean;
  /** Of the whole segment if it is old. */
  readonly times: SegmentTimes;
}

class SegmentAges {
  readonly cutoffMs: number;
  /** The last answer of `nextBelievableTime`, which holds for all segments before `slot`. */
  private ahead = { slot: -1, time: Number.POSITIVE_INFINITY };

  constructor(
    private readonly log: Log,
    private readonly limits: RetentionLimits,
  ) {
    this.cutoffMs = limits.nowMs - limits.retentionMs;
  }

  /**
   * A time index has no checksum, and a padded or stale one makes a broker delete fresh data. So it only serves to find a
   * young batch quickly, and a segment counts as old only when all its batches have been read.
   */
  async of(segment: Segment): Promise<Age> {
    const { context } = this.log;
    const { nowMs, ignoresFuture } = this.limits;
    const until = (times: SegmentTimes) => (ignoresFuture ? times.largestBelievable : times.largest) >= this.cutoffMs;
    let times = await SegmentTimes.read(context, segment, nowMs, { fromTimestamp: this.cutoffMs, until });
    if (!times.isWhole && !until(times)) times = await SegmentTimes.read(context, segment, nowMs, { until });
    const isOld = !until(times) && (await this.areUndatedRecordsOld(segment, times));
    // The damaged range might hold younger records. That of an active segment is dealt with by the caller.
    if (isOld && times.damage && segment.nextBaseOffset !== undefined) throw undatable(segment, times.damage);
    return { isOld, times };
  }

  /** A record from the future was written no later than its file, and no later than the next record with a true date. */
  private async areUndatedRecordsOld(segment: Segment, times: SegmentTimes): Promise<boolean> {
    if (mtimeMsOf(segment) < this.cutoffMs) return true;
    return times.endsInFuture ? (await this.nextBelievableTime(segment)) < this.cutoffMs : times.largest >= 0;
  }

  private async nextBelievableTime({ baseOffset }: Segment): Promise<number> {
    const { context, segments } = this.log;
    const until = (times: SegmentTimes) => times.largestBelievable >= 0;
    let slot = findSegment(segments, baseOffset) + 1;
    if (slot <= this.ahead.slot) return this.ahead.time;
    for (; slot < segments.length; slot++) {
      const times = await SegmentTimes.read(context, segments[slot], this.limits.nowMs, { until });
      if (!until(times)) continue;
      this.ahead = { slot, time: times.largestBelievable };
      return this.ahead.time;
    }
    return Number.POSITIVE_INFINITY;
  }
}

function undatable(segment: Segment, damage: Damage): KsegError {
  const error = damageError(segment, damage);
  const remedy =
    'its age is therefore unknown: fix it with `kseg repair`, or delete by size with `config["retention.bytes"]`';
  return new KsegError("refused", { ...error.toJSON(), remedy });
}
