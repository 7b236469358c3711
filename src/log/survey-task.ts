import { MiB } from "../base/bytes.js";
import { markerOf } from "../codec/batch/control.js";
import { NONE } from "../codec/batch/layout.js";
import { checkRecords } from "../codec/batch/record-checks.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import { OffsetGuard, type Span } from "./intact-scan.js";
import { ProducerDigest } from "./producer-digest.js";
import { rangeTask } from "./ranges.js";

export interface Totals {
  span: Span;
  dataRecords: number;
  firstTime: number;
  largestTime: number;
}

export const emptyTotals = (span: Span): Totals => ({ span, dataRecords: 0, firstTime: NONE, largestTime: NONE });

/** Checks a range's CRCs and offsets, sums it up, and digests its transactional batches. */
export const surveyRange = rangeTask<null, Totals & { transactions: Uint8Array }>({
  module: import.meta.url,
  name: "surveyRange",
  // Passes that cost far more come after it, and by then the workers are warm.
  bytesPerWorker: 48 * MiB,
  strideBytes: 8 * MiB,
  open(context, _params, _output, log) {
    const guard = new OffsetGuard(log);
    const totals = emptyTotals(guard);
    const records = new RecordCursor(context.limits);
    const digest = new ProducerDigest();
    return {
      visit(batch) {
        guard.visit(batch);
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
