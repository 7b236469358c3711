/** Turns `restore`'s inputs into nodes, and refuses those that cannot be planned for. */

import { resolve } from "node:path";
import { type KsegError, refusal } from "../../base/errors.js";
import { directoriesOfBroker } from "../../cluster/directories.js";
import type { Node } from "../../cluster/node.js";
import { type Member, merge } from "../../inspect/cluster/members.js";
import type { InventoryTraces } from "../../inspect/inventory/format.js";
import { describeNode, isEmptyDirectory, openNodes } from "../../inspect/inventory/inventory.js";
import { readInventory } from "../../inspect/inventory/read.js";
import type { Context } from "../../io/context.js";
import { realPathOf } from "../../io/files.js";
import { isBesideDirectory } from "./journal.js";
import type { RestoreOptions } from "./options.js";

export interface Source extends Member {
  readonly traces: InventoryTraces;
  /** Whether its directories are on this machine. */
  readonly isLocal: boolean;
}

export interface Inputs {
  readonly inventories: readonly string[];
  readonly nodes: readonly Node[];
}

export async function openInputs(context: Context, paths: readonly string[], options: RestoreOptions): Promise<Inputs> {
  const { disk } = context;
  // A plan is carried out later, from anywhere.
  const all = [
    ...new Set([...paths, ...(options.brokerConfig ? [options.brokerConfig] : [])].map((one) => resolve(one))),
  ];
  const isFile = (path: string) => disk.stat(path)?.kind === "file";
  const isSettings = (path: string) =>
    path === (options.brokerConfig && resolve(options.brokerConfig)) || (isFile(path) && path.endsWith(".properties"));
  const nodes: Node[] = [];
  for (const brokerConfig of all.filter(isSettings))
    nodes.push(...(await openNodes(context, directoriesOfBroker(disk, brokerConfig), { brokerConfig })));

  const named = new Set(nodes.flatMap(({ directories }) => directories.map(({ path }) => realPathOf(disk, path))));
  // When the command is run again, a shell pattern may also match the backups that it made.
  const others = all.filter((path) => !isFile(path) && !isBesideDirectory(path) && !named.has(realPathOf(disk, path)));
  const empty = others.find((path) => isEmptyDirectory(disk, path));
  if (empty !== undefined) throw notFormatted(empty);
  if (others.length > 0 || all.length === 0) nodes.push(...(await openNodes(context, others, {})));
  return { nodes, inventories: all.filter((path) => isFile(path) && !isSettings(path)) };
}

/** By node id. */
export async function readSources(context: Context, { inventories, nodes }: Inputs, deep = false): Promise<Source[]> {
  const members: Member[] = [];
  for (const source of inventories) {
    await context.pace(context.disk.stat(source)?.size ?? 0);
    members.push({ ...readInventory(context.disk, source), source });
  }
  const remote = new Set(members.map(({ node }) => node.id));
  for (const node of nodes)
    members.push({ ...(await describeNode(context, node, { deep })), source: node.directories[0].path });

  const [first] = members.filter(({ node }) => node.clusterId !== null);
  const byId = new Map<number, Member>();
  for (const member of members) {
    const { id, clusterId } = member.node;
    if (clusterId !== null && clusterId !== first.node.clusterId) {
      throw refusal({
        code: "mixed-clusters",
        file: member.source,
        problem: `it is of cluster "${clusterId}", and ${first.source} is of "${first.node.clusterId}"`,
        remedy: "give the nodes of one cluster; a new controller must be formatted with the old cluster id",
      });
    }
    const earlier = byId.get(id);
    byId.set(id, earlier ? merge(earlier, member) : member);
  }
  return [...byId.values()]
    .sort((a, b) => a.node.id - b.node.id)
    .map((member) => {
      const { traces, source: file, node } = member;
      if (traces) return { ...member, traces, isLocal: !remote.has(node.id) };
      const problem = "this inventory is from an earlier kseg, and lacks the producer ids";
      throw refusal({ code: "needs-inventory", file, problem, remedy: "take it again with `kseg inventory`" });
    });
}

const notFormatted = (file: string): KsegError =>
  refusal({
    code: "needs-every-node",
    file,
    problem: "this directory is missing or empty",
    remedy:
      "mount its disk or, if the disk is new, run `kafka-storage.sh format --ignore-formatted` with the old cluster id",
  });

/** Whatever is not seen now would be set aside, or cut, when the node starts. */
export function obstaclesOfNode({ node, traces, findings, source }: Source): KsegError[] {
  const obstacles = node.directories
    .filter(({ path, isReadable }) => !isReadable && path !== traces.separateMetadataDirectory)
    .map(({ path }) => notFormatted(path));
  if (node.isRunning) {
    const remedy = "stop every node first, and then take any inventory";
    obstacles.push(refusal({ code: "locked", file: source, problem: `node ${node.id} is running`, remedy }));
  }
  for (const { code, file, problem: detail } of findings) {
    const problem = `on node ${node.id}, ${detail}`;
    if (code === "restore-unfinished") {
      const remedy = "finish that restore on the node, or revert it with `kseg undo`";
      obstacles.push(refusal({ code: "other-plan", file, problem: `a restore is not finished ${problem}`, remedy }));
    } else if (code === "cluster-id-mismatch" || code === "node-id-mismatch") {
      obstacles.push(
        refusal({ code: "mixed-clusters", file, problem, remedy: "mount the right disk, or correct node.id" }),
      );
    } else if (code === "unreadable" || code === "not-checked") {
      obstacles.push(refusal({ code: "needs-every-node", file, problem, remedy: "see what `kseg verify` says of it" }));
    }
  }
  return obstacles;
}
