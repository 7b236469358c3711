/** The short scan that ends a lookup: from where an index points to the first data record that is wanted. */

import { MalformedError } from "../../base/errors.js";
import type { Int64 } from "../../base/int64.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { copyRecord, type LogRecord } from "../../codec/batch/records.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { CodecName } from "../../codec/compression/codec.js";
import type { Context } from "../../io/context.js";
import type { Damage } from "../../log/damage.js";
import { isUnwrittenTail, STOP } from "../../log/damage.js";
import { scanSegment } from "../../log/reader/segment-reader.js";
import type { Segment } from "../../log/segment.js";

export interface FoundBatch {
  readonly file: string;
  readonly position: number;
  readonly sizeBytes: number;
  readonly codec: CodecName;
  readonly producerId: bigint;
  readonly isTransactional: boolean;
}

/** Bytes that the scan could not read, and the offsets that they may hold. */
export interface DamagedRange {
  readonly segment: Segment;
  readonly position: number;
  readonly problem: string;
  readonly firstOffset: number;
  /** Absent if nothing intact follows. */
  nextIntactOffset?: number;
  /** A broker walks from batch to batch by lengths and offsets, so it cannot get past wrong ones. */
  stopsBroker: boolean;
}

/** Finds the first data record at or above both bounds. Give it one segment after another until it has `found` one. */
export class RecordSearch {
  found: { readonly record: LogRecord; readonly batch: FoundBatch } | undefined;
  /** Whether a control batch holds `minOffset`. */
  isAtMarker = false;
  /** Damage that may hold the record, or else that lies between a broker and the record. */
  damage: DamagedRange | undefined;
  /** Whether `damage` is just the unfinished last write of a broker that is running or was killed. */
  isAtTornTail = false;
  private readonly records: RecordCursor;
  private nextOffset = 0;
  /** The last batch, if it came after a gap. Its offsets lie outside its CRC, so the next batch has to bear them out. */
  private unconfirmed: { readonly position: number; readonly firstFreeOffset: number } | undefined;

  constructor(
    private readonly context: Context,
    private readonly minOffset: number,
    private readonly minTimestamp?: Int64,
  ) {
    this.records = new RecordCursor(context.limits);
  }

  /** Returns the number of bytes scanned. */
  async scan(segment: Segment, from: number): Promise<number> {
    this.nextOffset = segment.baseOffset;
    this.unconfirmed = undefined;
    const visit = (batch: BatchView) => {
      if (from > 0 && batch.position === from) this.nextOffset = batch.baseOffset;
      return this.visit(segment, batch);
    };
    const onDamage = (damage: Damage) => {
      const { kind, position, problem } = damage;
      if (this.found) return STOP;
      this.unconfirmed = undefined;
      const isLogEnd = isUnwrittenTail(segment, damage);
      if (!isLogEnd || kind === "torn") this.meetDamage(segment, position, problem, kind !== "bad-crc");
      this.isAtTornTail = isLogEnd && this.damage?.position === position;
      return undefined;
    };
    return (await scanSegment(this.context, segment, visit, { from, onDamage })) - from;
  }

  private visit(segment: Segment, batch: BatchView): typeof STOP | undefined {
    const { unconfirmed } = this;
    this.unconfirmed = undefined;
    if (unconfirmed && batch.baseOffset < this.nextOffset && batch.baseOffset > unconfirmed.firstFreeOffset) {
      this.found = undefined;
      this.isAtMarker = false;
      this.nextOffset = unconfirmed.firstFreeOffset;
      this.meetDamage(segment, unconfirmed.position, "the batch's offsets are above those of the next one", true);
    }
    if (this.found) return STOP;
    const isTooHigh = batch.baseOffset >= (segment.nextBaseOffset ?? Number.POSITIVE_INFINITY);
    if (isTooHigh || batch.baseOffset < this.nextOffset) {
      this.meetDamage(segment, batch.position, `the batch's offset, ${batch.baseOffset}, is out of order`, isTooHigh);
      return undefined;
    }
    try {
      this.read(segment, batch);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.meetDamage(segment, batch.position, error.problem, false);
      return undefined;
    }
    if (batch.baseOffset > this.nextOffset) {
      this.unconfirmed = { position: batch.position, firstFreeOffset: this.nextOffset };
    }
    this.nextOffset = batch.lastOffset + 1;
    return this.found && !this.unconfirmed ? STOP : undefined;
  }

  private read(segment: Segment, batch: BatchView): void {
    const { records, minOffset, minTimestamp } = this;
    if (this.damage && this.damage.nextIntactOffset === undefined) {
      const isWrapper = batch.recordCount === undefined && records.open(batch).next();
      this.damage.nextIntactOffset = isWrapper ? records.offset : batch.baseOffset;
      if (this.damage.nextIntactOffset <= minOffset && !this.damage.stopsBroker) this.damage = undefined;
    }
    if (batch.lastOffset < minOffset || (minTimestamp !== undefined && batch.maxTimestamp < minTimestamp)) return;
    if (batch.isControl) {
      this.isAtMarker ||= batch.baseOffset <= minOffset;
      return;
    }
    for (records.open(batch); !this.found && records.next(); ) {
      if (records.offset < minOffset || (minTimestamp !== undefined && records.timestamp < minTimestamp)) continue;
      const { position, size: sizeBytes, codec, isTransactional } = batch;
      const producerId = BigInt(batch.producerId);
      this.found = {
        record: copyRecord(batch, records),
        batch: { file: segment.path, position, sizeBytes, codec, producerId, isTransactional },
      };
    }
  }

  /** Damage met before the record is found joins one range, so that the offset behind it is past all of it. */
  private meetDamage(segment: Segment, position: number, problem: string, stopsBroker: boolean): void {
    const earlier = this.damage;
    if (earlier && (earlier.nextIntactOffset ?? Number.POSITIVE_INFINITY) > this.minOffset) {
      if (earlier.nextIntactOffset === undefined) earlier.stopsBroker ||= stopsBroker;
      return;
    }
    const firstOffset = this.nextOffset;
    this.damage = { segment, position, problem, firstOffset, stopsBroker: stopsBroker || earlier !== undefined };
  }
}
