import { invariant } from "../base/errors.js";
import type { Log } from "./log.js";
import { replayDigest } from "./producer-digest.js";
import { loadProducerState, type ProducerState } from "./producer-state.js";
import { type RangeConsumer, scanRanges, wholeSegments } from "./ranges.js";
import { type LogFile, mtimeMsOf, type Segment } from "./segment.js";
import { emptyTotals, type RangeSurvey, surveyRange, type Totals } from "./survey-task.js";
import { Transactions } from "./transactions.js";

export interface SegmentSurvey {
  readonly segment: Segment;
  readonly endOffset: number;
  /** Less than the file's size where preallocated zeros follow. */
  readonly endPosition: number;
  /** Not counting control records. */
  readonly dataRecords: number;
  /** Of its first batch and its latest record, in epoch milliseconds. Where no record has one, the file's mtime. */
  readonly firstTime: number;
  readonly largestTime: number;
}

export interface LogBounds {
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  readonly highWatermark: number;
  /** Below it, every transaction has a replicated outcome. */
  readonly lastStableOffset: number;
  readonly firstDirtyOffset: number;
}

/** Brings the high watermark and the first unstable offset into the log's range, as a broker does. */
export function boundsOf(log: Log, end: number, claimedHighWatermark: number, firstUnstableOffset: number): LogBounds {
  const { startOffset: start } = log;
  const highWatermark = Math.min(Math.max(claimedHighWatermark, start), end);
  const lastStableOffset = Math.min(Math.max(firstUnstableOffset, start), highWatermark);
  return {
    logStartOffset: start,
    logEndOffset: end,
    highWatermark,
    lastStableOffset,
    firstDirtyOffset: log.firstDirtyOffset(end),
  };
}

/** What one walk over the batch headers of an undamaged partition tells. */
export interface LogSurvey extends LogBounds {
  readonly segments: readonly SegmentSurvey[];
  readonly transactions: Transactions;
  readonly producers: ProducerState;
}

/** Throws at any damage. */
export async function surveyLog(log: Log, claimedHighWatermark: number): Promise<LogSurvey> {
  log.startPhase("checking");
  return (await Surveyor.begin(log, claimedHighWatermark)).finish(0);
}

/** A survey in the making, so that a pass which reads the first segments for another purpose can survey them on its way. */
export class Surveyor {
  private readonly transactions: Transactions;
  private readonly totals: Map<LogFile, Totals & Pick<SegmentSurvey, "endOffset" | "endPosition">>;

  private constructor(
    private readonly log: Log,
    private readonly claimedHighWatermark: number,
    private readonly end: number,
    readonly producers: ProducerState,
  ) {
    this.transactions = new Transactions(log, claimedHighWatermark);
    this.totals = new Map(
      log.segments.map((segment) => [segment, { ...emptyTotals(), endOffset: segment.baseOffset, endPosition: 0 }]),
    );
  }

  static async begin(log: Log, claimedHighWatermark: number): Promise<Surveyor> {
    const { offset: end } = await log.end();
    return new Surveyor(log, claimedHighWatermark, end, await loadProducerState(log, end));
  }

  /** The last stable offset may yet fall as more is taken. The others are final. */
  get bounds(): LogBounds {
    const unstable = Math.min(this.transactions.firstUnstableOffset(), this.producers.firstUndecidedOffset());
    return boundsOf(this.log, this.end, this.claimedHighWatermark, unstable);
  }

  /** For every range of a segment, in the order of the log. */
  readonly take: NonNullable<RangeConsumer<RangeSurvey>["summary"]> = (range, { log, last }) => {
    const before = this.totals.get(log);
    invariant(before, "ranges are of the log's segments");
    this.totals.set(log, {
      ...before,
      ...last,
      dataRecords: before.dataRecords + range.dataRecords,
      firstTime: before.firstTime < 0 ? range.firstTime : before.firstTime,
      largestTime: Math.max(before.largestTime, range.largestTime),
    });
    replayDigest(range.transactions, (batch) => this.transactions.visit(batch));
  };

  /** Reads the segments after the first `takenCount`. Throws at any damage. */
  async finish(takenCount: number): Promise<LogSurvey> {
    const { log, transactions, producers } = this;
    const rest = wholeSegments(log.segments.slice(takenCount), () => null);
    await scanRanges(log.context, surveyRange, rest, { summary: this.take });
    await log.knownEnd();
    const segments = Array.from(this.totals.values(), (total, slot) => {
      const segment = log.segments[slot];
      const fileTimes = { firstTime: mtimeMsOf(segment), largestTime: mtimeMsOf(segment) };
      return { segment, ...total, ...(total.largestTime < 0 && fileTimes) };
    });
    return { ...this.bounds, segments, transactions, producers };
  }
}
