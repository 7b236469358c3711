import { dirname, resolve, sep } from "node:path";
import { refusal } from "../../base/errors.js";
import type { Target } from "../../cluster/locate.js";
import type { Disk } from "../../io/disk.js";
import { realPathOf } from "../../io/files.js";
import { LogDirectory } from "../../log/log-directory.js";

/** The nearest directory at or above `path` that exists, which tells the file system that `path` will be on. */
export function existingAncestor(disk: Disk, path: string): string {
  const absolute = resolve(path);
  return disk.stat(absolute) ? absolute : existingAncestor(disk, dirname(absolute));
}

/** A broker takes every folder in a log directory for a partition, and does not start if the name is not that of one. */
export function requireAside(disk: Disk, flag: string, path: string, target: Target): void {
  const real = realPathOf(disk, path);
  const sources = [target.path, target.kind === "log-directory" ? undefined : target.location.logDirectory?.path];
  let container = sources
    .flatMap((source) => (source === undefined ? [] : [disk.realPath(source)]))
    .findLast((source) => (real + sep).startsWith(source + sep));
  for (let above = real; container === undefined && above !== dirname(above); above = dirname(above)) {
    if (LogDirectory.isAt(disk, dirname(above))) container = dirname(above);
  }
  if (container === undefined) return;
  throw refusal({
    code: "inside-log-directory",
    file: path,
    problem: `${flag} is inside ${container}, where a stray folder stops the broker or is loaded as a partition`,
    remedy: "choose a directory outside it",
  });
}
