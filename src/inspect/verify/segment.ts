/** The one pass over a segment. Job and report are plain data, and nothing else is shared, so any thread can run it. */

import { MiB } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { markerOf } from "../../codec/batch/control.js";
import { NONE } from "../../codec/batch/layout.js";
import { findWrongMaxTimestamp, RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import type { Damage } from "../../log/damage.js";
import { isMisplaced, VISIT } from "../../log/damage.js";
import { ProducerDigest } from "../../log/producer-digest.js";
import type { Segment } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";
import { runInOrder } from "../../parallel/pool.js";
import type { Task } from "../../parallel/task.js";
import type { FaultKind } from "./catalogue.js";
import { type Fault, faultList, faultsOfFailure } from "./findings.js";
import { OffsetOrder } from "./offset-order.js";
import { PayloadCheck, type PayloadJob } from "./payloads.js";
import { SegmentIndexes } from "./segment-indexes.js";

export interface SegmentJob {
  readonly segment: Segment;
  /** What the next start does with the segment. It is `unknown` outside a log directory. */
  readonly start: "recovers" | "trusts" | "unknown";
  /** Everything below this offset was flushed. */
  readonly recoveryPoint: number;
  /** Undefined where the topic's policy is not known. */
  readonly isCompacted?: boolean;
  /** A file apart from any partition, which need not have indexes. */
  readonly isLone?: boolean;
  /** Decode every record. */
  readonly isDeep?: boolean;
  /** With `isDeep`: decode every key and value too. */
  readonly payloads?: PayloadJob;
  /** Of the producer snapshot that will be checked against the log. */
  readonly snapshotOffset?: number;
}

/** Consecutive batches of one leader epoch. */
export interface EpochRun {
  readonly epoch: number;
  readonly position: number;
  readonly offset: number;
  lastOffset: number;
}

export interface SegmentReport {
  readonly logFaults: readonly Fault[];
  readonly indexFaults: readonly Fault[];
  /** Whether every batch was read and is in order, an unfinished last write aside. */
  readonly isIntact: boolean;
  /** The offset after the last batch. Absent where damage at the end hides it. */
  readonly endOffset?: number;
  /** Without preallocated zeros. */
  readonly sizeBytes: number;
  readonly endsInLeap: boolean;
  readonly batchCount: number;
  readonly epochRuns: readonly EpochRun[];
  readonly producerDigest: Uint8Array;
}

// No real segment sees this many leaders.
const MAX_EPOCH_RUNS = 10_000;
const MAX_ATTEMPTS = 3;

/**
 * Under a running broker, faults may be those of a half-done write, so an active segment that has changed is read again.
 * A closed one that has changed is no longer the segment that was listed, and gets no verdict.
 */
export async function checkSegment(context: Context, job: SegmentJob): Promise<SegmentReport> {
  const { path, info, nextBaseOffset } = job.segment;
  for (let attempt = 1, before = info; ; attempt++) {
    const report = await new SegmentPass(context, job).run();
    if (attempt === MAX_ATTEMPTS || report.logFaults.length + report.indexFaults.length === 0) return report;
    const after = context.disk.stat(path);
    if (after?.size === before.size && after.mtimeMicros === before.mtimeMicros) return report;
    if (!after || nextBaseOffset !== undefined) return { ...report, logFaults: [], indexFaults: [], isIntact: false };
    before = after;
  }
}

export const checkSegmentTask: Task<SegmentJob, SegmentReport> = {
  module: import.meta.url,
  name: "checkSegmentTask",
  bytesPerWorker: 96 * MiB,
  isBrief: false,
  run: checkSegment,
};

/** Gives `consume` each job's report, in order. */
export function checkSegments(
  context: Context,
  jobs: readonly SegmentJob[],
  consume: (report: SegmentReport, job: SegmentJob) => void,
): Promise<void> {
  const assignments = jobs.map((job) => ({ input: job, bytes: job.segment.info.size }));
  return runInOrder(context, checkSegmentTask, assignments, consume);
}

class SegmentPass {
  private readonly faults = faultList();
  private readonly indexes: SegmentIndexes;
  private readonly order: OffsetOrder;
  private readonly digest: ProducerDigest;
  private readonly records: RecordCursor;
  private readonly payloads: PayloadCheck | undefined;
  private readonly epochRuns: EpochRun[] = [];
  /** The damage since the last intact batch. What it means depends on what follows. */
  private damage: { first: Damage; last: Damage; count: number } | undefined;
  private isIntact = true;
  private batchCount = 0;
  private zerosFrom: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly job: SegmentJob,
  ) {
    this.indexes = new SegmentIndexes(context.disk, job);
    this.order = new OffsetOrder(job, (fault) => this.faults.add(fault));
    this.digest = new ProducerDigest(job.snapshotOffset);
    this.records = new RecordCursor(context.limits);
    this.payloads = job.payloads && new PayloadCheck(job.payloads, job.segment.path, (fault) => this.faults.add(fault));
  }

  async run(): Promise<SegmentReport> {
    const { segment } = this.job;
    let isEndKnown = false;
    try {
      const walk = batchesIn(this.context, segment, (damage) =>
        isMisplaced(damage) ? VISIT : this.meetDamage(damage),
      );
      await walk.each((batch) => this.visit(batch, walk.damage));
      isEndKnown = this.settleTail();
    } catch (error) {
      for (const fault of faultsOfFailure(error, segment.path)) this.faults.add(fault);
      this.isIntact = false;
      this.skipDamage();
    }
    this.order.finish();
    const indexFaults = this.indexes.finish(this.order.isSound);
    // Where the topic may be compacted, a gap alone proves nothing.
    const isLogSound = this.faults.items.every(({ kind }) => kind === "undecodable-record");
    if (isLogSound && this.indexes.listsLostBatch(this.order.endOffset)) {
      const place = { file: segment.path, position: segment.info.size, offset: this.order.endOffset };
      const lastOffset = (segment.nextBaseOffset ?? 0) - 1;
      this.faults.add({
        kind: "torn-tail/indexed",
        ...place,
        lastOffset,
        problem: "the offset index has entries past its end",
      });
      this.isIntact = false;
    }
    this.payloads?.finish();
    return {
      logFaults: this.faults.items,
      indexFaults,
      isIntact: this.isIntact && this.order.isSound,
      endOffset: isEndKnown && this.order.isSound ? this.order.endOffset : undefined,
      sizeBytes: this.zerosFrom ?? segment.info.size,
      endsInLeap: this.order.endsInLeap,
      batchCount: this.batchCount,
      epochRuns: this.epochRuns,
      producerDigest: this.digest.finish(),
    };
  }

  private visit(batch: BatchView, misplacement: Damage | undefined): void {
    if (this.damage) this.reportDamage(this.kindOfDamage(this.damage.first), batch);
    this.batchCount++;
    this.order.visit(batch, misplacement);
    this.indexes.visit(batch);
    this.trackEpoch(batch);
    if ((this.job.isDeep || batch.isControl) && !this.decodes(batch)) return;
    this.payloads?.visit(batch, this.records);
    this.digest.visit(batch);
  }

  private decodes(batch: BatchView): boolean {
    try {
      const largest = findWrongMaxTimestamp(batch, this.records);
      markerOf(batch, this.records);
      if (largest !== undefined) {
        const problem = `the batch's header gives ${batch.maxTimestamp} as its largest timestamp, but that of its records is ${largest}`;
        this.addBatchFault("max-timestamp-wrong", batch, problem);
      }
      return true;
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.addBatchFault("bad-record", batch, error.problem);
      this.isIntact = false;
      return false;
    }
  }

  private addBatchFault(
    kind: FaultKind,
    { position, baseOffset: offset, lastOffset }: BatchView,
    problem: string,
  ): void {
    this.faults.add({ kind, file: this.job.segment.path, position, offset, lastOffset, problem });
  }

  private trackEpoch({ leaderEpoch: epoch, position, baseOffset: offset, lastOffset }: BatchView): void {
    if (epoch === NONE) return;
    const run = this.epochRuns[this.epochRuns.length - 1];
    if (run?.epoch === epoch) run.lastOffset = lastOffset;
    else if (this.epochRuns.length < MAX_EPOCH_RUNS) this.epochRuns.push({ epoch, position, offset, lastOffset });
  }

  private meetDamage(damage: Damage): void {
    // Zeros hold no batch, so entries that point into them can still be judged.
    if (damage.kind === "zeros") this.zerosFrom = damage.position;
    else this.skipDamage();
    const { first = damage, count = 0 } = this.damage ?? {};
    this.damage = { first, last: damage, count: damage.kind === "zeros" ? Math.max(count, 1) : count + 1 };
  }

  private skipDamage(): void {
    this.order.skipDamage();
    this.indexes.skipDamage();
  }

  /** Judges damage that no intact batch follows, and tells whether the segment's end offset is known. */
  private settleTail(): boolean {
    if (!this.damage) return true;
    const { first, last, count } = this.damage;
    const { segment, start, recoveryPoint } = this.job;
    const isActive = segment.nextBaseOffset === undefined;
    const wasIntact = this.isIntact;
    let kind = this.kindOfDamage(first);
    if (first.kind === "zeros") {
      if (isActive) kind = start === "trusts" ? "zero-tail/unrecovered" : "zero-tail";
      else kind = start === "recovers" ? "zero-tail/recovered" : "zero-tail/closed";
    } else if (first.kind === "torn" || (isActive && start === "recovers" && last.kind === "zeros" && count === 1)) {
      if (!isActive || this.order.endOffset < recoveryPoint) kind = "torn-tail/flushed";
      else kind = start === "recovers" ? "torn-tail" : "torn-tail/unrecovered";
    }
    this.reportDamage(kind);
    const holdsNoRecord = first.kind === "zeros" || kind === "torn-tail" || kind === "torn-tail/unrecovered";
    this.isIntact = wasIntact && holdsNoRecord;
    return holdsNoRecord;
  }

  private kindOfDamage({ kind, position }: Damage): FaultKind {
    const { segment, start, isCompacted } = this.job;
    if (kind === "bad-offsets") return "offsets-out-of-order";
    // A missing offset index brings on recovery too.
    const isRecovered = start === "recovers" || (start === "trusts" && segment.indexes.index === undefined);
    if (kind === "bad-crc") return isRecovered ? "bad-crc/recovered" : isCompacted ? "bad-crc/compacted" : "bad-crc";
    if (isRecovered) return "bad-framing/recovered";
    const isWalkedAtStart = segment.nextBaseOffset === undefined && position >= this.indexes.lastIndexedPosition;
    return isWalkedAtStart && start === "trusts" ? "bad-framing/at-end" : "bad-framing";
  }

  private reportDamage(kind: FaultKind, next?: BatchView): void {
    if (!this.damage) return;
    const { first, count } = this.damage;
    const { path: file, nextBaseOffset } = this.job.segment;
    // An old wrapper's first offset is unknown, so the range may reach too far.
    const nextOffset = next?.baseOffset ?? nextBaseOffset;
    const offset = this.order.endOffset;
    const offsets =
      first.kind === "zeros" || (nextOffset !== undefined && nextOffset <= offset)
        ? {}
        : { offset, lastOffset: nextOffset === undefined ? undefined : nextOffset - 1 };
    this.faults.add({ kind, file, position: first.position, ...offsets, problem: first.problem, count });
    this.damage = undefined;
    this.isIntact = false;
  }
}
