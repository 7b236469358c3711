/** Keeps each file of a partition before it is replaced or removed. See manifest.ts for the format. */

import { basename, join, resolve } from "node:path";
import { KsegError, MalformedError, refusal } from "../../../base/errors.js";
import { firstWhere } from "../../../base/search.js";
import { type CheckpointKind, offsetFileName, parseOffsetFileName } from "../../../codec/files/names.js";
import { type AbortedTransaction, decodeTxnIndex } from "../../../codec/index/txn-index.js";
import type { Disk } from "../../../io/disk.js";
import {
  copyToNewFile,
  decodeFile,
  ensureDirectory,
  finishFile,
  ownershipIn,
  tidyUp,
  unlinkIfPresent,
  using,
} from "../../../io/files.js";
import { unlessMalformed } from "../../../log/damage.js";
import { checkpointedOffset, labelOf } from "../../../log/location.js";
import type { Log } from "../../../log/log.js";
import type { FileKeeper, PartitionFiles } from "../partition-files.js";
import type { Plan } from "../plan.js";
import { swapKeepsTransactions } from "../swap.js";
import { checksumsOf } from "./checksums.js";
import type { OriginalFile } from "./manifest.js";
import {
  baseOffsetOfLog,
  MANIFEST_FILE,
  type Manifest,
  type OriginalCheckpoint,
  originalLogsOf,
  readManifest,
  writeManifest,
} from "./manifest.js";
import { isUntouched, requireUnchanged } from "./unchanged.js";

export const PARTIAL_COPY = "partial";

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
    problem: "`backup` holds something other than a backup",
    remedy: "choose a new or empty directory",
  });
}

export class PartitionBackup implements FileKeeper {
  private readonly disk: Disk;
  /** The names of the files to keep. */
  private originals = new Set<string>();
  private linkable = new Set<number>();
  private aborts: Span[] | undefined;

  private constructor(
    private readonly log: Log,
    private readonly folder: string,
    private readonly earlier: Manifest | undefined,
  ) {
    this.disk = log.context.disk;
  }

  /** Only reads. An earlier backup of the same partition is continued, so that `undo` goes back to before both runs. */
  static async check(log: Log, directory: string): Promise<PartitionBackup> {
    const folder = join(directory, labelOf(log));
    const found = readManifest(log.context.disk, folder);
    // What an erasure has left is not the original, and a further run may keep records that the erasure took out.
    const earlier = found && { ...found, outlines: undefined };
    if (earlier && earlier.source !== resolve(log.directory)) {
      throw refusal({
        code: "not-empty",
        file: folder,
        problem: `this is a backup of ${earlier.source}`,
        remedy: "choose another directory",
      });
    }
    if (earlier) await requireUnchanged(log, folder, earlier);
    return new PartitionBackup(log, folder, earlier);
  }

  /** Writes the manifest. `files` must have been settled, and not yet changed otherwise. */
  async begin(files: PartitionFiles, settled: Log, plan: Plan<unknown>): Promise<void> {
    const { disk, folder, log } = this;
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
    const maxLogStartOffset = Math.max(
      base.maxLogStartOffset ?? 0,
      unlessMalformed(() => settled.startOffset) ?? 0,
      ...starts,
    );
    const lines = Object.fromEntries([...kinds].map((kind) => [kind, this.describeCheckpoint(kind)]));
    const maxLogEndOffset = Math.max(base.maxLogEndOffset, plan.logEndOffset);
    const holdsDamage = base.holdsDamage || plan.changesDamage || undefined;
    const checkpoints = { ...lines, ...base.checkpoints };
    const originals = await this.addChecksums(settled, plan, base.files);

    ensureDirectory(disk, folder, disk.stat(log.directory) ?? ownershipIn(disk, log.directory));
    unlinkIfPresent(disk, join(folder, PARTIAL_COPY));
    writeManifest(log, folder, {
      ...base,
      files: originals,
      maxLogStartOffset,
      maxLogEndOffset,
      holdsDamage,
      checkpoints,
    });
    // What stands in the place of a kept file that has been lost is not the original.
    const isLost = ({ name, isKept }: OriginalFile) => isKept && !disk.stat(join(folder, name));
    this.originals = new Set(originals.filter((file) => !isLost(file)).map((file) => file.name));
    this.linkable = finishedSegments(log);
    // These are kept to be looked at. Being no file of the partition's, they are not put back.
    for (const kind of log.logDirectory?.garbled ?? []) {
      const path = log.logDirectory?.checkpointPath(kind) ?? "";
      this.originals.add(basename(path));
      this.keep([[basename(path), path]], true);
    }
  }

  /** Covers the logs that the plan rewrites. A log that is only deleted is not read, so `retain` just has to link it. */
  private async addChecksums(
    { segments }: Log,
    { steps, changesDamage }: Plan<unknown>,
    files: readonly OriginalFile[],
  ): Promise<OriginalFile[]> {
    // Which segments are merged is not known until the others have been rewritten.
    const rewritten = steps.some(({ kind }) => kind === "merge")
      ? segments
      : steps.flatMap((step) =>
          step.kind === "replace" || step.kind === "cut" || (step.kind === "delete" && changesDamage)
            ? [step.segment]
            : [],
        );
    const bases = new Set(rewritten.map(({ baseOffset }) => baseOffset));
    const byName = new Map(segments.filter((it) => bases.has(it.baseOffset)).map((it) => [basename(it.path), it]));
    const result: OriginalFile[] = [];
    for (const file of files) {
      const segment = byName.get(file.name);
      // A log that an earlier run did not come to keep may have been damaged since, and is kept as it is now.
      let checksums = file.isKept || this.disk.stat(join(this.folder, file.name)) ? file.checksums : undefined;
      // Size and mtime prove the original only where there are no checksums, since a rewrite may keep both.
      if (segment && isUntouched(file, segment.info)) checksums ??= await checksumsOf(this.log.context, segment.path);
      result.push({ ...file, checksums, replacedBy: undefined });
    }
    return result;
  }

  /**
   * Undoing a merge is a split, and a 2.x broker that has to finish a split forgets the aborted transactions that span
   * its pieces. So segments are not merged at such an offset. Before 2.3 it may forget all of a piece's, so there a
   * segment that once had any stays alone.
   */
  keepsApart(offset: number): boolean {
    this.aborts ??= joined(this.findAborts());
    const { aborts } = this;
    const begun = firstWhere(aborts.length, (slot) => aborts[slot].firstOffset >= offset);
    return begun > 0 && offset <= aborts[begun - 1].lastOffset;
  }

  private findAborts(): Span[] {
    const { disk, folder, log, originals } = this;
    const bases = [...originals].flatMap((name) => baseOffsetOfLog(name) ?? []);
    const isSwapSafe = swapKeepsTransactions((name) => log.fileNames.includes(name));
    return bases.flatMap((base, slot) => {
      const name = offsetFileName(base, "txnindex");
      const paths = originals.has(name) ? [join(folder, name), join(log.directory, name)] : [];
      const path = paths.find((candidate) => disk.stat(candidate));
      const spans = path === undefined ? [] : decodeFile(disk, path, spansOf);
      if (isSwapSafe || spans.length === 0) return spans;
      return [...spans, { firstOffset: base - 1, lastOffset: bases[slot + 1] ?? base }];
    });
  }

  keep(files: Parameters<FileKeeper["keep"]>[0], changesInPlace: boolean): void {
    const added = files.filter(([name, path]) => this.add(name, path, changesInPlace));
    if (added.length > 0) this.disk.syncDirectory(this.folder);
  }

  /** Returns whether the folder has changed. */
  private add(name: string, path: string, changesInPlace: boolean): boolean {
    const { disk, folder } = this;
    const kept = join(folder, name);
    const isKept = disk.stat(kept) !== undefined;
    if (!this.originals.has(name) || (isKept && !changesInPlace)) return false;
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
      this.log.context.charge(2 * (disk.stat(kept)?.size ?? 0));
    }
    return true;
  }

  /** A cut that was stopped early left its log with a new mtime, which a rewrite would pass on and `undo` take for a broker's. */
  private finishCuts({ segments }: Log, manifest: Manifest): void {
    const logs = originalLogsOf(manifest);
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

  private async describe(files: PartitionFiles, settled: Log): Promise<Manifest> {
    const { storedOffset: end } = await settled.end();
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
    const path = this.log.logDirectory?.checkpointPath(kind);
    const size = path === undefined ? undefined : (this.disk.stat(path)?.size ?? -1);
    const whenEmpty = size === -1 ? "absent" : size === 0 ? "no-bytes" : undefined;
    return { offset: checkpointedOffset(this.log, kind), whenEmpty };
  }
}

/** Where a plan moves the log's start: by its line in the checkpoint, and by deleting the oldest segments. */
function logStartsOf({ segments }: Log, { steps, logEndOffset }: Plan<unknown>): number[] {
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

/** In order, and with those that overlap made one. */
function joined(spans: Span[]): Span[] {
  const result: { firstOffset: number; lastOffset: number }[] = [];
  for (const { firstOffset, lastOffset } of spans.sort((a, b) => a.firstOffset - b.firstOffset)) {
    const last = result.at(-1);
    if (last && firstOffset <= last.lastOffset) last.lastOffset = Math.max(last.lastOffset, lastOffset);
    else result.push({ firstOffset, lastOffset });
  }
  return result;
}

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
export function finishedSegments(log: Log): Set<number> {
  const safeBelow = log.logDirectory
    ? Math.min(checkpointedOffset(log, "recoveryPoint") ?? 0, checkpointedOffset(log, "highWatermark") ?? 0)
    : Number.POSITIVE_INFINITY;
  const finished = log.segments.filter(
    ({ nextBaseOffset, indexes }) =>
      nextBaseOffset !== undefined && nextBaseOffset <= safeBelow && indexes.index !== undefined,
  );
  return new Set(finished.map((segment) => segment.baseOffset));
}
