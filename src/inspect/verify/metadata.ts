/** Whether a KRaft broker will take a partition's directory for its own, and whether its metadata log can be loaded. */

import { join } from "node:path";
import { MalformedError } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import { decodeQuorumState } from "../../cluster/quorum-state.js";
import { decodeLeaderEpochs } from "../../codec/files/checkpoints.js";
import {
  kraftSnapshotEndOf,
  LEADER_EPOCH_FILE,
  METADATA_TOPIC,
  PARTITION_METADATA_FILE,
  QUORUM_STATE_FILE,
} from "../../codec/files/names.js";
import { linesOf } from "../../codec/files/text.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import { readIfIntact } from "../../io/files.js";
import type { DamageHandler } from "../../log/damage.js";
import { damageError } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { batchesIn } from "../../log/walk.js";
import { epochObstacle, strayObstacle } from "../../rules/start-up-replicas.js";
import type { Fault } from "./findings.js";
import { faultsOfFailure } from "./findings.js";
import { checkMetadataSnapshot, readSideFile, SIDE_FILES } from "./side-files.js";

export function checkAgainstMetadata(disk: Disk, log: Log, node: Node): Fault[] {
  const { directory, name, logDirectory, segments } = log;
  const garbled: Fault[] = [];
  const file = join(directory, PARTITION_METADATA_FILE);
  const topicId = readSideFile(disk, file, SIDE_FILES["partition-metadata"], garbled)?.topicId;
  if (garbled[0]?.kind === "topic-id-garbled" && readIfIntact(disk, file, failsOnlyItsDirectory))
    return [{ ...garbled[0], kind: "topic-id-garbled/offline" }];
  if (garbled.length > 0 || !logDirectory || name?.state !== "live" || name.topic === METADATA_TOPIC) return garbled;
  // A broker writes the id, and its copy of the metadata log, some time after it makes the directory.
  if (segments.every((segment) => segment.info.size === 0)) return [];
  const authority = { id: node.id, mode: node.mode, metadata: node.metadata?.image, isRunning: node.isRunning };
  const replica = { directory, name, topicId };
  const epochs = node.metadata && readIfIntact(disk, join(directory, LEADER_EPOCH_FILE), decodeLeaderEpochs);
  const obstacle = strayObstacle(authority, replica) ?? epochObstacle(authority, replica, epochs?.at(-1)?.epoch ?? 0);
  return obstacle ? [obstacle] : [];
}

/** A broker takes a malformed line for a disk error. A missing line, or an id that is no id, makes it exit. */
function failsOnlyItsDirectory(bytes: Buffer): boolean {
  const [version, id] = linesOf(bytes);
  if (version === undefined) return false;
  return !/:\s+\d+$/.test(version) || (id !== undefined && !/:\s+(?!A{22}$)\S/.test(id));
}

/** The files that only `__cluster_metadata-0` has. */
export async function checkMetadataFiles({ context, directory, fileNames, segments }: Log): Promise<Fault[]> {
  const names = fileNames.filter((name) => kraftSnapshotEndOf(name) !== undefined);
  const faults: Fault[] = [];
  for (const name of names) {
    const path = join(directory, name);
    for (const fault of await checkMetadataSnapshot(context, path)) {
      const isDamage = fault.kind === "metadata-snapshot-damaged";
      const isOnlyCut =
        isDamage &&
        (await hasRecords(context, path).then(
          () => true,
          () => false,
        ));
      // The one at offset 0 holds the bootstrap records, which the log repeats.
      const isUnneeded = name !== names.at(-1) || (isOnlyCut && kraftSnapshotEndOf(name) === 0);
      if (isDamage && isUnneeded) faults.push({ ...fault, kind: "metadata-snapshot-damaged/unneeded" });
      else faults.push(isOnlyCut ? { ...fault, kind: "metadata-snapshot-damaged/cut" } : fault);
    }
  }
  const offset = segments[0]?.baseOffset ?? 0;
  if (offset > (kraftSnapshotEndOf(names.at(-1) ?? "") ?? 0)) {
    const problem = `the log begins at offset ${offset}, and no snapshot reaches that far`;
    faults.push({ kind: "metadata-snapshot-missing", file: directory, offset, problem });
  }
  const quorumState = { garbled: "quorum-state-garbled", decode: decodeQuorumState } as const;
  readSideFile(context.disk, join(directory, QUORUM_STATE_FILE), quorumState, faults);
  return faults;
}

/** A node reads it at every start, and needs the records that follow its header. */
export async function checkBootstrapFile(context: Context, path: string): Promise<Fault[]> {
  try {
    if (await hasRecords(context, path)) return [];
    throw new MalformedError("it ends before its first record");
  } catch (error) {
    return faultsOfFailure(error, path, "bootstrap-garbled");
  }
}

/** Reads a snapshot as a node does: it throws at damage, but takes a cut for the end, and does not miss the footer. */
async function hasRecords(context: Context, path: string): Promise<boolean> {
  let isFound = false;
  const onDamage: DamageHandler = (damage, _, file) => {
    if (damage.kind !== "torn") throw damageError(file, damage);
  };
  await batchesIn(context, { path, baseOffset: 0 }, onDamage).each((batch) => {
    isFound ||= !batch.isControl;
  });
  return isFound;
}
