/** Moves a file or a folder out of a log directory, so that after a stop anywhere it is whole in one of the two places. */

import { basename, dirname, join } from "node:path";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { diskError } from "../../io/disk.js";
import { copyToNewFile, ensureDirectory, ownershipIn } from "../../io/files.js";
import { checksumsOf } from "../engine/backup/checksums.js";
import { stagingName } from "../engine/output-directory.js";

export async function moveOut(context: Context, from: string, to: string, logDirectory: string): Promise<void> {
  const { disk } = context;
  const { uid, gid, mode } = ownershipIn(disk, logDirectory);
  ensureDirectory(disk, dirname(to), { uid, gid, mode: mode | 0o700 });
  // Half a partition must never load as a shorter log, and a broker deletes a folder of this name.
  const discarded = join(logDirectory, stagingName(basename(from)));
  const info = disk.stat(from);
  if (info) {
    if (!disk.stat(to)) {
      const partial = join(dirname(to), basename(discarded));
      removeTree(disk, partial);
      await copyTree(context, from, partial);
      disk.rename(partial, to);
    }
    disk.syncDirectory(dirname(to));
    if (info.kind === "directory") disk.rename(from, discarded);
    else disk.unlink(from);
  }
  disk.syncDirectory(dirname(from));
  removeTree(disk, discarded);
  disk.syncDirectory(logDirectory);
}

/** The source is removed on this word, so contents count: neither damage nor a repair changes a file's size or time. */
export async function isCopyOf(context: Context, source: string, copy: string): Promise<boolean> {
  const { disk } = context;
  const [ours, theirs] = [disk.stat(source), disk.stat(copy)];
  if (!ours || ours.kind !== theirs?.kind || disk.realPath(source) === disk.realPath(copy)) return false;
  if (ours.kind === "directory") {
    for (const name of disk.list(source))
      if (!(await isCopyOf(context, join(source, name), join(copy, name)))) return false;
    return true;
  }
  if (ours.kind !== "file" || ours.size !== theirs.size || ours.mtimeMicros !== theirs.mtimeMicros) return false;
  return String(await checksumsOf(context, source)) === String(await checksumsOf(context, copy));
}

/** A rename from one directory to another can be half lost in a power cut, so on one disk the files are linked. */
async function copyTree(context: Context, source: string, copy: string): Promise<void> {
  const { disk } = context;
  const info = disk.stat(source);
  if (!info || info.kind === "other") throw diskError("EINVAL", "copy", source);
  if (info.kind === "file") {
    const isLinked = info.device === disk.stat(dirname(copy))?.device;
    if (isLinked) disk.link(disk.realPath(source), copy);
    else copyToNewFile(disk, source, copy);
    return context.pace(0, isLinked ? 0 : 2 * info.size);
  }
  disk.makeDirectory(copy, { ...info, mode: info.mode | 0o700 });
  for (const name of disk.list(source)) await copyTree(context, join(source, name), join(copy, name));
  disk.syncDirectory(copy);
}

/** A symbolic link is removed, and what it points to stays. */
function removeTree(disk: Disk, path: string): void {
  const info = disk.stat(path);
  if (!info) return;
  const isLink = disk.realPath(path) !== join(disk.realPath(dirname(path)), basename(path));
  if (info.kind === "directory" && !isLink) {
    for (const name of disk.list(path)) removeTree(disk, join(path, name));
    disk.removeDirectory(path);
  } else {
    disk.unlink(path);
  }
}
