/** Tells backups from other paths. Taken for a partition, a backup would be rewritten in a way that `undo` refuses. */

import { basename, join, resolve } from "node:path";
import { usageError } from "../../base/errors.js";
import { listPartitions, type PartitionSelection, selector } from "../../cluster/locate.js";
import { parsePartitionName } from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import type { PartitionLocation } from "../../log/location.js";
import { LogDirectory } from "../../log/log-directory.js";
import { MANIFEST_FILE } from "../engine/backup/manifest.js";

export interface Places {
  /** The selected folders of backups, one for each partition. */
  readonly backups: readonly PartitionLocation[];
  /** The paths that are backups or hold some, without a partition's name. Other copies may lie in them. */
  readonly roots: readonly string[];
  /** The paths that remain. */
  readonly others: readonly string[];
}

export function sortPaths(disk: Disk, paths: string | readonly string[], selection: PartitionSelection): Places {
  const isBackup = (folder: string) => disk.stat(join(folder, MANIFEST_FILE)) !== undefined;
  const found = new Map<string, PartitionLocation>();
  const roots: string[] = [];
  const others: string[] = [];
  for (const path of [paths].flat()) {
    const isFolder = disk.stat(path)?.kind === "directory" && !LogDirectory.isAt(disk, path);
    const inside = isFolder ? disk.list(path).filter((name) => name !== "lost+found") : [];
    const folders = inside.includes(MANIFEST_FILE)
      ? [path]
      : inside.sort().flatMap((name) => (isBackup(join(path, name)) ? join(path, name) : []));
    for (const directory of folders)
      found.set(disk.realPath(directory), { directory, name: parsePartitionName(basename(resolve(directory))) });
    if (folders.length > 0 && (folders[0] !== path || !parsePartitionName(basename(resolve(path))))) roots.push(path);
    if (folders.length === 0) others.push(path);
    else if (folders[0] !== path) {
      const rest = listPartitions(disk, { path }).filter(selector(selection));
      others.push(...rest.map(({ directory }) => directory).filter((directory) => !isBackup(directory)));
    }
  }
  const backups = [...found.values()].filter(selector(selection));
  if (found.size === 0 || backups.length + others.length > 0) return { backups, roots, others };
  throw usageError({
    code: "nothing-selected",
    file: [paths].flat()[0],
    problem: "no partition in this backup matches `topics` and `partitions`",
    remedy: "check the names of its folders",
  });
}
