/** Lets other threads match and print for a query. `log/ahead.ts` says how that leaves the result the same. */

import { MiB } from "../../base/bytes.js";
import { type AheadTask, aheadTask } from "../../log/ahead.js";
import type { RangeOutput } from "../../log/ranges.js";
import { RecordFilter, type RecordFilters } from "./filter.js";
import { Matcher, type MatchPlan, type MatchVisitor } from "./matcher.js";
import type { Place } from "./source.js";

/** A walk's plan as plain data. */
export interface SharedPlan<Settings> extends Omit<MatchPlan, "filter" | "limit"> {
  readonly filters: RecordFilters;
  readonly settings: Settings;
}

export type QueryTask<Settings> = AheadTask<SharedPlan<Settings>, Place>;

/** For a visitor that does nothing but write bytes, which depend on no earlier batch. */
export interface Sharing<Settings> {
  readonly task: QueryTask<Settings>;
  /** Plain data. */
  readonly settings: Settings;
  /** Gets, in place of the visitor, what it would have written for some matches. Valid during the call. */
  take(bytes: Buffer, place: Place): void;
}

export interface QueryWork<Settings> {
  /** The export `name` of `module` must be the result of `queryTask`. */
  readonly module: string;
  readonly name: string;
  open(settings: Settings, output: RangeOutput, place: Place): MatchVisitor;
}

const filters = new WeakMap<RecordFilters, RecordFilter>();

export const queryTask = <Settings>({ module, name, open }: QueryWork<Settings>): QueryTask<Settings> =>
  aheadTask({
    module,
    name,
    bytesPerWorker: 24 * MiB,
    open(context, plan, place, output) {
      const filter = filters.get(plan.filters) ?? new RecordFilter(plan.filters);
      filters.set(plan.filters, filter);
      const visitor = { ...open(plan.settings, output, place), problem: leaveToWalk };
      const matcher = new Matcher(context.limits, { ...plan, filter, limit: Number.POSITIVE_INFINITY }, visitor);
      matcher.place = place;
      return {
        visit(batch) {
          if (batch.baseOffset > filter.toOffset) return undefined;
          matcher.count = 0;
          if (matcher.wants(batch)) matcher.visit(batch, 0);
          return matcher.count;
        },
        classify: (batch, count) => count === 0 && filter.endsLate(batch),
      };
    },
  });

function leaveToWalk(problem: Error): never {
  throw problem;
}

/** Undefined if the filter cannot be sent to another thread. */
export function sharedPlanOf<Settings>(plan: MatchPlan, settings: Settings): SharedPlan<Settings> | undefined {
  const { filter, startOffset, includeControl, logStartOffset } = plan;
  return filter.plain && { filters: filter.plain, startOffset, includeControl, logStartOffset, settings };
}
