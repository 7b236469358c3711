import { basename, join } from "node:path";
import { METADATA_TOPIC, offsetFileName, parseOffsetFileName, QUORUM_STATE_FILE } from "../codec/files/names.js";
import type { Context } from "../io/context.js";
import { findLeftovers, type Leftovers, liveNameOf } from "./leftovers.js";
import type { PartitionLocation } from "./location.js";
import { checkpointedOffset } from "./location.js";
import { seekOffset } from "./reader/seek.js";
import { scanSegment } from "./reader/segment-reader.js";
import { INDEX_PARTS, openLoneSegment, type Segment } from "./segment.js";

/** A partition as a broker would load it: an interrupted swap counts as finished or as never begun. */
export interface Partition extends PartitionLocation {
  /** Oldest first. The last is the active one. */
  readonly segments: readonly Segment[];
  /** Producer snapshots, oldest first. */
  readonly snapshots: readonly { readonly offset: number; readonly path: string }[];
  /** Everything in the directory, sorted. */
  readonly fileNames: readonly string[];
  readonly leftovers: Leftovers;
}

export async function openPartition(context: Context, location: PartitionLocation): Promise<Partition> {
  const { directory } = location;
  const fileNames = context.disk.list(directory).sort();
  const leftovers = await findLeftovers(context, directory, fileNames);
  const paths = new Map(fileNames.map((name) => [name, join(directory, name)]));
  for (const name of leftovers.superseded) paths.delete(name);
  for (const name of leftovers.committed) paths.set(liveNameOf(name), join(directory, name));

  const offsetsOf = (part: string) =>
    [...paths.keys()].sort().flatMap((name) => {
      const offset = parseOffsetFileName(name)?.offset;
      return offset !== undefined && name === offsetFileName(offset, part) ? [offset] : [];
    });
  const pathOf = (offset: number, part: string) => paths.get(offsetFileName(offset, part));
  const segments = describeSegments(context, offsetsOf("log"), pathOf);
  const snapshots = offsetsOf("snapshot").map((offset) => ({ offset, path: pathOf(offset, "snapshot") ?? "" }));
  return { ...location, segments, snapshots, fileNames, leftovers };
}

export function describeSegments(
  { disk }: Context,
  baseOffsets: readonly number[],
  pathOf: (baseOffset: number, part: string) => string | undefined,
): Segment[] {
  return baseOffsets.flatMap((baseOffset, slot): Segment[] => {
    const path = pathOf(baseOffset, "log");
    // A running broker may have deleted it since the listing.
    const info = path === undefined ? undefined : disk.stat(path);
    if (path === undefined || !info) return [];
    const indexes = Object.fromEntries(INDEX_PARTS.map((part) => [part, pathOf(baseOffset, part)]));
    return [{ path, baseOffset, nextBaseOffset: baseOffsets[slot + 1], info, indexes }];
  });
}

/** One segment standing in for a partition, so that what reads partitions reads lone files too. */
export async function openSegmentAsPartition(
  context: Context,
  path: string,
  location: PartitionLocation,
): Promise<Partition> {
  const segment = await openLoneSegment(context, path);
  const leftovers = await findLeftovers(context, location.directory, []);
  const { directory, name } = location;
  return { directory, name, segments: [segment], snapshots: [], fileNames: [basename(path)], leftovers };
}

/** A renamed copy of the metadata log still has its `quorum-state`. */
export const isMetadataPartition = ({ name, fileNames }: Partition): boolean =>
  name?.topic === METADATA_TOPIC || fileNames.includes(QUORUM_STATE_FILE);

/** The first offset that consumers may read. It can lie inside a segment. */
export function logStartOffset(partition: Partition): number {
  return Math.max(checkpointedOffset(partition, "logStart") ?? 0, partition.segments[0]?.baseOffset ?? 0);
}

/** The offset behind the last intact batch, found with a short scan. */
export async function logEndOffset(context: Context, partition: Partition): Promise<number> {
  const active = partition.segments.at(-1);
  return active ? segmentEndOffset(context, active) : logStartOffset(partition);
}

/** Goes by the segment's own batches, so it lies beyond the next segment's base offset if the two overlap. */
export async function segmentEndOffset(context: Context, segment: Segment): Promise<number> {
  const unbounded = { ...segment, nextBaseOffset: undefined };
  let end = segment.baseOffset;
  const from = seekOffset(context, unbounded, Number.MAX_SAFE_INTEGER).position;
  const visit = (batch: { lastOffset: number }) => {
    end = batch.lastOffset + 1;
  };
  await scanSegment(context, unbounded, visit, { from, onDamage() {} });
  return end;
}
