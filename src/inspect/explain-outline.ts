/** The survey that compaction starts from or, where damage rules that out, as much of it as can be had. */
import { MalformedError } from "../base/errors.js";
import type { BatchView } from "../format/batch-view.js";
import { checkRecords } from "../format/record-checks.js";
import { RecordCursor } from "../format/record-cursor.js";
import type { CleaningLimits } from "../rules/cleanable-range.js";
import { type PartitionSurvey, surveyPartition } from "../rules/survey.js";
import { TransactionLedger } from "../rules/transactions.js";
import { hasErrorCode } from "../storage/disk.js";
import { labelOf } from "../storage/locate.js";
import { logEndOffset, logStartOffset } from "../storage/partition.js";
import { mtimeMsOf, type Segment, totalBytes } from "../storage/segment.js";
import { type Damage, scanSegment } from "../storage/segment-reader.js";
import type { Inquiry } from "./explain-cause.js";

export interface Fault {
  readonly segment: Segment;
  readonly position: number;
  /** Of the batch, or behind the last good one. */
  readonly offset: number;
  readonly problem: string;
  /** The cleaner checks no CRC, so it fails only on what it cannot parse. */
  readonly isUnreadable: boolean;
}

export interface Outline extends CleaningLimits {
  readonly transactions: TransactionLedger;
  /** Only if no damage was met. */
  readonly survey?: PartitionSurvey;
  /** The first that the cleaner cannot read, and the first of any other kind. */
  readonly faults: readonly Fault[];
}

export async function readOutline(inquiry: Inquiry): Promise<Outline> {
  try {
    const survey = await surveyPartition(inquiry.context, inquiry.partition, inquiry.highWatermark);
    return { ...survey, survey, faults: [] };
  } catch (error) {
    return outlineDamaged(inquiry, error);
  }
}

/** `error` is what stopped the survey or the cleaning. Anything but damage is thrown again. */
export async function outlineDamaged(inquiry: Inquiry, error: unknown): Promise<Outline> {
  if (!hasErrorCode(error, "damaged")) throw error;
  const { context, partition } = inquiry;
  const culprit = partition.segments.find(({ path }) => path === error.file);
  if (!culprit) throw error;
  context.startPhase(`${labelOf(partition)}: looking for damage`, totalBytes(partition.segments));
  const walk = new DamageWalk(inquiry);
  const segments = [];
  for (const segment of partition.segments) segments.push({ segment, largestTime: await walk.read(segment) });

  const { transactions, faults } = walk;
  // Offsets out of order are no damage to a reader.
  const { position = 0, problem } = error;
  if (faults.length === 0)
    faults.push({ segment: culprit, position, offset: culprit.baseOffset, problem, isUnreadable: false });
  const [start, end] = [logStartOffset(partition), await logEndOffset(context, partition)];
  const highWatermark = Math.min(Math.max(inquiry.highWatermark, start), end);
  const lastStableOffset = Math.min(Math.max(transactions.firstUnstableOffset(), start), highWatermark);
  return { segments, logStartOffset: start, logEndOffset: end, highWatermark, lastStableOffset, transactions, faults };
}

class DamageWalk {
  readonly transactions: TransactionLedger;
  readonly faults: Fault[] = [];
  private readonly records: RecordCursor;

  constructor(private readonly inquiry: Inquiry) {
    this.transactions = new TransactionLedger(inquiry.context.limits, inquiry.highWatermark);
    this.records = new RecordCursor(inquiry.context.limits);
  }

  /** Returns the segment's largest time. */
  async read(segment: Segment): Promise<number> {
    let [nextOffset, largestTime] = [segment.baseOffset, -1];
    const visit = (batch: BatchView) => {
      const problem = problemIn(() => {
        this.transactions.visit(batch);
        checkRecords(batch, this.records);
      });
      if (problem)
        this.add({ segment, position: batch.position, offset: batch.baseOffset, problem, isUnreadable: true });
      nextOffset = batch.lastOffset + 1;
      largestTime = Math.max(largestTime, Number(batch.maxTimestamp));
    };
    const onDamage = ({ kind, position, problem }: Damage, batch: BatchView) => {
      if (kind === "zeros" && segment.nextBaseOffset === undefined) return;
      const isWhole = kind === "bad-crc";
      const isUnreadable = !isWhole || problemIn(() => checkRecords(batch, this.records)) !== undefined;
      const offset = isWhole && batch.hasUsableOffsets ? batch.baseOffset : nextOffset;
      this.add({ segment, position, offset, problem, isUnreadable });
    };
    await scanSegment(this.inquiry.context, segment, visit, { onDamage });
    return largestTime < 0 ? mtimeMsOf(segment) : largestTime;
  }

  private add(fault: Fault): void {
    if (!this.faults.some(({ isUnreadable }) => isUnreadable === fault.isUnreadable)) this.faults.push(fault);
  }
}

function problemIn(read: () => void): string | undefined {
  try {
    read();
    return undefined;
  } catch (error) {
    if (error instanceof MalformedError) return error.problem;
    throw error;
  }
}
