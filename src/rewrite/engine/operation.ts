/** The contract between a writing operation, which only plans, and `rewrite`, which does all the rest. */

import type { NewError } from "../../base/errors.js";
import { type ErrorFields, KsegError } from "../../base/errors.js";
import type { PartitionSelection, Target } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import type { UsedSetting } from "../../cluster/settings/settings.js";
import type { CommonOptions, Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { Footprint, Plan } from "./plan.js";

/** With neither `execute` nor `output`, an operation only plans. */
export interface RewriteOptions extends CommonOptions, PartitionSelection {
  /** Makes the change in place. */
  readonly execute?: boolean;
  /** Makes the change in a complete copy in this directory, and leaves the source as it is. */
  readonly output?: string;
  /** Keeps whatever is replaced or removed in this directory, for `undo`. */
  readonly backup?: string;
  /** The clock, in epoch milliseconds. Give a plan's `now` to remove exactly the records that it showed. */
  readonly now?: bigint;
  /** @internal Lets tests split segments of less than 2 GiB. */
  readonly maxSegmentBytes?: number;
}

export interface Job {
  readonly context: Context;
  readonly target: Target;
  /** All that the user named, this one among them. Each has a job of its own. */
  readonly targets: readonly Target[];
  readonly node: Node;
  /** The partitions that were selected. */
  readonly locations: readonly PartitionLocation[];
  /** Those of all jobs. */
  readonly selected: readonly PartitionLocation[];
  readonly nowMs: number;
}

export interface Planner<Details> {
  /** The same partitions in the order to take them, if that matters. */
  readonly order?: readonly PartitionLocation[];
  /** About the job as a whole. */
  readonly notes?: readonly string[];
  /** Only reads. It throws NotApplicable to pass a partition over, and any other KsegError to refuse it. */
  plan(log: Log): Promise<Plan<Details>>;
}

export interface Operation<Details> {
  readonly name: string;
  /** Whether it also writes `-future`, `-delete` and `-stray` directories. */
  readonly takesSetAside?: boolean;
  prepare(job: Job): Promise<Planner<Details>>;
}

/** The operation is not meant for this partition. In a log directory it is skipped; named on its own, it is refused. */
export class NotApplicable extends KsegError {
  constructor(fields: NewError) {
    super("refused", fields);
  }
}

/** What an operation did, or would do, to one partition. */
export interface PartitionReport<Details> {
  readonly directory: string;
  /** Null for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  /**
   * - `planned`, `done`: there is, or was, something to change
   * - `unchanged`: there is not
   * - `skipped`: the operation is not meant for it
   * - `refused`: it could not be begun or not be finished, and nothing is lost
   */
  readonly outcome: "planned" | "done" | "unchanged" | "skipped" | "refused";
  /** Why it was skipped or refused. */
  readonly reason?: ErrorFields;
  readonly before?: Footprint;
  /** An estimate, unless the outcome is `done`. */
  readonly after?: Footprint;
  /** An estimate of the most free space that the work needs at any one time. */
  readonly peakExtraBytes?: number;
  readonly details?: Details;
  readonly settings: readonly UsedSetting[];
  readonly notes: readonly string[];
  /** Consequences to weigh before going ahead. */
  readonly warnings: readonly string[];
}

/** What an operation did, or would do. A partition that was refused is reported here, and not thrown. */
export interface RewriteReport<Details> {
  readonly operation: string;
  readonly mode: "plan" | "execute" | "output";
  /** The clock that was used. */
  readonly now: bigint;
  /** Set on a plan that could not be carried out at present, because a broker is running. */
  readonly obstacle?: ErrorFields;
  readonly notes: readonly string[];
  readonly partitions: readonly PartitionReport<Details>[];
}
