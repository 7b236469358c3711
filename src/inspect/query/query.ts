/** Turns a query into walks: for `latest` and `tail`, earlier ones find what the last one is to show. */

import { KsegError } from "../../base/errors.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { Context } from "../../io/context.js";
import { findLatestOffsets } from "../../keys/latest-offsets.js";
import { labelOf } from "../../log/location.js";
import { logEndOffset, logStartOffset, type Partition } from "../../log/log.js";
import { loadProducerState } from "../../log/producer-state.js";
import { RecordFilter, type RecordFilters } from "./filter.js";
import { MARK } from "./marks.js";
import type { QuerySource } from "./source.js";
import { type QueryVisitor, QueryWalk, type WalkPlan } from "./walk.js";

export type Isolation = "read_uncommitted" | "read_committed";

export interface Query extends RecordFilters {
  /** Transaction markers and KRaft control records count as records too. */
  readonly includeControl?: boolean;
  /** Only what a consumer at this level would get. Without it, everything in the files is given, with marks. */
  readonly isolation?: Isolation;
  /**
   * Only each key's last record up to `toOffset` and `toTime`, unless that is a tombstone. The other filters then choose among
   * those. `isolation` defaults to `read_committed`.
   */
  readonly latest?: boolean;
  /** Only this many of the last matches in each partition. */
  readonly tail?: number;
  /** The most to give, across all partitions. */
  readonly limit?: number;
}

const TAIL_GROWTH = 4;

/** A query's progress through any number of partitions. */
export class QueryRun {
  private remaining: number;

  constructor(
    private readonly context: Context,
    private readonly query: Query,
  ) {
    this.remaining = query.tail === 0 ? 0 : (query.limit ?? Number.POSITIVE_INFINITY);
  }

  get isDone(): boolean {
    return this.remaining <= 0;
  }

  /** Drives the visitor, yielding after each MiB or so. */
  async *over(source: QuerySource, visitor: QueryVisitor): AsyncGenerator<void> {
    const { latest, tail } = this.query;
    let plan = await this.planFor(source, visitor);
    const problem = latest ? oncePerPlace(visitor) : visitor.problem;
    if (latest) plan = await this.narrowToLatest(source, plan, problem);
    if (tail !== undefined) plan = await this.narrowToTail(source, plan, tail, visitor.batch !== undefined);
    const limit = Math.min(plan.limit, this.remaining);
    const seemsPastTime = (offset: number) => {
      if (this.query.toOffset !== undefined) return;
      const advice = `times need not rise, so the rest is read too, unless you add \`toOffset: ${offset}\``;
      visitor.remark?.(
        `${labelOf(source.partition)}: from offset ${offset} on, records seem to be later than \`toTime\`; ${advice}`,
      );
    };
    const walk = new QueryWalk(this.context, source, { ...plan, limit }, { ...visitor, problem, seemsPastTime });
    yield* walk.run();
    this.remaining -= walk.count;
  }

  private async planFor({ partition, segments }: QuerySource, visitor: QueryVisitor): Promise<WalkPlan> {
    const { query } = this;
    const isolation = query.isolation ?? (query.latest ? "read_committed" : undefined);
    const logStart = logStartOf(partition, visitor);
    let toOffset = query.toOffset ?? Number.POSITIVE_INFINITY;
    if (isolation === "read_committed") {
      const undecided = await firstUndecidedOffset(this.context, partition);
      const sourceEnd = segments.at(-1)?.nextBaseOffset ?? Number.POSITIVE_INFINITY;
      if (undecided < sourceEnd && undecided <= toOffset) {
        visitor.remark?.(`${labelOf(partition)}: an open transaction holds back offsets from ${undecided} on`);
      }
      toOffset = Math.min(toOffset, undecided - 1);
    }
    const fromOffset = isolation ? Math.max(query.fromOffset ?? 0, logStart) : query.fromOffset;
    const filter = new RecordFilter({ ...query, fromOffset, toOffset });
    return {
      filter,
      startOffset: filter.fromOffset,
      includeControl: query.includeControl ?? false,
      isCommittedOnly: isolation === "read_committed",
      logStartOffset: logStart,
      limit: Number.POSITIVE_INFINITY,
    };
  }

  /** Any damage may hide a newer value, also where the last walk will not come, so it is reported from here. */
  private async narrowToLatest(
    source: QuerySource,
    plan: WalkPlan,
    problem: QueryVisitor["problem"],
  ): Promise<WalkPlan> {
    const { fromOffset, toOffset } = plan.filter;
    const filter = new RecordFilter({ fromOffset, toOffset, toTime: this.query.toTime, keys: this.query.keys });
    let lastOffset = -1;
    const latest = await findLatestOffsets(this.context, (add) => {
      const record: QueryVisitor["record"] = (_batch, cursor, marks) => {
        lastOffset = Math.max(lastOffset, cursor.offset);
        add(cursor, (marks & MARK["bad-crc"]) !== 0);
      };
      return this.survey(source, { ...plan, filter, includeControl: false }, { record, problem });
    });
    const isCurrent = ({ keyLength, valueLength, offset }: RecordCursor) =>
      keyLength >= 0 && valueLength >= 0 && latest.has(offset);
    // A broker may have appended since.
    const narrowed = new RecordFilter({ ...this.query, fromOffset, toOffset: lastOffset }, isCurrent);
    return { ...plan, filter: narrowed, includeControl: false };
  }

  /** Starts ever further back from the end, until enough matches lie behind the start. */
  private async narrowToTail(
    source: QuerySource,
    plan: WalkPlan,
    tail: number,
    countsBatches: boolean,
  ): Promise<WalkPlan> {
    const first = Math.max(plan.startOffset, source.segments[0]?.baseOffset ?? 0);
    const logEnd = source.segments.at(-1)?.nextBaseOffset ?? (await logEndOffset(this.context, source.partition));
    const end = Math.min(logEnd, plan.filter.toOffset + 1);
    for (let span = tail; ; span *= TAIL_GROWTH) {
      const isWhole = end - span <= first;
      const newest: number[] = [];
      let count = 0;
      const note = (offset: number) => {
        newest[count++ % tail] = offset;
      };
      // Damage is left for the last walk to report.
      const counter: QueryVisitor = countsBatches
        ? { batch: (batch) => note(batch.lastOffset), problem() {} }
        : { record: (_, record) => note(record.offset), problem() {} };
      await this.survey(source, isWhole ? plan : { ...plan, startOffset: end - span }, counter);
      if (count < tail && !isWhole) continue;
      const startOffset = count < tail ? plan.startOffset : newest[count % tail];
      return { ...plan, startOffset, limit: tail, checksToEnd: true };
    }
  }

  private async survey(source: QuerySource, plan: WalkPlan, visitor: QueryVisitor): Promise<void> {
    for await (const _ of new QueryWalk(this.context, source, plan, visitor).run());
  }
}

/** For walks that cover the same bytes. */
function oncePerPlace(visitor: QueryVisitor): QueryVisitor["problem"] {
  const reported = new Set<string>();
  return (problem) => {
    const place = `${problem.file}:${problem.position}`;
    if (!reported.has(place)) visitor.problem(problem);
    reported.add(place);
  };
}

/** Where `read_committed` consumers have to wait; Infinity if no transaction is open. */
export async function firstUndecidedOffset(context: Context, partition: Partition): Promise<number> {
  const end = await logEndOffset(context, partition);
  return (await loadProducerState(partition, end)).firstUndecidedOffset();
}

/** A garbled checkpoint is no reason to withhold the records. */
function logStartOf(partition: Partition, visitor: QueryVisitor): number {
  try {
    return logStartOffset(partition);
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    visitor.problem(error);
    return 0;
  }
}
