/** Makes `restore`'s report from a plan and the nodes' progress. */

import { dirname, join } from "node:path";
import type { KsegError } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import { parsePartitionName } from "../../codec/files/names.js";
import { nodesText } from "../../inspect/cluster/partition.js";
import type { NodeChange } from "./node-change.js";
import type { RestoreOptions } from "./options.js";
import type { NodePart, RestorePlan } from "./plan-file.js";
import { releaseAt } from "./releases.js";
import type { RestoredNode, RestoreReport } from "./report.js";

/** A plan, and how far each node on this machine has got with it. */
export interface Work {
  readonly plan: RestorePlan;
  /** Whether it was made by an earlier run. */
  readonly isStored: boolean;
  readonly obstacles: KsegError[];
  /** In the middle of the restore. */
  readonly held: readonly NodeChange[];
  /** Not changed yet. */
  readonly fresh: readonly NodeChange[];
  /** Restored by an earlier run. */
  readonly done: readonly Node[];
}

export function describeWork(
  { plan, isStored, obstacles, held, fresh, done }: Work,
  options: RestoreOptions,
): RestoreReport {
  const outcome = !options.execute ? "planned" : options.hold ? "held" : "restored";
  const nodes = plan.nodes.flatMap((part) => {
    const change = [...held, ...fresh].find(({ journal }) => journal.nodeId === part.id);
    if (change) return describeChange(change, outcome);
    if (done.some(({ id }) => id === part.id)) return describePart(part, "unchanged");
    return isStored ? [] : describePart(part, "planned");
  });
  const others = plan.nodes.filter(({ id }) => !nodes.some((node) => node.id === id)).map(({ id }) => id);
  const notes = [
    ...(isStored && options.plan === undefined
      ? ["This finishes the restore that was begun earlier, with the options that it had then."]
      : []),
    ...(others.length > 0
      ? [`The plan is also for ${nodesText(others)}. Start no node until it is carried out on all.`]
      : []),
    ...plan.summary.notes,
  ];
  const mode = options.execute ? "execute" : "plan";
  return { mode, planId: plan.id, ...plan.summary, notes, nodes, obstacles: obstacles.map((one) => one.toJSON()) };
}

const describeChange = ({ journal, backup }: NodeChange, outcome: RestoredNode["outcome"]): RestoredNode => ({
  id: journal.nodeId,
  outcome,
  metadataDirectory: journal.metadataDirectory,
  backup,
  takenBack: journal.directories.flatMap(({ path, renamed }) => renamed.map(({ from }) => join(path, from))),
  replaced: journal.directories.flatMap(({ path, moved }) => moved.map((name) => join(path, name))),
});

/** For a node that this run does not change. */
function describePart({ id, directories }: NodePart, outcome: "planned" | "unchanged"): RestoredNode {
  const pending = outcome === "planned" ? directories : [];
  return {
    id,
    outcome,
    metadataDirectory: directories.find(({ holdsMetadata }) => holdsMetadata)?.path ?? "",
    backup: null,
    takenBack: pending.flatMap(({ path, folders }) =>
      folders.filter(({ name }) => parsePartitionName(name)?.state !== "live").map(({ name }) => join(path, name)),
    ),
    replaced: pending.flatMap(({ path, displaced }) => displaced.map((name) => join(path, name))),
  };
}

export function alreadyRestored(nodes: readonly Node[], mode: RestoreReport["mode"]): RestoreReport {
  const [{ directories, metadata }] = nodes;
  return {
    mode,
    planId: null,
    state: "healthy",
    clusterId: directories[0].identity?.clusterId ?? "",
    kafkaVersion: releaseAt(metadata?.image.metadataVersion ?? 0),
    voters: [],
    remains: null,
    nextProducerId: null,
    topics: [],
    recovered: { acls: 0, scramCredentials: 0, quotas: 0, delegationTokens: 0, otherSettings: 0, features: 0 },
    notRecovered: [],
    notes: [
      "These nodes are restored and have not been started yet. To plan with other options, run `kseg undo` first.",
    ],
    warnings: [],
    commands: [],
    nodes: nodes.map(({ id = -1, metadata }) => ({
      id,
      outcome: "unchanged",
      metadataDirectory: dirname(metadata?.directory ?? ""),
      backup: null,
      takenBack: [],
      replaced: [],
    })),
    obstacles: [],
  };
}
