import { dirname, join } from "node:path";
import { NO_BYTES } from "../base/bytes.js";
import { KsegError, refusal } from "../base/errors.js";
import { type CheckpointEntry, decodeOffsetCheckpoint, offsetCheckpointBytes } from "../codec/files/checkpoints.js";
import {
  CHECKPOINT_FILES,
  type CheckpointKind,
  CLEAN_SHUTDOWN_FILE,
  fileKindOf,
  META_PROPERTIES_FILE,
  type PartitionName,
  parseOffsetFileName,
  partitionKey,
} from "../codec/files/names.js";
import type { Disk } from "../io/disk.js";
import { decodeFile, ownershipIn, replaceFile, unlinkIfPresent, using } from "../io/files.js";

type PartitionId = Pick<PartitionName, "topic" | "partition">;

/** The ways, besides a count of 0, in which a checkpoint can have no entries. */
export type EmptyCheckpoint = "absent" | "no-bytes";

// A checkpoint is written whole, so one with many lines is written only once this share of them has changed.
const SHARE_WORTH_WRITING = 0.02;

/** One entry of a broker's `log.dirs`. Each checkpoint is read once, when first needed. */
export class LogDirectory {
  /** The checkpoints that have a stand-in, and are yet to be written. */
  readonly garbled = new Set<CheckpointKind>();
  private readonly checkpoints = new Map<CheckpointKind, Map<string, CheckpointEntry>>();
  private readonly unreadable = new Set<CheckpointKind>();
  private isClaimWithdrawn = false;
  private cleanerAdvances: CheckpointEntry[] = [];
  /** The partitions that got their line in the cleaner's checkpoint from such an advance. */
  private readonly newlyCleaned = new Set<string>();

  constructor(
    private readonly disk: Disk,
    readonly path: string,
  ) {}

  static isAt(disk: Disk, path: string): boolean {
    return [META_PROPERTIES_FILE, ...Object.values(CHECKPOINT_FILES)].some((name) => disk.stat(join(path, name)));
  }

  /** If so, the broker will start without recovering anything. */
  get wasShutDownCleanly(): boolean {
    return this.disk.stat(join(this.path, CLEAN_SHUTDOWN_FILE)) !== undefined;
  }

  /**
   * From Kafka 3.7 the marker holds the broker's epoch, by which it swears to the controller that it has lost nothing. An
   * empty one takes that back and still spares the broker a recovery. It needs no free space.
   */
  withdrawCleanClaim(): void {
    const marker = join(this.path, CLEAN_SHUTDOWN_FILE);
    if (!this.wasShutDownCleanly || this.isClaimWithdrawn) return;
    // One that is empty already may be a killed run's, not yet synced.
    using(this.disk.openForUpdate(marker), (file) => {
      file.truncate(0);
      file.sync();
    });
    this.isClaimWithdrawn = true;
  }

  checkpointPath(kind: CheckpointKind): string {
    return join(this.path, CHECKPOINT_FILES[kind]);
  }

  /** By {@link partitionKey}, in the file's order. A missing file has no entries; a garbled one is an error. */
  checkpoint(kind: CheckpointKind): Map<string, CheckpointEntry> {
    let entries = this.checkpoints.get(kind);
    if (!entries) {
      const path = this.checkpointPath(kind);
      const lines = this.disk.stat(path) ? decodeFile(this.disk, path, decodeOffsetCheckpoint) : [];
      entries = new Map(lines.map((entry) => [partitionKey(entry), entry]));
      this.checkpoints.set(kind, entries);
    }
    return entries;
  }

  /** Whether `checkpoint` gives entries rather than an error. */
  isReadable(kind: CheckpointKind): boolean {
    try {
      if (!this.unreadable.has(kind)) this.checkpoint(kind);
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      this.unreadable.add(kind);
    }
    return this.checkpoints.has(kind);
  }

  /** Makes a garbled checkpoint read as `entries`. The next `setCheckpoint` writes them, whatever it sets. */
  standIn(kind: CheckpointKind, entries: readonly CheckpointEntry[]): void {
    this.checkpoints.set(kind, new Map(entries.map((entry) => [partitionKey(entry), entry])));
    this.garbled.add(kind);
  }

  /** A killed run may have left half a checkpoint aside, or a whole one whose name is not yet durable. */
  settle(): void {
    for (const name of [...Object.values(CHECKPOINT_FILES), CLEAN_SHUTDOWN_FILE])
      unlinkIfPresent(this.disk, join(this.path, `${name}.tmp`));
    this.disk.syncDirectory(this.path);
  }

  /** A broker that starts after a stop inside `change` rebuilds the indexes of each partition's last segment. */
  async whileUnclean(change: () => Promise<void>): Promise<void> {
    const marker = join(this.path, CLEAN_SHUTDOWN_FILE);
    const wasClean = this.wasShutDownCleanly;
    const move = (from: string, to: string) => {
      if (!wasClean) return;
      this.disk.rename(from, to);
      this.disk.syncDirectory(this.path);
    };
    move(marker, `${marker}.tmp`);
    await change();
    move(`${marker}.tmp`, marker);
  }

  /** Sets or removes one partition's line, leaving all others as they are. */
  setCheckpoint(
    kind: CheckpointKind,
    { topic, partition }: PartitionId,
    offset: number | undefined,
    whenEmpty?: EmptyCheckpoint,
  ): void {
    const key = partitionKey({ topic, partition });
    if (this.checkpoint(kind).get(key)?.offset === offset && !this.garbled.has(kind)) return;
    const entries = new Map(this.checkpoint(kind));
    if (offset === undefined) entries.delete(key);
    else entries.set(key, { topic, partition, offset });
    const form = entries.size === 0 ? whenEmpty : undefined;
    if (form === "absent") {
      this.disk.unlink(this.checkpointPath(kind));
      this.disk.syncDirectory(this.path);
    } else {
      this.replaceCheckpoint(kind, form === "no-bytes" ? NO_BYTES : offsetCheckpointBytes([...entries.values()]));
    }
    this.checkpoints.set(kind, entries);
  }

  /** May wait for `saveCleanerAdvances`. One that a stop loses only makes a cleaner read clean segments again. */
  advanceCleaner({ topic, partition }: PartitionId, offset: number): void {
    this.cleanerAdvances.push({ topic, partition, offset });
    if (this.cleanerAdvances.length >= SHARE_WORTH_WRITING * this.checkpoint("cleaner").size)
      this.saveCleanerAdvances();
  }

  saveCleanerAdvances(): void {
    if (this.cleanerAdvances.length === 0) return;
    const entries = new Map(this.checkpoint("cleaner"));
    for (const entry of this.cleanerAdvances.splice(0)) {
      if (!entries.has(partitionKey(entry))) this.newlyCleaned.add(partitionKey(entry));
      entries.set(partitionKey(entry), entry);
    }
    // New lines are sorted, since partitions that are changed side by side finish in any order.
    const oldKeys = [...entries.keys()].filter((key) => !this.newlyCleaned.has(key));
    const lines = [...oldKeys, ...[...this.newlyCleaned].sort()].flatMap((key) => entries.get(key) ?? []);
    this.replaceCheckpoint("cleaner", offsetCheckpointBytes(lines));
    this.checkpoints.set("cleaner", entries);
  }

  replaceCheckpoint(kind: CheckpointKind, bytes: Uint8Array): void {
    const path = this.checkpointPath(kind);
    this.checkpoints.delete(kind);
    replaceFile(this.disk, path, bytes, this.disk.stat(path) ?? ownershipIn(this.disk, this.path));
    this.garbled.delete(kind);
  }
}

/** Refuses an option's `path` if it would put files in a partition or a log directory. `directory` is a real path. */
export function requireOutsideData(disk: Disk, option: string, path: string, directory: string): void {
  const names = disk.stat(directory)?.kind === "directory" ? disk.list(directory) : [];
  let container = names.some((name) => parseOffsetFileName(name) && fileKindOf(name)) ? directory : undefined;
  for (let above = directory; above !== dirname(above); above = dirname(above)) {
    if (LogDirectory.isAt(disk, above)) container = above;
  }
  if (container === undefined) return;
  throw refusal({
    code: "inside-log-directory",
    file: path,
    problem: `${option} is inside ${container}, which holds Kafka's data`,
    remedy: "choose a directory outside it",
  });
}
