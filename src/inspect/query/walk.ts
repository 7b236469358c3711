/** One pass over the part of a log that a filter can match, reporting damage and going on behind it. */

import { MiB } from "../../base/bytes.js";
import { DAMAGE_REMEDY, KsegError, locate, MalformedError } from "../../base/errors.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { type Context, PACE_BYTES } from "../../io/context.js";
import type { Damage } from "../../log/damage.js";
import { damageError } from "../../log/damage.js";
import { seekOffset, seekTimestamp } from "../../log/reader/seek.js";
import { SegmentReader } from "../../log/reader/segment-reader.js";
import { findSegment, type Segment } from "../../log/segment.js";
import type { RecordFilter } from "./filter.js";
import { MARK } from "./marks.js";
import { OutcomeScout } from "./outcomes.js";
import type { Place, QuerySource } from "./source.js";
import { placeOf } from "./source.js";

// So much of nothing but later records means that `toTime` is most likely behind.
const LATE_BYTES = 16 * MiB;

/** The views that it is handed are valid only during the call. */
export interface QueryVisitor {
  /** Comes before the batches or records of a segment, of which there may be none. */
  segment?(place: Place): void;
  /** Of these two, the one that is present says what the query counts and matches. */
  batch?(batch: BatchView, marks: number): void;
  record?(batch: BatchView, record: RecordCursor, marks: number): void;
  /** The batches from this offset on seem to be past `toTime`. Only reading them all can tell, so the walk goes on. */
  seemsPastTime?(offset: number): void;
  remark?(text: string): void;
  /** Something could not be read. The walk goes on behind it. */
  problem(problem: KsegError): void;
}

export interface WalkPlan {
  readonly filter: RecordFilter;
  /** Records below it, and batches that end below it, are passed over. */
  readonly startOffset: number;
  readonly includeControl: boolean;
  readonly isCommittedOnly: boolean;
  readonly logStartOffset: number;
  readonly limit: number;
  /** Goes on past the limit for damage alone, which would mean that the last records shown are not the log's last. */
  readonly checksToEnd?: boolean;
}

export class QueryWalk {
  /** How many batches or records the visitor has had. */
  count = 0;
  private readonly records: RecordCursor;
  private readonly scout: OutcomeScout;
  /** The reader's batch waits for the scout. */
  private isWaiting = false;
  private isPastEnd = false;
  private decodedBytes = 0;
  /** The offset behind the last batch. */
  private nextOffset: number | undefined;
  /** The same, going only by batches that can be believed. */
  private dueOffset = 0;
  /** Held until the next batch tells which offsets it hid. */
  private gap: Damage | undefined;
  private reportedObstacle: KsegError | undefined;
  /** The present run of batches that end after `toTime` and hold no match. */
  private late: { readonly firstOffset: number; bytes: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly source: QuerySource,
    private readonly plan: WalkPlan,
    private readonly visitor: QueryVisitor,
  ) {
    this.records = new RecordCursor(context.limits);
    this.scout = new OutcomeScout(context, source.partition.segments);
  }

  /** Yields after each MiB or so, which lets a caller hand on what its visitor has gathered. */
  async *run(): AsyncGenerator<void> {
    const { segments } = this.source;
    for (const segment of segments.slice(Math.max(findSegment(segments, this.plan.startOffset), 0))) {
      if (this.isDone || segment.baseOffset > this.plan.filter.toOffset) return;
      let reader: SegmentReader | undefined;
      try {
        reader = new SegmentReader(this.context, segment, { from: await this.seek(segment) });
        this.nextOffset = reader.position === 0 ? segment.baseOffset : undefined;
        this.dueOffset = segment.baseOffset;
        this.visitor.segment?.(placeOf(this.source, segment.path));
        for (let hasMore = true; hasMore; await reader.pace()) {
          hasMore = this.step(segment, reader);
          if (this.isWaiting) await this.scout.lookAhead(segment, reader.batch);
          yield;
        }
        this.closeGap(segment, segment.nextBaseOffset);
      } catch (error) {
        if (!(error instanceof KsegError) || error.file !== segment.path) throw error;
        this.closeGap(segment, undefined);
        this.visitor.problem(error);
      } finally {
        reader?.close();
      }
    }
  }

  private get isDone(): boolean {
    return this.isPastEnd || (this.count >= this.plan.limit && !this.plan.checksToEnd);
  }

  private async seek(segment: Segment): Promise<number> {
    const { startOffset, filter } = this.plan;
    const byOffset = startOffset > segment.baseOffset ? seekOffset(this.context, segment, startOffset).position : 0;
    if (filter.fromTime === undefined) return byOffset;
    return Math.max(byOffset, (await seekTimestamp(this.context, segment, filter.fromTime)).position);
  }

  /** Returns whether the segment has more to give. */
  private step(segment: Segment, reader: SegmentReader): boolean {
    const { batch } = reader;
    this.decodedBytes = 0;
    while (this.isWaiting || (!this.isDone && reader.next())) {
      const { damage } = reader;
      if (damage && damage.kind !== "bad-crc" && damage.kind !== "bad-offsets") {
        this.openGap(segment, damage, reader.fileSize);
        continue;
      }
      const isWanted = this.wants(batch);
      this.isWaiting = isWanted && hasOutcome(batch) && !this.scout.knows(segment, batch);
      if (this.isWaiting) return true;
      if (this.gap) this.closeGap(segment, batch.baseOffset);
      const fault = damage ?? this.checkOrder(segment, batch);
      if (batch.hasUsableOffsets) this.nextOffset = batch.lastOffset + 1;
      if (isWanted) this.visit(segment, batch, fault ? MARK[fault.kind as keyof typeof MARK] : 0);
      if (fault) this.visitor.problem(damageError(segment, fault));
      // An offset is outside the CRC, so one that cannot be right must not end the walk.
      else this.isPastEnd = batch.baseOffset > this.plan.filter.toOffset && !isMisplaced(batch, segment);
      if (reader.isDueToPace || this.decodedBytes >= PACE_BYTES) return true;
    }
    return false;
  }

  /** A base offset is outside the CRC, so only its neighbours can show that it is damaged. */
  private checkOrder({ nextBaseOffset }: Segment, batch: BatchView): Damage | undefined {
    const { baseOffset, lastOffset, position, size } = batch;
    let problem: string;
    if (nextBaseOffset !== undefined && lastOffset >= nextBaseOffset) {
      problem = `the batch reaches offset ${lastOffset}, but the next segment starts at ${nextBaseOffset}`;
    } else if (baseOffset < this.dueOffset) {
      problem = `the batch has offset ${baseOffset}, where at least ${this.dueOffset} is due, so it or the one before is misplaced`;
      this.dueOffset = lastOffset + 1;
    } else {
      this.dueOffset = lastOffset + 1;
      return undefined;
    }
    return { kind: "bad-offsets", position, size, problem };
  }

  private wants(batch: BatchView): boolean {
    const { filter, startOffset, includeControl, limit } = this.plan;
    if (this.count >= limit) return false;
    if (batch.isControl && !includeControl && !this.visitor.batch) return false;
    return batch.lastOffset >= startOffset && filter.admitsBatch(batch);
  }

  private openGap(segment: Segment, damage: Damage, sizeWhenOpened: number): void {
    const isSpareRoom = damage.kind === "zeros" && segment.nextBaseOffset === undefined;
    const isBeingWritten = damage.kind === "torn" && (this.context.disk.stat(segment.path)?.size ?? 0) > sizeWhenOpened;
    if (isSpareRoom || isBeingWritten) return;
    this.closeGap(segment, undefined);
    this.gap = damage;
  }

  private closeGap(segment: Segment, followingOffset: number | undefined): void {
    if (!this.gap) return;
    const { problem, position, size } = this.gap;
    this.gap = undefined;
    const skipped = `skipped bytes ${position} to ${position + size - 1}${describeGap(this.nextOffset, followingOffset)}`;
    this.visitor.problem(
      new MalformedError(`${problem}: ${skipped}`, { file: segment.path, position, remedy: DAMAGE_REMEDY }),
    );
  }

  private visit(segment: Segment, batch: BatchView, damageMarks: number): void {
    const outcome = hasOutcome(batch) ? this.scout.marksOf(batch) : 0;
    if (outcome !== 0 && this.plan.isCommittedOnly) {
      if (outcome === MARK.undecided) this.reportObstacle();
      return;
    }
    const countBefore = this.count;
    try {
      if (this.visitor.batch) this.visitBatch(batch, damageMarks | outcome);
      else this.visitRecords(batch, damageMarks | outcome);
      if (this.count === countBefore && this.plan.filter.endsLate(batch)) this.noteLate(batch);
      else this.late = undefined;
    } catch (error) {
      // What names a file of its own, such as the output, is not about this batch.
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      this.visitor.problem(locate(error, segment.path, batch.position) as KsegError);
    }
  }

  private noteLate(batch: BatchView): void {
    const late = (this.late ??= { firstOffset: batch.baseOffset, bytes: 0 });
    if (late.bytes >= LATE_BYTES || (late.bytes += batch.size) < LATE_BYTES) return;
    this.visitor.seemsPastTime?.(late.firstOffset);
  }

  /** The walk itself may end before it gets there. */
  private reportObstacle(): void {
    const { obstacle } = this.scout;
    if (!obstacle || obstacle === this.reportedObstacle) return;
    this.reportedObstacle = obstacle;
    const problem = "a marker may be lost here, so the transactions open at this point are left out";
    const remedy = "without `isolation` their records are shown as undecided";
    this.visitor.problem(new MalformedError(problem, { file: obstacle.file, position: obstacle.position, remedy }));
  }

  private visitBatch(batch: BatchView, marks: number): void {
    const { filter, logStartOffset } = this.plan;
    if ((filter.needsRecords || batch.baseOffset > filter.toOffset) && !this.holdsMatch(batch)) return;
    this.visitor.batch?.(batch, batch.lastOffset < logStartOffset ? marks | MARK["below-log-start"] : marks);
    this.count++;
  }

  private holdsMatch(batch: BatchView): boolean {
    for (this.records.open(batch); this.records.next(); ) if (this.plan.filter.admitsRecord(this.records)) return true;
    return false;
  }

  private visitRecords(batch: BatchView, marks: number): void {
    const { filter, startOffset, logStartOffset, limit } = this.plan;
    const records = this.records.open(batch);
    this.decodedBytes += records.payloadEnd - records.payloadStart;
    while (this.count < limit && records.next()) {
      if (records.offset < startOffset || !filter.admitsRecord(records)) continue;
      this.visitor.record?.(batch, records, records.offset < logStartOffset ? marks | MARK["below-log-start"] : marks);
      this.count++;
    }
  }
}

/** An emptied batch can outlive its marker. */
const hasOutcome = (batch: BatchView): boolean =>
  batch.isTransactional && !batch.isControl && batch.recordCount !== 0 && batch.hasUsableOffsets;

const isMisplaced = (batch: BatchView, { baseOffset, nextBaseOffset }: Segment): boolean =>
  batch.lastOffset >= (nextBaseOffset ?? baseOffset + 2 ** 31);

function describeGap(firstOffset: number | undefined, followingOffset: number | undefined): string {
  if (followingOffset === undefined) return firstOffset === undefined ? "" : ` and any offsets from ${firstOffset} on`;
  if (firstOffset === undefined) return ` and offsets below ${followingOffset}`;
  return firstOffset < followingOffset ? ` and offsets ${firstOffset} to ${followingOffset - 1}` : " and no offsets";
}
