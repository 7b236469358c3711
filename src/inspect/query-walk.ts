/** One pass over the part of a log that a filter can match, reporting damage and going on behind it. */
import { DAMAGE_REMEDY, KsegError, locate, MalformedError } from "../base/errors.js";
import type { BatchView } from "../format/batch-view.js";
import { RecordCursor } from "../format/record-cursor.js";
import type { Context } from "../storage/context.js";
import { seekOffset, seekTimestamp } from "../storage/seek.js";
import { findSegment, type Segment } from "../storage/segment.js";
import { type Damage, damageError, SegmentReader } from "../storage/segment-reader.js";
import type { RecordFilter } from "./query-filter.js";
import { MARK } from "./query-marks.js";

/** The views that it is handed are valid only during the call. */
export interface QueryVisitor {
  /** Comes before the batches or records of a segment, of which there may be none. */
  segment?(segment: Segment): void;
  /** Of these two, the one that is present says what the query counts and matches. */
  batch?(batch: BatchView, marks: number): void;
  record?(batch: BatchView, record: RecordCursor, marks: number): void;
  /** Something could not be read. The walk goes on unless this throws. */
  problem(problem: KsegError): void;
}

export interface WalkPlan {
  readonly filter: RecordFilter;
  readonly includeControl: boolean;
  readonly logStartOffset: number;
  readonly limit: number;
}

export class QueryWalk {
  /** How many batches or records the visitor has had. */
  count = 0;
  private readonly records: RecordCursor;
  private isPastEnd = false;
  /** The offset behind the last batch. */
  private nextOffset: number | undefined;
  /** Held until the next batch tells which offsets it hid. */
  private gap: Damage | undefined;

  constructor(
    private readonly context: Context,
    private readonly plan: WalkPlan,
    private readonly visitor: QueryVisitor,
  ) {
    this.records = new RecordCursor(context.limits);
  }

  /** Yields after each MiB or so, which lets a caller hand on what its visitor has gathered. */
  async *over(segments: readonly Segment[]): AsyncGenerator<void> {
    const { filter } = this.plan;
    for (let slot = Math.max(findSegment(segments, filter.fromOffset), 0); slot < segments.length; slot++) {
      const segment = segments[slot];
      if (this.isDone || segment.baseOffset > filter.toOffset) return;
      let reader: SegmentReader | undefined;
      try {
        reader = new SegmentReader(this.context, segment, { from: await this.seek(segment) });
        this.nextOffset = reader.position === 0 ? segment.baseOffset : undefined;
        this.visitor.segment?.(segment);
        for (let hasMore = true; hasMore; await reader.pace()) {
          hasMore = this.step(segment, reader);
          yield;
        }
        this.closeGap(segment, segment.nextBaseOffset);
      } catch (error) {
        if (!(error instanceof KsegError) || error.file !== segment.path) throw error;
        this.gap = undefined;
        this.visitor.problem(error);
      } finally {
        reader?.close();
      }
    }
  }

  private get isDone(): boolean {
    return this.isPastEnd || this.count >= this.plan.limit;
  }

  private async seek(segment: Segment): Promise<number> {
    const { fromOffset, fromTime } = this.plan.filter;
    const byOffset = fromOffset > segment.baseOffset ? seekOffset(this.context, segment, fromOffset).position : 0;
    if (fromTime === undefined) return byOffset;
    return Math.max(byOffset, (await seekTimestamp(this.context, segment, fromTime)).position);
  }

  /** Returns whether the segment has more to give. */
  private step(segment: Segment, reader: SegmentReader): boolean {
    const { batch } = reader;
    while (!this.isDone && reader.next()) {
      if (reader.damage) {
        this.meetDamage(segment, reader, reader.damage);
      } else {
        if (this.gap) this.closeGap(segment, batch.baseOffset);
        this.nextOffset = batch.lastOffset + 1;
        this.visit(segment, batch, 0);
        // An offset is outside the CRC, so one that cannot be right must not end the walk.
        this.isPastEnd = batch.baseOffset > this.plan.filter.toOffset && !isMisplaced(batch, segment);
      }
      if (reader.isDueToPace) return true;
    }
    return false;
  }

  private meetDamage(segment: Segment, { batch, fileSize }: SegmentReader, damage: Damage): void {
    if (damage.kind === "bad-crc" || damage.kind === "bad-offsets") {
      this.closeGap(segment, batch.baseOffset);
      if (batch.hasUsableOffsets) this.nextOffset = batch.lastOffset + 1;
      this.visit(segment, batch, MARK[damage.kind]);
      this.visitor.problem(damageError(segment, damage));
      return;
    }
    const isActive = segment.nextBaseOffset === undefined;
    const isSpareRoom = damage.kind === "zeros" && isActive;
    const isBeingWritten = damage.kind === "torn" && (this.context.disk.stat(segment.path)?.size ?? 0) > fileSize;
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

  private visit(segment: Segment, batch: BatchView, marks: number): void {
    if (!this.plan.filter.admitsBatch(batch)) return;
    try {
      if (this.visitor.batch) this.visitBatch(batch, marks);
      else if (this.plan.includeControl || !batch.isControl) this.visitRecords(batch, marks);
    } catch (error) {
      // What names a file of its own, such as the output, is not about this batch.
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      this.visitor.problem(locate(error, segment.path, batch.position) as KsegError);
    }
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
    const { filter, logStartOffset, limit } = this.plan;
    const records = this.records.open(batch);
    while (this.count < limit && records.next()) {
      if (!filter.admitsRecord(records)) continue;
      this.visitor.record?.(batch, records, records.offset < logStartOffset ? marks | MARK["below-log-start"] : marks);
      this.count++;
    }
  }
}

const isMisplaced = (batch: BatchView, { baseOffset, nextBaseOffset }: Segment): boolean =>
  batch.lastOffset >= (nextBaseOffset ?? baseOffset + 2 ** 31);

function describeGap(firstOffset: number | undefined, followingOffset: number | undefined): string {
  if (followingOffset === undefined) return firstOffset === undefined ? "" : ` and any offsets from ${firstOffset} on`;
  if (firstOffset === undefined) return ` and offsets below ${followingOffset}`;
  return firstOffset < followingOffset ? ` and offsets ${firstOffset} to ${followingOffset - 1}` : " and no offsets";
}
