/** What a change to one replica does to the others. docs/reference/replicas.md has what real brokers did. */

import { CLEAN_SHUTDOWN_FILE } from "../codec/files/names.js";
import type { PartitionLocation } from "../log/location.js";
import type { Log } from "../log/log.js";
import type { Node } from "./node.js";
import { tieringOf } from "./tiering.js";

/** Only the metadata log can rule them out. */
export function mayHaveOtherReplicas(location: PartitionLocation, node: Node): boolean {
  const others = node.otherReplicasOf(location);
  return !others.isKnown || others.brokerIds.length > 0;
}

/** An emptied marker is not enough: Kafka 3.9 ignores it, and 4.x still elects the last replica that was in sync. */
export const START_ORDER =
  "If this replica leads before it has caught up, the other replicas delete the records that it lacks. So start the " +
  "other replicas first, and start this node only once kafka-topics.sh --describe shows one of them as the leader. " +
  "If there is no leader, this node was the last one in sync: first elect another with " +
  "kafka-leader-election.sh --election-type unclean --bootstrap-server HOST:PORT --topic TOPIC --partition N, which loses what only this node had.";

export const CLAIM_WITHDRAWN = `${CLEAN_SHUTDOWN_FILE} is emptied first, so that the broker does not tell the controller that it has lost nothing.`;

export function warnOfLogStart(log: Log, node: Node, offset: number): string[] {
  const tiering = tieringOf(log, node);
  return [
    mayHaveOtherReplicas(log, node) &&
      `Once this replica leads, every other replica takes its log start and deletes its own records below offset ${offset}.`,
    tiering &&
      `The topic may use tiered storage: ${tiering.reason}. If it does, leave it to its broker: the local files do not show what has been uploaded.`,
  ].filter((warning) => typeof warning === "string");
}
