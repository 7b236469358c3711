/** Whether a KRaft broker will take a partition's directory for its own, and whether its metadata log can be loaded. */

import { join } from "node:path";
import type { Node } from "../../cluster/node.js";
import { kraftSnapshotEndOf, METADATA_TOPIC, PARTITION_METADATA_FILE } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import type { Partition } from "../../log/log.js";
import type { Fault } from "./findings.js";
import { checkMetadataSnapshot, readSideFile, SIDE_FILES } from "./side-files.js";

export function checkTopicId(disk: Disk, partition: Partition, node: Node): Fault[] {
  const { directory, name, fileNames, segments } = partition;
  const file = join(directory, PARTITION_METADATA_FILE);
  const garbled: Fault[] = [];
  const topicId = readSideFile(disk, file, SIDE_FILES["partition-metadata"], garbled)?.topicId;
  if (garbled.length > 0 || node.mode.kind === "zookeeper" || name?.state !== "live" || name.topic === METADATA_TOPIC)
    return garbled;
  // A broker writes the id, and its copy of the metadata log, some time after it makes the directory.
  if (segments.every((segment) => segment.info.size === 0)) return [];
  if (!fileNames.includes(PARTITION_METADATA_FILE)) {
    if (node.mode.kind !== "kraft" || !partition.logDirectory) return [];
    return [{ kind: "topic-id-missing", file, problem: "there is no such file" }];
  }
  if (!node.metadata || !partition.logDirectory || topicId === undefined) return [];

  const topic = node.metadata.image.topicsByName.get(name.topic);
  if (topic && topic.id !== topicId) {
    return [{ kind: "topic-id-wrong", file, problem: `it has ${topicId}, but ${name.topic} has the id ${topic.id}` }];
  }
  const replicas = topic?.partitions.get(name.partition)?.replicas;
  if (replicas && (node.id === undefined || replicas.includes(node.id))) return [];
  const problem = replicas
    ? `its replicas are on ${replicas.join(", ")}, and this is broker ${node.id}`
    : `the metadata log has no such ${topic ? "partition" : "topic"}`;
  return [{ kind: "partition-unassigned", file: directory, problem }];
}

export async function checkMetadataSnapshots(context: Context, partition: Partition): Promise<Fault[]> {
  const { directory, fileNames, segments } = partition;
  const names = fileNames.filter((name) => kraftSnapshotEndOf(name) !== undefined);
  const faults: Fault[] = [];
  for (const name of names) faults.push(...(await checkMetadataSnapshot(context, join(directory, name))));
  const offset = segments[0]?.baseOffset ?? 0;
  if (offset > (kraftSnapshotEndOf(names.at(-1) ?? "") ?? 0)) {
    const problem = `the log begins at offset ${offset}, and no snapshot reaches that far`;
    faults.push({ kind: "metadata-snapshot-missing", file: directory, offset, problem });
  }
  return faults;
}
