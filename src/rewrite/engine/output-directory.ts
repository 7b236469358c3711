/**
 * `output`: a new log directory. A partition is built under a `-delete` name, which a broker discards, and renamed when
 * whole. `meta.properties` comes last, and a marker file says whose unfinished work the directory is until then.
 */

import { createHash } from "node:crypto";
import { join } from "node:path";
import { refusal } from "../../base/errors.js";
import type { Target } from "../../cluster/locate.js";
import { logDirectoryOf, selectPartitions } from "../../cluster/locate.js";
import { offsetCheckpointBytes } from "../../codec/files/checkpoints.js";
import {
  CHECKPOINT_FILES,
  type CheckpointKind,
  CLEAN_SHUTDOWN_FILE,
  LOCK_FILE,
  META_PROPERTIES_FILE,
  STAGING_TOPIC,
} from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { Disk, Ownership } from "../../io/disk.js";
import { hasErrorCode } from "../../io/disk.js";
import { copyToNewFile, ensureDirectory, ownershipIn, tidyUp, unlinkIfPresent } from "../../io/files.js";
import { DirectoryLock } from "../../io/lock.js";
import type { PartitionLocation } from "../../log/location.js";
import { checkpointedOffset, labelOf } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { LogDirectory } from "../../log/log-directory.js";
import type { Segment } from "../../log/segment.js";
import { existingAncestor, requireAside } from "./aside.js";
import { type Assignment, applyCheckpoint, confirmResult, type Destination, noSpace } from "./destination.js";
import { Executor } from "./executor.js";
import { lockedDirectoriesOf } from "./in-place.js";
import type { RewriteOptions } from "./operation.js";
import { PartitionFiles } from "./partition-files.js";
import { type Footprint, footprintOf, type Plan, peakExtraBytes, type StepOf } from "./plan.js";
import { settleLeftovers } from "./settle.js";

const MARKER_PREFIX = ".kseg-unfinished-";
// Without the first a broker recovers what it finds, and without the second it does not start at all.
const COPIED_LAST = [CLEAN_SHUTDOWN_FILE, META_PROPERTIES_FILE];

export class OutputDirectory implements Destination {
  private readonly disk: Disk;
  private readonly sourceLocks: readonly DirectoryLock[];
  private readonly lock: DirectoryLock;
  private readonly logDirectory: LogDirectory;
  private readonly marker: string;
  /** A log directory or a plain folder, which comes alone; or else the first of the partitions. */
  private readonly target: Target;
  private isBegun = false;
  private lacksRecords = false;

  /** Writes nothing until there is a partition to put there. `request` tells this command from any other. */
  constructor(
    private readonly context: Context,
    private readonly targets: readonly Target[],
    private readonly path: string,
    request: string,
    private readonly options: RewriteOptions,
  ) {
    const disk = (this.disk = context.disk);
    [this.target] = targets;
    for (const target of targets) requireAside(disk, "`output`", path, target);
    this.lock = new DirectoryLock(disk, path);
    this.logDirectory = new LogDirectory(disk, path);
    this.sourceLocks = [...new Set(targets.flatMap((target) => lockedDirectoriesOf(disk, target)))].map(
      (source) => new DirectoryLock(disk, source),
    );
    try {
      for (const lock of this.sourceLocks) lock.takeShared();
      this.marker = MARKER_PREFIX + this.fingerprint(request);
      this.requireFree();
    } catch (error) {
      for (const lock of this.sourceLocks) lock.release();
      throw error;
    }
  }

  async assign(log: Log, plan: Plan<unknown>): Promise<Assignment> {
    const { disk } = this;
    const ancestor = existingAncestor(disk, this.path);
    const written = peakExtraBytes(
      plan.steps.filter((step) => step.kind !== "merge"),
      { freesSpace: false },
    );
    // On the source's file system, files that are carried over may share its blocks.
    const needed =
      disk.stat(ancestor)?.device === disk.stat(log.directory)?.device ? written : plan.estimatedAfter.bytes;
    const free = disk.freeBytes(ancestor);
    if (needed > free && !this.holds(log)) throw noSpace(this.path, needed, free);
    return {
      peakExtraBytes: Math.max(written, plan.estimatedAfter.bytes),
      notes: [],
      carryOut: () => this.build(log, plan),
    };
  }

  /** The copy of a whole log directory has to be complete, if it is to stand in for the source. */
  async passOver(location: PartitionLocation): Promise<void> {
    if (this.target.kind === "log-directory") await this.build(await Log.open(this.context, location));
  }

  finish(): void {
    const { disk, path, target } = this;
    this.logDirectory.saveCleanerAdvances();
    if (target.kind === "log-directory" && target.logDirectory) {
      this.begin();
      const checkpoints: string[] = Object.values(CHECKPOINT_FILES);
      const others = disk
        .list(target.path)
        .filter((name) => ![LOCK_FILE, ...checkpoints, ...COPIED_LAST].includes(name));
      for (const name of [...others, CLEAN_SHUTDOWN_FILE]) this.carryOverFile(name);
      if (this.lacksRecords) this.logDirectory.withdrawCleanClaim();
      this.carryOverFile(META_PROPERTIES_FILE);
    }
    if (!this.isBegun) return;
    disk.unlink(join(path, this.marker));
    disk.syncDirectory(path);
  }

  release(): void {
    tidyUp(() => this.logDirectory.saveCleanerAdvances());
    this.lock.release();
    for (const lock of this.sourceLocks) lock.release();
  }

  /** Changes with the command, and with any log of the source. */
  private fingerprint(request: string): string {
    const { disk, targets } = this;
    const hash = createHash("sha256")
      .update(request)
      .update(targets.map(({ path }) => disk.realPath(path)).join("\0"));
    for (const { directory } of targets.flatMap((target) => selectPartitions(disk, target))) {
      for (const name of disk
        .list(directory)
        .filter((file) => file.endsWith(".log"))
        .sort()) {
        const info = disk.stat(join(directory, name));
        hash.update(`/${name} ${info?.size} ${info?.mtimeMicros}`);
      }
    }
    return hash.digest("hex").slice(0, 16);
  }

  private requireFree(): void {
    const kind = this.disk.stat(this.path)?.kind;
    const names = kind === "directory" ? this.disk.list(this.path).filter((name) => name !== LOCK_FILE) : [];
    if (kind === undefined || (kind === "directory" && (names.length === 0 || names.includes(this.marker)))) return;
    const isOtherWork = names.some((name) => name.startsWith(MARKER_PREFIX));
    throw refusal({
      code: "not-empty",
      file: this.path,
      problem: isOtherWork
        ? "`output` holds the unfinished output of another command, or of a source that has changed"
        : "`output` is not an empty directory",
      remedy: "choose a new or empty directory",
    });
  }

  private begin(): void {
    if (this.isBegun) return;
    const { disk, path, target } = this;
    ensureDirectory(disk, path, this.directoryOwnership(logDirectoryOf(target)?.path ?? target.path));
    this.lock.takeExclusive();
    this.lock.adoptFile();
    this.requireFree();
    if (!disk.stat(join(path, this.marker))) disk.create(join(path, this.marker), ownershipIn(disk, path)).close();
    disk.syncDirectory(path);
    if (target.kind === "log-directory" && target.logDirectory) this.carryOverCheckpoints(target.logDirectory);
    this.isBegun = true;
  }

  private carryOverCheckpoints(source: LogDirectory): void {
    for (const kind of source.garbled) {
      if (!this.disk.stat(this.logDirectory.checkpointPath(kind)))
        this.logDirectory.replaceCheckpoint(kind, offsetCheckpointBytes([...source.checkpoint(kind).values()]));
    }
    for (const name of Object.values(CHECKPOINT_FILES)) this.carryOverFile(name);
  }

  private holds(location: PartitionLocation): boolean {
    return this.disk.stat(join(this.path, labelOf(location))) !== undefined;
  }

  private async build(log: Log, plan?: Plan<unknown>): Promise<Footprint> {
    const { context, disk, path } = this;
    this.begin();
    this.lacksRecords ||= plan?.lacksRecords === true;
    const directory = join(path, labelOf(log));
    if (this.holds(log)) return footprintOf(await Log.open(context, { directory }));

    const staging = join(path, stagingName(labelOf(log)));
    this.removeStaging(staging);
    const checkpoints: StepOf<"checkpoint">[] = [];
    let footprint = footprintOf(log);
    try {
      disk.makeDirectory(staging, this.directoryOwnership(log.directory));
      const files = new PartitionFiles(context, log, staging);
      if (plan) {
        await settleLeftovers(files, log.leftovers);
        const { maxSegmentBytes } = this.options;
        await new Executor(files, plan, {
          beforeStep() {},
          setCheckpoint: (step) => void checkpoints.push(step),
          maxSegmentBytes,
        }).run();
      }
      await files.copyRemaining();
      requireUnchanged(log);
      if (plan) footprint = await confirmResult(context, { directory: staging }, plan);
    } catch (error) {
      tidyUp(() => this.removeStaging(staging));
      // A source that changes can break any rule on the way.
      if (!hasErrorCode(error, "interrupted")) requireUnchanged(log);
      throw error;
    }
    // Lines for a partition that is not there yet are harmless. The reverse could expose records below the log start.
    if (plan) this.writeCheckpoints(log, plan, checkpoints);
    disk.rename(staging, directory);
    disk.syncDirectory(path);
    return footprint;
  }

  private writeCheckpoints(log: Log, plan: Plan<unknown>, changes: readonly StepOf<"checkpoint">[]): void {
    if (!log.name) return;
    const kinds = this.target.kind === "log-directory" ? [] : (Object.keys(CHECKPOINT_FILES) as CheckpointKind[]);
    const lines = new Map(kinds.map((kind) => [kind, checkpointedOffset(log, kind)]));
    if (!log.logDirectory) lines.set("highWatermark", plan.logEndOffset);
    for (const { checkpoint } of changes) lines.delete(checkpoint);
    for (const [kind, offset] of lines) this.logDirectory.setCheckpoint(kind, log.name, offset);
    for (const change of changes) applyCheckpoint(this.logDirectory, log.name, change);
  }

  private carryOverFile(name: string): void {
    const { disk, path } = this;
    const source = join(this.target.path, name);
    if (disk.stat(source)?.kind !== "file" || disk.stat(join(path, name)) || name.endsWith(".tmp")) return;
    const temporary = join(path, `${name}.tmp`);
    unlinkIfPresent(disk, temporary);
    copyToNewFile(disk, source, temporary);
    disk.rename(temporary, join(path, name));
    disk.syncDirectory(path);
  }

  private removeStaging(staging: string): void {
    if (!this.disk.stat(staging)) return;
    for (const name of this.disk.list(staging)) this.disk.unlink(join(staging, name));
    this.disk.removeDirectory(staging);
  }

  /** A source on a read-only copy may have lost its owner's right to write, which the new directory needs. */
  private directoryOwnership(directory: string): Ownership {
    const { uid, gid, mode } = this.disk.stat(directory) ?? ownershipIn(this.disk, directory);
    return { uid, gid, mode: mode | 0o700 };
  }
}

/** Outside a log directory no lock keeps a writer away from the source. */
function requireUnchanged({ context: { disk }, directory, segments, fileNames }: Log): void {
  const hasChanged = ({ path, info }: Segment) => {
    const now = disk.stat(path);
    return now?.size !== info.size || now.mtimeMicros !== info.mtimeMicros;
  };
  const known = new Set(fileNames);
  const added = disk.list(directory).find((name) => name.endsWith(".log") && !known.has(name));
  const file = segments.find(hasChanged)?.path ?? (added && join(directory, added));
  if (!file) return;
  const remedy = "stop whatever writes to it, then run this again with a new `output`";
  throw refusal({ code: "source-changed", file, problem: "the source changed while it was being copied", remedy });
}

/** Parses as a partition that awaits deletion, under a topic name that no broker has. */
export const stagingName = (label: string): string =>
  `${STAGING_TOPIC}-0.${createHash("sha256").update(label).digest("hex").slice(0, 32)}-delete`;
