/** Another copy of a partition, and whether it can stand in for a range of offsets. It is only read. */

import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { ErrorCode } from "../../base/error-codes.js";
import type { KsegError } from "../../base/errors.js";
import { refusal } from "../../base/errors.js";
import { firstWhere } from "../../base/search.js";
import type { Target } from "../../cluster/locate.js";
import { listPartitions } from "../../cluster/locate.js";
import { NONE } from "../../codec/batch/layout.js";
import { decodeBatches } from "../../codec/batch/records.js";
import { partitionKey } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { KeptRange } from "../../log/kept-ranges.js";
import type { PartitionLocation } from "../../log/location.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import { segmentsFrom } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";
import type { Loss } from "./details.js";
import { baseOffsetOf } from "./indexes.js";
import type { Salvage } from "./salvage.js";
import { rangesOf } from "./salvage.js";

/** Offsets that a log lacks. */
export interface LostRange {
  readonly from: number;
  readonly to: number;
  /** At the log's end, where that is not known: the log may have come further than `to`. */
  readonly isOpenEnded?: boolean;
  /** The damaged bytes that stand in their place. */
  readonly sizeBytes: number;
}

export interface IntactBatch {
  readonly baseOffset: number;
  readonly endOffset: number;
  readonly epoch: number;
  readonly crc: number;
  readonly range: KeptRange & { readonly path: string };
}

/** A log's batches as salvage would keep them, since a wrong offset or epoch passes the CRC. Each segment is read once. */
export class IntactBatches {
  private readonly salvages = new Map<Segment, Salvage>();

  constructor(
    readonly log: Log,
    private readonly salvage: (segment: Segment) => Promise<Salvage>,
  ) {}

  async of(segment: Segment): Promise<Salvage> {
    const salvage = this.salvages.get(segment) ?? (await this.salvage(segment));
    this.salvages.set(segment, salvage);
    return salvage;
  }

  /** Those that have any of these offsets. */
  async between(from: number, to: number): Promise<IntactBatch[]> {
    const batches: IntactBatch[] = [];
    for (const segment of this.segmentsBetween(from, to)) {
      const { table, slots } = await this.of(segment);
      const first = firstWhere(slots.length, (place) => table.endOffsetOf(slots[place]) > from);
      for (const slot of slots.slice(
        first,
        firstWhere(slots.length, (place) => table.baseOffsets[slots[place]] >= to),
      )) {
        batches.push({
          baseOffset: table.baseOffsets[slot],
          endOffset: table.endOffsetOf(slot),
          epoch: table.epochs[slot],
          crc: table.crcs[slot],
          range: { ...rangesOf(table, [slot])[0], path: segment.path },
        });
      }
    }
    return batches;
  }

  async lossBetween(from: number, to: number): Promise<Loss | undefined> {
    const losses: (readonly Loss[])[] = [];
    for (const segment of this.segmentsBetween(from, to)) losses.push((await this.of(segment)).losses);
    return losses.flat().find(({ firstOffset, lastOffset }) => firstOffset < to && (lastOffset ?? from) >= from);
  }

  private segmentsBetween(from: number, to: number): Segment[] {
    return segmentsFrom(this.log.segments, from).filter(({ baseOffset }) => baseOffset < to);
  }
}

/** The copies of `log` among `targets`. A renamed one says nothing of its partition, so it serves only if there is no choice. */
export function findDonors(log: Log, targets: readonly Target[], isOnlyPartition: boolean): PartitionLocation[] {
  const { disk } = log.context;
  const isCopy = ({ name }: PartitionLocation) =>
    name && log.name ? partitionKey(name) === partitionKey(log.name) : isOnlyPartition;
  return targets
    .flatMap((target) =>
      target.kind === "log-directory"
        ? listPartitions(disk, target).filter(({ name }) => log.name && name.state === "live")
        : [target.location],
    )
    .filter((location) => isCopy(location) && disk.realPath(location.directory) !== disk.realPath(log.directory));
}

export const unfitDonor = (code: ErrorCode, file: string, problem: string): KsegError =>
  refusal({ code, file, problem, remedy: "give another replica as `from`, or use `refetch` or `salvage`" });

/** The donor's batches for a gap in `own`. Throws unless they are all that the gap can have held. */
export async function takeGap(
  own: IntactBatches,
  donor: IntactBatches,
  gap: LostRange,
  isCompacted: boolean | undefined,
): Promise<IntactBatch[]> {
  const diverges = (offset: number, how: string) =>
    unfitDonor(
      "donor-diverges",
      donor.log.directory,
      `it diverges from ${own.log.directory} at offset ${offset}: ${how}`,
    );
  const [[before], [after]] = [await own.between(gap.from - 1, gap.from), await own.between(gap.to, gap.to + 1)];
  for (const ours of [before ?? [], after ?? []].flat()) {
    const [theirs] = await donor.between(ours.baseOffset, ours.endOffset);
    if (theirs && !(await areAlike(own.log.context, ours, theirs)))
      throw diverges(ours.baseOffset, "the batches differ");
  }

  const listed = own.log.leaderEpochs() ?? [];
  const batches: IntactBatch[] = [];
  for (const batch of await donor.between(gap.from, gap.isOpenEnded ? Number.POSITIVE_INFINITY : gap.to)) {
    const { baseOffset, endOffset, epoch } = batch;
    const due = listed.findLast(({ startOffset }) => startOffset <= baseOffset)?.epoch;
    const isInEpoch =
      epoch === NONE ||
      (due === undefined ? epoch >= (before?.epoch ?? 0) && epoch <= (after?.epoch ?? epoch) : epoch === due);
    // Beyond what this log is known to have had, it takes only what it could have had.
    if (baseOffset >= gap.to && !(isInEpoch && baseOffset === batches.at(-1)?.endOffset)) break;
    if (!isInEpoch)
      throw diverges(baseOffset, `its batch has leader epoch ${epoch}, which this log did not have there`);
    if ((before && baseOffset < gap.from) || (after && endOffset > gap.to))
      throw diverges(baseOffset, "its batch does not fit");
    batches.push(batch);
  }

  let offset = Math.max(gap.from, checkpointedOffset(own.log, "logStart") ?? 0);
  for (const { baseOffset, endOffset } of [...batches, { baseOffset: gap.to, endOffset: gap.to }]) {
    if (baseOffset > offset) await requireCleaned(donor, offset, baseOffset, isCompacted);
    offset = Math.max(offset, endOffset);
  }
  return batches;
}

/** Only the cleaner may have taken offsets from a donor. Any other hole may stand for records that the damaged log had. */
async function requireCleaned(
  donor: IntactBatches,
  from: number,
  to: number,
  isCompacted: boolean | undefined,
): Promise<void> {
  const { log } = donor;
  const lacks = `it lacks offsets ${from} to ${to - 1} too`;
  const loss = await donor.lossBetween(from, to);
  if (loss)
    throw unfitDonor(
      "donor-incomplete",
      log.directory,
      `${lacks}: at byte ${loss.position} of ${basename(loss.file)}, ${loss.problem}`,
    );
  const isCleaned = log.logDirectory
    ? isCompacted !== false && to <= (checkpointedOffset(log, "cleaner") ?? 0)
    : isCompacted;
  const isHeld = from >= (log.segments[0]?.baseOffset ?? to) && to <= (await log.end()).offset;
  if (isCleaned && isHeld && !missingLogs(log).some((offset) => offset >= from && offset < to)) return;
  const hint =
    isHeld && isCompacted === undefined && !log.logDirectory
      ? ', and is not known to be compacted (`config: { "cleanup.policy": "compact" }`)'
      : "";
  throw unfitDonor("donor-incomplete", log.directory, lacks + hint);
}

/** The base offsets of segments of which only indexes are left. */
export const missingLogs = ({ leftovers }: Log): number[] =>
  leftovers.orphaned.flatMap((name) => baseOffsetOf(name) ?? []);

/** Either may have been compacted or recompressed, so what counts are the records that both still have. */
async function areAlike(context: Context, ours: IntactBatch, theirs: IntactBatch): Promise<boolean> {
  const isCurrent = ours.epoch !== NONE && theirs.epoch !== NONE;
  if (isCurrent && (["epoch", "baseOffset", "endOffset"] as const).some((field) => ours[field] !== theirs[field]))
    return false;
  if (ours.crc === theirs.crc) return true;
  const [a, b] = [await contentsOf(context, ours), await contentsOf(context, theirs)];
  return [...a].every(([offset, content]) => !b.has(offset) || isDeepStrictEqual(b.get(offset), content));
}

async function contentsOf(context: Context, { baseOffset, range }: IntactBatch): Promise<Map<number, unknown>> {
  const contents = new Map<number, unknown>();
  await batchesIn(context, { path: range.path, baseOffset, kept: [range] }, "refuse").each(({ bytes, start, end }) => {
    for (const { offset, key, value } of decodeBatches(Buffer.from(bytes.subarray(start, end)))[0].records)
      contents.set(offset, [key, value]);
  });
  return contents;
}
