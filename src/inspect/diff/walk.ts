/** Walks two partitions side by side, offset by offset, holding one batch of each. */

import { locate } from "../../base/errors.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import type { Problems } from "../../log/damage.js";
import type { Segment } from "../../log/segment.js";
import { BatchWalk } from "../../log/walk.js";

export type Pair<T> = readonly [T, T];
export type Side = 0 | 1;

/** A record, control records included, with its batch. Both are valid during the call that is given them. */
export interface Position {
  readonly batch: BatchView;
  readonly record: RecordCursor;
}

/** A record that `side` has and the other lacks. */
export interface Gap {
  readonly offset: number;
  readonly side: Side;
}

export interface PairVisitor {
  /** If given, it stands in for `both` where the two sides have a batch of the same bytes, which is then not decoded. */
  twins?(batch: BatchView): void;
  both(a: Position, b: Position): void;
  only(side: Side, position: Position): void;
}

/** Some offsets of both partitions, and the segments that hold them. Plain data. */
export interface Slice {
  readonly segments: Pair<readonly Segment[]>;
  readonly fromOffset: number;
  /** Not included. */
  readonly toOffset: number;
}

export interface WalkScope extends Slice {
  readonly context: Context;
  readonly problems: Problems;
}

/** Where a batch starts, or a segment ends. */
export interface BytePlace {
  readonly baseOffset: number;
  readonly position: number;
}

/** What a walk has read of one side. */
export interface Coverage {
  /** Undefined, like `stop`, if the side has no segment. */
  readonly entry: BytePlace | undefined;
  readonly stop: BytePlace | undefined;
}

class RecordStream implements Position {
  readonly record: RecordCursor;
  readonly walk: BatchWalk;
  batch!: BatchView;
  state: "between" | "at-batch" | "at-record" | "ended" = "between";
  entry: BytePlace | undefined;
  stop: BytePlace | undefined;
  /** Of the batches before `fromOffset`. */
  passedBytes = 0;
  private readonly scope: Pick<WalkScope, "fromOffset" | "toOffset" | "problems">;

  constructor({ context, fromOffset, toOffset, problems }: WalkScope, segments: readonly Segment[]) {
    this.scope = { fromOffset, toOffset, problems };
    this.walk = new BatchWalk(context, segments, { fromOffset }, problems);
    this.record = new RecordCursor(context.limits);
  }

  get offset(): number {
    return this.state === "ended" ? Number.POSITIVE_INFINITY : this.record.offset;
  }

  async more(): Promise<void> {
    const { walk } = this;
    if (await walk.more()) this.entry ??= this.placeAt(walk.seek.position);
    else {
      this.state = "ended";
      this.stop = this.entry && this.placeAt(walk.position);
    }
  }

  /** False if the walk has to be awaited first. */
  nextBatch(): boolean {
    if (!this.walk.next()) return false;
    this.batch = this.walk.batch;
    if (this.batch.lastOffset >= this.scope.fromOffset) this.state = "at-batch";
    else this.passedBytes += this.batch.size;
    return true;
  }

  /** A record that cannot be read ends its batch. */
  nextRecord(): void {
    const { record } = this;
    try {
      if (this.state === "at-batch") record.open(this.batch);
      let hasRecord = record.next();
      while (hasRecord && record.offset < this.scope.fromOffset) hasRecord = record.next();
      this.state = hasRecord ? "at-record" : "between";
      if (hasRecord && Math.min(record.offset, this.batch.lastOffset) >= this.scope.toOffset) {
        this.state = "ended";
        this.stop = this.placeAt(this.batch.position);
      }
    } catch (error) {
      this.scope.problems.add(locate(error, this.walk.segment.path, this.batch.position));
      this.state = "between";
    }
  }

  private placeAt(position: number): BytePlace {
    return { baseOffset: this.walk.segment.baseOffset, position };
  }
}

const areTwins = (a: BatchView, b: BatchView): boolean =>
  a.size === b.size && a.recordCount !== undefined && a.bytes.compare(b.bytes, b.start, b.end, a.start, a.end) === 0;

/** `isAbandoned` is asked about once a MiB, and ends the walk. It gets how much was read just to reach `fromOffset`. */
export async function walkPair(
  scope: WalkScope,
  visitor: PairVisitor,
  isAbandoned: (passedBytes: number) => boolean,
): Promise<Pair<Coverage>> {
  const [a, b] = scope.segments.map((segments) => new RecordStream(scope, segments));
  const { fromOffset, toOffset } = scope;
  /** Returns the stream that has to be awaited. */
  const run = (): RecordStream | undefined => {
    while (a.state !== "ended" || b.state !== "ended") {
      const due = a.state === "between" ? a : b.state === "between" ? b : undefined;
      if (due) {
        if (!due.nextBatch()) return due;
      } else if (a.state === "at-batch" || b.state === "at-batch") {
        const canSkip = a.state === b.state && a.batch.baseOffset >= fromOffset && a.batch.lastOffset < toOffset;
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
    for (let due = run(); due && !isAbandoned(a.passedBytes + b.passedBytes); due = run()) await due.more();
    return [
      { entry: a.entry, stop: a.stop },
      { entry: b.entry, stop: b.stop },
    ];
  } finally {
    a.walk.close();
    b.walk.close();
  }
}

function visitRecord(a: RecordStream, b: RecordStream, visitor: PairVisitor): void {
  const [hasA, hasB] = [a.offset <= b.offset, b.offset <= a.offset];
  if (hasA && hasB) visitor.both(a, b);
  else visitor.only(hasA ? 0 : 1, hasA ? a : b);
  if (hasA) a.nextRecord();
  if (hasB) b.nextRecord();
}
