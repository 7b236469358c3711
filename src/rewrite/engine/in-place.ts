import { dirname, join } from "node:path";
import { type KsegError, refusal } from "../../base/errors.js";
import type { PartitionSelection } from "../../cluster/locate.js";
import { logDirectoryOf, selector, selectPartitions, type Target } from "../../cluster/locate.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { tidyUp } from "../../io/files.js";
import { DirectoryLock } from "../../io/lock.js";
import { Log } from "../../log/log.js";
import { totalBytes } from "../../log/segment.js";
import { existingAncestor, requireAside } from "./aside.js";
import { finishedSegments, PartitionBackup, requireBackupDirectory } from "./backup/backup.js";
import { finishBackup } from "./backup/finish.js";
import { type Assignment, applyCheckpoint, confirmResult, type Destination, noSpace } from "./destination.js";
import { Executor } from "./executor.js";
import type { RewriteOptions } from "./operation.js";
import { hasRoomToOverlap, isSmallAndSeparate, MAX_PARTITIONS } from "./overlap.js";
import { PartitionFiles } from "./partition-files.js";
import { type Footprint, type Plan, peakExtraBytes, type Step } from "./plan.js";
import { settleLeftovers } from "./settle.js";

/**
 * The directories whose `.lock` guards a target. A partition on its own has nothing beside it, so its lock is inside it. One
 * that is linked into a log directory can also be named on its own, so it takes both.
 */
export function lockedDirectoriesOf(disk: Disk, target: Target, selection: PartitionSelection = {}): string[] {
  const logDirectory = logDirectoryOf(target);
  const home = logDirectory && disk.realPath(logDirectory.path);
  const partitions = selectPartitions(disk, target)
    .filter(selector(selection))
    .map(({ directory }) => directory);
  return [
    ...(logDirectory ? [logDirectory.path] : []),
    ...partitions.filter((path) => dirname(disk.realPath(path)) !== home),
  ];
}

/** Changes partitions where they are. Without `execute` it takes no lock, and is only asked to assign. */
export class InPlace implements Destination {
  private readonly locks: readonly DirectoryLock[];
  private writers: ReadonlyMap<string, number> | undefined;

  /** Targets in one log directory share its lock through `locksByPath`. */
  constructor(
    private readonly context: Context,
    private readonly target: Target,
    private readonly options: RewriteOptions,
    locksByPath: Map<string, DirectoryLock>,
  ) {
    const { disk } = context;
    if (options.backup !== undefined) {
      requireAside(disk, "`backup`", options.backup, target);
      requireBackupDirectory(disk, options.backup);
    }
    this.locks = lockedDirectoriesOf(disk, target, options).map((path) => {
      const lock = locksByPath.get(disk.realPath(path)) ?? new DirectoryLock(disk, path);
      locksByPath.set(disk.realPath(path), lock);
      return lock;
    });
    if (!options.execute) return;
    const logDirectory = logDirectoryOf(target);
    try {
      for (const lock of this.locks) lock.takeExclusiveIfRoom();
      logDirectory?.settle();
      for (const lock of this.locks.slice(logDirectory ? 1 : 0)) lock.adoptFile();
    } catch (error) {
      for (const lock of this.locks) lock.release();
      throw error;
    }
  }

  get obstacle(): KsegError | undefined {
    return this.options.execute ? undefined : this.locks.map((lock) => lock.foreseenRefusal()).find(Boolean);
  }

  async assign(log: Log, plan: Plan<unknown>): Promise<Assignment> {
    const { context, options } = this;
    const { disk } = context;
    requireOwnership(log);
    if (!log.logDirectory) this.requireNoWriter(log);
    const backup = options.backup === undefined ? undefined : await PartitionBackup.check(log, options.backup);
    const deviceOf = (path: string) => disk.stat(existingAncestor(disk, path))?.device;
    const sharesDisk = options.backup !== undefined && deviceOf(options.backup) === deviceOf(log.directory);
    const peakOf = (steps: readonly Step[]) =>
      peakExtraBytes(steps, { freesSpace: !sharesDisk }) + (sharesDisk ? copiedBytes(log, steps) : 0);
    // Merging goes only as far as the space allows, and what an interrupted run staged is removed first.
    const needed = peakOf(plan.steps.filter((step) => step.kind !== "merge"));
    const { abandoned, unfinished, superseded } = log.leftovers;
    const sizeOf = (name: string) => disk.stat(join(log.directory, name))?.size ?? 0;
    const free = [...abandoned, ...unfinished, ...superseded].reduce(
      (sum, name) => sum + sizeOf(name),
      disk.freeBytes(log.directory),
    );
    if (needed > free) throw noSpace(log.directory, needed, free);
    const notes = sharesDisk
      ? ["The backup is on the same file system, so no space is freed until it is removed."]
      : [];
    return {
      peakExtraBytes: peakOf(plan.steps),
      notes,
      carryOut: (isOverlapped) => this.carryOut(log, plan, backup, isOverlapped),
    };
  }

  /** Until a garbled checkpoint has been written anew, each plan and backup depends on those before it. */
  mayOverlap(log: Log, { steps }: Plan<unknown>): boolean {
    return (
      !log.logDirectory?.garbled.size && isSmallAndSeparate(steps) && hasRoomToOverlap(this.context, log.directory)
    );
  }

  async confirmUnchanged(log: Log): Promise<void> {
    await this.context.disk.syncDirectoryAsync(log.directory);
    if (this.options.backup !== undefined) await finishBackup(log, this.options.backup);
  }

  async passOver(): Promise<void> {}

  finish(): void {}

  release(): void {
    tidyUp(() => logDirectoryOf(this.target)?.saveCleanerAdvances());
    for (const lock of this.locks) lock.release();
  }

  private async carryOut(
    log: Log,
    plan: Plan<unknown>,
    backup: PartitionBackup | undefined,
    isOverlapped: boolean,
  ): Promise<Footprint> {
    const { locks } = this;
    const context = isOverlapped ? this.context.background : this.context;
    const files = new PartitionFiles(context, log, log.directory);
    for (const lock of locks) lock.takeExclusiveIfRoom();
    if (plan.lacksRecords) log.logDirectory?.withdrawCleanClaim();
    await settleLeftovers(files, log.leftovers);
    await backup?.begin(files, await Log.open(context, log), plan);
    files.keeper = backup;
    await new Executor(files, plan, {
      beforeStep: (step) => {
        for (const lock of locks) {
          if (onlyRemoves(step)) lock.takeExclusiveIfRoom();
          else lock.takeExclusive();
        }
      },
      setCheckpoint: (step) => {
        const { name, logDirectory } = log;
        if (!name || !logDirectory) return;
        if (!isOverlapped || step.isCleanerAdvance) return applyCheckpoint(logDirectory, name, step);
        return logDirectory.setCheckpointWithOthers(step.checkpoint, { name, offset: step.offset }, MAX_PARTITIONS);
      },
      whileUnclean: (commit) => (log.logDirectory ? log.logDirectory.whileUnclean(commit) : commit()),
      keepsApart: (baseOffset) => backup?.keepsApart(baseOffset) ?? false,
      maxSegmentBytes: this.options.maxSegmentBytes,
      isOverlapped,
    }).run();
    await files.sync();
    if (this.options.backup !== undefined) await finishBackup(await Log.open(context, log), this.options.backup);
    return confirmResult(context, log, plan);
  }

  /** Named by its real path, a partition that is linked into a log directory does not show the broker's lock. */
  private requireNoWriter({ directory }: Log): void {
    const { disk } = this.context;
    this.writers ??= disk.segmentWriters?.();
    const pid = this.writers?.get(disk.realPath(directory));
    if (pid === undefined) return;
    const problem = `process ${pid} has one of its segments open for writing`;
    throw refusal({ code: "locked", file: directory, problem, remedy: "stop the broker, or let the other run finish" });
  }
}

/** Only root can give a new file to someone else, and a broker that cannot write its files does not start. */
export function requireOwnership({ context, segments }: Log): void {
  for (const { path, info } of segments) requireOwnerOf(context.disk, path, info);
}

export function requireOwnerOf({ uid }: Disk, file: string, info: { uid: number } | undefined): void {
  if (!uid || !info || info.uid === uid) return;
  throw refusal({
    code: "not-owner",
    file,
    problem: `it belongs to user ${info.uid}, and new files would belong to user ${uid}`,
    remedy: "run this as the broker's user or as root",
  });
}

const onlyRemoves = (step: Step): boolean =>
  step.kind === "delete" || step.kind === "cut" || (step.kind === "side-file" && step.bytes === undefined);

/** What a backup on the same file system has to copy rather than link. */
function copiedBytes(log: Log, steps: readonly Step[]): number {
  const linkable = finishedSegments(log);
  const lost = steps.flatMap((step) =>
    step.kind === "replace" || step.kind === "delete" || step.kind === "cut" ? [step.segment] : [],
  );
  return totalBytes(lost.filter((segment) => !linkable.has(segment.baseOffset)));
}
