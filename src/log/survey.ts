import { invariant } from "../base/errors.js";
import type { Log } from "./log.js";
import { replayDigest } from "./producer-digest.js";
import { loadProducerState, type ProducerState } from "./producer-state.js";
import { scanRanges, wholeSegments } from "./ranges.js";
import { type LogFile, mtimeMsOf, type Segment } from "./segment.js";
import { emptyTotals, surveyRange, type Totals } from "./survey-task.js";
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
  const transactions = new Transactions(log, claimedHighWatermark);
  const segments = await surveySegments(log, transactions);

  const end = await log.knownEnd();

  const producers = await loadProducerState(log, end);
  const firstUnstableOffset = Math.min(transactions.firstUnstableOffset(), producers.firstUndecidedOffset());
  return { ...boundsOf(log, end, claimedHighWatermark, firstUnstableOffset), segments, transactions, producers };
}

async function surveySegments({ context, segments }: Log, transactions: Transactions): Promise<SegmentSurvey[]> {
  const totals = new Map<LogFile, Totals & Pick<SegmentSurvey, "endOffset" | "endPosition">>(
    segments.map((segment) => [segment, { ...emptyTotals(), endOffset: segment.baseOffset, endPosition: 0 }]),
  );
  await scanRanges(
    context,
    surveyRange,
    wholeSegments(segments, () => null),
    {
      summary(range, { log, last }) {
        const before = totals.get(log);
        invariant(before, "ranges are of the segments that were given");
        totals.set(log, {
          ...before,
          ...last,
          dataRecords: before.dataRecords + range.dataRecords,
          firstTime: before.firstTime < 0 ? range.firstTime : before.firstTime,
          largestTime: Math.max(before.largestTime, range.largestTime),
        });
        replayDigest(range.transactions, (batch) => transactions.visit(batch));
      },
    },
  );
  return Array.from(totals.values(), (total, slot) => {
    const segment = segments[slot];
    const fileTimes = { firstTime: mtimeMsOf(segment), largestTime: mtimeMsOf(segment) };
    return { segment, ...total, ...(total.largestTime < 0 && fileTimes) };
  });
}
