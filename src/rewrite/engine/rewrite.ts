/** The one path of every operation that rewrites logs: lock, then plan partition by partition and carry the plans out, then report. */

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
import { ChangesUnderWay } from "./overlap.js";
import { affectedSegments, type Footprint, footprintOf, type Plan } from "./plan.js";
import { needsSettling } from "./settle.js";

type Mode = RewriteReport<unknown>["mode"];
type Draft<Details> = Omit<PartitionReport<Details>, "outcome">;

/** Throws where the job as a whole cannot start. One partition's failure is in the report, and does not stop the others. */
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
    const problem = "a single file cannot be rewritten without the rest of its partition";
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
  private readonly underWay = new ChangesUnderWay();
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
    const outcomes: Promise<PartitionReport<Details>>[] = [];
    try {
      const phase = this.mode === "plan" ? "planning" : "writing";
      for (const location of context.across(phase, this.planner.order ?? locations))
        outcomes.push((await this.take(location)).outcome);
    } finally {
      // The locks are held until nothing is being changed any more.
      await this.underWay.finishAll();
    }
    const reports = await Promise.all(outcomes);
    if (this.mode !== "output") return reports;

    const selected = new Set(locations.map((location) => location.directory));
    for (const location of context.across("copying", selectPartitions(context.disk, target))) {
      const failure = selected.has(location.directory) ? undefined : await this.passOver(location);
      if (failure) reports.push({ ...emptyReport(location), outcome: "refused", reason: failure.toJSON() });
    }

    return reports;
  }

  /** Plans a partition, and begins its change. A small change is still under way when this resolves. */
  private async take(location: PartitionLocation): Promise<{ outcome: Promise<PartitionReport<Details>> }> {
    const { context, locations } = this.job;
    const { destination, underWay, mode } = this;
    let report: Draft<Details> = emptyReport(location);
    const known = (final: PartitionReport<Details>) => ({ outcome: Promise.resolve(final) });
    try {
      if (this.stoppedBy) throw this.stoppedBy;
      const isOneOfMany = mode === "execute" && locations.length > 1;
      const home = isOneOfMany ? context.disk.realPath(location.directory) : location.directory;
      await underWay.finish(home);
      const log = await Log.open(context, location);
      report = { ...report, before: footprintOf(log) };
      requireWritable(log, this.takesSetAside);
      const plan = await this.withClusterEffects(log, await this.planner.plan(log));
      const { details, settings, warnings, estimatedAfter: after } = plan;
      const isInterrupted = needsSettling(log);
      const notes = [
        ...(isInterrupted
          ? ["An interrupted segment swap is first finished or rolled back, as a starting broker would do."]
          : []),
        ...plan.notes,
      ];
      report = { ...report, after, details, settings, notes, warnings };
      const hasWork = plan.steps.length > 0 || isInterrupted;
      if (!hasWork && mode === "plan") return known({ ...report, outcome: "unchanged" });

      const overlaps = isOneOfMany && destination.mayOverlap?.(log, plan) === true;
      // A change that runs alone measures the free space next, and those under way may yet add to it.
      await (overlaps ? underWay.makeRoom() : underWay.finishAll());
      if (this.stoppedBy) throw this.stoppedBy;
      let change: Promise<Footprint | undefined>;
      if (hasWork || mode === "output") {
        const assignment = await destination.assign(log, plan);
        report = { ...report, peakExtraBytes: assignment.peakExtraBytes, notes: [...notes, ...assignment.notes] };
        if (mode === "plan") return known({ ...report, outcome: "planned" });
        context.startPhase(`${labelOf(location)}: writing`, totalBytes(affectedSegments(plan.steps)));
        change = assignment.carryOut(overlaps);
      } else {
        // The reason may be the work of a killed run, which a power cut could still take back.
        change = Promise.resolve(destination.confirmUnchanged?.(log)).then(() => after);
      }
      const outcome = change.then(
        (result): PartitionReport<Details> => ({
          ...withConclusion(report, plan),
          after: result,
          outcome: hasWork ? "done" : "unchanged",
        }),
        (error) => this.refuse(location, report, error, true),
      );
      if (overlaps) underWay.add(home, outcome);
      else await outcome;
      return { outcome };
    } catch (error) {
      return known(await this.refuse(location, report, error, false));
    }
  }

  private async refuse(
    location: PartitionLocation,
    report: Draft<Details>,
    error: unknown,
    isBegun: boolean,
  ): Promise<PartitionReport<Details>> {
    if (!(error instanceof KsegError) || error.kind === "usage") throw error;
    // A copy must not skip a partition for a cause that the next run may not meet.
    if (isBegun || hasErrorCode(error, "interrupted", "no-space", "io-error")) this.noteFailure(error);
    const reason = (isBegun ? undefined : await this.passOver(location)) ?? error;
    const isSkipped = reason instanceof NotApplicable && this.job.target.kind === "log-directory";
    return { ...report, after: undefined, outcome: isSkipped ? "skipped" : "refused", reason: reason.toJSON() };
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
        `Before you copy this into a log directory, move the existing replica out with \`kseg set-aside\`.`;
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

function withConclusion<Details>(report: Draft<Details>, plan: Plan<Details>): Draft<Details> {
  if (!plan.conclude) return report;
  const { details, warnings } = plan.conclude();
  return { ...report, details: { ...plan.details, ...details }, warnings: [...warnings, ...report.warnings] };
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
