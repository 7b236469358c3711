/** Turns `cluster`'s inputs into the nodes of one cluster. */

import { dirname } from "node:path";
import { invariant, usageError } from "../../base/errors.js";
import type { Context } from "../../io/context.js";
import type { Inventory, InventoryTraces } from "../inventory/format.js";
import { describeNode, isEmptyDirectory, openNodes } from "../inventory/inventory.js";
import { readInventory } from "../inventory/read.js";
import { withNewestMetadata } from "./quorum.js";
import type { ClusterReport } from "./report.js";

export interface Member extends Inventory {
  /** The input that it came from. */
  readonly source: string;
}

export async function readMembers(
  context: Context,
  paths: readonly string[],
  deep: boolean | undefined,
  report: ClusterReport,
) {
  const { disk } = context;
  const isFile = (path: string) => disk.stat(path)?.kind === "file";
  const empty = paths.filter((path) => isEmptyDirectory(disk, path));
  const directories = paths.filter((path) => !isFile(path) && (empty.length === paths.length || !empty.includes(path)));
  const all: Member[] = [];
  const add = (member: Member) => {
    all.push(member);
    // Each inventory has the whole cluster's topics, and only the newest are needed.
    const peers = all.filter(({ node }) => node.clusterId === member.node.clusterId);
    const [newest] = withNewestMetadata(peers);
    for (const peer of peers)
      if (peer.metadata?.topics.length && peer !== newest)
        all[all.indexOf(peer)] = { ...peer, metadata: { ...peer.metadata, topics: [] } };
  };
  for (const source of new Map(paths.filter(isFile).map((path) => [disk.realPath(path), path])).values()) {
    await context.pace(disk.stat(source)?.size ?? 0);
    add({ ...readInventory(disk, source), source });
  }
  for (const node of directories.length > 0 || all.length === 0 ? await openNodes(context, directories, {}) : [])
    add({ ...(await describeNode(context, node, { deep })), source: node.directories[0].path });
  for (const path of empty) report.add("directory-not-seen", null, path, "it is empty");

  const clusterId = commonest(all.flatMap(({ node }) => node.clusterId ?? [])) ?? null;
  const members = new Map<number, Member>();
  for (const member of all) {
    const { id, clusterId: own } = member.node;
    const earlier = members.get(id);
    if (own === null || own === clusterId) members.set(id, earlier ? merge(earlier, member) : member);
    else
      report.add(
        "other-cluster",
        null,
        member.source,
        `it is node ${id} of cluster "${own}", and not of "${clusterId}"`,
      );
  }
  const [newest] = withNewestMetadata(all.filter(({ node }) => node.clusterId === clusterId));
  // Only its broker's settings show that such a log is not left from a migration that was rolled back.
  const metadata = newest?.node.mode === "kraft" ? newest.metadata : null;
  const strangers = all.filter(({ node }) => node.clusterId !== null && node.clusterId !== clusterId);
  const isStrange = (path: string) =>
    strangers.some(({ source, node }) => source === path || node.directories.some((one) => one.path === path));
  const inputs = paths.filter((path) => !isStrange(path));
  return { clusterId, metadata, inputs, members: new Map([...members].sort(([a], [b]) => a - b)) };
}

/** One that takes partitions, which a separate metadata directory does not. */
export function logDirectoryOfMember(member: Member | undefined): string {
  invariant(member, "only a node that was given can lack a replica");
  return member.partitions[0] ? dirname(member.partitions[0].directory) : member.node.directories[0].path;
}

/** Of equals, the first. */
export function commonest<T>(values: readonly T[]): T | undefined {
  const counts = new Map<T, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** A node's disks may come in separate inputs. */
export function merge(a: Member, b: Member): Member {
  const [ours, theirs] = [a.node.directories, b.node.directories];
  const areApart = ours.every(({ id, path }) => theirs.every((other) => (id ? other.id !== id : other.path !== path)));
  if (!areApart || a.node.hasSettings || b.node.hasSettings) {
    const problem = `it describes node ${a.node.id}, and so does ${a.source}`;
    throw usageError({
      code: "conflicting-options",
      file: b.source,
      problem,
      remedy: "give only the newer of the two",
    });
  }
  const main = a.metadata ? a : b;
  return {
    ...main,
    isDeep: a.isDeep && b.isDeep,
    node: {
      ...main.node,
      directories: [...ours, ...theirs],
      nextStart: [a, b].some(({ node }) => node.nextStart === "refused") ? "refused" : "unknown",
    },
    traces: a.traces && b.traces && mergeTraces(a.traces, b.traces),
    findings: [...a.findings, ...b.findings],
    partitions: [...a.partitions, ...b.partitions],
  };
}

const mergeTraces = (a: InventoryTraces, b: InventoryTraces): InventoryTraces => ({
  ...a,
  maxProducerId: BigInt(a.maxProducerId) > BigInt(b.maxProducerId) ? a.maxProducerId : b.maxProducerId,
  metadataVersion: Math.max(a.metadataVersion ?? 0, b.metadataVersion ?? 0) || null,
  hasZooKeeperIdentity: a.hasZooKeeperIdentity || b.hasZooKeeperIdentity,
  hasDynamicQuorum: a.hasDynamicQuorum || b.hasDynamicQuorum,
  absentPartitions: [...a.absentPartitions, ...b.absentPartitions],
});
