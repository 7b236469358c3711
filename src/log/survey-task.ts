import { MiB } from "../base/bytes.js";
import { markerOf } from "../codec/batch/control.js";
import { NONE } from "../codec/batch/layout.js";
import { checkRecords, RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import { ProducerDigest } from "./producer-digest.js";
import { rangeTask } from "./ranges.js";

export interface Totals {
  dataRecords: number;
  firstTime: number;
  largestTime: number;
}

export const emptyTotals = (): Totals => ({ dataRecords: 0, firstTime: NONE, largestTime: NONE });

export interface RangeSurvey extends Totals {
  /** A digest of the transactional batches. */
  readonly transactions: Uint8Array;
}

/** Sums up the batches of a range, for any task that walks over all of them and refuses damage. */
export class RangeSurveyor {
  private readonly totals = emptyTotals();
  private readonly digest = new ProducerDigest();

  constructor(private readonly records: RecordCursor) {}

  visit(batch: BatchView): void {
    const { totals, records } = this;
    const maxTimestamp = Number(batch.maxTimestamp);
    if (totals.firstTime < 0) totals.firstTime = maxTimestamp;
    if (maxTimestamp > totals.largestTime) totals.largestTime = maxTimestamp;
    // A marker that does not decode is met here, where its place is known.
    if (batch.isControl) markerOf(batch, records);
    else totals.dataRecords += batch.recordCount ?? checkRecords(batch, records);
    if (batch.isTransactional) this.digest.visit(batch);
  }

  finish(): RangeSurvey {
    return { ...this.totals, transactions: this.digest.finish() };
  }
}

/** Checks a range's CRCs and offsets, and surveys it. */
export const surveyRange = rangeTask<null, RangeSurvey>({
  module: import.meta.url,
  name: "surveyRange",
  // Passes that cost far more come after it, and by then the workers are warm.
  bytesPerWorker: 48 * MiB,
  strideBytes: 8 * MiB,
  open(context) {
    const surveyor = new RangeSurveyor(new RecordCursor(context.limits));
    return { onDamage: "refuse", visit: (batch) => surveyor.visit(batch), finish: () => surveyor.finish() };
  },
});
