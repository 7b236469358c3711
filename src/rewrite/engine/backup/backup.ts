/** Keeps each file of a partition before it is replaced or removed. See backup-manifest.ts for the format. */

import { basename, join, resolve } from "node:path";
import { KsegError, MalformedError, refusal } from "../../../base/errors.js";
import { type CheckpointKind, offsetFileName, parseOffsetFileName } from "../../../codec/files/names.js";
import { type AbortedTransaction, decodeTxnIndex } from "../../../codec/index/txn-index.js";
import type { Context } from "../../../io/context.js";
import type { Disk } from "../../../io/disk.js";
import {
  copyToNewFile,
  decodeFile,
  ensureDirectory,
  finishFile,
  ownershipIn,
  replaceFile,
  tidyUp,
  unlinkIfPresent,
  using,
} from "../../../io/files.js";
import { checkpointedOffset, labelOf } from "../../../log/location.js";
import { logEndOffset, type Partition } from "../../../log/log.js";
import type { FileKeeper, PartitionFiles } from "../partition-files.js";
import type { Plan } from "../plan.js";
import { swapKeepsTransactions } from "../swap.js";
import { baseOffsetOfLog, requireUnmoved } from "./check.js";
import { addChecksums } from "./checksums.js";
import { encodeManifest, MANIFEST_FILE, type Manifest, type OriginalCheckpoint, readManifest } from "./manifest.js";

const PARTIAL_COPY = "partial";

/** A folder with no manifest is one whose run stopped before it kept anything. */
export function requireBackupDirectory(disk: Disk, directory: string): void {
  const kind = disk.stat(directory)?.kind;
  const isBackup = (name: string) => {
    const folder = join(directory, name);
    if (name === "lost+found" || disk.stat(join(folder, MANIFEST_FILE))) return true;
    return (
      disk.stat(folder)?.kind === "directory" && disk.list(folder).every((file) => file === `${MANIFEST_FILE}.tmp`)
    );
  };
  if (kind === undefined || (kind === "directory" && disk.list(directory).every(isBackup))) return;
  throw refusal({
    code: "not-empty",
    file: directory,
    problem: "--backup holds something other than a backup",
    remedy: "choose a new or empty directory",
  });
}

export class PartitionBackup implements FileKeeper {
  private readonly disk: Disk;
  private originals = new Set<string>();
  private linkable = new Set<number>();
  private aborts: Span[] | undefined;

  private constructor(
    private readonly context: Context,
    private readonly partition: Partition,
    private readonly folder: string,
    private readonly earlier: Manifest | undefined,
  ) {
    this.disk = context.disk;
  }

  /** Only reads. An earlier backup of the same partition is continued, so that `undo` goes back to before both runs. */
  static async check(context: Context, partition: Partition, directory: string): Promise<PartitionBackup> {
    const folder = join(directory, labelOf(partition));
    const earlier = readManifest(context.disk, folder);
    if (earlier && earlier.source !== resolve(partition.directory)) {
      throw refusal({
        code: "not-empty",
        file: folder,
        problem: `this is a backup of ${earlier.source}`,
        remedy: "choose another directory",
      });
    }
    if (earlier) await requireUnmoved(context, partition, folder, earlier);
    return new PartitionBackup(context, partition, folder, earlier);
  }

  /** Writes the manifest. `files` must have been settled, and not yet changed otherwise. */
  async begin(files: PartitionFiles, settled: Partition, plan: Plan<unknown>): Promise<void> {
    const { disk, folder, partition } = this;
    if (this.earlier) this.finishCuts(settled, this.earlier);
    const base = this.earlier ?? (await this.describe(files, settled));
    // Whatever the plan does, undoing it brings back records that a cleaner must look at again.
    const kinds = new Set<CheckpointKind>([
      "cleaner",
      ...plan.steps.flatMap((step) => (step.kind === "checkpoint" ? [step.checkpoint] : [])),
    ]);
    const starts = logStartsOf(settled, plan);
    // A broker writes the line for deleted segments by itself, and would then delete them again once they are back.
    if (starts.length > 0) kinds.add("logStart");
    const maxLogStartOffset =
      starts.length > 0
        ? Math.max(
            base.maxLogStartOffset ?? 0,
            checkpointedOffset(partition, "logStart") ?? 0,
            settled.segments[0]?.baseOffset ?? 0,
            ...starts,
          )
        : base.maxLogStartOffset;
    const lines = Object.fromEntries([...kinds].map((kind) => [kind, this.describeCheckpoint(kind)]));
    const maxLogEndOffset = Math.max(base.maxLogEndOffset, plan.logEndOffset);
    const holdsDamage = base.holdsDamage || plan.mendsDamage || undefined;
    const checkpoints = { ...lines, ...base.checkpoints };
    // A log that an earlier run did not come to keep may have been damaged since, and is kept as it is now.
    const noted = base.files.map((file) =>
      file.checksums && !disk.stat(join(folder, file.name)) ? { ...file, checksums: undefined } : file,
    );
    const originals = await addChecksums(this.context, settled, plan, noted);
    const manifest = { ...base, files: originals, maxLogStartOffset, maxLogEndOffset, holdsDamage, checkpoints };

    const ownership = ownershipIn(disk, partition.directory);
    ensureDirectory(disk, folder, disk.stat(partition.directory) ?? ownership);
    unlinkIfPresent(disk, join(folder, PARTIAL_COPY));
    replaceFile(disk, join(folder, MANIFEST_FILE), encodeManifest(manifest), ownership);
    this.originals = new Set(manifest.files.map((file) => file.name));
    this.linkable = finishedSegments(partition);
    // These are kept to be looked at. Being no file of the partition's, they are not put back.
    for (const kind of partition.logDirectory?.garbled ?? []) {
      const path = partition.logDirectory?.checkpointPath(kind) ?? "";
      this.originals.add(basename(path));
      this.keep(basename(path), path, true);
    }
  }

  /**
   * Undoing a merge is a split, and a 2.x broker that has to finish a split forgets the aborted transactions that span
   * its pieces. So segments are not merged at such an offset. Before 2.3 it may forget all of a piece's, so there a
   * segment that once had any stays alone.
   */
  keepsApart(offset: number): boolean {
    this.aborts ??= this.findAborts();
    return this.aborts.some(({ firstOffset, lastOffset }) => firstOffset < offset && offset <= lastOffset);
  }

  private findAborts(): Span[] {
    const { disk, folder, partition, originals } = this;
    const bases = [...originals].flatMap((name) => baseOffsetOfLog(name) ?? []);
    const isSwapSafe = swapKeepsTransactions((name) => partition.fileNames.includes(name));
    return bases.flatMap((base, slot) => {
      const name = offsetFileName(base, "txnindex");
      const paths = originals.has(name) ? [join(folder, name), join(partition.directory, name)] : [];
      const path = paths.find((candidate) => disk.stat(candidate));
      const spans = path === undefined ? [] : decodeFile(disk, path, spansOf);
      if (isSwapSafe || spans.length === 0) return spans;
      return [...spans, { firstOffset: base - 1, lastOffset: bases[slot + 1] ?? base }];
    });
  }

  keep(name: string, path: string, changesInPlace: boolean): void {
    const { disk, folder } = this;
    const kept = join(folder, name);
    const isKept = disk.stat(kept) !== undefined;
    if (!this.originals.has(name) || (isKept && !changesInPlace)) return;
    if (changesInPlace || !this.link(path, kept)) {
      const partial = join(folder, PARTIAL_COPY);
      unlinkIfPresent(disk, partial);
      try {
        copyToNewFile(disk, isKept ? kept : path, partial);
      } catch (error) {
        tidyUp(() => unlinkIfPresent(disk, partial));
        throw error;
      }
      disk.rename(partial, kept);
      this.context.charge(2 * (disk.stat(kept)?.size ?? 0));
    }
    disk.syncDirectory(folder);
  }

  /** A cut that was stopped early left its log with a new mtime, which a rewrite would pass on and `undo` take for a broker's. */
  private finishCuts({ segments }: Partition, { files }: Manifest): void {
    const logs = files.filter(({ name }) => baseOffsetOfLog(name) !== undefined);
    const mtimes = new Set(logs.map((log) => log.mtimeMicros));
    for (const { path, info } of segments) {
      const original = mtimes.has(info.mtimeMicros) ? undefined : logs.find(({ name }) => name === basename(path));
      if (original) using(this.disk.openForUpdate(path), (file) => finishFile(file, { ...info, ...original }));
    }
  }

  /** Should the run stop before the file is replaced, a link would share whatever a broker then does to it. */
  private link(path: string, kept: string): boolean {
    const parsed = parseOffsetFileName(basename(path));
    if (!parsed || !(parsed.leftover === "deleted" || this.linkable.has(parsed.offset))) return false;
    try {
      this.disk.link(this.disk.realPath(path), kept);
      return true;
    } catch (error) {
      if (error instanceof KsegError) return false;
      throw error;
    }
  }

  private async describe(files: PartitionFiles, settled: Partition): Promise<Manifest> {
    const end = await logEndOffset(this.context, settled);
    const originals = files.names().flatMap((name) => {
      const info = files.infoOf(name);
      return info?.kind === "file" ? [{ name, size: info.size, mtimeMicros: info.mtimeMicros }] : [];
    });
    return {
      source: resolve(settled.directory),
      logEndOffset: end,
      maxLogEndOffset: end,
      files: originals,
      checkpoints: {},
    };
  }

  private describeCheckpoint(kind: CheckpointKind): OriginalCheckpoint {
    const path = this.partition.logDirectory?.checkpointPath(kind);
    const size = path === undefined ? undefined : (this.disk.stat(path)?.size ?? -1);
    const whenEmpty = size === -1 ? "absent" : size === 0 ? "no-bytes" : undefined;
    return { offset: checkpointedOffset(this.partition, kind), whenEmpty };
  }
}

/** Where a plan moves the log's start: by its line in the checkpoint, and by deleting the oldest segments. */
function logStartsOf({ segments }: Partition, { steps, logEndOffset }: Plan<unknown>): number[] {
  const deleted = new Set(steps.flatMap((step) => (step.kind === "delete" ? [step.segment.baseOffset] : [])));
  const firstStaying = segments.find(({ baseOffset }) => !deleted.has(baseOffset));
  return [
    ...steps.flatMap((step) =>
      step.kind === "checkpoint" && step.checkpoint === "logStart" ? [step.offset ?? 0] : [],
    ),
    ...(firstStaying === segments[0] ? [] : [firstStaying?.baseOffset ?? logEndOffset]),
  ];
}

type Span = Pick<AbortedTransaction, "firstOffset" | "lastOffset">;

/** An earlier repair may have kept an index that cannot be decoded, and that could stand for anything. */
function spansOf(txnIndex: Buffer): Span[] {
  try {
    return decodeTxnIndex(txnIndex);
  } catch (error) {
    if (error instanceof MalformedError) return [{ firstOffset: 0, lastOffset: Number.POSITIVE_INFINITY }];
    throw error;
  }
}

/** The base offsets of segments that no broker will append to, cut back or recover. */
export function finishedSegments(partition: Partition): Set<number> {
  const safeBelow = partition.logDirectory
    ? Math.min(checkpointedOffset(partition, "recoveryPoint") ?? 0, checkpointedOffset(partition, "highWatermark") ?? 0)
    : Number.POSITIVE_INFINITY;
  const finished = partition.segments.filter(
    ({ nextBaseOffset, indexes }) =>
      nextBaseOffset !== undefined && nextBaseOffset <= safeBelow && indexes.index !== undefined,
  );
  return new Set(finished.map((segment) => segment.baseOffset));
}
