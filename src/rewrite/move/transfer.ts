/**
 * Takes one partition from one log directory to another. The copy is made under a `-delete` name, and the original leaves
 * under one. No call changes two disks at once, so between those two renames a broker has to choose a copy. From Kafka 3.8 it
 * does: a `-future` folder on the disk that the controller has the partition on replaces any other copy. So the copy on that
 * disk has that name meanwhile. Other brokers would start the partition empty, so for them both copies are live for a moment,
 * which they refuse to start on.
 */

import { createHash } from "node:crypto";
import { dirname, join } from "node:path";
import { invariant } from "../../base/errors.js";
import type { PartitionName } from "../../codec/files/names.js";
import { CHECKPOINT_KINDS, CLEAN_SHUTDOWN_FILE, parsePartitionName, partitionKey } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { tidyUp, unlinkIfPresent } from "../../io/files.js";
import type { LogDirectory } from "../../log/log-directory.js";
import { startsWith } from "../engine/backup/unchanged.js";
import { stagingName } from "../engine/output-directory.js";
import { copyTree, isLink, removeTree } from "../set-aside/move.js";

const futureName = (label: string): string =>
  `${label}.${createHash("sha256").update(label).digest("hex").slice(0, 32)}-future`;

/** Whether this folder belongs to a move that a broker began. */
export function isBrokersFuture(entry: string): boolean {
  const name = parsePartitionName(entry);
  return name?.state === "future" && entry !== futureName(partitionKey(name));
}

/** The names that a partition can have in one log directory during a move. */
export function namesIn({ path }: LogDirectory, label: string): Record<"live" | "future" | "discarded", string> {
  return { live: join(path, label), future: join(path, futureName(label)), discarded: join(path, stagingName(label)) };
}

/** The partition's whole copy in a log directory, if it has one. */
export function findCopyIn(disk: Disk, logDirectory: LogDirectory, label: string): string | undefined {
  const { live, future } = namesIn(logDirectory, label);
  return [live, future].find((path) => disk.stat(path));
}

export interface Transfer {
  readonly name: PartitionName;
  readonly from: LogDirectory;
  readonly to: LogDirectory;
}

/**
 * Goes on from wherever an earlier run, in either direction, was stopped. The transfers are between the same two directories,
 * and share the writes of their checkpoints. `assignedOf` says where a `-future` copy would win.
 */
export async function transferAll(
  context: Context,
  transfers: readonly Transfer[],
  assignedOf: (name: PartitionName) => LogDirectory | undefined,
): Promise<void> {
  const { disk } = context;
  const [{ from, to }] = transfers;
  invariant(from !== to, "a partition would be removed as its own copy");
  invariant(
    transfers.every((one) => one.from === from && one.to === to),
    "all go the same way",
  );
  const all = transfers.map(({ name }): Passage => {
    const label = partitionKey(name);
    const [source, copy] = [findCopyIn(disk, from, label), findCopyIn(disk, to, label)];
    return { name, label, old: namesIn(from, label), fresh: namesIn(to, label), source, copy };
  });
  const leaving = all.filter(({ source }) => source);
  await stageCopies(context, leaving);
  if (leaving.length > 0) {
    // Lines for a partition that is not there yet are harmless. The reverse would serve records below the log start.
    for (const kind of CHECKPOINT_KINDS) {
      const changes = leaving.flatMap(({ name, label, copy, fresh }) => {
        const offset = from.checkpoint(kind).get(label)?.offset;
        // Of two copies that someone else made, either may be the one with the lines, or the one that deleted more.
        const floor = kind === "logStart" ? (to.checkpoint(kind).get(label)?.offset ?? 0) : 0;
        return copy === fresh.discarded || (offset !== undefined && offset >= floor) ? [{ name, offset }] : [];
      });
      to.setCheckpoints(kind, changes);
    }
    if (!from.wasShutDownCleanly) unlinkIfPresent(disk, join(to.path, CLEAN_SHUTDOWN_FILE));
    disk.syncDirectory(to.path);
  }
  for (const passage of all) {
    const assigned = assignedOf(passage.name);
    changeOver(disk, passage, assigned === from ? "old" : assigned === to ? "fresh" : undefined);
  }

  // The files are removed first, since a full disk has no room for a new checkpoint. The folder stays to show that lines are left.
  const gone = all.filter(({ old }) => disk.stat(old.discarded));
  if (gone.length === 0) return;
  for (const { old } of gone)
    for (const entry of disk.list(old.discarded)) removeTree(disk, join(old.discarded, entry));
  const removals = gone.map(({ name }) => ({ name, offset: undefined }));
  for (const kind of CHECKPOINT_KINDS) from.setCheckpoints(kind, removals);
  for (const { old } of gone) disk.removeDirectory(old.discarded);
  disk.syncDirectory(from.path);
}

/** One partition's names in the two directories, and which of them hold it. */
interface Passage {
  readonly name: PartitionName;
  readonly label: string;
  readonly old: ReturnType<typeof namesIn>;
  readonly fresh: ReturnType<typeof namesIn>;
  readonly source: string | undefined;
  copy: string | undefined;
}

function changeOver(disk: Disk, { old, fresh, source, copy }: Passage, assigned: "old" | "fresh" | undefined): void {
  const rename = (path: string, newPath: string) => {
    if (path !== newPath) disk.rename(path, newPath);
    disk.syncDirectory(dirname(newPath));
    return newPath;
  };
  if (source && copy) {
    if (copy === fresh.discarded && assigned === "old") source = rename(source, old.future);
    const waits = copy === fresh.future || (copy === fresh.discarded && assigned === "fresh" && source === old.live);
    copy = rename(copy, waits ? fresh.future : fresh.live);
    rename(source, old.discarded);
  }
  if (copy) rename(copy, fresh.live);
}

/** For those that have no copy yet. After a failure, none of the new ones is left. */
async function stageCopies(context: Context, passages: readonly Passage[]): Promise<void> {
  const { disk } = context;
  try {
    for (const passage of passages) {
      const { source, old, fresh } = passage;
      removeTree(disk, old.discarded);
      if (!source || passage.copy) continue;
      passage.copy = fresh.discarded;
      removeTree(disk, passage.copy);
      await copyTree(context, source, passage.copy, { mayLink: false });
    }
  } catch (error) {
    for (const { copy, fresh } of passages) if (copy === fresh.discarded) tidyUp(() => removeTree(disk, copy));
    throw error;
  }
}

/** What in `copy` may only be `source` under another name: a link, or the same folder through a second mount. */
export function findAlias(disk: Disk, source: string, copy: string): string | undefined {
  const [ours, theirs] = [disk.stat(source), disk.stat(copy)];
  if (!theirs || isLink(disk, copy)) return copy;
  if (theirs.kind !== "directory") return undefined;
  if (theirs.inode && theirs.inode === ours?.inode && theirs.device === ours.device) return copy;
  return disk
    .list(copy)
    .map((entry) => findAlias(disk, join(source, entry), join(copy, entry)))
    .find(Boolean);
}

/** Whether `copy` has every file of `source`, byte for byte. */
export async function holdsAllOf(context: Context, source: string, copy: string): Promise<boolean> {
  const { disk } = context;
  const [ours, theirs] = [disk.stat(source), disk.stat(copy)];
  if (ours?.kind !== "directory" || theirs?.kind !== "directory")
    return ours?.kind === theirs?.kind && ours?.size === theirs?.size && startsWith(context, copy, source);
  for (const entry of disk.list(source))
    if (!(await holdsAllOf(context, join(source, entry), join(copy, entry)))) return false;
  return true;
}

/** Of all the files in a folder; 0 if there is none. */
export function bytesIn(disk: Disk, path: string | undefined): number {
  const info = path === undefined ? undefined : disk.stat(path);
  if (path === undefined || info?.kind !== "directory") return info?.size ?? 0;
  return disk.list(path).reduce((sum, entry) => sum + bytesIn(disk, join(path, entry)), 0);
}
