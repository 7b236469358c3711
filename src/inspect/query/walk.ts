/** One pass over the part of a log that a filter can match, reporting damage and going on after it. */

import { MAX_INT32, MiB } from "../../base/bytes.js";
import { DAMAGE_REMEDY, KsegError, locate, MalformedError } from "../../base/errors.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { PACE_BYTES } from "../../io/context.js";
import { type Damage, damageError, isMisplaced, isSpareRoom, VISIT } from "../../log/damage.js";
import { labelOf } from "../../log/location.js";
import { isTransactionData, OutcomeReader } from "../../log/outcomes.js";
import { type Segment, segmentsFrom } from "../../log/segment.js";
import type { BatchWalk } from "../../log/walk.js";
import type { RecordFilter } from "./filter.js";
import { MARK, type Place, type QuerySource } from "./source.js";

const OUTCOME_MARKS = { committed: 0, aborted: MARK.aborted, open: MARK.undecided, "in-doubt": MARK["in-doubt"] };

// So much of nothing but later records means that `toTime` has most likely been passed.
const LATE_BYTES = 16 * MiB;

/** The views that it is handed are valid only during the call. */
export interface QueryVisitor {
  /** Of these two, the one that is present says what the query counts and matches. */
  batch?(batch: BatchView, marks: number, place: Place): void;
  record?(batch: BatchView, record: RecordCursor, marks: number, place: Place): void;
  remark?(text: string): void;
  /** Something could not be read, and the walk goes on. Absent for a walk that only counts what a later one will report. */
  problem?(problem: KsegError): void;
}

export interface WalkPlan {
  readonly filter: RecordFilter;
  /** Records below it, and batches that end below it, are passed over. */
  readonly startOffset: number;
  readonly includeControl: boolean;
  /** Whether the caller gave one, as the filter may have one anyway. */
  readonly hasToOffset: boolean;
  readonly isCommittedOnly: boolean;
  readonly logStartOffset: number;
  readonly limit: number;
  /** Goes on past the limit for damage alone, which would mean that the last records shown are not the log's last. */
  readonly checksToEnd?: boolean;
}

export class QueryWalk {
  /** How many batches or records the visitor has had. */
  count = 0;
  /** Whether it has come to the end of the log. */
  hasReadActive = false;
  /** The damage in which the markers of the batches met may lie. The walk itself may end before it gets there. */
  readonly doubts = new Set<KsegError>();
  private readonly records: RecordCursor;
  private readonly outcomes: OutcomeReader;
  /** The walk's batch waits for its outcome. */
  private isWaiting = false;
  private place!: Place;
  private isPastEnd = false;
  private decodedBytes = 0;
  /** The offset after the last batch. */
  private nextOffset = 0;
  /** Held until the next batch tells which offsets it hid. */
  private gap: Damage | undefined;
  /** The present run of batches that end after `toTime` and hold no match. */
  private late: { readonly firstOffset: number; bytes: number } | undefined;

  constructor(
    private readonly source: QuerySource,
    private readonly plan: WalkPlan,
    private readonly visitor: QueryVisitor,
  ) {
    this.records = new RecordCursor(source.log.context.limits);
    this.outcomes = new OutcomeReader(source.log);
  }

  /** Yields after each MiB or so, which lets a caller hand on what its visitor has gathered. */
  async *run(): AsyncGenerator<void> {
    const { filter, startOffset: fromOffset } = this.plan;
    const { log, segments } = this.source;
    const { topic = null, partition = null } = log.name ?? {};
    // One by one, so that a segment that cannot be read does not end the walk.
    for (const segment of segmentsFrom(segments, fromOffset)) {
      if (this.isDone || segment.baseOffset > filter.toOffset) return;
      const range = { segments: [segment], fromOffset, fromTimestamp: filter.fromTime };
      const walk: BatchWalk = log.batches(range, (damage) => this.meetDamage(walk, damage));
      this.nextOffset = segment.baseOffset;
      this.place = { topic, partition, file: segment.path, log };
      try {
        while (!this.isDone && (await walk.more())) {
          this.step(walk);
          if (this.isWaiting) await this.outcomes.lookAhead(segment, walk.batch);
          yield;
        }
        this.closeGap(segment, segment.nextBaseOffset);
        this.hasReadActive = segment.nextBaseOffset === undefined && !this.isDone;
      } catch (error) {
        if (!(error instanceof KsegError) || error.file !== segment.path) throw error;
        this.closeGap(segment, undefined);
        this.visitor.problem?.(error);
      } finally {
        walk.close();
      }
    }
  }

  private get isDone(): boolean {
    return this.isPastEnd || (this.count >= this.plan.limit && !this.plan.checksToEnd);
  }

  private step(walk: BatchWalk): void {
    const { batch, segment } = walk;
    this.decodedBytes = 0;
    while (this.isWaiting || (!this.isDone && this.decodedBytes < PACE_BYTES && walk.next())) {
      const { damage } = walk;
      const isWanted = this.wants(batch);
      this.isWaiting = isWanted && hasOutcome(batch) && !this.outcomes.knows(segment, batch);
      if (this.isWaiting) return;
      if (this.gap) this.closeGap(segment, batch.baseOffset);
      if (batch.hasUsableOffsets) this.nextOffset = batch.lastOffset + 1;
      if (isWanted)
        this.visit(segment, batch, damage ? MARK[damage.kind === "bad-crc" ? "bad-crc" : "bad-offsets"] : 0);
      if (damage) this.visitor.problem?.(damageError(segment, damage));
      // An offset is outside the CRC, so one that no segment could hold must not end the walk.
      else
        this.isPastEnd =
          batch.baseOffset > this.plan.filter.toOffset && batch.lastOffset - segment.baseOffset <= MAX_INT32;
    }
  }

  private wants(batch: BatchView): boolean {
    const { filter, startOffset, includeControl, limit } = this.plan;
    if (this.count >= limit) return false;
    if (batch.isControl && !includeControl && !this.visitor.batch) return false;
    return batch.lastOffset >= startOffset && filter.admitsBatch(batch);
  }

  /** A whole batch is shown with a mark. Anything else opens a gap. */
  private meetDamage({ segment, fileSize }: BatchWalk, damage: Damage): typeof VISIT | undefined {
    if (damage.kind === "bad-crc" || damage.kind === "bad-offsets" || isMisplaced(damage)) return VISIT;
    const { disk } = this.source.log.context;
    const isBeingWritten = damage.kind === "torn" && (disk.stat(segment.path)?.size ?? 0) > fileSize;
    if (isSpareRoom(segment, damage) || isBeingWritten) return undefined;
    this.closeGap(segment, undefined);
    this.gap = damage;
    return undefined;
  }

  private closeGap(segment: Segment, followingOffset: number | undefined): void {
    if (!this.gap) return;
    const { problem, position, size } = this.gap;
    this.gap = undefined;
    const skipped = `skipped bytes ${position} to ${position + size - 1}${describeGap(this.nextOffset, followingOffset)}`;
    this.visitor.problem?.(
      new MalformedError(`${problem}: ${skipped}`, { file: segment.path, position, remedy: DAMAGE_REMEDY }),
    );
  }

  private visit(segment: Segment, batch: BatchView, damageMarks: number): void {
    const outcome = hasOutcome(batch) ? OUTCOME_MARKS[this.outcomes.transactions.outcomeOf(batch)] : 0;
    if (outcome === MARK["in-doubt"]) this.noteDoubt(batch);
    if (outcome !== 0 && this.plan.isCommittedOnly) return;
    const countBefore = this.count;
    try {
      if (this.visitor.batch) this.visitBatch(batch, damageMarks | outcome);
      else this.visitRecords(batch, damageMarks | outcome);
      if (this.count === countBefore && this.plan.filter.endsLate(batch)) this.noteLate(batch);
      else this.late = undefined;
    } catch (error) {
      // What names a file of its own, such as the output, is not about this batch.
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      this.visitor.problem?.(locate(error, segment.path, batch.position) as KsegError);
    }
  }

  private noteLate(batch: BatchView): void {
    const late = (this.late ??= { firstOffset: batch.baseOffset, bytes: 0 });
    if (this.plan.hasToOffset || late.bytes >= LATE_BYTES || (late.bytes += batch.size) < LATE_BYTES) return;
    const subject = `${labelOf(this.source.log)}: from offset ${late.firstOffset} on`;
    const advice = `times need not rise, so the rest is read too, unless you add \`toOffset: ${late.firstOffset}\``;
    this.visitor.remark?.(`${subject}, records seem to be later than \`toTime\`; ${advice}`);
  }

  private noteDoubt({ producerId, baseOffset }: BatchView): void {
    const doubt = this.outcomes.transactions.doubtAbout(producerId, baseOffset) as KsegError;
    if (this.plan.isCommittedOnly && !this.doubts.has(doubt)) this.visitor.problem?.(lostMarker(doubt, "are left out"));
    this.doubts.add(doubt);
  }

  private visitBatch(batch: BatchView, marks: number): void {
    const { filter, logStartOffset } = this.plan;
    if ((filter.needsRecords || batch.baseOffset > filter.toOffset) && !this.holdsMatch(batch)) return;
    this.visitor.batch?.(
      batch,
      batch.lastOffset < logStartOffset ? marks | MARK["below-log-start"] : marks,
      this.place,
    );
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
      this.visitor.record?.(
        batch,
        records,
        records.offset < logStartOffset ? marks | MARK["below-log-start"] : marks,
        this.place,
      );
      this.count++;
    }
  }
}

const hasOutcome = (batch: BatchView): boolean => isTransactionData(batch) && batch.hasUsableOffsets;

/** `effect` says what becomes of the transactions. */
export const lostMarker = ({ file, position }: KsegError, effect: string): KsegError =>
  new MalformedError(`a marker may be lost here, so the transactions open at this point are in doubt, and ${effect}`, {
    file,
    position,
    remedy: '`kseg dump --records` shows their records, marked "in-doubt"',
  });

function describeGap(firstOffset: number, followingOffset: number | undefined): string {
  if (followingOffset === undefined) return ` and any offsets from ${firstOffset} on`;
  return firstOffset < followingOffset ? ` and offsets ${firstOffset} to ${followingOffset - 1}` : " and no offsets";
}
