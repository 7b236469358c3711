/** Moves a file or a folder out of a log directory, so that after a stop anywhere it is whole in one of the two places. */

import { basename, dirname, join } from "node:path";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { diskError } from "../../io/disk.js";
import { copyToNewFile, ensureDirectory, ownershipIn } from "../../io/files.js";
import { checksumsOf } from "../engine/backup/checksums.js";
import { startsWith } from "../engine/backup/unchanged.js";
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
      await copyTree(context, from, partial, { mayLink: true });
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

/** A true result lets the source be removed, so it compares contents: neither damage nor a repair changes a file's size or time. */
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

/** A rename from one directory to another can be half lost in a power cut, so on one disk the files are linked or copied. */
export async function copyTree(
  context: Context,
  source: string,
  copy: string,
  { mayLink }: { mayLink: boolean },
): Promise<void> {
  const { disk } = context;
  const info = disk.stat(source);
  if (!info || info.kind === "other") throw diskError("EINVAL", "copy", source);
  if (info.kind === "file") {
    const isLinked = mayLink && info.device === disk.stat(dirname(copy))?.device;
    if (isLinked) disk.link(disk.realPath(source), copy);
    else await copyWhole(context, source, copy);
    return context.pace(0, isLinked ? 0 : 2 * info.size);
  }
  disk.makeDirectory(copy, { ...info, mode: info.mode | 0o700 });
  for (const name of disk.list(source)) await copyTree(context, join(source, name), join(copy, name), { mayLink });
  disk.syncDirectory(copy);
}

/** A broker loads even a folder that it is about to delete, so a file gets its name only once it is whole and read back. */
async function copyWhole(context: Context, source: string, copy: string): Promise<void> {
  const partial = `${copy}.partial`;
  copyToNewFile(context.disk, source, partial);
  if (!(await startsWith(context, partial, source))) throw diskError("EIO", "read back what was copied", copy);
  context.disk.rename(partial, copy);
}

export const isLink = (disk: Disk, path: string): boolean =>
  disk.realPath(path) !== join(disk.realPath(dirname(path)), basename(path));

/** A symbolic link is removed, and what it points to stays. */
export function removeTree(disk: Disk, path: string): void {
  const info = disk.stat(path);
  if (!info) return;
  if (info.kind === "directory" && !isLink(disk, path)) {
    for (const name of disk.list(path)) removeTree(disk, join(path, name));
    disk.removeDirectory(path);
  } else {
    disk.unlink(path);
  }
}
