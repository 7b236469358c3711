import { MAX_INT32 } from "../../base/bytes.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Damage } from "../../log/damage.js";
import type { FaultKind } from "./catalogue.js";
import type { Fault } from "./findings.js";
import type { SegmentJob } from "./segment.js";

/** What a segment's offsets mean for its findings: those that the walk finds misplaced, gaps, and too wide a span. */
export class OffsetOrder {
  /** The offset after the last batch. */
  endOffset: number;
  isSound = true;
  /** Whether the last batch came after a gap, which no later one can then confirm. */
  endsInLeap = false;

  private isAfterDamage = false;
  private hasLeftSegment = false;
  private endsInOldFormat = true;

  constructor(
    private readonly job: SegmentJob,
    private readonly report: (fault: Fault) => void,
  ) {
    this.endOffset = job.segment.baseOffset;
  }

  visit(batch: BatchView, damage: Damage | undefined): void {
    const { baseOffset: offset, lastOffset, position } = batch;
    if (damage?.kind === "out-of-order") {
      this.fault("offsets-out-of-order", batch, damage.problem);
      this.isAfterDamage = true;
      if (offset < this.endOffset) this.endOffset = lastOffset + 1;
      return;
    }
    // An old wrapper carries only its last offset.
    this.endsInLeap = offset > this.endOffset && batch.recordCount !== undefined && !this.isAfterDamage;
    if (this.endsInLeap) this.gap("offset-gap", position, offset);
    if (!this.hasLeftSegment) this.checkBounds(batch, damage);
    this.endOffset = lastOffset + 1;
    this.isAfterDamage = false;
    this.endsInOldFormat = batch.magic < 2;
  }

  skipDamage(): void {
    this.isAfterDamage = true;
  }

  /** `erase` and salvage leave a header at a segment's end, so a gap there means a lost file. */
  finish(): void {
    const { baseOffset, nextBaseOffset = 0 } = this.job.segment;
    const canHoldHeader = !this.endsInOldFormat && nextBaseOffset - 1 - baseOffset <= MAX_INT32;
    if (!this.isAfterDamage && this.endOffset < nextBaseOffset)
      this.gap(canHoldHeader ? "offset-gap/between-segments" : "offset-gap", undefined, nextBaseOffset);
  }

  private checkBounds(batch: BatchView, overlap: Damage | undefined): void {
    const { baseOffset, kept, indexes } = this.job.segment;
    // The exception is a log that repair is about to write anew, which splits it.
    const overflows = batch.lastOffset - baseOffset > MAX_INT32 && !(kept && indexes.index === undefined);
    if (overlap) this.fault("segment-overlap", batch, overlap.problem);
    else if (overflows)
      this.fault(
        "offset-overflow",
        batch,
        `the batch ends at offset ${batch.lastOffset}, in a segment based at ${baseOffset}`,
      );
    this.hasLeftSegment = overlap !== undefined || overflows;
  }

  private gap(kind: FaultKind, position: number | undefined, endOffset: number): void {
    if (this.job.isCompacted !== false) return;
    const offsets = { offset: this.endOffset, lastOffset: endOffset - 1 };
    this.report({ kind, file: this.job.segment.path, position, ...offsets, problem: "no batch holds them" });
  }

  private fault(kind: FaultKind, { position, baseOffset: offset, lastOffset }: BatchView, problem: string): void {
    this.isSound = false;
    this.report({ kind, file: this.job.segment.path, position, offset, lastOffset, problem });
  }
}
