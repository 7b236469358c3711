/** How transactions ended, told from the markers in the log. The `.txnindex` files may be lost or stale. */
import type { Int64 } from "../base/int64.js";
import type { Limits } from "../base/limits.js";
import { markerOf } from "../codec/batch/control.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import type { AbortedTransaction } from "../codec/index/txn-index.js";

/** The part of a transaction that is still in the log. */
interface Span {
  readonly firstOffset: number;
  /** Where its first batch with records ends; undefined if the cleaner has left only headers. */
  firstRecordsEnd?: number;
  lastOffset: number;
}

export interface OpenTransaction extends Readonly<Span> {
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

/** Give it a partition's batches in order, then ask. Of committed transactions it keeps nothing. */
export class TransactionLedger {
  private readonly records: RecordCursor;
  /** In order of first offset, since that is the order of insertion. */
  private readonly spans = new Map<Int64, Span>();
  private readonly committedUpTo = new Map<Int64, number>();
  private readonly aborts: Abort[] = [];
  private readonly abortsByProducer = new Map<Int64, Abort[]>();
  private firstUnreplicatedOffset = Number.POSITIVE_INFINITY;

  /** A marker at or above `highWatermark` might yet be lost, so its transaction is not stable. */
  constructor(
    limits: Limits,
    private readonly highWatermark = Number.POSITIVE_INFINITY,
  ) {
    this.records = new RecordCursor(limits);
  }

  visit(batch: BatchView): void {
    if (!batch.isTransactional) return;
    if (batch.isControl) this.close(batch);
    else this.extend(batch);
  }

  /** Whether this producer's transactional batch at `offset` was aborted. */
  isAborted(producerId: Int64, offset: number): boolean {
    const aborts = this.abortsByProducer.get(producerId) ?? [];
    let high = aborts.length;
    for (let low = -1; high - low > 1; ) {
      const middle = (low + high) >> 1;
      if (aborts[middle].markerOffset < offset) low = middle;
      else high = middle;
    }
    return offset >= (aborts[high]?.span?.firstOffset ?? Number.POSITIVE_INFINITY);
  }

  /** Whether this producer's transactional batch at `offset` has no marker yet. */
  isUndecided(producerId: Int64, offset: number): boolean {
    return offset >= (this.spans.get(producerId)?.firstOffset ?? Number.POSITIVE_INFINITY);
  }

  /** Oldest first. One that survives only in a producer snapshot is not among them. */
  openTransactions(): OpenTransaction[] {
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

  /** Holds the entries of all the partition's transaction indexes against the markers. */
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
        const problem = `${subject} ${truth}, but the transaction index has it begin at ${entry.firstOffset}`;
        found.push({ kind: "wrong-range", offset, problem });
      } else if (Number.isFinite(firstRecordsEnd)) {
        found.push({ kind: "missing", offset, problem: `${subject} is not in the transaction index` });
      }
    }
    for (const { producerId, lastOffset: offset } of unmatched.values()) {
      const problem = `the transaction index has producer ${producerId} abort at offset ${offset}, but the log has no such marker`;
      found.push({ kind: "no-marker", offset, problem });
    }
    return found.sort((a, b) => a.offset - b.offset);
  }

  private extend(batch: BatchView): void {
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
