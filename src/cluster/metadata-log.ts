/** Reads `__cluster_metadata-0` as a starting broker does: the newest complete snapshot, then the log from its end. */

import { join } from "node:path";
import { describeError, KsegError, MalformedError, usageError } from "../base/errors.js";
import { CONTROL_TYPES, readControlType } from "../codec/batch/control.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import { kraftSnapshotEndOf, METADATA_PARTITION, QUORUM_STATE_FILE } from "../codec/files/names.js";
import type { Context } from "../io/context.js";
import type { Disk } from "../io/disk.js";
import { hasErrorCode } from "../io/disk.js";
import type { Damage } from "../log/damage.js";
import { damageError, isUnwrittenTail } from "../log/damage.js";
import { openPartition, type Partition } from "../log/log.js";
import { seekOffset } from "../log/reader/seek.js";
import { scanSegment } from "../log/reader/segment-reader.js";
import { findSegment } from "../log/segment.js";
import { MetadataImage } from "./metadata-image.js";

export interface MetadataLog {
  readonly directory: string;
  readonly image: MetadataImage;
  /** If not, damage hides later changes, and `image` is only what once held. */
  readonly isIntact: boolean;
}

/** Takes the partition itself, under any name, or the directory that holds it. */
export function namedMetadataLog(disk: Disk, path: string): string {
  const names = disk.stat(path)?.kind === "directory" ? disk.list(path) : [];
  if (names.includes(METADATA_PARTITION)) return join(path, METADATA_PARTITION);
  if (path.replace(/[/\\]+$/, "").endsWith(METADATA_PARTITION) && names.length > 0) return path;
  if (names.some((name) => name === QUORUM_STATE_FILE || kraftSnapshotEndOf(name) !== undefined)) return path;
  throw usageError({
    code: "not-kafka-data",
    file: path,
    problem: `there is no ${METADATA_PARTITION} here`,
    remedy: "`metadataDirectory` takes the broker's metadata.log.dir, which by default is the first of its log.dirs",
  });
}

/** Damage is never thrown: it is explained in `notes`. */
export async function readMetadataLog(context: Context, directory: string, notes: string[]): Promise<MetadataLog> {
  let image = new MetadataImage();
  try {
    const partition = await openPartition(context, { directory });
    const snapshot = await readNewestSnapshot(context, partition, notes);
    if (!snapshot && partition.segments.length === 0) {
      throw new MalformedError("it has neither segments nor a snapshot", { file: directory });
    }
    image = snapshot?.image ?? image;
    await replayLog(context, partition, snapshot?.endOffset ?? 0, image, notes);
    return { directory, image, isIntact: true };
  } catch (error) {
    notes.push(
      `the metadata log cannot be read to its end (${describeFailure(error)}), so its settings may be stale and count ` +
        "only where they keep data; name an intact copy from another node with --metadata-dir, or give settings with --config",
    );
    return { directory, image, isIntact: false };
  }
}

/** Throws again what is no fault of the files. */
function describeFailure(error: unknown): string {
  if (!(error instanceof KsegError) || hasErrorCode(error, "interrupted")) throw error;
  const failure: KsegError = error;
  return describeError({ ...failure.toJSON(), remedy: failure instanceof MalformedError ? undefined : failure.remedy });
}

async function readNewestSnapshot(context: Context, { directory, fileNames }: Partition, notes: string[]) {
  for (const name of [...fileNames].reverse()) {
    const endOffset = kraftSnapshotEndOf(name) ?? 0;
    // One at offset 0 holds the bootstrap records, which the log repeats.
    if (endOffset === 0) continue;
    try {
      return { endOffset, image: await readSnapshot(context, join(directory, name)) };
    } catch (error) {
      notes.push(`a metadata snapshot was passed over (${describeFailure(error)})`);
    }
  }
  return undefined;
}

async function readSnapshot(context: Context, path: string): Promise<MetadataImage> {
  const image = new MetadataImage();
  const records = new RecordCursor(context.limits);
  let nextOffset = 0;
  let endsInFooter = false;
  await scanSegment(context, { path, baseOffset: 0 }, (batch) => {
    if (batch.baseOffset !== nextOffset) throw gap(nextOffset, batch.baseOffset);
    nextOffset = batch.lastOffset + 1;
    for (records.open(batch); records.next(); ) {
      endsInFooter = batch.isControl && CONTROL_TYPES[readControlType(records)] === "SNAPSHOT_FOOTER";
      if (!batch.isControl) image.replay(records.borrowValue());
    }
  });
  if (!endsInFooter) throw new MalformedError("it ends before its footer", { file: path });
  return image;
}

/** This log is never compacted, so any gap in its offsets is a loss. */
async function replayLog(
  context: Context,
  { segments }: Partition,
  startOffset: number,
  image: MetadataImage,
  notes: string[],
): Promise<void> {
  const records = new RecordCursor(context.limits);
  let nextOffset = startOffset;
  const visit = (batch: BatchView) => {
    if (batch.lastOffset < startOffset && nextOffset === startOffset) return;
    const straddlesStart = nextOffset === startOffset && batch.baseOffset < startOffset;
    if (batch.baseOffset !== nextOffset && !straddlesStart) throw gap(nextOffset, batch.baseOffset);
    nextOffset = batch.lastOffset + 1;
    if (batch.isControl) return;
    for (records.open(batch); records.next(); ) if (records.offset >= startOffset) image.replay(records.borrowValue());
  };
  for (const segment of segments.slice(Math.max(findSegment(segments, startOffset), 0))) {
    if (segment.baseOffset > nextOffset) throw gap(nextOffset, segment.baseOffset, segment.path);
    const onDamage = (damage: Damage) => {
      if (!isUnwrittenTail(segment, damage)) throw damageError(segment, damage);
      if (damage.kind === "zeros") return;
      notes.push(`the metadata log ends in an unfinished write at offset ${nextOffset}, which a broker drops too`);
    };
    await scanSegment(context, segment, visit, { from: seekOffset(context, segment, nextOffset).position, onDamage });
  }
}

const gap = (expected: number, found: number, file?: string): MalformedError =>
  new MalformedError(`offset ${expected} should come next, but ${found} does`, { file });
