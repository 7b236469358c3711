/** Takes chosen data records out of a segment. Markers stay, and so does every other record's offset. */

import { NONE } from "../../codec/batch/layout.js";
import { checkRecord, checkRecords, RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { RecordSet } from "../../keys/record-set.js";
import { STOP } from "../../log/damage.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { ProducerState } from "../../log/producer-state.js";
import type { Segment } from "../../log/segment.js";
import type { StepOf } from "./plan.js";

export interface RecordChoice {
  /** False if the header rules out all of the batch's records, which are then not decoded. */
  admitsBatch(batch: BatchView): boolean;
  /** Asked once for each data record of an admitted batch, in order. */
  takes(record: RecordCursor): boolean;
}

export interface Removal {
  readonly step: StepOf<"replace">;
  readonly records: number;
  /** Batches that lose their last record, and stay as a header. */
  readonly emptiedBatches: number;
  /** Whether the last record is removed, in an old format that has no header to stand for it. */
  readonly lowersEnd: boolean;
  /** The offset after the last batch that was read. */
  readonly endOffset: number;
  readonly endPosition: number;
}

export type HeaderRule = (batch: BatchView) => boolean;

/**
 * Readers have to reach the log end, the high watermark and each open transaction, where `read_committed` ones stop. A replay
 * has to arrive at each producer's sequence and open transaction.
 */
export function neededHeaders(log: Log, producers: ProducerState, logEndOffset: number): HeaderRule {
  const highWatermark = checkpointedOffset(log, "highWatermark") ?? logEndOffset;
  const lastOffsets = new Set([logEndOffset - 1, highWatermark - 1, ...producers.lastDataOffsets()]);
  const opened = new Set(producers.entries().map((producer) => producer.currentTxnFirstOffset));
  return (batch) =>
    lastOffsets.has(batch.lastOffset) || opened.has(batch.baseOffset) || opened.has(batch.lastOffset + 1);
}

/** Throws at damage. With `size`, everything after that byte is also removed, without being read. */
export async function planRemoval(
  log: Log,
  segment: Segment,
  choice: RecordChoice,
  needsHeader: HeaderRule,
  size?: number,
): Promise<Removal> {
  const records = new RecordCursor(log.context.limits);
  const dropped = new RecordSet();
  const keptHeaders = new Set<number>();
  let ordinal = 0;
  let emptiedBatches = 0;
  let estimatedBytes = 0;
  let lowersEnd = false;
  const visit = (batch: BatchView) => {
    const [first, droppedBefore] = [ordinal, dropped.size];
    if (batch.isControl || !choice.admitsBatch(batch)) {
      ordinal += batch.recordCount ?? checkRecords(batch, records);
    } else {
      records.open(batch);
      for (let previousOffset = -1; records.next(); previousOffset = records.offset, ordinal++) {
        checkRecord(batch, records, previousOffset);
        if (choice.takes(records)) dropped.add(ordinal);
      }
    }
    const [count, lost] = [ordinal - first, dropped.size - droppedBefore];
    if (batch.magic === 2 && lost === count && (count === 0 || needsHeader(batch))) {
      keptHeaders.add(batch.lastOffset);
      emptiedBatches += Number(count > 0);
    }
    estimatedBytes += batch.size * (1 - lost / Math.max(count, 1));
    lowersEnd = batch.magic < 2 && dropped.has(ordinal - 1);
    return batch.position + batch.size === size ? STOP : undefined;
  };
  const { endOffset, endPosition } =
    size === 0
      ? { endOffset: segment.baseOffset, endPosition: 0 }
      : await log.batches({ segments: [segment] }, "refuse").each(visit);
  const step: StepOf<"replace"> = {
    kind: "replace",
    segment,
    edit: { kind: "filter", firstOrdinal: 0, dropped, stamped: new RecordSet(), deleteHorizon: NONE, keptHeaders },
    aborted: (await log.abortsIn(segment)).filter(({ lastOffset }) => lastOffset < endOffset),
    estimatedBytes: Math.round(estimatedBytes),
    size,
  };
  return { step, records: dropped.size, emptiedBatches, lowersEnd, endOffset, endPosition };
}
