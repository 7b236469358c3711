import { KsegError } from "../base/errors.js";
import type { Context } from "../storage/context.js";
import { logStartOffset } from "../storage/partition.js";
import { RecordFilter, type RecordFilters } from "./query-filter.js";
import type { QuerySource } from "./query-source.js";
import { type QueryVisitor, QueryWalk } from "./query-walk.js";

export interface Query extends RecordFilters {
  /** Transaction markers and KRaft control records count as records too. */
  readonly includeControl?: boolean;
  /** The most to give, across all partitions. */
  readonly limit?: number;
}

/** A query's progress through any number of partitions. */
export class QueryRun {
  private remaining: number;

  constructor(
    private readonly context: Context,
    private readonly query: Query,
  ) {
    this.remaining = query.limit ?? Number.POSITIVE_INFINITY;
  }

  get isDone(): boolean {
    return this.remaining <= 0;
  }

  /** Drives the visitor, yielding after each MiB or so. */
  async *over(source: QuerySource, visitor: QueryVisitor): AsyncGenerator<void> {
    const plan = {
      filter: new RecordFilter(this.query),
      includeControl: this.query.includeControl ?? false,
      logStartOffset: logStartOf(source, visitor),
      limit: this.remaining,
    };
    const walk = new QueryWalk(this.context, plan, visitor);
    yield* walk.over(source.segments);
    this.remaining -= walk.count;
  }
}

/** A garbled checkpoint is no reason to withhold the records. */
function logStartOf({ partition }: QuerySource, visitor: QueryVisitor): number {
  try {
    return logStartOffset(partition);
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    visitor.problem(error);
    return 0;
  }
}
