/** Which settings apply to a partition, and how far its cleanup policy can be trusted. */

import { KsegError } from "../../base/errors.js";
import type { PartitionLocation } from "../../log/location.js";
import type { KnownTopic } from "../metadata-image.js";
import type { MetadataLog } from "../metadata-log.js";
import type { Node } from "../node.js";
import { BROKER_SETTINGS, INTERNAL_TOPICS, TOPIC_SETTINGS } from "./definitions.js";
import { type Layer, LayeredSettings } from "./layers.js";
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

export type BrokerSettings = LayeredSettings<typeof BROKER_SETTINGS>;

export interface TopicSettings extends TopicValues {
  /** One of Kafka's own topics. */
  readonly isInternal: boolean;
  /** Without one, nothing is known of what was set on the topic. */
  readonly hasMetadataLog: boolean;
  /** Whether the topic's id is in a metadata log that can be trusted. */
  readonly areOverridesKnown: boolean;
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

type NodeFacts = Pick<Node, "id" | "mode" | "directories" | "config" | "metadata" | "metadataLog" | "metadataDoubt">;

/** Stacks the places that a node's settings come from. */
export class SettingSources {
  private mayCompactByDefault: boolean | undefined;

  constructor(
    private readonly node: NodeFacts,
    private readonly flags: ReadonlyMap<string, string>,
  ) {}

  forBroker(): BrokerSettings {
    return new LayeredSettings(BROKER_SETTINGS, this.brokerLayers(this.node.metadata));
  }

  forPartition({ name }: PartitionLocation, topicId: string | undefined): TopicSettings {
    const { metadata, metadataLog, mode } = this.node;
    const topic = topicId === undefined ? undefined : metadataLog?.image.topicsById.get(topicId);
    const internal = INTERNAL_TOPICS.get(topic?.name ?? name?.topic ?? "");
    const layersFrom = (log: MetadataLog | undefined, known: KnownTopic | undefined): Layer[] => [
      { source: "flag", values: this.flags },
      ...(log && known ? [topicLayer(log, known)] : []),
      { source: "internal-topic", values: new Map(Object.entries(internal ?? {})) },
      ...this.brokerLayers(known && log),
    ];
    const areOverridesKnown = topic !== undefined && metadata !== undefined;
    const likelyTopic = topic ?? metadataLog?.image.topicsByName.get(name?.topic ?? "");
    const likely = new LayeredSettings(TOPIC_SETTINGS, layersFrom(metadataLog, likelyTopic));
    const layers = layersFrom(metadata, topic);
    // A metadata log that is not to be trusted, or the settings before a change that may not be committed.
    const committed = metadata?.committedImage && { ...metadata, image: metadata.committedImage };
    const rival = areOverridesKnown
      ? committed && new LayeredSettings(TOPIC_SETTINGS, layersFrom(committed, topic))
      : likelyTopic && likely;
    if (rival) layers.unshift(...protectionsOf(rival, new LayeredSettings(TOPIC_SETTINGS, layers)));
    const settings = new LayeredSettings(TOPIC_SETTINGS, layers);
    const isChanging = areOverridesKnown && rival && rival.textOf("cleanup.policy") !== likely.textOf("cleanup.policy");
    const policyDoubt = isChanging
      ? "it was changed in the last seconds of the metadata log, which may not be committed"
      : this.doubtAbout(settings.sourceOf("cleanup.policy"), topic, topicId !== undefined);
    const isPolicyKnown = policyDoubt === undefined;
    const evidence = isPolicyKnown ? new LayeredSettings(TOPIC_SETTINGS, layers) : likelyTopic && likely;
    let likelyPolicy = evidence?.get("cleanup.policy");
    if (isChanging && likelyPolicy) {
      const earlier = rival.get("cleanup.policy");
      likelyPolicy = {
        compact: earlier.compact && likelyPolicy.compact,
        delete: earlier.delete && likelyPolicy.delete,
      };
    }
    return Object.assign(settings, {
      isInternal: internal !== undefined,
      hasMetadataLog: metadataLog !== undefined && mode.kind !== "zookeeper",
      areOverridesKnown,
      isPolicyKnown,
      policyDoubt,
      likelyPolicy,
    });
  }

  private doubtAbout(source: Layer["source"], topic: KnownTopic | undefined, hasTopicId: boolean): string | undefined {
    const { id, config, metadata, metadataDoubt } = this.node;
    if (source === "flag" || source === "topic" || source === "internal-topic") return undefined;
    if (!metadata) return metadataDoubt;
    if (!topic) return hasTopicId ? "its topic id is not in the metadata log" : "it has no readable partition.metadata";
    if (id === undefined && metadata.image.variesByBroker("log.cleanup.policy")) {
      return "log.cleanup.policy differs between brokers, and this one's id is unknown";
    }
    if (source === "default" && !config && (this.mayCompactByDefault ??= this.cleansByDefault(metadata))) {
      return "its broker may compact topics by default; name its server.properties with `brokerConfig`";
    }
    return undefined;
  }

  /** The metadata log does not record `log.cleanup.policy` in server.properties, but the cleaner's checkpoint shows its effect. */
  private cleansByDefault({ image }: MetadataLog): boolean {
    const { directories } = this.node;
    const followsDefault = ({ topic }: { topic: string }) =>
      image.topicsByName.has(topic) && !INTERNAL_TOPICS.has(topic) && !image.topicConfigs(topic).has("cleanup.policy");
    try {
      const cleaned = directories.flatMap(({ logDirectory }) => [...logDirectory.checkpoint("cleaner").values()]);
      return directories.length === 0 || cleaned.some(followsDefault);
    } catch (error) {
      if (error instanceof KsegError) return true;
      throw error;
    }
  }

  private brokerLayers(log: MetadataLog | undefined): Layer[] {
    const { id, config } = this.node;
    const layers: Layer[] = [];
    if (log && id !== undefined)
      layers.push({ source: "broker", values: log.image.brokerConfigs(id), file: log.directory });
    if (log) layers.push({ source: "cluster", values: log.image.brokerConfigs(""), file: log.directory });
    if (config) layers.push({ source: "broker-config", values: config.values, file: config.file });
    return layers;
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
  "confluent.tier.enable",
] as const;

/** Settings that may be stale, or from an earlier topic of the same name, still count wherever they keep more than the trusted ones would. */
function protectionsOf(doubtful: TopicValues, trusted: TopicValues): Layer[] {
  const reach = (value: number | boolean) => (value === -1 ? Number.POSITIVE_INFINITY : Number(value));
  return PROTECTIVE.flatMap((name) => {
    const source = doubtful.sourceOf(name);
    // Kafka's default retention is never applied, so there is nothing to protect from.
    const isUnlimited = name.startsWith("retention.") && trusted.sourceOf(name) === "default";
    if (doubtful.textOf(name) === trusted.textOf(name) || isUnlimited) return [];
    if (reach(doubtful.get(name)) <= reach(trusted.get(name))) return [];
    const spellings = [name, ...TOPIC_SETTINGS[name].synonyms.slice(0, 1)];
    return [{ source, values: new Map(spellings.map((spelling) => [spelling, String(doubtful.get(name))])) }];
  });
}

/** Undefined where that is not known. A likely policy of `compact` counts. */
export const mayBeCompacted = ({ likelyPolicy, isPolicyKnown }: TopicSettings): boolean | undefined =>
  likelyPolicy?.compact || (isPolicyKnown ? false : undefined);

/** If so, a false `remote.storage.enable` rules tiered storage out, and is not just the default. */
export const isTieringSettingKnown = (settings: TopicSettings): boolean =>
  settings.areOverridesKnown || settings.sourceOf("remote.storage.enable") === "flag";
