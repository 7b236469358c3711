/** The one walk over a log: from segment to segment, entering by the indexes, and checking what no CRC guards. */

import { locate, MalformedError } from "../base/errors.js";
import type { Int64 } from "../base/int64.js";
import type { BatchView } from "../codec/batch/view.js";
import type { Context } from "../io/context.js";
import { type Damage, type DamagePolicy, damageError, isSpareRoom, Problems, STOP, VISIT } from "./damage.js";
import { type Seek, seekOffset, seekTimestamp } from "./reader/seek.js";
import { type Landing, SegmentReader } from "./reader/segment-reader.js";
import { findSegment, type LogFile, type Segment } from "./segment.js";

export type { IndexSearch, Seek } from "./reader/seek.js";

/** Where a walk starts and ends. Indexes are sparse, so batches from a little before the start are visited too. */
export interface WalkRange {
  readonly fromOffset?: number;
  /** In each segment, skips what the time index shows to be older. */
  readonly fromTimestamp?: Int64;
  /** The byte of the first segment at which a batch starts. */
  readonly fromPosition?: number;
  /** It ends before the first batch that starts here or later. */
  readonly toPosition?: number;
  /** The offset that the log has reached at `fromPosition`, if that is known. */
  readonly dueOffset?: number;
  /** For those who copy or show batches as they are stored. */
  readonly ignoresOrder?: boolean;
}

// biome-ignore lint/suspicious/noConfusingVoidType: most visitors return nothing
export type BatchVisitor<File> = (batch: BatchView, segment: File) => typeof STOP | void;

/** Use `each`; or, to pull, `while (await walk.more()) while (walk.next()) ...` and then `close`. */
export class BatchWalk<File extends LogFile = Segment> {
  /** These describe where the walk stands, from the first `more` on. `batch` is valid until the next call. */
  batch!: BatchView;
  segment!: File;
  /** How the segment was entered. */
  seek!: Seek;
  /** Set on a batch that a handler asked to visit. */
  damage: Damage | undefined;
  /** Of the first batch whose order was checked. */
  firstOffset: number | undefined;
  /** The offset and the byte after the segment's last batch that was visited. */
  endOffset = 0;
  endPosition = 0;

  private reader: SegmentReader | undefined;
  private slot: number;
  private isSegmentDone = true;
  private isDueKnown = false;
  private dueOffset = 0;
  private readonly checksOrder: boolean;

  constructor(
    private readonly context: Context,
    private readonly segments: readonly File[],
    private readonly range: WalkRange,
    private readonly policy: DamagePolicy<File>,
  ) {
    this.slot = range.fromOffset === undefined ? 0 : Math.max(findSegment(segments, range.fromOffset), 0);
    this.checksOrder = !range.ignoresOrder && policy !== "skip";
  }

  /** The byte of `segment` at which the walk goes on. */
  get position(): number {
    return this.reader?.position ?? 0;
  }

  /** Of `segment`, when it was entered. */
  get fileSize(): number {
    return this.reader?.fileSize ?? 0;
  }

  /** Errors from `visit` get its batch's place. */
  async each(visit?: BatchVisitor<File>): Promise<this> {
    // The loop is a plain function because V8 optimises those sooner and better than async ones.
    const run = (): void => {
      while (this.next()) if (visit?.(this.batch, this.segment) === STOP) this.stop();
    };
    try {
      while (await this.more()) {
        try {
          run();
        } catch (error) {
          const placed = locate(error, this.segment.path, this.batch.position);
          if (placed === error || !(placed instanceof MalformedError)) throw placed;
          if (this.policy instanceof Problems) this.policy.add(placed);
          else if (this.policy !== "skip") throw placed;
        }
      }
      return this;
    } finally {
      this.close();
    }
  }

  /** Lets other work run, enters the next segment if one is due, and tells whether the walk goes on. */
  async more(): Promise<boolean> {
    await this.reader?.pace();
    if (!this.isSegmentDone) return true;
    this.close();
    if (this.slot >= this.segments.length) return false;
    this.enter(this.segments[this.slot++]);
    return true;
  }

  /** Moves to the next batch. False after a MiB or so and at a segment's end: then await `more`. */
  next(): boolean {
    const reader = this.reader as SegmentReader;
    while (!this.isSegmentDone && !reader.isDueToPace) {
      if (!reader.next()) {
        this.isSegmentDone = true;
        return false;
      }
      const damage = reader.damage ?? (this.checksOrder ? this.checkOrder(reader) : undefined);
      if (damage && !this.meet(damage)) continue;
      this.damage = damage;
      this.endOffset = reader.batch.lastOffset + 1;
      this.endPosition = reader.position;
      return true;
    }
    return false;
  }

  /** Skips the batches that another thread's walk has checked, from the present one on. */
  leap(landing: Landing): void {
    if (landing.end === this.position) return;
    this.reader?.leap(landing);
    this.endOffset = this.dueOffset = landing.lastOffset + 1;
    this.endPosition = landing.end;
  }

  close(): void {
    this.reader?.close();
  }

  private stop(): void {
    this.isSegmentDone = true;
    this.slot = this.segments.length;
  }

  private enter(segment: File): void {
    const { context, range } = this;
    const {
      fromOffset,
      fromTimestamp,
      fromPosition = 0,
      dueOffset,
    } = this.reader ? ({ fromTimestamp: range.fromTimestamp } as WalkRange) : range;
    const seeks: Seek[] = [{ position: fromPosition }];
    if (fromOffset !== undefined) seeks.push(seekOffset(context, segment, fromOffset));
    if (fromTimestamp !== undefined) seeks.push(seekTimestamp(context, segment, fromTimestamp));
    this.seek = seeks.reduce((furthest, seek) => (seek.position >= furthest.position ? seek : furthest));
    this.segment = segment;
    this.reader = new SegmentReader(context, segment, { from: this.seek.position, to: range.toPosition });
    this.batch = this.reader.batch;
    this.endOffset = this.dueOffset = dueOffset ?? segment.baseOffset;
    this.endPosition = this.seek.position;
    this.isDueKnown = this.seek.position === 0 || dueOffset !== undefined;
    this.isSegmentDone = false;
  }

  /** A base offset is outside the CRC, so only its neighbours can show it to be wrong. */
  private checkOrder(reader: SegmentReader): Damage | undefined {
    const { baseOffset, lastOffset } = reader.batch;
    const { dueOffset, isDueKnown } = this;
    this.firstOffset ??= baseOffset;
    this.isDueKnown = true;
    if (baseOffset > dueOffset && isDueKnown) {
      const following = reader.peekOffset();
      if (following > dueOffset && following <= lastOffset) return this.outOfOrder(dueOffset, following);
    }
    // Whether the rest follows a batch that is too low or the one before it, it is not reported again.
    this.dueOffset = lastOffset + 1;
    if (baseOffset < dueOffset) return this.outOfOrder(dueOffset);
    const { nextBaseOffset } = this.segment;
    if (nextBaseOffset === undefined || lastOffset < nextBaseOffset) return undefined;
    return this.misplaced(
      "overlap",
      `the batch reaches offset ${lastOffset}, but the next segment starts at ${nextBaseOffset}`,
    );
  }

  /** Kept out of `checkOrder`: where two messages spell one offset, V8 makes that string for every batch. */
  private outOfOrder(dueOffset: number, following?: number): Damage {
    const { baseOffset } = this.batch;
    const problem =
      following === undefined
        ? `the batch has offset ${baseOffset}, but ${dueOffset} or higher was expected`
        : `the batch at offset ${baseOffset} is between offsets ${dueOffset - 1} and ${following}`;
    return this.misplaced("out-of-order", problem);
  }

  private misplaced(kind: Damage["kind"], problem: string): Damage {
    return { kind, position: this.batch.position, size: this.batch.size, problem };
  }

  /** Tells whether to visit the batch all the same. */
  private meet(damage: Damage): boolean {
    const { policy, segment } = this;
    if (typeof policy === "function") {
      const verdict = policy(damage, this.batch, segment);
      if (verdict === STOP) this.stop();
      return verdict === VISIT;
    }
    if (policy === "skip" || isSpareRoom(segment, damage)) return false;
    if (policy === "refuse") throw damageError(segment, damage);
    if (policy === "stop") this.stop();
    else policy.addDamage(segment, damage);
    return false;
  }
}

/** For a file that is no part of an open `Log`: a KRaft snapshot, a staged or backed-up segment, a worker's share. */
export const batchesIn = <File extends LogFile>(
  context: Context,
  file: File,
  policy: DamagePolicy<File>,
  range: WalkRange = {},
): BatchWalk<File> => new BatchWalk(context, [file], range, policy);
