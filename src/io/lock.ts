/** The broker's own `.lock`, which keeps a broker and any other kseg out for as long as it is held. */
import { join } from "node:path";
import { type KsegError, refusal } from "../base/errors.js";
import { LOCK_FILE } from "../codec/files/names.js";
import { type Disk, type HeldLock, hasErrorCode } from "./disk.js";
import { ownershipIn } from "./files.js";

export class DirectoryLock {
  private readonly path: string;
  private held: HeldLock | undefined;
  private isOurFile = false;

  constructor(
    private readonly disk: Disk,
    private readonly directory: string,
  ) {
    this.path = join(directory, LOCK_FILE);
  }

  /** For a plan, which takes no lock: the refusal that carrying it out would meet, as far as that can be seen. */
  foreseenRefusal(): KsegError | undefined {
    return this.disk.lockHolder(this.path) && this.inUse();
  }

  /** For reading that must not see a broker's changes. It creates nothing: with no file there is no broker. */
  takeShared(): void {
    if (this.disk.stat(this.path)) this.take("shared");
  }

  /** Does nothing if it is held already. */
  takeExclusive(): void {
    if (this.held) return;
    const created = this.createFile();
    this.take("exclusive");
    this.isOurFile = created;
  }

  /**
   * The same, except on a disk too full for even an empty file. No broker can hold or create the lock there either, so the
   * caller may free space and must then ask again.
   */
  takeExclusiveIfRoom(): void {
    try {
      this.takeExclusive();
    } catch (error) {
      if (!hasErrorCode(error, "no-space") || this.disk.stat(this.path)) throw error;
    }
  }

  /** Makes `release` remove the file even if an earlier run left it. */
  adoptFile(): void {
    this.isOurFile = this.held !== undefined;
  }

  release(): void {
    try {
      if (this.isOurFile) this.disk.unlink(this.path);
    } catch (error) {
      // A lock file that stays is harmless, as after a broker's crash.
      if (!hasErrorCode(error, "io-error", "no-space", "not-found", "read-only")) throw error;
    } finally {
      this.held?.release();
      this.held = undefined;
      this.isOurFile = false;
    }
  }

  private createFile(): boolean {
    if (this.disk.stat(this.path)) return false;
    try {
      this.disk.create(this.path, ownershipIn(this.disk, this.directory)).close();
      return true;
    } catch (error) {
      if (hasErrorCode(error, "already-exists")) return false;
      throw error;
    }
  }

  private take(access: "exclusive" | "shared"): void {
    this.held = this.disk.tryLock(this.path, access);
    if (!this.held) throw this.inUse();
  }

  private inUse(): KsegError {
    const pid = this.disk.lockHolder(this.path)?.pid;
    return refusal({
      code: "locked",
      file: this.path,
      problem: `a running broker or another kseg${pid === undefined ? "" : ` (process ${pid})`} holds the lock`,
      remedy: "stop the broker, or let the other run finish",
    });
  }
}
