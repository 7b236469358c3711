/** The survey that compaction starts from or, where damage rules that out, as much of it as can be had. */

import { catchMalformed, MalformedError } from "../../base/errors.js";
import { markerOf } from "../../codec/batch/control.js";
import { NONE } from "../../codec/batch/layout.js";
import { checkRecords, RecordCursor } from "../../codec/batch/record-cursor.js";
import { hasErrorCode } from "../../io/disk.js";
import { type DamageHandler, isMisplaced, isSpareRoom } from "../../log/damage.js";
import { mtimeMsOf, type Segment } from "../../log/segment.js";
import { boundsOf, type LogSurvey, surveyLog } from "../../log/survey.js";
import { Transactions } from "../../log/transactions.js";
import type { CleaningLimits } from "../../rules/cleanable-range.js";
import type { ExplainJob } from "./cause.js";

export interface LogFault {
  readonly segment: Segment;
  readonly position: number;
  /** The batch's offset, or the offset after the last good batch. */
  readonly offset: number;
  readonly problem: string;
  /** The cleaner checks no CRC, so it fails only on what it cannot parse. */
  readonly isUnreadable: boolean;
}

export interface Outline extends CleaningLimits {
  readonly transactions: Transactions;
  /** Only if no damage was met. */
  readonly survey?: LogSurvey;
  /** The first that the cleaner cannot read, and the first of any other kind. */
  readonly faults: readonly LogFault[];
}

export async function readOutline(job: ExplainJob): Promise<Outline> {
  try {
    const survey = await surveyLog(job.log, job.highWatermark);
    return { ...survey, survey, faults: [] };
  } catch (error) {
    return outlineDamaged(job, error);
  }
}

/** `error` is what stopped the survey or the cleaning. Anything but damage is thrown again. */
export async function outlineDamaged(job: ExplainJob, error: unknown): Promise<Outline> {
  if (!hasErrorCode(error, "damaged")) throw error;
  const { log } = job;
  const culprit = log.segments.find(({ path }) => path === error.file);
  if (!culprit) throw error;

  const transactions = new Transactions(log, job.highWatermark);
  const records = new RecordCursor(log.context.limits);
  const faults: LogFault[] = [];
  const add = (fault: LogFault) => {
    if (!faults.some(({ isUnreadable }) => isUnreadable === fault.isUnreadable)) faults.push(fault);
  };
  const onDamage: DamageHandler<Segment> = (damage, batch, segment) => {
    if (isSpareRoom(segment, damage)) return undefined;
    const { kind, position, problem } = damage;
    const isWhole = kind === "bad-crc" || isMisplaced(damage);
    const isUnreadable = !isWhole || problemIn(() => checkRecords(batch, records)) !== undefined;
    const offset = kind === "bad-crc" && batch.hasUsableOffsets ? batch.baseOffset : walk.endOffset;
    add({ segment, position, offset, problem, isUnreadable });
    return transactions.onDamage(damage, batch, segment);
  };
  const largestTimes = new Map<Segment, number>();
  log.startPhase("looking for damage");
  const walk = log.batches({}, onDamage);
  await walk.each((batch, segment) => {
    transactions.visitDamaged(batch, segment);
    if (walk.damage) return;
    const problem = problemIn(() => [checkRecords(batch, records), markerOf(batch, records)]);
    if (problem) add({ segment, position: batch.position, offset: batch.baseOffset, problem, isUnreadable: true });
    if (batch.maxTimestamp > (largestTimes.get(segment) ?? NONE)) largestTimes.set(segment, Number(batch.maxTimestamp));
  });
  const segments = log.segments.map((segment) => ({
    segment,
    largestTime: largestTimes.get(segment) ?? mtimeMsOf(segment),
  }));
  // Such as an end that only the checkpoints show to be wrong.
  const { position = 0, problem } = error;
  if (faults.length === 0)
    add({ segment: culprit, position, offset: culprit.baseOffset, problem, isUnreadable: false });

  const bounds = boundsOf(log, (await log.end()).offset, job.highWatermark, transactions.firstUnstableOffset());
  return { ...bounds, segments, transactions, faults };
}

function problemIn(read: () => unknown): string | undefined {
  const outcome = catchMalformed(read);
  return outcome instanceof MalformedError ? outcome.problem : undefined;
}
