/** The short scan that ends a lookup: from where an index points to the first data record that is wanted. */

import { MalformedError } from "../../base/errors.js";
import type { Int64 } from "../../base/int64.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { copyRecord, type LogRecord } from "../../codec/batch/records.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { CodecName } from "../../codec/compression/codec.js";
import { type DecodedFields, decodedFieldsOf } from "../../codec/payload/plain.js";
import type { PayloadReader } from "../../codec/payload/reader.js";
import { type Damage, isSpareRoom, isUnwrittenTail, STOP, VISIT } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { findSegment, type Segment, segmentsFrom } from "../../log/segment.js";
import type { Seek } from "../../log/walk.js";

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

/** The search of one segment. `position` is where its scan began. */
export interface LookupStep extends Seek {
  readonly file: string;
  /** The segment's place in the partition, from 0. */
  readonly segmentNumber: number;
  readonly scannedBytes: number;
}

/** Finds the first data record at or above both bounds. */
export class RecordSearch {
  found:
    | { readonly record: LogRecord & DecodedFields; readonly batch: FoundBatch; readonly segment: Segment }
    | undefined;
  readonly steps: LookupStep[] = [];
  /** Whether a control batch holds `minOffset`. */
  isAtMarker = false;
  /** Damage that may hold the record, or else that lies between a broker and the record. */
  damage: DamagedRange | undefined;
  /** Whether `damage` is just the unfinished last write of a broker that is running or was killed. */
  isAtTornTail = false;
  private readonly records: RecordCursor;
  private nextOffset = 0;

  constructor(
    private readonly log: Log,
    private readonly minOffset: number,
    private readonly minTimestamp?: Int64,
    private readonly payloads?: PayloadReader,
  ) {
    this.records = new RecordCursor(log.context.limits);
  }

  async run(): Promise<void> {
    const { log, minOffset, minTimestamp } = this;
    const start = minTimestamp === undefined ? { fromOffset: minOffset } : { fromTimestamp: minTimestamp };
    for (const segment of minOffset < log.startOffset ? [] : segmentsFrom(log.segments, minOffset)) {
      this.nextOffset = segment.baseOffset;
      const walk = log.batches({ segments: [segment], ...start }, (damage, batch) =>
        this.onDamage(segment, damage, batch),
      );
      const { seek, position } = await walk.each((batch) => this.visit(segment, batch));
      const segmentNumber = findSegment(log.segments, segment.baseOffset);
      this.steps.push({ file: segment.path, segmentNumber, ...seek, scannedBytes: position - seek.position });
      if (this.found) return;
    }
  }

  private onDamage(segment: Segment, damage: Damage, batch: BatchView): typeof VISIT | undefined {
    const { kind, position, problem } = damage;
    // A broker serves a batch that begins in its own segment, and skips one whose offsets are too low.
    if (kind === "overlap" && batch.baseOffset < (segment.nextBaseOffset ?? 0)) return VISIT;
    const isTooLow = kind === "out-of-order" && batch.baseOffset < this.nextOffset;
    if (!isSpareRoom(segment, damage)) this.meetDamage(segment, position, problem, kind !== "bad-crc" && !isTooLow);
    this.isAtTornTail = isUnwrittenTail(segment, damage) && this.damage?.position === position;
    return undefined;
  }

  private visit(segment: Segment, batch: BatchView): typeof STOP | undefined {
    try {
      this.read(segment, batch);
      this.nextOffset = batch.lastOffset + 1;
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.meetDamage(segment, batch.position, error.problem, false);
    }
    return this.found && STOP;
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
        segment,
        record: {
          ...copyRecord(batch, records),
          ...decodedFieldsOf(this.payloads?.key(records), this.payloads?.value(records)),
        },
        batch: { file: segment.path, position, sizeBytes, codec, producerId, isTransactional },
      };
    }
  }

  /** Damage met before the record is found joins one range, so that the offset after it is past all of it. */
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
