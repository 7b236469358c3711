/** The part of a KRaft cluster's state that kseg needs, built by replaying metadata records. */

import { MalformedError } from "../base/errors.js";
import {
  CLUSTER_METADATA_TYPES,
  type ClusterMetadataRecord,
  decodeClusterMetadataRecord,
} from "../codec/schemas/tables/cluster-metadata.js";
import { decodeKRaftControlRecord, KRAFT_CONTROL_TYPES } from "../codec/schemas/tables/kraft-control.js";

export interface KnownPartition {
  /** The ids of the brokers that it is assigned to. */
  replicas: readonly number[];
  /** The `directory.id` of each replica. Empty before Kafka 3.7. */
  directories: readonly string[];
  leaderEpoch: number;
  /** -1 if there is none. */
  leader: number;
  isr: readonly number[];
  /** From Kafka 4.0, those that may lead once `isr` is empty. */
  eligibleLeaderReplicas: readonly number[];
  lastKnownElr: readonly number[];
}

export interface KnownTopic {
  readonly name: string;
  readonly id: string;
  readonly partitions: Map<number, KnownPartition>;
}

interface Registration {
  readonly isMigratingZkBroker?: boolean;
  /** The `directory.id` of each of its log directories that works. Absent before Kafka 3.7. */
  readonly logDirs?: readonly string[];
}

interface ConfigChange {
  readonly timeMs: number;
  readonly key: string;
  readonly name: string;
  readonly previous: string | undefined;
}

const NO_LEADER_CHANGE = -2;
/** By `zkMigrationState`. */
const MIGRATION_STATES = ["none", "begun", "begun", "finished"] as const;
const RESOURCE = { topic: 2, broker: 4 };
const NO_CONFIGS: ReadonlyMap<string, string> = new Map();

const NEEDED_TYPE_IDS = new Set(
  (
    [
      "TopicRecord",
      "RemoveTopicRecord",
      "PartitionRecord",
      "PartitionChangeRecord",
      "ConfigRecord",
      "FeatureLevelRecord",
      "RegisterBrokerRecord",
      "UnregisterBrokerRecord",
      "BrokerRegistrationChangeRecord",
      "ZkMigrationStateRecord",
      "BeginTransactionRecord",
      "EndTransactionRecord",
      "AbortTransactionRecord",
    ] as const
  ).map((name) => CLUSTER_METADATA_TYPES[name].id),
);

export class MetadataImage {
  readonly topicsById = new Map<string, KnownTopic>();
  readonly topicsByName = new Map<string, KnownTopic>();
  /** Those deleted since the snapshot. */
  readonly removedTopicIds = new Set<string>();
  /** Each broker's latest registration. */
  readonly brokers = new Map<number, Registration>();
  /** From ZooKeeper. One that has only begun can still be rolled back. */
  migration: (typeof MIGRATION_STATES)[number] = "none";
  /** Only a dynamic quorum records them. */
  voterIds: readonly number[] | undefined;
  /** The level of `metadata.version`. No broker of an earlier release than it names can join. */
  metadataVersion: number | undefined;
  isEmpty = true;
  /** By resource type and name. */
  private readonly configs = new Map<string, Map<string, string>>();
  /** Oldest first. Those in a snapshot, and those that a topic was created with, are left out. */
  private readonly configChanges: ConfigChange[] = [];
  private batchTimeMs: number | undefined;
  private readonly topicsOfBatch = new Set<string>();
  /** The records of a metadata transaction that has not ended. */
  private pending: ClusterMetadataRecord[] | undefined;

  topicConfigs(name: string): ReadonlyMap<string, string> {
    return this.configs.get(`${RESOURCE.topic}/${name}`) ?? NO_CONFIGS;
  }

  /** The empty id stands for the cluster's defaults. */
  brokerConfigs(id: number | ""): ReadonlyMap<string, string> {
    return this.configs.get(`${RESOURCE.broker}/${id}`) ?? NO_CONFIGS;
  }

  /** Whether any one broker has a value of its own for this setting. */
  variesByBroker(name: string): boolean {
    const prefix = `${RESOURCE.broker}/`;
    return [...this.configs].some(([key, values]) => key.startsWith(prefix) && key !== prefix && values.has(name));
  }

  /** Only the settings, as they were this long before the last batch. Undefined if they have not changed since. */
  withoutLastChanges(windowMs: number): MetadataImage | undefined {
    const changes = this.configChanges.filter(({ timeMs }) => timeMs + windowMs > (this.batchTimeMs ?? 0));
    if (changes.length === 0) return undefined;
    const image = new MetadataImage();
    for (const [key, values] of this.configs) image.configs.set(key, new Map(values));
    for (const { key, name, previous } of changes.reverse()) image.setConfig(key, name, previous);
    return image;
  }

  startBatch(timeMs: number): void {
    this.batchTimeMs = timeMs;
    if (this.topicsOfBatch.size > 0) this.topicsOfBatch.clear();
  }

  replayControl(type: number, value: Uint8Array | null): void {
    if (type !== KRAFT_CONTROL_TYPES.VotersRecord.id) return;
    const record = decodeKRaftControlRecord(type, value);
    if (record.type === "VotersRecord") this.voterIds = record.value.voters.map(({ voterId }) => voterId);
  }

  replay(value: Uint8Array | null): void {
    this.isEmpty = false;
    // Most of a metadata log is heartbeats. The second byte is the type, so they need no decoding.
    if (value?.[0] === 1 && value[1] < 0x80 && !this.needs(value[1])) return;
    const record = decodeClusterMetadataRecord(value);
    // Registrations change their format often, and decide no topic's settings.
    if (record.type === "unknown" && record.typeName !== undefined && !/regist/i.test(record.typeName)) {
      throw new MalformedError(`a ${record.typeName} has version ${record.version}, which is newer than kseg`);
    }
    if (record.type === "BeginTransactionRecord") {
      this.pending = [];
    } else if (record.type === "EndTransactionRecord" || record.type === "AbortTransactionRecord") {
      if (record.type === "EndTransactionRecord") for (const held of this.pending ?? []) this.apply(held);
      this.pending = undefined;
    } else if (this.pending) {
      this.pending.push(record);
    } else {
      this.apply(record);
    }
  }

  protected needs(typeId: number): boolean {
    return NEEDED_TYPE_IDS.has(typeId);
  }

  protected apply(record: ClusterMetadataRecord): void {
    switch (record.type) {
      case "TopicRecord": {
        const topic = { name: record.value.name, id: record.value.topicId, partitions: new Map() };
        this.topicsById.set(topic.id, topic);
        this.topicsByName.set(topic.name, topic);
        this.topicsOfBatch.add(`${RESOURCE.topic}/${topic.name}`);
        break;
      }
      case "RemoveTopicRecord": {
        this.removedTopicIds.add(record.value.topicId);
        const topic = this.topicsById.get(record.value.topicId);
        if (!topic) break;
        this.topicsById.delete(topic.id);
        this.topicsByName.delete(topic.name);
        this.configs.delete(`${RESOURCE.topic}/${topic.name}`);
        break;
      }
      case "PartitionRecord": {
        const { topicId, partitionId, replicas, directories = [], leaderEpoch, leader, isr } = record.value;
        const [eligibleLeaderReplicas, lastKnownElr] = [
          record.value.eligibleLeaderReplicas ?? [],
          record.value.lastKnownElr ?? [],
        ];
        this.topicsById.get(topicId)?.partitions.set(partitionId, {
          replicas,
          directories,
          leaderEpoch,
          leader,
          isr,
          eligibleLeaderReplicas,
          lastKnownElr,
        });
        break;
      }
      case "PartitionChangeRecord": {
        const { topicId, partitionId, replicas, directories, leader = NO_LEADER_CHANGE } = record.value;
        const partition = this.topicsById.get(topicId)?.partitions.get(partitionId);
        if (!partition) break;
        partition.replicas = replicas ?? partition.replicas;
        partition.directories = directories ?? partition.directories;
        for (const field of ["isr", "eligibleLeaderReplicas", "lastKnownElr"] as const)
          partition[field] = record.value[field] ?? partition[field];
        if (leader === NO_LEADER_CHANGE) break;
        partition.leader = leader;
        partition.leaderEpoch++;
        break;
      }
      case "RegisterBrokerRecord":
        this.brokers.set(record.value.brokerId, record.value);
        break;
      case "UnregisterBrokerRecord":
        this.brokers.delete(record.value.brokerId);
        break;
      case "BrokerRegistrationChangeRecord": {
        const { brokerId, logDirs } = record.value;
        if (logDirs?.length) this.brokers.set(brokerId, { ...this.brokers.get(brokerId), logDirs });
        break;
      }
      case "FeatureLevelRecord":
        if (record.value.name === "metadata.version") this.metadataVersion = record.value.featureLevel;
        break;
      case "ZkMigrationStateRecord":
        this.migration = MIGRATION_STATES[record.value.zkMigrationState] ?? "begun";
        break;
      case "ConfigRecord": {
        const { resourceType, resourceName, name, value } = record.value;
        const key = `${resourceType}/${resourceName}`;
        const { batchTimeMs: timeMs } = this;
        if (timeMs !== undefined && !this.topicsOfBatch.has(key))
          this.configChanges.push({ timeMs, key, name, previous: this.configs.get(key)?.get(name) });
        this.setConfig(key, name, value ?? undefined);
        break;
      }
    }
  }

  private setConfig(key: string, name: string, value: string | undefined): void {
    const values = this.configs.get(key) ?? new Map<string, string>();
    if (value === undefined) values.delete(name);
    else values.set(name, value);
    this.configs.set(key, values);
  }
}
