/** What becomes of each batch when a segment is written anew. An edit is plain data, and its editor only decides. */
import type { ByteBuilder } from "../../base/bytes.js";
import type { Int64 } from "../../base/int64.js";
import type { Limits } from "../../base/limits.js";
import { checkRecords, RecordCursor } from "../../codec/batch/record-cursor.js";
import { BatchRewriter } from "../../codec/batch/rewriter.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { CodecName } from "../../codec/compression/codec.js";
import type { SplitPoint } from "../../inspect/cleaning/pass.js";
import type { RecordSet } from "../../keys/record-set.js";

/** Removes records by ordinal, keeping the offsets of all others. */
export interface FilterEdit {
  readonly kind: "filter";
  /** That of the segment's first record. */
  readonly firstOrdinal: number;
  /** With these, the work can be divided among threads. */
  readonly splitPoints?: readonly SplitPoint[];
  readonly dropped: RecordSet;
  /** A batch that keeps one of these gets `deleteHorizon`. */
  readonly stamped: RecordSet;
  readonly deleteHorizon: Int64;
  /** The last offsets of the segment's batches whose header stays even with no records. */
  readonly keptHeaders: ReadonlySet<number>;
}

export interface RecompressEdit {
  readonly kind: "recompress";
  readonly codec: CodecName;
  readonly level?: number;
  /** The level is not stored, so changing just that means redoing every batch. */
  readonly redoesSameCodec: boolean;
  /** Batches that grow past it are counted. */
  readonly maxMessageBytes: number;
}

/** What an editor has counted. */
export interface EditTally {
  batchesOversized: number;
}

export type SegmentEdit = { readonly kind: "copy" } | FilterEdit | RecompressEdit;

/** Gets the batches of a range of one segment in order. For `replace` it has appended one or more batches to `replacement`. */
export type BatchEditor = (batch: BatchView, replacement: ByteBuilder) => "copy" | "drop" | "replace";

export function createEditor(edit: SegmentEdit, limits: Limits, tally: EditTally): BatchEditor {
  if (edit.kind === "copy") return () => "copy";
  return edit.kind === "filter" ? filterEditor(edit, limits) : recompressEditor(edit, limits, tally);
}

function filterEditor(
  { firstOrdinal, dropped, stamped, deleteHorizon, keptHeaders }: FilterEdit,
  limits: Limits,
): BatchEditor {
  const rewriter = new BatchRewriter(limits);
  const records = new RecordCursor(limits);
  let end = firstOrdinal;
  return (batch, replacement) => {
    const start = end;
    end += batch.recordCount ?? checkRecords(batch, records);
    const droppedCount = dropped.count(start, end);
    if (droppedCount === end - start) {
      if (batch.magic < 2 || !keptHeaders.has(batch.lastOffset)) return "drop";
      if (droppedCount === 0) return "copy";
      rewriter.empty(batch, replacement);
      return "replace";
    }
    const needsHorizon = stamped.size > 0 && stamped.count(start, end) > 0;
    if (droppedCount === 0 && !needsHorizon) return "copy";
    let ordinal = start;
    rewriter.filter(
      batch,
      () => !dropped.has(ordinal++),
      needsHorizon ? deleteHorizon : batch.deleteHorizon,
      replacement,
    );
    return "replace";
  };
}

/** Markers and bare headers are never compressed. */
export function isRecompressed(batch: BatchView, { codec, redoesSameCodec }: RecompressEdit): boolean {
  return !batch.isControl && batch.recordCount !== 0 && (batch.codec !== codec || redoesSameCodec);
}

export function recompressEditor(edit: RecompressEdit, limits: Limits, tally: EditTally): BatchEditor {
  const rewriter = new BatchRewriter(limits);
  return (batch, replacement) => {
    if (!isRecompressed(batch, edit)) return "copy";
    const start = replacement.length;
    rewriter.transcode(batch, edit.codec, edit.level, replacement);
    const staysOneBatch = batch.magic === 2 || edit.codec !== "none";
    if (staysOneBatch && batch.size <= edit.maxMessageBytes && replacement.length - start > edit.maxMessageBytes)
      tally.batchesOversized++;
    return "replace";
  };
}
