import { tmpdir } from "node:os";
import { usageError } from "../base/errors.js";
import type { Context } from "../io/context.js";
import { realPathOf } from "../io/files.js";
import { requireOutsideData } from "../log/log-directory.js";

/** Where keys beyond the memory go. It is never among Kafka's files, even if the system's temporary directory is. */
export function scratchDirectory({ disk, keyMemory }: Context): string {
  const path = keyMemory.scratch ?? tmpdir();
  const real = realPathOf(disk, path);
  requireOutsideData(disk, "`scratch`", path, real);
  if (disk.stat(real)?.kind === "directory") return path;
  throw usageError({
    code: "invalid-value",
    file: path,
    problem: "`scratch` is not a directory",
    remedy: "create it first",
  });
}
