import { basename, dirname, join } from "node:path";
import { usageError } from "../base/errors.js";
import { firstWhere } from "../base/search.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import { SEGMENT_PARTS, type SegmentPart } from "../codec/files/names.js";
import { type AbortedTransaction, decodeTxnIndex } from "../codec/index/txn-index.js";
import type { Context } from "../io/context.js";
import { diskError, type FileInfo } from "../io/disk.js";
import { decodeFile } from "../io/files.js";
import { STOP } from "./damage.js";
import type { KeptRange } from "./kept-ranges.js";
import { batchesIn } from "./walk.js";

export type IndexPart = Exclude<SegmentPart, "log">;

/** As much of a segment as reading its log takes. */
export interface LogFile {
  readonly path: string;
  readonly baseOffset: number;
  /** The base offset of the segment that follows, if there is one. */
  readonly nextBaseOffset?: number;
  /** Given these, the log reads as if it held nothing else. */
  readonly kept?: readonly KeptRange[];
  readonly indexes?: Segment["indexes"];
}

export interface Segment extends LogFile {
  /** Of the `.log`, when it was listed. Its size may include preallocated zeros: `Log.sizeOf` counts only data. */
  readonly info: FileInfo;
  /** The paths of the indexes that exist. */
  readonly indexes: Readonly<Partial<Record<IndexPart, string>>>;
}

export const INDEX_PARTS = SEGMENT_PARTS.filter((part) => part !== "log");

/** What there is to read, for progress. */
export const totalBytes = (segments: readonly Segment[]): number =>
  segments.reduce((sum, segment) => sum + segment.info.size, 0);

export const mtimeMsOf = (segment: Segment): number => Math.floor(segment.info.mtimeMicros / 1000);

export function readAbortedTransactions({ disk }: Context, segment: Segment): AbortedTransaction[] {
  const path = segment.indexes.txnindex;
  return path === undefined ? [] : decodeFile(disk, path, decodeTxnIndex);
}

/** Of a partition's entries, in the order of their markers, those whose markers lie in the segment. */
export function abortsWithin(
  { baseOffset, nextBaseOffset = Number.POSITIVE_INFINITY }: Pick<LogFile, "baseOffset" | "nextBaseOffset">,
  aborts: readonly AbortedTransaction[],
): AbortedTransaction[] {
  const firstFrom = (offset: number) => firstWhere(aborts.length, (slot) => aborts[slot].lastOffset >= offset);
  return aborts.slice(firstFrom(baseOffset), firstFrom(nextBaseOffset));
}

/** The slot of the last segment whose base offset is at most `offset`, by binary search; -1 if there is none. */
export function findSegment(segments: readonly Pick<LogFile, "baseOffset">[], offset: number): number {
  return firstWhere(segments.length, (slot) => segments[slot].baseOffset > offset) - 1;
}

/** From the one that holds `offset` on. */
export const segmentsFrom = <File extends LogFile>(segments: readonly File[], offset: number): readonly File[] =>
  segments.slice(Math.max(findSegment(segments, offset), 0));

export const endsAtOrBelow = ({ nextBaseOffset }: LogFile, offset: number): boolean =>
  nextBaseOffset !== undefined && nextBaseOffset <= offset;

/**
 * The segment that a file belongs to, apart from any partition. `path` is its log or one of its indexes, perhaps renamed
 * (`broken.log`), in which case the first batch stands in for the base offset. KRaft snapshots are logs too.
 */
export async function openLoneSegment(context: Context, path: string): Promise<Segment> {
  const { disk } = context;
  const [, stem, part, leftover = ""] = /^(.*)\.(log|index|timeindex|txnindex)(\.\w+)?$/.exec(basename(path)) ?? [];
  const pathOf = (other: SegmentPart) => join(dirname(path), `${stem}.${other}${leftover}`);
  const logPath = part === undefined || part === "log" ? path : pathOf("log");
  const info = disk.stat(logPath);
  if (!info) {
    throw usageError({
      code: "log-missing",
      file: path,
      problem: `its log, ${logPath}, is missing`,
      remedy: "put both files in the same directory",
    });
  }
  const present = stem === undefined ? [] : INDEX_PARTS.filter((index) => disk.stat(pathOf(index)));
  const indexes = Object.fromEntries(present.map((index) => [index, pathOf(index)]));
  const isNamedForOffset = /^\d+$/.test(stem ?? "") && Number.isSafeInteger(Number(stem));
  return {
    path: logPath,
    baseOffset: isNamedForOffset ? Number(stem) : await firstOffsetOf(context, logPath),
    info,
    indexes,
  };
}

async function firstOffsetOf(context: Context, path: string): Promise<number> {
  const records = new RecordCursor(context.limits);
  let offset = 0;
  const visit = (batch: BatchView) => {
    offset = batch.recordCount === undefined && records.open(batch).next() ? records.offset : batch.baseOffset;
    return STOP;
  };
  await batchesIn(context, { path, baseOffset: 0, nextBaseOffset: Number.MAX_SAFE_INTEGER }, "skip").each(visit);
  return offset;
}

export function describeSegments(
  { disk }: Context,
  baseOffsets: readonly number[],
  pathOf: (baseOffset: number, part: string) => string | undefined,
  isLazy = false,
): Segment[] {
  const indexesOf = (baseOffset: number) => ({
    index: pathOf(baseOffset, "index"),
    timeindex: pathOf(baseOffset, "timeindex"),
    txnindex: pathOf(baseOffset, "txnindex"),
  });
  const describe = (baseOffset: number, slot: number): Segment | undefined => {
    const path = pathOf(baseOffset, "log");
    if (path === undefined) return undefined;
    const nextBaseOffset = baseOffsets[slot + 1];
    // A running broker may have deleted it since the listing.
    let info = isLazy ? undefined : disk.stat(path);
    if (!isLazy) return info && { path, baseOffset, nextBaseOffset, info, indexes: indexesOf(baseOffset) };
    return {
      path,
      baseOffset,
      nextBaseOffset,
      get indexes() {
        return indexesOf(baseOffset);
      },
      get info() {
        info ??= disk.stat(path);
        if (!info) throw diskError("ENOENT", "read", path);
        return info;
      },
    };
  };
  return baseOffsets.map(describe).filter((segment) => segment !== undefined);
}
