/**
 * Checks that each index entry is true of the log. Comparing with a rebuild would not do: followers, cleaners, restarts and
 * older releases all write valid indexes that differ from it.
 */
import { type Int64, toInt64 } from "../../base/int64.js";
import { NONE } from "../batch/layout.js";
import type { BatchView } from "../batch/view.js";
import { type IndexView, OFFSET_INDEX, type OffsetIndexEntry, TIME_INDEX, type TimeIndexEntry } from "./indexes.js";

export interface IndexFault {
  readonly kind: "out-of-order" | "mismatch" | "past-end" | "unclosed";
  /** The byte in the index file. */
  readonly position: number;
  readonly offset?: number;
  readonly problem: string;
}

/** Give it the segment's intact batches in order, calling `skipDamage` between them where bytes were not intact. */
export interface IndexCheck {
  visit(batch: BatchView): void;
  skipDamage(): void;
  finish(): void;
}

const offsetOf = (entry: { offset: number }): number => entry.offset;
const positionOf = (entry: OffsetIndexEntry): number => entry.position;

abstract class EntryWalk<Entry extends { offset: number }> {
  protected entry: Entry | undefined;
  protected previous: Entry | undefined;
  /** Entries that point into damage cannot be checked. */
  protected isAfterDamage = false;
  protected slot = 0;
  private next: Entry | undefined;

  constructor(
    private readonly index: IndexView<Entry>,
    private readonly entryBytes: number,
    protected readonly report: (fault: IndexFault) => void,
  ) {
    this.entry = this.entryAt(0);
    this.next = this.entryAt(1);
  }

  skipDamage(): void {
    this.isAfterDamage = true;
  }

  /** Moves on, accepting the entry or, given a fault, reporting it. */
  protected settle(entry: Entry, kind?: IndexFault["kind"], problem = ""): void {
    if (kind) this.report({ kind, position: this.slot * this.entryBytes, offset: entry.offset, problem });
    else this.previous = entry;
    this.entry = this.next;
    this.next = this.entryAt(++this.slot + 1);
  }

  /** The message starts here, and not in the checks: V8 spells a number that several of them name for every sound entry too. */
  protected reject(entry: Entry, kind: IndexFault["kind"], predicate: string): void {
    this.settle(entry, kind, `the entry for offset ${entry.offset}${predicate}`);
  }

  /** An entry that is far too high would hold up all that follow it, so it is checked by its two successors. */
  protected isAboveSuccessors(key: (entry: Entry) => number): boolean {
    const { entry, next, previous } = this;
    if (!entry || !next || key(entry) <= key(next) || key(next) <= (previous ? key(previous) : -1)) return false;
    const afterNext = this.entryAt(this.slot + 2);
    return !afterNext || key(entry) > key(afterNext);
  }

  private entryAt(slot: number): Entry | undefined {
    return slot < this.index.length ? this.index.at(slot) : undefined;
  }
}

export class OffsetIndexCheck extends EntryWalk<OffsetIndexEntry> implements IndexCheck {
  private lastOffset: number;
  /** The highest entry so far. It may name a later batch than the one at its position, but not one that never comes. */
  private highest: { entry: OffsetIndexEntry; slot: number } | undefined;

  constructor(index: IndexView<OffsetIndexEntry>, baseOffset: number, report: (fault: IndexFault) => void) {
    super(index, OFFSET_INDEX.entryBytes, report);
    this.lastOffset = baseOffset - 1;
  }

  visit(batch: BatchView): void {
    while (this.entry && (this.entry.position <= batch.position || this.isAboveSuccessors(positionOf)))
      this.check(this.entry, batch);
    this.lastOffset = batch.lastOffset;
    this.isAfterDamage = false;
  }

  finish(): void {
    if (this.isAfterDamage) return;
    if (this.highest && this.highest.entry.offset > this.lastOffset) {
      const { offset } = this.highest.entry;
      const problem = `the entry for offset ${offset} is past the segment's last offset, ${this.lastOffset}`;
      this.report({ kind: "past-end", position: this.highest.slot * OFFSET_INDEX.entryBytes, offset, problem });
    }
    // The first such entry held up the rest, which therefore cannot be checked.
    const first = this.entry;
    if (!first) return;
    this.reject(first, "past-end", ` points at byte ${first.position}, past the start of the last batch`);
  }

  private check(entry: OffsetIndexEntry, batch: BatchView): void {
    const { offset, position } = entry;
    const { previous } = this;
    if (previous && (offset <= previous.offset || position <= previous.position)) {
      this.reject(
        entry,
        "out-of-order",
        `, byte ${String(position)}, follows that for ${previous.offset}, byte ${previous.position}`,
      );
    } else if (position > batch.position) {
      this.reject(entry, "out-of-order", `, byte ${String(position)}, comes before entries for lower bytes`);
    } else if (this.isAboveSuccessors(offsetOf)) {
      this.reject(entry, "out-of-order", " comes before entries for lower offsets");
    } else if (position < batch.position && !this.isAfterDamage) {
      this.reject(entry, "mismatch", ` points at byte ${String(position)}, where no batch starts`);
    } else if (offset <= this.lastOffset) {
      this.reject(entry, "mismatch", ` points at byte ${String(position)}, after the batch that holds that offset`);
    } else {
      this.highest = { entry, slot: this.slot };
      this.settle(entry);
    }
  }
}

export class TimeIndexCheck extends EntryWalk<TimeIndexEntry> implements IndexCheck {
  private maxTimestamp: Int64 = NONE;
  private hasFaults = false;

  /** Only a closed segment's index must end with its largest timestamp. */
  constructor(
    index: IndexView<TimeIndexEntry>,
    private readonly segment: { readonly baseOffset: number; readonly isClosed: boolean },
    report: (fault: IndexFault) => void,
  ) {
    super(index, TIME_INDEX.entryBytes, (fault) => {
      this.hasFaults = true;
      report(fault);
    });
  }

  visit(batch: BatchView): void {
    const { maxTimestamp } = batch;
    while (this.entry && (this.entry.offset <= batch.lastOffset || this.isAboveSuccessors(offsetOf)))
      this.check(this.entry, batch, maxTimestamp);
    if (maxTimestamp > this.maxTimestamp) this.maxTimestamp = maxTimestamp;
    this.isAfterDamage = false;
  }

  finish(): void {
    if (this.isAfterDamage) return;
    if (this.entry) this.reject(this.entry, "past-end", " is past the segment's last batch");
    const indexed = this.previous?.timestamp ?? NONE;
    if (this.segment.isClosed && !this.hasFaults && indexed < this.maxTimestamp) {
      const has = this.previous ? `ends at timestamp ${indexed}` : "has no entries";
      const problem = `the index ${has}, but the segment's largest timestamp is ${this.maxTimestamp}`;
      this.report({ kind: "unclosed", position: this.slot * TIME_INDEX.entryBytes, problem });
    }
  }

  private check(entry: TimeIndexEntry, batch: BatchView, batchTimestamp: Int64): void {
    const { previous } = this;
    const timestamp = toInt64(entry.timestamp);
    const dated = () => ` has timestamp ${timestamp}`;
    if (entry.offset < this.segment.baseOffset) {
      this.reject(entry, "mismatch", " is before the segment");
    } else if (entry.offset > batch.lastOffset) {
      this.reject(entry, "out-of-order", " comes before entries for lower offsets");
    } else if (previous && (entry.timestamp <= previous.timestamp || entry.offset < previous.offset)) {
      this.reject(entry, "out-of-order", `${dated()}, and follows ${previous.timestamp} at offset ${previous.offset}`);
    } else if (timestamp < this.maxTimestamp) {
      this.reject(entry, "mismatch", `${dated()}, but an earlier batch has ${this.maxTimestamp}`);
    } else if (timestamp !== batchTimestamp && !this.isAfterDamage) {
      this.reject(entry, "mismatch", `${dated()}, but its batch, at byte ${batch.position}, has ${batchTimestamp}`);
    } else {
      this.settle(entry);
    }
  }
}
