import { NONE } from "../format/batch-layout.js";
import { checkRecords } from "../format/record-checks.js";
import { RecordCursor } from "../format/record-cursor.js";
import type { Context } from "../storage/context.js";
import { labelOf } from "../storage/locate.js";
import { logStartOffset, type Partition } from "../storage/partition.js";
import { mtimeMsOf, type Segment, totalBytes } from "../storage/segment.js";
import { scanIntact } from "./intact-scan.js";
import { loadProducerState, type ProducerState } from "./producer-state.js";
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
  const records = new RecordCursor(context.limits);
  const segments: SegmentSurvey[] = [];
  for (const segment of partition.segments) segments.push(await surveySegment(context, segment, transactions, records));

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

async function surveySegment(
  context: Context,
  segment: Segment,
  transactions: TransactionLedger,
  records: RecordCursor,
): Promise<SegmentSurvey> {
  let firstTime: number = NONE;
  let largestTime: number = NONE;
  let dataRecords = 0;
  const end = await scanIntact(context, segment, (batch) => {
    const maxTimestamp = Number(batch.maxTimestamp);
    if (firstTime < 0) firstTime = maxTimestamp;
    if (maxTimestamp > largestTime) largestTime = maxTimestamp;
    if (!batch.isControl) dataRecords += batch.recordCount ?? checkRecords(batch, records);
    transactions.visit(batch);
  });
  if (largestTime < 0) firstTime = largestTime = mtimeMsOf(segment);
  return { segment, ...end, dataRecords, firstTime, largestTime };
}
