import { basename, dirname, join } from "node:path";
import { KsegError, refusal, usageError } from "../../base/errors.js";
import { fileKindOf, parsePartitionName } from "../../codec/files/names.js";
import { type CommonOptions, Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { LogDirectory } from "../../log/log-directory.js";
import { MANIFEST_FILE, readManifest } from "../engine/backup/manifest.js";
import type { Operation, PartitionReport, RewriteReport } from "../engine/operation.js";
import { emptyReport, rewrite } from "../engine/rewrite.js";
import { undoMoves } from "../move/move.js";
import { readMoves } from "../move/record.js";
import { restoreBackupsIn, undoRestores } from "../restore/undo.js";
import type { Backup, FoundBackup } from "./check.js";
import { checkBackup } from "./check.js";
import type { UndoDetails } from "./plan.js";
import { planUndo } from "./plan.js";

/** The options of `undo`. */
export interface UndoOptions extends CommonOptions {
  /** Without this it only plans. */
  readonly execute?: boolean;
}

export async function undo(
  paths: string | readonly string[],
  options: UndoOptions = {},
): Promise<RewriteReport<UndoDetails>> {
  const context = new Context(options);
  const now = BigInt(Date.now());
  const report = { operation: "undo", mode: options.execute ? "execute" : "plan", now, notes: [] } as const;
  const moves = [paths].flat().find((path) => readMoves(context.disk, path));
  if (moves !== undefined) {
    if ([paths].flat().length === 1) return { ...(await undoMoves(context, moves, options)), ...report };
    const problem = "this is the backup of a move, which changes where the others' partitions are";
    throw usageError({
      code: "conflicting-options",
      file: moves,
      problem,
      remedy: "undo them one at a time, the newest first",
    });
  }
  const restores = [paths].flat().map((path) => restoreBackupsIn(context.disk, path));
  if (restores.some((found) => found.length > 0)) {
    if (restores.every((found) => found.length > 0))
      return { ...(await undoRestores(context, restores.flat(), options.execute)), ...report };
    const problem = "the backup of a restore cannot be undone together with other backups";
    throw usageError({ code: "conflicting-options", problem, remedy: "undo them one at a time, the newest first" });
  }
  const found = findBackups(context.disk, [paths].flat());

  const backups: Backup[] = [];
  const failures = new Map<FoundBackup, KsegError>();
  for (const one of context.across("checking the backup", found)) {
    try {
      backups.push(await checkBackup(context, one));
    } catch (error) {
      if (!(error instanceof KsegError) || error.code === "interrupted") throw error;
      failures.set(one, error);
    }
  }
  const [damaged] = failures.keys();
  if (damaged) {
    const notBegun = refusal({
      code: "backup-damaged",
      problem: `nothing was restored, because ${damaged.folder} cannot be used`,
      remedy: "to restore the other partitions without it, name their folders in the backup",
    });
    return { ...report, partitions: found.map((one) => refused(one.manifest.source, failures.get(one) ?? notBegun)) };
  }

  let partitions: PartitionReport<UndoDetails>[] = [];
  let obstacle: RewriteReport<UndoDetails>["obstacle"];
  for (const [path, bySource] of byTarget(context, backups)) {
    try {
      const part = await rewrite(path, operationOn(bySource), { ...options, now });
      partitions = partitions.concat(part.partitions);
      obstacle ??= part.obstacle;
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      for (const directory of bySource.keys()) partitions.push(refused(directory, error));
    }
  }
  return { ...report, obstacle, partitions };
}

const refused = (directory: string, reason: KsegError): PartitionReport<UndoDetails> => ({
  ...emptyReport({ directory }),
  outcome: "refused",
  reason: reason.toJSON(),
});

const operationOn = (bySource: ReadonlyMap<string, Backup>): Operation<UndoDetails> => ({
  name: "undo",
  takesSetAside: true,
  async prepare(job) {
    const locations = new Map(job.locations.map((location) => [location.directory, location]));
    const order = Array.from(bySource, ([source, { folder }]) => {
      const location = locations.get(source);
      if (location) return location;
      const problem = `its source, ${source}, is not a partition`;
      throw refusal({ code: "backup-damaged", file: join(folder, MANIFEST_FILE), problem, remedy: 'correct "source"' });
    });
    return { order, plan: (log) => planUndo(log, bySource.get(log.directory) as Backup) };
  },
});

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

function findBackups(disk: Disk, paths: readonly string[]): FoundBackup[] {
  const bySource = new Map<string, FoundBackup>();
  for (const backup of paths.flatMap((path) => backupsIn(disk, path))) {
    const { folder, manifest } = backup;
    const other = bySource.get(manifest.source)?.folder;
    if (other !== undefined && disk.realPath(other) !== disk.realPath(folder)) {
      const problem = `${other} and ${folder} are both backups of ${manifest.source}`;
      throw usageError({ code: "conflicting-options", problem, remedy: "undo them one at a time, the newest first" });
    }
    bySource.set(manifest.source, backup);
  }
  // Whoever found a checkpoint file absent or empty was the first to write it, and has to be the last to leave it.
  const wasFirst = ({ manifest }: FoundBackup) =>
    Number(Object.values(manifest.checkpoints).some((line) => line.whenEmpty));
  return [...bySource.values()].sort((a, b) => wasFirst(a) - wasFirst(b));
}

/** `path` is a whole backup, or the folder of one partition in it. */
function backupsIn(disk: Disk, path: string): FoundBackup[] {
  const isDirectory = (candidate: string) => disk.stat(candidate)?.kind === "directory";
  const names = isDirectory(path) ? disk.list(path).sort() : [];
  const inside = names.filter((name) => name !== "lost+found").map((name) => join(path, name));
  const found: FoundBackup[] = [];
  let orphan: string | undefined;
  for (const folder of names.includes(MANIFEST_FILE) ? [path] : inside.filter(isDirectory)) {
    const manifest = readManifest(disk, folder);
    if (manifest) found.push({ folder, manifest });
    else if (disk.list(folder).some((name) => fileKindOf(name) && !name.startsWith("."))) orphan ??= folder;
  }
  if (found.length === 0) {
    const remedy = "name the directory that was given as `backup`";
    throw usageError({
      code: "not-a-backup",
      file: path,
      problem: `there is no backup here: no ${MANIFEST_FILE}`,
      remedy,
    });
  }
  if (orphan === undefined) return found;
  throw refusal({
    code: "backup-damaged",
    file: join(orphan, MANIFEST_FILE),
    problem: "the manifest is missing, so this partition cannot be restored",
    remedy: "put it back from a copy of the backup, or restore the other partitions by naming their folders",
  });
}
