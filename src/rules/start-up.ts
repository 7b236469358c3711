/** What a node's next start makes of its directories, its settings and its metadata log. */

import { join } from "node:path";
import type { DirectoryIdentity, NodeMode } from "../cluster/identity.js";
import type { MetadataImage } from "../cluster/metadata-image.js";
import { META_PROPERTIES_FILE, METADATA_PARTITION, QUORUM_STATE_FILE } from "../codec/files/names.js";
import { excerpt } from "../codec/files/text.js";
import {
  formerDirectoryId,
  RESERVED_DIRECTORY_ID,
  type ReplicaDescription,
  type ReplicaObstacleKind,
  replicaObstacles,
} from "./start-up-replicas.js";

export interface NodeDescription {
  readonly id?: number;
  readonly mode: NodeMode;
  readonly isRunning: boolean;
  /** Absent unless the node's settings were given and name these directories. Only then are they known to be all. */
  readonly settings?: NodeSettings;
  readonly directories: readonly DirectoryDescription[];
  /** Absent unless the metadata log is intact and the node runs under KRaft. */
  readonly metadata?: MetadataImage;
  readonly isMetadataLogEmpty: boolean;
  /** By `quorum-state`. */
  readonly lastVoterIds: readonly number[];
}

export interface NodeSettings {
  readonly nodeId?: number;
  readonly isController: boolean;
  /** Empty in a dynamic quorum. */
  readonly voterIds: readonly number[];
  /** Whether they name any controller but this node. */
  readonly hasOtherControllers: boolean;
  /** The path of the directory in which the node looks for its metadata log. */
  readonly metadataDirectory: string;
}

export interface DirectoryDescription {
  readonly path: string;
  readonly isEmpty: boolean;
  readonly isMetadataOnly: boolean;
  readonly hasMetadataLog: boolean;
  /** With neither of these, `meta.properties` is missing. */
  readonly identity?: DirectoryIdentity;
  /** A blank file parses, but names no node. */
  readonly identityFault?: { readonly kind: "garbled" | "blank" | "unreadable"; readonly problem: string };
  readonly replicas: readonly ReplicaDescription[];
  /** The lines of two checkpoints, by `partitionKey`. */
  readonly highWatermarks: ReadonlyMap<string, { readonly offset: number }>;
  readonly logStarts: ReadonlyMap<string, { readonly offset: number }>;
}

export interface Obstacle {
  readonly kind:
    | ReplicaObstacleKind
    | "meta-properties-garbled"
    | "meta-properties-garbled/offline"
    | "meta-properties-missing"
    | "meta-properties-missing/empty-directory"
    | "log-directory-empty"
    | "cluster-id-mismatch"
    | "node-id-mismatch"
    | "restore-unfinished"
    | "directory-id-duplicate"
    | "directory-id-duplicate/registered"
    | "mode-mismatch/kraft-data"
    | "mode-mismatch/zookeeper-data"
    | "metadata-log-misplaced"
    | "metadata-log-missing"
    | "metadata-log-missing/no-voters"
    | "metadata-log-missing/voter"
    | "metadata-log-missing/fetched"
    | "metadata-log-stale"
    | "voters-changed"
    | "voters-changed/old-release";
  readonly file: string;
  readonly problem: string;
  /** The command that fixes it, where it depends on more than the path. */
  readonly command?: string;
}

/** Everything that stands between the node and a start with all its data, short of damage inside its files. */
export function startUpObstacles(node: NodeDescription): Obstacle[] {
  return [
    ...node.directories.flatMap((directory) =>
      ownIdentityObstacles(node, directory).map((obstacle) => {
        const id = formerDirectoryId(node, directory);
        return id
          ? { ...obstacle, problem: `${obstacle.problem}; according to the metadata log, its directory.id was ${id}` }
          : obstacle;
      }),
    ),
    ...sharedIdentityObstacles(node),
    ...registrationObstacles(node),
    ...metadataLogObstacles(node),
    ...voterObstacles(node),
    ...replicaObstacles(node),
  ];
}

/** What one fault does to a start. `offline` takes the directory that holds `file` out of service. */
export interface StartEffect {
  readonly effect: "refused" | "offline" | "loses-data" | "unknown";
  /** The path of the node's directory that the fault is in. */
  readonly directory?: string;
}

export type StartOutcome = "refused" | "loses-data" | "unknown" | "keeps-data";

/** A node exits when it loses the directory of its metadata log, or its last log directory. */
export function startUpOutcome(
  { directories, settings }: NodeDescription,
  effects: readonly StartEffect[],
): StartOutcome {
  const has = (wanted: StartEffect["effect"]) => effects.some(({ effect }) => effect === wanted);
  const isOffline = ({ path }: DirectoryDescription) =>
    effects.some(({ effect, directory }) => effect === "offline" && directory === path);
  const offline = directories.filter(isOffline);
  const isLastOffline = offline.length > 0 && directories.every((one) => one.isMetadataOnly || offline.includes(one));
  if (has("refused") || offline.some(({ hasMetadataLog }) => hasMetadataLog)) return "refused";
  if (isLastOffline) return settings ? "refused" : "unknown";
  if (has("unknown")) return "unknown";
  return has("loses-data") || offline.some(({ replicas }) => replicas.length > 0) ? "loses-data" : "keeps-data";
}

function ownIdentityObstacles({ mode, settings }: NodeDescription, directory: DirectoryDescription): Obstacle[] {
  const { path, identity, identityFault, isEmpty, hasMetadataLog } = directory;
  const file = join(path, META_PROPERTIES_FILE);
  if (identity?.unfinishedRestore !== undefined)
    return [{ kind: "restore-unfinished", file, problem: `its backup is ${identity.unfinishedRestore}` }];
  if (identityFault) {
    const { kind, problem } = identityFault;
    const isSurvivable = kind === "garbled" && settings && path !== settings.metadataDirectory;
    if (kind === "unreadable") return [];
    return [{ kind: isSurvivable ? "meta-properties-garbled/offline" : "meta-properties-garbled", file, problem }];
  }
  if (mode.kind === "zookeeper") {
    if (isEmpty) return [{ kind: "log-directory-empty", file: path, problem: "it is missing or empty" }];
    const problem = `it has version=1, but ${mode.reason}`;
    return identity?.version === 1 ? [{ kind: "mode-mismatch/kraft-data", file, problem }] : [];
  }
  if (!identity) {
    if (isEmpty)
      return [{ kind: "meta-properties-missing/empty-directory", file: path, problem: "it is missing or empty" }];
    // Otherwise it may be a copy that was never meant to be a node's.
    return settings || hasMetadataLog
      ? [{ kind: "meta-properties-missing", file, problem: "there is no such file" }]
      : [];
  }
  if (mode.kind === "kraft" && identity.clusterId === undefined)
    return [{ kind: "meta-properties-garbled", file, problem: "it has no cluster.id" }];
  if (RESERVED_DIRECTORY_ID.test(identity.directoryId ?? ""))
    return [{ kind: "meta-properties-garbled", file, problem: "its directory.id is one that Kafka reserves" }];
  return [];
}

function sharedIdentityObstacles({ directories, settings }: NodeDescription): Obstacle[] {
  const known = directories.flatMap(({ path, identity, hasMetadataLog }) =>
    identity ? [{ ...identity, hasMetadataLog, file: join(path, META_PROPERTIES_FILE) }] : [],
  );
  const inCluster = known.filter(({ clusterId }) => clusterId !== undefined);
  const reference = inCluster.find(({ hasMetadataLog }) => hasMetadataLog) ?? inCluster[0];
  const expectedId = settings?.nodeId ?? known[0]?.nodeId;
  return known.flatMap((one) => {
    const { file, clusterId, nodeId, directoryId } = one;
    const obstacles: Obstacle[] = [];
    if (clusterId !== undefined && clusterId !== reference.clusterId) {
      const problem = `it has cluster.id ${excerpt(clusterId)}, but ${reference.file} has ${excerpt(reference.clusterId ?? "")}`;
      obstacles.push({ kind: "cluster-id-mismatch", file, problem });
    }
    if (nodeId !== expectedId) {
      const other = settings?.nodeId === undefined ? `${known[0].file} is` : "the settings are";
      obstacles.push({
        kind: "node-id-mismatch",
        file,
        problem: `it is for node ${nodeId}, but ${other} for node ${expectedId}`,
      });
    }
    const first = known.find((other) => other.directoryId === directoryId);
    if (directoryId !== undefined && first && first !== one)
      obstacles.push({
        kind: "directory-id-duplicate",
        file,
        problem: `${first.file} has directory.id ${directoryId} too`,
      });
    return obstacles;
  });
}

/** The controller lets no two brokers register one directory. */
function registrationObstacles({ id, directories, metadata }: NodeDescription): Obstacle[] {
  return directories.flatMap(({ path, identity, isMetadataOnly }) =>
    [...(metadata?.brokers ?? [])].flatMap(([brokerId, { logDirs }]): Obstacle[] => {
      if (isMetadataOnly || brokerId === id || !logDirs?.includes(identity?.directoryId ?? "")) return [];
      const problem = `this is node ${id}, but its directory.id is registered to broker ${brokerId}`;
      return [{ kind: "directory-id-duplicate/registered", file: join(path, META_PROPERTIES_FILE), problem }];
    }),
  );
}

function metadataLogObstacles({ mode, settings, directories, isMetadataLogEmpty }: NodeDescription): Obstacle[] {
  const holders = directories.filter(({ hasMetadataLog }) => hasMetadataLog).map(({ path }) => path);
  const each = (paths: readonly string[], kind: Obstacle["kind"], problem: string) =>
    paths.map((path): Obstacle => ({ kind, file: join(path, METADATA_PARTITION), problem }));
  if (mode.kind === "zookeeper") return each(holders, "metadata-log-stale", mode.reason);
  const home = settings?.metadataDirectory ?? holders[0];
  const misplaced = holders.filter((path) => path !== home);
  if (misplaced.length > 0) {
    const problem = settings ? `the settings put the metadata log in ${home}` : `there is another in ${home}`;
    return each(
      misplaced,
      "metadata-log-misplaced",
      problem + (settings && holders.includes(home) ? ", which has one too" : ""),
    );
  }

  const { identity, hasMetadataLog } = directories.find(({ path }) => path === home) ?? {};
  // A directory that is not formatted stops the node before it looks for the log.
  if (!settings || !identity || (hasMetadataLog && !isMetadataLogEmpty)) return [];
  const problem = hasMetadataLog ? "it holds no record" : "there is no such directory";
  const isAlone = settings.isController && !settings.hasOtherControllers;
  if (isAlone && settings.voterIds.length === 0 && !hasMetadataLog)
    return each([home], "metadata-log-missing/no-voters", problem);
  const withData = directories.filter(({ replicas }) => replicas.length > 0);
  if (withData.length === 0) return [];
  // A migration gives a broker its copy of the metadata log before the broker leaves ZooKeeper.
  if (withData.some(({ identity }) => identity?.version === 0))
    return each(
      [home],
      "mode-mismatch/zookeeper-data",
      `${problem}, meta.properties has version=0, and ${mode.reason}`,
    );
  if (isAlone) return each([home], "metadata-log-missing", problem);
  return each([home], settings.isController ? "metadata-log-missing/voter" : "metadata-log-missing/fetched", problem);
}

function voterObstacles({ settings, lastVoterIds, directories, mode }: NodeDescription): Obstacle[] {
  if (!settings || mode.kind !== "kraft" || settings.voterIds.length === 0 || lastVoterIds.length === 0) return [];
  const [before, now] = [lastVoterIds, settings.voterIds].map((ids) => ids.toSorted((a, b) => a - b).join(", "));
  if (before === now) return [];
  const isOld = directories.every(({ identity }) => identity?.directoryId === undefined);
  return [
    {
      kind: isOld ? "voters-changed/old-release" : "voters-changed",
      file: join(settings.metadataDirectory, METADATA_PARTITION, QUORUM_STATE_FILE),
      problem: `it has the voters ${before}, but controller.quorum.voters has ${now}`,
    },
  ];
}
