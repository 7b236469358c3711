import { basename, dirname, join, resolve } from "node:path";
import { MiB, rangeOf } from "../base/bytes.js";
import { KsegError, locate, MalformedError } from "../base/errors.js";
import { type FileKind, fileKindOf } from "../codec/files/names.js";
import { type Disk, diskError, hasErrorCode, type Ownership, type ReadableFile, type WritableFile } from "./disk.js";

/** Each is far above what a broker writes, and low enough for the decoded file to fit in memory. */
const MAX_BYTES: Partial<Record<FileKind, number>> = {
  index: 512 * MiB,
  timeindex: 512 * MiB,
  snapshot: 256 * MiB,
  txnindex: 64 * MiB,
  "offset-checkpoint": 32 * MiB,
  "leader-epochs": 16 * MiB,
  "partition-metadata": MiB,
  properties: MiB,
  json: MiB,
};
const MAX_OTHER_BYTES = 64 * MiB;

export function using<File extends { close(): void }, T>(file: File, use: (file: File) => T): T {
  try {
    return use(file);
  } finally {
    file.close();
  }
}

/** Reads less than `length` only at the end of the file. */
export function readFully(
  file: ReadableFile,
  target: Uint8Array,
  start: number,
  length: number,
  position: number,
): number {
  let done = 0;
  while (done < length) {
    const count = file.read(target, start + done, length - done, position + done);
    if (count === 0) break;
    done += count;
  }
  return done;
}

export function readFile(
  disk: Disk,
  path: string,
  limit = MAX_BYTES[fileKindOf(basename(path)) ?? "log"] ?? MAX_OTHER_BYTES,
): Buffer {
  return using(disk.open(path), (file) => {
    const size = file.size();
    if (size > limit) {
      const problem = `${size} bytes are too many for a file of this kind (the limit is ${limit})`;
      throw new MalformedError(problem, { file: path, remedy: "check that the file has the right name" });
    }
    const bytes = Buffer.allocUnsafeSlow(size);
    return bytes.subarray(0, readFully(file, bytes, 0, size, 0));
  });
}

/** Reads and decodes a file, naming it in any error. */
export function decodeFile<T>(disk: Disk, path: string, decode: (bytes: Buffer) => T): T {
  try {
    return decode(readFile(disk, path));
  } catch (error) {
    throw locate(error, path);
  }
}

export function writeFully(file: WritableFile, path: string, bytes: Uint8Array, position: number): void {
  for (let done = 0; done < bytes.length; ) {
    const count = file.write(rangeOf(bytes, done, bytes.length), position + done);
    if (count === 0) throw diskError("ENOSPC", "write", path);
    done += count;
  }
}

/** What a new file takes over from the one that it stands for. */
export interface FileAttributes extends Ownership {
  readonly mtimeMicros?: number;
}

export function finishFile(file: WritableFile, { mtimeMicros }: FileAttributes): void {
  if (mtimeMicros !== undefined) file.setMtime(mtimeMicros);
  file.sync();
}

/** Creates a file, syncs it and reads it back. Its name is not yet durable. */
function writeNewFile(disk: Disk, path: string, bytes: Uint8Array, attributes: FileAttributes): void {
  using(disk.create(path, attributes), (file) => {
    writeFully(file, path, bytes, 0);
    finishFile(file, attributes);
  });
  requireContents(disk, path, bytes);
}

export function requireContents(disk: Disk, path: string, bytes: Uint8Array): void {
  if (bytes.length > 0 && !readFile(disk, path, Number.POSITIVE_INFINITY).equals(bytes))
    throw diskError("EIO", "read back what was written", path);
}

/** Copies a file with its owner, mode and mtime, and syncs it. Its name is not yet durable. */
export function copyToNewFile(disk: Disk, source: string, path: string): void {
  const info = disk.stat(source);
  if (!info) throw diskError("ENOENT", "copy", source);
  // The copy needs to be writable, and takes the source's mode with its contents.
  using(disk.create(path, { ...info, mode: info.mode | 0o200 }), (file) => {
    file.copyFrom(source);
    finishFile(file, info);
  });
  if (disk.stat(path)?.size !== info.size) throw diskError("EIO", "read back what was copied", path);
}

export function unlinkIfPresent(disk: Disk, path: string): void {
  if (disk.stat(path)) disk.unlink(path);
}

/** For a new file that stands for no other: the directory's owner, and its mode without the execute bits. */
export function ownershipIn(disk: Disk, directory: string): Ownership {
  const info = disk.stat(directory);
  if (!info) throw diskError("ENOENT", "examine", directory);
  return { uid: info.uid, gid: info.gid, mode: (info.mode & 0o666) | 0o600 };
}

/** Replaces or creates a file atomically and durably, by way of a `.tmp` as the broker does for its checkpoints. */
export function replaceFile(
  disk: Disk,
  path: string,
  bytes: Uint8Array,
  attributes: FileAttributes,
  temporary = `${path}.tmp`,
): void {
  unlinkIfPresent(disk, temporary);
  try {
    writeNewFile(disk, temporary, bytes, attributes);
  } catch (error) {
    tidyUp(() => unlinkIfPresent(disk, temporary));
    throw error;
  }
  disk.rename(temporary, path);
  disk.syncDirectory(dirname(path));
}

/** Runs a clean-up on the way out of a failure. If the disk fails it too, the first failure is the one to report. */
export function tidyUp(cleanUp: () => void): void {
  try {
    cleanUp();
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
  }
}

/** Creates a directory and any missing parents, durably. The deepest one that exists may be a killed run's, not yet synced. */
export function ensureDirectory(disk: Disk, path: string, ownership: Ownership): void {
  const parent = dirname(resolve(path));
  const existing = disk.stat(path);
  if (!existing) {
    ensureDirectory(disk, parent, ownership);
    disk.makeDirectory(path, ownership);
  }
  // Neither a mount point nor a directory in someone else's was made by kseg.
  if (existing && existing.device !== disk.stat(parent)?.device) return;
  try {
    disk.syncDirectory(parent);
  } catch (error) {
    if (!existing || !hasErrorCode(error, "permission-denied")) throw error;
  }
}

/** `path` with the links resolved in as much of it as exists. */
export function realPathOf(disk: Disk, path: string): string {
  const absolute = resolve(path);
  return disk.stat(absolute) ? disk.realPath(absolute) : join(realPathOf(disk, dirname(absolute)), basename(absolute));
}

/** For files that only add knowledge: without them less is known, and so less is done. */
export function readIfIntact<T>(disk: Disk, path: string, decode: (bytes: Buffer) => T): T | undefined {
  try {
    return disk.stat(path)?.kind === "file" ? decodeFile(disk, path, decode) : undefined;
  } catch (error) {
    if (error instanceof KsegError) return undefined;
    throw error;
  }
}
