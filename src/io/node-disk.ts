import type * as Fs from "node:fs";
import { GiB, KiB, MiB } from "../base/bytes.js";
import { messageOf, refusal } from "../base/errors.js";
import { lazyModule } from "../base/lazy.js";
import { type Disk, diskError, type Ownership, type WritableFile } from "./disk.js";
import { loadTryLock } from "./file-lock.js";

// As an ES module, node:fs also loads its streams and promises, which costs milliseconds.
const fs = lazyModule<typeof Fs>("node:fs")();
const processes = lazyModule<typeof import("node:child_process")>("node:child_process");

const errnoOf = (error: unknown): string | undefined => {
  const { code, syscall } = error as NodeJS.ErrnoException;
  return syscall === undefined ? undefined : code;
};

function attempt<T>(action: string, path: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    const errno = errnoOf(error);
    throw errno === undefined ? error : diskError(errno, action, path);
  }
}

/**
 * Of the calls whose outcome matters, only these go to Node's thread pool. One that takes a path might run there while
 * `asOwner` has given up root's rights.
 */
async function syncAndClose(fd: number, path: string): Promise<void> {
  const failure = await new Promise<Error | null>((resolve) => fs.fsync(fd, resolve));
  attempt("close", path, () => fs.closeSync(fd));
  if (failure) throw diskError(errnoOf(failure) ?? "EIO", "sync", path);
}

const FUSE_TYPE = 0x65735546;
const fragmentSizes = new Map<number, number>();

/**
 * The unit of `statfs`'s counts, which Node leaves out. Its `bsize` is the preferred transfer size, and on virtiofs 256
 * times as much. So where that is not the usual 4 KiB, the unit is worked out from the total that `df` gives.
 */
function fragmentSizeOf(directory: string, { type, bsize, blocks }: Fs.StatsFs): number {
  if (bsize === 4 * KiB) return bsize;
  const { dev } = fs.statSync(directory);
  if (!fragmentSizes.has(dev)) {
    const options = { encoding: "utf8", env: { PATH: `/bin:/usr/bin:${process.env.PATH ?? ""}` } } as const;
    const { stdout } = processes().spawnSync("df", ["-Pk", "--", directory], options);
    const totalKiB = Number(/ (\d+) +\d+ +\d+ +\d+% /.exec(stdout ?? "")?.[1]);
    if (!totalKiB && type === FUSE_TYPE) {
      const problem = "the free space of this file system is known only to `df`, which gave no answer";
      throw refusal({ code: "io-error", file: directory, problem, remedy: "install `df`, from coreutils or BusyBox" });
    }
    fragmentSizes.set(dev, totalKiB ? 2 ** Math.round(Math.log2((totalKiB * KiB) / blocks)) : bsize);
  }
  return fragmentSizes.get(dev) ?? bsize;
}

/** `call`'s result, or undefined if it fails in one of the given ways. */
function tolerate<T>(errnos: string[], call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (errnos.includes(errnoOf(error) ?? "")) return undefined;
    throw error;
  }
}

/**
 * One root-owned file stops a broker, and a kill could fall between creating a file and giving it away. So root creates it
 * as its owner. Where that owner cannot reach the directory, no broker can either, and root creates it as itself.
 */
function asOwner<T>({ uid, gid }: Ownership, create: () => T): T {
  if (process.geteuid?.() !== 0 || uid === 0) return create();
  const ownGid = process.getegid?.() ?? 0;
  let switched = false;
  try {
    process.setegid?.(gid);
    process.seteuid?.(uid);
    switched = true;
    return create();
  } catch (error) {
    if (switched && errnoOf(error) !== "EACCES") throw error;
  } finally {
    if (switched) process.seteuid?.(0);
    if (process.getegid?.() !== ownGid) process.setegid?.(ownGid);
  }
  return create();
}

// Only root may give files away, and some file systems have no owners or modes at all.
const NO_OWNERSHIP = ["EPERM", "EINVAL", "ENOTSUP", "ENOSYS"];

function writable(fd: number, path: string): WritableFile {
  const flushSoon = flusherOf(path);
  return {
    write(bytes, position) {
      const count = attempt("write", path, () => fs.writeSync(fd, bytes, 0, bytes.length, position));
      flushSoon(count);
      return count;
    },
    copyFrom: (source) =>
      attempt(`copy ${source} here`, path, () => fs.copyFileSync(source, path, fs.constants.COPYFILE_FICLONE)),
    truncate: (size) => attempt("truncate", path, () => fs.ftruncateSync(fd, size)),
    // Without the 0.5, rounding could lose a microsecond, and so change the millisecond that retention uses.
    setMtime: (micros) => attempt("set its time", path, () => fs.futimesSync(fd, new Date(), (micros + 0.5) / 1e6)),
    sync: () => attempt("sync", path, () => fs.fsyncSync(fd)),
    syncAndClose: () => syncAndClose(fd, path),
    close: () => attempt("close", path, () => fs.closeSync(fd)),
  };
}

export const nodeDisk: Disk = {
  uid: process.geteuid?.(),

  stat(path) {
    const stats = attempt("examine", path, () =>
      tolerate(["ENOTDIR"], () => fs.statSync(path, { bigint: true, throwIfNoEntry: false })),
    );
    if (!stats) return undefined;
    return {
      kind: stats.isFile() ? "file" : stats.isDirectory() ? "directory" : "other",
      size: Number(stats.size),
      mtimeMicros: Number(stats.mtimeNs / 1000n),
      ctimeMicros: Number(stats.ctimeNs / 1000n),
      uid: Number(stats.uid),
      gid: Number(stats.gid),
      mode: Number(stats.mode) & 0o7777,
      device: Number(stats.dev),
      inode: String(stats.ino),
    };
  },

  list: (directory) => attempt("list", directory, () => fs.readdirSync(directory)),
  realPath: (path) => attempt("resolve", path, () => fs.realpathSync.native(path)),

  freeBytes(directory) {
    return attempt("measure free space", directory, () => {
      const info = fs.statfsSync(directory);
      const blocks = Math.min(info.bfree, info.bavail);
      return blocks === 0 ? 0 : blocks * fragmentSizeOf(directory, info);
    });
  },

  open(path) {
    // Without O_NONBLOCK, a named pipe in a file's place would hang this.
    const fd = attempt("read", path, () => fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK));
    return {
      size: () => attempt("read", path, () => fs.fstatSync(fd).size),
      read: (target, start, length, position) =>
        attempt("read", path, () => fs.readSync(fd, target, start, length, position)),
      close: () => attempt("close", path, () => fs.closeSync(fd)),
    };
  },

  create: (path, ownership) =>
    attempt("create", path, () => {
      const fd = asOwner(ownership, () => fs.openSync(path, "wx", ownership.mode));
      try {
        tolerate(NO_OWNERSHIP, () => fs.fchownSync(fd, ownership.uid, ownership.gid));
        tolerate(NO_OWNERSHIP, () => fs.fchmodSync(fd, ownership.mode));
      } catch (error) {
        fs.closeSync(fd);
        throw error;
      }
      return writable(fd, path);
    }),

  openForUpdate: (path) =>
    writable(
      attempt("write", path, () => fs.openSync(path, "r+")),
      path,
    ),

  makeDirectory: (path, ownership) =>
    attempt("create", path, () => {
      asOwner(ownership, () => fs.mkdirSync(path, ownership.mode));
      tolerate(NO_OWNERSHIP, () => fs.chownSync(path, ownership.uid, ownership.gid));
      tolerate(NO_OWNERSHIP, () => fs.chmodSync(path, ownership.mode));
    }),

  link: (existing, path) => attempt("link", path, () => fs.linkSync(existing, path)),
  rename: (from, to) => attempt("rename", from, () => releasingLater(to, () => fs.renameSync(from, to))),
  unlink: (path) => attempt("remove", path, () => releasingLater(path, () => fs.unlinkSync(path))),
  removeDirectory: (path) => attempt("remove", path, () => fs.rmdirSync(path)),

  syncDirectory(directory) {
    // Windows cannot sync a directory, and journals its entries instead.
    if (process.platform === "win32") return;
    attempt("sync", directory, () => {
      const fd = fs.openSync(directory, "r");
      try {
        fs.fsyncSync(fd);
      } finally {
        fs.closeSync(fd);
      }
    });
  },

  async syncDirectoryAsync(directory) {
    if (process.platform === "win32") return;
    const fd = attempt("sync", directory, () => fs.openSync(directory, "r"));
    await syncAndClose(fd, directory);
  },

  tryLock(path, access) {
    const tryLock = loadTryLock();
    const fd = attempt("lock", path, () => fs.openSync(path, access === "shared" ? "r" : "r+"));
    let isHeld = false;
    try {
      // Its last holder may have unlinked the file meanwhile, and a lock on that would keep nobody out.
      isHeld = tryLock(fd, { shared: access === "shared" }) && fs.fstatSync(fd).nlink > 0;
    } catch (error) {
      throw refusal({
        code: "lock-unavailable",
        problem: `cannot tell whether a broker is running, because locking fails (${messageOf(error).split("\n")[0]})`,
        remedy: "copy the partition to a directory of its own on a local disk, and work there",
        file: path,
      });
    } finally {
      if (!isHeld) fs.closeSync(fd);
    }
    return isHeld ? { release: () => fs.closeSync(fd) } : undefined;
  },

  segmentWriters() {
    const writers = new Map<string, number>();
    const look = <T>(call: () => T) => tolerate(["ENOENT", "ESRCH", "EACCES", "EPERM", "EINVAL", "ENOTDIR"], call);
    const pids = (look(() => fs.readdirSync("/proc")) ?? []).map(Number).filter((pid) => pid && pid !== process.pid);
    for (const pid of pids) {
      for (const fd of look(() => fs.readdirSync(`/proc/${pid}/fd`)) ?? []) {
        const link = `/proc/${pid}/fd/${fd}`;
        const directory = /^(.*)\/\d{20}\.log$/.exec(look(() => fs.readlinkSync(link)) ?? "")?.[1];
        // The link's own mode tells how the file was opened.
        if (directory && (look(() => fs.lstatSync(link).mode) ?? 0) & 0o200) writers.set(directory, pid);
      }
    }
    return writers;
  },

  lockHolder(path) {
    if (process.platform !== "linux") return undefined;
    try {
      const { dev, ino } = fs.statSync(path, { bigint: true });
      const hex = (part: bigint) => part.toString(16).padStart(2, "0");
      const file = `${hex((dev >> 8n) & 0xfffn)}:${hex((dev & 0xffn) | ((dev >> 12n) & 0xfff00n))}:${ino}`;
      const held = new RegExp(`^\\d+: (?:POSIX|OFDLCK) +ADVISORY +WRITE +(-?\\d+) +${file} `, "m");
      const pid = held.exec(fs.readFileSync("/proc/locks", "latin1"))?.[1];
      return pid === undefined ? undefined : { pid: Number(pid) > 0 ? Number(pid) : undefined };
    } catch {
      return undefined;
    }
  },
};

// The rest moves two slow jobs of the kernel to Node's thread pool, so that they overlap with the work. Neither changes
// what is on disk after any call, and nothing depends on their success.

const WORTHWHILE_BYTES = 8 * MiB;
const AMPLE_FREE_BYTES = 16 * GiB;
const MAX_RELEASING = 64;
const EXT4 = 0xef53;
const XFS = 0x58465342;

let isFlushing = false;
let releasing = 0;

/** On a network file system, an open file that is removed leaves a stray name behind. */
function openIfLocal(path: string, isWorthwhile: (system: Fs.StatsFs) => boolean): number | undefined {
  try {
    const system = fs.statfsSync(path);
    const isLocal = process.platform === "linux" && (system.type === EXT4 || system.type === XFS);
    return isLocal && isWorthwhile(system)
      ? fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK)
      : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns what to call after each write, so that the closing sync finds little left to do. The flush goes through a
 * descriptor of its own: a failure is reported once to each, and the writer's must still hear of it.
 */
function flusherOf(path: string): (writtenBytes: number) => void {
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

/**
 * Runs a call that removes a file's last link. Its blocks are freed a moment later, so only where space is not short. Freeing
 * even one block waits for the device if the file system is mounted with `discard`.
 */
function releasingLater(path: string, remove: () => void): void {
  const isWorthwhile = releasing < MAX_RELEASING && /\.(log|index|timeindex)$/.test(path) && hasBlocks(path);
  const fd = isWorthwhile ? openIfLocal(path, ({ bavail, bsize }) => bavail * bsize >= AMPLE_FREE_BYTES) : undefined;
  try {
    remove();
  } finally {
    if (fd !== undefined) {
      releasing++;
      fs.close(fd, () => releasing--);
    }
  }
}

function hasBlocks(path: string): boolean {
  try {
    return (fs.lstatSync(path, { throwIfNoEntry: false })?.size ?? 0) > 0;
  } catch {
    return false;
  }
}
