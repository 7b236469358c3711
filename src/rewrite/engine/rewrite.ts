/** The one path of every writing operation: lock, then plan and carry out partition by partition, then report. */

import { KsegError, usageError } from "../../base/errors.js";
import { locateTargets, selectInAll, selectPartitions, type Target } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import { CLAIM_WITHDRAWN, mayHaveOtherReplicas, START_ORDER } from "../../cluster/replica-advice.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { Context } from "../../io/context.js";
import { hasErrorCode } from "../../io/disk.js";
import type { DirectoryLock } from "../../io/lock.js";
import type { PartitionLocation } from "../../log/location.js";
import { labelOf } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { totalBytes } from "../../log/segment.js";
import type { Destination } from "./destination.js";
import { requireWritable } from "./eligibility.js";
import { InPlace } from "./in-place.js";
import {
  type Job,
  NotApplicable,
  type Operation,
  type PartitionReport,
  type Planner,
  type RewriteOptions,
  type RewriteReport,
} from "./operation.js";
import { OutputDirectory } from "./output-directory.js";
import type { Plan } from "./plan.js";
import { footprintOf } from "./plan.js";
import { needsSettling } from "./settle.js";

type Mode = RewriteReport<unknown>["mode"];

/** Throws where the job as a whole cannot start. What befalls a single partition is in the report, and stops no other. */
export async function rewrite<Details>(
  path: string | readonly string[],
  operation: Operation<Details>,
  options: RewriteOptions & SettingsOptions,
): Promise<RewriteReport<Details>> {
  const context = new Context(options);
  const targets = locateTargets(context.disk, path);
  requireSensible(targets, options);
  const mode = options.output !== undefined ? "output" : options.execute ? "execute" : "plan";
  const now = options.now ?? BigInt(Date.now());
  const destinations: Destination[] = [];
  const locks = new Map<string, DirectoryLock>();
  try {
    // Every log directory is locked and prepared before the first is changed.
    const { output } = options;
    if (output === undefined)
      for (const target of targets) destinations.push(new InPlace(context, target, options, locks));
    else destinations.push(new OutputDirectory(context, targets, output, describeRequest(operation, options), options));
    const runs: Run<Details>[] = [];
    const selected = selectInAll(context.disk, targets, options);
    const nodeOf = await Node.openAll(context, targets, options);
    const all = selected.flatMap(([, locations]) => locations);
    for (const [target, locations] of selected) {
      const job = { context, target, targets, node: nodeOf(target), locations, selected: all, nowMs: Number(now) };
      const destination = destinations[output === undefined ? targets.indexOf(target) : 0];
      runs.push(new Run(job, await operation.prepare(job), destination, mode, operation.takesSetAside));
    }
    let partitions: PartitionReport<Details>[] = [];
    for (const run of runs) partitions = partitions.concat(await run.takeAll());
    if (mode === "output" && runs.length > 0 && runs.every((run) => run.isComplete)) destinations[0].finish();
    const obstacles = destinations.map((destination) =>
      destination instanceof InPlace ? destination.obstacle : undefined,
    );
    const notes = [...new Set(runs.flatMap((run) => run.notes))];
    return { operation: operation.name, mode, now, obstacle: obstacles.find(Boolean)?.toJSON(), notes, partitions };
  } finally {
    for (const destination of destinations) destination.release();
  }
}

function requireSensible(targets: readonly Target[], { output, backup }: RewriteOptions): void {
  const target = targets.find((one) => one.kind === "file");
  if (target) {
    const problem = "a single file cannot be rewritten apart from its partition";
    throw usageError({
      code: "needs-partition",
      file: target.path,
      problem,
      remedy: `name the directory, ${target.location.directory}`,
    });
  }
  const labels = new Set(targets.flatMap((one) => (one.kind === "partition" ? labelOf(one.location) : [])));
  if (output !== undefined && targets.length > Math.max(labels.size, 1)) {
    throw usageError({
      code: "conflicting-options",
      problem: "`output` makes one log directory, from another or from partitions of different names",
      remedy: "copy each to a directory of its own",
    });
  }
  if (output !== undefined && backup !== undefined) {
    throw usageError({
      code: "conflicting-options",
      problem: "`output` leaves the source as it is, so there is nothing to back up",
      remedy: "leave out `backup`",
    });
  }
}

/** The options that shape the result. The clock is left out, so that the same command line can finish its own output. */
function describeRequest({ name }: Operation<unknown>, options: RewriteOptions): string {
  const { now, execute, output, signal, onProgress, disk, threads, throttleBytesPerSecond, ...shaping } = options;
  return JSON.stringify([name, shaping], (_, value) => (typeof value === "bigint" ? String(value) : value));
}

class Run<Details> {
  /** Once set, the remaining partitions are not begun. */
  private stoppedBy: KsegError | undefined;
  isComplete = true;

  constructor(
    private readonly job: Job,
    private readonly planner: Planner<Details>,
    private readonly destination: Destination,
    private readonly mode: Mode,
    private readonly takesSetAside?: boolean,
  ) {}

  get notes(): readonly string[] {
    return this.planner.notes ?? [];
  }

  async takeAll(): Promise<PartitionReport<Details>[]> {
    const { context, target, locations } = this.job;
    const reports: PartitionReport<Details>[] = [];
    for (const location of context.across(
      this.mode === "plan" ? "planning" : "writing",
      this.planner.order ?? locations,
    ))
      reports.push(await this.take(location));
    if (this.mode !== "output") return reports;

    const selected = new Set(locations.map((location) => location.directory));
    for (const location of context.across("copying", selectPartitions(context.disk, target))) {
      const failure = selected.has(location.directory) ? undefined : await this.passOver(location);
      if (failure) reports.push({ ...emptyReport(location), outcome: "refused", reason: failure.toJSON() });
    }

    return reports;
  }

  private async take(location: PartitionLocation): Promise<PartitionReport<Details>> {
    const { context, target } = this.job;
    let report: Omit<PartitionReport<Details>, "outcome"> = emptyReport(location);
    let isBegun = false;
    try {
      if (this.stoppedBy) throw this.stoppedBy;
      const log = await Log.open(context, location);
      report = { ...report, before: footprintOf(log) };
      requireWritable(log, this.takesSetAside);
      const plan = await this.withClusterEffects(log, await this.planner.plan(log));
      const { details, settings, warnings, estimatedAfter: after } = plan;
      const isInterrupted = needsSettling(log);
      const notes = [
        ...(isInterrupted ? ["What an interrupted swap left is settled first, as a starting broker would."] : []),
        ...plan.notes,
      ];
      report = { ...report, after, details, settings, notes, warnings };
      const hasWork = plan.steps.length > 0 || isInterrupted;
      if (!hasWork && this.mode !== "output") {
        // The reason may be the work of a killed run, which a power cut could still take back.
        if (this.mode === "execute") await this.destination.confirmUnchanged?.(log);
        return { ...report, outcome: "unchanged" };
      }

      const assignment = await this.destination.assign(log, plan);
      report = { ...report, peakExtraBytes: assignment.peakExtraBytes, notes: [...notes, ...assignment.notes] };
      if (this.mode === "plan") return { ...report, outcome: "planned" };
      isBegun = true;
      const affected = plan.steps.flatMap((step) =>
        step.kind === "replace" || step.kind === "reindex" || step.kind === "delete" ? [step.segment] : [],
      );
      context.startPhase(`${labelOf(location)}: writing`, totalBytes(affected));
      return { ...report, after: await assignment.carryOut(), outcome: hasWork ? "done" : "unchanged" };
    } catch (error) {
      if (!(error instanceof KsegError) || error.kind === "usage") throw error;
      // A copy must not pass over a partition for a cause that the next run may not meet.
      if (isBegun || hasErrorCode(error, "interrupted", "no-space", "io-error")) this.noteFailure(error);
      const reason = (isBegun ? undefined : await this.passOver(location)) ?? error;
      const isSkipped = reason instanceof NotApplicable && target.kind === "log-directory";
      return { ...report, after: undefined, outcome: isSkipped ? "skipped" : "refused", reason: reason.toJSON() };
    }
  }

  /** Whichever operation leaves a replica short of records must keep it from passing the loss on. */
  private async withClusterEffects(log: Log, plan: Plan<Details>): Promise<Plan<Details>> {
    const lacksRecords =
      plan.steps.length > 0 && (plan.lacksRecords || plan.logEndOffset < (await log.end()).storedOffset);
    if (!lacksRecords) return { ...plan, lacksRecords };
    const isReplicated = mayHaveOtherReplicas(log, this.job.node);
    const reachesMarker = log.logDirectory && (this.mode !== "output" || this.job.target.kind === "log-directory");
    const note = reachesMarker
      ? log.logDirectory.wasShutDownCleanly && CLAIM_WITHDRAWN
      : isReplicated &&
        `Before this goes into a log directory, take the replica that is there out with \`kseg set-aside\`.`;
    return {
      ...plan,
      lacksRecords,
      notes: [...plan.notes, ...(note ? [note] : [])],
      warnings: [...plan.warnings, ...(isReplicated ? [START_ORDER] : [])],
    };
  }

  private async passOver(location: PartitionLocation): Promise<KsegError | undefined> {
    try {
      if (!this.stoppedBy) await this.destination.passOver(location);
      return undefined;
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      this.noteFailure(error);
      return error;
    }
  }

  private noteFailure(error: KsegError): void {
    this.isComplete = false;
    if (["interrupted", "locked"].includes(error.code) || this.mode === "output") this.stoppedBy ??= error;
  }
}

export function emptyReport({ directory, name }: PartitionLocation) {
  return {
    directory,
    topic: name?.topic ?? null,
    partition: name?.partition ?? null,
    settings: [],
    notes: [],
    warnings: [],
  };
}
