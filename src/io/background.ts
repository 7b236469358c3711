/**
 * Moves two slow jobs of the kernel to Node's thread pool, so that they overlap with the work. Neither changes what is on
 * disk after any call, and nothing depends on their success.
 */
import type * as Fs from "node:fs";
import { GiB, MiB } from "../base/bytes.js";
import { lazyModule } from "../base/lazy.js";

const fs = lazyModule<typeof Fs>("node:fs")();

const WORTHWHILE_BYTES = 8 * MiB;
const AMPLE_FREE_BYTES = 16 * GiB;
const EXT4 = 0xef53;
const XFS = 0x58465342;

let isFlushing = false;
let isReleasing = false;

/** On a network file system, an open file that is removed leaves a stray name behind. */
function openIfLocal(path: string, isWorthwhile: (system: Fs.StatsFs) => boolean): number | undefined {
  try {
    const system = fs.statfsSync(path);
    const isLocal = process.platform === "linux" && (system.type === EXT4 || system.type === XFS);
    return isLocal && isWorthwhile(system) ? fs.openSync(path, "r") : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns what to call after each write, so that the closing sync finds little left to do. The flush goes through a
 * descriptor of its own: a failure is reported once to each, and the writer's must still hear of it.
 */
export function flusherOf(path: string): (writtenBytes: number) => void {
  let unflushedBytes = 0;
  return (writtenBytes) => {
    unflushedBytes += writtenBytes;
    if (unflushedBytes < WORTHWHILE_BYTES || isFlushing) return;
    unflushedBytes = 0;
    const fd = openIfLocal(path, () => true);
    if (fd === undefined) return;
    isFlushing = true;
    fs.fdatasync(fd, () => {
      isFlushing = false;
      fs.close(fd, () => {});
    });
  };
}

/** Runs a call that takes a file's last name. Its blocks are freed a moment later, so only where space is not short. */
export function releasingLater(path: string, remove: () => void): void {
  const isWorthwhile = ({ bavail, bsize }: Fs.StatsFs) =>
    bavail * bsize >= AMPLE_FREE_BYTES && fs.lstatSync(path).size >= WORTHWHILE_BYTES;
  const fd = isReleasing || !path.endsWith(".log") ? undefined : openIfLocal(path, isWorthwhile);
  try {
    remove();
  } finally {
    if (fd !== undefined) {
      isReleasing = true;
      fs.close(fd, () => (isReleasing = false));
    }
  }
}
