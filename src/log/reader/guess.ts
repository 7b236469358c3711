import { dataViewOf, KiB, MAX_INT32 } from "../../base/bytes.js";
import { declaredBatchSize, FRAMING_BYTES, offsetAt } from "../../codec/batch/view.js";
import type { Disk } from "../../io/disk.js";
import { FileWindow } from "../../io/file-window.js";
import { using } from "../../io/files.js";
import type { LogFile } from "../segment.js";
import { openLog } from "./segment-reader.js";

const STEP_BYTES = 32 * KiB;

/** The first position from `from` on that looks like a batch of this segment, or else `to`. */
export function guessBatchStart(disk: Disk, log: LogFile, from: number, to: number): number {
  const isBetween = (offset: number, lower: number) => offset > lower && offset - log.baseOffset <= MAX_INT32;
  return using(new FileWindow(openLog(disk, log.path)), (window) => {
    // Chance bytes would pass for a header now and then, and have a hundred megabytes read on the word of their length.
    const leadsOn = (end: number, offset: number) => {
      if (end >= window.size) return end === window.size;
      const next = dataViewOf(window.peek(end, FRAMING_BYTES));
      return (
        next.byteLength === FRAMING_BYTES && declaredBatchSize(next, 0) > 0 && isBetween(offsetAt(next, 0), offset)
      );
    };
    for (let position = from; position < to; position += STEP_BYTES) {
      const length = Math.min(STEP_BYTES + FRAMING_BYTES, window.size - position);
      const start = window.cover(position, length);
      const { view } = window;
      for (let i = 0; start >= 0 && i + FRAMING_BYTES <= length && position + i < to; i++) {
        const size = declaredBatchSize(view, start + i);
        const offset = size === 0 ? -1 : offsetAt(view, start + i);
        if (isBetween(offset, log.baseOffset) && leadsOn(position + i + size, offset)) return position + i;
      }
    }
    return to;
  });
}
