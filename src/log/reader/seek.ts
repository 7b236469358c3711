/**
 * Where to start scanning a segment. Indexes have no checksum, so an entry is believed only once the log confirms it, and a
 * missing or wrong index costs time rather than the answer.
 */

import { dataViewOf, KiB, MAX_INT32 } from "../../base/bytes.js";
import { KsegError } from "../../base/errors.js";
import { type Int64, toInt64 } from "../../base/int64.js";
import { BatchView, declaredBatchSize, FRAMING_BYTES, offsetAt } from "../../codec/batch/view.js";
import {
  type IndexFormat,
  IndexView,
  OFFSET_INDEX,
  type OffsetIndexEntry,
  TIME_INDEX,
  type TimeIndexEntry,
} from "../../codec/index/indexes.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { FileWindow } from "../../io/file-window.js";
import { readFile, readFully, using } from "../../io/files.js";
import type { LogFile } from "../segment.js";
import { openLog, SegmentReader } from "./segment-reader.js";

export interface IndexSearch<Entry> {
  /** `before-first`: no entry is low enough. `rejected`: the log contradicts the entry. */
  readonly outcome: "used" | "before-first" | "rejected" | "missing";
  readonly entry?: Entry;
  /** The entry's number in the file, from 0. */
  readonly slot?: number;
  /** How many entries the binary search read. */
  readonly probes: number;
}

export interface Seek {
  /** No batch before this byte holds what was asked for. */
  readonly position: number;
  readonly offsetIndex?: IndexSearch<OffsetIndexEntry>;
  readonly timeIndex?: IndexSearch<TimeIndexEntry>;
}

// One damaged batch or page should not cost a scan of the whole segment.
const MAX_ENTRIES_TRIED = 8;

export function seekOffset(context: Context, segment: LogFile, offset: number): Seek {
  const search = (highest: number) =>
    searchIndex(context, segment, OFFSET_INDEX, segment.indexes?.index, (entry) => entry.offset <= highest);
  const offsetIndex = search(offset);
  if (!offsetIndex.entry) return { position: 0, offsetIndex };
  if (startsBatch(context, segment, offsetIndex.entry)) return { position: offsetIndex.entry.position, offsetIndex };

  const rejected = { ...offsetIndex, outcome: "rejected" } as const;
  let entry: OffsetIndexEntry | undefined = offsetIndex.entry;
  for (let tried = 1; entry && tried < MAX_ENTRIES_TRIED; tried++) {
    entry = search(entry.offset - 1).entry;
    if (entry && startsBatch(context, segment, entry)) return { position: entry.position, offsetIndex: rejected };
  }
  return { position: 0, offsetIndex: rejected };
}

/**
 * For the first record dated `timestamp` or later. Of a segment that is wholly older, this leaves just the tail to scan.
 *
 * An entry claims that nothing before it is newer, which no short read can confirm. So the scan starts at the entry before
 * it, where either of the two being right is enough.
 */
export function seekTimestamp(context: Context, segment: LogFile, timestamp: Int64): Seek {
  const search = (limit: Int64) =>
    searchIndex(context, segment, TIME_INDEX, segment.indexes?.timeindex, (entry) => entry.timestamp < limit);
  const timeIndex = search(timestamp);
  if (!timeIndex.entry) return { position: 0, timeIndex };
  const earlier = search(timeIndex.entry.timestamp).entry;
  if (!earlier) return { position: 0, timeIndex };
  const seek = seekOffset(context, segment, earlier.offset);
  const isConfirmed =
    earlier.offset <= timeIndex.entry.offset && holdsTimestamp(context, segment, seek.position, earlier);
  return isConfirmed ? { ...seek, timeIndex } : { position: 0, timeIndex: { ...timeIndex, outcome: "rejected" } };
}

/** The last timestamp in a segment's time index, unconfirmed, so only good for a guess. */
export const lastIndexedTime = (context: Context, segment: LogFile): bigint | undefined =>
  searchIndex(context, segment, TIME_INDEX, segment.indexes?.timeindex, () => true).entry?.timestamp;

/** The first index entry after byte `position` that the log confirms: where a broker can enter a segment past damage. */
export function findEntryAfter(context: Context, segment: LogFile, position: number): OffsetIndexEntry | undefined {
  const path = segment.indexes?.index;
  if (path === undefined) return undefined;
  for (const entry of new IndexView(OFFSET_INDEX, readFile(context.disk, path), segment.baseOffset)) {
    if (entry.position > position && startsBatch(context, segment, entry)) return entry;
  }
  return undefined;
}

/** Binary search on disk for the last entry that `isLowEnough`. Padding counts as too high. */
function searchIndex<Entry>(
  { disk }: Context,
  segment: LogFile,
  format: IndexFormat<Entry>,
  path: string | undefined,
  isLowEnough: (entry: Entry) => boolean,
): IndexSearch<Entry> {
  if (path === undefined) return { outcome: "missing", probes: 0 };
  const bytes = new Uint8Array(format.entryBytes);
  const view = dataViewOf(bytes);
  try {
    return using(disk.open(path), (file) => {
      let found: { entry: Entry; slot: number } | undefined;
      let probes = 0;
      for (let low = -1, high = Math.floor(file.size() / bytes.length); high - low > 1; probes++) {
        const slot = Math.floor((low + high) / 2);
        const isWhole = readFully(file, bytes, 0, bytes.length, slot * bytes.length) === bytes.length;
        const entry = format.readEntry(view, 0, segment.baseOffset);
        if (isWhole && bytes.some((byte) => byte !== 0) && isLowEnough(entry)) {
          found = { entry, slot };
          low = slot;
        } else {
          high = slot;
        }
      }
      return { outcome: found ? "used" : "before-first", ...found, probes };
    });
  } catch (error) {
    if (error instanceof KsegError) return { outcome: "missing", probes: 0 };
    throw error;
  }
}

/** If an intact batch starts there at or below the entry's offset, every batch before it is lower still. */
function startsBatch({ disk, limits }: Context, segment: LogFile, { offset, position }: OffsetIndexEntry): boolean {
  if (position < 0) return false;
  return using(new FileWindow(openLog(disk, segment.path)), (window) => {
    const framingStart = window.cover(position, FRAMING_BYTES);
    const size = framingStart < 0 ? 0 : declaredBatchSize(window.view, framingStart);
    const start = size === 0 || size > limits.maxBatchBytes ? -1 : window.cover(position, size);
    if (start < 0) return false;
    const batch = new BatchView().point(window.bytes, window.view, start, position);
    return batch.baseOffset >= segment.baseOffset && batch.baseOffset <= offset && batch.hasValidCrc();
  });
}

function holdsTimestamp(context: Context, segment: LogFile, from: number, entry: TimeIndexEntry): boolean {
  const timestamp = toInt64(entry.timestamp);
  return using(new SegmentReader(context, segment, { from }), (reader) => {
    const { batch } = reader;
    while (reader.next()) {
      if (!reader.damage && (batch.lastOffset >= entry.offset || batch.maxTimestamp > timestamp))
        return batch.maxTimestamp === timestamp;
    }
    return false;
  });
}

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
