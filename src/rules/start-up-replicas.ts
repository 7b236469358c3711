/** What a starting broker makes of the partitions that it finds, and of those that it does not. */

import { join } from "node:path";
import { shellPath } from "../base/shell.js";
import type { KnownPartition } from "../cluster/metadata-image.js";
import {
  LEADER_EPOCH_FILE,
  META_PROPERTIES_FILE,
  PARTITION_METADATA_FILE,
  type PartitionName,
  partitionKey,
} from "../codec/files/names.js";
import type { DirectoryDescription, NodeDescription, Obstacle } from "./start-up.js";

export type ReplicaObstacleKind =
  | "topic-id-missing"
  | "topic-id-wrong"
  | "topic-id-conflict"
  | "partition-unassigned"
  | "leader-epoch-ahead"
  | "leader-epoch-ahead/only-replica"
  | "directory-id-changed"
  | "duplicate-partition"
  | "replica-missing"
  | "replica-missing/replicated"
  | "move-unfinished"
  | "move-unfinished/behind"
  | "move-unfinished/no-source"
  | "move-unfinished/log-start";

/** A live or `-future` partition. */
export interface ReplicaDescription {
  readonly directory: string;
  readonly name: PartitionName;
  readonly topicId?: string;
  /** Needed only where the node has the partition more than once. */
  readonly extent?: { readonly leaderEpoch: number | null; readonly endOffset: number; readonly bytes: number };
}

type Authority = Pick<NodeDescription, "id" | "mode" | "metadata" | "isRunning">;

/** Why a KRaft broker sets this directory aside, if it does. Its `partition.metadata` is either intact or missing. */
export function strayObstacle({ id, mode, metadata }: Authority, replica: ReplicaDescription): Obstacle | undefined {
  const { directory, name, topicId } = replica;
  const file = join(directory, PARTITION_METADATA_FILE);
  if (mode.kind !== "kraft") return undefined;
  if (topicId === undefined) return { kind: "topic-id-missing", file, problem: "there is no such file" };
  if (!metadata) return undefined;
  const topic = metadata.topicsByName.get(name.topic);
  if (topic && topic.id !== topicId)
    return { kind: "topic-id-wrong", file, problem: `it has ${topicId}, but ${name.topic} has the id ${topic.id}` };
  const replicas = topic?.partitions.get(name.partition)?.replicas;
  if (replicas && (id === undefined || replicas.includes(id))) return undefined;
  const problem = replicas
    ? `its replicas are on ${replicas.join(", ")}, and this is broker ${id}`
    : `the metadata log has no such ${topic ? "partition" : "topic"}`;
  return { kind: "partition-unassigned", file: directory, problem };
}

/** A running broker may have begun an epoch since its metadata log was read. */
export function epochObstacle(
  node: Authority,
  { directory, name }: ReplicaDescription,
  lastEpoch: number,
): Obstacle | undefined {
  const { leaderEpoch, replicas } = assignmentOf(node, name) ?? {};
  if (node.isRunning || leaderEpoch === undefined || lastEpoch <= leaderEpoch) return undefined;
  const problem = `the data has reached leader epoch ${lastEpoch}, and the metadata log only ${leaderEpoch}`;
  const kind = replicas?.length === 1 ? "leader-epoch-ahead/only-replica" : "leader-epoch-ahead";
  return { kind, file: join(directory, LEADER_EPOCH_FILE), problem };
}

export const assignmentOf = (
  { metadata }: Authority,
  { topic, partition }: PartitionName,
): KnownPartition | undefined => metadata?.topicsByName.get(topic)?.partitions.get(partition);

export const assignedDirectoryId = (
  { id = -1 }: Authority,
  assignment: KnownPartition | undefined,
): string | undefined => assignment?.directories[assignment.replicas.indexOf(id)];

// The ids below 100, in base64. In an assignment they stand for a directory that is not yet chosen, or is lost.
export const RESERVED_DIRECTORY_ID = /^A{20}[A-Y]/;

/** The id under which the controller knows this directory's partitions, if none of the node's log directories has it. */
export function formerDirectoryId(node: NodeDescription, { replicas }: DirectoryDescription): string | undefined {
  const present = node.directories.map(({ identity, isMetadataOnly }) => !isMetadataOnly && identity?.directoryId);
  return replicas
    .map(({ name }) => assignedDirectoryId(node, assignmentOf(node, name)))
    .find((id) => id !== undefined && !RESERVED_DIRECTORY_ID.test(id) && !present.includes(id));
}

function changedDirectoryIds(node: NodeDescription): Obstacle[] {
  // A directory that has no identity may be the one with that id.
  if (!node.settings || node.isRunning || node.directories.some(({ identity }) => !identity)) return [];
  return node.directories.flatMap((directory): Obstacle[] => {
    const id = formerDirectoryId(node, directory);
    const problem = `partitions here are assigned to directory.id ${id}, which no log directory has`;
    return id ? [{ kind: "directory-id-changed", file: join(directory.path, META_PROPERTIES_FILE), problem }] : [];
  });
}

interface Copy extends ReplicaDescription {
  readonly home: DirectoryDescription;
}

/** What shows only when all of a node's partitions are seen together. */
export function replicaObstacles(node: NodeDescription): Obstacle[] {
  const copiesByKey = new Map<string, Copy[]>();
  for (const home of node.directories) {
    for (const replica of home.replicas) {
      const key = partitionKey(replica.name);
      copiesByKey.set(key, [...(copiesByKey.get(key) ?? []), { ...replica, home }]);
    }
  }
  return [
    ...[...copiesByKey.values()].flatMap((copies) => placementObstacles(node, copies)),
    ...missingReplicas(node, copiesByKey),
    ...changedDirectoryIds(node),
    ...(node.metadata ? [] : conflictingTopicIds(node)),
  ];
}

function placementObstacles(node: NodeDescription, copies: readonly Copy[]): Obstacle[] {
  // The broker never sees a directory that is offline, and sets a stray aside before it looks for a second copy.
  const loaded = copies.filter((copy) => !copy.home.identityFault && !strayObstacle(node, copy)).sort(byCompleteness);
  const [live, future] = (["live", "future"] as const).map((state) =>
    loaded.filter(({ name }) => name.state === state),
  );
  const duplicates = [live, future].flatMap(([best, ...others]) =>
    others.map(({ directory }): Obstacle => {
      const problem = `it is also in ${best.home.path}, with data that is newer or at least as long`;
      return { kind: "duplicate-partition", file: directory, problem };
    }),
  );
  if (duplicates.length > 0) return duplicates;
  return [
    ...(future[0] ? futureObstacles(node, future[0], live[0]) : []),
    ...(live[0] ? leftLogStart(node, live[0]) : []),
  ];
}

/** The most complete first, and of equals the one that its directory's checkpoint knows. */
function byCompleteness(a: Copy, b: Copy): number {
  const measures = ({ extent, home, name }: Copy) => [
    extent?.leaderEpoch ?? -1,
    extent?.endOffset ?? 0,
    extent?.bytes ?? 0,
    Number(home.highWatermarks.has(partitionKey(name))),
  ];
  return (
    measures(b)
      .map((measure, slot) => measure - measures(a)[slot])
      .find(Boolean) ?? 0
  );
}

/** Once the controller has the partition on the new disk, start-up puts the `-future` copy in the place of the other. */
function futureObstacles(node: NodeDescription, future: Copy, live: Copy | undefined): Obstacle[] {
  const file = future.directory;
  const assignedId = assignedDirectoryId(node, assignmentOf(node, future.name));
  const isPromoted = assignedId !== undefined && assignedId === future.home.identity?.directoryId;
  if (!live && !isPromoted && node.settings)
    return [
      { kind: "move-unfinished/no-source", file, problem: `no directory has ${partitionKey(future.name)} itself` },
    ];
  const [endOffset, liveEndOffset] = [future, live].map((copy) => copy?.extent?.endOffset ?? 0);
  if (isPromoted && endOffset < liveEndOffset && !node.isRunning) {
    const problem = `it ends at offset ${endOffset}, and ${live?.directory} at ${liveEndOffset}`;
    return [{ kind: "move-unfinished/behind", file, problem }];
  }
  return [
    { kind: "move-unfinished", file, problem: `it is a copy of ${live?.directory ?? partitionKey(future.name)}` },
  ];
}

function leftLogStart({ directories, isRunning }: NodeDescription, { directory, name, home }: Copy): Obstacle[] {
  const key = partitionKey(name);
  const source = directories.find(({ logStarts }) => logStarts.has(key));
  const offset = source?.logStarts.get(key)?.offset;
  if (isRunning || !source || !offset || home.logStarts.has(key)) return [];
  const problem = `its log start, offset ${offset}, is still in the checkpoint of ${source.path}`;
  const command = `kseg truncate ${shellPath(directory)} --before ${offset}`;
  return [{ kind: "move-unfinished/log-start", file: directory, problem, command }];
}

function missingReplicas(node: NodeDescription, present: ReadonlyMap<string, unknown>): Obstacle[] {
  const { id, metadata, settings, isRunning } = node;
  const directories = node.directories.filter(({ isMetadataOnly }) => !isMetadataOnly);
  // A running broker makes a directory a moment after it learns of the partition. A disk that is not mounted has its own finding.
  if (isRunning || directories.length === 0 || directories.some(({ isEmpty }) => isEmpty)) return [];
  const obstacles: Obstacle[] = [];
  const report = (key: string, home: DirectoryDescription, otherIds: readonly number[]) => {
    const offset = home.highWatermarks.get(key)?.offset;
    if (offset === 0) return;
    const problem = [
      settings
        ? "no directory of the broker has it"
        : "it is assigned to this directory, and is in none of those given",
      ...(offset === undefined ? [] : [`it had reached offset ${offset}`]),
      ...(otherIds.length === 0 ? [] : [`its other replicas are on ${otherIds.join(", ")}`]),
    ].join("; ");
    const kind = metadata && otherIds.length === 0 ? "replica-missing" : "replica-missing/replicated";
    obstacles.push({ kind, file: join(home.path, key), problem });
  };
  for (const topic of metadata?.topicsByName.values() ?? []) {
    for (const [partition, assignment] of topic.partitions) {
      const key = partitionKey({ topic: topic.name, partition });
      if (id === undefined || !assignment.replicas.includes(id) || present.has(key)) continue;
      const directoryId = assignedDirectoryId(node, assignment);
      const assigned = directories.find(({ identity }) => directoryId && identity?.directoryId === directoryId);
      const listing = directories.find(({ highWatermarks }) => highWatermarks.has(key));
      const home = settings ? (listing ?? assigned ?? directories[0]) : assigned;
      if (home)
        report(
          key,
          home,
          assignment.replicas.filter((other) => other !== id),
        );
    }
  }
  // Under ZooKeeper only the checkpoint tells what the broker held.
  for (const home of settings && node.mode.kind === "zookeeper" ? directories : [])
    for (const key of home.highWatermarks.keys()) if (!present.has(key)) report(key, home, []);
  return obstacles;
}

/** With no metadata log to say which id is right, the odd ones out are reported. */
function conflictingTopicIds({ directories }: NodeDescription): Obstacle[] {
  const replicas = directories.flatMap(({ replicas }) => replicas).filter(({ topicId }) => topicId !== undefined);
  const counts = new Map<string | undefined, number>();
  for (const { topicId } of replicas) counts.set(topicId, (counts.get(topicId) ?? 0) + 1);
  const usual = new Map<string, ReplicaDescription>();
  return replicas
    .toSorted((a, b) => (counts.get(b.topicId) ?? 0) - (counts.get(a.topicId) ?? 0))
    .flatMap((replica): Obstacle[] => {
      const other = usual.get(replica.name.topic) ?? replica;
      usual.set(replica.name.topic, other);
      if (other.topicId === replica.topicId) return [];
      const problem = `it has ${replica.topicId}, but ${other.directory} has ${other.topicId}`;
      return [{ kind: "topic-id-conflict", file: join(replica.directory, PARTITION_METADATA_FILE), problem }];
    });
}
