/** Where the bytes are. */

import { basename, join } from "node:path";
import { type ErrorFields, KsegError } from "../../base/errors.js";
import { locateLogs, openTargetLog, type PartitionSelection, selectInAll } from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { type CommonOptions, Context, withinMemory } from "../../io/context.js";
import { Problems } from "../../log/damage.js";
import { labelOf } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { totalBytes } from "../../log/segment.js";
import { ContentCounter, type ContentStats, type DeepStats } from "./content.js";
import { listSegments, type SegmentStats } from "./segments.js";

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
  /** What the directory's name marks it as, unless it is the live replica. */
  readonly state?: "future" | "delete" | "stray";
  /** The topic's `cleanup.policy`; null if it is not known. */
  readonly policy: string | null;
  readonly segmentCount: number;
  /** Of the data in the `.log` files, without preallocated zeros. */
  readonly bytes: number;
  /** Indexes, snapshots and leftovers. The active segment's indexes are left out, as a broker keeps them sparse. */
  readonly otherBytes: number;
  readonly logStartOffset: number;
  /** Where the log starts below its first segment: the records before this are in tiered storage. */
  readonly localStartOffset?: number;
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
  /** What could not be read or is in doubt, up to 100 places. */
  readonly problems: readonly ErrorFields[];
}

export async function stats(path: string | readonly string[], options: StatsOptions = {}): Promise<StatsResult> {
  const context = new Context(options.deep ? withinMemory(options) : options);
  const { disk } = context;
  const targets = locateLogs(disk, path);
  const nodeOf = await Node.openAll(context, targets, options);
  const problems = new Problems();
  const contents = options.deep ? new ContentCounter(problems) : undefined;
  const partitions: PartitionStats[] = [];
  for (const [target, locations] of selectInAll(disk, targets, options)) {
    for (const location of context.across("measuring", locations)) {
      await context.pace(0);
      const log = await openTargetLog(context, target, location).catch((error) => problems.add(error));
      if (!log) continue;
      const sizes = measure(log, nodeOf(target), problems);
      let segments: SegmentStats[] | undefined;
      let content: ContentStats | undefined;
      try {
        if (target.kind !== "log-directory") segments = await listSegments(log, problems);
        content = await contents?.read(log, sizes.localStartOffset ?? sizes.logStartOffset);
      } catch (error) {
        // To go on after any other failure, such as a full scratch disk, would leave out just the largest partitions.
        if (!(error instanceof KsegError && log.segments.some(({ path }) => path === error.file))) throw error;
        problems.add(error);
      }
      partitions.push({ ...sizes, segments, content });
    }
  }
  partitions.sort((a, b) => b.bytes - a.bytes);
  return {
    bytes: sumOf(partitions, "bytes"),
    otherBytes: sumOf(partitions, "otherBytes"),
    paths: targets.map(({ path }) => ({ path, freeBytes: disk.freeBytes(path) })),
    topics: byTopic(partitions),
    partitions,
    deep: contents?.result(),
    problems: problems.list,
  };
}

/** What is garbled or cannot be read is reported, and costs no partition its place in the count. */
function measure(log: Log, node: Node, problems: Problems): PartitionStats {
  const { directory, name, segments, fileNames } = log;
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
  const others = fileNames
    .filter((file) => !leftOut.has(file))
    .map((file) => attempt(() => log.context.disk.stat(join(directory, file))));
  const policy = attempt(() => {
    const { isPolicyKnown, likelyPolicy } = node.settingsOf(log);
    return isPolicyKnown ? (["compact", "delete"] as const).filter((pass) => likelyPolicy?.[pass]).join() : undefined;
  });
  const localStartOffset = attempt(() => log.startOffset) ?? segments[0]?.baseOffset ?? 0;
  // Without tiered storage, a checkpoint below the first segment is only out of date.
  const remoteStartOffset = attempt(() =>
    log.remoteStartOffset !== undefined && node.tieringOf(log) ? log.remoteStartOffset : undefined,
  );
  return {
    directory,
    topic: name?.topic ?? null,
    partition: name?.partition ?? null,
    ...(name && name.state !== "live" && { state: name.state }),
    policy: policy ?? null,
    segmentCount: segments.length,
    bytes: attempt(() => log.bytes()) ?? totalBytes(segments),
    otherBytes: others.reduce((sum, info) => sum + (info?.kind === "file" ? info.size : 0), 0),
    logStartOffset: remoteStartOffset ?? localStartOffset,
    ...(remoteStartOffset !== undefined && { localStartOffset }),
  };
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
