/** Which timestamps cannot be true, and how old a segment is with and without them. */

import { MalformedError } from "../../base/errors.js";
import { formatTime } from "../../base/human.js";
import type { Int64 } from "../../base/int64.js";
import { NONE } from "../../codec/batch/layout.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import { type Damage, isMisplaced, STOP, VISIT } from "../../log/damage.js";
import { mtimeMsOf, type Segment } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";

/** A unit names what a producer most likely used in place of milliseconds. All but `seconds` read as the future. */
export type TimestampFault = "future" | "seconds" | "microseconds" | "nanoseconds";

/** As far ahead as a broker from 4.0 on lets a producer's clock run. */
const CLOCK_SKEW_MS = 3_600_000;
const YEAR_2000_MS = 946_684_800_000;
const YEAR_2100_MS = 4_102_444_800_000;
const MS_PER_UNIT = { future: 1, seconds: 1e3, microseconds: 1e-3, nanoseconds: 1e-6 };
const WRONG_UNITS = ["microseconds", "nanoseconds"] as const;

/** The time that the producer meant, in epoch milliseconds. */
export const meantTime = (timestamp: Int64, fault: TimestampFault): number =>
  Math.round(Number(timestamp) * MS_PER_UNIT[fault]);

const isThisCentury = (timeMs: number): boolean => timeMs >= YEAR_2000_MS && timeMs < YEAR_2100_MS;

function faultOf(timestamp: Int64, nowMs: number): TimestampFault | undefined {
  if (timestamp <= nowMs + CLOCK_SKEW_MS) return isThisCentury(meantTime(timestamp, "seconds")) ? "seconds" : undefined;
  return WRONG_UNITS.find((unit) => isThisCentury(meantTime(timestamp, unit))) ?? "future";
}

export const isBelievable = (timestamp: Int64, nowMs: number): boolean =>
  timestamp >= 0 && faultOf(timestamp, nowMs) === undefined;

/** Completes "the record is ...". */
export function describeTimestamp(timestamp: Int64, fault: TimestampFault): string {
  const meant = formatTime(meantTime(timestamp, fault));
  return fault === "future" ? `dated ${formatTime(timestamp)}` : `stamped ${timestamp}, which is ${meant} in ${fault}`;
}

export interface MisdatedRecords {
  readonly fault: TimestampFault;
  readonly records: number;
  readonly firstOffset: number;
  readonly firstTimestamp: Int64;
  readonly largestTimestamp: Int64;
}

/** Adds up records with the same fault. Give them in the order of the log. */
export function tallyMisdated(tally: Map<TimestampFault, MisdatedRecords>, more: MisdatedRecords): void {
  const earlier = tally.get(more.fault) ?? { ...more, records: 0 };
  const { largestTimestamp } = more.largestTimestamp > earlier.largestTimestamp ? more : earlier;
  tally.set(more.fault, { ...earlier, records: earlier.records + more.records, largestTimestamp });
}

/** What a walk over a segment has seen of its times. Records are decoded only where a header looks wrong. */
export class SegmentTimes {
  /** The time that a broker uses. This and the next are NONE if no record has such a time. */
  largest: number = NONE;
  largestBelievable: number = NONE;
  /** Whether records dated in the future come after the last believable one, so that their true age is open. */
  endsInFuture = false;
  readonly misdated = new Map<TimestampFault, MisdatedRecords>();
  /** The first, apart from preallocated zeros. */
  damage: Damage | undefined;
  /** Whether the walk began at the first batch. */
  isWhole = false;
  private records: RecordCursor | undefined;

  private constructor(
    private readonly context: Context,
    private readonly nowMs: number,
  ) {}

  static async read(
    context: Context,
    segment: Segment,
    nowMs: number,
    { fromTimestamp, until }: { fromTimestamp?: number; until?: (times: SegmentTimes) => boolean } = {},
  ): Promise<SegmentTimes> {
    const times = new SegmentTimes(context, nowMs);
    const visit = (batch: BatchView) => {
      times.visit(batch);
      return until?.(times) ? STOP : undefined;
    };
    const onDamage = (damage: Damage) => {
      // The times of a batch whose CRC holds are true, whatever its offsets.
      if (isMisplaced(damage)) return VISIT;
      if (damage.kind !== "zeros") times.damage ??= damage;
      return undefined;
    };
    const walk = await batchesIn(context, segment, onDamage, { fromTimestamp }).each(visit);
    times.isWhole = walk.seek.position === 0;
    return times;
  }

  /** The first records that a broker takes to lie ahead. */
  get firstInFuture(): MisdatedRecords | undefined {
    return [...this.misdated.values()].find(({ fault }) => fault !== "seconds");
  }

  private visit(batch: BatchView): void {
    const { maxTimestamp } = batch;
    this.largest = Math.max(this.largest, Number(maxTimestamp));
    const fault = faultOf(maxTimestamp, this.nowMs);
    if (fault === undefined && faultOf(batch.baseTimestamp, this.nowMs) !== "seconds") {
      this.note(batch.baseOffset, maxTimestamp);
      return;
    }
    if (fault !== undefined && fault !== "seconds") this.endsInFuture = true;
    try {
      const records = (this.records ??= new RecordCursor(this.context.limits));
      for (records.open(batch); records.next(); ) this.note(records.offset, records.timestamp);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.note(batch.baseOffset, maxTimestamp);
    }
    // The cleaner leaves an emptied batch its time, which still holds the segment back.
    if (batch.recordCount === 0) this.note(batch.baseOffset, maxTimestamp);
  }

  private note(offset: number, timestamp: Int64): void {
    const fault = faultOf(timestamp, this.nowMs);
    if (fault) {
      const one = { fault, records: 1, firstOffset: offset, firstTimestamp: timestamp, largestTimestamp: timestamp };
      tallyMisdated(this.misdated, one);
    } else if (timestamp >= 0) {
      this.largestBelievable = Math.max(this.largestBelievable, Number(timestamp));
      this.endsInFuture = false;
    }
  }
}

/** When a segment's youngest record was most likely written. Good for ranking segments, and no proof of age. */
export async function estimateLastWrite(context: Context, segment: Segment, nowMs: number): Promise<number> {
  // The largest times are among those from the last confirmed entries of the time index on.
  const { largestBelievable, endsInFuture } = await SegmentTimes.read(context, segment, nowMs, {
    fromTimestamp: nowMs + CLOCK_SKEW_MS,
  });
  return largestBelievable < 0 || endsInFuture ? Math.max(largestBelievable, mtimeMsOf(segment)) : largestBelievable;
}

/** Of the first record at or above `fromOffset`. NONE if there is none, or it has no time. */
export async function firstTimestamp(context: Context, segment: Segment, fromOffset = 0): Promise<Int64> {
  const records = new RecordCursor(context.limits);
  let timestamp: Int64 = NONE;
  const visit = (batch: BatchView) => {
    if (batch.lastOffset < fromOffset) return undefined;
    for (records.open(batch); records.next(); ) {
      if (records.offset < fromOffset) continue;
      timestamp = records.timestamp;
      return STOP;
    }
    return undefined;
  };
  await batchesIn(context, segment, "skip").each(visit);
  return timestamp;
}
