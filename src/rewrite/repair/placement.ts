/**
 * Offsets and leader epochs lie outside a batch's CRC, so its neighbours judge them. A wrong one is restored where only one
 * value fits. A batch whose offsets stay unknown is left out: at a guessed offset, it would be an invented record.
 */

import { MAX_INT32 } from "../../base/bytes.js";
import { NONE } from "../../codec/batch/layout.js";
import { type LeaderEpochEntry, leaderEpochAt } from "../../codec/files/checkpoints.js";
import type { BatchTable } from "../../log/batch-table.js";
import type { Reached } from "../../log/tail.js";

export interface Bounds {
  readonly baseOffset: number;
  /** Absent for the active segment. */
  readonly nextBaseOffset?: number;
  readonly reached: Reached;
  /** The position after the last byte that may be part of a batch. */
  readonly dataEnd: number;
}

/** The slots of the batches that stay, in order. Restored offsets are written to the table. */
export function placeBatches(table: BatchTable, bounds: Bounds): number[] {
  const trusted = longestAscent(table, findSuspects(table, bounds));
  const kept: number[] = [];
  let previous = -1;
  for (const next of [...trusted, table.length]) {
    if (next > previous + 1 && restoreOffsets(table, bounds, previous, next))
      for (let slot = previous + 1; slot < next; slot++) kept.push(slot);
    if (next < table.length) kept.push(next);
    previous = next;
  }
  return kept;
}

/** Of two neighbours that clash, one is wrong if the other leaves room for it. If that holds for both, neither is trusted. */
function findSuspects(table: BatchTable, bounds: Bounds): Set<number> {
  const { baseOffsets, spans } = table;
  const { baseOffset, nextBaseOffset, reached } = bounds;
  const suspects = new Set<number>();
  const limit = nextBaseOffset ?? (reached.isEnd ? reached.offset : Number.POSITIVE_INFINITY);
  const recent: number[] = [];
  const floorOfLast = () => (recent.length > 1 ? table.endOffsetOf(recent[recent.length - 2]) : baseOffset);
  for (let slot = 0; slot < table.length; slot++) {
    const last = recent.at(-1);
    let isSuspect = baseOffsets[slot] < baseOffset;
    if (!isSuspect && last !== undefined && baseOffsets[slot] < table.endOffsetOf(last)) {
      const spareForLast = baseOffsets[slot] - floorOfLast() - spans[last];
      const spareForThis = (baseOffsets[slot + 1] ?? limit) - table.endOffsetOf(last) - spans[slot];
      // An open end has room for anything, which says less than an exact fit does.
      isSuspect = spareForThis >= 0 && !(spareForLast === 0 && spareForThis === Number.POSITIVE_INFINITY);
      if (spareForLast >= 0) {
        suspects.add(last);
        recent.pop();
      }
    }
    if (isSuspect) suspects.add(slot);
    else recent.push(slot);
  }

  const last = table.length - 1;
  if (recent.at(-1) === last && baseOffsets[last] > floorOfLast()) {
    const unraisedEnd = floorOfLast() + spans[last];
    const overflows = table.endOffsetOf(last) - baseOffset > MAX_INT32;
    const isRaised =
      nextBaseOffset === undefined
        ? unraisedEnd === reached.offset &&
          (reached.isEnd || overflows) &&
          liesBetween(table, bounds, last - 1, last + 1)
        : unraisedEnd <= nextBaseOffset &&
          table.endOffsetOf(last) > nextBaseOffset &&
          !(overflows && baseOffsets[last] === nextBaseOffset);
    if (isRaised) suspects.add(last);
  }
  // Only a segment's last batches can truly reach into the next one.
  const isInside = (slot: number) => table.endOffsetOf(slot) <= (nextBaseOffset ?? Number.POSITIVE_INFINITY);
  for (const slot of recent.slice(0, recent.findLastIndex(isInside) + 1)) if (!isInside(slot)) suspects.add(slot);
  return suspects;
}

/** As many batches as can stay with their offsets in order. Of two with the same offsets, the first does. */
function longestAscent(table: BatchTable, suspects: ReadonlySet<number>): number[] {
  /** For each length, the last slot of the ascent that ends lowest. */
  const tails: number[] = [];
  const predecessors = new Int32Array(table.length);
  for (let slot = 0; slot < table.length; slot++) {
    if (suspects.has(slot)) continue;
    let length = tails.length;
    // The first probe is at the end, where all but a few batches belong.
    for (let low = -1, middle = length - 1; length - low > 1; middle = (low + length) >> 1) {
      if (table.endOffsetOf(tails[middle]) <= table.baseOffsets[slot]) low = middle;
      else length = middle;
    }
    predecessors[slot] = length > 0 ? tails[length - 1] : -1;
    if (length === tails.length || table.endOffsetOf(slot) < table.endOffsetOf(tails[length])) tails[length] = slot;
  }
  for (let length = tails.length - 1; length > 0; length--) tails[length - 1] = predecessors[tails[length]];
  return tails;
}

/** Whether nothing but the batches between two slots lies between them in the file. */
function liesBetween(table: BatchTable, { dataEnd }: Bounds, previous: number, next: number): boolean {
  for (let slot = previous; slot < next; slot++) {
    if (table.endPositionOf(slot) !== (table.positions[slot + 1] ?? dataEnd)) return false;
  }
  return true;
}

/** Gives the batches between two trusted ones their offsets, if they fill the gap exactly. */
function restoreOffsets(table: BatchTable, bounds: Bounds, previous: number, next: number): boolean {
  const { baseOffsets, spans } = table;
  let offset = previous < 0 ? bounds.baseOffset : table.endOffsetOf(previous);
  let endOffset = offset;
  for (let slot = previous + 1; slot < next; slot++) {
    // Damage does not leave wrong offsets that follow on from each other. These batches were written for another place.
    const followsOn = slot > previous + 1 && baseOffsets[slot] === table.endOffsetOf(slot - 1);
    if (followsOn || (table.sealed.has(slot) && baseOffsets[slot] !== endOffset)) return false;
    endOffset += spans[slot];
  }
  const limit = baseOffsets[next] ?? bounds.nextBaseOffset ?? bounds.reached.offset;
  if (endOffset !== limit || !liesBetween(table, bounds, previous, next)) return false;
  for (let slot = previous + 1; slot < next; offset += spans[slot++]) {
    if (baseOffsets[slot] !== offset) table.noteRestored(slot, "offset");
    baseOffsets[slot] = offset;
  }
  return true;
}

/**
 * Epochs never fall, so a batch between two of one epoch has that epoch too. Elsewhere `leader-epoch-checkpoint` has to
 * name one that fits. The file need not know the epoch of a batch that reaches past `knownOffset`.
 */
export function restoreEpochs(
  table: BatchTable,
  kept: readonly number[],
  listed: readonly LeaderEpochEntry[],
  knownOffset: number,
): void {
  const { epochs } = table;
  const slots = kept.filter((slot) => epochs[slot] !== NONE);
  for (const [place, slot] of slots.entries()) {
    const [before, epoch, after] = [place - 1, place, place + 1].map((one): number | undefined => epochs[slots[one]]);
    if (epoch === undefined || epoch === before || epoch === after) continue;
    const fits = (one: number) => one >= (before ?? 0) && one <= (after ?? MAX_INT32);
    const entry = leaderEpochAt(listed, table.baseOffsets[slot]);
    const candidate = before !== undefined && before === after ? before : entry?.epoch;
    if (candidate === undefined || candidate === epoch || !fits(candidate)) continue;
    const mayBeNew = table.endOffsetOf(slot) > knownOffset && entry === listed.at(-1) && epoch > candidate;
    if (fits(epoch) && (mayBeNew || (candidate !== before && candidate !== after))) continue;
    epochs[slot] = candidate;
    table.noteRestored(slot, "leader epoch");
  }
}
