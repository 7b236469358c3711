/** How transactions ended, by reading ahead to their markers, so that a query need not read the whole log. */

import { KiB } from "../base/bytes.js";
import { KsegError } from "../base/errors.js";
import type { Int64 } from "../base/int64.js";
import type { BatchView } from "../codec/batch/view.js";
import { STOP } from "./damage.js";
import type { Log, LogRange } from "./log.js";
import { type Segment, segmentsFrom } from "./segment.js";
import { type Outcome, Transactions } from "./transactions.js";
import type { BatchVisitor } from "./walk.js";

// Reading on a little spares a return for each of many small transactions.
const MIN_LOOK_BYTES = 256 * KiB;

/** For a walk that meets one transactional batch after another. */
export class OutcomeReader {
  /** Ask it about a batch once `knows` says so. */
  transactions: Transactions;
  /** How far it has read. Told by place, since a damaged offset can be anything. */
  private reached = { baseOffset: -1, position: 0 };

  constructor(private readonly log: Log) {
    this.transactions = new Transactions(log);
  }

  /** If not, await `lookAhead`. */
  knows(segment: Segment, batch: BatchView): boolean {
    if (!this.hasPassed(segment, batch)) return false;
    return this.reached.baseOffset === Number.POSITIVE_INFINITY || this.transactions.outcomeOf(batch) !== "open";
  }

  async lookAhead(segment: Segment, batch: BatchView): Promise<void> {
    if (!this.hasPassed(segment, batch)) {
      this.transactions = new Transactions(this.log);
      this.transactions.visit(batch);
      this.reached = { baseOffset: segment.baseOffset, position: batch.position + batch.size };
    }
    const { log, transactions, reached } = this;
    const range = { segments: segmentsFrom(log.segments, reached.baseOffset), fromPosition: reached.position };
    let bytes = 0;
    this.reached = { baseOffset: Number.POSITIVE_INFINITY, position: 0 };
    await readMarkers(log, range, transactions, (later, { baseOffset }) => {
      if ((bytes += later.size) < MIN_LOOK_BYTES || transactions.outcomeOf(batch) === "open") return undefined;
      this.reached = { baseOffset, position: later.position + later.size };
      return STOP;
    });
  }

  private hasPassed({ baseOffset }: Segment, { position }: BatchView): boolean {
    const { reached } = this;
    return baseOffset < reached.baseOffset || (baseOffset === reached.baseOffset && position < reached.position);
  }
}

/** For one record, whose batch ends at `endPosition`. Snapshots that show its transaction still open let the walk skip ahead. */
export async function findOutcome(
  log: Log,
  segment: Segment,
  { producerId, offset, endPosition }: { producerId: Int64; offset: number; endPosition: number },
): Promise<{ outcome: Outcome; markerOffset?: number; doubt?: KsegError }> {
  const batch = { producerId, baseOffset: offset, lastOffset: offset, recordCount: 1 };
  const transactions = new Transactions(log);
  transactions.extend(batch);

  const segments = segmentsFrom(log.segments, Math.max(log.knownOpenUntil(producerId, offset), segment.baseOffset));
  const fromPosition = segments[0].baseOffset === segment.baseOffset ? endPosition : 0;
  let markerOffset: number | undefined;
  await readMarkers(log, { segments, fromPosition }, transactions, ({ baseOffset }) => {
    const outcome = transactions.outcomeOf(batch);
    if (outcome === "committed" || outcome === "aborted") markerOffset = baseOffset;
    return outcome === "open" ? undefined : STOP;
  });
  return { outcome: transactions.outcomeOf(batch), markerOffset, doubt: transactions.doubtAbout(producerId, offset) };
}

/** A segment that cannot be read may hold markers, like any damage. */
async function readMarkers(log: Log, range: LogRange, transactions: Transactions, after: BatchVisitor<Segment>) {
  try {
    await log.batches(range, transactions.onDamage).each((batch, segment) => {
      transactions.visitDamaged(batch, segment);
      return after(batch, segment);
    });
  } catch (error) {
    if (!(error instanceof KsegError) || error.file === undefined) throw error;
    transactions.doubtOpen(error);
  }
}

/** An emptied batch can outlive its marker. */
export const isTransactionData = (batch: BatchView): boolean =>
  batch.isTransactional && !batch.isControl && batch.recordCount !== 0;
