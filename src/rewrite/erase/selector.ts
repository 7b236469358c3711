/** Which records an erasure takes. Erasing a partition, erasing a backup and checking all ask here. */

import { usageError } from "../../base/errors.js";
import { firstWhere } from "../../base/search.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { RecordFilter, type RecordFilters } from "../../inspect/query/filter.js";
import type { RecordChoice } from "../engine/removal.js";

/** Both ends are included. */
export interface OffsetRange {
  readonly firstOffset: number;
  readonly lastOffset: number;
}

/** A record is chosen if it passes each of these that is given. At least one has to be. */
export interface EraseFilters extends Pick<RecordFilters, "keys" | "headers"> {
  /** Any one has to match. */
  readonly offsets?: readonly (number | OffsetRange)[];
}

export const MAX_LISTED = 1000;

export function requireFilter({ offsets, keys, headers }: EraseFilters): void {
  if ([offsets, keys, headers].some((list) => list?.length)) return;
  const remedy = "give `offsets`, `keys` or `headers`";
  throw usageError({ code: "nothing-selected", problem: "no filter says which records to erase", remedy });
}

export const rangesOf = (offsets: NonNullable<EraseFilters["offsets"]>): OffsetRange[] =>
  offsets.map((one) => (typeof one === "number" ? { firstOffset: one, lastOffset: one } : one));

/** Counts records, and keeps the first 1,000 runs of their offsets. */
export class OffsetRuns {
  count = 0;
  readonly runs: { firstOffset: number; lastOffset: number }[] = [];

  add(offset: number): void {
    this.count++;
    const run = this.runs.at(-1);
    if (run?.lastOffset === offset - 1) run.lastOffset++;
    else if (this.runs.length < MAX_LISTED) this.runs.push({ firstOffset: offset, lastOffset: offset });
  }
}

/** Serves one partition or file, and counts what `takes` has been asked about. */
export class Selector implements RecordChoice {
  readonly hasOffsets: boolean;
  /** Then every record of a key is erased, and none is left to come back. */
  readonly takesWholeKeys: boolean;
  readonly matched = new OffsetRuns();
  /** By their first offsets. Beside each, the highest offset in it or in any before it. */
  private readonly ranges: readonly OffsetRange[];
  private readonly reaches: number[] = [];
  private readonly filter: RecordFilter;

  constructor({ offsets, keys, headers }: EraseFilters) {
    this.hasOffsets = offsets !== undefined;
    this.takesWholeKeys = !offsets && !headers;
    this.ranges = rangesOf(offsets ?? []).toSorted((a, b) => a.firstOffset - b.firstOffset);
    for (const { lastOffset } of this.ranges)
      this.reaches.push(Math.max(this.reaches.at(-1) ?? lastOffset, lastOffset));
    this.filter = new RecordFilter({ keys, headers });
  }

  overlaps(first: number, last: number): boolean {
    if (!this.hasOffsets) return true;
    const begun = firstWhere(this.ranges.length, (slot) => this.ranges[slot].firstOffset > last);
    return begun > 0 && this.reaches[begun - 1] >= first;
  }

  admitsBatch(batch: BatchView): boolean {
    // A wrapper of an old format does not say where it starts.
    return this.overlaps(batch.recordCount === undefined ? 0 : batch.baseOffset, batch.lastOffset);
  }

  /** Counts nothing, so a record may be asked about again. */
  readonly matches = (record: RecordCursor): boolean =>
    this.overlaps(record.offset, record.offset) && this.filter.admitsRecord(record);

  takes(record: RecordCursor): boolean {
    const isMatch = this.matches(record);
    if (isMatch) this.matched.add(record.offset);
    return isMatch;
  }
}
