import type { ErrorCode } from "../base/error-codes.js";
import { KsegError, refusal } from "../base/errors.js";

export interface Ownership {
  readonly uid: number;
  readonly gid: number;
  /** Permission bits. */
  readonly mode: number;
}

export interface FileInfo extends Ownership {
  readonly kind: "file" | "directory" | "other";
  readonly size: number;
  /** Whole microseconds, the finest that Node can set. */
  readonly mtimeMicros: number;
  /** When its contents, rights or name last changed. Unlike the mtime, it cannot be set. */
  readonly ctimeMicros?: number;
  readonly device: number;
  readonly inode?: string;
}

export interface ReadableFile {
  size(): number;
  /** May read less than asked; 0 is the end of the file. */
  read(target: Uint8Array, start: number, length: number, position: number): number;
  close(): void;
}

/** Nothing done here survives a power cut until `sync` returns. */
export interface WritableFile {
  /** May write less than asked. */
  write(bytes: Uint8Array, position: number): number;
  /** Fills a new file with the contents of another, sharing its blocks where the file system can. */
  copyFrom(path: string): void;
  truncate(size: number): void;
  setMtime(mtimeMicros: number): void;
  sync(): void;
  /** As `sync` and then `close`, while other work goes on. The file is closed even if the sync fails. */
  syncAndClose(): Promise<void>;
  close(): void;
}

export interface HeldLock {
  release(): void;
}

/**
 * All of kseg's disk access, so that tests can put a disk in its place that loses power or fails. A change of names
 * survives a power cut only once `syncDirectory` returns. Failures are thrown as made by {@link diskError}.
 */
export interface Disk {
  /** The user whose rights apply; undefined where the system has no user ids. */
  readonly uid: number | undefined;
  /** Follows symbolic links. Undefined if nothing is there. */
  stat(path: string): FileInfo | undefined;
  list(directory: string): string[];
  realPath(path: string): string;
  freeBytes(directory: string): number;
  open(path: string): ReadableFile;

  /** The name must be free. The file has its owner from the start, as far as `uid` may give it away. */
  create(path: string, ownership: Ownership): WritableFile;
  openForUpdate(path: string): WritableFile;
  makeDirectory(path: string, ownership: Ownership): void;
  link(existing: string, path: string): void;
  /** Replaces a file at `to` atomically. */
  rename(from: string, to: string): void;
  unlink(path: string): void;
  removeDirectory(path: string): void;
  syncDirectory(directory: string): void;
  /** The same, while other work goes on. It covers the changes made before the call, once it has resolved. */
  syncDirectoryAsync(directory: string): Promise<void>;
  /** Takes the kind of lock that a broker takes on an existing file. Undefined if another process is in the way. */
  tryLock(path: string, access: "exclusive" | "shared"): HeldLock | undefined;
  /** Who holds such a lock, found without taking it. Undefined proves nothing: not every system or holder can be seen. */
  lockHolder(path: string): { readonly pid?: number } | undefined;
  /** By real directory, another process that has a segment in it open for writing. As with locks, not all can be seen. */
  segmentWriters?(): ReadonlyMap<string, number>;
}

type Failure = { code: ErrorCode; cause: string; remedy?: string };

const NO_SPACE: Failure = {
  code: "no-space",
  cause: "the disk is full",
  remedy: "free some space, then run this again",
};
const DENIED: Failure = {
  code: "permission-denied",
  cause: "permission denied",
  remedy: "run this as the broker's user or as root",
};

const FAILURES: Record<string, Failure> = {
  ENOSPC: NO_SPACE,
  EDQUOT: { ...NO_SPACE, cause: "the disk quota is used up" },
  EACCES: DENIED,
  EPERM: DENIED,
  EROFS: { code: "read-only", cause: "the file system is read-only", remedy: "write a copy elsewhere with `output`" },
  ENOENT: { code: "not-found", cause: "it does not exist", remedy: "if a running broker removed it, run this again" },
  EEXIST: { code: "already-exists", cause: "it already exists" },
  EISDIR: { code: "io-error", cause: "it is a directory", remedy: "move it out of the way" },
  EMFILE: { code: "io-error", cause: "too many files are open", remedy: "raise `ulimit -n`" },
  EIO: { code: "io-error", cause: "the disk reports an I/O error", remedy: "check `dmesg`, and work on a copy" },
};

/** `action` completes "cannot ...", and `errno` is a name such as `ENOSPC`. */
export function diskError(errno: string, action: string, file: string): KsegError {
  const { code, cause, remedy } = FAILURES[errno] ?? { code: "io-error", cause: `the system reports ${errno}` };
  return refusal({ code, problem: `cannot ${action}: ${cause}`, remedy, file });
}

export const hasErrorCode = (error: unknown, ...codes: ErrorCode[]): error is KsegError =>
  error instanceof KsegError && codes.includes(error.code as ErrorCode);
