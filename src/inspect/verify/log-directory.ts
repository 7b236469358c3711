/** The checks of a log directory's own files, and what they tell about its partitions. */
import { join } from "node:path";
import type { ClusterSettings } from "../../cluster/settings/settings.js";
import {
  CHECKPOINT_FILES,
  type CheckpointKind,
  META_PROPERTIES_FILE,
  METADATA_TOPIC,
  PARTITION_METADATA_FILE,
  type PartitionName,
  parsePartitionName,
} from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import { type Disk, type FileInfo, hasErrorCode } from "../../io/disk.js";
import { type LogDirectory, partitionKey } from "../../log/log-directory.js";
import type { FaultKind } from "./catalogue.js";
import { checkRights } from "./directory-entries.js";
import { describeFault, type Fault, type Finding, faultsOfFailure } from "./findings.js";
import { type NodeIdentity, readSideFile, SIDE_FILES } from "./side-files.js";

const CHECKPOINT_KINDS = Object.keys(CHECKPOINT_FILES) as CheckpointKind[];
const REMOTE_INDEX_CACHE = "remote-log-index-cache";

/** Read before any partition is, so that a running broker's checkpoints cannot be ahead of the logs. */
export interface LogDirectoryState {
  readonly logDirectory: LogDirectory;
  readonly wasShutDownCleanly: boolean;
  readonly owner: FileInfo | undefined;
  readonly node: NodeIdentity | undefined;
  /** By `partitionKey`. A garbled checkpoint has no entries. */
  readonly checkpoints: Readonly<Record<CheckpointKind, ReadonlyMap<string, number>>>;
  readonly faults: readonly Fault[];
}

/** What lies around a partition. One that stands on its own has no `state`. */
export interface Surroundings {
  readonly settings: ClusterSettings;
  readonly state?: LogDirectoryState;
}

export function readLogDirectory({ disk }: Context, logDirectory: LogDirectory): LogDirectoryState {
  const faults: Fault[] = [];
  const read = (kind: CheckpointKind) => {
    const entries = readSideFile(disk, logDirectory.checkpointPath(kind), SIDE_FILES["offset-checkpoint"], faults);
    return [kind, new Map(entries?.map((entry) => [partitionKey(entry), entry.offset]))];
  };
  return {
    logDirectory,
    wasShutDownCleanly: logDirectory.wasShutDownCleanly,
    owner: disk.stat(logDirectory.path),
    node: readSideFile(disk, join(logDirectory.path, META_PROPERTIES_FILE), SIDE_FILES.properties, faults),
    checkpoints: Object.fromEntries(CHECKPOINT_KINDS.map(read)),
    faults,
  };
}

/** Everything about a log directory that is not inside a partition. */
export function verifyLogDirectoryFiles({ disk }: Context, state: LogDirectoryState): Finding[] {
  const { path } = state.logDirectory;
  const names = disk.list(path).sort();
  const faults = [...state.faults, ...names.flatMap((name) => checkEntry(disk, state, name))];
  if (!names.includes(META_PROPERTIES_FILE) && names.includes(`${METADATA_TOPIC}-0`)) {
    const file = join(path, META_PROPERTIES_FILE);
    faults.push({ kind: "meta-properties-missing", file, problem: "there is no such file" });
  }
  if (!state.wasShutDownCleanly) {
    faults.push({ kind: "unclean-shutdown", file: path, problem: "it has no .kafka_cleanshutdown" });
  }
  return faults.map((fault) => describeFault(fault, path));
}

function checkEntry(disk: Disk, { logDirectory, owner }: LogDirectoryState, name: string): Fault[] {
  const file = join(logDirectory.path, name);
  try {
    if (disk.stat(file)?.kind !== "directory") {
      const isKafkas = [META_PROPERTIES_FILE, ".lock", ...Object.values(CHECKPOINT_FILES)].includes(name);
      return isKafkas ? checkRights(disk, owner, logDirectory.path, [name]) : [];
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

/** A directory that was set aside has no line, and the metadata log keeps its own accounts. */
export function checkpointOf(
  state: LogDirectoryState | undefined,
  name: PartitionName | undefined,
  kind: CheckpointKind,
): number | undefined {
  const hasLines = (name?.state === "live" || name?.state === "future") && name.topic !== METADATA_TOPIC;
  return hasLines ? state?.checkpoints[kind].get(partitionKey(name)) : undefined;
}

const PAST_END: Record<CheckpointKind, FaultKind> = {
  recoveryPoint: "checkpoint-past-end",
  highWatermark: "checkpoint-past-end",
  logStart: "checkpoint-past-end/log-start",
  cleaner: "checkpoint-past-end/cleaner",
};

export function checkCheckpoints(state: LogDirectoryState, name: PartitionName, logEndOffset: number): Fault[] {
  return CHECKPOINT_KINDS.flatMap((kind) => {
    const offset = checkpointOf(state, name, kind) ?? 0;
    if (offset <= logEndOffset) return [];
    const problem = `it has ${partitionKey(name)} at ${offset}, but that log's next offset is ${logEndOffset}`;
    return [{ kind: PAST_END[kind], file: state.logDirectory.checkpointPath(kind), offset, problem }];
  });
}

/** Directories of one node differ in their ids, where copies of one directory do not. */
export function findDuplicates({ disk }: Context, states: readonly LogDirectoryState[]): Finding[] {
  const seen = new Map<string, LogDirectoryState>();
  return states.flatMap((state) => {
    const { node, logDirectory } = state;
    if (node?.directoryId === undefined) return [];
    const names = disk.list(logDirectory.path).filter((name) => parsePartitionName(name)?.state === "live");
    return names.flatMap((name) => {
      const key = `${node.clusterId}/${node.nodeId}/${name}`;
      const first = seen.get(key) ?? state;
      seen.set(key, first);
      if (first.node?.directoryId === node.directoryId) return [];
      const file = join(logDirectory.path, name);
      const problem = `it is also in ${first.logDirectory.path}`;
      return [describeFault({ kind: "duplicate-partition", file, problem }, file, file)];
    });
  });
}
