import { refusal } from "../../base/errors.js";
import type { Int64 } from "../../base/int64.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import type { Segment } from "../../log/segment.js";
import type { PartitionFiles } from "./partition-files.js";
import { type SegmentLayout, SegmentWriter } from "./segment-writer.js";

// From this share of the limit on, a segment that is heading past it is cut at the first good place.
const CUT_FROM = 0.75;

/** Stages the successor of one segment: one segment of the same base, unless it outgrows the format. */
export class PieceWriter {
  private readonly pieces: SegmentWriter[];
  private readonly openTransactions = new Set<Int64>();

  constructor(
    private readonly files: PartitionFiles,
    private readonly source: Segment,
    private readonly estimatedBytes: number,
    private readonly layout: SegmentLayout,
  ) {
    this.pieces = [new SegmentWriter(files, source.baseOffset, source.info, layout)];
  }

  get baseOffsets(): number[] {
    return this.pieces.map((piece) => piece.baseOffset);
  }

  get endOffset(): number {
    return this.pieces[this.pieces.length - 1].endOffset;
  }

  append(batch: BatchView): void {
    let piece = this.pieces[this.pieces.length - 1];
    if (!piece.hasRoomFor(batch) || this.isGoodPlaceToCut(piece)) piece = this.startPiece(piece, batch);
    piece.append(batch);
    if (!batch.isTransactional) return;
    if (batch.isControl) this.openTransactions.delete(batch.producerId);
    else this.openTransactions.add(batch.producerId);
  }

  finish(aborted: readonly AbortedTransaction[]): void {
    for (const piece of this.pieces) piece.finish(aborted);
  }

  close(): void {
    for (const piece of this.pieces) piece.close();
  }

  /** Old brokers can lose the index entry of a transaction that spans the cut. */
  private isGoodPlaceToCut(piece: SegmentWriter): boolean {
    if (piece.size < CUT_FROM * this.layout.maxLogBytes || this.openTransactions.size > 0) return false;
    const writtenBytes = this.pieces.reduce((sum, { size }) => sum + size, 0);
    return piece.size + this.estimatedBytes - writtenBytes > this.layout.maxLogBytes;
  }

  private startPiece(previous: SegmentWriter, batch: BatchView): SegmentWriter {
    // An old wrapper does not say where it starts, but nothing lies between it and the batch before.
    const baseOffset = batch.recordCount === undefined ? previous.endOffset : batch.baseOffset;
    if (baseOffset > previous.baseOffset) {
      const piece = new SegmentWriter(this.files, baseOffset, this.source.info, this.layout);
      this.pieces.push(piece);
      if (piece.hasRoomFor(batch)) return piece;
    }
    throw refusal({
      code: "batch-too-large",
      problem: `the batch at offset ${batch.baseOffset} does not fit in any segment`,
    });
  }
}
