/** The inventory: a stored format, which later releases must go on reading. */

import type { NodeMode } from "../../cluster/identity.js";
import type { PartitionName } from "../../codec/files/names.js";
import type { StartOutcome } from "../../rules/start-up.js";
import type { Severity } from "../verify/catalogue.js";

export const INVENTORY_FORMAT = "kseg-inventory";
export const INVENTORY_VERSION = 1;

/** One node, described without any key, value, header or secret. */
export interface Inventory {
  readonly format: "kseg-inventory";
  readonly version: 1;
  /** Whether every batch was read. If not, damage before a log's tail is not seen. */
  readonly isDeep: boolean;
  readonly node: InventoryNode;
  /** Its copy of the KRaft metadata log. Null if it has none, or ZooKeeper rules it. */
  readonly metadata: InventoryMetadata | null;
  readonly findings: readonly InventoryFinding[];
  readonly partitions: readonly InventoryPartition[];
  /** Absent from inventories that were written before there was `restore`, like the other optional fields. */
  readonly traces?: InventoryTraces;
}

/** What the node's files tell of the metadata that they were written under. */
export interface InventoryTraces {
  /** In decimal; -1 if none was seen. */
  readonly maxProducerId: string;
  /** The highest level of `metadata.version` that the node is seen to have had. */
  readonly metadataVersion: number | null;
  /** Whether a `meta.properties` has version 0. */
  readonly hasZooKeeperIdentity: boolean;
  readonly hasDynamicQuorum: boolean;
  /** By its settings, the first of `controller.listener.names`. */
  readonly controllerListener: string | null;
  /** By its settings, a `metadata.log.dir` that takes no partitions. */
  readonly separateMetadataDirectory: string | null;
  /** Those that a checkpoint lists and that have no folder, such as `orders-0`. */
  readonly absentPartitions: readonly string[];
}

export interface InventoryNode {
  readonly id: number;
  readonly clusterId: string | null;
  readonly mode: NodeMode["kind"];
  /** `isReadable` is false for one that is missing, empty or closed, as when its disk is not mounted. */
  readonly directories: readonly { readonly path: string; readonly id: string | null; readonly isReadable: boolean }[];
  /** Whether its `server.properties` names these directories, so that they are known to be all. */
  readonly hasSettings: boolean;
  /** Where its metadata log is, or belongs. */
  readonly metadataDirectory: string;
  /** By its metadata log, or else its settings. */
  readonly voterIds: readonly number[];
  /** Whether `unclean.leader.election.enable` is its default for topics. */
  readonly electsUncleanly: boolean;
  readonly isRunning: boolean;
  readonly nextStart: StartOutcome;
}

export interface InventoryMetadata {
  readonly isIntact: boolean;
  /** How far it can be read, and the epoch of the last batch up to there. */
  readonly logEndOffset: number;
  readonly leaderEpoch: number;
  /** The log directories that each broker last registered. */
  readonly brokers: readonly { readonly id: number; readonly directoryIds: readonly string[] }[];
  readonly topics: readonly InventoryTopic[];
  /** How many `topics` has, for a reader that drops that list. */
  readonly topicCount?: number;
  /** Those deleted since its snapshot or, with `isFromStart`, ever. */
  readonly removedTopicIds?: readonly string[];
  readonly isFromStart?: boolean;
}

export interface InventoryTopic {
  readonly name: string;
  readonly id: string;
  /** Those of Kafka's own settings that are set on the topic. */
  readonly settings: Readonly<Record<string, string>>;
  /**
   * A word for each, `partition:leader:replicas:isr:eligible`, such as `0:2:1,2,3:2,3:`. Every node lists all the
   * partitions of the cluster, and as text those of fifty nodes cost next to nothing to parse.
   */
  readonly partitions: string;
}

/** A partition as the controller has it. */
export interface PartitionState {
  readonly partition: number;
  /** -1 if there is none. */
  readonly leader: number;
  readonly replicas: readonly number[];
  readonly isr: readonly number[];
  /** They may lead though they are not in `isr`. */
  readonly eligible: readonly number[];
}

const STATE = /\d{1,10}:(?:-1|\d{1,10})(?::(?:\d{1,10}(?:,\d{1,10}){0,999})?){3}(?: (?!$)|$)/gy;

export const areStates = (text: string): boolean => text.replace(STATE, "") === "";

export const encodeStates = (states: readonly PartitionState[]): string =>
  states
    .map(({ partition, leader, replicas, isr, eligible }) => [partition, leader, replicas, isr, eligible].join(":"))
    .join(" ");

export function decodeStates(text: string): PartitionState[] {
  return (text.match(/\S+/g) ?? []).map((word) => {
    const [[partition], [leader], replicas, isr, eligible] = word
      .split(":")
      .map((ids) => (ids ? ids.split(",").map(Number) : []));
    return { partition, leader, replicas, isr, eligible };
  });
}

/** A finding of `verify`, less its advice, which the reader supplies, and less any message that could quote a file. */
export interface InventoryFinding {
  readonly code: string;
  readonly situation?: string;
  readonly severity: Severity;
  readonly count: number;
  readonly directory?: string;
  readonly file: string;
  readonly position?: number;
  readonly offset?: number;
  readonly lastOffset?: number;
  readonly problem: string;
}

export interface InventoryPartition {
  readonly topic: string;
  readonly partition: number;
  readonly state: PartitionName["state"];
  readonly topicId: string | null;
  readonly directory: string;
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  /** The leader epochs, by the offsets at which they begin. */
  readonly epochs: ByOffset;
  readonly highWatermark: number | null;
  readonly segmentCount: number;
  readonly sizeBytes: number;
  readonly isDamaged: boolean;
  /** Of the records at some offsets, ascending. See `digestOf`. */
  readonly digests: ByOffset;
  /** Where a start that recovers it would cut it, at damage that intact records follow. */
  readonly cutOffset?: number;
  /** The cleaner has been here, or the last records all have keys, with a tombstone or a gap among them. */
  readonly looksCompacted?: boolean;
  /** In a coordinator's topic, the fewest partitions with which its groups or transactions belong in this one. */
  readonly minPartitionCount?: number;
}

/** Two lists of one length, which take far less memory than a list of pairs. */
export interface ByOffset {
  readonly offsets: readonly number[];
  readonly values: readonly number[];
}
