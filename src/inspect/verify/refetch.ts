/** Where a partition has other replicas, damage is repaired from one of them, which loses nothing. */

import { shellPath } from "../../base/shell.js";
import type { Node } from "../../cluster/node.js";
import type { Log } from "../../log/log.js";
import { CATALOGUE } from "./catalogue.js";
import type { Finding } from "./findings.js";
import { kindOf } from "./findings.js";

/** Whether it means that the log lacks records, or holds wrong ones, from this place on. */
export const needsRefetch = (finding: Finding): boolean =>
  CATALOGUE[kindOf(finding)].fix === "salvage" || finding.code === "segment-overlap" || finding.code === "log-missing";

export function adviseRefetch(finding: Finding, log: Log, node: Node): Finding {
  if (!needsRefetch(finding) || log.isMetadata) return finding;
  const others = node.otherReplicasOf(log);
  const command = `kseg repair ${shellPath(log.directory)} --refetch --backup DIR`;
  const cure = "truncate the log before the damage and let the broker fetch the rest, which loses nothing";
  const withRemedy = (first: string) => [first, finding.remedy ?? []].flat().join(" ");
  if (!others.isKnown) {
    const remedy = `If another replica is healthy, ${cure}: \`kseg repair --refetch\`. Its plan says which node to start first. With a copy of that replica here, use \`kseg repair --from\`.`;
    // On a disk with no metadata log, the settings tell which fix is the right one.
    const canFindOut = node.mode.kind === "kraft" && !node.metadataLog && !node.config;
    const findOut = `kseg verify ${shellPath(log.directory)} --broker-config server.properties`;
    return { ...finding, remedy: withRemedy(remedy), command: canFindOut ? findOut : finding.command };
  }
  if (others.brokerIds.length === 0) return finding;
  const remedy =
    `The partition is also on ${others.brokerIds.length > 1 ? "brokers" : "broker"} ${others.brokerIds.join(", ")}, so ${cure}. ` +
    "The plan says which node to start first. With a copy of a healthy replica here, `kseg repair --from` needs no fetching. Use `kseg repair --salvage` only if no replica is healthy.";
  return { ...finding, remedy: withRemedy(remedy), command };
}
