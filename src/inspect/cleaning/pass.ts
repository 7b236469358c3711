/**
 * The first pass of compaction: it reads every key once and decides, by the rules of Kafka 4.4's cleaner, which records to remove.
 * The verdict is two bitmaps, so the pass that writes neither hashes a key nor decodes a batch that is kept or removed whole.
 */

import type { Int64 } from "../../base/int64.js";
import { markerOf } from "../../codec/batch/control.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { LatestKeys } from "../../keys/latest-keys.js";
import { RecordSet } from "../../keys/record-set.js";
import type { Log } from "../../log/log.js";
import { scanRanges, wholeSegments } from "../../log/ranges.js";
import { findSegment, type LogFile, mtimeMsOf, type Segment } from "../../log/segment.js";
import type { LogSurvey, Surveyor } from "../../log/survey.js";
import type { Transactions } from "../../log/transactions.js";
import { type KeyParams, type KeySummary, readKeys, readSections } from "./key-task.js";

export interface CleaningPolicy {
  readonly nowMs: number;
  readonly deleteRetentionMs: number;
  /** `expire` follows each tombstone's horizon, as a broker does. */
  readonly tombstones: "expire" | "purge" | "keep";
  /** Old formats have no horizon. Their tombstones expire by their segment's age, compared with the last clean segment's. */
  readonly firstDirtyOffset: number;
}

/** Counts of removed records, by reason. */
export interface RemovedRecords {
  superseded: number;
  tombstones: number;
  aborted: number;
  keyless: number;
  /** Transaction markers whose data is gone. They are not data records. */
  markers: number;
}

/** The batch at `position` begins with the record `ordinal`. */
export interface SplitPoint {
  readonly position: number;
  readonly ordinal: number;
}

export interface SegmentVerdict {
  readonly segment: Segment;
  /** Its records have the ordinals from `firstOrdinal` up to `endOrdinal`. */
  readonly firstOrdinal: number;
  readonly endOrdinal: number;
  /** Places at which the pass that writes can divide the segment among threads, from its start to its end. */
  readonly splitPoints: readonly SplitPoint[];
  /** Whether it holds a header with no records that nothing needs any more. */
  readonly hasNeedlessHeader: boolean;
  /** The offsets of ABORT markers that still have data to hide. The transaction index keeps just their entries. */
  readonly neededAborts: ReadonlySet<number>;
  /** The last offsets of its batches whose header stays even if all their records are removed. */
  readonly keptHeaders: ReadonlySet<number>;
}

export interface CleaningVerdict {
  readonly segments: readonly SegmentVerdict[];
  readonly dropped: RecordSet;
  /** Surviving tombstones and spent markers, whose batches get a delete horizon. */
  readonly stamped: RecordSet;
  readonly removed: Readonly<RemovedRecords>;
  /** Tombstones that survive. */
  readonly keptTombstones: number;
  readonly distinctKeys: number;
}

/** As much of a survey as the pass needs. */
export interface CleaningFacts extends Pick<LogSurvey, "logStartOffset" | "highWatermark" | "producers"> {
  readonly transactions: Pick<Transactions, "isAborted">;
}

/** `segments` are the log's first ones, all below its last stable offset. A `surveyor` is given what they hold. */
export async function findRemovable(
  log: Log,
  survey: CleaningFacts,
  segments: readonly Segment[],
  policy: CleaningPolicy,
  surveyor?: Surveyor,
): Promise<CleaningVerdict> {
  const judge = new CleaningPass(log, survey, policy);
  try {
    const verdicts = await judge.readSegments(segments, surveyor);
    await judge.probeBelowLogStart(segments.filter((segment) => segment.baseOffset < survey.logStartOffset));
    return await judge.conclude(verdicts);
  } finally {
    judge.close();
  }
}

/** What is learned of a segment along the way. */
interface Notes {
  readonly splitPoints: SplitPoint[];
  readonly neededAborts: Set<number>;
  hasNeedlessHeader: boolean;
}

class CleaningPass {
  private readonly records: RecordCursor;
  private readonly keys: LatestKeys;
  private readonly dropped = new RecordSet();
  private readonly stamped = new RecordSet();
  /** What becomes of each tombstone unless a later record supersedes it. */
  private readonly tombstones = { expired: new RecordSet(), unstamped: new RecordSet(), waiting: new RecordSet() };
  private readonly keptHeaders: Set<number>;
  private readonly removed: RemovedRecords = { superseded: 0, tombstones: 0, aborted: 0, keyless: 0, markers: 0 };
  /** Producers with a batch since their last marker. It counts even if it is empty or will be removed. */
  private readonly producersWithData = new Set<Int64>();
  private readonly legacyTombstoneLimitMs: number;

  constructor(
    private readonly log: Log,
    private readonly survey: CleaningFacts,
    private readonly policy: CleaningPolicy,
  ) {
    const { context } = log;
    this.records = new RecordCursor(context.limits);
    this.keys = new LatestKeys(context, (ordinals) => {
      const sizeBefore = this.dropped.size;
      for (let i = 0; i < ordinals.length; i++) this.dropped.add(ordinals[i]);
      this.removed.superseded += this.dropped.size - sizeBefore;
    });
    // Readers can reach the high watermark only over the batch that ends there.
    this.keptHeaders = new Set([survey.highWatermark - 1, ...survey.producers.lastDataOffsets()]);
    const lastClean = log.segments.findLast((segment) => segment.baseOffset < policy.firstDirtyOffset);
    this.legacyTombstoneLimitMs = lastClean ? mtimeMsOf(lastClean) - policy.deleteRetentionMs : 0;
  }

  async readSegments(segments: readonly Segment[], surveyor?: Surveyor): Promise<SegmentVerdict[]> {
    const notesBySegment = new Map<LogFile, Notes>();
    const notesOf = (log: LogFile): Notes => {
      const notes = notesBySegment.get(log) ?? { splitPoints: [], neededAborts: new Set(), hasNeedlessHeader: false };
      notesBySegment.set(log, notes);
      return notes;
    };
    let ordinal = 0;
    await scanRanges(
      this.log.context,
      readKeys,
      wholeSegments(segments, (segment) => this.paramsFor(segment, false)),
      {
        bytes: (bytes, log) =>
          readSections(bytes, {
            batch: (batch, first, count) => this.readBatch(batch, ordinal + first, count, notesOf(log)),
            keys: (words, start, end) => this.keys.addRecords(words, start, end, ordinal),
          }),
        summary: (summary, range) => {
          surveyor?.take(summary.survey, range);
          this.noteRemovable(summary, ordinal);
          ordinal += summary.recordCount;
          notesOf(range.log).splitPoints.push({ position: range.end, ordinal });
        },
      },
    );

    const keptHeaders = segments.map(() => new Set<number>());
    for (const offset of this.keptHeaders) keptHeaders[findSegment(this.log.segments, offset)]?.add(offset);

    let endOrdinal = 0;
    return segments.map((segment, slot) => {
      const { splitPoints, ...notes } = notesOf(segment);
      const firstOrdinal = endOrdinal;
      endOrdinal = splitPoints.at(-1)?.ordinal ?? firstOrdinal;
      return {
        segment,
        firstOrdinal,
        endOrdinal,
        splitPoints: [{ position: 0, ordinal: firstOrdinal }, ...splitPoints],
        keptHeaders: keptHeaders[slot],
        ...notes,
      };
    });
  }

  /** Records below the log start supersede nothing, but can be superseded. That is known only once all keys are in. */
  async probeBelowLogStart(segments: readonly Segment[]): Promise<void> {
    let ordinal = 0;
    await scanRanges(
      this.log.context,
      readKeys,
      wholeSegments(segments, (segment) => this.paramsFor(segment, true)),
      {
        bytes: (bytes) =>
          readSections(bytes, {
            batch: (batch) => !this.isAborted(batch),
            keys: (words, start, end) => this.keys.probeRecords(words, start, end, ordinal),
          }),
        summary: ({ recordCount }) => {
          ordinal += recordCount;
        },
      },
    );
  }

  async conclude(segments: SegmentVerdict[]): Promise<CleaningVerdict> {
    const { dropped, stamped, removed, tombstones } = this;
    const distinctKeys = await this.keys.finish();
    let keptTombstones = 0;
    tombstones.expired.forEach((ordinal) => {
      this.drop(ordinal, "tombstones");
    });
    tombstones.unstamped.forEach((ordinal) => {
      if (dropped.has(ordinal)) return;
      stamped.add(ordinal);
      keptTombstones++;
    });
    tombstones.waiting.forEach((ordinal) => {
      if (!dropped.has(ordinal)) keptTombstones++;
    });
    return { segments, dropped, stamped, removed, keptTombstones, distinctKeys };
  }

  close(): void {
    this.keys.close();
  }

  private paramsFor(segment: Segment, probes: boolean): KeyParams {
    const { logStartOffset, highWatermark } = this.survey;
    const legacy = mtimeMsOf(segment) > this.legacyTombstoneLimitMs ? "waiting" : "expired";
    const fates: Record<CleaningPolicy["tombstones"], KeyParams["tombstones"]> = {
      expire: { current: "horizon", legacy },
      purge: { current: "expired", legacy: "expired" },
      keep: { current: "waiting", legacy: "waiting" },
    };
    const tombstones = fates[this.policy.tombstones];
    return { seed: this.keys.seed, logStartOffset, highWatermark, probes, nowMs: this.policy.nowMs, tombstones };
  }

  /** A record that is removed for two reasons is counted under the first. */
  private drop(ordinal: number, reason: keyof RemovedRecords): void {
    if (this.dropped.add(ordinal)) this.removed[reason]++;
  }

  private noteRemovable({ keyless, tombstones }: KeySummary, firstOrdinal: number): void {
    for (const ordinal of keyless) this.drop(firstOrdinal + ordinal, "keyless");
    for (const fate of ["expired", "unstamped", "waiting"] as const) {
      for (const ordinal of tombstones[fate]) this.tombstones[fate].add(firstOrdinal + ordinal);
    }
  }

  private isAborted(batch: BatchView): boolean {
    return (
      batch.isTransactional &&
      !batch.isControl &&
      this.survey.transactions.isAborted(batch.producerId, batch.lastOffset)
    );
  }

  /** For a batch that is transactional, a control batch or empty. Returns whether its keys count. */
  private readBatch(batch: BatchView, firstOrdinal: number, count: number, notes: Notes): boolean {
    if (batch.isControl && this.survey.producers.needsEpochOf(batch)) this.keptHeaders.add(batch.lastOffset);
    if (count === 0 && !this.keptHeaders.has(batch.lastOffset)) notes.hasNeedlessHeader = true;
    let reason: "markers" | "aborted" | undefined;
    if (batch.isControl) {
      if (this.isExpiredMarker(batch, firstOrdinal, notes)) reason = "markers";
    } else if (batch.isTransactional) {
      this.producersWithData.add(batch.producerId);
      if (this.isAborted(batch)) reason = "aborted";
    }
    for (let i = 0; reason && i < count; i++) this.drop(firstOrdinal + i, reason);
    return reason !== "aborted";
  }

  private isExpiredMarker(batch: BatchView, ordinal: number, notes: Notes): boolean {
    const marker = markerOf(batch, this.records);
    if (!marker) return false;
    if (this.producersWithData.delete(batch.producerId)) {
      if (marker.outcome === "ABORT") notes.neededAborts.add(batch.lastOffset);
      return false;
    }
    if (batch.deleteHorizon === undefined) this.stamped.add(ordinal);
    return batch.deleteHorizon !== undefined && batch.deleteHorizon <= this.policy.nowMs;
  }
}
