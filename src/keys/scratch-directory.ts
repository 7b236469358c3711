import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { refusal, usageError } from "../base/errors.js";
import { parseOffsetFileName } from "../codec/files/names.js";
import type { Context } from "../io/context.js";
import { realPathOf } from "../io/files.js";
import { LogDirectory } from "../log/log-directory.js";

/** Where keys beyond the memory go. It is never among Kafka's files, even if the system's temporary directory is. */
export function scratchDirectory({ disk, keyMemory }: Context): string {
  const path = keyMemory.scratch ?? tmpdir();
  const real = realPathOf(disk, path);
  const exists = disk.stat(real)?.kind === "directory";
  let container = exists && disk.list(real).some((name) => parseOffsetFileName(name)) ? real : undefined;
  for (let above = real; above !== dirname(above); above = dirname(above)) {
    if (LogDirectory.isAt(disk, above)) container = above;
  }
  if (container !== undefined) {
    throw refusal({
      code: "inside-log-directory",
      file: path,
      problem: `\`scratch\` is inside ${container}, which holds Kafka's data`,
      remedy: "choose a directory outside it",
    });
  }
  if (exists) return path;
  throw usageError({
    code: "invalid-value",
    file: path,
    problem: "`scratch` is not a directory",
    remedy: "create it first",
  });
}
