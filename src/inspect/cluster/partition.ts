/** Compares the replicas of one partition. */

import { formatCount } from "../../base/human.js";
import { partitionKey } from "../../codec/files/names.js";
import type { LogCopy } from "../../rules/election.js";
import { bestCopies, truncationOffset } from "../../rules/election.js";
import type { InventoryPartition, PartitionState } from "../inventory/format.js";
import type { ClusterCode, ClusterReport } from "./report.js";
import type { ElectionLoss } from "./result.js";

export interface Replica
  extends LogCopy,
    Pick<
      InventoryPartition,
      "topic" | "partition" | "topicId" | "directory" | "highWatermark" | "isDamaged" | "digests"
    > {
  readonly node: number;
}

export function replicaOf(node: number, stored: InventoryPartition): Replica {
  const { topic, partition, topicId, directory, logStartOffset, logEndOffset, highWatermark, isDamaged, digests } =
    stored;
  const epochs = stored.epochs.values.map((epoch, slot) => [epoch, stored.epochs.offsets[slot]] as const);
  return {
    node,
    topic,
    partition,
    topicId,
    directory,
    logStartOffset,
    logEndOffset,
    epochs,
    highWatermark,
    isDamaged,
    digests,
  };
}

export interface DivergedCopy {
  readonly replica: Replica;
  readonly offset: number;
  /** If not, the broker will never notice it. */
  readonly showsInEpochs: boolean;
}

export interface PartitionCase {
  readonly topic: string;
  readonly partition: number;
  readonly assignment: PartitionState | undefined;
  /** At most one to a node. */
  readonly replicas: readonly Replica[];
  readonly missing: readonly number[];
  readonly unknown: readonly number[];
  /** Whether the controller may elect a replica that is not in sync. */
  readonly electsUncleanly: boolean;
}

export interface Comparison extends PartitionCase {
  readonly best: readonly Replica[];
  readonly good: readonly Replica[];
  readonly divergences: readonly DivergedCopy[];
  readonly losses: readonly ElectionLoss[];
  /** The nodes whose replica is known to be unfit to lead. */
  readonly unfit: readonly number[];
}

export function compareReplicas(given: PartitionCase): Comparison {
  const { replicas, missing } = given;
  const furthest = bestCopies(replicas);
  const intact = furthest.filter(({ isDamaged }) => !isDamaged);
  const candidates = intact.length > 0 ? intact : furthest;
  const agreeing = (one: Replica) => candidates.filter((other) => firstDifference(other, one) === null);
  const best = candidates.map(agreeing).reduce((most, group) => (group.length > most.length ? group : most), []);
  const [leader] = best;
  if (!leader)
    return Object.assign(given, {
      best,
      good: [],
      divergences: [],
      losses: [],
      unfit: given.unknown.length > 0 ? missing : [],
    });

  const divergences = replicas.flatMap((replica): DivergedCopy[] => {
    const cut = truncationOffset(replica, leader);
    const offset = firstDifference(replica, leader, cut ?? undefined) ?? cut;
    return offset === null ? [] : [{ replica, offset, showsInEpochs: offset === cut }];
  });
  const agreedEnd = (replica: Replica) =>
    divergences.find((one) => one.replica === replica)?.offset ?? replica.logEndOffset;
  // A high watermark above its own log's end is that of records which the log has lost.
  const committedEnd = Math.max(
    leader.logStartOffset,
    ...replicas.map((one) =>
      Math.min(one.highWatermark ?? 0, agreedEnd(one) < one.logEndOffset ? agreedEnd(one) : Number.POSITIVE_INFINITY),
    ),
  );
  const lossFrom = (node: number, offset: number): ElectionLoss[] => {
    const firstOffset = Math.max(offset, leader.logStartOffset);
    const committedCount = Math.max(Math.min(committedEnd, leader.logEndOffset) - firstOffset, 0);
    return firstOffset < leader.logEndOffset
      ? [{ node, firstOffset, lastOffset: leader.logEndOffset - 1, committedCount }]
      : [];
  };
  const losses = [
    ...replicas.flatMap((one) => lossFrom(one.node, agreedEnd(one))),
    ...missing.flatMap((node) => lossFrom(node, 0)),
  ];
  const good = replicas.filter(
    (one) => !one.isDamaged && agreedEnd(one) === one.logEndOffset && one.logEndOffset >= committedEnd,
  );
  const unfit = [
    ...replicas.filter((one) => !good.includes(one) && !best.includes(one)).map(({ node }) => node),
    ...missing.filter((node) => losses.some((loss) => loss.node === node)),
  ];
  return Object.assign(given, { best, good, divergences, losses, unfit });
}

/** Where two copies may first differ, if digests below `endOffset` show that they do: just after the last that agree. */
function firstDifference(a: Replica, b: Replica, endOffset = Number.POSITIVE_INFINITY): number | null {
  let agreedEnd = Math.max(a.logStartOffset, b.logStartOffset);
  const [ours, theirs] = [a.digests, b.digests];
  for (let slot = 0, other = 0; slot < ours.offsets.length && ours.offsets[slot] < endOffset; slot++) {
    while (theirs.offsets[other] < ours.offsets[slot]) other++;
    if (theirs.offsets[other] !== ours.offsets[slot]) continue;
    if (theirs.values[other] !== ours.values[slot]) return agreedEnd;
    agreedEnd = ours.offsets[slot] + 1;
  }
  return null;
}

/** Whether the controller could make this node the leader with no operator's help. Without its metadata, any may be. */
export function mayBeElected({ assignment, electsUncleanly }: PartitionCase, node: number): boolean {
  if (!assignment || electsUncleanly) return true;
  const { leader, isr, eligible } = assignment;
  return leader === node || isr.includes(node) || eligible.includes(node);
}

export const describeLoss = ({ firstOffset, lastOffset, committedCount }: ElectionLoss): string =>
  `offsets ${firstOffset} to ${lastOffset} (${formatCount(committedCount)} committed)`;

export function reportPartition(comparison: Comparison, isRunning: boolean, report: ClusterReport): void {
  const { replicas, missing, unknown, best, good, divergences, losses } = comparison;
  const add = (code: ClusterCode, { node, directory }: Replica, problem: string, more = {}) =>
    report.add(code, node, directory, problem, { directory, ...more });
  for (const { replica, offset, showsInEpochs } of divergences) {
    const committed = Math.max(Math.min(replica.highWatermark ?? 0, replica.logEndOffset) - offset, 0);
    const problem = `these are not the records that node ${best[0].node} has; ${formatCount(committed)} of them were committed`;
    add(showsInEpochs ? "replica-diverged" : "replica-differs", replica, problem, {
      offset,
      lastOffset: replica.logEndOffset - 1,
    });
  }
  // Inventories of running nodes are taken at different moments, so each seems to lack something.
  if (isRunning && missing.length === 0 && !replicas.some(({ isDamaged }) => isDamaged)) return;
  for (const loss of losses) {
    const replica = replicas.find(({ node }) => node === loss.node);
    if (!replica || divergences.some((one) => one.replica === replica)) continue;
    if (loss.committedCount > 0 && mayBeElected(comparison, loss.node))
      add("replica-behind", replica, `it lacks ${describeLoss(loss)}`);
  }
  if (unknown.length > 0) return;
  if (good.length === 0) {
    const problem = best[0] ? "even the best copy is damaged or lacks committed records" : "no node has a copy";
    report.add("no-good-copy", best[0]?.node ?? null, best[0]?.directory ?? partitionKey(comparison), problem);
  } else if (good.length === 1 && comparison.unfit.length > 0) {
    add(
      "one-good-copy",
      good[0],
      `the others, on ${nodesText(comparison.unfit)}, are missing, damaged, diverged or behind`,
    );
  }
}

export const nodesText = (ids: readonly number[]): string => `${ids.length === 1 ? "node" : "nodes"} ${ids.join(", ")}`;
