import { basename } from "node:path";
import { usageError } from "../../base/errors.js";
import { locateTarget, type Target } from "../../cluster/locate.js";
import { parseOffsetFileName } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import { openPartition, openSegmentAsPartition, type Partition } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";

/** The segments that a query reads, and the partition whose log start and transaction markers apply to them. */
export interface QuerySource {
  readonly partition: Partition;
  readonly segments: readonly Segment[];
}

export const isLogFile = (target: Target): boolean =>
  target.kind === "file" && (target.fileKind === "log" || target.fileKind === "kraft-snapshot");

/** For a caller that has no use for a file without records. */
export function locateLog({ disk }: Context, path: string): Target {
  const target = locateTarget(disk, path);
  if (target.kind !== "file" || isLogFile(target)) return target;
  throw holdsNoRecords(path);
}

export const holdsNoRecords = (file: string) =>
  usageError({
    code: "not-kafka-data",
    file,
    problem: "this file holds no records",
    remedy: "name a .log file, a partition or a log directory",
  });

/** A file that is a live segment is read as part of its partition, and any other as a log of its own. */
export async function openSource(context: Context, target: Target, location: PartitionLocation): Promise<QuerySource> {
  if (target.kind !== "file") {
    const partition = await openPartition(context, location);
    return { partition, segments: partition.segments };
  }
  const name = basename(target.path);
  if (location.name && parseOffsetFileName(name)?.part === "log") {
    const partition = await openPartition(context, location);
    const segment = partition.segments.find(({ path }) => basename(path) === name);
    if (segment) return { partition, segments: [{ ...segment, path: target.path }] };
  }
  const partition = await openSegmentAsPartition(context, target.path, location);
  return { partition, segments: partition.segments };
}
