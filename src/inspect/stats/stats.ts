/** Where the bytes are. */

import { basename, join } from "node:path";
import { describeError, type ErrorFields } from "../../base/errors.js";
import { locateLogs, type PartitionSelection, selectInAll, type Target } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { scratchDirectory } from "../../keys/scratch-directory.js";
import { Problems } from "../../log/damage.js";
import type { PartitionLocation } from "../../log/location.js";
import { labelOf } from "../../log/location.js";
import { logStartOffset, openPartition, openSegmentAsPartition, type Partition } from "../../log/log.js";
import { totalBytes } from "../../log/segment.js";
import { Census, type ContentStats, type DeepStats } from "./content.js";
import { describeSegment, type SegmentStats } from "./segments.js";

/** The options of `stats`. */
export interface StatsOptions extends CommonOptions, PartitionSelection, SettingsOptions {
  /** With `deep`: as for `compact`. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
  /** Reads every record. */
  readonly deep?: boolean;
}

export interface PartitionStats {
  readonly directory: string;
  /** Null for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  /** The topic's `cleanup.policy`; null if it is not known. */
  readonly policy: string | null;
  readonly segmentCount: number;
  /** Of the `.log` files. */
  readonly bytes: number;
  /** Indexes, snapshots and leftovers. The active segment's indexes are left out, as a broker keeps them sparse. */
  readonly otherBytes: number;
  readonly logStartOffset: number;
  /** Where the path named this partition or one of its segments. */
  readonly segments?: readonly SegmentStats[];
  /** With `deep`. */
  readonly content?: ContentStats;
}

export interface TopicStats {
  readonly topic: string;
  readonly policy: string | null;
  readonly partitionCount: number;
  readonly segmentCount: number;
  readonly bytes: number;
  readonly otherBytes: number;
}

/** What `stats` found. */
export interface StatsResult {
  readonly bytes: number;
  readonly otherBytes: number;
  /** For each path, the free space on its file system. */
  readonly paths: readonly { readonly path: string; readonly freeBytes: number }[];
  /** Both largest first. */
  readonly topics: readonly TopicStats[];
  readonly partitions: readonly PartitionStats[];
  /** With `deep`: over all the partitions. */
  readonly deep?: DeepStats;
  /** What could not be read, up to 100 places. */
  readonly problems: readonly ErrorFields[];
}

/** Each path is a log directory, a partition or a segment. Of a log directory, only `deep` reads the segments. */
export async function stats(path: string | readonly string[], options: StatsOptions = {}): Promise<StatsResult> {
  const context = new Context(options);
  const { disk } = context;
  const targets = locateLogs(disk, path);
  const nodeOf = await Node.openAll(context, targets, options);
  if (options.scratch !== undefined) scratchDirectory(context);
  const problems = new Problems();
  const census = options.deep ? new Census(context, problems) : undefined;
  const measured = new Map<string, PartitionStats>();
  for (const [target, locations] of selectInAll(disk, targets, options)) {
    for (const location of context.across("measuring", locations)) {
      try {
        await context.pace(0);
        const identity = disk.realPath(target.kind === "file" ? target.path : location.directory);
        if (measured.has(identity)) continue;
        const partition = await open(context, target, location);
        const sizes = measure(context, partition, nodeOf(target), problems);
        const segments = target.kind === "log-directory" ? undefined : await listSegments(context, partition, problems);
        measured.set(identity, { ...sizes, segments, content: await census?.take(partition) });
      } catch (error) {
        problems.add(error);
      }
    }
  }
  const partitions = [...measured.values()].sort((a, b) => b.bytes - a.bytes);
  return {
    bytes: sumOf(partitions, "bytes"),
    otherBytes: sumOf(partitions, "otherBytes"),
    paths: targets.map(({ path }) => ({ path, freeBytes: disk.freeBytes(path) })),
    topics: byTopic(partitions),
    partitions,
    deep: census?.result(),
    problems: [...new Map(problems.list.map((problem) => [describeError(problem), problem])).values()],
  };
}

const open = (context: Context, target: Target, location: PartitionLocation): Promise<Partition> =>
  target.kind === "file" ? openSegmentAsPartition(context, target.path, location) : openPartition(context, location);

/** A garbled checkpoint or setting is reported, and costs no partition its place in the count. */
function measure({ disk }: Context, partition: Partition, node: Node, problems: Problems): PartitionStats {
  const { directory, name, segments, fileNames } = partition;
  const attempt = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      problems.add(error);
      return undefined;
    }
  };
  const { index = "", timeindex = "" } = segments.at(-1)?.indexes ?? {};
  const leftOut = new Set([index, timeindex, ...segments.map(({ path }) => path)].map((path) => basename(path)));
  const others = fileNames.filter((file) => !leftOut.has(file)).map((file) => disk.stat(join(directory, file)));
  const policy = attempt(() => {
    const { isPolicyKnown, likelyPolicy } = node.settingsOf(partition);
    return isPolicyKnown ? (["compact", "delete"] as const).filter((pass) => likelyPolicy?.[pass]).join() : undefined;
  });
  return {
    directory,
    topic: name?.topic ?? null,
    partition: name?.partition ?? null,
    policy: policy ?? null,
    segmentCount: segments.length,
    bytes: totalBytes(segments),
    otherBytes: others.reduce((sum, info) => sum + (info?.kind === "file" ? info.size : 0), 0),
    logStartOffset: attempt(() => logStartOffset(partition)) ?? segments[0]?.baseOffset ?? 0,
  };
}

async function listSegments(context: Context, partition: Partition, problems: Problems): Promise<SegmentStats[]> {
  context.startPhase(`${labelOf(partition)}: reading batch headers`, totalBytes(partition.segments));
  const segments: SegmentStats[] = [];
  for (const segment of partition.segments) segments.push(await describeSegment(context, segment, problems));
  return segments;
}

const sumOf = (partitions: readonly PartitionStats[], field: "bytes" | "otherBytes" | "segmentCount"): number =>
  partitions.reduce((sum, partition) => sum + partition[field], 0);

function byTopic(partitions: readonly PartitionStats[]): TopicStats[] {
  const groups = new Map<string, PartitionStats[]>();
  for (const partition of partitions) {
    const topic = partition.topic ?? labelOf(partition);
    if (!groups.has(topic)) groups.set(topic, []);
    groups.get(topic)?.push(partition);
  }
  const topics = Array.from(groups, ([topic, members]) => ({
    topic,
    policy: members.find(({ policy }) => policy !== null)?.policy ?? null,
    partitionCount: members.length,
    segmentCount: sumOf(members, "segmentCount"),
    bytes: sumOf(members, "bytes"),
    otherBytes: sumOf(members, "otherBytes"),
  }));
  return topics.sort((a, b) => b.bytes - a.bytes);
}
