/** Which settings apply to a partition, and how far its cleanup policy can be trusted. */

import { join } from "node:path";
import { KsegError } from "../../base/errors.js";
import { PARTITION_METADATA_FILE } from "../../codec/files/names.js";
import { decodePartitionMetadata } from "../../codec/files/partition-metadata.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import type { PartitionLocation } from "../../log/location.js";
import type { LogDirectory } from "../../log/log-directory.js";
import { logDirectoryOf, type Target } from "../locate.js";
import type { KnownTopic } from "../metadata-image.js";
import { type MetadataLog, readMetadataLog } from "../metadata-log.js";
import { BROKER_SETTINGS, INTERNAL_TOPICS, TOPIC_SETTINGS } from "./definitions.js";
import { type Layer, LayeredSettings } from "./layers.js";
import { checkOverrides } from "./overrides.js";
import {
  findMetadataLog,
  namedMetadataLog,
  nodeIdOf,
  readBrokerConfig,
  readIfIntact,
  readMetaProperties,
} from "./sources.js";
import type { CleanupPolicy } from "./values.js";

export type { SettingSource, UsedSetting } from "./layers.js";

/** Where a topic's settings come from, besides the KRaft metadata log. */
export interface SettingsOptions {
  /** By Kafka's topic config names. Sizes and durations may carry units. */
  readonly config?: Readonly<Record<string, string | number>>;
  /** The path of the broker's `server.properties`. */
  readonly brokerConfig?: string;
  /** Where `__cluster_metadata-0` is, if not in the same log directory. */
  readonly metadataDirectory?: string;
}

type TopicValues = LayeredSettings<typeof TOPIC_SETTINGS>;

export interface TopicSettings extends TopicValues {
  /** One of Kafka's own topics. */
  readonly isInternal: boolean;
  /** Without one, nothing is known of what was set on the topic. */
  readonly hasMetadataLog: boolean;
  /** From a flag, an internal name, or an intact metadata log with no sign that an unseen `server.properties` differs. */
  readonly isPolicyKnown: boolean;
  /** Why the policy is not known, if it is not. */
  readonly policyDoubt?: string;
  /**
   * What the policy is, or else most likely is by the metadata log. A likely policy is reason enough to refuse a pass that
   * it lacks, and never reason enough to run one.
   */
  readonly likelyPolicy?: CleanupPolicy;
}

export class ClusterSettings {
  /** Settings of the broker itself. */
  readonly broker: LayeredSettings<typeof BROKER_SETTINGS>;
  /** Topic ids and replica assignments. Absent unless an intact metadata log was found. */
  readonly metadata?: MetadataLog;
  private hasCleanedByDefault: boolean | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly flags: Layer,
    private readonly brokerConfig: Layer | undefined,
    private readonly log: MetadataLog | undefined,
    readonly brokerId: number | undefined,
    /** What a report should say about how the settings were found. */
    readonly notes: string[],
  ) {
    this.metadata = log?.isIntact ? log : undefined;
    this.broker = new LayeredSettings(BROKER_SETTINGS, this.brokerLayers(this.metadata));
  }

  forPartition(location: PartitionLocation): TopicSettings {
    const topicId = readIfIntact(this.disk, join(location.directory, PARTITION_METADATA_FILE), decodePartitionMetadata);
    const topic = topicId && this.log?.image.topicsById.get(topicId.topicId);
    const internal = INTERNAL_TOPICS.get(topic?.name ?? location.name?.topic ?? "");
    const layersFrom = (log: MetadataLog | undefined, known: KnownTopic | undefined): Layer[] => [
      this.flags,
      ...(log && known ? [topicLayer(log, known)] : []),
      { source: "internal-topic", values: new Map(Object.entries(internal ?? {})) },
      ...this.brokerLayers(known && log),
    ];
    const likelyTopic = topic ?? this.log?.image.topicsByName.get(location.name?.topic ?? "");
    const likely = new LayeredSettings(TOPIC_SETTINGS, layersFrom(this.log, likelyTopic));
    const layers = layersFrom(this.metadata, topic);
    if (likelyTopic && !(topic && this.metadata)) {
      layers.unshift(...protectionsOf(likely, new LayeredSettings(TOPIC_SETTINGS, layers)));
    }
    const settings = new LayeredSettings(TOPIC_SETTINGS, layers);
    const policyDoubt = this.doubtAbout(settings.sourceOf("cleanup.policy"), topic, topicId !== undefined, location);
    const isPolicyKnown = policyDoubt === undefined;
    const evidence = isPolicyKnown ? new LayeredSettings(TOPIC_SETTINGS, layers) : likelyTopic && likely;
    const likelyPolicy = evidence?.get("cleanup.policy");
    return Object.assign(settings, {
      isInternal: internal !== undefined,
      hasMetadataLog: this.log !== undefined,
      isPolicyKnown,
      policyDoubt,
      likelyPolicy,
    });
  }

  private doubtAbout(
    source: Layer["source"],
    topic: KnownTopic | undefined,
    hasTopicId: boolean,
    location: PartitionLocation,
  ): string | undefined {
    if (source === "flag" || source === "topic" || source === "internal-topic") return undefined;
    if (!this.log) return "no metadata log was found";
    if (!this.log.isIntact) return "the metadata log is damaged";
    if (!topic) return hasTopicId ? "its topic id is not in the metadata log" : "it has no readable partition.metadata";
    if (this.brokerId === undefined && this.log.image.variesByBroker("log.cleanup.policy")) {
      return "log.cleanup.policy differs between brokers, and this one's id is unknown";
    }
    if (source === "default" && !this.brokerConfig && this.cleansByDefault(this.log, location.logDirectory)) {
      return "its broker may compact topics by default; name its server.properties with --broker-config";
    }
    return undefined;
  }

  /** The metadata log does not record `log.cleanup.policy` in server.properties, but the cleaner's checkpoint betrays it. */
  private cleansByDefault({ image }: MetadataLog, logDirectory: LogDirectory | undefined): boolean {
    if (!logDirectory) return true;
    const followsDefault = ({ topic }: { topic: string }) =>
      image.topicsByName.has(topic) && !INTERNAL_TOPICS.has(topic) && !image.topicConfigs(topic).has("cleanup.policy");
    try {
      return (this.hasCleanedByDefault ??= [...logDirectory.checkpoint("cleaner").values()].some(followsDefault));
    } catch (error) {
      if (error instanceof KsegError) return true;
      throw error;
    }
  }

  private brokerLayers(log: MetadataLog | undefined): Layer[] {
    const layers: Layer[] = [];
    if (log && this.brokerId !== undefined) {
      layers.push({ source: "broker", values: log.image.brokerConfigs(this.brokerId), file: log.directory });
    }
    if (log) layers.push({ source: "cluster", values: log.image.brokerConfigs(""), file: log.directory });
    return this.brokerConfig ? [...layers, this.brokerConfig] : layers;
  }
}

const topicLayer = ({ image, directory }: MetadataLog, { name }: KnownTopic): Layer => ({
  source: "topic",
  values: image.topicConfigs(name),
  file: directory,
});

/** The higher these are, the more data stays. */
const PROTECTIVE = [
  "retention.ms",
  "retention.bytes",
  "delete.retention.ms",
  "min.compaction.lag.ms",
  "remote.storage.enable",
] as const;

/** Settings that may be stale or a namesake's still count wherever they keep more than the trusted ones would. */
function protectionsOf(doubtful: TopicValues, trusted: TopicValues): Layer[] {
  const reach = (value: number | boolean) => (value === -1 ? Number.POSITIVE_INFINITY : Number(value));
  return PROTECTIVE.flatMap((name) => {
    const source = doubtful.sourceOf(name);
    // Kafka's default retention is never applied, so there is nothing to protect from.
    const isUnlimited = name.startsWith("retention.") && trusted.sourceOf(name) === "default";
    if (source === trusted.sourceOf(name) || isUnlimited) return [];
    if (reach(doubtful.get(name)) <= reach(trusted.get(name))) return [];
    const spellings = [name, ...TOPIC_SETTINGS[name].synonyms.slice(0, 1)];
    return [{ source, values: new Map(spellings.map((spelling) => [spelling, String(doubtful.get(name))])) }];
  });
}

/** Of a broker's log directories only one holds the metadata log, so `others` that are the same broker's are tried too. */
export async function loadSettings(
  context: Context,
  target: Target,
  options: SettingsOptions,
  others: readonly Target[] = [],
): Promise<ClusterSettings> {
  const { disk } = context;
  const notes: string[] = [];
  const flags: Layer = { source: "flag", values: checkOverrides(options.config ?? {}) };
  const brokerConfig = options.brokerConfig === undefined ? undefined : readBrokerConfig(disk, options.brokerConfig);
  const logDirectory = logDirectoryOf(target)?.path;

  const ownId = nodeIdOf(logDirectory === undefined ? undefined : readMetaProperties(disk, logDirectory));
  const configuredId = nodeIdOf(brokerConfig?.values);
  if (ownId !== undefined && configuredId !== undefined && ownId !== configuredId) {
    notes.push(`${options.brokerConfig} is for node ${configuredId}, but the log directory is that of node ${ownId}`);
  }

  const directory =
    options.metadataDirectory === undefined
      ? findMetadataLog(
          disk,
          logDirectory,
          brokerConfig,
          others.flatMap((other) => logDirectoryOf(other)?.path ?? []),
        )
      : namedMetadataLog(disk, options.metadataDirectory);
  const log = directory === undefined ? undefined : await readMetadataLog(context, directory, notes);
  return new ClusterSettings(disk, flags, brokerConfig, log, ownId ?? configuredId, notes);
}
