import type { KsegError } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { RecordFilter } from "./filter.js";
import { MARK, type Place } from "./source.js";
import { UndecodableRecords } from "./undecodable.js";

/** The views that it is handed are valid only during the call. No function is called as a method. */
export interface QueryVisitor {
  /** Of these two, the one that is present says what the query counts and matches. */
  batch?(batch: BatchView, marks: number, place: Place): void;
  /** It may return the reason why the record does not decode, to have that reported. */
  record?(batch: BatchView, record: RecordCursor, marks: number, place: Place): unknown;
  /** After the last record of a batch, also if that is cut short by an error. */
  endBatch?(): void;
  remark?(text: string): void;
  /** Something could not be read, and the walk goes on. Absent for a walk that only counts what a later one will report. */
  problem?(problem: KsegError): void;
}

export type MatchVisitor = Pick<QueryVisitor, "batch" | "record" | "endBatch">;

export interface MatchPlan {
  readonly filter: RecordFilter;
  /** Records below it, and batches that end below it, are skipped. */
  readonly startOffset: number;
  readonly includeControl: boolean;
  readonly logStartOffset: number;
  readonly limit: number;
}

/** Gives a visitor what matches in one batch after another, on whichever thread. */
export class Matcher {
  /** How many batches or records the visitor has had. */
  count = 0;
  decodedBytes = 0;
  /** To be set before each file. */
  place!: Place;
  private readonly records: RecordCursor;
  private readonly undecodable = new UndecodableRecords();
  private readonly plan: MatchPlan;
  private readonly visitor: QueryVisitor;

  constructor(
    limits: Limits,
    { filter, startOffset, includeControl, logStartOffset, limit }: MatchPlan,
    { batch, record, endBatch, problem }: QueryVisitor,
  ) {
    // Spreading gives objects ever new shapes, and V8 would compile these loops again for each.
    this.plan = { filter, startOffset, includeControl, logStartOffset, limit };
    this.visitor = { batch, record, endBatch, problem };
    this.records = new RecordCursor(limits);
  }

  wants(batch: BatchView): boolean {
    const { filter, startOffset, includeControl, limit } = this.plan;
    if (this.count >= limit) return false;
    if (batch.isControl && !includeControl && !this.visitor.batch) return false;
    return batch.lastOffset >= startOffset && filter.admitsBatch(batch);
  }

  /** For a batch that it wants. */
  visit(batch: BatchView, marks: number): void {
    this.undecodable.clear();
    try {
      if (this.visitor.batch) this.visitBatch(batch, marks);
      else this.visitRecords(batch, marks);
    } finally {
      this.visitor.endBatch?.();
    }
    const problem = this.undecodable.problemAt(this.place.file, batch.position);
    // Of a damaged batch, the damage is what to report.
    if (problem && !batch.isControl && (marks & MARK["bad-crc"]) === 0) this.visitor.problem?.(problem);
  }

  private admits(record: RecordCursor): boolean {
    const { filter } = this.plan;
    if (filter.admitsRecord(record)) return true;
    if (filter.unreadable !== undefined) this.undecodable.add(record.offset, filter.unreadable, true);
    return false;
  }

  private visitBatch(batch: BatchView, marks: number): void {
    const { filter, logStartOffset } = this.plan;
    if ((filter.needsRecords || batch.baseOffset > filter.toOffset) && !this.holdsMatch(batch)) return;
    this.visitor.batch?.(
      batch,
      batch.lastOffset < logStartOffset ? marks | MARK["below-log-start"] : marks,
      this.place,
    );
    this.count++;
  }

  private holdsMatch(batch: BatchView): boolean {
    for (this.records.open(batch); this.records.next(); ) if (this.admits(this.records)) return true;
    return false;
  }

  private visitRecords(batch: BatchView, marks: number): void {
    const { startOffset, logStartOffset, limit } = this.plan;
    const records = this.records.open(batch);
    this.decodedBytes += records.payloadEnd - records.payloadStart;
    while (this.count < limit && records.next()) {
      if (records.offset < startOffset || !this.admits(records)) continue;
      const reason = this.visitor.record?.(
        batch,
        records,
        records.offset < logStartOffset ? marks | MARK["below-log-start"] : marks,
        this.place,
      );
      if (typeof reason === "string") this.undecodable.add(records.offset, reason, false);
      this.count++;
    }
  }
}
