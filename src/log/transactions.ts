/** How transactions ended, told from the markers in the log. The `.txnindex` files may be lost or stale. */

import { type KsegError, locate, MalformedError } from "../base/errors.js";
import type { Int64 } from "../base/int64.js";
import { firstWhere } from "../base/search.js";
import { markerOf } from "../codec/batch/control.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import type { AbortedTransaction } from "../codec/index/txn-index.js";
import { type DamageHandler, damageError, isMisplaced, mayHideMarker, VISIT } from "./damage.js";
import type { Log } from "./log.js";
import type { LogFile } from "./segment.js";

/** The part of a transaction that is still in the log. */
interface Span {
  readonly firstOffset: number;
  /** Where its first batch with records ends; undefined if the cleaner has left only headers. */
  firstRecordsEnd?: number;
  lastOffset: number;
}

export interface UndecidedTransaction extends Readonly<Span> {
  readonly producerId: Int64;
}

interface Abort {
  readonly producerId: Int64;
  readonly markerOffset: number;
  readonly span: Span | undefined;
  /** The last offset of the producer's committed data before it. */
  readonly committedUpTo: number;
  readonly lastStableOffset: number;
}

export interface TransactionDisagreement {
  /**
   * - `missing`: consumers would be given aborted records
   * - `no-marker`, `wrong-range`: they might not be, or committed records might be hidden or cleaned away
   */
  readonly kind: "missing" | "no-marker" | "wrong-range";
  /** The offset of the marker, which tells the segment whose index is at fault. */
  readonly offset: number;
  readonly problem: string;
}

/** `in-doubt`: its marker may lie in damage. */
export type Outcome = "committed" | "aborted" | "open" | "in-doubt";

/** Records of a transaction that was open where a marker may be lost. */
interface Doubt {
  readonly firstOffset: number;
  readonly lastOffset: number;
  readonly reason: KsegError;
}

/** Give it a partition's batches in order, then ask. Of committed transactions it keeps nothing. */
export class Transactions {
  /** Until it is given a transactional batch. */
  isEmpty = true;
  private readonly records: RecordCursor;
  /** In order of first offset, since that is the order of insertion. */
  private readonly spans = new Map<Int64, Span>();
  private readonly committedUpTo = new Map<Int64, number>();
  private readonly aborts: Abort[] = [];
  private readonly abortsByProducer = new Map<Int64, Abort[]>();
  private readonly doubts = new Map<Int64, Doubt[]>();
  private firstUnreplicatedOffset = Number.POSITIVE_INFINITY;

  /** A marker at or above `highWatermark` might yet be lost, so its transaction is not stable. */
  constructor(
    private readonly log: Log,
    private readonly highWatermark = Number.POSITIVE_INFINITY,
  ) {
    this.records = new RecordCursor(log.context.limits);
  }

  visit(batch: BatchView): void {
    if (!batch.isTransactional) return;
    this.isEmpty = false;
    if (batch.isControl) this.close(batch);
    else this.extend(batch);
  }

  /** With `onDamage`, for a walk that goes on past damage. A marker that does not decode is damage too. */
  readonly visitDamaged = (batch: BatchView, segment: LogFile): void => {
    try {
      this.visit(batch);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.doubtOpen(locate(error, segment.path, batch.position) as KsegError, segment);
    }
  };

  readonly onDamage: DamageHandler = (damage, batch, segment) => {
    if (mayHideMarker(segment, damage, batch)) this.doubtOpen(damageError(segment, damage), segment);
    // Such a batch may still be shown, and must not pass for committed. Only its header is read.
    else if (damage.kind === "bad-crc" && batch.hasUsableOffsets) return VISIT;
    return isMisplaced(damage) && !batch.isControl ? VISIT : undefined;
  };

  /**
   * A marker may be lost here, so no later one decides the records that are waiting for theirs, unless
   * a snapshot shows them open after this segment.
   */
  doubtOpen(
    reason: KsegError,
    { nextBaseOffset = Number.POSITIVE_INFINITY }: Pick<LogFile, "nextBaseOffset"> = {},
  ): void {
    for (const [producerId, { firstOffset, lastOffset }] of this.spans) {
      if (this.log.knownOpenUntil(producerId, firstOffset) >= nextBaseOffset) continue;
      const doubts = this.doubts.get(producerId) ?? [];
      if (doubts.at(-1)?.lastOffset !== lastOffset) doubts.push({ firstOffset, lastOffset, reason });
      this.doubts.set(producerId, doubts);
    }
  }

  /** Of a transactional batch that has been visited. */
  outcomeOf({ producerId, baseOffset }: Pick<BatchView, "producerId" | "baseOffset">): Outcome {
    if (this.doubts.size > 0 && this.doubtAbout(producerId, baseOffset)) return "in-doubt";
    if (this.isAborted(producerId, baseOffset)) return "aborted";
    return this.isUndecided(producerId, baseOffset) ? "open" : "committed";
  }

  /** The damage in which the marker of this producer's batch at `offset` may lie. */
  doubtAbout(producerId: Int64, offset: number): KsegError | undefined {
    const doubts = this.doubts.get(producerId) ?? [];
    const doubt = doubts[firstWhere(doubts.length, (slot) => doubts[slot].lastOffset >= offset)];
    return doubt && doubt.firstOffset <= offset ? doubt.reason : undefined;
  }

  /** Whether this producer's transactional batch at `offset` was aborted. */
  isAborted(producerId: Int64, offset: number): boolean {
    const aborts = this.abortsByProducer.get(producerId) ?? [];
    const abort = aborts[firstWhere(aborts.length, (slot) => aborts[slot].markerOffset >= offset)];
    return offset >= (abort?.span?.firstOffset ?? Number.POSITIVE_INFINITY);
  }

  isAbortAt(producerId: Int64, markerOffset: number | undefined): boolean {
    if (markerOffset === undefined) return false;
    const aborts = this.abortsByProducer.get(producerId) ?? [];
    const slot = firstWhere(aborts.length, (at) => aborts[at].markerOffset >= markerOffset);
    return aborts[slot]?.markerOffset === markerOffset;
  }

  /** Whether this producer's transactional batch at `offset` has no marker yet. */
  isUndecided(producerId: Int64, offset: number): boolean {
    return offset >= (this.spans.get(producerId)?.firstOffset ?? Number.POSITIVE_INFINITY);
  }

  /** Oldest first. One that survives only in a producer snapshot is not among them. */
  openTransactions(): UndecidedTransaction[] {
    return Array.from(this.spans, ([producerId, span]) => ({ producerId, ...span }));
  }

  /** Where the first transaction with records begins that has no marker below the high watermark; Infinity if none. */
  firstUnstableOffset(): number {
    const open = this.openTransactions().find((span) => span.firstRecordsEnd !== undefined);
    return Math.min(this.firstUnreplicatedOffset, open?.firstOffset ?? Number.POSITIVE_INFINITY);
  }

  /** The entries that a broker's recovery would put in the transaction indexes. */
  deriveIndexEntries(): AbortedTransaction[] {
    return this.aborts.flatMap(({ producerId, span, markerOffset, lastStableOffset }) =>
      span
        ? [
            {
              producerId: BigInt(producerId),
              firstOffset: span.firstOffset,
              lastOffset: markerOffset,
              lastStableOffset,
            },
          ]
        : [],
    );
  }

  /** Compares the entries of all the partition's transaction indexes with the markers. */
  compareWithIndex(entries: readonly AbortedTransaction[]): TransactionDisagreement[] {
    const unmatched = new Map(entries.map((entry) => [entry.lastOffset, entry]));
    const found: TransactionDisagreement[] = [];
    for (const { producerId, markerOffset: offset, span, committedUpTo } of this.aborts) {
      const subject = `the transaction that producer ${producerId} aborted at offset ${offset}`;
      const entry = unmatched.get(offset);
      const firstRecordsEnd = span?.firstRecordsEnd ?? Number.POSITIVE_INFINITY;
      if (entry?.producerId === BigInt(producerId)) {
        unmatched.delete(offset);
        if (entry.firstOffset > committedUpTo && entry.firstOffset <= firstRecordsEnd) continue;
        const truth = span ? `begins at offset ${span.firstOffset}` : "has no records left";
        const problem = `${subject} ${truth}, but the transaction index says that it begins at ${entry.firstOffset}`;
        found.push({ kind: "wrong-range", offset, problem });
      } else if (Number.isFinite(firstRecordsEnd)) {
        found.push({ kind: "missing", offset, problem: `${subject} is not in the transaction index` });
      }
    }
    for (const { producerId, lastOffset: offset } of unmatched.values()) {
      const problem = `the transaction index says that producer ${producerId} aborted at offset ${offset}, but the log has no such marker`;
      found.push({ kind: "no-marker", offset, problem });
    }
    return found.sort((a, b) => a.offset - b.offset);
  }

  /** Adds a data batch to its producer's open transaction. */
  extend(batch: Pick<BatchView, "producerId" | "baseOffset" | "lastOffset" | "recordCount">): void {
    let span = this.spans.get(batch.producerId);
    if (!span) {
      span = { firstOffset: batch.baseOffset, firstRecordsEnd: undefined, lastOffset: batch.lastOffset };
      this.spans.set(batch.producerId, span);
    }
    span.lastOffset = batch.lastOffset;
    if (batch.recordCount !== 0) span.firstRecordsEnd ??= batch.lastOffset;
  }

  private close(batch: BatchView): void {
    const marker = markerOf(batch, this.records);
    if (!marker) return;
    const { producerId, lastOffset: markerOffset } = batch;
    const span = this.spans.get(producerId);
    this.spans.delete(producerId);
    if (span && markerOffset >= this.highWatermark) {
      this.firstUnreplicatedOffset = Math.min(this.firstUnreplicatedOffset, span.firstOffset);
    }
    if (marker.outcome === "COMMIT") {
      if (span?.firstRecordsEnd !== undefined) this.committedUpTo.set(producerId, span.lastOffset);
      return;
    }
    const lastStableOffset = this.spans.values().next().value?.firstOffset ?? markerOffset + 1;
    const abort = {
      producerId,
      markerOffset,
      span,
      committedUpTo: this.committedUpTo.get(producerId) ?? -1,
      lastStableOffset,
    };
    this.aborts.push(abort);
    const ofProducer = this.abortsByProducer.get(producerId);
    if (ofProducer) ofProducer.push(abort);
    else this.abortsByProducer.set(producerId, [abort]);
  }
}
