/** Scans for a decision that must not rest on damage: they throw at the first bad batch, and at offsets out of order. */
import { locate, MalformedError } from "../base/errors.js";
import type { BatchView } from "../codec/batch/view.js";
import type { Context } from "../io/context.js";
import { type LogFile, STOP, scanSegment } from "./reader/segment-reader.js";

/** What a run of batches covers. */
export interface Span {
  /** Of the first batch; Infinity if there is none. */
  readonly firstOffset: number;
  /** The offset and the byte behind the last batch. */
  readonly endOffset: number;
  readonly endPosition: number;
}

export const emptySpan = (log: LogFile): Span => ({
  firstOffset: Number.POSITIVE_INFINITY,
  endOffset: log.baseOffset,
  endPosition: 0,
});

const outOfOrder = (offset: number, due: number) =>
  new MalformedError(`the batch has offset ${offset}, where at least ${due} is due`);

/** Checks what no CRC guards, for the consecutive batches of a segment or of a range of one. */
export class OffsetGuard implements Span {
  firstOffset = Number.POSITIVE_INFINITY;
  endOffset: number;
  endPosition = 0;
  private readonly nextBaseOffset: number;

  constructor(log: LogFile) {
    this.endOffset = log.baseOffset;
    this.nextBaseOffset = log.nextBaseOffset ?? Number.POSITIVE_INFINITY;
  }

  visit(batch: BatchView): void {
    if (batch.baseOffset < this.endOffset) throw outOfOrder(batch.baseOffset, this.endOffset);
    if (batch.lastOffset >= this.nextBaseOffset) {
      throw new MalformedError(
        `the batch reaches offset ${batch.lastOffset}, but the next segment starts at ${this.nextBaseOffset}`,
      );
    }
    if (this.endPosition === 0) this.firstOffset = batch.baseOffset;
    this.endOffset = batch.lastOffset + 1;
    this.endPosition = batch.position + batch.size;
  }
}

/** Joins the spans of two ranges of a log that follow one another. */
export function joinSpans(log: LogFile, first: Span, second: Span): Span {
  if (second.endPosition === 0) return first;
  if (second.firstOffset < first.endOffset)
    throw locate(outOfOrder(second.firstOffset, first.endOffset), log.path, first.endPosition);
  return {
    firstOffset: Math.min(first.firstOffset, second.firstOffset),
    endOffset: second.endOffset,
    endPosition: second.endPosition,
  };
}

/** `visit` may return STOP, and the span then ends with that batch. */
export async function scanIntact(context: Context, log: LogFile, visit: (batch: BatchView) => unknown): Promise<Span> {
  const guard = new OffsetGuard(log);
  const visitInOrder = (batch: BatchView) => {
    guard.visit(batch);
    return visit(batch) === STOP ? STOP : undefined;
  };
  await scanSegment(context, log, visitInOrder);
  return joinSpans(log, emptySpan(log), guard);
}
