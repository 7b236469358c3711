/** What stays of one damaged segment, and what that costs. */

import { MAX_INT32 } from "../../base/bytes.js";
import type { LeaderEpochEntry } from "../../codec/files/checkpoints.js";
import { type BatchTable, type Hole, readBatchTable } from "../../log/batch-table.js";
import type { KeptRange } from "../../log/kept-ranges.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { Reached } from "../../log/tail.js";
import { areCopies } from "./copies.js";
import type { Fix, Loss } from "./details.js";
import { placeBatches, restoreEpochs } from "./placement.js";

export interface SalvageRequest {
  readonly segment: Segment;
  readonly reached: Reached;
  /** After this byte there is only an unfinished write or padding. */
  readonly dataEnd: number;
  /** Batches that reach outside these offsets give way to another segment's. */
  readonly share: { readonly from: number; readonly to: number };
  readonly isDeep: boolean;
  readonly listedEpochs: readonly LeaderEpochEntry[];
}

export interface Salvage {
  readonly table: BatchTable;
  /** Of the batches that stay. */
  readonly slots: readonly number[];
  readonly kept: readonly KeptRange[];
  /** The offset after the last batch that stays. */
  readonly endOffset: number;
  /** One past the last offset that the segment itself shows was used. */
  readonly reachedOffset: number;
  /** Of the last batch that stays; undefined unless that is in the current format. */
  readonly leaderEpoch: number | undefined;
  readonly fixes: readonly Fix[];
  readonly losses: readonly Loss[];
}

/** A marker has 78 bytes, and a few more under a delete horizon. */
const MARKER_BYTES = { lowest: 78, highest: 90 };

export async function salvageSegment(log: Log, request: SalvageRequest): Promise<Salvage> {
  const { segment, reached } = request;
  const table = await readBatchTable(log.context, segment, request.isDeep);
  const padding = table.holes.find(({ kind }) => kind === "zeros");
  const dataEnd = Math.min(request.dataEnd, padding?.position ?? request.dataEnd);
  const placed = placeBatches(table, { ...segment, reached, dataEnd });
  const { nextBaseOffset = Number.POSITIVE_INFINITY } = segment;
  const overlapping = placed.filter((slot) => table.endOffsetOf(slot) > nextBaseOffset);
  const later = () => log.segments.filter(({ baseOffset }) => baseOffset > segment.baseOffset);
  const endsInCopies = overlapping.length > 0 && (await areCopies(log, table, overlapping, later()));
  const share = endsInCopies ? { ...request.share, to: nextBaseOffset } : request.share;
  const slots = placed.filter((slot) => table.baseOffsets[slot] >= share.from && table.endOffsetOf(slot) <= share.to);
  restoreEpochs(table, slots, request.listedEpochs, reached.offset);

  const endOf = (some: number[]) => (some.length > 0 ? table.endOffsetOf(some[some.length - 1]) : segment.baseOffset);
  const tailStart = table.endPositionOf(placed.at(-1) ?? -1);
  let reachedOffset = endOf(placed);
  for (const { position, claim } of table.holes) {
    if (position >= tailStart && position < dataEnd && claim?.baseOffset === reachedOffset)
      reachedOffset = claim.endOffset;
  }
  const { fixes, losses } = describeGaps(table, slots, { ...request, share, dataEnd }, endsInCopies);
  for (const slot of slots) {
    for (const field of table.restored.get(slot) ?? []) {
      const action = `restore the ${field} of the batch at offset ${table.baseOffsets[slot]}`;
      fixes.push({ file: segment.path, position: table.positions[slot], action });
    }
  }
  const last = slots.at(-1) ?? -1;
  const leaderEpoch = table.magics[last] === 2 ? table.epochs[last] : undefined;
  return {
    table,
    slots,
    kept: rangesOf(table, slots),
    endOffset: endOf(slots),
    reachedOffset,
    leaderEpoch,
    fixes,
    losses,
  };
}

export function rangesOf(table: BatchTable, slots: readonly number[]): KeptRange[] {
  const ranges: KeptRange[] = [];
  for (const slot of slots) {
    const [from, to] = [table.positions[slot], table.endPositionOf(slot)];
    const last = ranges.at(-1);
    if (table.restored.has(slot)) {
      const magic = table.magics[slot];
      const offset = magic === 2 ? table.baseOffsets[slot] : table.endOffsetOf(slot) - 1;
      ranges.push({ from, to, framing: { offset, leaderEpoch: table.epochs[slot], magic } });
    } else if (last?.to === from && !last.framing) {
      ranges[ranges.length - 1] = { from: last.from, to };
    } else {
      ranges.push({ from, to });
    }
  }
  return ranges;
}

/** Each stretch of bytes that is removed is a loss, unless its neighbours show that it held no offset. */
function describeGaps(table: BatchTable, slots: readonly number[], request: SalvageRequest, endsInCopies: boolean) {
  const { segment, reached, dataEnd, share } = request;
  const fixes: Fix[] = [];
  const losses: Loss[] = [];
  let previous = -1;
  let holeSlot = 0;
  for (const next of [...slots, table.length]) {
    const position = table.endPositionOf(previous);
    const sizeBytes = (table.positions[next] ?? dataEnd) - position;
    if (sizeBytes > 0) {
      const holes: Hole[] = [];
      while (table.holes[holeSlot]?.position < position + sizeBytes) holes.push(table.holes[holeSlot++]);
      const place = { file: segment.path, position };
      const firstOffset = previous < 0 ? segment.baseOffset : table.endOffsetOf(previous);
      const endOffset = table.baseOffsets[next] ?? segment.nextBaseOffset ?? (reached.isEnd ? reached.offset : null);
      const isEmpty = endOffset !== null && endOffset <= firstOffset;
      const leftOut = next > previous + 1 ? previous + 1 : undefined;
      const isCopied = endsInCopies && next === table.length;
      // A split that was stopped leaves its later pieces in the old log too, after a gap that was always there.
      const wasSplitOff =
        isCopied &&
        holes.length === 0 &&
        table.baseOffsets[previous + 1] === endOffset &&
        table.endOffsetOf(previous + 1) - 1 - segment.baseOffset > MAX_INT32;
      if (wasSplitOff || (isEmpty && (leftOut === undefined || isCopied))) {
        fixes.push({ ...place, action: `remove ${sizeBytes} bytes that hold no record of their own` });
      } else {
        const givesWay =
          leftOut !== undefined && (table.baseOffsets[leftOut] < share.from || table.endOffsetOf(leftOut) > share.to);
        const isFramed = holes.length + next - previous - 1 === 1 && (leftOut !== undefined || isOneBatch(holes[0]));
        losses.push({
          ...place,
          sizeBytes,
          // Batches that had no place of their own are known by the offsets that they claim.
          firstOffset: isEmpty ? table.baseOffsets[previous + 1] : firstOffset,
          lastOffset: isEmpty ? table.endOffsetOf(next - 1) - 1 : endOffset === null ? null : endOffset - 1,
          problem:
            holes[0]?.problem ??
            (givesWay
              ? "another segment's batches keep these offsets"
              : "the offsets do not fit between their neighbours"),
          mayHoldMarker: !isFramed || (sizeBytes >= MARKER_BYTES.lowest && sizeBytes <= MARKER_BYTES.highest),
        });
      }
    }
    previous = next;
  }
  return { fixes, losses };
}

const isOneBatch = ({ kind }: Hole): boolean => kind === "bad-crc" || kind === "bad-record";
