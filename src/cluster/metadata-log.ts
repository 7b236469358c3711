/** Reads `__cluster_metadata-0` as a starting broker does: the newest complete snapshot, then the log from its end. */

import { join } from "node:path";
import { describeError, KsegError, MalformedError, usageError } from "../base/errors.js";
import { CONTROL_TYPES, readControlType } from "../codec/batch/control.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import {
  BOOTSTRAP_FILE,
  kraftSnapshotEndOf,
  kraftSnapshotName,
  METADATA_PARTITION,
  QUORUM_STATE_FILE,
} from "../codec/files/names.js";
import type { Context } from "../io/context.js";
import type { Disk } from "../io/disk.js";
import { hasErrorCode } from "../io/disk.js";
import { readIfIntact } from "../io/files.js";
import type { DamageHandler } from "../log/damage.js";
import { damageError, isUnwrittenTail, unlessMalformed } from "../log/damage.js";
import { Log } from "../log/log.js";
import type { LogFile } from "../log/segment.js";
import { type BatchWalk, batchesIn } from "../log/walk.js";
import { MetadataImage } from "./metadata-image.js";
import { decodeQuorumState } from "./quorum-state.js";

// No file records the committed offset. A leader that cannot reach a majority resigns after three seconds, by default.
const UNCOMMITTED_WINDOW_MS = 5000;

export interface MetadataLog<Image = MetadataImage> {
  readonly directory: string;
  readonly image: Image;
  /** If not, damage hides later changes, and `image` is only what once held. */
  readonly isIntact: boolean;
  /** It holds no record, as after formatting. */
  readonly isEmpty: boolean;
  /** Whether it was read from its first record, with no snapshot. */
  readonly isFromStart: boolean;
  /** After the last record in `image`. */
  readonly endOffset: number;
  /** The leader epoch of that record. */
  readonly endEpoch: number;
  /** The controllers of its quorum, if its files name them. */
  readonly voterIds: readonly number[];
  /** Present if settings changed so near the log's end that the quorum may not have agreed: the image without those changes. */
  readonly committedImage?: MetadataImage;
}

/** A snapshot at offset 0 does not count: it holds only the bootstrap records. */
const isSnapshotOfLog = (name: string): boolean => (kraftSnapshotEndOf(name) ?? 0) > 0;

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
export const readMetadataLog = (context: Context, directory: string, notes: string[]): Promise<MetadataLog> =>
  readMetadataLogAs(MetadataImage, context, directory, notes);

/** The same, into an image that keeps more. */
export async function readMetadataLogAs<Image extends MetadataImage>(
  ImageType: new () => Image,
  context: Context,
  directory: string,
  notes: string[],
): Promise<MetadataLog<Image>> {
  let image = new ImageType();
  let isFromStart = true;
  let isIntact = true;
  const end = { endOffset: 0, endEpoch: 0 };
  try {
    const log = await Log.open(context, { directory });
    const snapshot = await readNewestSnapshot(ImageType, log, notes);
    isFromStart = snapshot === undefined;
    image = snapshot?.image ?? image;
    Object.assign(end, snapshot?.end);
    await replayLog(log, end, image, notes);
    if (image.isEmpty && log.fileNames.some(isSnapshotOfLog))
      throw new MalformedError("it has no segment and no intact snapshot", { file: directory });
  } catch (error) {
    isIntact = false;
    notes.push(
      `the metadata log cannot be read to its end (${describeFailure(error)}), so its settings may be out of date and are used ` +
        "only where they keep data; name an intact copy from another node with `metadataDirectory`, or give settings with `config`",
    );
  }
  const state = readIfIntact(context.disk, join(directory, QUORUM_STATE_FILE), decodeQuorumState);
  const voterIds = image.voterIds ?? state?.voterIds ?? [];
  const committedImage = voterIds.length > 1 ? image.withoutLastChanges(UNCOMMITTED_WINDOW_MS) : undefined;
  if (committedImage) {
    notes.push(
      "settings changed in the last seconds of the metadata log, and the quorum may not have committed that; " +
        "of the old and the new value, the one that keeps more data counts, unless you give it with `config`",
    );
  }
  const isEmpty = isIntact && image.isEmpty;
  return { directory, image, isIntact, isEmpty, isFromStart, ...end, voterIds, committedImage };
}

/** Replays whatever can be read of a damaged log, so `image` may lack any change. */
export async function salvageMetadataLog(context: Context, directory: string, image: MetadataImage): Promise<void> {
  const log = await Log.open(context, { directory });
  const snapshots = log.fileNames.filter(isSnapshotOfLog);
  // Where the log reaches back further than a snapshot, it has what damage took from the snapshot.
  const firstOffset = log.segments[0]?.baseOffset ?? Number.POSITIVE_INFINITY;
  const name = snapshots.findLast((one) => (kraftSnapshotEndOf(one) ?? 0) <= firstOffset) ?? snapshots[0];
  const endOffset = kraftSnapshotEndOf(name ?? "") ?? 0;
  if (name) await salvageSnapshot(context, join(directory, name), image);
  await salvage(context, log.batches({}, "skip"), image, firstOffset < endOffset && firstOffset > 0 ? endOffset : 0);
}

/** What `kafka-storage.sh format` left in a directory: in a file of its own or, in later releases, as a snapshot at offset 0. */
export async function salvageBootstrap(context: Context, directory: string, image: MetadataImage): Promise<void> {
  for (const file of [join(directory, BOOTSTRAP_FILE), join(directory, METADATA_PARTITION, kraftSnapshotName(0, 0))])
    if (context.disk.stat(file)) await salvageSnapshot(context, file, image);
}

const salvageSnapshot = (context: Context, path: string, image: MetadataImage): Promise<void> =>
  salvage(context, batchesIn(context, { path, baseOffset: 0 }, "skip"), image, 0);

async function salvage<File extends LogFile>(
  context: Context,
  walk: BatchWalk<File>,
  image: MetadataImage,
  fromOffset: number,
) {
  const records = new RecordCursor(context.limits);
  try {
    await walk.each((batch) => {
      for (records.open(batch); records.next(); )
        if (records.offset >= fromOffset) unlessMalformed(() => replay(image, records, batch));
    });
  } catch (error) {
    // A file that cannot be read is damage too.
    asFileFault(error);
  }
}

/** Throws a bug or an interrupt again, since neither is the fault of the files. */
function asFileFault(error: unknown): KsegError {
  if (!(error instanceof KsegError) || hasErrorCode(error, "interrupted")) throw error;
  return error;
}

function describeFailure(error: unknown): string {
  const failure = asFileFault(error);
  return describeError({ ...failure.toJSON(), remedy: failure instanceof MalformedError ? undefined : failure.remedy });
}

async function readNewestSnapshot<Image extends MetadataImage>(
  ImageType: new () => Image,
  { context, directory, fileNames }: Log,
  notes: string[],
) {
  for (const name of [...fileNames].reverse()) {
    const endOffset = kraftSnapshotEndOf(name) ?? 0;
    // One at offset 0 holds the bootstrap records, which the log repeats.
    if (endOffset === 0) continue;
    try {
      const image = new ImageType();
      await readSnapshot(context, join(directory, name), (records, batch) => replay(image, records, batch));
      // A snapshot is named OFFSET-EPOCH.checkpoint.
      return { end: { endOffset, endEpoch: Number.parseInt(name.split("-")[1], 10) }, image };
    } catch (error) {
      notes.push(`a metadata snapshot was skipped (${describeFailure(error)})`);
    }
  }
  return undefined;
}

/** Throws if it is damaged or incomplete. */
export async function readSnapshot(
  context: Context,
  path: string,
  visit?: (records: RecordCursor, batch: BatchView) => void,
): Promise<void> {
  const records = new RecordCursor(context.limits);
  let nextOffset = 0;
  let endsInFooter = false;
  // With a next offset it is no active segment, so zeros at its end are damage.
  const file = { path, baseOffset: 0, nextBaseOffset: Number.POSITIVE_INFINITY };
  await batchesIn(context, file, "refuse").each((batch) => {
    if (batch.baseOffset !== nextOffset) throw gap(nextOffset, batch.baseOffset);
    nextOffset = batch.lastOffset + 1;
    for (records.open(batch); records.next(); ) {
      endsInFooter = batch.isControl && CONTROL_TYPES[readControlType(records)] === "SNAPSHOT_FOOTER";
      visit?.(records, batch);
    }
  });
  if (!endsInFooter) throw new MalformedError("it ends before its footer", { file: path });
}

/** This log is never compacted, so any gap in its offsets is a loss. */
async function replayLog(
  log: Log,
  end: { endOffset: number; endEpoch: number },
  image: MetadataImage,
  notes: string[],
): Promise<void> {
  const startOffset = end.endOffset;
  const records = new RecordCursor(log.context.limits);
  let nextOffset = startOffset;
  const onDamage: DamageHandler = (damage, _, segment) => {
    if (!isUnwrittenTail(segment, damage)) throw damageError(segment, damage);
    if (damage.kind === "zeros") return;
    notes.push(`the metadata log ends in an unfinished write at offset ${nextOffset}, which a broker drops too`);
  };
  await log.batches({ fromOffset: startOffset }, onDamage).each((batch) => {
    if (batch.lastOffset < startOffset) return;
    const straddlesStart = nextOffset === startOffset && batch.baseOffset < startOffset;
    if (batch.baseOffset !== nextOffset && !straddlesStart) throw gap(nextOffset, batch.baseOffset);
    end.endOffset = nextOffset = batch.lastOffset + 1;
    end.endEpoch = batch.leaderEpoch;
    image.startBatch(Number(batch.maxTimestamp));
    for (records.open(batch); records.next(); ) if (records.offset >= startOffset) replay(image, records, batch);
  });
  const active = log.segments.at(-1);
  if (active && active.baseOffset > nextOffset) throw gap(nextOffset, active.baseOffset, active.path);
}

function replay(image: MetadataImage, records: RecordCursor, batch: BatchView): void {
  if (batch.isControl) image.replayControl(readControlType(records), records.borrowValue());
  else image.replay(records.borrowValue());
}

const gap = (expected: number, found: number, file?: string): MalformedError =>
  new MalformedError(`offset ${expected} should come next, but ${found} does`, { file });
