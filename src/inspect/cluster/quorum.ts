/** Whether the controllers can elect a leader that has the metadata. */

import { bestCopies } from "../../rules/election.js";
import type { Inventory, InventoryMetadata } from "../inventory/format.js";
import type { Member } from "./members.js";
import type { Quorum } from "./result.js";

export const majorityOf = ({ voters }: Pick<Quorum, "voters">): number => Math.floor(voters.length / 2) + 1;

/** It has never known a topic, like the log that a start writes when the old one is gone. */
export const isBlank = ({ topicCount, removedTopicIds }: InventoryMetadata): boolean =>
  topicCount === 0 && !removedTopicIds?.length;

/** Those whose copy of the metadata log is intact and reaches furthest. A blank one may be further, and still comes last. */
export function withNewestMetadata<M extends Pick<Inventory, "metadata">>(members: Iterable<M>): M[] {
  const intact = [...members].filter(({ metadata }) => metadata?.isIntact);
  const informed = intact.filter(({ metadata }) => metadata && !isBlank(metadata));
  const copies = (informed.length > 0 ? informed : intact).map((member) => {
    const { logEndOffset = 0, leaderEpoch = 0 } = member.metadata ?? {};
    return { member, logStartOffset: 0, logEndOffset, epochs: [[leaderEpoch, 0] as const] };
  });
  return bestCopies(copies).map(({ member }) => member);
}

/** `isWhole` tells whether all of a node's directories were seen. */
export function describeQuorum(members: ReadonlyMap<number, Member>, isWhole: (id: number) => boolean): Quorum | null {
  const all = [...members.values()].filter(({ node }) => node.mode === "kraft");
  const newest = withNewestMetadata(all);
  const voters = [...newest, ...all].map(({ node }) => node.voterIds).find((ids) => ids.length > 0);
  if (!voters) return null;
  const ids = new Set([...voters, ...all.flatMap(({ node, metadata }) => (metadata ? node.id : []))]);
  const copies = [...ids]
    .sort((a, b) => a - b)
    .map((node): Quorum["copies"][number] => {
      const metadata = members.get(node)?.metadata;
      if (!metadata)
        return { node, state: isWhole(node) ? "missing" : "unknown", logEndOffset: null, leaderEpoch: null };
      const state = metadata.isIntact ? "intact" : "damaged";
      return { node, state, logEndOffset: metadata.logEndOffset, leaderEpoch: metadata.leaderEpoch };
    });
  const areMajority = (...states: string[]) =>
    copies.filter(({ node, state }) => voters.includes(node) && states.includes(state)).length >=
    majorityOf({ voters });
  const canElect = areMajority("intact") || (areMajority("intact", "unknown") ? null : false);
  return { voters: voters.toSorted((a, b) => a - b), copies, best: newest.map(({ node }) => node.id), canElect };
}
