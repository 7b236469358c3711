/**
 * Changes one node, or changes it back. Every step can be done twice.
 *
 *   1. The backup gets the plan and the journal. A stop here has changed nothing.
 *   2. `hold`: each `meta.properties` names a wrong node, so Kafka refuses to start. It also names the backup, by which
 *      the next run finds the journal.
 *   3. The old metadata log, and folders that are in the way, move to the backup. Then `cleared` is written.
 *   4. Folders are renamed, small files are replaced, and the snapshot is written.
 *   5. `release`: each `meta.properties` is put right.
 *
 * Undoing holds the node, reverts 4 and then 3, and releases it. `cleared` tells whose a folder is whose name both use.
 */

import { dirname, join } from "node:path";
import { NO_BYTES } from "../../base/bytes.js";
import { refusal } from "../../base/errors.js";
import { formatBytes } from "../../base/human.js";
import { encodeIdentity } from "../../cluster/identity.js";
import { kraftSnapshotName, METADATA_PARTITION, offsetFileName } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import { type Disk, hasErrorCode, type Ownership } from "../../io/disk.js";
import { ensureDirectory, ownershipIn, realPathOf, replaceFile, unlinkIfPresent } from "../../io/files.js";
import { existingAncestor, requireAside } from "../engine/aside.js";
import { stagingName } from "../engine/output-directory.js";
import { copyTree, moveOut, removeTree } from "../set-aside/move.js";
import {
  CLEARED_FILE,
  contentsOf,
  type DirectoryChanges,
  encodeJournal,
  type FileChange,
  JOURNAL_FILE,
  type Journal,
  movedFolder,
  PLAN_FILE,
  readJournal,
} from "./journal.js";
import { encodePlan, type RestorePlan } from "./plan-file.js";

const snapshotName = ({ snapshot: { endOffset, epoch } }: RestorePlan): string => kraftSnapshotName(endOffset, epoch);

export const hasSnapshot = (disk: Disk, directory: string, plan: RestorePlan): boolean =>
  contentsOf(disk, join(directory, METADATA_PARTITION, snapshotName(plan))) === plan.snapshot.bytes;

export class NodeChange {
  private readonly disk: Disk;

  constructor(
    private readonly context: Context,
    readonly journal: Journal,
    readonly backup: string,
  ) {
    this.disk = context.disk;
  }

  get paths(): string[] {
    return this.journal.directories.map(({ path }) => path);
  }

  get isCleared(): boolean {
    return this.disk.stat(join(this.backup, CLEARED_FILE)) !== undefined;
  }

  /** Those of a new directory. */
  private get ownership(): Ownership {
    const existing = this.paths.find((path) => this.disk.stat(path)) ?? this.backup;
    const { uid, gid, mode } = this.disk.stat(existing) ?? ownershipIn(this.disk, existing);
    return { uid, gid, mode: (mode & 0o777) | 0o700 };
  }

  /** Only reads. It throws what would stop `begin`, as far as that can be seen. */
  checkBackup(): void {
    const { disk, backup, journal } = this;
    for (const path of this.paths.filter((one) => disk.stat(one)))
      requireAside(disk, "`backup`", backup, { kind: "log-directory", path });
    const names = disk.stat(backup) ? disk.list(backup) : [];
    // A copy of the node fits the same plan, and `begin` would empty the backup of the original.
    const placesOf = ({ directories }: Journal) => directories.map(({ path }) => realPathOf(disk, path)).join("\0");
    const earlier = names.includes(JOURNAL_FILE) ? readJournal(disk, backup) : undefined;
    const isOurs = earlier
      ? earlier.planId === journal.planId && placesOf(earlier) === placesOf(journal)
      : names.every((name) => name.startsWith(PLAN_FILE) || name.startsWith(JOURNAL_FILE));
    if (!isOurs)
      throw refusal({
        code: "not-empty",
        file: backup,
        problem: "this holds another backup",
        remedy: "choose another `backup`",
      });

    const place = existingAncestor(disk, backup);
    const sizeOf = (path: string): number =>
      disk.stat(path)?.kind === "directory"
        ? disk.list(path).reduce((sum, name) => sum + sizeOf(join(path, name)), 0)
        : (disk.stat(path)?.size ?? 0);
    const copied = journal.directories.filter(({ path }) => disk.stat(path)?.device !== disk.stat(place)?.device);
    const bytes = copied
      .flatMap(({ path, moved }) => moved.map((name) => sizeOf(join(path, name))))
      .reduce((a, b) => a + b, 0);
    if (bytes > disk.freeBytes(place))
      throw refusal({
        code: "no-space",
        file: place,
        problem: `the backup needs ${formatBytes(bytes)}, and less is free`,
        remedy: "name another place with `backup`",
      });
  }

  begin(plan: RestorePlan): void {
    const { disk, backup, ownership } = this;
    ensureDirectory(disk, backup, ownership);
    // The node is as the plan found it, so whatever an earlier run of this plan moved here is back in its place.
    unlinkIfPresent(disk, join(backup, CLEARED_FILE));
    for (const slot of this.paths.keys()) removeTree(disk, movedFolder(backup, slot));
    const secret = { ...ownership, mode: 0o600 };
    replaceFile(disk, join(backup, PLAN_FILE), encodePlan(plan), secret);
    replaceFile(disk, join(backup, JOURNAL_FILE), encodeJournal(this.journal), secret);
  }

  hold(): void {
    const { nodeId, clusterId } = this.journal;
    // A directory that is yet to be made comes last, since the next run finds the journal through the others.
    for (const directory of this.journal.directories.toSorted(
      (a, b) => Number(!a.identity.before) - Number(!b.identity.before),
    )) {
      if (!this.disk.stat(directory.path)) ensureDirectory(this.disk, directory.path, this.ownership);
      const held = encodeIdentity({ nodeId, clusterId, directoryId: directory.id, unfinishedRestore: this.backup });
      this.write(directory, { ...directory.identity, after: held.toString("base64") }, "after");
    }
  }

  async restore(plan: RestorePlan): Promise<void> {
    const { context, disk, backup, journal, ownership } = this;
    if (!this.isCleared) {
      for (const [slot, { path, moved }] of journal.directories.entries())
        for (const name of moved) await moveOut(context, join(path, name), join(movedFolder(backup, slot), name), path);
    }
    replaceFile(disk, join(backup, CLEARED_FILE), NO_BYTES, ownershipIn(disk, backup));
    for (const directory of journal.directories) {
      for (const { from, to } of directory.renamed) this.rename(directory, from, to);
      disk.syncDirectory(directory.path);
      for (const file of context.across("writing", directory.files)) {
        this.write(directory, file, "after");
        await context.pace(0);
      }
    }
    const folder = join(journal.metadataDirectory, METADATA_PARTITION);
    removeTree(disk, folder);
    ensureDirectory(disk, folder, ownership);
    const attributes = ownershipIn(disk, folder);
    replaceFile(disk, join(folder, snapshotName(plan)), Buffer.from(plan.snapshot.bytes, "base64"), attributes);
    replaceFile(disk, join(folder, offsetFileName(plan.snapshot.endOffset, "log")), NO_BYTES, attributes);
  }

  async undo(): Promise<void> {
    const { context, disk, backup, journal } = this;
    if (this.isCleared) {
      removeTree(disk, join(journal.metadataDirectory, METADATA_PARTITION));
      for (const directory of journal.directories) {
        for (const file of directory.files) {
          if (disk.stat(join(directory.path, file.folder ?? ""))) this.write(directory, file, "before");
          await context.pace(0);
        }
        for (const { from, to } of directory.renamed) this.rename(directory, to, from);
        disk.syncDirectory(directory.path);
      }
      disk.unlink(join(backup, CLEARED_FILE));
    }
    disk.syncDirectory(backup);
    for (const [slot, { path, moved }] of journal.directories.entries()) {
      for (const name of moved) {
        const partial = join(path, stagingName(name));
        removeTree(disk, partial);
        if (disk.stat(join(path, name))) continue;
        await copyTree(context, join(movedFolder(backup, slot), name), partial, { mayLink: true });
        disk.rename(partial, join(path, name));
      }
      disk.syncDirectory(path);
    }
  }

  release(side: "before" | "after"): void {
    // As in `hold`, a directory that had no identity is never the only one held.
    for (const directory of this.journal.directories.toSorted(
      (a, b) => Number(!b.identity.before) - Number(!a.identity.before),
    ))
      this.write(directory, directory.identity, side);
  }

  private rename({ path }: DirectoryChanges, from: string, to: string): void {
    if (!this.disk.stat(join(path, to))) this.disk.rename(join(path, from), join(path, to));
  }

  private write(
    { path }: DirectoryChanges,
    { folder, name, before, after }: FileChange,
    side: "before" | "after",
  ): void {
    const { disk } = this;
    const file = join(path, folder ?? "", name);
    const bytes = side === "before" ? (before?.bytes ?? null) : after;
    if (bytes === null) {
      for (const one of [`${file}.tmp`, file]) unlinkIfPresent(disk, one);
      disk.syncDirectory(dirname(file));
      return;
    }
    const attributes = before ?? ownershipIn(disk, dirname(file));
    replaceFile(
      disk,
      file,
      Buffer.from(bytes, "base64"),
      bytes === before?.bytes ? before : { ...attributes, mtimeMicros: undefined },
    );
  }
}

export function asksForBackup(error: unknown, backup: string): unknown {
  if (!hasErrorCode(error, "permission-denied", "read-only", "no-space")) return error;
  return refusal({
    code: "needs-backup",
    file: backup,
    problem: `the backup cannot be kept beside the log directory (${error.problem})`,
    remedy: "name a place with `backup`",
  });
}
