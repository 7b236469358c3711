/** Whether the cluster has to be restored before any node starts. */

import { plural } from "../../base/human.js";
import { shellOption } from "../../base/shell.js";
import { METADATA_PARTITION } from "../../codec/files/names.js";
import { describeFault } from "../verify/findings.js";
import { faultsOfState } from "../verify/lost-metadata.js";
import type { Member } from "./members.js";
import { type MetadataState, metadataStateOf } from "./metadata-state.js";
import { nodesText } from "./partition.js";
import type { ClusterReport } from "./report.js";
import type { Quorum } from "./result.js";

/** `command` is the restore of these members. */
export function reportMetadataState(
  members: readonly Member[],
  quorum: Quorum | null,
  command: string,
  report: ClusterReport,
): { needsRestore: boolean; note: string | false } {
  const { state, orphans } = metadataStateOf(members);
  const loss = describeLoss(members, quorum, state);
  if (loss !== undefined) report.add("quorum-lost", null, METADATA_PARTITION, loss, { command });
  // Where the quorum is lost, a surviving copy need not be behind.
  const faults =
    loss !== undefined && state === "copy-survives" ? [] : faultsOfState(state, orphans, METADATA_PARTITION, command);
  const findings = faults.map((fault) => describeFault(fault, fault.file));
  for (const finding of findings) report.addOfCluster(finding);
  const needsRestore = loss !== undefined || findings.some(({ severity }) => severity !== "note");
  const isRunning = members.some(({ node }) => node.isRunning);
  return { needsRestore, note: !needsRestore && noteOn(state, findings.length, isRunning, command) };
}

function describeLoss(members: readonly Member[], quorum: Quorum | null, state: MetadataState): string | undefined {
  const lostOn = (ids: readonly number[]) => `it is missing or damaged on ${nodesText(ids)}`;
  if (quorum?.canElect === false) {
    const lacking = quorum.copies.filter(({ state }) => state === "missing" || state === "damaged");
    return lostOn(lacking.map(({ node }) => node).filter((id) => quorum.voters.includes(id)));
  }
  // With no log and no settings, nothing names the voters. A node that runs has its log on a disk that was not given.
  if (quorum || members.some(({ node }) => node.isRunning)) return undefined;
  const lacking = members.filter(({ metadata }) => !metadata?.isIntact).map(({ node }) => node.id);
  const isLost = state === "no-metadata" || state === "copy-survives";
  return isLost && lacking.length > 0 ? `${lostOn(lacking)}, in the directories that were given` : undefined;
}

/** For the states that are a loss only if the operator says so. */
function noteOn(state: MetadataState, deletedCount: number, isRunning: boolean, command: string): string | false {
  const first = isRunning ? "stop every node" : "do not start any node";
  if (deletedCount > 0)
    return `the folders of ${plural(deletedCount, "deleted topic")} still hold records; to take one back, ${first}, and run \`${command} ${shellOption("--topic", "NAME")}\``;
  return (
    state === "zookeeper" &&
    !isRunning &&
    `ZooKeeper was not checked; if its data is lost, ${first}, and run \`${command}\``
  );
}
