/** Reverts a restore, on nodes that have not run since. */

import { join, resolve } from "node:path";
import { refusal } from "../../base/errors.js";
import { METADATA_PARTITION } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { realPathOf } from "../../io/files.js";
import type { PartitionReport, RewriteReport } from "../engine/operation.js";
import { emptyReport } from "../engine/rewrite.js";
import type { UndoDetails } from "../undo/plan.js";
import { contentsOf, identityOf, JOURNAL_FILE, movedFolder, PLAN_FILE, readJournal } from "./journal.js";
import { whileStopped } from "./locks.js";
import { hasSnapshot, NodeChange } from "./node-change.js";
import { readPlan } from "./plan-file.js";
import { footprintOf, requireNotStarted, requireSameDisks } from "./preconditions.js";

/** `path` is the backup of one node, or holds those of several. */
export function restoreBackupsIn(disk: Disk, path: string): string[] {
  const names = disk.stat(path)?.kind === "directory" ? disk.list(path).sort() : [];
  if (names.includes(JOURNAL_FILE)) return [resolve(path)];
  const folders = names.filter((name) => /^node-\d+$/.test(name)).map((name) => resolve(path, name));
  return folders.filter((folder) => disk.stat(join(folder, JOURNAL_FILE)));
}

export async function undoRestores(
  context: Context,
  backups: readonly string[],
  execute: boolean | undefined,
): Promise<Pick<RewriteReport<UndoDetails>, "partitions" | "obstacle">> {
  const { disk } = context;
  const changes = [...new Set(backups)].map((backup) => new NodeChange(context, readJournal(disk, backup), backup));
  return whileStopped(
    disk,
    changes.flatMap(({ paths }) => paths),
    execute,
    async (obstacle) => {
      const needed = changes.filter((change) => needsUndo(disk, change));
      if (execute) {
        for (const change of needed) change.hold();
        for (const change of needed) await change.undo();
        for (const change of needed) change.release("before");
        // A run that was killed at its very end may have left a name that is not yet durable.
        for (const path of changes.flatMap(({ paths }) => paths)) if (disk.stat(path)) disk.syncDirectory(path);
      }
      const outcomeOf = (change: NodeChange) => (!needed.includes(change) ? "unchanged" : execute ? "done" : "planned");
      return {
        partitions: changes.map((change) => reportOf(disk, change, outcomeOf(change))),
        obstacle: obstacle?.toJSON(),
      };
    },
  );
}

function needsUndo(disk: Disk, change: NodeChange): boolean {
  const { journal, backup, paths, isCleared } = change;
  const holders = paths.flatMap((path) => identityOf(disk, path)?.unfinishedRestore ?? []);
  const other = holders.find((holder) => realPathOf(disk, holder) !== realPathOf(disk, backup));
  if (other !== undefined) {
    const problem = `node ${journal.nodeId} is in the middle of the restore that has this backup`;
    throw refusal({ code: "other-plan", file: other, problem, remedy: "undo that one first" });
  }
  if (holders.length === 0 && !isCleared) return false;
  requireSameDisks(disk, journal);
  if (holders.length === 0) requireUntouched(disk, change);
  else if (isCleared) requireNotStarted(disk, change);
  for (const [slot, { path, moved }] of journal.directories.entries()) {
    for (const name of moved) {
      const file = join(movedFolder(backup, slot), name);
      if (disk.stat(file) || (!isCleared && disk.stat(join(path, name)))) continue;
      throw refusal({
        code: "backup-damaged",
        file,
        problem: "the backup has lost this",
        remedy: "put it back from a copy of the backup",
      });
    }
  }
  return true;
}

/** A start that failed before it wrote any metadata record has not touched the partitions either. */
function requireUntouched(disk: Disk, { journal, backup }: NodeChange): void {
  const folder = join(journal.metadataDirectory, METADATA_PARTITION);
  const isUntouched =
    hasSnapshot(disk, journal.metadataDirectory, readPlan(disk, join(backup, PLAN_FILE))) &&
    footprintOf(disk, folder).bytes === 0 &&
    journal.directories.every(
      ({ path, files, renamed }) =>
        renamed.every(({ to }) => disk.stat(join(path, to))) &&
        files.every(({ folder, name, after }) => contentsOf(disk, join(path, folder ?? "", name)) === after),
    );
  if (isUntouched) return;
  throw refusal({
    code: "moved-on",
    file: folder,
    problem: `node ${journal.nodeId} has run, or was changed, since it was restored`,
    remedy: "undoing now could lose newer records; the folders in the backup can still be read and copied",
  });
}

function reportOf(
  disk: Disk,
  { journal, backup }: NodeChange,
  outcome: PartitionReport<UndoDetails>["outcome"],
): PartitionReport<UndoDetails> {
  const { directories, nodeId, metadataDirectory } = journal;
  const files = directories.flatMap(({ files, identity }) => [identity, ...files]);
  const folderCount = directories.reduce((sum, { moved, renamed }) => sum + moved.length + renamed.length, 0);
  const filesRestored = folderCount + files.filter(({ before }) => before).length;
  const present = join(metadataDirectory, METADATA_PARTITION);
  const before = outcome === "done" ? { segments: 1, bytes: 0 } : footprintOf(disk, present);
  const kept = join(
    movedFolder(
      backup,
      directories.findIndex(({ path }) => path === metadataDirectory),
    ),
    METADATA_PARTITION,
  );
  return {
    ...emptyReport({ directory: present }),
    outcome,
    before,
    after: footprintOf(disk, outcome === "planned" ? kept : present),
    details:
      outcome === "unchanged"
        ? { filesRestored: 0, filesRemoved: 0 }
        : { filesRestored, filesRemoved: 2 + files.filter(({ before }) => !before).length },
    warnings:
      outcome === "unchanged"
        ? []
        : [
            `Node ${nodeId} is reverted to its state before the restore, in which it is not safe to start. Undo every node of the cluster, or none.`,
          ],
  };
}
