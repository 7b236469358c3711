/** Each consumer group's committed offsets, from the `__consumer_offsets` partitions that are here. */

import { type ErrorFields, usageError } from "../../base/errors.js";
import {
  globPattern,
  locateTargets,
  openTargetLog,
  type PartitionSelection,
  partitionsOfTopic,
  type Target,
} from "../../cluster/locate.js";
import { Node } from "../../cluster/node.js";
import type { SettingsOptions } from "../../cluster/settings/settings.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { Problems } from "../../log/damage.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import type { LogDirectory } from "../../log/log-directory.js";
import { addLag } from "./lag.js";
import { type CommittedOffset, replayCommits } from "./replay.js";

const OFFSETS_TOPIC = "__consumer_offsets";

/** `topics` and `partitions` choose among what the groups consume. */
export interface GroupsOptions extends CommonOptions, PartitionSelection, Omit<SettingsOptions, "config"> {
  /** As for `compact`. The offsets that are returned come on top. */
  readonly memoryBytes?: number;
  readonly scratch?: string;
  /** Group ids, in which `*` and `?` are wildcards. Any one has to match. */
  readonly groups?: readonly string[];
}

/** A group, with its committed offsets. */
export interface ConsumerGroup {
  readonly group: string;
  /** The partition of `__consumer_offsets` that holds it; null in a renamed copy. */
  readonly offsetsPartition: number | null;
  /** All that the log holds of this group, superseded or not. A batch's bytes are shared evenly among its records. */
  readonly records: number;
  readonly bytes: number;
  /** By topic and partition. Empty for a group that was deleted, or never committed. */
  readonly offsets: readonly CommittedOffset[];
}

/** What `groups` found. */
export interface GroupsResult {
  /** By name. */
  readonly groups: readonly ConsumerGroup[];
  /** How many partitions `__consumer_offsets` has, and whether that is only Kafka's default. */
  readonly partitionCount: number;
  readonly isPartitionCountAssumed: boolean;
  /** Those that are not here, and whose groups are therefore not listed. */
  readonly missingPartitions: readonly number[];
  /** What could not be read or is in doubt, up to 100 places. Because of each, an offset may be older than the true one. */
  readonly problems: readonly ErrorFields[];
}

export async function groups(path: string | readonly string[], options: GroupsOptions = {}): Promise<GroupsResult> {
  const context = new Context(options);
  const targets = locateTargets(context.disk, path);
  const nodeOf = await Node.openAll(context, targets, options);
  // Partitions of other topics are there for their ends. If there is nothing else, the path is a mistake.
  const others = targets.filter((target) => target.kind === "partition" && isOfOtherTopic(target.location));
  const sources = others.length < targets.length ? targets.filter((target) => !others.includes(target)) : targets;
  const node = nodeOf(sources[0]);
  const logs = await Promise.all(
    sources.flatMap((target) =>
      offsetsPartitionsOf(context, target).map((location) => openTargetLog(context, target, location)),
    ),
  );
  requireOneReplica(logs);
  const found = await replayGroups(context, logs);

  const present = new Set(logs.flatMap(({ name }) => name?.partition ?? []));
  const known = node.metadata?.image.topicsByName.get(OFFSETS_TOPIC)?.partitions.size;
  const partitionCount = known ?? node.broker.get("offsets.topic.num.partitions");
  const isRenamed = logs.some(({ name }) => !name);
  return {
    groups: await addLag(context, select(found.groups, options), targets, nodeOf),
    partitionCount,
    isPartitionCountAssumed: !known && node.broker.sourceOf("offsets.topic.num.partitions") === "default",
    missingPartitions: isRenamed ? [] : [...Array(partitionCount).keys()].filter((number) => !present.has(number)),
    problems: found.problems,
  };
}

/** Two replicas could give one group two answers. */
function requireOneReplica(logs: readonly Log[]): void {
  const seen = new Map<number | undefined, string>();
  for (const { name, directory } of logs) {
    const other = seen.get(name?.partition);
    if (other !== undefined) {
      const remedy = "name the log directories of one broker";
      throw usageError({ code: "conflicting-options", file: directory, problem: `it is also at ${other}`, remedy });
    }
    seen.set(name?.partition, directory);
  }
}

/** The groups whose offsets log directories hold. */
export async function groupsIn(
  context: Context,
  logDirectories: readonly LogDirectory[],
): Promise<Pick<GroupsResult, "groups" | "problems">> {
  const locations = logDirectories.flatMap((logDirectory) =>
    partitionsOfTopic(context, { path: logDirectory.path, logDirectory }, OFFSETS_TOPIC),
  );
  return replayGroups(context, await Promise.all(locations.map((location) => Log.open(context, location))));
}

const isOfOtherTopic = ({ logDirectory, name }: PartitionLocation) => logDirectory && name?.topic !== OFFSETS_TOPIC;

function offsetsPartitionsOf(context: Context, target: Target): PartitionLocation[] {
  if (target.kind === "log-directory") return partitionsOfTopic(context, target, OFFSETS_TOPIC);
  const { location, path } = target;
  if (isOfOtherTopic(location) || (target.kind === "file" && target.fileKind !== "log")) {
    throw usageError({
      code: "not-offsets-log",
      file: path,
      problem: `this is not a partition of ${OFFSETS_TOPIC}`,
      remedy: "name the log directory, and choose what the groups consume with `topics`",
    });
  }
  return [{ ...location, name: location.name?.topic === OFFSETS_TOPIC ? location.name : undefined }];
}

async function replayGroups(context: Context, logs: readonly Log[]) {
  const problems = new Problems();
  const found: ConsumerGroup[] = [];
  for (const log of context.across("replaying", logs)) {
    for (const [group, { records, bytes, offsets }] of await replayCommits(log, problems)) {
      offsets.sort((a, b) => compareText(a.topic, b.topic) || a.partition - b.partition);
      const offsetsPartition = log.name?.partition ?? null;
      found.push({ group, offsetsPartition, records, bytes: Math.round(bytes), offsets });
    }
  }
  return { groups: found.sort((a, b) => compareText(a.group, b.group)), problems: problems.list };
}

const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

function select(all: readonly ConsumerGroup[], options: GroupsOptions): ConsumerGroup[] {
  const { topics, partitions } = options;
  const matcher = (globs?: readonly string[]) => {
    const patterns = globs?.map(globPattern);
    return (name: string) => !patterns || patterns.some((pattern) => pattern.test(name));
  };
  const [isGroup, isTopic] = [matcher(options.groups), matcher(topics)];
  const isChosen = ({ topic, partition }: CommittedOffset) =>
    isTopic(topic) && (!partitions || partitions.includes(partition));
  return all
    .filter(({ group }) => isGroup(group))
    .map((group) => ({ ...group, offsets: group.offsets.filter(isChosen) }))
    .filter(({ offsets }) => offsets.length > 0 || !(topics || partitions));
}
