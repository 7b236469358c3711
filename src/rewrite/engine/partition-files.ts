import { join } from "node:path";
import { invariant } from "../../base/errors.js";
import {
  LEADER_EPOCH_FILE,
  LOCK_FILE,
  offsetFileName,
  PARTITION_METADATA_FILE,
  parseOffsetFileName,
  SEGMENT_PARTS,
} from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import { type Disk, diskError, type FileInfo, type Ownership, type WritableFile } from "../../io/disk.js";
import { copyToNewFile, type FileAttributes, requireContents, tidyUp, writeFully } from "../../io/files.js";
import { labelOf } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import { describeSegments } from "../../log/segment.js";

/** Told of each file before it is replaced, changed or removed. */
export interface FileKeeper {
  /** `changesInPlace` means that the file's own bytes are about to change, so a link to it would keep nothing. */
  keep(files: readonly (readonly [name: string, path: string])[], changesInPlace: boolean): void;
}

/**
 * The files of a partition that is being changed, by name. In place, each call acts on the disk. For a copy, the source's
 * files are only listed here until `copyRemaining`, so the same steps serve both and nothing is copied just to be replaced.
 */
export class PartitionFiles {
  keeper: FileKeeper | undefined;
  readonly disk: Disk;
  /** How reports name the partition. */
  readonly label: string;
  /** The name of the source's newest producer snapshot. */
  readonly newestSnapshot: string | undefined;
  private readonly paths: Map<string, string>;
  private readonly isCopy: boolean;
  private isSyncingNames = false;
  /** The new files whose contents are not yet known to be durable, by name. */
  private readonly syncing = new Map<string, Promise<void>>();

  /** The offsets of all snapshots that have been seen without a log, so that no swap has to go through all names. */
  private readonly strays = new Set<number>();

  constructor(
    readonly context: Context,
    source: Log,
    /** Where new files go: the source's own directory, or an empty one for a copy. */
    readonly directory: string,
  ) {
    this.disk = context.disk;
    this.label = labelOf(source);
    const newest = source.snapshots.at(-1);
    this.newestSnapshot = newest && offsetFileName(newest.offset, "snapshot");
    this.isCopy = directory !== source.directory;
    const names = source.fileNames.filter((name) => name !== LOCK_FILE);
    this.paths = new Map(names.map((name) => [name, join(source.directory, name)]));
    for (const name of names) this.noteIfStray(name);
  }

  names(): string[] {
    return [...this.paths.keys()].sort();
  }

  has(name: string): boolean {
    return this.paths.has(name);
  }

  pathOf(name: string): string | undefined {
    return this.paths.get(name);
  }

  infoOf(name: string): FileInfo | undefined {
    const path = this.paths.get(name);
    return path === undefined ? undefined : this.disk.stat(path);
  }

  /** The segment as it is now. */
  segment({ baseOffset, nextBaseOffset, kept }: Pick<Segment, "baseOffset" | "nextBaseOffset" | "kept">): Segment {
    const [segment] = describeSegments(this.context, [baseOffset], (base, part) =>
      this.pathOf(offsetFileName(base, part)),
    );
    if (!segment) throw diskError("ENOENT", "read", join(this.directory, offsetFileName(baseOffset, "log")));
    return { ...segment, nextBaseOffset, kept };
  }

  /** The names that a segment has, its log first. */
  namesOf(baseOffset: number): string[] {
    return SEGMENT_PARTS.map((part) => offsetFileName(baseOffset, part)).filter((name) => this.has(name));
  }

  /** The names of the snapshots that belong to no segment. */
  straySnapshotsAbove(offset: number): string[] {
    for (const stray of this.strays) if (!this.isStray(stray)) this.strays.delete(stray);
    return [...this.strays].filter((stray) => stray > offset).map((stray) => offsetFileName(stray, "snapshot"));
  }

  create(name: string, ownership: Ownership): WritableFile {
    return this.disk.create(this.claim(name), ownership);
  }

  /** Writes a new file and finishes it. */
  write(name: string, bytes: Uint8Array, attributes: FileAttributes): void {
    const path = this.claim(name);
    const file = this.disk.create(path, attributes);
    try {
      writeFully(file, path, bytes, 0);
    } catch (error) {
      tidyUp(() => file.close());
      throw error;
    }
    this.finishFile(name, file, attributes, () => requireContents(this.disk, path, bytes));
  }

  /**
   * Sets a new file's mtime, and starts to sync it, close it and read it back. Many files take hardly longer than one that
   * way. None can be renamed until `whenWritten` has resolved.
   */
  finishFile(
    name: string,
    file: WritableFile,
    { mtimeMicros }: FileAttributes,
    readBack: () => Promise<void> | void,
  ): void {
    try {
      if (mtimeMicros !== undefined) file.setMtime(mtimeMicros);
    } catch (error) {
      tidyUp(() => file.close());
      throw error;
    }
    const written = file.syncAndClose().then(readBack);
    written.catch(() => {});
    this.syncing.set(name, written);
  }

  /** Waits for all finished files, even after one has failed, and then throws the first failure. */
  async whenWritten(): Promise<void> {
    const outcomes = await Promise.allSettled(this.syncing.values());
    this.syncing.clear();
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  copyIn(name: string, source: string): void {
    copyToNewFile(this.disk, source, this.claim(name));
  }

  openForUpdate(name: string): WritableFile {
    this.preserve([name], true);
    this.materialize(name);
    return this.disk.openForUpdate(join(this.directory, name));
  }

  /** Hands files to the keeper ahead of a commit, which a broker might finish without it. */
  preserve(names: readonly string[], changesInPlace = false): void {
    this.keeper?.keep(
      names.flatMap((name) => {
        const path = this.paths.get(name);
        return path === undefined ? [] : [[name, path] as const];
      }),
      changesInPlace,
    );
  }

  rename(from: string, to: string): void {
    this.requireNoSync();
    const path = this.paths.get(from);
    invariant(path !== undefined, `${from} is there to be renamed`);
    invariant(!this.syncing.has(from), "a file is durable and read back before it is renamed");
    if (this.isHere(from)) {
      this.preserve([to]);
      this.disk.rename(path, join(this.directory, to));
    } else {
      this.remove(to);
    }
    this.paths.set(to, this.isHere(from) ? join(this.directory, to) : path);
    this.paths.delete(from);
    // An old broker that finds a swap reads the earlier segments unrecovered, even in a copy that it is about to delete.
    if (this.isCopy && from.endsWith(".swap")) this.disk.syncDirectory(this.directory);
  }

  /** Does nothing if there is no such file. */
  remove(name: string): void {
    this.requireNoSync();
    const path = join(this.directory, name);
    if (this.isHere(name) && this.disk.stat(path)) {
      this.preserve([name]);
      this.disk.unlink(path);
    }
    this.paths.delete(name);
    this.noteIfStray(name);
  }

  /** Makes the names durable. A copy has no need of that until it is whole, since no broker would load it. */
  async sync(): Promise<void> {
    this.requireNoSync();
    this.isSyncingNames = true;
    try {
      if (!this.isCopy) await this.disk.syncDirectoryAsync(this.directory);
    } finally {
      this.isSyncingNames = false;
    }
  }

  /** Completes a copy. Directories inside a partition mean nothing to a broker, and are left out. */
  async copyRemaining(): Promise<void> {
    for (const [name, path] of [...this.paths]) {
      const info = this.isHere(name) ? undefined : this.disk.stat(path);
      if (info?.kind !== "file") continue;
      this.materialize(name);
      await this.context.pace(0, 2 * info.size);
    }
    this.disk.syncDirectory(this.directory);
  }

  private requireNoSync(): void {
    invariant(!this.isSyncingNames, "a sync of the names is awaited before the next change");
  }

  private isStray(offset: number): boolean {
    return this.has(offsetFileName(offset, "snapshot")) && !this.has(offsetFileName(offset, "log"));
  }

  private noteIfStray(name: string): void {
    const offset = /\.(log|snapshot)$/.test(name) ? parseOffsetFileName(name)?.offset : undefined;
    if (offset !== undefined && this.isStray(offset)) this.strays.add(offset);
  }

  private isHere(name: string): boolean {
    return this.paths.get(name) === join(this.directory, name);
  }

  private materialize(name: string): void {
    const path = this.paths.get(name);
    if (path === undefined || this.isHere(name)) return;
    // A broker loads even a partition that it is about to delete, and half a text file stops it.
    const isText = name === LEADER_EPOCH_FILE || name === PARTITION_METADATA_FILE;
    if (isText) this.remove(`${name}.tmp`);
    this.copyIn(isText ? `${name}.tmp` : name, path);
    if (isText) this.rename(`${name}.tmp`, name);
  }

  /** Lists a name before its file exists, so that a failure half-way can be cleared up. */
  private claim(name: string): string {
    const path = join(this.directory, name);
    this.paths.set(name, path);
    return path;
  }
}
