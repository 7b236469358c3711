import type { Context } from "../io/context.js";
import { emptySpan, joinSpans } from "./intact-scan.js";
import { labelOf } from "./location.js";
import { logStartOffset, type Partition } from "./log.js";
import { replayDigest } from "./producer-digest.js";
import { loadProducerState, type ProducerState } from "./producer-state.js";
import { scanRanges, wholeSegments } from "./ranges.js";
import type { LogFile } from "./reader/segment-reader.js";
import { mtimeMsOf, type Segment, totalBytes } from "./segment.js";
import { emptyTotals, surveyRange, type Totals } from "./survey-task.js";
import { TransactionLedger } from "./transactions.js";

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

/** What one walk over the batch headers of an undamaged partition tells. */
export interface PartitionSurvey {
  readonly segments: readonly SegmentSurvey[];
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  readonly highWatermark: number;
  /** Below it, every transaction has a replicated outcome. */
  readonly lastStableOffset: number;
  readonly transactions: TransactionLedger;
  readonly producers: ProducerState;
}

/** Throws at any damage. `claimedHighWatermark` is brought into the log's range, as a broker does. */
export async function surveyPartition(
  context: Context,
  partition: Partition,
  claimedHighWatermark: number,
): Promise<PartitionSurvey> {
  context.startPhase(`${labelOf(partition)}: checking`, totalBytes(partition.segments));
  const transactions = new TransactionLedger(context.limits, claimedHighWatermark);
  const segments = await surveySegments(context, partition.segments, transactions);

  const start = logStartOffset(partition);
  const end = segments.at(-1)?.endOffset ?? start;
  const producers = await loadProducerState(context, partition, end);
  const highWatermark = Math.min(Math.max(claimedHighWatermark, start), end);
  const firstUnstableOffset = Math.min(transactions.firstUnstableOffset(), producers.firstUndecidedOffset());
  const lastStableOffset = Math.min(Math.max(firstUnstableOffset, start), highWatermark);
  return {
    segments,
    logStartOffset: start,
    logEndOffset: end,
    highWatermark,
    lastStableOffset,
    transactions,
    producers,
  };
}

async function surveySegments(
  context: Context,
  segments: readonly Segment[],
  transactions: TransactionLedger,
): Promise<SegmentSurvey[]> {
  const totals = new Map<LogFile, Totals>(segments.map((segment) => [segment, emptyTotals(emptySpan(segment))]));
  await scanRanges(
    context,
    surveyRange,
    wholeSegments(segments, () => null),
    {
      summary(range, { log }) {
        const before = totals.get(log) ?? range;
        totals.set(log, {
          span: joinSpans(log, before.span, range.span),
          dataRecords: before.dataRecords + range.dataRecords,
          firstTime: before.firstTime < 0 ? range.firstTime : before.firstTime,
          largestTime: Math.max(before.largestTime, range.largestTime),
        });
        replayDigest(range.transactions, (batch) => transactions.visit(batch));
      },
    },
  );
  return Array.from(totals.values(), ({ span, dataRecords, ...times }, slot) => {
    const segment = segments[slot];
    const fileTimes = { firstTime: mtimeMsOf(segment), largestTime: mtimeMsOf(segment) };
    return {
      segment,
      endOffset: span.endOffset,
      endPosition: span.endPosition,
      dataRecords,
      ...(times.largestTime < 0 ? fileTimes : times),
    };
  });
}
