/** One pass over the part of a log that a filter can match, reporting damage and going on after it. */

import { MAX_INT32, MiB } from "../../base/bytes.js";
import { DAMAGE_REMEDY, KsegError, locate, MalformedError } from "../../base/errors.js";
import type { BatchView } from "../../codec/batch/view.js";
import { PACE_BYTES } from "../../io/context.js";
import { type Run, WorkAhead } from "../../log/ahead.js";
import { type Damage, damageError, isMisplaced, isSpareRoom, VISIT } from "../../log/damage.js";
import { labelOf } from "../../log/location.js";
import { isTransactionData, OutcomeReader } from "../../log/outcomes.js";
import { type Segment, segmentsFrom } from "../../log/segment.js";
import type { BatchWalk } from "../../log/walk.js";
import { Matcher, type MatchPlan, type QueryVisitor } from "./matcher.js";
import { type SharedPlan, type Sharing, sharedPlanOf } from "./shared.js";
import { MARK, type Place, placeOf, type QuerySource } from "./source.js";

const OUTCOME_MARKS = { committed: 0, aborted: MARK.aborted, open: MARK.undecided, "in-doubt": MARK["in-doubt"] };

// So much of nothing but later records means that `toTime` has most likely been passed.
const LATE_BYTES = 16 * MiB;
// A query that may end early reads this much of a segment before it sets other threads to work.
const ALONE_BYTES = 4 * MiB;

export interface WalkPlan extends MatchPlan {
  /** Whether the caller gave one, as the filter may have one anyway. */
  readonly hasToOffset: boolean;
  readonly isCommittedOnly: boolean;
  /** Goes on past the limit for damage alone, which would mean that the last records shown are not the log's last. */
  readonly checksToEnd?: boolean;
}

export class QueryWalk<Settings> {
  /** Whether it has come to the end of the log. */
  hasReadActive = false;
  /** The damage in which the markers of the batches met may lie. The walk itself may end before it gets there. */
  readonly doubts = new Set<KsegError>();
  private readonly matcher: Matcher;
  private readonly sharedPlan: SharedPlan<Settings> | undefined;
  private ahead: WorkAhead<SharedPlan<Settings>, Place> | undefined;
  private readonly outcomes: OutcomeReader;
  /** The walk's batch waits for its outcome, or for the other threads. */
  private isWaiting = false;
  private isPastEnd = false;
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
    private readonly sharing?: Sharing<Settings>,
  ) {
    const { context } = source.log;
    this.matcher = new Matcher(context.limits, plan, visitor);
    this.sharedPlan = sharing && context.threads > 1 ? sharedPlanOf(plan, sharing.settings) : undefined;
    this.outcomes = new OutcomeReader(source.log);
  }

  /** How many batches or records have matched. */
  get count(): number {
    return this.matcher.count;
  }

  /** Yields after each MiB or so, which lets a caller hand on what its visitor has gathered. */
  async *run(): AsyncGenerator<void> {
    const { filter, startOffset: fromOffset } = this.plan;
    const { log, segments } = this.source;
    // One by one, so that a segment that cannot be read does not end the walk.
    for (const segment of segmentsFrom(segments, fromOffset)) {
      if (this.isDone || segment.baseOffset > filter.toOffset) return;
      const range = { segments: [segment], fromOffset, fromTimestamp: filter.fromTime };
      const walk: BatchWalk = log.batches(range, (damage) => this.meetDamage(walk, damage));
      this.nextOffset = segment.baseOffset;
      this.matcher.place = placeOf(log, segment.path);
      this.ahead = this.workAheadOf(walk);
      try {
        while (!this.isDone && (await walk.more())) {
          this.step(walk);
          if (this.isWaiting)
            await (this.ahead?.isBehind ? this.ahead.fetch() : this.outcomes.lookAhead(segment, walk.batch));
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
        await this.ahead?.close();
      }
    }
  }

  private get isDone(): boolean {
    return this.isPastEnd || (this.count >= this.plan.limit && !this.plan.checksToEnd);
  }

  private workAheadOf(walk: BatchWalk): WorkAhead<SharedPlan<Settings>, Place> | undefined {
    const { sharing, sharedPlan: common, plan } = this;
    if (!sharing || !common) return undefined;
    const { context } = this.source.log;
    const mayEndEarly = plan.hasToOffset || Number.isFinite(plan.limit);
    const job = { task: sharing.task, common, params: this.matcher.place };
    return new WorkAhead(context, walk, job, mayEndEarly ? (context.strideBytes ?? ALONE_BYTES) : 0);
  }

  private step(walk: BatchWalk): void {
    const { batch, segment } = walk;
    const { matcher, ahead } = this;
    matcher.decodedBytes = 0;
    while (this.isWaiting || (!this.isDone && matcher.decodedBytes < PACE_BYTES && walk.next())) {
      this.isWaiting = ahead?.isBehind ?? false;
      if (this.isWaiting) return;
      const { damage } = walk;
      const run = ahead?.run;
      const isWanted = matcher.wants(batch);
      const needsOutcome = (isWanted || run !== undefined) && hasOutcome(batch);
      this.isWaiting = needsOutcome && !this.outcomes.knows(segment, batch);
      if (this.isWaiting) return;
      const outcome = needsOutcome ? OUTCOME_MARKS[this.outcomes.transactions.outcomeOf(batch)] : 0;
      if (this.gap) this.closeGap(segment, batch.baseOffset);
      if (run && outcome === 0 && this.count + run.count < this.plan.limit) {
        this.take(batch, run);
        continue;
      }
      if (batch.hasUsableOffsets) this.nextOffset = batch.lastOffset + 1;
      const countBefore = this.count;
      if (isWanted)
        this.visit(segment, batch, outcome, damage ? MARK[damage.kind === "bad-crc" ? "bad-crc" : "bad-offsets"] : 0);
      this.watchTime(batch, batch.size, this.count - countBefore);
      if (damage) this.visitor.problem?.(damageError(segment, damage));
      // An offset is outside the CRC, so one that no segment could hold must not end the walk.
      else
        this.isPastEnd =
          batch.baseOffset > this.plan.filter.toOffset && batch.lastOffset - segment.baseOffset <= MAX_INT32;
    }
  }

  /** `batch` is the first of the run. */
  private take(batch: BatchView, run: Run): void {
    const bytes = this.ahead?.take(run);
    if (bytes && run.count > 0) this.sharing?.take(bytes, this.matcher.place);
    this.matcher.count += run.count;
    this.nextOffset = run.lastOffset + 1;
    this.watchTime(batch, run.end - run.from, run.count);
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

  private visit(segment: Segment, batch: BatchView, outcome: number, damageMarks: number): void {
    if (outcome === MARK["in-doubt"]) this.noteDoubt(batch);
    if (outcome !== 0 && this.plan.isCommittedOnly) return;
    try {
      this.matcher.visit(batch, damageMarks | outcome);
    } catch (error) {
      // What names a file of its own, such as the output, is not about this batch.
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      this.visitor.problem?.(locate(error, segment.path, batch.position) as KsegError);
    }
  }

  /** `batch` starts so many bytes with so many matches. */
  private watchTime(batch: BatchView, bytes: number, matches: number): void {
    if (matches === 0 && this.plan.filter.endsLate(batch) && this.count < this.plan.limit) this.noteLate(batch, bytes);
    else this.late = undefined;
  }

  private noteLate(batch: BatchView, bytes: number): void {
    const late = (this.late ??= { firstOffset: batch.baseOffset, bytes: 0 });
    if (this.plan.hasToOffset || late.bytes >= LATE_BYTES || (late.bytes += bytes) < LATE_BYTES) return;
    const subject = `${labelOf(this.source.log)}: from offset ${late.firstOffset} on`;
    const advice = `timestamps can be out of order, so the rest is read too, unless you add \`toOffset: ${late.firstOffset}\``;
    this.visitor.remark?.(`${subject}, records seem to be later than \`toTime\`; ${advice}`);
  }

  private noteDoubt({ producerId, baseOffset }: BatchView): void {
    const doubt = this.outcomes.transactions.doubtAbout(producerId, baseOffset) as KsegError;
    if (this.plan.isCommittedOnly && !this.doubts.has(doubt)) this.visitor.problem?.(lostMarker(doubt, "are left out"));
    this.doubts.add(doubt);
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
