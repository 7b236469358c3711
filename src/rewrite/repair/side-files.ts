/** The fixes of a partition's leader epochs, topic id and leftovers. */

import { basename, join } from "node:path";
import type { Node } from "../../cluster/node.js";
import type { BatchView } from "../../codec/batch/view.js";
import { encodePartitionMetadata, type LeaderEpochEntry, leaderEpochBytes } from "../../codec/files/checkpoints.js";
import type { PartitionName } from "../../codec/files/names.js";
import { LEADER_EPOCH_FILE, PARTITION_METADATA_FILE, parsePartitionName } from "../../codec/files/names.js";
import type { Finding } from "../../inspect/verify/findings.js";
import type { Log } from "../../log/log.js";
import type { Step } from "../engine/plan.js";
import type { RepairRemarks } from "./details.js";

export async function planEpochs(log: Log, remarks: RepairRemarks): Promise<Step> {
  log.startPhase("reading epochs");
  const runs: LeaderEpochEntry[] = [];
  const visit = ({ leaderEpoch: epoch, baseOffset: startOffset }: BatchView) => {
    if (epoch >= 0 && epoch !== runs.at(-1)?.epoch) runs.push({ epoch, startOffset });
  };
  await log.batches({}, "skip").each(visit);

  // An epoch lies outside its batch's CRC, and one that was raised must not rule out all that follow it.
  const entries: LeaderEpochEntry[] = [];
  for (const [slot, run] of runs.entries()) {
    const { epoch: lastEpoch = -1, startOffset: lastStart = -1 } = entries.at(-1) ?? {};
    const nextEpoch = runs[slot + 1]?.epoch ?? run.epoch;
    const isRaised = run.epoch > nextEpoch && nextEpoch >= lastEpoch && runs[slot + 2]?.epoch !== run.epoch;
    if (run.epoch > lastEpoch && run.startOffset > lastStart && !isRaised) entries.push(run);
  }
  remarks.fixes.push({
    file: join(log.directory, LEADER_EPOCH_FILE),
    action: "write it from the batches' epochs",
  });
  return { kind: "side-file", name: LEADER_EPOCH_FILE, bytes: leaderEpochBytes(entries) };
}

/** Undefined if the id is not known. Without the file a KRaft broker drops the partition, so only under ZooKeeper is it removed. */
export function planTopicId({ name, directory }: Log, node: Node, remarks: RepairRemarks): Step | undefined {
  const file = join(directory, PARTITION_METADATA_FILE);
  if (node.mode.kind === "zookeeper") {
    remarks.fixes.push({ file, action: "remove it, so that the broker writes a new one" });
    return { kind: "side-file", name: PARTITION_METADATA_FILE };
  }
  const found = name && findTopicId(node, name);
  if (!found) return undefined;
  remarks.fixes.push({ file, action: `write the topic id ${found.topicId}, from ${found.source}` });
  return { kind: "side-file", name: PARTITION_METADATA_FILE, bytes: encodePartitionMetadata(found) };
}

function findTopicId(node: Node, name: PartitionName): { topicId: string; source: string } | undefined {
  // A migration keeps topic ids, so the log serves even where it is not known whether the migration was rolled back.
  const { metadataLog, id } = node;
  if (metadataLog?.isIntact && !metadataLog.isEmpty) {
    const topic = metadataLog.image.topicsByName.get(name.topic);
    const replicas = topic?.partitions.get(name.partition)?.replicas;
    const isAssigned = topic && replicas && (id === undefined || replicas.includes(id));
    return isAssigned ? { topicId: topic.id, source: "the metadata log" } : undefined;
  }
  const isSibling = (other?: PartitionName) => other?.topic === name.topic && other.state === "live";
  const [topicId, ...others] = new Set(
    node.directories.flatMap(({ path, names }) =>
      names.flatMap(
        (entry) => (isSibling(parsePartitionName(entry)) && node.topicIdOf({ directory: join(path, entry) })) || [],
      ),
    ),
  );
  return topicId === undefined || others.length > 0 ? undefined : { topicId, source: "the topic's other partitions" };
}

export const TOPIC_ID_UNKNOWN =
  "The topic's id is not known. Give the broker's server.properties with `brokerConfig` or its metadata log with " +
  "`metadataDirectory`, or copy the file from a replica. Do not delete it: a KRaft broker would then drop the partition.";

/** Swaps are settled before any plan's steps, so they only have to be reported. */
export function planLeftovers(findings: readonly Finding[], remarks: RepairRemarks): Step[] {
  return findings.flatMap(({ code, situation, file, offset }): Step[] => {
    if (code === "interrupted-swap" && situation === undefined)
      remarks.fixes.push({ file, action: "finish or roll back the swap" });
    if (code === "log-missing") {
      remarks.lacksRecords = true;
      remarks.warnings.push(`The segment at offset ${offset} is missing, and only a replica has its records.`);
    }
    if (code !== "leftover-file") return [];
    remarks.fixes.push({ file, action: "remove it" });
    return [{ kind: "side-file", name: basename(file) }];
  });
}
