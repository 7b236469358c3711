import { KiB } from "../../base/bytes.js";
import type { KsegError } from "../../base/errors.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import { MarkerScan } from "../../log/marker-scan.js";
import type { Segment } from "../../log/segment.js";
import { TransactionLedger } from "../../log/transactions.js";
import { MARK } from "./marks.js";

// Reading on a little spares a return for each of many small transactions.
const MIN_LOOK_BYTES = 256 * KiB;

/** Tells how a batch's transaction ended by reading ahead to its marker, so that a query need not read the whole log. */
export class OutcomeScout {
  private ledger: TransactionLedger;
  private scan: MarkerScan | undefined;

  constructor(
    private readonly context: Context,
    private readonly segments: readonly Segment[],
  ) {
    this.ledger = new TransactionLedger(context.limits);
  }

  /** The damage at which open transactions stay undecided. */
  get obstacle(): KsegError | undefined {
    return this.scan?.obstacle;
  }

  /** If not, await `lookAhead` before asking for its marks. */
  knows(segment: Segment, batch: BatchView): boolean {
    if (!this.scan?.hasPassed(segment, batch)) return false;
    return this.scan.isAtEnd || !this.ledger.isUndecided(batch.producerId, batch.baseOffset);
  }

  marksOf({ producerId, baseOffset }: BatchView): number {
    if (this.ledger.isAborted(producerId, baseOffset)) return MARK.aborted;
    return this.ledger.isUndecided(producerId, baseOffset) ? MARK.undecided : 0;
  }

  async lookAhead(segment: Segment, batch: BatchView): Promise<void> {
    if (!this.scan?.hasPassed(segment, batch)) {
      this.ledger = new TransactionLedger(this.context.limits);
      this.ledger.visit(batch);
      this.scan = new MarkerScan(this.context, this.segments, segment.baseOffset, batch.position + batch.size);
    }
    while (!this.knows(segment, batch)) {
      await this.scan.readOn((later, bytesPassed) => {
        this.ledger.visit(later);
        return bytesPassed >= MIN_LOOK_BYTES;
      });
    }
  }
}
