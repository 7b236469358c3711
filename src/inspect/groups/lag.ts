/** How far each group is from the end of the partitions that are here. */

import { KsegError } from "../../base/errors.js";
import { listPartitions, type Target } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import { partitionKey } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import type { ConsumerGroup } from "./groups.js";

/** The partitions are looked for in the targets, and in every directory of their nodes. */
export async function addLag(
  context: Context,
  groups: readonly ConsumerGroup[],
  targets: readonly Target[],
  nodeOf: (target: Target) => Node,
): Promise<ConsumerGroup[]> {
  const consumed = new Set(groups.flatMap(({ offsets }) => offsets.map(partitionKey)));
  const parents = [
    ...[...new Set(targets.map(nodeOf))].flatMap((node) => node.directories),
    ...targets.flatMap((one) => (one.kind === "log-directory" && !one.logDirectory ? one : [])),
  ];
  const locations = targets.flatMap((one) => (one.kind === "partition" ? one.location : []));
  for (const parent of parents)
    locations.push(...(await unlessFailing(async () => listPartitions(context.disk, parent), [])));
  const ends = new Map<string, number>();
  for (const location of context.across("finding ends", locations)) {
    const key = location.name?.state === "live" ? partitionKey(location.name) : "";
    // Of several replicas, the longest is nearest to the leader.
    if (consumed.has(key))
      ends.set(key, Math.max(ends.get(key) ?? 0, await unlessFailing(() => endOf(context, location), Number.NaN)));
  }
  return groups.map((group) => ({
    ...group,
    offsets: group.offsets.map((commit) => {
      const end = ends.get(partitionKey(commit)) ?? Number.NaN;
      // A replica that ends before the commit is not up to date, and a negative offset is no commit.
      return commit.offset >= 0 && end >= commit.offset
        ? { ...commit, logEndOffset: end, lag: end - commit.offset }
        : commit;
    }),
  }));
}

async function endOf(context: Context, location: PartitionLocation): Promise<number> {
  await context.pace(0);
  const log = await Log.open(context, location);
  return log.segments.length > 0 ? log.knownEnd() : Number.NaN;
}

/** A failing disk or a damaged partition costs only its lags, and is for `verify` to report. */
const unlessFailing = <T>(read: () => Promise<T>, fallback: T): Promise<T> =>
  read().catch((error) => {
    if (error instanceof KsegError && error.code !== "interrupted") return fallback;
    throw error;
  });
