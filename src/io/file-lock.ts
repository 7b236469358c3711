/** The system call that locks a whole file. A JVM's `FileChannel.tryLock` and this exclude each other. */
import { lazy, lazyModule } from "../base/lazy.js";

/** False if somebody else holds the lock. Closing `fd` releases it. */
type TryLock = (fd: number, options: { shared: boolean }) => boolean;

/** Declared here because koffi is optional, and the build must not need it. */
interface Koffi {
  load(library: null): { func(prototype: string): (...args: unknown[]) => number };
  errno(): number;
}

const util = lazyModule<typeof import("node:util")>("node:util");

// These are the same on x64 and arm64, with glibc and musl.
const F_OFD_SETLK = 37;
const F_RDLCK = 0;
const F_WRLCK = 1;
const FLOCK_BYTES = 32;

/** The call that fs-native-extensions makes on Linux. That package has no build for Alpine, and koffi has. */
function throughFcntl(koffi: Koffi): TryLock {
  const fcntl = koffi.load(null).func("int fcntl(int fd, int command, ...)");
  return (fd, { shared }) => {
    // A `struct flock` starts with the type of lock. Zeros in the rest mean the whole file.
    const flock = Buffer.alloc(FLOCK_BYTES);
    flock.writeInt16LE(shared ? F_RDLCK : F_WRLCK);
    if (fcntl(fd, F_OFD_SETLK, "void *", flock) === 0) return true;
    const name = util().getSystemErrorName(-koffi.errno());
    if (name === "EAGAIN") return false;
    throw new Error(name);
  };
}

export const loadTryLock = lazy((): TryLock => {
  try {
    return lazyModule<{ tryLock: TryLock }>("fs-native-extensions")().tryLock;
  } catch (error) {
    if (process.platform !== "linux" || !["x64", "arm64"].includes(process.arch)) throw error;
    return throughFcntl(lazyModule<Koffi>("koffi")());
  }
});
