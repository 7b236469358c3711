/** Whether the controllers can elect a leader that has the metadata. */

import type { Member } from "./members.js";
import { withNewestMetadata } from "./members.js";
import type { Quorum } from "./result.js";

export const majorityOf = ({ voters }: Pick<Quorum, "voters">): number => Math.floor(voters.length / 2) + 1;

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
