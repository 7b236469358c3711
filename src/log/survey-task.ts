import { MiB } from "../base/bytes.js";
import { markerOf } from "../codec/batch/control.js";
import { NONE } from "../codec/batch/layout.js";
import { checkRecords, RecordCursor } from "../codec/batch/record-cursor.js";
import { ProducerDigest } from "./producer-digest.js";
import { rangeTask } from "./ranges.js";

export interface Totals {
  dataRecords: number;
  firstTime: number;
  largestTime: number;
}

export const emptyTotals = (): Totals => ({ dataRecords: 0, firstTime: NONE, largestTime: NONE });

/** Checks a range's CRCs and offsets, sums it up, and digests its transactional batches. */
export const surveyRange = rangeTask<null, Totals & { transactions: Uint8Array }>({
  module: import.meta.url,
  name: "surveyRange",
  // Passes that cost far more come after it, and by then the workers are warm.
  bytesPerWorker: 48 * MiB,
  strideBytes: 8 * MiB,
  open(context) {
    const totals = emptyTotals();
    const records = new RecordCursor(context.limits);
    const digest = new ProducerDigest();
    return {
      onDamage: "refuse",
      visit(batch) {
        const maxTimestamp = Number(batch.maxTimestamp);
        if (totals.firstTime < 0) totals.firstTime = maxTimestamp;
        if (maxTimestamp > totals.largestTime) totals.largestTime = maxTimestamp;
        // A marker that does not decode is met here, where its place is known.
        if (batch.isControl) markerOf(batch, records);
        else totals.dataRecords += batch.recordCount ?? checkRecords(batch, records);
        if (batch.isTransactional) digest.visit(batch);
      },
      finish: () => ({ ...totals, transactions: digest.finish() }),
    };
  },
});
