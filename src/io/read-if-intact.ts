import { KsegError } from "../base/errors.js";
import type { Disk } from "./disk.js";
import { decodeFile } from "./files.js";

/** For files that only add knowledge: without them less is known, and so less is done. */
export function readIfIntact<T>(disk: Disk, path: string, decode: (bytes: Buffer) => T): T | undefined {
  try {
    return disk.stat(path)?.kind === "file" ? decodeFile(disk, path, decode) : undefined;
  } catch (error) {
    if (error instanceof KsegError) return undefined;
    throw error;
  }
}
