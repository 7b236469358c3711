/** Which directories make up one node. */

import { join } from "node:path";
import { KsegError, usageError } from "../base/errors.js";
import { META_PROPERTIES_FILE, METADATA_PARTITION, parsePartitionName } from "../codec/files/names.js";
import type { Disk } from "../io/disk.js";
import { readIfIntact, realPathOf } from "../io/files.js";
import { LogDirectory } from "../log/log-directory.js";
import { type BrokerConfig, readBrokerConfig } from "./broker-config.js";
import { type DirectoryIdentity, decodeIdentity } from "./identity.js";
import { holdsPartitions } from "./locate.js";

export interface NodeDirectory {
  readonly path: string;
  readonly logDirectory: LogDirectory;
  /** Absent if `meta.properties` is missing or garbled. */
  readonly identity?: DirectoryIdentity;
  /** Its entries, sorted. A directory that the settings name need not exist, and then has none. */
  readonly names: readonly string[];
  /** Why it cannot be listed. */
  readonly failure?: KsegError;
  /** A `metadata.log.dir` that is not one of `log.dirs`. It has no checkpoints and no clean-shutdown marker. */
  readonly isMetadataOnly: boolean;
}

export interface DirectoryGroup {
  readonly directories: NodeDirectory[];
  /** Whether they are what the broker's settings name, and so are known to be all. */
  readonly isComplete: boolean;
}

/** `log.dirs` in their order, then a separate `metadata.log.dir`. */
function configuredPaths(disk: Disk, { logDirectories, metadataDirectory }: BrokerConfig): string[] {
  const isListed = (path: string) => logDirectories.some((one) => realPathOf(disk, one) === realPathOf(disk, path));
  return [
    ...logDirectories,
    ...(metadataDirectory === undefined || isListed(metadataDirectory) ? [] : [metadataDirectory]),
  ];
}

/** The paths to take when none is given. Those with no data are left out here, and the node reports them. */
export function directoriesOfBroker(disk: Disk, brokerConfig: string): string[] {
  const paths = configuredPaths(disk, readBrokerConfig(disk, brokerConfig));
  const present = paths.filter((path) => LogDirectory.isAt(disk, path) || holdsPartitions(disk, path));
  if (present.length > 0) return present;
  throw usageError({
    code: "not-kafka-data",
    file: brokerConfig,
    problem: paths.length > 0 ? `there is no Kafka data in ${paths.join(" or ")}` : "it does not set log.dirs",
    remedy: "give the paths of the broker's log directories",
  });
}

/** Sorts the log directories that the user's paths lie in into nodes. The settings may describe one of those. */
export function groupByNode(disk: Disk, given: readonly LogDirectory[], config?: BrokerConfig): DirectoryGroup[] {
  const others = new Map(given.map((logDirectory) => [disk.realPath(logDirectory.path), logDirectory]));
  const paths = config?.logDirectories.length ? configuredPaths(disk, config) : [];
  const realPaths = paths.map((path) => realPathOf(disk, path));
  const groups: DirectoryGroup[] = [];
  // Otherwise the paths are copies, or are mounted elsewhere than the broker sees them.
  if (config && realPaths.some((path) => others.has(path))) {
    const directories = paths.map((path, slot) => {
      const logDirectory = others.get(realPaths[slot]) ?? new LogDirectory(disk, path);
      return readDirectory(disk, logDirectory, !config.isBroker || slot >= config.logDirectories.length);
    });
    groups.push({ directories, isComplete: true });
    for (const path of realPaths) others.delete(path);
  }
  for (const logDirectory of others.values()) {
    const directory = readDirectory(disk, logDirectory);
    const group = groups.find(
      ({ directories, isComplete }) => !isComplete && directories.every((other) => areSiblings(directory, other)),
    );
    if (group) group.directories.push(directory);
    else groups.push({ directories: [directory], isComplete: false });
  }
  return groups;
}

function readDirectory(disk: Disk, logDirectory: LogDirectory, isMetadataOnly?: boolean): NodeDirectory {
  const { path } = logDirectory;
  let names: string[] = [];
  let failure: KsegError | undefined;
  try {
    if (disk.stat(path)?.kind === "directory") names = disk.list(path).sort();
  } catch (error) {
    // One failed disk must not keep a command from the others.
    if (!(error instanceof KsegError)) throw error;
    failure = error;
  }
  const isOfLogManager = (name: string) =>
    name !== METADATA_PARTITION && (name.endsWith("-offset-checkpoint") || parsePartitionName(name));
  return {
    path,
    logDirectory,
    identity: readIfIntact(disk, join(path, META_PROPERTIES_FILE), decodeIdentity),
    names,
    failure,
    isMetadataOnly: isMetadataOnly ?? (names.includes(METADATA_PARTITION) && !names.some(isOfLogManager)),
  };
}

/** Two disks of one node, as opposed to two nodes, or a directory and its copy. */
function areSiblings(a: NodeDirectory, b: NodeDirectory): boolean {
  if (!a.identity || !b.identity) return false;
  if (a.identity.clusterId !== b.identity.clusterId || a.identity.nodeId !== b.identity.nodeId) return false;
  if (a.identity.directoryId !== b.identity.directoryId) return true;
  const [ours, theirs] = [a, b].map(({ names }) => new Set(names.filter(parsePartitionName)));
  const sharedCount = [...ours].filter((name) => theirs.has(name)).length;
  return sharedCount <= Math.max(ours.size, theirs.size) / 2;
}
