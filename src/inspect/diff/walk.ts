/** Walks two partitions side by side, offset by offset, holding one batch of each. */

import { locate } from "../../base/errors.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import type { BatchWalk } from "../../log/walk.js";

export type Pair<T> = readonly [T, T];
export type Side = 0 | 1;

/** A record, control records included, with its batch. Both are valid during the call that is given them. */
export interface Position {
  readonly batch: BatchView;
  readonly record: RecordCursor;
}

export interface PairVisitor {
  /** If given, it stands in for `both` where the two sides have a batch of the same bytes, which is then not decoded. */
  twins?(batch: BatchView): void;
  both(a: Position, b: Position): void;
  only(side: Side, position: Position): void;
}

export interface WalkScope {
  readonly logs: Pair<Log>;
  readonly startOffset: number;
  readonly problems: Problems;
}

class RecordStream implements Position {
  readonly record: RecordCursor;
  readonly walk: BatchWalk;
  batch!: BatchView;
  state: "between" | "at-batch" | "at-record" | "ended" = "between";

  constructor(
    private readonly scope: WalkScope,
    log: Log,
  ) {
    this.walk = log.batches({ fromOffset: scope.startOffset }, scope.problems);
    this.record = new RecordCursor(log.context.limits);
  }

  get offset(): number {
    return this.state === "ended" ? Number.POSITIVE_INFINITY : this.record.offset;
  }

  /** False if the walk has to be awaited first. */
  nextBatch(): boolean {
    if (!this.walk.next()) return false;
    this.batch = this.walk.batch;
    if (this.batch.lastOffset >= this.scope.startOffset) this.state = "at-batch";
    return true;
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
      this.scope.problems.add(locate(error, this.walk.segment.path, this.batch.position));
      this.state = "between";
    }
  }
}

const areTwins = (a: BatchView, b: BatchView): boolean =>
  a.size === b.size && a.recordCount !== undefined && a.bytes.compare(b.bytes, b.start, b.end, a.start, a.end) === 0;

/** `isAbandoned` is asked about once a MiB, and ends the walk. */
export async function walkPair(scope: WalkScope, visitor: PairVisitor, isAbandoned = () => false): Promise<void> {
  const [a, b] = scope.logs.map((log) => new RecordStream(scope, log));
  /** Returns the stream that has to be awaited. */
  const run = (): RecordStream | undefined => {
    while (a.state !== "ended" || b.state !== "ended") {
      const due = a.state === "between" ? a : b.state === "between" ? b : undefined;
      if (due) {
        if (!due.nextBatch()) return due;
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
    for (let due = run(); due && !isAbandoned(); due = run()) if (!(await due.walk.more())) due.state = "ended";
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
