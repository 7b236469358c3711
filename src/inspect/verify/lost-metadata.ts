/** Says when a cluster needs `restore`, and gives the command. */

import { groupBy } from "../../base/groups.js";
import { formatBytes, plural } from "../../base/human.js";
import { shellOption, shellPath } from "../../base/shell.js";
import type { Node } from "../../cluster/node.js";
import { isSetAside } from "../../codec/files/names.js";
import { type MetadataState, metadataStateOf } from "../cluster/metadata-state.js";
import type { InventoryPartition } from "../inventory/format.js";
import { describeMetadata, voterIdsOf } from "../inventory/metadata.js";
import type { Fault } from "./findings.js";

export type Folder = Pick<InventoryPartition, "topic" | "partition" | "state" | "topicId" | "sizeBytes" | "directory">;

/** The codes that `faultsOfState` gives. The view of a whole cluster replaces that of each node. */
export const STATE_CODES: readonly string[] = ["metadata-log-behind", "metadata-log-replaced", "deleted-topic"];

export const restoreCommand = (inputs: readonly string[]): string => `kseg restore ${inputs.map(shellPath).join(" ")}`;

export const restoreCommandOf = ({ config, isComplete, directories }: Node): string =>
  config && isComplete
    ? `kseg restore --broker-config ${shellPath(config.file)}`
    : restoreCommand(directories.map(({ path }) => path));

/** For the states in which there may be an intact metadata log. `file` is that log, and `command` the plain restore. */
export function faultsOfState(
  state: MetadataState,
  orphans: readonly Folder[],
  file: string,
  command: string,
): Fault[] {
  const sizeOf = (folders: readonly Folder[]) =>
    `${formatBytes(folders.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0))} in ${plural(folders.length, "folder")}`;
  const setAside = orphans.filter(isSetAside);
  if (state === "set-aside")
    return [{ kind: "metadata-log-replaced", file, problem: `it lacks the topics of ${sizeOf(setAside)}`, command }];
  if (state === "copy-survives") {
    const problem = orphans.length > 0 ? `it lacks the topics of ${sizeOf(orphans)}` : "its leader epochs are too low";
    return [{ kind: "metadata-log-behind", file, problem, command }];
  }
  return [...groupBy(state === "old-topic" ? setAside : [], ({ topic }) => topic)].map(([topic, folders]) => ({
    kind: "deleted-topic",
    file: folders[0].directory,
    problem: `the topic has ${sizeOf(folders)}`,
    command: `${command} ${shellOption("--topic", topic)}`,
  }));
}

/** What one node with an intact metadata log can tell. `codes` are those of its other findings. */
export function checkMetadataState(node: Node, folders: readonly Folder[], codes: ReadonlySet<string>): Fault[] {
  const { id = -1, metadata, mode, isRunning } = node;
  const isSuspect = ["set-aside-directory", "partition-unassigned", "topic-id-wrong", "leader-epoch-ahead"];
  if (!metadata || !isSuspect.some((code) => codes.has(code))) return [];
  const { state, orphans } = metadataStateOf([
    {
      node: { id, mode: mode.kind, voterIds: voterIdsOf(node), isRunning },
      findings: [...codes].map((code) => ({ code })),
      metadata: describeMetadata(node),
      partitions: folders,
    },
  ]);
  return faultsOfState(state, orphans, metadata.directory, restoreCommandOf(node));
}

/** For a node whose metadata may be sound, in a place that kseg was not given or cannot read. */
export function noteOnUnseenMetadata(node: Node): string[] {
  const { mode, metadataLog, isComplete, isRunning } = node;
  const cure = `do not start any node, and give every node to \`kseg restore\``;
  if (isRunning) return [];
  if (mode.kind === "zookeeper") return [`ZooKeeper was not checked; if its data is lost, ${cure}`];
  return metadataLog || isComplete ? [] : [`if the cluster's metadata is lost, ${cure}`];
}
