/** Puts the nodes of a cluster side by side: what the controller believes, what the disks hold, and what to do. */

import { basename, dirname, join } from "node:path";
import { plural } from "../../base/human.js";
import { parsePartitionName, partitionKey } from "../../codec/files/names.js";
import type { CommonOptions } from "../../io/context.js";
import { Context } from "../../io/context.js";
import { bestCopies, lastEpochOf } from "../../rules/election.js";
import type { InventoryMetadata, InventoryPartition, InventoryTopic, PartitionState } from "../inventory/format.js";
import { decodeStates } from "../inventory/format.js";
import { UNCLEAN_ELECTION } from "../inventory/inventory.js";
import { restoreCommand } from "../verify/lost-metadata.js";
import { reportMetadataState } from "./lost-metadata.js";
import type { Member } from "./members.js";
import { commonest, logDirectoryOfMember, readMembers } from "./members.js";
import type { Comparison, Replica } from "./partition.js";
import { compareReplicas, nodesText, replicaOf, reportPartition } from "./partition.js";
import { describeQuorum } from "./quorum.js";
import { ClusterReport } from "./report.js";
import type { ClusterNode, ClusterPartition, ClusterResult, ClusterTopic, PartitionHealth } from "./result.js";
import { planSteps } from "./steps.js";

/** The options of `cluster`. */
export interface ClusterOptions extends CommonOptions {
  /** As for `inventory`, for the inputs that are log directories. */
  readonly deep?: boolean;
}

type Members = ReadonlyMap<number, Member>;

/** One topic, from the metadata and from the disks. */
interface TopicSightings {
  known?: InventoryTopic;
  readonly partitions: Map<
    number,
    { assignment?: PartitionState; copies: { node: number; stored: InventoryPartition }[]; gone: number[] }
  >;
}

export async function cluster(path: string | readonly string[], options: ClusterOptions = {}): Promise<ClusterResult> {
  const context = new Context(options);
  const report = new ClusterReport();
  const { clusterId, metadata, members, inputs } = await readMembers(context, [path].flat(), options.deep, report);
  const all = [...members.values()];
  for (const { node, findings } of all) report.addStored(node.id, findings);
  const whole = new Set(all.filter((member) => isWhole(member, metadata, report)).map(({ node }) => node.id));
  const quorum = describeQuorum(members, (id) => whole.has(id));
  const restore = restoreCommand(inputs);
  const { needsRestore, note } = reportMetadataState(all, quorum, restore, report);

  const isRunning = all.some(({ node }) => node.isRunning);
  const isUncleanByDefault = all.some(({ node }) => node.electsUncleanly);
  const topics: ClusterTopic[] = [];
  const partitions: ClusterPartition[] = [];
  const troubled: Comparison[] = [];
  const named = new Set(quorum?.voters);
  for (const [topic, { known, partitions: seen }] of sortedByKey(gather(members, metadata))) {
    await context.pace(0);
    const topicId =
      known?.id ??
      commonest([...seen.values()].flatMap(({ copies }) => copies.flatMap(({ stored }) => stored.topicId ?? []))) ??
      null;
    const unclean = known?.settings[UNCLEAN_ELECTION];
    const electsUncleanly = unclean === undefined ? isUncleanByDefault : unclean.trim().toLowerCase() === "true";
    const health = sortedByKey(seen).map(([partition, { assignment, copies, gone }]) => {
      const found = copies.map(({ node, stored }) => replicaOf(node, stored));
      const replicas = loadedReplicas(found, topicId, assignment, metadata !== null, report);
      const assigned = assignment?.replicas;
      const absent = (assigned ?? gone).filter((id) => !replicas.some(({ node }) => node === id));
      // A folder that is there and cannot be read is not missing, and a running broker may be about to make one.
      const isMissing = (id: number) =>
        gone.includes(id) ||
        (whole.has(id) && !members.get(id)?.node.isRunning && !isUnread(members, id, topic, partition));
      const [missing, unknown] = [absent.filter(isMissing), absent.filter((id) => !isMissing(id))];
      const comparison = compareReplicas({ topic, partition, assignment, replicas, missing, unknown, electsUncleanly });
      for (const id of unknown) named.add(id);
      for (const node of missing.filter(
        (id) => comparison.unfit.includes(id) && !found.some((one) => one.node === id),
      )) {
        const directory = join(logDirectoryOfMember(members.get(node)), partitionKey(comparison));
        report.addFault(
          node,
          "replica-missing/replicated",
          directory,
          "it is in none of the node's directories that were given",
        );
      }
      reportPartition(comparison, isRunning, report);
      if (comparison.good.length < replicas.length + missing.length) troubled.push(comparison);
      partitions.push(summaryOf(comparison));
      return healthOf(comparison);
    });
    topics.push({ name: topic, id: topicId, settings: known?.settings ?? null, partitions: health });
  }

  const unknownNodes = [...named].filter((id) => !members.has(id)).sort((a, b) => a - b);
  const shallow = all.filter(({ isDeep }) => !isDeep).map(({ node }) => node.id);
  const unconfigured = all.filter(({ node }) => !node.hasSettings).map(({ node }) => node.id);
  const notes = [
    unknownNodes.length > 0 &&
      `${nodesText(unknownNodes)} ${unknownNodes.length > 1 ? "were" : "was"} not given, and may hold better copies`,
    !metadata &&
      "no intact metadata log describes these nodes, so this report uses only the data; a node that was not given may hold better copies",
    note,
    isRunning && "some nodes are running, so a replica that is behind may only have been read earlier",
    shallow.length > 0 && "only the end of each log was read; `deep` also finds earlier damage",
    unconfigured.length > 0 &&
      `whether ${nodesText(unconfigured)} will start is known only from an inventory taken with \`brokerConfig\``,
  ].filter((note) => typeof note === "string");
  const steps = planSteps({
    members,
    quorum,
    troubled,
    findings: report.ofNodes,
    restore: needsRestore ? restore : undefined,
  });
  return {
    clusterId,
    nodes: all.map((member) => nodeOf(member, report)),
    unknownNodes,
    quorum,
    topics,
    partitions,
    ...report.finish(),
    steps,
    notes,
  };
}

const sortedByKey = <Key, Value>(map: ReadonlyMap<Key, Value>) => [...map].sort(([a], [b]) => (a < b ? -1 : 1));

const isUnread = (members: Members, id: number, topic: string, partition: number): boolean =>
  members
    .get(id)
    ?.findings.some(
      ({ code, directory = "" }) =>
        (code === "unreadable" || code === "not-checked") && basename(directory) === partitionKey({ topic, partition }),
    ) ?? false;

/** Whether all of a node's directories were seen. Without its settings, its last registration tells. */
function isWhole({ node, source }: Member, metadata: InventoryMetadata | null, report: ClusterReport): boolean {
  if (!node.directories.every(({ isReadable }) => isReadable)) return false;
  const registered = node.hasSettings ? [] : (metadata?.brokers.find(({ id }) => id === node.id)?.directoryIds ?? []);
  const unseen = registered.filter((id) => !node.directories.some((directory) => directory.id === id));
  if (unseen.length > 0)
    report.add(
      "directory-not-seen",
      node.id,
      source,
      `the node last ran with ${plural(unseen.length, "more log directory", "more log directories")}`,
    );
  return unseen.length === 0;
}

function gather(members: Members, metadata: InventoryMetadata | null): Map<string, TopicSightings> {
  const topics = new Map<string, TopicSightings>();
  const topicOf = (name: string) =>
    topics.get(name) ?? (topics.set(name, { partitions: new Map() }).get(name) as TopicSightings);
  const sightingOf = (topic: string, partition: number) => {
    const { partitions } = topicOf(topic);
    const sighting = partitions.get(partition) ?? { copies: [], gone: [] };
    partitions.set(partition, sighting);
    return sighting;
  };
  for (const topic of metadata?.topics ?? []) {
    topicOf(topic.name).known = topic;
    for (const assignment of decodeStates(topic.partitions))
      sightingOf(topic.name, assignment.partition).assignment = assignment;
  }
  for (const [node, { partitions, findings }] of members) {
    for (const one of partitions)
      if (one.state === "live") sightingOf(one.topic, one.partition).copies.push({ node, stored: one });
    for (const { code, file } of findings) {
      const name = code === "replica-missing" ? parsePartitionName(basename(file)) : undefined;
      if (name) sightingOf(name.topic, name.partition).gone.push(node);
    }
  }
  return topics;
}

/** Leaves out the copies that are not this partition's replicas, and of two on one node the worse. */
function loadedReplicas(
  found: Replica[],
  topicId: string | null,
  assignment: PartitionState | undefined,
  hasMetadata: boolean,
  report: ClusterReport,
): Replica[] {
  const byNode = new Map<number, Replica>();
  for (const replica of found) {
    const { node, directory } = replica;
    const twin = byNode.get(node);
    if (replica.topicId !== null && replica.topicId !== topicId) {
      const problem = `it has the topic id "${replica.topicId}", and the topic "${topicId}"`;
      report.addFault(node, assignment ? "topic-id-wrong" : "topic-id-conflict", directory, problem);
      continue;
    }
    if (hasMetadata && !assignment?.replicas.includes(node) && replica.logEndOffset > 0) {
      report.addFault(node, "partition-unassigned", directory, "the newest metadata log does not have this replica");
      if (assignment) continue;
    }
    const [better, worse] = twin && bestCopies([twin, replica])[0] === twin ? [twin, replica] : [replica, twin];
    if (worse)
      report.addFault(node, "duplicate-partition", worse.directory, `it is also in ${dirname(better.directory)}`);
    byNode.set(node, better);
  }
  return [...byNode.values()];
}

const idsOf = (replicas: readonly Replica[]) => replicas.map(({ node }) => node).sort((a, b) => a - b);

const summaryOf = ({ topic, partition, best, replicas, divergences }: Comparison): ClusterPartition => ({
  topic,
  partition,
  best: idsOf(best),
  replicas: replicas.map((replica) => ({
    node: replica.node,
    logStartOffset: replica.logStartOffset,
    logEndOffset: replica.logEndOffset,
    leaderEpoch: lastEpochOf(replica),
    divergesAt: divergences.find((one) => one.replica === replica)?.offset ?? null,
  })),
});

function healthOf({
  partition,
  assignment,
  replicas: found,
  good,
  missing,
  unknown,
  losses,
}: Comparison): PartitionHealth {
  const { leader = -1, replicas = null, isr = null } = assignment ?? {};
  const damaged = idsOf(found.filter(({ isDamaged }) => isDamaged));
  return {
    partition,
    replicas,
    leader: leader < 0 ? null : leader,
    isr,
    good: idsOf(good),
    damaged,
    missing,
    unknown,
    losses,
  };
}

const nodeOf = (
  { node: { id, mode, directories, isRunning, nextStart }, partitions }: Member,
  report: ClusterReport,
): ClusterNode => ({
  id,
  mode,
  directories: directories.map(({ path }) => path),
  isRunning,
  // Disks that came in separate inputs were not checked together.
  nextStart: report.ofNodes.some(({ node, code }) => node === id && code === "duplicate-partition")
    ? "refused"
    : nextStart,
  replicaCount: partitions.filter(({ state }) => state === "live").length,
  sizeBytes: partitions.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
});
