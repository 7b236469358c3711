/** One broker or controller: its directories, its identity, its metadata and its topics' settings. */

import { join } from "node:path";
import { invariant } from "../base/errors.js";
import { decodePartitionMetadata } from "../codec/files/checkpoints.js";
import { LOCK_FILE, METADATA_PARTITION, PARTITION_METADATA_FILE, REMOTE_INDEX_CACHE } from "../codec/files/names.js";
import { settingHiddenByMark } from "../codec/files/properties.js";
import type { Context } from "../io/context.js";
import type { Disk } from "../io/disk.js";
import { readIfIntact } from "../io/files.js";
import type { PartitionLocation } from "../log/location.js";
import type { LogDirectory } from "../log/log-directory.js";
import { type BrokerConfig, readBrokerConfig } from "./broker-config.js";
import { type DirectoryGroup, groupByNode, type NodeDirectory } from "./directories.js";
import type { NodeMode } from "./identity.js";
import { logDirectoryOf, type Target } from "./locate.js";
import { type MetadataLog, namedMetadataLog, readMetadataLog } from "./metadata-log.js";
import { modeOf } from "./mode.js";
import { checkOverrides } from "./settings/overrides.js";
import {
  type BrokerSettings,
  isTieringSettingKnown,
  SettingSources,
  type SettingsOptions,
  type TopicSettings,
} from "./settings/settings.js";

export type OtherReplicas =
  | { readonly isKnown: true; readonly brokerIds: readonly number[] }
  | { readonly isKnown: false; readonly reason: string };

export interface Tiering {
  /** If not, the topic's settings are unknown and its broker tiers some topics. */
  readonly isCertain: boolean;
  readonly reason: string;
}

export class Node {
  /** Those that the paths lie in, or all that `brokerConfig` names. Empty for partitions outside a log directory. */
  readonly directories: readonly NodeDirectory[];
  /** Whether `directories` are known to be all that the node has. */
  readonly isComplete: boolean;
  readonly id: number | undefined;
  readonly mode: NodeMode;
  /** Topic ids, assignments and settings. Absent unless the metadata log is intact and the node runs under KRaft. */
  readonly metadata: MetadataLog | undefined;
  /** Why `metadata` is absent. */
  readonly metadataDoubt: string | undefined;
  /** Whether a broker holds one of its locks. That can be seen only on Linux, on the broker's host. */
  readonly isRunning: boolean;
  /** Settings of the broker itself. */
  readonly broker: BrokerSettings;
  private readonly settings: SettingSources;
  /** Looked for once, since that goes through the names of all partitions. */
  private tieringSign: { readonly reason: string | undefined } | undefined;
  private readonly topicIds = new Map<string, string | undefined>();

  /** The node of each target. Targets on one node share it. */
  static async openAll(
    context: Context,
    targets: readonly Target[],
    options: SettingsOptions,
  ): Promise<(target: Target) => Node> {
    const { disk } = context;
    const flags = checkOverrides(options.config ?? {});
    const config = options.brokerConfig === undefined ? undefined : readBrokerConfig(disk, options.brokerConfig);
    const named =
      options.metadataDirectory === undefined ? undefined : namedMetadataLog(disk, options.metadataDirectory);
    const logDirectories = new Set(targets.map(logDirectoryOf));
    const groups = groupByNode(
      disk,
      [...logDirectories].flatMap((one) => one ?? []),
      config,
    );
    if (logDirectories.has(undefined)) groups.push({ directories: [], isComplete: false });

    const nodes: Node[] = [];
    for (const group of groups) {
      const notes: string[] = [];
      const directory = named ?? findMetadataLog(disk, group, config);
      const log = directory === undefined ? undefined : await readMetadataLog(context, directory, notes);
      nodes.push(new Node(disk, group, flags, config, log, notes));
    }
    return (target) => {
      const wanted = logDirectoryOf(target);
      const node = nodes.find(({ directories }) =>
        wanted ? directories.some(({ logDirectory }) => logDirectory === wanted) : directories.length === 0,
      );
      invariant(node, "every target is on a node");
      return node;
    };
  }

  static async open(context: Context, target: Target, options: SettingsOptions): Promise<Node> {
    return (await Node.openAll(context, [target], options))(target);
  }

  private constructor(
    readonly disk: Disk,
    { directories, isComplete }: DirectoryGroup,
    flags: ReadonlyMap<string, string>,
    readonly config: BrokerConfig | undefined,
    /** The metadata log as found, even if it is damaged or stale. */
    readonly metadataLog: MetadataLog | undefined,
    /** What a report should say about how the node was read. */
    readonly notes: string[],
  ) {
    this.directories = directories;
    this.isComplete = isComplete;
    const ids = directories.flatMap(({ identity }) => identity?.nodeId ?? []);
    this.id = ids.find((id) => id === config?.nodeId) ?? ids[0] ?? config?.nodeId;
    this.mode = modeOf(disk, directories, config, metadataLog?.image);
    this.metadataDoubt = doubtAboutMetadata(metadataLog, this.mode);
    this.metadata = this.metadataDoubt === undefined ? metadataLog : undefined;
    // kseg's own locks show no process id.
    this.isRunning = directories.some(({ path }) => disk.lockHolder(join(path, LOCK_FILE))?.pid !== undefined);
    this.settings = new SettingSources(this, flags);
    this.broker = this.settings.forBroker();

    const hidden = config && settingHiddenByMark(config.values);
    if (hidden) {
      notes.push(
        `${config.file} begins with a byte order mark, so the broker ignores its first setting, "${hidden}", and so does kseg`,
      );
    }
    if (config?.nodeId !== undefined && config.nodeId !== this.id) {
      notes.push(`${config.file} is for node ${config.nodeId}, but the log directory is that of node ${this.id}`);
    }
    if (directories.length > 0 && !isComplete && this.mode.kind !== "zookeeper" && !metadataLog) {
      notes.push(
        `no metadata log is in ${directories.map(({ path }) => path).join(" or ")}, so topics' settings, ids and replicas are not known; ` +
          `if it is on another disk, ${config ? "" : "give the broker's server.properties with `brokerConfig`, or "}name it with \`metadataDirectory\``,
      );
    }
    for (const { path, names } of directories) {
      if (names.length === 0) notes.push(`${config?.file} names ${path}, which is missing, empty or unreadable`);
    }
  }

  directoryOf(logDirectory: LogDirectory): NodeDirectory {
    const directory = this.directories.find((one) => one.logDirectory === logDirectory);
    invariant(directory, "a log directory is asked of its own node");
    return directory;
  }

  topicIdOf({ directory }: Pick<PartitionLocation, "directory">): string | undefined {
    const file = join(directory, PARTITION_METADATA_FILE);
    const topicId = this.topicIds.get(directory) ?? readIfIntact(this.disk, file, decodePartitionMetadata)?.topicId;
    this.topicIds.set(directory, topicId);
    return topicId;
  }

  settingsOf(location: PartitionLocation): TopicSettings {
    return this.settings.forPartition(location, this.topicIdOf(location));
  }

  /** The other brokers that the partition is assigned to. */
  otherReplicasOf(location: PartitionLocation): OtherReplicas {
    const unknown = (reason: string): OtherReplicas => ({ isKnown: false, reason });
    if (!this.metadata) return unknown(this.metadataDoubt ?? "");
    const { name } = location;
    if (!name) return unknown("its directory's name does not say which partition it is");
    const { topicsById, topicsByName } = this.metadata.image;
    const topicId = this.topicIdOf(location);
    const topic = topicId === undefined ? topicsByName.get(name.topic) : topicsById.get(topicId);
    const replicas = topic?.partitions.get(name.partition)?.replicas;
    if (!replicas) return unknown("the metadata log has no such partition");
    if (this.id !== undefined) return { isKnown: true, brokerIds: replicas.filter((id) => id !== this.id) };
    return replicas.length === 1 ? { isKnown: true, brokerIds: [] } : unknown("this broker's id is unknown");
  }

  /** Undefined if nothing outside the partition suggests tiered storage. */
  tieringOf(location: PartitionLocation): Tiering | undefined {
    const settings = this.settingsOf(location);
    const name = (["remote.storage.enable", "confluent.tier.enable"] as const).find((name) => settings.get(name));
    if (name) return { isCertain: true, reason: `${name} is true` };
    const reason =
      isTieringSettingKnown(settings) || settings.isInternal
        ? undefined
        : (this.tieringSign ??= { reason: this.signOfTiering() }).reason;
    return reason === undefined ? undefined : { isCertain: false, reason };
  }

  private signOfTiering(): string | undefined {
    const broker = this.settings.forBroker();
    const name = (["remote.log.storage.system.enable", "confluent.tier.feature"] as const).find((one) =>
      broker.get(one),
    );
    if (name) return `its broker has ${name}=true`;
    for (const { path, names } of this.directories) {
      const sign = names.find((name) => name === REMOTE_INDEX_CACHE || TIERING_TOPIC.test(name));
      if (sign) return `its broker keeps ${join(path, sign)}`;
    }
    return undefined;
  }
}

const TIERING_TOPIC = /^(__remote_log_metadata|_confluent-tier-state)-\d+$/;

/** Only one of a node's directories holds it. */
function findMetadataLog(disk: Disk, { directories }: DirectoryGroup, config?: BrokerConfig): string | undefined {
  return [config?.metadataDirectory ?? [], directories.map(({ path }) => path), config?.logDirectories ?? []]
    .flat()
    .map((path) => join(path, METADATA_PARTITION))
    .find((path) => disk.stat(path)?.kind === "directory");
}

function doubtAboutMetadata(log: MetadataLog | undefined, { kind, reason }: NodeMode): string | undefined {
  if (kind === "zookeeper") return `ZooKeeper holds this broker's metadata, since ${reason}`;
  if (!log) return "no metadata log was found";
  if (!log.isIntact) return "the metadata log is damaged";
  if (log.isEmpty) return "the metadata log is empty";
  if (kind === "kraft") return undefined;
  return "the metadata log may be left from a migration that was rolled back; give `brokerConfig` to find out";
}
