/** Turns a query into walks: for `latest` and `tail`, earlier ones find what the last one is to show. */

import { KsegError } from "../../base/errors.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import { labelOf } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { loadProducerState } from "../../log/producer-state.js";
import { Condition } from "./condition.js";
import { RecordFilter, type RecordFilters } from "./filter.js";
import type { QueryVisitor } from "./matcher.js";
import type { Sharing } from "./shared.js";
import { MARK, type QuerySource } from "./source.js";
import { lostMarker, QueryWalk, type WalkPlan } from "./walk.js";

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

export type ReportingVisitor = QueryVisitor & Required<Pick<QueryVisitor, "problem">>;

const TAIL_GROWTH = 4;

/** A query's progress through any number of partitions. */
export class QueryRun {
  /** How many batches or records have matched so far. */
  count = 0;
  private remaining: number;

  constructor(private readonly query: Query) {
    // A bad condition is refused once, and not for each partition.
    for (const text of query.where ?? []) new Condition(text);
    this.remaining = query.tail === 0 ? 0 : (query.limit ?? Number.POSITIVE_INFINITY);
  }

  get isDone(): boolean {
    return this.remaining <= 0;
  }

  /** Drives the visitor, yielding after each MiB or so. */
  async *over<Settings>(
    source: QuerySource,
    visitor: ReportingVisitor,
    sharing?: Sharing<Settings>,
  ): AsyncGenerator<void> {
    const { latest, tail } = this.query;
    const { log } = source;
    const reported = new Set<string>();
    const isNew = ({ file, position }: KsegError) =>
      !reported.has(`${file}:${position}`) && !reported.has(`${file}:undefined`);
    const problem = (error: KsegError) => {
      // The walks of `latest` cover the same bytes.
      if (!latest || isNew(error)) visitor.problem(error);
      reported.add(`${error.file}:${error.position}`);
    };
    let plan = await this.planFor(source, visitor);
    if (latest) plan = await this.narrowToLatest(source, plan, problem);
    if (tail !== undefined) plan = await this.narrowToTail(source, plan, tail, visitor.batch !== undefined);
    const limit = Math.min(plan.limit, this.remaining);
    const walk = new QueryWalk(source, { ...plan, limit }, { ...visitor, problem }, sharing);
    yield* walk.run();
    this.remaining -= walk.count;
    this.count += walk.count;

    for (const doubt of walk.doubts) if (isNew(doubt)) problem(doubt);
    // A last batch whose offset was raised looks sound to the walk.
    if (!walk.hasReadActive) return;
    const { doubt } = await log.end();
    if (doubt && isNew(doubt)) problem(doubt);
  }

  private async planFor({ log, segments }: QuerySource, visitor: ReportingVisitor): Promise<WalkPlan> {
    const { query } = this;
    const isolation = query.isolation ?? (query.latest ? "read_committed" : undefined);
    const logStart = logStartOf(log, visitor);
    let toOffset = query.toOffset ?? Number.POSITIVE_INFINITY;
    if (isolation === "read_committed") {
      const { offset: undecided, doubt } = await firstUndecided(log);
      const sourceEnd = segments.at(-1)?.nextBaseOffset ?? Number.POSITIVE_INFINITY;
      if (undecided < sourceEnd && undecided <= toOffset) {
        if (doubt) visitor.problem(lostMarker(doubt, `hold back offsets from ${undecided} on`));
        else visitor.remark?.(`${labelOf(log)}: an open transaction holds back offsets from ${undecided} on`);
      }
      toOffset = Math.min(toOffset, undecided - 1);
    }
    const fromOffset = isolation ? Math.max(query.fromOffset ?? 0, logStart) : query.fromOffset;
    const filter = new RecordFilter({ ...query, fromOffset, toOffset, topic: log.name?.topic });
    return {
      filter,
      startOffset: filter.fromOffset,
      includeControl: query.includeControl ?? false,
      hasToOffset: query.toOffset !== undefined,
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
    // Only this query needs the key table, which is several modules.
    const { findLatestOffsets } = await import("../../keys/latest-offsets.js");
    const latest = await findLatestOffsets(source.log.context, (add) => {
      const record: QueryVisitor["record"] = (_batch, cursor, marks) => {
        lastOffset = Math.max(lastOffset, cursor.offset);
        add(cursor, (marks & MARK["bad-crc"]) !== 0);
      };
      return this.survey(source, { ...plan, filter, includeControl: false }, { record, problem });
    });
    const isCurrent = ({ keyLength, valueLength, offset }: RecordCursor) =>
      keyLength >= 0 && valueLength >= 0 && latest.has(offset);
    // A broker may have appended since.
    const narrowed = new RecordFilter(
      { ...this.query, fromOffset, toOffset: lastOffset, topic: source.log.name?.topic },
      isCurrent,
    );
    return { ...plan, filter: narrowed, includeControl: false };
  }

  /** Starts ever further back from the end, until enough matches lie after the start. */
  private async narrowToTail(
    source: QuerySource,
    plan: WalkPlan,
    tail: number,
    countsBatches: boolean,
  ): Promise<WalkPlan> {
    const first = Math.max(plan.startOffset, source.segments[0]?.baseOffset ?? 0);
    const logEnd = source.segments.at(-1)?.nextBaseOffset ?? (await source.log.end()).offset;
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
        ? { batch: (batch) => note(batch.lastOffset) }
        : { record: (_, record) => note(record.offset) };
      await this.survey(source, isWhole ? plan : { ...plan, startOffset: end - span }, counter);
      if (count < tail && !isWhole) continue;
      const startOffset = count < tail ? plan.startOffset : newest[count % tail];
      return { ...plan, startOffset, limit: tail, checksToEnd: true };
    }
  }

  private async survey(source: QuerySource, plan: WalkPlan, visitor: QueryVisitor): Promise<void> {
    for await (const _ of new QueryWalk(source, plan, visitor).run());
  }
}

/** Where `read_committed` consumers have to wait, or Infinity; and the damage, if any, that may hide the marker. */
export async function firstUndecided(log: Log): Promise<{ offset: number; doubt?: KsegError }> {
  const state = await loadProducerState(log, (await log.end()).offset);
  // Damage puts all that are open in doubt, and so the oldest too.
  const [doubt] = state.doubts.values();
  return { offset: state.firstUndecidedOffset(), doubt };
}

/** A garbled checkpoint is no reason to withhold the records. */
function logStartOf(log: Log, visitor: ReportingVisitor): number {
  try {
    return log.startOffset;
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    visitor.problem(error);
    return 0;
  }
}
