import type { InventoryNode } from "../inventory/format.js";
import type { FindingCode, Severity } from "../verify/catalogue.js";
import type { Finding } from "../verify/findings.js";
import type { ClusterCode } from "./report.js";

/** What `cluster` found. */
export interface ClusterResult {
  readonly clusterId: string | null;
  /** Those given, by id, without any of another cluster. */
  readonly nodes: readonly ClusterNode[];
  /** Nodes that the metadata names and that were not given. Nothing is assumed about them. */
  readonly unknownNodes: readonly number[];
  /** Null under ZooKeeper, and where no input knows the voters. */
  readonly quorum: Quorum | null;
  readonly topics: readonly ClusterTopic[];
  readonly partitions: readonly ClusterPartition[];
  /** As in `verify`, for the nodes and for the cluster. Paths are those on `node`. */
  readonly findings: readonly ClusterFinding[];
  readonly counts: Readonly<Record<Severity, number>>;
  /** What to do, in order. Empty for a healthy cluster. */
  readonly steps: readonly ClusterStep[];
  /** What could not be known. */
  readonly notes: readonly string[];
}

export interface ClusterNode {
  readonly id: number;
  readonly mode: InventoryNode["mode"];
  readonly directories: readonly string[];
  readonly isRunning: boolean;
  readonly nextStart: InventoryNode["nextStart"];
  readonly replicaCount: number;
  readonly sizeBytes: number;
}

export interface Quorum {
  readonly voters: readonly number[];
  /** Of each node that is a voter or has a copy. */
  readonly copies: readonly {
    readonly node: number;
    readonly state: "intact" | "damaged" | "missing" | "unknown";
    readonly logEndOffset: number | null;
    readonly leaderEpoch: number | null;
  }[];
  /** The nodes whose intact copy reaches furthest. */
  readonly best: readonly number[];
  /** Whether a majority of the voters has an intact copy. Null if that depends on what was not given. */
  readonly canElect: boolean | null;
}

export interface ClusterTopic {
  readonly name: string;
  readonly id: string | null;
  /** Those set on the topic. Null if no metadata log has it. */
  readonly settings: Readonly<Record<string, string>> | null;
  readonly partitions: readonly PartitionHealth[];
}

/** The controller's view of a partition beside what is on the disks. The lists hold node ids. */
export interface PartitionHealth {
  readonly partition: number;
  /** These three are null if no metadata log has the partition, and `leader` also if it has none. */
  readonly replicas: readonly number[] | null;
  readonly leader: number | null;
  readonly isr: readonly number[] | null;
  /** Not damaged, not diverged, and with every committed record. */
  readonly good: readonly number[];
  readonly damaged: readonly number[];
  readonly missing: readonly number[];
  /** The node, or one of its disks, was not given. */
  readonly unknown: readonly number[];
  /** What the best copy would lose if each other replica led. */
  readonly losses: readonly ElectionLoss[];
}

export interface ElectionLoss {
  readonly node: number;
  readonly firstOffset: number;
  readonly lastOffset: number;
  /** How many of those offsets lie below a checkpointed high watermark. */
  readonly committedCount: number;
}

export interface ClusterPartition {
  readonly topic: string;
  readonly partition: number;
  /** The nodes that hold the best copy. */
  readonly best: readonly number[];
  /** The copies that were found. */
  readonly replicas: readonly {
    readonly node: number;
    readonly logStartOffset: number;
    readonly logEndOffset: number;
    /** Of the last batch. Null if there is none, or its format has no epochs. */
    readonly leaderEpoch: number | null;
    /** Null for a copy that is equal to the best, or only behind it. */
    readonly divergesAt: number | null;
  }[];
}

/** A finding of `verify` on one node, or one that shows only when nodes are compared. */
export interface ClusterFinding extends Omit<Finding, "code"> {
  readonly code: FindingCode | ClusterCode;
  readonly node: number | null;
}

export interface ClusterStep {
  /** Where to run the commands. Null for a step that is about no single node. */
  readonly node: number | null;
  readonly action: string;
  readonly commands: readonly string[];
}
