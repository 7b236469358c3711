/** A log as it will be once it is repaired, so that planning reads the very bytes that are then written. */

import { dataViewOf } from "../base/bytes.js";
import { writeInt64 } from "../base/int64.js";
import { firstWhere } from "../base/search.js";
import { LENGTH_AT, MAGIC_AT, PREFIX_BYTES, V2 } from "../codec/batch/layout.js";
import { FRAMING_BYTES } from "../codec/batch/view.js";
import type { ReadableFile } from "../io/disk.js";
import { readFully } from "../io/files.js";

/** The fields that a batch's CRC leaves out. */
export interface Framing {
  readonly offset: number;
  readonly leaderEpoch: number;
  readonly magic: number;
}

export interface KeptRange {
  readonly from: number;
  readonly to: number;
  /** Given for a range that is one batch, whose length follows from the range. */
  readonly framing?: Framing;
  /** Read in place of the file, from 0 to their length. */
  readonly bytes?: Uint8Array;
  /** Another log that the range lies in. */
  readonly path?: string;
}

/** Whether a log is to get batches from another. */
export const isFilled = ({ kept }: { kept?: readonly KeptRange[] }): boolean => kept?.some(({ path }) => path) ?? false;

export const keptBytes = (ranges: readonly KeptRange[]): number =>
  ranges.reduce((sum, { from, to }) => sum + to - from, 0);

/** The ranges back to back. `open` gives the log itself if it is given no path. */
export function joinRanges(open: (path?: string) => ReadableFile, ranges: readonly KeptRange[]): ReadableFile {
  const files = new Map<string | undefined, ReadableFile>();
  let size = 0;
  const ends = ranges.map(({ from, to }) => (size += to - from));
  return {
    size: () => size,
    close() {
      for (const file of files.values()) file.close();
    },
    read(target, start, length, position) {
      if (position >= size) return 0;
      const slot = firstWhere(ends.length, (one) => ends[one] > position);
      const { from, to, framing, bytes, path } = ranges[slot];
      const file = files.get(path) ?? open(path);
      files.set(path, file);
      const source = to - (ends[slot] - position);
      if (!bytes && (!framing || source >= from + FRAMING_BYTES))
        return file.read(target, start, Math.min(length, to - source), source);
      const part = (framing ? reframe(file, ranges[slot], framing) : (bytes as Uint8Array)).subarray(
        source - from,
        source - from + length,
      );
      target.set(part, start);
      return part.length;
    },
  };
}

function reframe(file: ReadableFile, { from, to }: KeptRange, { offset, leaderEpoch, magic }: Framing): Uint8Array {
  const bytes = new Uint8Array(FRAMING_BYTES);
  const view = dataViewOf(bytes);
  // An old message has its CRC where a batch has its epoch.
  if (magic === 2) view.setInt32(V2.leaderEpochAt, leaderEpoch);
  else readFully(file, bytes, 0, FRAMING_BYTES, from);
  writeInt64(view, 0, offset);
  view.setInt32(LENGTH_AT, to - from - PREFIX_BYTES);
  bytes[MAGIC_AT] = magic;
  return bytes;
}
