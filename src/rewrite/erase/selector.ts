/** Which records an erasure takes. Erasing a partition, erasing a backup and checking all ask here. */

import { usageError } from "../../base/errors.js";
import { plural } from "../../base/human.js";
import { firstWhere } from "../../base/search.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { RecordFilter, type RecordFilters } from "../../inspect/query/filter.js";
import { loadSchemas, type SchemaOptions } from "../../inspect/schemas/load.js";
import type { Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import type { RecordChoice } from "../engine/removal.js";

/** Both ends are included. */
export interface OffsetRange {
  readonly firstOffset: number;
  readonly lastOffset: number;
}

/** A record is chosen if it passes each of these that is given. At least one has to be. */
export interface EraseFilters extends Pick<RecordFilters, "keys" | "headers" | "where">, SchemaOptions {
  /** @internal What `loadSchemas` gave. */
  readonly schemaSet?: RecordFilters["schemaSet"];
  /** Any one has to match. */
  readonly offsets?: readonly (number | OffsetRange)[];
}

export const MAX_LISTED = 1000;

/** Refuses filters that make no sense, and gives a selector for each partition or file. */
export async function loadSelectors(context: Context, filters: EraseFilters): Promise<SelectorOf> {
  const { offsets, keys, headers, where } = filters;
  if (![offsets, keys, headers, where].some((list) => list?.length)) {
    const remedy = "give `offsets`, `keys`, `headers` or `where`";
    throw usageError({ code: "nothing-selected", problem: "no filter says which records to erase", remedy });
  }
  const loaded = { ...filters, schemaSet: await loadSchemas(context, filters) };
  const selectorOf: SelectorOf = ({ name }) => new Selector(loaded, name?.topic);
  // A condition that does not parse is refused before anything is changed.
  selectorOf({});
  return selectorOf;
}

export type SelectorOf = (location: Pick<PartitionLocation, "name">) => Selector;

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
  /** Records that may match, but whose fields cannot be read. They are never erased, and must always be reported. */
  readonly undecodable = new OffsetRuns();
  private firstReason = "";
  private hasReadFields = false;
  /** By their first offsets. Beside each, the highest offset in it or in any before it. */
  private readonly ranges: readonly OffsetRange[];
  private readonly reaches: number[] = [];
  private readonly filter: RecordFilter;

  /** @internal */
  constructor({ offsets, keys, headers, where, schemaSet }: EraseFilters, topic: string | undefined) {
    this.hasOffsets = offsets !== undefined;
    this.takesWholeKeys = !offsets && !headers && !where;
    this.ranges = rangesOf(offsets ?? []).toSorted((a, b) => a.firstOffset - b.firstOffset);
    for (const { lastOffset } of this.ranges)
      this.reaches.push(Math.max(this.reaches.at(-1) ?? lastOffset, lastOffset));
    // A field that is misspelt, or was renamed between versions, must not pass for data that is gone.
    this.filter = new RecordFilter({ keys, headers, where, schemaSet, topic, suspectsOtherFields: true });
  }

  /** The paths in `where` that no record has had, which may be misspelt. Undefined if no record could be read. */
  get absentFields(): string[] | undefined {
    return this.hasReadFields ? this.filter.absentFields : undefined;
  }

  describeUndecodable(): string | undefined {
    const { count, runs } = this.undecodable;
    if (count === 0) return undefined;
    return `${plural(count, "record")} could not be searched, the first at offset ${runs[0].firstOffset}: ${this.firstReason}`;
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
    const { offset } = record;
    if (!this.overlaps(offset, offset)) return false;
    const isMatch = this.filter.admitsRecord(record);
    const { unreadable } = this.filter;
    if (isMatch) this.matched.add(offset);
    if (unreadable === undefined) this.hasReadFields = true;
    else this.undecodable.add(offset);
    this.firstReason ||= unreadable ?? "";
    return isMatch;
  }
}

export const UNDECODABLE_REMEDY =
  "correct the condition, give the right schemas with `schemas`, or erase such records with `offsets`";
