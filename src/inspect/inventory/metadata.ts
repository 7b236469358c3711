/** A node's copy of the metadata log, as its inventory describes it. */

import type { Node } from "../../cluster/node.js";
import { isKafkaSetting } from "../../cluster/settings/definitions.js";
import { encodeStates, type InventoryMetadata } from "./format.js";

export function describeMetadata({ metadataLog, mode }: Node): InventoryMetadata | null {
  if (!metadataLog || metadataLog.isEmpty || mode.kind === "zookeeper") return null;
  const { image, isIntact, isFromStart, endOffset, endEpoch } = metadataLog;
  return {
    isIntact,
    logEndOffset: endOffset,
    leaderEpoch: endEpoch,
    topicCount: image.topicsByName.size,
    removedTopicIds: [...image.removedTopicIds],
    isFromStart,
    brokers: [...image.brokers].map(([id, { logDirs = [] }]) => ({ id, directoryIds: logDirs })),
    topics: [...image.topicsByName.values()].map(({ name, id, partitions }) => ({
      name,
      id,
      // A plug-in's setting may be a secret under any name.
      settings: Object.fromEntries([...image.topicConfigs(name)].filter(([setting]) => isKafkaSetting(setting))),
      partitions: encodeStates(
        [...partitions].map(([partition, state]) => ({
          ...state,
          partition,
          eligible: [...new Set([...state.eligibleLeaderReplicas, ...state.lastKnownElr])],
        })),
      ),
    })),
  };
}

/** By its metadata log, or else its settings. */
export const voterIdsOf = ({ metadataLog, config }: Node): readonly number[] =>
  metadataLog?.voterIds.length ? metadataLog.voterIds : (config?.voterIds ?? []);
