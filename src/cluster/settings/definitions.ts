/** The settings that kseg acts on: their names, the broker's names for them, and Kafka's defaults. */
import { MAX_INT32 } from "../../base/bytes.js";
import { compressionType, duration, flag, gzipLevel, integer, policy, ratio, size, type ValueType } from "./values.js";

export interface Definition<T = unknown> {
  readonly type: ValueType<T>;
  readonly defaultText: string;
  /** What a broker calls it, the strongest name first. */
  readonly synonyms: readonly string[];
}

const define = <T>(type: ValueType<T>, defaultText: string, ...synonyms: string[]): Definition<T> => ({
  type,
  defaultText,
  synonyms,
});

export const TOPIC_SETTINGS = {
  "cleanup.policy": define(policy, "delete", "log.cleanup.policy"),
  "retention.ms": define(duration(-1), "604800000", "log.retention.ms", "log.retention.minutes", "log.retention.hours"),
  "retention.bytes": define(size(-1), "-1", "log.retention.bytes"),
  "segment.bytes": define(size(14, MAX_INT32), "1073741824", "log.segment.bytes"),
  "segment.ms": define(duration(1), "604800000", "log.roll.ms", "log.roll.hours"),
  "segment.index.bytes": define(size(4, MAX_INT32), "10485760", "log.index.size.max.bytes"),
  "index.interval.bytes": define(size(0, MAX_INT32), "4096", "log.index.interval.bytes"),
  "delete.retention.ms": define(duration(0), "86400000", "log.cleaner.delete.retention.ms"),
  "min.compaction.lag.ms": define(duration(0), "0", "log.cleaner.min.compaction.lag.ms"),
  "max.compaction.lag.ms": define(duration(1), "9223372036854775807", "log.cleaner.max.compaction.lag.ms"),
  "min.cleanable.dirty.ratio": define(ratio, "0.5", "log.cleaner.min.cleanable.ratio"),
  "compression.type": define(compressionType, "producer", "compression.type"),
  "compression.gzip.level": define(gzipLevel, "-1", "compression.gzip.level"),
  "compression.lz4.level": define(integer(1, 17), "9", "compression.lz4.level"),
  "compression.zstd.level": define(integer(-131072, 22), "3", "compression.zstd.level"),
  "max.message.bytes": define(size(0, MAX_INT32), "1048588", "message.max.bytes"),
  "remote.storage.enable": define(flag, "false"),
  "confluent.tier.enable": define(flag, "false", "confluent.tier.enable"),
};

export const BROKER_SETTINGS = {
  "log.cleaner.enable": define(flag, "true", "log.cleaner.enable"),
  "log.cleaner.threads": define(integer(0, MAX_INT32), "1", "log.cleaner.threads"),
  "transaction.max.timeout.ms": define(duration(1), "900000", "transaction.max.timeout.ms"),
  "producer.id.expiration.ms": define(duration(1), "86400000", "producer.id.expiration.ms"),
  "transaction.state.log.num.partitions": define(integer(1, MAX_INT32), "50", "transaction.state.log.num.partitions"),
  "offsets.topic.num.partitions": define(integer(1, MAX_INT32), "50", "offsets.topic.num.partitions"),
  "remote.log.storage.system.enable": define(flag, "false", "remote.log.storage.system.enable"),
  "confluent.tier.feature": define(flag, "false", "confluent.tier.feature"),
};

/** From Kafka 4.1 a topic can set this in place of `segment.bytes`, to get below 1 MiB. */
export const INTERNAL_SEGMENT_BYTES = "internal.segment.bytes";

export type TopicSettingName = keyof typeof TOPIC_SETTINGS;

/** Real topic settings that decide nothing offline. They are accepted, so that a topic's whole list can be pasted. */
export const IGNORED_TOPIC_SETTINGS: readonly string[] = [
  "errors.deadletterqueue.group.enable",
  "file.delete.delay.ms",
  "flush.messages",
  "flush.ms",
  "follower.replication.throttled.replicas",
  "leader.replication.throttled.replicas",
  "local.retention.bytes",
  "local.retention.ms",
  "max.decompressed.message.bytes",
  "message.downconversion.enable",
  "message.format.version",
  "message.timestamp.after.max.ms",
  "message.timestamp.before.max.ms",
  "message.timestamp.difference.max.ms",
  "message.timestamp.type",
  "min.insync.replicas",
  "preallocate",
  "remote.copy.lag.bytes",
  "remote.copy.lag.ms",
  "remote.log.copy.disable",
  "remote.log.delete.on.disable",
  "segment.jitter.ms",
  "unclean.leader.election.enable",
];

export const isKafkaSetting = (name: string): boolean =>
  Object.hasOwn(TOPIC_SETTINGS, name) || IGNORED_TOPIC_SETTINGS.includes(name);

const NO_RETENTION = { "retention.ms": "-1", "retention.bytes": "-1" };
const COORDINATOR_LOG = { ...NO_RETENTION, "segment.bytes": "104857600", "compression.type": "producer" };

/** What Kafka creates its own topics with. Their owners trim them, so a broker's retention is kept away from all of them. */
export const INTERNAL_TOPICS: ReadonlyMap<string, Partial<Record<TopicSettingName, string>>> = new Map(
  Object.entries({
    __consumer_offsets: { ...COORDINATOR_LOG, "cleanup.policy": "compact" },
    __transaction_state: { ...COORDINATOR_LOG, "cleanup.policy": "compact", "compression.type": "uncompressed" },
    __share_group_state: { ...COORDINATOR_LOG, "cleanup.policy": "delete" },
    __remote_log_metadata: { ...NO_RETENTION, "cleanup.policy": "delete" },
    __cluster_metadata: { ...NO_RETENTION, "cleanup.policy": "" },
  }),
);
