/** The checks of a whole node, and the prediction of its next start. */

import { basename, dirname, join, resolve, sep } from "node:path";
import { KsegError } from "../../base/errors.js";
import type { NodeDirectory } from "../../cluster/directories.js";
import type { NodeMode } from "../../cluster/identity.js";
import { isBlankIdentity } from "../../cluster/identity.js";
import type { PartitionSelection } from "../../cluster/locate.js";
import { listPartitions, selector } from "../../cluster/locate.js";
import type { Node } from "../../cluster/node.js";
import {
  type CheckpointKind,
  META_PROPERTIES_FILE,
  METADATA_PARTITION,
  METADATA_TOPIC,
  PARTITION_METADATA_FILE,
  parsePartitionName,
  partitionKey,
} from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import { readIfIntact, realPathOf } from "../../io/files.js";
import { epochsOf } from "../../log/epochs.js";
import { Log } from "../../log/log.js";
import { totalBytes } from "../../log/segment.js";
import { lastEpochOf } from "../../rules/election.js";
import {
  type DirectoryDescription,
  type NodeDescription,
  type NodeSettings,
  type StartEffect,
  type StartOutcome,
  startUpObstacles,
  startUpOutcome,
} from "../../rules/start-up.js";
import type { ReplicaDescription } from "../../rules/start-up-replicas.js";
import { type FaultKind, startEffectOf } from "./catalogue.js";
import { describeFault, type Fault, type Finding, faultsOfFailure, kindOf } from "./findings.js";
import { checkMetadataState, type Folder, restoreCommandOf } from "./lost-metadata.js";
import { readSideFile, SIDE_FILES } from "./side-files.js";

/** A node, and what its next start would do. */
export interface NodeOutcome {
  readonly id: number | null;
  readonly mode: NodeMode["kind"];
  /** How the mode is known, or why it is not. */
  readonly modeReason: string;
  readonly directories: readonly string[];
  /** Whether `brokerConfig` names these directories, so that they are known to be all. */
  readonly hasSettings: boolean;
  /** False also where that cannot be seen: on another host than the broker's, or not on Linux. */
  readonly isRunning: boolean;
  /** `loses-data`: it starts, but does not serve all that it holds or should hold. */
  readonly nextStart: StartOutcome;
  /** Why `nextStart` is unknown. */
  readonly explanation?: string;
}

const CURED_BY_RESTORE: readonly FaultKind[] = [
  "metadata-log-missing",
  "metadata-log-missing/no-voters",
  "metadata-log-missing/voter",
  "mode-mismatch/zookeeper-data",
];

export class NodeCheck {
  private readonly effects: StartEffect[] = [];
  private readonly codes = new Set<string>();
  private readonly folders: Folder[] = [];

  private constructor(
    private readonly node: Node,
    private readonly description: NodeDescription,
    /** Of the node as a whole, and of each `meta.properties`. */
    readonly findings: readonly Finding[],
  ) {}

  static async of(context: Context, node: Node, selection: PartitionSelection): Promise<NodeCheck> {
    const failures: Fault[] = [];
    const description = await describeNode(context, node, failures);
    const isSelected = selector(selection);
    const findings = [...failures, ...startUpObstacles(description)].flatMap((fault) => {
      const directory = fault.file.endsWith(PARTITION_METADATA_FILE) ? dirname(fault.file) : fault.file;
      const isOwn = node.directories.some(({ path }) => path === directory);
      const name = isOwn ? undefined : parsePartitionName(basename(directory));
      if (name && name.topic !== METADATA_TOPIC && !isSelected({ name })) return [];
      const command = CURED_BY_RESTORE.includes(fault.kind) ? restoreCommandOf(node) : fault.command;
      return describeFault({ ...fault, command }, fault.file, name && directory);
    });
    return new NodeCheck(node, description, findings);
  }

  /** Takes findings on this node into the prediction. */
  weigh(findings: readonly Finding[]): void {
    const { disk, directories } = this.node;
    for (const finding of findings) {
      this.codes.add(finding.code);
      const effect = startEffectOf(kindOf(finding));
      const isWithin = ({ path }: NodeDirectory) =>
        [resolve(path), realPathOf(disk, path)].some((one) => (resolve(finding.file) + sep).startsWith(one + sep));
      if (effect)
        this.effects.push({ effect, directory: effect === "offline" ? directories.find(isWithin)?.path : undefined });
    }
  }

  /** Takes note of a partition's folder, for `metadataFindings`. */
  see(log: Log): void {
    const { name, directory } = log;
    if (!name || name.topic === METADATA_TOPIC) return;
    const topicId = this.node.topicIdOf(log) ?? null;
    this.folders.push({ ...name, directory, topicId, sizeBytes: totalBytes(log.segments) });
  }

  /** Whether the metadata log fits the data. It shows only once every partition is checked. */
  metadataFindings(): Finding[] {
    return checkMetadataState(this.node, this.folders, this.codes).map((fault) => describeFault(fault, fault.file));
  }

  /** `checked` are the paths of the directories that were checked in full. */
  outcome(checked: ReadonlySet<string>): NodeOutcome {
    const { id = null, mode, directories } = this.node;
    const found = startUpOutcome(this.description, this.effects);
    const doubt = found === "refused" ? undefined : this.doubt(found, checked);
    return {
      id,
      mode: mode.kind,
      modeReason: mode.reason,
      directories: directories.map(({ path }) => path),
      hasSettings: this.node.isComplete,
      isRunning: this.description.isRunning,
      nextStart: doubt === undefined ? found : "unknown",
      explanation: doubt,
    };
  }

  private doubt(found: StartOutcome, checked: ReadonlySet<string>): string | undefined {
    const { isComplete, config, directories, metadataDoubt, metadataLog } = this.node;
    if (!config) return "its settings were not given; name its server.properties with `brokerConfig`";
    if (!isComplete) return `${config.file} does not name these directories`;
    const unchecked = directories.find(({ path, names }) => names.length > 0 && !checked.has(path));
    if (unchecked) return `not all of ${unchecked.path} was checked`;
    if (found === "loses-data") return undefined;
    if (found === "unknown") return "that depends on the findings";
    const isNew =
      metadataLog?.isIntact !== false && this.description.directories.every(({ replicas }) => replicas.length === 0);
    return isNew ? undefined : metadataDoubt;
  }
}

async function describeNode(context: Context, node: Node, failures: Fault[]): Promise<NodeDescription> {
  const directories = node.directories.map((directory) => describeDirectory(context, node, directory, failures));
  const seen = new Set<string>();
  const keys = directories.flatMap(({ replicas }) => replicas.map(({ name }) => partitionKey(name)));
  const repeated = new Set(keys.filter((key) => seen.has(key) || !seen.add(key)));
  for (const { replicas } of directories) {
    for (const [slot, replica] of replicas.entries())
      if (repeated.has(partitionKey(replica.name)))
        replicas[slot] = { ...replica, extent: await extentOf(context, replica) };
  }
  const settings = settingsOf(node);
  const ownLog = directories.find(({ path }) => path === settings?.metadataDirectory)?.hasMetadataLog
    ? node.metadataLog
    : undefined;
  return {
    id: node.id,
    mode: node.mode,
    isRunning: node.isRunning,
    settings,
    directories,
    metadata: node.metadata?.image,
    isMetadataLogEmpty: ownLog?.isEmpty ?? false,
    lastVoterIds: ownLog?.voterIds ?? [],
  };
}

function settingsOf({ config, isComplete, directories, disk }: Node): NodeSettings | undefined {
  if (!config || !isComplete) return undefined;
  const { nodeId, voterIds, isController, controllerCount } = config;
  const home = realPathOf(disk, config.metadataDirectory ?? directories[0].path);
  const metadataDirectory = directories.find(({ path }) => realPathOf(disk, path) === home)?.path ?? home;
  return { nodeId, isController, voterIds, hasOtherControllers: controllerCount > 1, metadataDirectory };
}

function describeDirectory(
  { disk }: Context,
  node: Node,
  { path, logDirectory, names, identity, isMetadataOnly, failure }: NodeDirectory,
  failures: Fault[],
): DirectoryDescription & { replicas: ReplicaDescription[] } {
  const file = join(path, META_PROPERTIES_FILE);
  const faults = failure ? faultsOfFailure(failure, path) : [];
  if (!identity && names.length > 0) readSideFile(disk, file, SIDE_FILES.properties, faults);
  const isGarbled = faults[0]?.kind === "meta-properties-garbled";
  if (!isGarbled) failures.push(...faults);
  const kind = !isGarbled ? "unreadable" : readIfIntact(disk, file, isBlankIdentity) ? "blank" : "garbled";
  const linesOf = (kind: CheckpointKind) => (logDirectory.isReadable(kind) ? logDirectory.checkpoint(kind) : new Map());
  const replicas = (isMetadataOnly || names.length === 0 ? [] : listPartitions(disk, { path, logDirectory }))
    .filter(({ name }) => name.topic !== METADATA_TOPIC && (name.state === "live" || name.state === "future"))
    .map(({ directory, name }) => ({ directory, name, topicId: node.topicIdOf({ directory }) }));
  return {
    path,
    isEmpty: !failure && names.every((name) => name === "lost+found"),
    isMetadataOnly,
    hasMetadataLog: names.includes(METADATA_PARTITION),
    identity,
    identityFault: faults[0] && { kind, problem: faults[0].problem },
    replicas,
    highWatermarks: linesOf("highWatermark"),
    logStarts: linesOf("logStart"),
  };
}

/** Undefined if it cannot be read, which the check of the partition reports. */
async function extentOf(context: Context, { directory }: ReplicaDescription): Promise<ReplicaDescription["extent"]> {
  try {
    const log = await Log.open(context, { directory });
    const { offset: endOffset } = await log.end();
    const epochs = await epochsOf(log, endOffset);
    const leaderEpoch = lastEpochOf({ logStartOffset: log.startOffset, logEndOffset: endOffset, epochs });
    return { leaderEpoch, endOffset, bytes: log.bytes() };
  } catch (error) {
    if (error instanceof KsegError && error.code !== "interrupted") return undefined;
    throw error;
  }
}
