/** Walks two partitions side by side, offset by offset, holding one batch of each. */

import { locate, MalformedError } from "../../base/errors.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import type { Problems } from "../../log/damage.js";
import type { Partition } from "../../log/log.js";
import { seekOffset } from "../../log/reader/seek.js";
import { SegmentReader } from "../../log/reader/segment-reader.js";
import { findSegment, type Segment } from "../../log/segment.js";

export type Pair<T> = readonly [T, T];
export type Side = 0 | 1;

/** A record, control records included, with its batch. Both are valid during the call that is given them. */
export interface Position {
  readonly batch: BatchView;
  readonly record: RecordCursor;
}

export interface PairVisitor {
  /** Sees each batch before its records. */
  batch?(side: Side, batch: BatchView): void;
  /** If given, it stands in for `both` where the two sides have a batch of the same bytes, which is then not decoded. */
  twins?(batch: BatchView): void;
  both(a: Position, b: Position): void;
  only(side: Side, position: Position): void;
}

export interface WalkScope {
  readonly context: Context;
  readonly partitions: Pair<Partition>;
  readonly startOffset: number;
  readonly problems: Problems;
}

class RecordStream implements Position {
  readonly record: RecordCursor;
  batch!: BatchView;
  reader: SegmentReader | undefined;
  state: "between" | "at-batch" | "at-record" | "ended" = "between";
  private readonly segments: Segment[];
  private segment!: Segment;
  private lastOffset = -1;

  constructor(
    private readonly scope: WalkScope,
    private readonly side: Side,
    private readonly visitor: PairVisitor,
  ) {
    const { segments } = scope.partitions[side];
    this.segments = segments.slice(Math.max(findSegment(segments, scope.startOffset), 0)).reverse();
    this.record = new RecordCursor(scope.context.limits);
  }

  get offset(): number {
    return this.state === "ended" ? Number.POSITIVE_INFINITY : this.record.offset;
  }

  /** Moves towards the next batch. Returns true at the end of a segment, whose reader has yet to be paced. */
  nextBatch(): boolean {
    const reader = this.reader ?? this.openSegment();
    if (!reader) return false;
    if (!reader.next()) return true;
    this.batch = reader.batch;
    if (reader.damage) this.scope.problems.addDamage(this.segment, reader.damage);
    else this.admitBatch();
    return false;
  }

  /** A record that cannot be read ends its batch. */
  nextRecord(): void {
    const { record } = this;
    try {
      if (this.state === "at-batch") record.open(this.batch);
      let hasRecord = record.next();
      while (hasRecord && record.offset < this.scope.startOffset) hasRecord = record.next();
      this.state = hasRecord ? "at-record" : "between";
    } catch (error) {
      this.giveUpBatch(error);
    }
  }

  closeSegment(): void {
    this.reader?.close();
    this.reader = undefined;
  }

  private admitBatch(): void {
    const { batch, lastOffset } = this;
    this.lastOffset = batch.lastOffset;
    try {
      if (batch.baseOffset <= lastOffset)
        throw new MalformedError(`the batch has offset ${batch.baseOffset}, where at least ${lastOffset + 1} is due`);
      this.visitor.batch?.(this.side, batch);
      if (batch.lastOffset >= this.scope.startOffset) this.state = "at-batch";
    } catch (error) {
      this.giveUpBatch(error);
    }
  }

  private giveUpBatch(error: unknown): void {
    this.scope.problems.add(locate(error, this.segment.path, this.batch.position));
    this.state = "between";
  }

  private openSegment(): SegmentReader | undefined {
    const { context, startOffset } = this.scope;
    const segment = this.segments.pop();
    if (segment) {
      this.segment = segment;
      this.reader = new SegmentReader(context, segment, { from: seekOffset(context, segment, startOffset).position });
    } else {
      this.state = "ended";
    }
    return this.reader;
  }
}

const areTwins = (a: BatchView, b: BatchView): boolean =>
  a.size === b.size && a.recordCount !== undefined && a.bytes.compare(b.bytes, b.start, b.end, a.start, a.end) === 0;

/** `isAbandoned` is asked about once a MiB, and ends the walk. */
export async function walkPair(scope: WalkScope, visitor: PairVisitor, isAbandoned = () => false): Promise<void> {
  const streams = [new RecordStream(scope, 0, visitor), new RecordStream(scope, 1, visitor)];
  const [a, b] = streams;
  const walk = (): { due: RecordStream; isAtSegmentEnd: boolean } | undefined => {
    while (a.state !== "ended" || b.state !== "ended") {
      const due = a.state === "between" ? a : b.state === "between" ? b : undefined;
      if (due) {
        const isAtSegmentEnd = due.nextBatch();
        if (isAtSegmentEnd || due.reader?.isDueToPace) return { due, isAtSegmentEnd };
      } else if (a.state === "at-batch" || b.state === "at-batch") {
        const canSkip = a.state === b.state && a.batch.baseOffset >= scope.startOffset;
        if (visitor.twins && canSkip && areTwins(a.batch, b.batch)) {
          visitor.twins(a.batch);
          a.state = b.state = "between";
        } else {
          (a.state === "at-batch" ? a : b).nextRecord();
        }
      } else {
        visitRecord(a, b, visitor);
      }
    }
    return undefined;
  };
  try {
    for (let pause = walk(); pause && !isAbandoned(); pause = walk()) {
      await pause.due.reader?.pace();
      if (pause.isAtSegmentEnd) pause.due.closeSegment();
    }
  } finally {
    for (const stream of streams) stream.closeSegment();
  }
}

function visitRecord(a: RecordStream, b: RecordStream, visitor: PairVisitor): void {
  const [hasA, hasB] = [a.offset <= b.offset, b.offset <= a.offset];
  if (hasA && hasB) visitor.both(a, b);
  else visitor.only(hasA ? 0 : 1, hasA ? a : b);
  if (hasA) a.nextRecord();
  if (hasB) b.nextRecord();
}
