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

/** An undefined offset removes the line. */
export interface LineChange {
  readonly name: PartitionId;
  readonly offset: number | undefined;
}

interface SharedWrite {
  readonly changes: LineChange[];
  readonly stopWaiting: () => void;
  readonly done: Promise<void>;
}

const SHARE_WORTH_WRITING = 0.02;
const MAX_WAIT_MS = 50;

/** One entry of a broker's `log.dirs`. Each checkpoint is read once, when first needed. */
export class LogDirectory {
  /** The checkpoints that have a stand-in, and are yet to be written. */
  readonly garbled = new Set<CheckpointKind>();
  private readonly checkpoints = new Map<CheckpointKind, Map<string, CheckpointEntry>>();
  private readonly unreadable = new Set<CheckpointKind>();
  private isClaimWithdrawn = false;
  private readonly cleanerAdvances: LineChange[] = [];
  private readonly sharedWrites = new Map<CheckpointKind, SharedWrite>();
  /** The partitions that have been given a line, by checkpoint. */
  private readonly added = new Map<CheckpointKind, Set<string>>();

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
   * From Kafka 3.7 the marker holds the broker's epoch, which tells the controller that it has lost nothing. An
   * empty one withdraws that claim and still spares the broker a recovery. It needs no free space.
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

  /** A killed run may have left half a checkpoint as a `.tmp`, or a whole one whose name is not yet durable. */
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
    name: PartitionId,
    offset: number | undefined,
    whenEmpty?: EmptyCheckpoint,
  ): void {
    this.setCheckpoints(kind, [{ name, offset }], whenEmpty);
  }

  /** The same for several partitions, in one write. */
  setCheckpoints(kind: CheckpointKind, changes: readonly LineChange[], whenEmpty?: EmptyCheckpoint): void {
    const present = this.checkpoint(kind);
    const isSet = ({ name, offset }: LineChange) => present.get(partitionKey(name))?.offset === offset;
    if (changes.every(isSet) && !this.garbled.has(kind)) return;
    const entries = new Map(present);
    const added = this.added.get(kind) ?? new Set();
    this.added.set(kind, added);
    for (const { name, offset } of changes) {
      if (!present.has(partitionKey(name))) added.add(partitionKey(name));
      if (offset === undefined) entries.delete(partitionKey(name));
      else entries.set(partitionKey(name), { topic: name.topic, partition: name.partition, offset });
    }
    // New lines are sorted, since partitions that are changed side by side finish in any order.
    for (const key of [...added].sort()) {
      const entry = entries.get(key);
      if (entry && entries.delete(key)) entries.set(key, entry);
    }
    const form = entries.size === 0 ? whenEmpty : undefined;
    if (form === "absent") {
      this.disk.unlink(this.checkpointPath(kind));
      this.disk.syncDirectory(this.path);
    } else {
      this.replaceCheckpoint(kind, form === "no-bytes" ? NO_BYTES : offsetCheckpointBytes([...entries.values()]));
    }
    this.checkpoints.set(kind, entries);
  }

  /** For partitions that are changed side by side. It waits a moment for others, so that they share the write. */
  setCheckpointWithOthers(kind: CheckpointKind, change: LineChange, atMost: number): Promise<void> {
    const write = this.sharedWrites.get(kind) ?? this.startSharedWrite(kind);
    write.changes.push(change);
    if (write.changes.length >= Math.min(this.linesWorthWriting(), atMost)) write.stopWaiting();
    return write.done;
  }

  private startSharedWrite(kind: CheckpointKind): SharedWrite {
    const changes: LineChange[] = [];
    let stopWaiting = () => {};
    const waited = new Promise<void>((resolve) => (stopWaiting = resolve));
    const timer = setTimeout(stopWaiting, MAX_WAIT_MS);
    const done = waited.then(() => {
      clearTimeout(timer);
      this.sharedWrites.delete(kind);
      this.setCheckpoints(kind, changes);
    });
    this.sharedWrites.set(kind, { changes, stopWaiting, done });
    return { changes, stopWaiting, done };
  }

  /** A checkpoint is written whole, so one that has many lines, or will have, is worth writing only for several changes. */
  linesWorthWriting(): number {
    return SHARE_WORTH_WRITING * Math.max(0, ...Array.from(this.checkpoints.values(), ({ size }) => size));
  }

  /** May wait for `saveCleanerAdvances`. One that a stop loses only makes a cleaner read clean segments again. */
  advanceCleaner(name: PartitionId, offset: number): void {
    // Throws if it is garbled, which must not wait.
    this.checkpoint("cleaner");
    this.cleanerAdvances.push({ name, offset });
    if (this.cleanerAdvances.length >= this.linesWorthWriting()) this.saveCleanerAdvances();
  }

  saveCleanerAdvances(): void {
    if (this.cleanerAdvances.length > 0) this.setCheckpoints("cleaner", this.cleanerAdvances.splice(0));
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
