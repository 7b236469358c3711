/**
 * The two sparse indexes of a segment: fixed-size entries in order, with no header and no checksum.
 *
 *   .index      int32 offset minus the segment's base offset, int32 byte in the `.log` where a batch starts
 *   .timeindex  int64 largest timestamp so far, int32 offset minus the segment's base offset
 *
 * Brokers preallocate both, so a zero-filled tail is spare room rather than entries.
 */

import { ByteBuilder, dataViewOf, MAX_INT32 } from "../../base/bytes.js";
import { type Int64, readInt64 } from "../../base/int64.js";
import { NONE } from "../batch/layout.js";
import { checkValue } from "../field-checks.js";

/** An entry of an `.index`, with its offset made absolute. */
export interface OffsetIndexEntry {
  readonly offset: number;
  readonly position: number;
}

/** An entry of a `.timeindex`, with its offset made absolute. */
export interface TimeIndexEntry {
  readonly timestamp: bigint;
  readonly offset: number;
}

export interface IndexFormat<Entry> {
  readonly entryBytes: number;
  /** A file of this many entries or fewer has no padding, even if they are zero. */
  readonly neverPaddedUpTo: number;
  readEntry(view: DataView, position: number, baseOffset: number): Entry;
}

export const OFFSET_INDEX: IndexFormat<OffsetIndexEntry> = {
  entryBytes: 8,
  neverPaddedUpTo: 0,
  readEntry: (view, at, baseOffset) => ({ offset: baseOffset + view.getInt32(at), position: view.getInt32(at + 4) }),
};

export const TIME_INDEX: IndexFormat<TimeIndexEntry> = {
  entryBytes: 12,
  // A segment whose first batch is dated 0 and none later has one entry that is all zeros.
  neverPaddedUpTo: 1,
  readEntry: (view, at, baseOffset) => ({
    timestamp: BigInt(readInt64(view, at)),
    offset: baseOffset + view.getInt32(at + 8),
  }),
};

/** An index file in memory. Entries are decoded when asked for, since a full index holds over a million. */
export class IndexView<Entry> {
  readonly length: number;
  /** Whole zero entries after the last real one. */
  readonly paddingBytes: number;
  /** Bytes at the end that are too few for an entry. */
  readonly partialBytes: number;
  private readonly view: DataView;

  constructor(
    private readonly format: IndexFormat<Entry>,
    bytes: Uint8Array,
    private readonly baseOffset: number,
  ) {
    const slots = Math.floor(bytes.length / format.entryBytes);
    this.view = dataViewOf(bytes);
    let used = slots * format.entryBytes;
    if (slots > format.neverPaddedUpTo) while (used > 0 && this.view.getInt32(used - 4) === 0) used -= 4;
    this.length = Math.ceil(used / format.entryBytes);
    this.paddingBytes = (slots - this.length) * format.entryBytes;
    this.partialBytes = bytes.length % format.entryBytes;
  }

  at(slot: number): Entry {
    return this.format.readEntry(this.view, slot * this.format.entryBytes, this.baseOffset);
  }

  *[Symbol.iterator](): Iterator<Entry> {
    for (let slot = 0; slot < this.length; slot++) yield this.at(slot);
  }
}

const decodeEntries = <Entry>(format: IndexFormat<Entry>, bytes: Uint8Array, baseOffset: number): Entry[] => [
  ...new IndexView(format, checkValue.bytes(bytes), checkValue.integer("baseOffset", baseOffset, 0)),
];

/** The entries of a `.index`, without padding. `baseOffset` is the number in the file's name. */
export const decodeOffsetIndex = (bytes: Uint8Array, baseOffset: number): OffsetIndexEntry[] =>
  decodeEntries(OFFSET_INDEX, bytes, baseOffset);

/** The entries of a `.timeindex`, without padding. `baseOffset` is the number in the file's name. */
export const decodeTimeIndex = (bytes: Uint8Array, baseOffset: number): TimeIndexEntry[] =>
  decodeEntries(TIME_INDEX, bytes, baseOffset);

const maxOffsetIn = (baseOffset: number): number =>
  Math.min(checkValue.integer("baseOffset", baseOffset, 0) + MAX_INT32, Number.MAX_SAFE_INTEGER);

/** The bytes of a `.index`, with no padding. Offsets and positions must rise. */
export function encodeOffsetIndex(entries: readonly OffsetIndexEntry[], baseOffset: number): Buffer {
  const maxOffset = maxOffsetIn(baseOffset);
  const output = new ByteBuilder(checkValue.objects("entries", entries).length * OFFSET_INDEX.entryBytes);
  let [offset, position] = [baseOffset - 1, -1];
  for (const [i, entry] of entries.entries()) {
    offset = checkValue.integer(`entries[${i}].offset`, entry.offset, offset + 1, maxOffset);
    position = checkValue.integer(`entries[${i}].position`, entry.position, position + 1, MAX_INT32);
    output.int32(offset - baseOffset);
    output.int32(position);
  }
  checkValue.that(offset !== baseOffset || position > 0, "a lone entry of zeros reads as padding, so leave it out");
  return output.borrow();
}

/** The bytes of a `.timeindex`, with no padding. Timestamps must rise, and offsets must not fall. */
export function encodeTimeIndex(entries: readonly TimeIndexEntry[], baseOffset: number): Buffer {
  const maxOffset = maxOffsetIn(baseOffset);
  const output = new ByteBuilder(checkValue.objects("entries", entries).length * TIME_INDEX.entryBytes);
  let [offset, timestamp]: [number, Int64] = [baseOffset, NONE];
  for (const [i, entry] of entries.entries()) {
    timestamp = checkValue.int64(`entries[${i}].timestamp`, entry.timestamp, BigInt(timestamp) + 1n);
    offset = checkValue.integer(`entries[${i}].offset`, entry.offset, offset, maxOffset);
    output.int64(timestamp);
    output.int32(offset - baseOffset);
  }
  return output.borrow();
}

/** Builds both indexes from a segment's batches, byte for byte as a broker's recovery does. */
export class IndexBuilder {
  private readonly offsets = new ByteBuilder();
  private readonly times = new ByteBuilder();
  private indexedPosition = 0;
  private maxTimestamp: Int64 = NONE;
  private offsetOfMax = 0;
  private indexedTimestamp: Int64 = NONE;

  constructor(
    private readonly baseOffset: number,
    private readonly intervalBytes: number,
  ) {}

  add(position: number, lastOffset: number, maxTimestamp: Int64): void {
    if (maxTimestamp > this.maxTimestamp) {
      this.maxTimestamp = maxTimestamp;
      this.offsetOfMax = lastOffset;
    }
    if (position - this.indexedPosition <= this.intervalBytes) return;
    this.indexedPosition = position;
    this.offsets.int32(lastOffset - this.baseOffset);
    this.offsets.int32(position);
    this.indexMaxTimestamp();
  }

  get sizes(): { indexBytes: number; timeIndexBytes: number } {
    return { indexBytes: this.offsets.length, timeIndexBytes: this.times.length };
  }

  /** Returns what forgets the batches that are added from now on. */
  mark(): () => void {
    const { indexedPosition, maxTimestamp, offsetOfMax, indexedTimestamp, sizes } = this;
    return () => {
      Object.assign(this, { indexedPosition, maxTimestamp, offsetOfMax, indexedTimestamp });
      this.offsets.length = sizes.indexBytes;
      this.times.length = sizes.timeIndexBytes;
    };
  }

  /** Adds the closing time entry, from which retention learns the segment's age. */
  finish(): { index: Buffer; timeindex: Buffer } {
    this.indexMaxTimestamp();
    return { index: this.offsets.borrow(), timeindex: this.times.borrow() };
  }

  private indexMaxTimestamp(): void {
    if (this.maxTimestamp <= this.indexedTimestamp) return;
    this.indexedTimestamp = this.maxTimestamp;
    this.times.int64(this.maxTimestamp);
    this.times.int32(this.offsetOfMax - this.baseOffset);
  }
}
