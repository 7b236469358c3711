/** Finds where batches go on behind bytes that are not one. */
import { KiB } from "../base/bytes.js";
import type { Limits } from "../base/limits.js";
import { BatchView, declaredBatchSize, FRAMING_BYTES } from "../format/batch-view.js";
import type { FileWindow } from "./file-window.js";

const STRIDE_BYTES = 64 * KiB;

/** The offsets that the next batch may hold: above `after` and below `before`. */
export interface OffsetBounds {
  readonly after: number;
  readonly before: number;
}

/** The first position at or after `position` that holds something other than zero, or the file's size. */
export function endOfZeros(window: FileWindow, position: number): number {
  for (let from = position; from < window.size; ) {
    const length = Math.min(STRIDE_BYTES, window.size - from);
    const start = window.cover(from, length);
    if (start < 0) continue;
    const { bytes } = window;
    for (let i = 0; i < length; i++) if (bytes[start + i] !== 0) return from + i;
    from += length;
  }
  return window.size;
}

/** The size of the batch at `position` if its framing and first offset are believable, or else 0. */
export function plausibleSize(window: FileWindow, position: number, bounds: OffsetBounds): number {
  const start = window.cover(position, FRAMING_BYTES);
  if (start < 0) return 0;
  const size = declaredBatchSize(window.view, start);
  if (size === 0 || position + size > window.size) return 0;
  const offset = window.view.getInt32(start) * 2 ** 32 + window.view.getUint32(start + 4);
  return offset > bounds.after && offset < bounds.before ? size : 0;
}

/** The position of the first intact batch between `position` and `end`, or else `end`. */
export function findNextBatch(
  window: FileWindow,
  position: number,
  bounds: OffsetBounds,
  limits: Limits,
  end = window.size,
): number {
  const batch = new BatchView();
  // Crafted bytes could look like a large batch at every position, so checksums get a budget that keeps this linear.
  let budgetBytes = 4 * Math.min(end - position, limits.maxBatchBytes);
  for (let at = position; at + FRAMING_BYTES <= end; at++, budgetBytes += 16) {
    const size = plausibleSize(window, at, bounds);
    if (size === 0 || size > Math.min(limits.maxBatchBytes, budgetBytes, end - at)) continue;
    budgetBytes -= size;
    const start = window.cover(at, size);
    if (start >= 0 && batch.point(window.bytes, window.view, start, at).hasValidCrc()) return at;
  }
  return Math.min(end, window.size);
}
