/** The survey that compaction starts from or, where damage rules that out, as much of it as can be had. */

import { MalformedError } from "../../base/errors.js";
import { checkRecords } from "../../codec/batch/record-checks.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { hasErrorCode } from "../../io/disk.js";
import type { Damage } from "../../log/damage.js";
import { labelOf } from "../../log/location.js";
import { logEndOffset, logStartOffset } from "../../log/log.js";
import { scanSegment } from "../../log/reader/segment-reader.js";
import { mtimeMsOf, type Segment, totalBytes } from "../../log/segment.js";
import type { LogSurvey } from "../../log/survey.js";
import { surveyLog } from "../../log/survey.js";
import { TransactionLedger } from "../../log/transactions.js";
import type { CleaningLimits } from "../../rules/cleanable-range.js";
import type { ExplainJob } from "./cause.js";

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
  readonly survey?: LogSurvey;
  /** The first that the cleaner cannot read, and the first of any other kind. */
  readonly faults: readonly Fault[];
}

export async function readOutline(job: ExplainJob): Promise<Outline> {
  try {
    const survey = await surveyLog(job.partition, job.highWatermark);
    return { ...survey, survey, faults: [] };
  } catch (error) {
    return outlineDamaged(job, error);
  }
}

/** `error` is what stopped the survey or the cleaning. Anything but damage is thrown again. */
export async function outlineDamaged(job: ExplainJob, error: unknown): Promise<Outline> {
  if (!hasErrorCode(error, "damaged")) throw error;
  const { context, partition } = job;
  const culprit = partition.segments.find(({ path }) => path === error.file);
  if (!culprit) throw error;
  context.startPhase(`${labelOf(partition)}: looking for damage`, totalBytes(partition.segments));
  const walk = new DamageWalk(job);
  const segments = [];
  for (const segment of partition.segments) segments.push({ segment, largestTime: await walk.read(segment) });

  const { transactions, faults } = walk;
  // Offsets out of order are no damage to a reader.
  const { position = 0, problem } = error;
  if (faults.length === 0)
    faults.push({ segment: culprit, position, offset: culprit.baseOffset, problem, isUnreadable: false });
  const [start, end] = [logStartOffset(partition), await logEndOffset(context, partition)];
  const highWatermark = Math.min(Math.max(job.highWatermark, start), end);
  const lastStableOffset = Math.min(Math.max(transactions.firstUnstableOffset(), start), highWatermark);
  return { segments, logStartOffset: start, logEndOffset: end, highWatermark, lastStableOffset, transactions, faults };
}

class DamageWalk {
  readonly transactions: TransactionLedger;
  readonly faults: Fault[] = [];
  private readonly records: RecordCursor;

  constructor(private readonly job: ExplainJob) {
    this.transactions = new TransactionLedger(job.context.limits, job.highWatermark);
    this.records = new RecordCursor(job.context.limits);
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
    await scanSegment(this.job.context, segment, visit, { onDamage });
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
