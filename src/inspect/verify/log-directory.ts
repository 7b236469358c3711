/** The checks of a log directory's own files, and what they tell about its partitions. */

import { join } from "node:path";
import type { Node } from "../../cluster/node.js";
import {
  BOOTSTRAP_FILE,
  CHECKPOINT_FILES,
  CHECKPOINT_KINDS,
  type CheckpointKind,
  LOCK_FILE,
  META_PROPERTIES_FILE,
  METADATA_PARTITION,
  METADATA_TOPIC,
  PARTITION_METADATA_FILE,
  parsePartitionName,
  partitionKey,
  REMOTE_INDEX_CACHE,
} from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import { type Disk, type FileInfo, hasErrorCode } from "../../io/disk.js";
import type { PartitionLocation } from "../../log/location.js";
import { checkpointedOffset } from "../../log/location.js";
import type { LogDirectory } from "../../log/log-directory.js";
import type { FaultKind } from "./catalogue.js";
import { checkRights } from "./directory-entries.js";
import { describeFault, type Fault, type Finding, faultsOfFailure } from "./findings.js";
import { checkBootstrapFile } from "./metadata.js";
import { readSideFile, SIDE_FILES } from "./side-files.js";

export function checkCheckpointFiles(disk: Disk, logDirectory: LogDirectory): Fault[] {
  const faults: Fault[] = [];
  for (const kind of CHECKPOINT_KINDS)
    readSideFile(disk, logDirectory.checkpointPath(kind), SIDE_FILES["offset-checkpoint"], faults);
  return faults;
}

/** Everything in a log directory that is neither inside a partition nor a matter of the whole node. */
export async function verifyLogDirectoryFiles(
  context: Context,
  node: Node,
  logDirectory: LogDirectory,
): Promise<Finding[]> {
  const { disk } = context;
  const { path } = logDirectory;
  const { names, isMetadataOnly } = node.directoryOf(logDirectory);
  const owner = disk.stat(path);
  const faults = checkCheckpointFiles(disk, logDirectory);
  // Only the directories of `log.dirs` are searched for partitions.
  const entries = names.filter((name) => !isMetadataOnly || name === META_PROPERTIES_FILE || name === LOCK_FILE);
  faults.push(...entries.flatMap((name) => checkEntry(disk, path, owner, name)));
  if (names.includes(BOOTSTRAP_FILE) && names.includes(METADATA_PARTITION) && node.mode.kind !== "zookeeper")
    faults.push(...(await checkBootstrapFile(context, join(path, BOOTSTRAP_FILE))));
  if (!logDirectory.wasShutDownCleanly && !isMetadataOnly) {
    faults.push(
      node.isRunning
        ? { kind: "broker-running", file: path, problem: "a broker holds its lock" }
        : { kind: "unclean-shutdown", file: path, problem: "it has no .kafka_cleanshutdown" },
    );
  }
  return faults.map((fault) => describeFault(fault, path));
}

function checkEntry(disk: Disk, path: string, owner: FileInfo | undefined, name: string): Fault[] {
  const file = join(path, name);
  try {
    if (disk.stat(file)?.kind !== "directory") {
      const isKafkas = [META_PROPERTIES_FILE, LOCK_FILE, ...Object.values(CHECKPOINT_FILES)].includes(name);
      return isKafkas ? checkRights(disk, owner, path, [name]) : [];
    }
    if (name === REMOTE_INDEX_CACHE || parsePartitionName(name)) return [];
    const hint = disk.stat(join(file, PARTITION_METADATA_FILE)) ? ", though it holds a partition's files" : "";
    return [{ kind: "foreign-directory", file, problem: `its name is not TOPIC-PARTITION${hint}` }];
  } catch (error) {
    // lost+found is closed to all but root, and no less in the way for that.
    if (!parsePartitionName(name) && hasErrorCode(error, "permission-denied"))
      return [{ kind: "foreign-directory", file, problem: "its name is not TOPIC-PARTITION" }];
    return faultsOfFailure(error, file);
  }
}

/** The metadata log has no line, and neither has any partition in a checkpoint that cannot be read. */
export function checkpointOf(location: PartitionLocation, kind: CheckpointKind): number | undefined {
  const isReadable = location.logDirectory?.isReadable(kind) && location.name?.topic !== METADATA_TOPIC;
  return isReadable ? checkpointedOffset(location, kind) : undefined;
}

/** Done before any partition is read, so that a running broker's checkpoints cannot be ahead of the logs. */
export function readCheckpoints(logDirectory: LogDirectory | undefined): void {
  for (const kind of CHECKPOINT_KINDS) logDirectory?.isReadable(kind);
}

const PAST_END: Record<CheckpointKind, FaultKind> = {
  recoveryPoint: "checkpoint-past-end",
  highWatermark: "checkpoint-past-end",
  logStart: "checkpoint-past-end/log-start",
  cleaner: "checkpoint-past-end/cleaner",
};

export function checkCheckpoints(location: PartitionLocation, logEndOffset: number): Fault[] {
  const { name, logDirectory } = location;
  if (!name || !logDirectory) return [];
  return CHECKPOINT_KINDS.flatMap((kind) => {
    const offset = checkpointOf(location, kind) ?? 0;
    if (offset <= logEndOffset) return [];
    const problem = `it has ${partitionKey(name)} at ${offset}, but that log's next offset is ${logEndOffset}`;
    return [{ kind: PAST_END[kind], file: logDirectory.checkpointPath(kind), offset, problem }];
  });
}
