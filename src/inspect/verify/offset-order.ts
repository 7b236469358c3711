/** A batch's base offset lies outside its CRC, so only its neighbours can show it to be wrong. */
import { MAX_INT32 } from "../../base/bytes.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { FaultKind } from "./catalogue.js";
import type { Fault } from "./findings.js";
import type { SegmentJob } from "./segment.js";

export class OffsetOrder {
  /** Behind the last batch. */
  endOffset: number;
  isSound = true;
  private isAfterDamage = false;
  /** The last batch, if it came after a gap: either it is too high, or the gap is real. */
  private leap: { position: number; offset: number; lastOffset: number; gapStart: number; isGap: boolean } | undefined;
  private hasLeftSegment = false;

  constructor(
    private readonly job: SegmentJob,
    private readonly report: (fault: Fault) => void,
  ) {
    this.endOffset = job.segment.baseOffset;
  }

  visit(batch: BatchView): void {
    const { baseOffset: offset, lastOffset, position } = batch;
    const { leap, endOffset } = this;
    if (leap && offset < endOffset && offset > leap.gapStart) {
      const problem = `the batch at offset ${leap.offset} lies between offsets ${leap.gapStart - 1} and ${offset}`;
      this.fault("offsets-out-of-order", leap.position, leap.offset, leap.lastOffset, problem);
      this.leap = undefined;
    } else {
      this.acceptLeap();
      if (offset < endOffset) {
        const problem = `the batch has offset ${offset}, where ${endOffset} or more should come`;
        this.fault("offsets-out-of-order", position, offset, lastOffset, problem);
        // Whether the rest follows this batch or the one before, it is not to be reported again.
        this.isAfterDamage = true;
        this.endOffset = lastOffset + 1;
        return;
      }
      if (offset > endOffset) {
        // An old wrapper carries only its last offset.
        const isGap = batch.recordCount !== undefined && !this.isAfterDamage;
        this.leap = { position, offset, lastOffset, gapStart: endOffset, isGap };
      } else {
        this.checkBounds(position, offset, lastOffset);
      }
    }
    this.endOffset = lastOffset + 1;
    this.isAfterDamage = false;
  }

  skipDamage(): void {
    this.isAfterDamage = true;
  }

  finish(): void {
    this.acceptLeap();
    const { nextBaseOffset = 0 } = this.job.segment;
    if (!this.isAfterDamage && this.endOffset < nextBaseOffset) this.gap(undefined, this.endOffset, nextBaseOffset);
  }

  private acceptLeap(): void {
    const { leap } = this;
    if (!leap) return;
    this.leap = undefined;
    if (leap.isGap) this.gap(leap.position, leap.gapStart, leap.offset);
    this.checkBounds(leap.position, leap.offset, leap.lastOffset);
  }

  private checkBounds(position: number, offset: number, lastOffset: number): void {
    const { baseOffset, nextBaseOffset, kept } = this.job.segment;
    if (this.hasLeftSegment) return;
    if (nextBaseOffset !== undefined && lastOffset >= nextBaseOffset) {
      const problem = `the batch ends at offset ${lastOffset}, but the next segment begins at ${nextBaseOffset}`;
      this.fault("segment-overlap", position, offset, lastOffset, problem);
      this.hasLeftSegment = true;
    } else if (lastOffset - baseOffset > MAX_INT32 && !(kept && this.job.segment.indexes.index === undefined)) {
      // The exception is a log that repair is about to write anew, which splits it.
      const problem = `the batch ends at offset ${lastOffset}, in a segment based at ${baseOffset}`;
      this.fault("offset-overflow", position, offset, lastOffset, problem);
      this.hasLeftSegment = true;
    }
  }

  private gap(position: number | undefined, offset: number, endOffset: number): void {
    if (this.job.isCompacted !== false) return;
    const problem = "no batch holds them";
    this.report({
      kind: "offset-gap",
      file: this.job.segment.path,
      position,
      offset,
      lastOffset: endOffset - 1,
      problem,
    });
  }

  private fault(kind: FaultKind, position: number, offset: number, lastOffset: number, problem: string): void {
    this.isSound = false;
    this.report({ kind, file: this.job.segment.path, position, offset, lastOffset, problem });
  }
}
