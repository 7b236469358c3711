/**
 * The first pass of compaction: it reads every key once and decides, by the rules of Kafka 4.4's cleaner, which records go.
 * The verdict is two bitmaps, so the pass that writes neither hashes a key nor decodes a batch that stays or goes whole.
 */
import type { Int64 } from "../base/int64.js";
import type { BatchView } from "../format/batch-view.js";
import { markerOf } from "../format/control.js";
import { checkRecord, checkRecords } from "../format/record-checks.js";
import { RecordCursor } from "../format/record-cursor.js";
import type { Context } from "../storage/context.js";
import { mtimeMsOf, type Segment } from "../storage/segment.js";
import { STOP, scanSegment } from "../storage/segment-reader.js";
import { ABSENT, KeyTable } from "./key-table.js";
import { RecordSet } from "./record-set.js";
import type { PartitionSurvey } from "./survey.js";

export interface CleaningPolicy {
  readonly nowMs: number;
  readonly deleteRetentionMs: number;
  /** `expire` goes by each tombstone's horizon, as a broker does. */
  readonly tombstones: "expire" | "purge" | "keep";
  /** Old formats have no horizon. Their tombstones go by the age of their segment beside that of the last clean one. */
  readonly firstDirtyOffset: number;
}

/** Records by the reason for which they go. */
export interface RemovedRecords {
  superseded: number;
  tombstones: number;
  aborted: number;
  keyless: number;
  /** Transaction markers whose data is gone. They are not data records. */
  markers: number;
}

export interface SegmentVerdict {
  readonly segment: Segment;
  /** Its records have the ordinals from `firstOrdinal` up to `endOrdinal`. */
  readonly firstOrdinal: number;
  readonly endOrdinal: number;
  /** Whether it holds a header with no records that nothing needs any more. */
  readonly hasNeedlessHeader: boolean;
  /** The offsets of ABORT markers that still have data to hide. The transaction index keeps just their entries. */
  readonly neededAborts: ReadonlySet<number>;
}

export interface CleaningVerdict {
  readonly segments: readonly SegmentVerdict[];
  readonly dropped: RecordSet;
  /** Surviving tombstones and spent markers, whose batches get a delete horizon. */
  readonly stamped: RecordSet;
  /** The last offsets of batches whose header stays even if all their records go. */
  readonly keptHeaders: ReadonlySet<number>;
  readonly removed: Readonly<RemovedRecords>;
  /** Tombstones that survive. */
  readonly keptTombstones: number;
  readonly distinctKeys: number;
}

/** `segments` are the first ones of the surveyed partition, all below its last stable offset. */
export async function judgeRecords(
  context: Context,
  survey: PartitionSurvey,
  segments: readonly Segment[],
  policy: CleaningPolicy,
): Promise<CleaningVerdict> {
  const judge = new Judge(context, survey, policy);
  const verdicts: SegmentVerdict[] = [];
  for (const segment of segments) verdicts.push(await judge.readSegment(segment));
  for (const verdict of verdicts) {
    if (verdict.segment.baseOffset < survey.logStartOffset) await judge.revisitBelowLogStart(verdict);
  }
  return judge.conclude(verdicts);
}

// The survey has checked the same bytes, and the pass that writes checks again all that it keeps.
const ALREADY_CHECKED = { checkCrc: false };

class Judge {
  private readonly records: RecordCursor;
  private readonly keys = new KeyTable();
  private readonly dropped = new RecordSet();
  private readonly stamped = new RecordSet();
  /** What becomes of each tombstone unless a later record supersedes it. */
  private readonly tombstones = { expired: new RecordSet(), unstamped: new RecordSet(), waiting: new RecordSet() };
  private readonly keptHeaders = new Set<number>();
  private readonly removed: RemovedRecords = { superseded: 0, tombstones: 0, aborted: 0, keyless: 0, markers: 0 };
  /** Producers with a batch since their last marker. It counts even if it is empty or about to go. */
  private readonly producersWithData = new Set<Int64>();
  private readonly legacyTombstoneLimitMs: number;
  private ordinal = 0;
  private previousOffset = -1;

  constructor(
    private readonly context: Context,
    private readonly survey: PartitionSurvey,
    private readonly policy: CleaningPolicy,
  ) {
    this.records = new RecordCursor(context.limits);
    const lastClean = survey.segments.findLast(({ segment }) => segment.baseOffset < policy.firstDirtyOffset);
    this.legacyTombstoneLimitMs = lastClean ? mtimeMsOf(lastClean.segment) - policy.deleteRetentionMs : 0;
  }

  async readSegment(segment: Segment): Promise<SegmentVerdict> {
    const { survey } = this;
    const firstOrdinal = this.ordinal;
    const neededAborts = new Set<number>();
    let hasNeedlessHeader = false;
    const visit = (batch: BatchView) => {
      // Readers can reach the high watermark only over the batch that ends there.
      const keepsHeader = batch.lastOffset + 1 === survey.highWatermark || survey.producers.needsHeaderOf(batch);
      if (keepsHeader) this.keptHeaders.add(batch.lastOffset);
      else if (batch.recordCount === 0) hasNeedlessHeader = true;

      if (batch.isControl) this.readControl(batch, neededAborts);
      else if (batch.isTransactional) this.readTransactional(batch, segment);
      else this.readData(batch, segment, keepsHeader);
    };
    await scanSegment(this.context, segment, visit, ALREADY_CHECKED);
    return { segment, firstOrdinal, endOrdinal: this.ordinal, hasNeedlessHeader, neededAborts };
  }

  /** Records below the log start supersede nothing, but can be superseded. That is known only once all keys are in. */
  async revisitBelowLogStart({ segment, firstOrdinal }: SegmentVerdict): Promise<void> {
    const { records } = this;
    let ordinal = firstOrdinal;
    const visit = (batch: BatchView) => {
      for (records.open(batch); records.next(); ordinal++) {
        if (records.offset >= this.survey.logStartOffset) return STOP;
        if (batch.isControl || records.keyLength < 0 || this.dropped.has(ordinal)) continue;
        if (this.keys.get(records.bytes, records.keyStart, records.keyLength) !== ABSENT)
          this.drop(ordinal, "superseded");
      }
      return undefined;
    };
    await scanSegment(this.context, segment, visit, ALREADY_CHECKED);
  }

  conclude(segments: SegmentVerdict[]): CleaningVerdict {
    const { dropped, stamped, keptHeaders, removed, tombstones } = this;
    let keptTombstones = 0;
    tombstones.expired.forEach((ordinal) => {
      if (!dropped.has(ordinal)) this.drop(ordinal, "tombstones");
    });
    tombstones.unstamped.forEach((ordinal) => {
      if (dropped.has(ordinal)) return;
      stamped.add(ordinal);
      keptTombstones++;
    });
    tombstones.waiting.forEach((ordinal) => {
      if (!dropped.has(ordinal)) keptTombstones++;
    });
    return { segments, dropped, stamped, keptHeaders, removed, keptTombstones, distinctKeys: this.keys.size };
  }

  private drop(ordinal: number, reason: keyof RemovedRecords): void {
    this.dropped.add(ordinal);
    this.removed[reason]++;
  }

  private readControl(batch: BatchView, neededAborts: Set<number>): void {
    const marker = markerOf(batch, this.records);
    const first = this.ordinal;
    this.ordinal += checkRecords(batch, this.records);
    if (!marker) return;
    if (this.producersWithData.delete(batch.producerId)) {
      if (marker.outcome === "ABORT") neededAborts.add(batch.lastOffset);
    } else if (batch.deleteHorizon === undefined) {
      this.stamped.add(first);
    } else if (batch.deleteHorizon <= this.policy.nowMs) {
      for (let ordinal = first; ordinal < this.ordinal; ordinal++) this.drop(ordinal, "markers");
    }
  }

  private readTransactional(batch: BatchView, segment: Segment): void {
    this.producersWithData.add(batch.producerId);
    if (this.survey.transactions.isAborted(batch.producerId, batch.lastOffset)) {
      for (this.records.open(batch); this.records.next(); ) this.drop(this.ordinal++, "aborted");
    } else {
      this.readData(batch, segment, false);
    }
  }

  private readData(batch: BatchView, segment: Segment, keepsHeader: boolean): void {
    const { records, keys } = this;
    const { logStartOffset } = this.survey;
    for (records.open(batch); records.next(); this.ordinal++) {
      checkRecord(batch, records, this.previousOffset);
      this.previousOffset = records.offset;
      // An old format has no header to leave behind, so the record that ends at the high watermark stays instead.
      const mustStay = keepsHeader && batch.magic < 2 && records.offset === batch.lastOffset;
      if (records.keyLength < 0) {
        if (!mustStay) this.drop(this.ordinal, "keyless");
        continue;
      }
      if (records.valueLength < 0)
        this.tombstones[mustStay ? "waiting" : this.tombstoneFate(batch, segment)].add(this.ordinal);
      if (records.offset < logStartOffset) continue;
      const previous = keys.put(records.bytes, records.keyStart, records.keyLength, this.ordinal);
      if (previous !== ABSENT) this.drop(previous, "superseded");
    }
  }

  private tombstoneFate(batch: BatchView, segment: Segment): "expired" | "unstamped" | "waiting" {
    const { tombstones, nowMs } = this.policy;
    if (tombstones !== "expire") return tombstones === "purge" ? "expired" : "waiting";
    if (batch.magic < 2) return mtimeMsOf(segment) > this.legacyTombstoneLimitMs ? "waiting" : "expired";
    if (batch.deleteHorizon === undefined) return "unstamped";
    return nowMs < batch.deleteHorizon ? "waiting" : "expired";
  }
}
