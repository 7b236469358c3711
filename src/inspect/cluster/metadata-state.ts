/** Whether a cluster's metadata still fits its data, and if not, which of `restore`'s cases it is. */

import { INTERNAL_TOPICS } from "../../cluster/settings/definitions.js";
import { isSetAside, partitionKey, STAGING_TOPIC } from "../../codec/files/names.js";
import type {
  InventoryFinding,
  InventoryMetadata,
  InventoryNode,
  InventoryPartition,
  InventoryTraces,
} from "../inventory/format.js";
import { decodeStates } from "../inventory/format.js";
import { isBlank, majorityOf, withNewestMetadata } from "./quorum.js";

/**
 * - `copy-survives`: some node has an intact metadata log, but too few voters do, or it is older than the data
 * - `no-metadata`: no node has one
 * - `zookeeper`: the data was written under ZooKeeper, which may or may not be lost
 * - `set-aside`: a start without the old metadata has renamed partitions to `-stray` or `-delete`
 * - `old-topic`: the metadata is sound, and folders of a deleted topic are left
 */
export type MetadataState = "healthy" | "copy-survives" | "no-metadata" | "zookeeper" | "set-aside" | "old-topic";

type Folder = Pick<InventoryPartition, "topic" | "partition" | "state" | "topicId" | "sizeBytes">;

/** The part of an inventory that decides it. */
export interface NodeFacts<F extends Folder = Folder> {
  readonly node: Pick<InventoryNode, "id" | "mode" | "voterIds" | "isRunning">;
  readonly findings?: readonly Pick<InventoryFinding, "code">[];
  readonly metadata: InventoryMetadata | null;
  readonly traces?: Pick<InventoryTraces, "hasZooKeeperIdentity">;
  readonly partitions: readonly F[];
}

/**
 * `orphans` are the folders that hold records and that no metadata would serve. A voter that is not among `members` may have
 * its log, unless it is one of `lostIds`.
 */
export function metadataStateOf<F extends Folder>(
  members: readonly NodeFacts<F>[],
  lostIds: readonly number[] = [],
): { state: MetadataState; orphans: F[] } {
  const all = members.flatMap(({ partitions }) => partitions.filter(({ topic }) => topic !== STAGING_TOPIC));
  const folders = all.filter(({ state, sizeBytes }) => state !== "future" && sizeBytes > 0);
  const hasLog = ({ node, metadata }: NodeFacts) => node.mode === "kraft" && metadata?.isIntact && !isBlank(metadata);
  const upToDate = withNewestMetadata(members.filter(hasLog));
  const [newest] = upToDate;
  if (!newest?.metadata) return { state: stateWithoutLog(members, all, folders), orphans: folders };

  const { topics, removedTopicIds = [], isFromStart } = newest.metadata;
  const knownIds = new Set(topics.map(({ id }) => id));
  const isUnknown = (one: Folder) =>
    one.sizeBytes > 0 && (one.topicId === null ? isSetAside(one) : !knownIds.has(one.topicId));
  const unknown = folders.filter(isUnknown);
  // A log that reaches back to its first record has seen every topic deleted that it does not have. Kafka deletes none of its own.
  const removed = new Set(removedTopicIds);
  const unexplained = unknown.filter((one) => isSetAside(one) && !removed.has(one.topicId ?? ""));
  // Clients soon create the internal topics again. If every name is in use, the folders may be what a restore was told to leave.
  const names = new Set(topics.map(({ name }) => name));
  const isReplaced = isFromStart
    ? unexplained.length > 0
    : unexplained.some(({ topic }) => INTERNAL_TOPICS.has(topic)) && unexplained.some(({ topic }) => !names.has(topic));
  const strayIds = new Set(folders.filter(({ state }) => state === "stray").map(({ topicId }) => topicId));
  const assignments = new Map(
    topics
      .filter(({ id }) => strayIds.has(id))
      .flatMap(({ id, partitions }) =>
        decodeStates(partitions).map((one) => [`${id} ${one.partition}`, one.replicas] as const),
      ),
  );
  const abandoned = members.flatMap(({ node, partitions }) => {
    const withRecords = partitions.filter(({ sizeBytes }) => sizeBytes > 0);
    const served = new Set(withRecords.filter(({ state }) => state === "live").map(partitionKey));
    const isAssigned = ({ topicId, partition }: Folder) =>
      assignments.get(`${topicId} ${partition}`)?.includes(node.id);
    return withRecords.filter((one) => one.state === "stray" && !served.has(partitionKey(one)) && isAssigned(one));
  });
  const orphans = [...unknown, ...abandoned];
  if (abandoned.length > 0 || isReplaced) return { state: "set-aside", orphans };

  const named = [newest, ...members].map(({ node }) => node.voterIds).find((ids) => ids.length > 0);
  const voters = named ?? members.map(({ node }) => node.id);
  const lacking = new Set([...lostIds, ...members.filter((one) => !hasLog(one)).map(({ node }) => node.id)]);
  if (voters.filter((id) => !lacking.has(id)).length < majorityOf({ voters }))
    return { state: "copy-survives", orphans };

  // A node whose own log is behind may have been down when a topic was deleted.
  const isAhead = (member: NodeFacts<F>) =>
    (upToDate.includes(member) || !hasLog(member)) &&
    (member.findings?.some(({ code }) => code === "leader-epoch-ahead") ||
      member.partitions.some((one) => one.state === "live" && isUnknown(one) && !removed.has(one.topicId ?? "")));
  const seesAllVoters = voters.every((id) => lacking.has(id) || members.some(({ node }) => node.id === id));
  // A broker gets its copy from a voter, so it can be ahead of them all only if theirs were replaced by older ones.
  const areVotersBehind = voters.every((id) => !lacking.has(id) && !upToDate.some(({ node }) => node.id === id));
  if (
    named &&
    seesAllVoters &&
    !members.some(({ node }) => node.isRunning) &&
    (areVotersBehind || members.some(isAhead))
  )
    return { state: "copy-survives", orphans };
  return { state: orphans.length > 0 ? "old-topic" : "healthy", orphans };
}

function stateWithoutLog(
  members: readonly NodeFacts[],
  all: readonly Folder[],
  folders: readonly Folder[],
): MetadataState {
  if (all.length === 0) return "healthy";
  if (members.every(({ node }) => node.mode === "zookeeper") && !folders.some(({ state }) => state === "stray"))
    return "zookeeper";
  // With no sign of a start, a `-delete` folder among live ones is only the topic that was deleted last.
  const hasStarted =
    folders.some(({ state }) => state === "stray") ||
    folders.every(isSetAside) ||
    members.some(({ metadata }) => metadata?.isIntact && isBlank(metadata));
  if (hasStarted && folders.some(isSetAside)) return "set-aside";
  const isOfZooKeeper = ({ node, traces }: NodeFacts) => node.mode !== "kraft" || traces?.hasZooKeeperIdentity;
  return members.some(isOfZooKeeper) ? "zookeeper" : "no-metadata";
}
