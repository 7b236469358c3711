/** What a broker makes of the names in a log directory. */

export const SEGMENT_PARTS = ["log", "index", "timeindex", "txnindex"] as const;
export type SegmentPart = (typeof SEGMENT_PARTS)[number];

/** Unfinished output, committed output that is not yet in place, and files that wait to be unlinked. */
export type Leftover = "cleaned" | "swap" | "deleted";

export const LEADER_EPOCH_FILE = "leader-epoch-checkpoint";
export const PARTITION_METADATA_FILE = "partition.metadata";
export const META_PROPERTIES_FILE = "meta.properties";
export const CLEAN_SHUTDOWN_FILE = ".kafka_cleanshutdown";
export const LOCK_FILE = ".lock";
export const QUORUM_STATE_FILE = "quorum-state";
export const BOOTSTRAP_FILE = "bootstrap.checkpoint";
/** Where a schema registry keeps its schemas, unless it is told otherwise. */
export const SCHEMAS_TOPIC = "_schemas";
export const METADATA_TOPIC = "__cluster_metadata";
export const METADATA_PARTITION = `${METADATA_TOPIC}-0`;
/** The "topic" of the `-delete` folders in which kseg builds or takes apart a partition. */
export const STAGING_TOPIC = "kseg.staging";
export const REMOTE_INDEX_CACHE = "remote-log-index-cache";

export const CHECKPOINT_FILES = {
  recoveryPoint: "recovery-point-offset-checkpoint",
  highWatermark: "replication-offset-checkpoint",
  logStart: "log-start-offset-checkpoint",
  cleaner: "cleaner-offset-checkpoint",
} as const;
export type CheckpointKind = keyof typeof CHECKPOINT_FILES;
export const CHECKPOINT_KINDS = Object.keys(CHECKPOINT_FILES) as CheckpointKind[];

/** A file in a partition that is named for an offset. */
export interface OffsetFileName {
  readonly offset: number;
  /** What follows the offset, short of a leftover suffix: a segment part, `snapshot`, or anything else. */
  readonly part: string;
  readonly leftover?: Leftover;
}

export function offsetFileName(offset: number, part: string, leftover?: Leftover): string {
  return `${String(offset).padStart(20, "0")}.${part}${leftover ? `.${leftover}` : ""}`;
}

export function parseOffsetFileName(name: string): OffsetFileName | undefined {
  const match = /^(\d{1,20})\.(.+?)(?:\.(cleaned|swap|deleted))?$/.exec(name);
  if (!match || !Number.isSafeInteger(Number(match[1]))) return undefined;
  return { offset: Number(match[1]), part: match[2], leftover: match[3] as Leftover | undefined };
}

export const kraftSnapshotName = (endOffset: number, epoch: number): string =>
  `${String(endOffset).padStart(20, "0")}-${String(epoch).padStart(10, "0")}.checkpoint`;

/** The offset at which a complete KRaft snapshot ends, or undefined for any other name. */
export function kraftSnapshotEndOf(name: string): number | undefined {
  const endOffset = /^(\d{20})-\d{10}\.checkpoint$/.exec(name)?.[1];
  return endOffset === undefined ? undefined : Number(endOffset);
}

export interface PartitionName {
  readonly topic: string;
  readonly partition: number;
  /** Anything but `live` is a directory that the broker has set aside or is still filling. */
  readonly state: "live" | "delete" | "future" | "stray";
}

export const isSetAside = ({ state }: Pick<PartitionName, "state">): boolean => state === "stray" || state === "delete";

export function parsePartitionName(name: string): PartitionName | undefined {
  const match = /^(.+)-(\d{1,10})(?:\.[0-9a-f]+-(delete|future|stray))?$/.exec(name);
  if (!match || Number(match[2]) >= 2 ** 31) return undefined;
  return { topic: match[1], partition: Number(match[2]), state: (match[3] ?? "live") as PartitionName["state"] };
}

export type FileKind =
  | SegmentPart
  | "snapshot"
  | "kraft-snapshot"
  | "leader-epochs"
  | "partition-metadata"
  | "offset-checkpoint"
  | "properties"
  | "json";

const KINDS_BY_NAME = new Map<string, FileKind>([
  [LEADER_EPOCH_FILE, "leader-epochs"],
  [PARTITION_METADATA_FILE, "partition-metadata"],
  [META_PROPERTIES_FILE, "properties"],
  [CLEAN_SHUTDOWN_FILE, "json"],
  [QUORUM_STATE_FILE, "json"],
  ...Object.values(CHECKPOINT_FILES).map((name): [string, FileKind] => [name, "offset-checkpoint"]),
]);

/** The format of a file, by its name. Renamed (`broken.log`) and leftover (`.log.deleted`) files count too. */
export function fileKindOf(name: string): FileKind | undefined {
  const live = name.replace(/\.(cleaned|swap|deleted|part|tmp)$/, "");
  const suffix = /\.(log|index|timeindex|txnindex|snapshot|checkpoint)$/.exec(live)?.[1];
  return KINDS_BY_NAME.get(live) ?? (suffix === "checkpoint" ? "kraft-snapshot" : (suffix as FileKind | undefined));
}

export const partitionKey = ({ topic, partition }: Pick<PartitionName, "topic" | "partition">): string =>
  `${topic}-${partition}`;

// Kept apart from the decoders, so that listing them in a command's help loads no tables.
/** The decoders for Kafka's own topics. Each is its topic's name, with dashes and without the leading underscores. */
export const DECODER_NAMES = [
  "consumer-offsets",
  "transaction-state",
  "share-group-state",
  "cluster-metadata",
  "remote-log-metadata",
] as const;
export type DecoderName = (typeof DECODER_NAMES)[number];
