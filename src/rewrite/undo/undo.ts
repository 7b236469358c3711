import { basename, dirname, join } from "node:path";
import { KsegError, refusal, usageError } from "../../base/errors.js";
import {
  type CheckpointKind,
  LEADER_EPOCH_FILE,
  offsetFileName,
  parseOffsetFileName,
  parsePartitionName,
  SEGMENT_PARTS,
} from "../../codec/files/names.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { liveNameOf } from "../../log/leftovers.js";
import { checkpointedOffset } from "../../log/location.js";
import { logEndOffset, type Partition } from "../../log/log.js";
import { LogDirectory } from "../../log/log-directory.js";
import type { Segment } from "../../log/segment.js";
import { baseOffsetOfLog, requireOriginalEnd, requireUnmoved, startsWith } from "../engine/backup/check.js";
import { checkKeptLog } from "../engine/backup/checksums.js";
import { MANIFEST_FILE, type Manifest, readManifest } from "../engine/backup/manifest.js";
import { trimLeaderEpochs } from "../engine/log-ends.js";
import type { Job, PartitionReport, RewriteReport } from "../engine/operation.js";
import type { Plan, Step } from "../engine/plan.js";
import { emptyReport, rewrite } from "../engine/rewrite.js";

/** The options of `undo`. */
export interface UndoOptions extends CommonOptions {
  /** Without this it only plans. */
  readonly execute?: boolean;
}

/** What `undo` reports of each partition. */
export interface UndoDetails {
  readonly filesRestored: number;
  /** Files that the undone change had added. */
  readonly filesRemoved: number;
}

interface Backup {
  readonly folder: string;
  readonly manifest: Manifest;
}

/** Puts back what a `backup` kept, in each partition that has not moved on since. The backup itself stays as it is. */
export async function undo(
  backup: string | readonly string[],
  options: UndoOptions = {},
): Promise<RewriteReport<UndoDetails>> {
  const now = BigInt(Date.now());
  const partitions: PartitionReport<UndoDetails>[] = [];
  let obstacle: RewriteReport<UndoDetails>["obstacle"];
  const context = new Context(options);
  for (const [path, backups] of byTarget(context, findAllBackups(context, [backup].flat()))) {
    const prepare = async (job: Job) => {
      const locations = new Map(job.locations.map((location) => [location.directory, location]));
      const locationOf = ([source, { folder }]: [string, Backup]) => {
        const location = locations.get(source);
        if (location) return location;
        const problem = `its source, ${source}, is not a partition`;
        throw refusal({
          code: "backup-damaged",
          file: join(folder, MANIFEST_FILE),
          problem,
          remedy: "correct `source`",
        });
      };
      return {
        order: [...backups].map(locationOf),
        plan(partition: Partition) {
          const { folder, manifest } = backups.get(partition.directory) as Backup;
          return planUndo(job.context, partition, folder, manifest);
        },
      };
    };
    try {
      const report = await rewrite(path, { name: "undo", prepare }, { ...options, now });
      partitions.push(...report.partitions);
      obstacle ??= report.obstacle;
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      for (const directory of backups.keys())
        partitions.push({ ...emptyReport({ directory }), outcome: "refused", reason: error.toJSON() });
    }
  }
  return { operation: "undo", mode: options.execute ? "execute" : "plan", now, obstacle, notes: [], partitions };
}

/** By source. Partitions of one log directory go together, which then is locked, and has its checkpoints read, once. */
function byTarget({ disk }: Context, backups: readonly Backup[]): Map<string, Map<string, Backup>> {
  const targets = new Map<string, Map<string, Backup>>();
  for (const backup of backups) {
    const { source } = backup.manifest;
    const isListed =
      backups.length > 1 &&
      parsePartitionName(basename(source))?.state === "live" &&
      disk.stat(source)?.kind === "directory" &&
      LogDirectory.isAt(disk, dirname(source));
    const path = isListed ? dirname(source) : source;
    targets.set(path, (targets.get(path) ?? new Map()).set(source, backup));
  }
  return targets;
}

function findAllBackups(context: Context, paths: readonly string[]): Backup[] {
  const bySource = new Map<string, Backup>();
  for (const backup of paths.flatMap((path) => findBackups(context, path))) {
    const { folder } = bySource.get(backup.manifest.source) ?? backup;
    if (context.disk.realPath(folder) !== context.disk.realPath(backup.folder)) {
      const problem = `${folder} is a backup of the same partition`;
      const remedy = "undo them one at a time, the newest first";
      throw usageError({ code: "conflicting-options", file: backup.folder, problem, remedy });
    }
    bySource.set(backup.manifest.source, backup);
  }
  // Whoever found a checkpoint file absent or empty was the first to write it, and has to be the last to leave it.
  const wasFirst = ({ manifest }: Backup) => Number(Object.values(manifest.checkpoints).some((line) => line.whenEmpty));
  return [...bySource.values()].sort((a, b) => wasFirst(a) - wasFirst(b));
}

/** `path` is a whole backup, or the folder of one partition in it. */
function findBackups({ disk }: Context, path: string): Backup[] {
  const names = disk.stat(path)?.kind === "directory" ? disk.list(path).sort() : [];
  const folders = names.includes(MANIFEST_FILE)
    ? [path]
    : names.filter((name) => name !== "lost+found").map((name) => join(path, name));
  const found = folders.flatMap((folder) => {
    const manifest = readManifest(disk, folder);
    return manifest ? [{ folder, manifest }] : [];
  });
  if (found.length === 0) {
    throw usageError({
      code: "not-a-backup",
      file: path,
      problem: "there is no backup here",
      remedy: "name the directory that was given to --backup",
    });
  }
  return found;
}

async function planUndo(
  context: Context,
  partition: Partition,
  folder: string,
  manifest: Manifest,
): Promise<Plan<UndoDetails>> {
  await requireUnmoved(context, partition, folder, manifest);
  await requireOriginalEnd(context, partition, folder, manifest);
  const stale = await findStaleFiles(context, partition, folder, manifest);
  const originalLogs = manifest.files.filter(({ name }) => baseOffsetOfLog(name) !== undefined);
  const bases = originalLogs.flatMap(({ name }) => baseOffsetOfLog(name) ?? []);
  const end = await logEndOffset(context, partition);
  const raisesEnd = end < manifest.logEndOffset;
  const mayBeDamaged = manifest.holdsDamage === true;
  const restore = (names: string[], replaces: number[] = []): Step => ({
    kind: "restore",
    files: new Map(names.map((name) => [name, join(folder, name)])),
    replaces,
    raisesEnd,
    presentEnd: end,
    mayBeDamaged,
    estimatedBytes: names.reduce((sum, name) => sum + (context.disk.stat(join(folder, name))?.size ?? 0), 0),
  });
  const originalNames = new Set(manifest.files.map((file) => file.name));
  const partsOf = (base: number) =>
    SEGMENT_PARTS.map((part) => offsetFileName(base, part)).filter((name) => originalNames.has(name));
  const isStale = (base: number) => stale.has(offsetFileName(base, "log"));

  // A tail that was cut off comes back oldest first, so that the log never has a hole, and behind the files that describe it.
  const isInTail = (base: number) => base >= end && base !== partition.segments.at(-1)?.baseOffset;
  const tailSteps = bases.filter(isInTail).map((base) => restore(partsOf(base)));

  // Newest first, so that no value comes back before the tombstone that hides it.
  const segmentSteps = pairUp(
    bases.filter((base) => !isInTail(base)),
    partition.segments,
  )
    .toReversed()
    .flatMap(({ originals, current }): Step[] => {
      const added = current.filter((segment) => segment.baseOffset !== originals[0]);
      const wasMerged = originals.length > 1 && current[0]?.baseOffset === originals[0] && isStale(originals[0]);
      if (!mayBeDamaged && (wasMerged || added.some((segment) => segment.info.size > 0))) {
        return [
          restore(
            originals.flatMap(partsOf),
            current.map((segment) => segment.baseOffset),
          ),
        ];
      }
      const replaced = (base: number) => (base === current[0]?.baseOffset ? [base] : []);
      return [
        ...originals.toReversed().flatMap((base) => {
          if (isStale(base)) return [restore(partsOf(base), replaced(base))];
          // A stop may have left the log whole and its entries to come, ahead of the older records that they hide.
          const txnindex = offsetFileName(base, "txnindex");
          return stale.has(txnindex) && !raisesEnd ? [restore([txnindex])] : [];
        }),
        ...added.map((segment): Step => ({ kind: "delete", segment, isCovered: mayBeDamaged })),
      ];
    });
  const restoredWithSegments = new Set(
    [...segmentSteps, ...tailSteps].flatMap((step) => (step.kind === "restore" ? [...step.files.keys()] : [])),
  );
  const sideFiles = [...stale].filter((name) => !restoredWithSegments.has(name));
  const sideSteps = sideFiles.length > 0 ? [restore(sideFiles)] : [];
  const surplus = findSurplusFiles(partition, originalNames, stale);
  const checkpoints = (Object.keys(manifest.checkpoints) as CheckpointKind[]).flatMap((checkpoint): Step[] => {
    const line = manifest.checkpoints[checkpoint];
    return line?.offset === checkpointedOffset(partition, checkpoint)
      ? []
      : [{ kind: "checkpoint", checkpoint, ...line }];
  });
  const isCleaner = (step: Step) => step.kind === "checkpoint" && step.checkpoint === "cleaner";
  return {
    steps: [
      // The cleaner must not take records for cleaned that are about to come back.
      ...checkpoints.filter(isCleaner),
      ...(raisesEnd && hasGainedEpochs(context, partition, folder, manifest)
        ? trimLeaderEpochs(context, partition, 0, end)
        : []),
      ...(raisesEnd ? [...sideSteps, ...segmentSteps] : [...segmentSteps, ...sideSteps]),
      ...tailSteps,
      ...surplus.map((name): Step => ({ kind: "side-file", name })),
      ...checkpoints.filter((step) => !isCleaner(step)),
    ],
    logEndOffset: manifest.logEndOffset,
    indexIntervalBytes: 0,
    estimatedAfter: { segments: bases.length, bytes: originalLogs.reduce((sum, log) => sum + log.size, 0) },
    details: { filesRestored: restoredWithSegments.size + sideFiles.length, filesRemoved: surplus.length },
    settings: [],
    notes: [],
    warnings: await checkKeptLogs(context, partition, folder, manifest, restoredWithSegments),
  };
}

/** Checks the logs among `restored`, and gives the warnings. */
async function checkKeptLogs(
  context: Context,
  { segments }: Partition,
  folder: string,
  { files }: Manifest,
  restored: ReadonlySet<string>,
): Promise<string[]> {
  const current = new Map(segments.map((segment) => [segment.baseOffset, segment]));
  const logs = files.flatMap((original) => {
    const baseOffset = baseOffsetOfLog(original.name);
    return baseOffset === undefined ? [] : [{ original, baseOffset }];
  });
  const warnings: string[] = [];
  for (const [slot, { original, baseOffset }] of logs.entries()) {
    if (!restored.has(original.name)) continue;
    const kept = { path: join(folder, original.name), baseOffset, nextBaseOffset: logs[slot + 1]?.baseOffset };
    const warning = await checkKeptLog(context, kept, original, current.get(baseOffset));
    if (warning) warnings.push(warning);
  }
  return warnings;
}

/** A broker that led a shortened log has begun an epoch at its end, which would claim the records that come back. */
function hasGainedEpochs({ disk }: Context, { directory }: Partition, folder: string, { files }: Manifest): boolean {
  const original = files.find(({ name }) => name === LEADER_EPOCH_FILE);
  const isKept = disk.stat(join(folder, LEADER_EPOCH_FILE)) !== undefined;
  return !isKept && disk.stat(join(directory, LEADER_EPOCH_FILE))?.size !== original?.size;
}

/** The paths of a partition's files by the names that they have once an interrupted swap is settled. */
function settledFiles({ directory, fileNames, leftovers }: Partition): Map<string, string> {
  const gone = new Set([
    ...leftovers.abandoned,
    ...leftovers.unfinished,
    ...leftovers.superseded,
    ...leftovers.committed,
    ...leftovers.orphaned,
  ]);
  const kept = fileNames
    .filter((name) => !gone.has(name))
    .map((name): [string, string] => [name, join(directory, name)]);
  return new Map([
    ...kept,
    ...leftovers.committed.map((name): [string, string] => [liveNameOf(name), join(directory, name)]),
  ]);
}

/** The kept files that the partition lacks, or has with other bytes or attributes. */
async function findStaleFiles(
  context: Context,
  partition: Partition,
  folder: string,
  manifest: Manifest,
): Promise<Set<string>> {
  const paths = settledFiles(partition);
  const stale = new Set<string>();
  for (const { name } of manifest.files) {
    const keptPath = join(folder, name);
    const kept = context.disk.stat(keptPath);
    if (!kept) continue;
    const path = paths.get(name);
    const info = path === undefined ? undefined : context.disk.stat(path);
    const isAlike = info?.size === kept.size && info.mode === kept.mode && info.mtimeMicros === kept.mtimeMicros;
    // Settling may yet put a staged index in its place.
    const isStaged = partition.leftovers.unfinished.includes(`${name}.cleaned`) && baseOffsetOfLog(name) === undefined;
    if (path === undefined || !isAlike || isStaged || !(await startsWith(context, keptPath, path))) stale.add(name);
  }
  return stale;
}

/** Indexes and snapshots that the partition did not have. A snapshot stays if no original one is left to stand for it. */
function findSurplusFiles(
  partition: Partition,
  originalNames: ReadonlySet<string>,
  stale: ReadonlySet<string>,
): string[] {
  const present = settledFiles(partition);
  const originalSnapshots = [...originalNames].filter((name) => name.endsWith(".snapshot"));
  const keepsState = originalSnapshots.every((name) => present.has(name) || stale.has(name));
  return [...present.keys()].filter((name) => {
    const parsed = parseOffsetFileName(name);
    if (!parsed || parsed.leftover || originalNames.has(name) || parsed.part === "log") return false;
    return parsed.part === "snapshot" ? keepsState : SEGMENT_PARTS.some((part) => part === parsed.part);
  });
}

/** Cuts both lists of segments at the base offsets that they share, oldest first. */
function pairUp(bases: readonly number[], segments: readonly Segment[]): { originals: number[]; current: Segment[] }[] {
  const originals = new Set(bases);
  const current = new Map(segments.map((segment) => [segment.baseOffset, segment]));
  const pairs: { originals: number[]; current: Segment[] }[] = [];
  for (const base of [...new Set([...bases, ...current.keys()])].sort((a, b) => a - b)) {
    const segment = current.get(base);
    if (pairs.length === 0 || (segment && originals.has(base))) pairs.push({ originals: [], current: [] });
    if (originals.has(base)) pairs[pairs.length - 1].originals.push(base);
    if (segment) pairs[pairs.length - 1].current.push(segment);
  }
  return pairs;
}
