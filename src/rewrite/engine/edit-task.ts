/** Applies an edit to a segment on all threads, and hands the resulting batches over in order. */

import { dataViewOf, MiB } from "../../base/bytes.js";
import { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import { RecordSet } from "../../keys/record-set.js";
import { keptBytes } from "../../log/kept-ranges.js";
import { rangeTask, type Stretch, scanRanges } from "../../log/ranges.js";
import type { Segment } from "../../log/segment.js";
import { createEditor, type EditTally, type FilterEdit, type SegmentEdit } from "./editors.js";

/** An edit as it crosses threads: a filter takes along only the bits of its own records. */
type PackedEdit =
  | Exclude<SegmentEdit, FilterEdit>
  | (Omit<FilterEdit, "dropped" | "stamped"> & Record<"dropped" | "stamped", Int32Array>);

export const editRange = rangeTask<PackedEdit, EditTally>({
  module: import.meta.url,
  name: "editRange",
  bytesPerWorker: 24 * MiB,
  strideBytes: MiB,
  open(context, packed, output) {
    const edit =
      packed.kind === "filter"
        ? { ...packed, dropped: RecordSet.of(packed.dropped), stamped: RecordSet.of(packed.stamped) }
        : packed;
    const tally = { batchesOversized: 0 };
    const editor = createEditor(edit, context.limits, tally);
    return {
      onDamage: "refuse",
      // Its planner has checked that, and a repair may leave an overlap for the user to decide.
      ignoresOrder: true,
      visit(batch) {
        if (editor(batch, output) === "copy") output.append(batch.bytes, batch.start, batch.end);
        output.flushIfFull();
      },
      finish: () => tally,
    };
  },
});

/** Edits the batches before the byte `end`. */
export async function editSegment(
  context: Context,
  segment: Segment,
  edit: SegmentEdit,
  take: (batch: BatchView) => void,
  end = segment.kept ? keptBytes(segment.kept) : segment.info.size,
): Promise<EditTally> {
  const batch = new BatchView();
  const tally = { batchesOversized: 0 };
  await scanRanges(context, editRange, stretchesOf(segment, edit, end), {
    bytes(bytes) {
      const view = dataViewOf(bytes);
      for (let start = 0; start < bytes.length; start += batch.size) take(batch.point(bytes, view, start, start));
    },
    summary({ batchesOversized }) {
      tally.batchesOversized += batchesOversized;
    },
  });
  return tally;
}

/** A filter counts records, so it can be divided only where their number is known. */
function stretchesOf(log: Segment, edit: SegmentEdit, end: number): Stretch<PackedEdit>[] {
  if (edit.kind !== "filter") return [{ log, from: 0, to: end, params: edit }];
  const { firstOrdinal, dropped, stamped, deleteHorizon, keptHeaders } = edit;
  const stretch = (from: number, to: number, start: number, stop?: number): Stretch<PackedEdit> => {
    const bits = { dropped: dropped.slice(start, stop), stamped: stamped.slice(start, stop) };
    return {
      log,
      from,
      to,
      params: { kind: "filter", firstOrdinal: start % 32, ...bits, deleteHorizon, keptHeaders },
      isIndivisible: true,
    };
  };
  const { splitPoints } = edit;
  if (!splitPoints) return [stretch(0, end, firstOrdinal)];
  return splitPoints.slice(1).flatMap((next, slot) => {
    const { position, ordinal } = splitPoints[slot];
    const goesWhole = keptHeaders.size === 0 && dropped.count(ordinal, next.ordinal) === next.ordinal - ordinal;
    return goesWhole ? [] : [stretch(position, Math.min(next.position, end), ordinal, next.ordinal)];
  });
}
