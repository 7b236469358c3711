import { KiB } from "../base/bytes.js";
import { KsegError, MalformedError } from "../base/errors.js";
import type { BatchView } from "../format/batch-view.js";
import { TransactionLedger } from "../rules/transactions.js";
import type { Context } from "../storage/context.js";
import { findSegment, type Segment } from "../storage/segment.js";
import { type Damage, STOP, scanSegment } from "../storage/segment-reader.js";
import { MARK } from "./query-marks.js";

// Reading on a little spares a return for each of many small transactions.
const MIN_LOOK_BYTES = 256 * KiB;

/** Tells how a batch's transaction ended by reading ahead to its marker, so that a query need not read the whole log. */
export class OutcomeScout {
  /** Why reading stopped short of the log's end. A marker may be lost there, so transactions open at it stay undecided. */
  obstacle: KsegError | undefined;
  private ledger: TransactionLedger;
  private slot = 0;
  private position = 0;

  constructor(
    private readonly context: Context,
    private readonly segments: readonly Segment[],
  ) {
    this.ledger = new TransactionLedger(context.limits);
  }

  /** If not, await `lookAhead` before asking for its marks. */
  knows(segment: Segment, batch: BatchView): boolean {
    if (!this.hasPassed(segment, batch)) return false;
    return this.isAtEnd || !this.ledger.isUndecided(batch.producerId, batch.baseOffset);
  }

  marksOf({ producerId, baseOffset }: BatchView): number {
    if (this.ledger.isAborted(producerId, baseOffset)) return MARK.aborted;
    return this.ledger.isUndecided(producerId, baseOffset) ? MARK.undecided : 0;
  }

  async lookAhead(segment: Segment, batch: BatchView): Promise<void> {
    if (!this.hasPassed(segment, batch)) {
      this.ledger = new TransactionLedger(this.context.limits);
      this.ledger.visit(batch);
      this.obstacle = undefined;
      this.slot = findSegment(this.segments, segment.baseOffset);
      this.position = batch.position + batch.size;
    }
    while (!this.knows(segment, batch)) await this.readOn(this.segments[this.slot]);
  }

  /** Told by place, since a damaged offset can be anything. */
  private hasPassed({ baseOffset }: Segment, batch: BatchView): boolean {
    const reached = this.segments[this.slot]?.baseOffset ?? Number.POSITIVE_INFINITY;
    return baseOffset < reached || (baseOffset === reached && batch.position < this.position);
  }

  private get isAtEnd(): boolean {
    return this.obstacle !== undefined || this.slot >= this.segments.length;
  }

  private async readOn(segment: Segment): Promise<void> {
    const from = this.position;
    let hasMore = false;
    const visit = (batch: BatchView) => {
      this.ledger.visit(batch);
      hasMore = batch.position - from >= MIN_LOOK_BYTES;
      return hasMore ? STOP : undefined;
    };
    const onDamage = (damage: Damage, batch: BatchView) => {
      if (damage.kind === "bad-crc" && !batch.isControl) return visit(batch);
      const isUnwritten = segment.nextBaseOffset === undefined && (damage.kind === "zeros" || damage.kind === "torn");
      if (isUnwritten) return STOP;
      throw new MalformedError(damage.problem, { file: segment.path, position: damage.position });
    };
    try {
      this.position = await scanSegment(this.context, segment, visit, { from, onDamage });
    } catch (error) {
      if (!(error instanceof KsegError) || error.file === undefined) throw error;
      this.obstacle = error;
      this.position = error.position ?? from;
      return;
    }
    if (hasMore) return;
    this.slot++;
    this.position = 0;
  }
}
