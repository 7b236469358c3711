import { join } from "node:path";
import { type KsegError, refusal } from "../../base/errors.js";
import { META_PROPERTIES_FILE, METADATA_PARTITION } from "../../codec/files/names.js";
import type { Disk } from "../../io/disk.js";
import { DirectoryLock } from "../../io/lock.js";
import { requireOwnerOf } from "../engine/in-place.js";

/** Runs `work` with the directories locked. A plan takes no lock, and is told what would refuse it. */
export async function whileStopped<T>(
  disk: Disk,
  paths: readonly string[],
  execute: boolean | undefined,
  work: (obstacle: KsegError | undefined) => Promise<T>,
): Promise<T> {
  const present = [...new Set(paths.filter((path) => disk.stat(path)).map((path) => disk.realPath(path)))];
  const locks = present.map((path) => new DirectoryLock(disk, path));
  const obstacle = locks.map((lock) => lock.foreseenRefusal()).find(Boolean) ?? metadataWriterOf(disk, present);
  if (!execute) return work(obstacle);
  if (obstacle) throw obstacle;
  for (const file of present.map((path) => join(path, META_PROPERTIES_FILE)))
    requireOwnerOf(disk, file, disk.stat(file));
  try {
    for (const lock of locks) lock.takeExclusive();
    return await work(undefined);
  } finally {
    for (const lock of locks) lock.release();
  }
}

/** A controller takes no lock that covers its metadata log. */
function metadataWriterOf(disk: Disk, directories: readonly string[]): KsegError | undefined {
  const writers = disk.segmentWriters?.();
  for (const file of directories.map((path) => join(path, METADATA_PARTITION))) {
    const pid = disk.stat(file) && writers?.get(disk.realPath(file));
    if (pid) return refusal({ code: "locked", file, problem: `process ${pid} has it open`, remedy: "stop the node" });
  }
  return undefined;
}
