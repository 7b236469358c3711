/** What `restore` says. */

import type { ErrorFields, KsegError } from "../../base/errors.js";
import { formatCount } from "../../base/human.js";
import type { MetadataState } from "../../inspect/cluster/metadata-state.js";

export interface Voter {
  readonly id: number;
  readonly host: string;
  readonly port: number;
}

export interface RestoredSetting {
  readonly name: string;
  readonly value: string;
  /** `file` is `topicSettings`, and `internal` is what Kafka gives its own topics. */
  readonly source: "flag" | "file" | "metadata-log" | "internal" | "guess";
}

export interface RestoredPartition {
  readonly partition: number;
  readonly replicas: readonly number[];
  /** The nodes with the best copy. Only they can lead at first. */
  readonly isr: readonly number[];
  readonly leaderEpoch: number;
  /** Null if no node has a copy. */
  readonly logEndOffset: number | null;
}

export interface RestoredTopic {
  readonly name: string;
  readonly id: string;
  readonly looksCompacted: boolean;
  readonly settings: readonly RestoredSetting[];
  readonly partitions: readonly RestoredPartition[];
}

/** How many of each come from the old metadata. */
export interface Recovered {
  readonly acls: number;
  readonly scramCredentials: number;
  readonly quotas: number;
  readonly delegationTokens: number;
  /** Of brokers, groups and the cluster. */
  readonly otherSettings: number;
  readonly features: number;
}

/** What a plan says of the cluster as a whole. It holds no secret. */
export interface PlanSummary {
  readonly state: MetadataState;
  readonly clusterId: string;
  readonly kafkaVersion: string;
  /** Empty for a static quorum, whose voters are in each node's settings. */
  readonly voters: readonly Voter[];
  /** The best copy of the old metadata log. `node` is null for one that `metadataDirectory` named. */
  readonly remains: {
    readonly node: number | null;
    readonly directory: string;
    readonly isIntact: boolean;
    readonly isRead: boolean;
  } | null;
  /** In decimal. Null if there was nothing to plan. */
  readonly nextProducerId: string | null;
  readonly topics: readonly RestoredTopic[];
  readonly recovered: Recovered;
  readonly notRecovered: readonly string[];
  readonly notes: readonly string[];
  /** Consequences to weigh before going ahead. */
  readonly warnings: readonly string[];
  /** Kafka's own, to review and run once the cluster is up. */
  readonly commands: readonly string[];
}

export interface RestoredNode {
  readonly id: number;
  /** `held`: it refuses to start until it is restored. `unchanged`: it was restored before. */
  readonly outcome: "planned" | "held" | "restored" | "unchanged";
  readonly metadataDirectory: string;
  /** What to give to `undo`. Null for a node that is on another machine, or unchanged. */
  readonly backup: string | null;
  /** The folders that get their partition's name back. */
  readonly takenBack: readonly string[];
  /** What is moved to the backup. */
  readonly replaced: readonly string[];
}

/** What `restore` did, or would do. */
export interface RestoreReport extends PlanSummary {
  readonly mode: "plan" | "execute";
  /** The same for two plans that write the same. Null if the nodes are restored already. */
  readonly planId: string | null;
  readonly nodes: readonly RestoredNode[];
  /** Why this plan would be refused. With `execute` or `save`, the first is thrown. */
  readonly obstacles: readonly ErrorFields[];
}

/** Collects what the parts of the planner have to say. */
export class Remarks {
  readonly obstacles: KsegError[] = [];
  readonly notRecovered: string[] = [];
  readonly notes: string[] = [];
  readonly warnings: string[] = [];
  readonly commands: string[] = [];
}

const NAMES_SHOWN = 20;

export const listed = (names: readonly string[]): string =>
  names.slice(0, NAMES_SHOWN).join(", ") +
  (names.length > NAMES_SHOWN ? ` and ${formatCount(names.length - NAMES_SHOWN)} more` : "");

/** Where Kafka's tools take the address of a broker. */
export const BOOTSTRAP_SERVER = ["--bootstrap-server", "HOST:PORT"].join(" ");
