/** Everything that `verify` can find. A key is a stable code, followed by the situation where that changes the outcome. */

import { START_ORDER } from "../../cluster/replica-advice.js";
import type { StartEffect } from "../../rules/start-up.js";

/** `error` stops a broker or its readers, `warning` threatens data, `note` is harmless. */
export type Severity = "error" | "warning" | "note";

/** The first three are kseg's commands. `move` takes the file out of the log directory; `own` gives it back to its owner. */
export type FixKind = "reindex" | "repair" | "salvage" | "move" | "own";

export interface CatalogueEntry {
  readonly severity: Severity;
  readonly title: string;
  /** What a broker does with it. */
  readonly broker: string;
  readonly fix?: FixKind;
  /** What to know or decide first. */
  readonly remedy?: string;
}

const entryOf =
  (severity: Severity) =>
  (title: string, broker: string, fix?: FixKind, remedy?: string): CatalogueEntry => ({
    severity,
    title,
    broker,
    fix,
    remedy,
  });
const error = entryOf("error");
const warning = entryOf("warning");
const note = entryOf("note");

const NO_START = "The broker does not start.";
const OFFLINE = "The broker takes the log directory offline, and exits if it has no other.";
const CUTS =
  "Start-up recovers this segment: it truncates the log here and, after a crash, deletes all later segments.";
const REBUILDS = "Start-up recovers this segment and rebuilds its indexes.";
const EXPIRES_EARLY = "Retention treats the segment as older than it is, and deletes recent records.";
const SET_ASIDE = "A KRaft broker renames the directory to -stray, and any replica that it should hold starts empty.";

export const WITH_EVERY_NODE = "Give it the server.properties or the inventory of every other node too.";
export const RESTORE_METADATA =
  "If most of the other controllers have an intact metadata log, move this one out with `kseg set-aside`, and the node " +
  "fetches it again. Otherwise do not start any node, and run `kseg restore`.";
const EPOCH_BEHIND =
  "The metadata is older than the data, or the topic was created again. If no node has a newer metadata log, do not " +
  "start any node, and run `kseg restore`.";
const OUTSIDE = "DIR must be outside the log directory.";

const LOG = {
  "bad-crc": error("a batch fails its checksum", "The broker serves it, and Java consumers stop there.", "salvage"),
  "bad-crc/compacted": warning(
    "a batch of a compacted topic fails its checksum",
    "Java consumers stop there. If the cleaner rewrites the batch, the damaged data gets a valid checksum and can no longer be detected.",
    "salvage",
  ),
  "bad-crc/recovered": warning("a batch fails its checksum", CUTS, "salvage"),
  "bad-framing": warning(
    "bytes that are not a valid batch",
    "Consumers skip the rest of the segment silently, or fail there.",
    "salvage",
  ),
  "bad-framing/at-end": error(
    "bytes that are not a valid batch, near the log's end",
    "The broker does not start, or treats this as the end of the log and reuses offsets.",
    "salvage",
  ),
  "bad-framing/recovered": warning("bytes that are not a valid batch", CUTS, "salvage"),
  "bad-record": error(
    "a batch's records cannot be decoded",
    "The broker starts, but consumers and the cleaner fail at this batch.",
    "salvage",
  ),
  "undecodable-record": error(
    "a key or value does not decode with its schema",
    "The broker serves it. A consumer whose deserializer fails on it stops at this offset.",
    undefined,
    "Check that these are the topic's schemas. Then stop the consumer, and move its group past the record with Kafka's consumer group tool.",
  ),
  "max-timestamp-wrong": warning(
    "a batch's largest timestamp does not match its records",
    "The broker uses the batch's header, so retention may delete the segment too early or too late.",
    undefined,
    "Brokers correct this on produce, so another tool wrote the batch. Write it again, or allow for it in retention.ms.",
  ),
  "torn-tail": note("the last write is unfinished", "Start-up removes it, and no whole record is lost.", "repair"),
  "torn-tail/unrecovered": warning(
    "the last write is unfinished",
    "Unless it recovers this segment, the broker appends after these bytes, where no consumer can read.",
    "repair",
  ),
  "torn-tail/flushed": warning(
    "the end of a segment is missing",
    "Records that were once on disk are lost. Consumers skip the gap; a recovery deletes all later segments.",
    "salvage",
  ),
  "torn-tail/indexed": warning(
    "a segment has lost batches that its index still lists",
    "Records that were once on disk are lost. Consumers skip the gap, and a follower never fetches it again.",
    "salvage",
  ),
  "zero-tail": note(
    "the active segment ends in zeros",
    "This is preallocated space, which recovery removes.",
    "repair",
  ),
  "zero-tail/unrecovered": error("the active segment ends in zeros, despite a clean shutdown", NO_START, "repair"),
  "zero-tail/closed": error("a closed segment ends in zeros", "Consumers fail there.", "repair"),
  "zero-tail/recovered": warning("a closed segment ends in zeros", CUTS, "repair"),
  "offsets-out-of-order": warning(
    "offsets go backwards",
    "Consumers skip records silently, and a recovery may empty the segment.",
    "salvage",
  ),
  "segment-overlap": warning(
    "a segment's offsets overlap those of the next",
    "Consumers get one of the two records at each such offset, and never the other.",
    undefined,
    "Decide which is right by running `kseg diff` against a healthy replica. Then run `kseg repair --salvage --overlap earlier` " +
      "or `kseg repair --salvage --overlap later`.",
  ),
  "offset-overflow": warning(
    "offsets are more than 2^31 above their segment's base offset",
    "Recovery and the cleaner split the segment. If the offset is damaged rather than real, the log jumps to it permanently.",
    "repair",
  ),
  "log-missing": warning(
    "a segment's .log file is missing",
    "The broker deletes its indexes, and consumers skip the gap.",
    "repair",
  ),
  "offset-gap/between-segments": warning(
    "a segment is missing from a topic that is not compacted",
    "Consumers skip the gap silently, and a follower never fetches it again.",
    "salvage",
    "If the topic was once compacted, nothing is lost.",
  ),
  "offset-gap": note(
    "offsets are missing from a topic that is not compacted",
    "Consumers skip the gap.",
    undefined,
    "Unless they were erased, or the topic was once compacted, restore them from a replica.",
  ),
};

const INDEXES = {
  "index-wrong": warning(
    "an offset index contradicts its log",
    "The broker does not notice. Reads that use the entry fail or skip records.",
    "reindex",
  ),
  "index-wrong/at-end": error(
    "the last entry of the active segment's offset index is wrong",
    "The broker finds the log's end from this entry. It may not start, or may reuse offsets.",
    "reindex",
  ),
  "index-padded": note(
    "an offset index ends in zeros",
    "Reads may scan more of the segment than they need.",
    "reindex",
  ),
  "index-missing": note(
    "an offset index is missing",
    "From 2.3 on, start-up recovers the segment. Older brokers read it without an index.",
    "reindex",
  ),
  "index-behind": note("an index was left unfinished", REBUILDS, "reindex"),
  "timeindex-wrong": warning(
    "a time index contradicts its log",
    "The broker does not notice. Searches by time miss records, and retention may misjudge the segment's age.",
    "reindex",
  ),
  "timeindex-padded": warning("a time index ends in zeros", EXPIRES_EARLY, "reindex"),
  "timeindex-padded/recovered": note("a closed segment's time index ends in zeros", REBUILDS, "reindex"),
  "timeindex-unclosed": warning("a time index lacks its segment's largest timestamp", EXPIRES_EARLY, "reindex"),
  "timeindex-missing": warning(
    "a time index is missing",
    "The broker makes an empty one, and retention uses the file's modification time instead of the records' timestamps.",
    "reindex",
  ),
  "txnindex-unreadable": error("a transaction index cannot be decoded", NO_START, "reindex"),
  "txnindex-incomplete": warning(
    "an abort is missing from the transaction index",
    "read_committed consumers get the aborted records, and the cleaner treats them as committed.",
    "reindex",
  ),
  "txnindex-wrong": warning(
    "a transaction index contradicts the markers",
    "Committed records may be hidden or removed by compaction, or aborted ones served.",
    "reindex",
  ),
  "log-damaged": note(
    "the log is damaged, so some index entries were not checked",
    "That depends on the damage.",
    undefined,
    "`kseg verify` describes it.",
  ),
};

const PARTITION = {
  "snapshot-corrupt": note(
    "a producer snapshot is corrupt",
    "The broker drops it and replays the log instead.",
    "repair",
  ),
  "snapshot-past-end": note("a producer snapshot is past the end of the log", "The broker deletes it.", "repair"),
  "snapshot-wrong": warning(
    "the newest producer snapshot contradicts the log",
    "The broker trusts it: transactions hang or become visible too early, and producers' retries are handled wrongly.",
    "repair",
  ),
  "snapshot-missing": warning(
    "a transaction is open, and there is no producer snapshot",
    "After a clean shutdown the broker forgets the transaction, and read_committed consumers get its records.",
    "repair",
  ),
  "epochs-garbled": error("leader-epoch-checkpoint is corrupt", OFFLINE, "repair"),
  "epochs-wrong": warning(
    "leader epochs contradict the log",
    "After a change of leader, replicas may truncate their logs at the wrong offset.",
    undefined,
    "Restore the file, or else the batch, from a healthy replica.",
  ),
  "epochs-missing": note(
    "leader-epoch-checkpoint is missing or out of date",
    "The broker starts, and adds the epochs of what it recovers or appends.",
  ),
  "topic-id-garbled": error("partition.metadata is corrupt", NO_START, "repair"),
  "topic-id-garbled/offline": error("partition.metadata is corrupt", OFFLINE, "repair"),
  "topic-id-missing": warning("partition.metadata is missing", SET_ASIDE, "repair"),
  "topic-id-wrong": warning(
    "the topic id is not the one in the metadata log",
    SET_ASIDE,
    undefined,
    "This is data of another topic or cluster. Keep a copy if it matters.",
  ),
  "partition-unassigned": warning(
    "the metadata log does not assign this partition to this broker",
    SET_ASIDE,
    undefined,
    "That is expected if the topic was deleted or moved. If not, keep a copy.",
  ),
  "topic-id-conflict": warning(
    "two partitions of one topic have different ids",
    "One of them is left from an earlier topic of that name. The broker sets it aside, or refuses to serve it.",
    undefined,
    "`kafka-topics.sh --describe` shows the right id.",
  ),
  "leader-epoch-ahead": warning(
    "the data's leader epoch is above the controller's",
    "The broker starts, but replicas compare their logs by epoch, so they may truncate them or fail to copy them.",
    undefined,
    EPOCH_BEHIND,
  ),
  "leader-epoch-ahead/only-replica": warning(
    "the data's leader epoch is above the controller's",
    "The broker serves the records, and writes new ones under a lower epoch. Clients and later replicas may fail on that.",
    undefined,
    EPOCH_BEHIND,
  ),
  "interrupted-swap": note("a swap of segments is unfinished", "Start-up finishes it or rolls it back.", "repair"),
  "interrupted-swap/apart": warning(
    "two unfinished swaps have other segments between them",
    "From 3.0 on, start-up deletes the segments in between.",
    "repair",
  ),
  "leftover-file": note("a leftover file uses disk space", "The broker deletes it.", "repair"),
  "bad-file-name": error("a file has a segment's file extension but not a segment's name", NO_START, "move", OUTSIDE),
  "bad-file-name/numbered": warning(
    "a log is named for an offset, but not as Kafka writes it",
    "The broker ignores the file and makes an empty segment at that offset, which hides records or moves the log's end.",
    "move",
    OUTSIDE,
  ),
  "unknown-file": note("a file that is not Kafka's", "The broker ignores it."),
  "metadata-snapshot-damaged": error(
    "a snapshot of the metadata log is damaged",
    "A node that has to load it does not start.",
    undefined,
    RESTORE_METADATA,
  ),
  "metadata-snapshot-damaged/cut": error(
    "the newest snapshot of the metadata log is truncated",
    "The node does not start, or starts without the rest and sets aside the partitions that it then does not know.",
    undefined,
    RESTORE_METADATA,
  ),
  "metadata-snapshot-damaged/unneeded": note(
    "a snapshot that the node does not need is damaged",
    "The node reads the same records from a newer snapshot or from the log.",
  ),
  "quorum-state-garbled": error(
    "quorum-state is corrupt",
    NO_START,
    "move",
    "The node writes a new one, but forgets its vote: start it while the other controllers, if any, have a leader.",
  ),
  "metadata-snapshot-missing": error(
    "no snapshot covers the start of the metadata log",
    NO_START,
    undefined,
    RESTORE_METADATA,
  ),
};

const LOG_DIRECTORY = {
  "checkpoint-garbled": error("a checkpoint is corrupt", OFFLINE, "repair"),
  "checkpoint-past-end": warning(
    "the log ends below an offset that it had reached",
    "The broker reuses the lost offsets, unless it can fetch them from a leader.",
    "repair",
  ),
  "checkpoint-past-end/log-start": warning(
    "the log start offset is past the end of the log",
    "Start-up deletes every segment of the partition.",
    "repair",
  ),
  "checkpoint-past-end/cleaner": note(
    "the cleaner's checkpoint is past the end of the log",
    "From 2.4 on, the cleaner starts again from the log start.",
    "repair",
  ),
  "foreign-directory": error("a directory that is not a partition", NO_START, "move", OUTSIDE),
  "bootstrap-garbled": error(
    "bootstrap.checkpoint is corrupt",
    NO_START,
    "move",
    "Only a cluster's first start needs it.",
  ),
  "set-aside-directory": note(
    "a partition that the broker has set aside",
    "It is never served. Give it as the PATH to check its contents.",
  ),
  "unclean-shutdown": note(
    "there is no clean-shutdown marker",
    "The broker has crashed, or runs where its lock cannot be seen. Its next start recovers each log from its recovery point on.",
  ),
  "broker-running": note(
    "the broker is running",
    "The findings say what it would do if it crashed now and started again.",
  ),
  unreadable: error("a file cannot be read", OFFLINE),
  "not-writable": error(
    "the log directory's owner has no permission for a file",
    "A broker that runs as that user does not start, or fails when it gets to the file.",
    "own",
  ),
  "not-checked": warning("kseg could not check this", "Unknown."),
  "changed-while-read": note(
    "segments changed while they were read",
    "A running broker deletes and cleans them.",
    undefined,
    "Transactions were not compared with their index. Run this again to check that too.",
  ),
};

const REWRITE_IDENTITY =
  "Copy it from another directory of this node, and set directory.id to the one that it had. If none is named here, delete that line.";
const DROPS_ALL = "The node starts, and renames every partition to -stray or deletes it.";

const NODE = {
  "meta-properties-garbled": error("meta.properties is corrupt", NO_START, undefined, REWRITE_IDENTITY),
  "meta-properties-garbled/offline": error(
    "meta.properties is corrupt, in a directory without the metadata log",
    OFFLINE,
    undefined,
    REWRITE_IDENTITY,
  ),
  "meta-properties-missing": error("meta.properties is missing", NO_START, undefined, REWRITE_IDENTITY),
  "meta-properties-missing/empty-directory": error(
    "one of a KRaft node's directories is missing or empty",
    NO_START,
    undefined,
    "Mount its disk. Only if it is new or its data is permanently lost, run `kafka-storage.sh format --ignore-formatted`. " +
      `Its replicas then start empty. ${START_ORDER}`,
  ),
  "log-directory-empty": warning(
    "one of log.dirs is missing or empty",
    "A broker in ZooKeeper mode creates it, and any partition that it held starts empty.",
    undefined,
    `Unless it is new, mount its disk. ${START_ORDER}`,
  ),
  "cluster-id-mismatch": error(
    "the directories belong to different clusters",
    NO_START,
    undefined,
    "Mount the right disk, or remove this one from log.dirs. Change cluster.id only if the data is this cluster's: the " +
      "broker sets aside partitions that it does not know.",
  ),
  "node-id-mismatch": error(
    "a directory belongs to another node",
    NO_START,
    undefined,
    "Correct node.id in the settings, or mount the right disk. Under a new id, a broker sets aside the old one's partitions.",
  ),
  "restore-unfinished": error(
    "a restore is not finished",
    NO_START,
    undefined,
    "Run the same `kseg restore` again to finish it, or `kseg undo` on its backup to revert it. Do not edit meta.properties.",
  ),
  "directory-id-duplicate": error(
    "two directories have the same directory.id",
    NO_START,
    undefined,
    "If log.dirs has one directory under two names, remove one. Otherwise give the file that was copied its own " +
      "directory.id back, or, on a new disk, delete that line.",
  ),
  "directory-id-duplicate/registered": error(
    "another broker has registered this directory",
    NO_START,
    undefined,
    "If the node was renumbered, put its old id back: under a new one it sets aside the old one's partitions. If the disk " +
      "is a clone for a new broker, empty it and format it.",
  ),
  "directory-id-changed": warning(
    "partitions are assigned to a directory.id that the node no longer has",
    "The broker starts, but the controller may treat those replicas as offline. With no other replica they then get no leader.",
    undefined,
    "If this is the same disk, put that id back in meta.properties. Otherwise restart the broker if a partition has no leader.",
  ),
  "mode-mismatch/kraft-data": error(
    "the data is from KRaft, but the settings are for ZooKeeper",
    NO_START,
    undefined,
    "Start the node with its KRaft settings. Do not delete meta.properties: ZooKeeper does not know these topics.",
  ),
  "mode-mismatch/zookeeper-data": warning(
    "the data is from ZooKeeper mode, but the settings are for KRaft",
    DROPS_ALL,
    undefined,
    "Go back to the ZooKeeper settings, and migrate. If the cluster was migrated and only this copy of the metadata log " +
      "is missing, the node fetches it from a controller that has it. If ZooKeeper is lost, do not start any node, and " +
      `run \`kseg restore\`. ${WITH_EVERY_NODE}`,
  ),
  "metadata-log-misplaced": error(
    "a metadata log is outside metadata.log.dir",
    NO_START,
    undefined,
    "Set metadata.log.dir to the directory with the newest metadata log; by default it is the first of log.dirs. If " +
      "there are two, move the older one out with `kseg set-aside`.",
  ),
  "metadata-log-missing": warning(
    "the only controller has no metadata log",
    DROPS_ALL,
    undefined,
    `Do not start any node. \`kseg restore\` writes the metadata again. ${WITH_EVERY_NODE}`,
  ),
  "metadata-log-missing/no-voters": error(
    "the only controller of a dynamic quorum has no metadata log",
    NO_START,
    undefined,
    `Do not format or start any node: it would drop every partition. \`kseg restore\` writes the metadata again. ${WITH_EVERY_NODE}`,
  ),
  "metadata-log-missing/voter": warning(
    "a controller has no metadata log",
    "It fetches the log from the quorum's leader. But a majority of controllers with no log elect one of their own, " +
      "erase the others' logs, and rename every partition to -stray.",
    undefined,
    "Start it only while the quorum has a leader. If most of the controllers have no log, do not start any node, and " +
      `run \`kseg restore\`. ${WITH_EVERY_NODE}`,
  ),
  "metadata-log-missing/fetched": note(
    "the broker has no metadata log",
    "It fetches the log from the quorum's leader.",
    undefined,
    "If most of the controllers have lost theirs too, do not start any node, and run `kseg restore`.",
  ),
  "metadata-log-behind": warning(
    "the newest metadata log is older than the data",
    "Brokers rename the partitions that it does not know to -stray, and may truncate replicas that have a newer leader epoch.",
    undefined,
    `Do not start any node. \`kseg restore\` adds what only the data shows. ${WITH_EVERY_NODE}`,
  ),
  "metadata-log-replaced": warning(
    "a start without the old metadata log has set partitions aside",
    "It does not serve their records. It keeps the folders that end in -stray, and deletes those that end in -delete.",
    undefined,
    `Stop every node, and do not start any. \`kseg restore\` takes the partitions back. ${WITH_EVERY_NODE}`,
  ),
  "deleted-topic": note(
    "the folders of a deleted topic still hold records",
    "It keeps those that end in -stray. It deletes those that end in -delete, by default after a minute of running.",
    undefined,
    `If you want the topic back, stop every node, do not start any, and run \`kseg restore\`. ${WITH_EVERY_NODE}`,
  ),
  "metadata-log-stale": note(
    "a broker in ZooKeeper mode has a metadata log",
    "It is from a migration that is under way or was rolled back. The broker uses the metadata in ZooKeeper.",
  ),
  "voters-changed": warning(
    "the voters in the settings differ from those of the last election",
    "The node may refuse to start, or wait for a majority. A majority of new voters with no log erases the metadata.",
    undefined,
    "Put controller.quorum.voters back, or first copy the metadata log, without quorum-state, to each new voter.",
  ),
  "voters-changed/old-release": error(
    "the voters in the settings differ from those of the last election",
    NO_START,
    undefined,
    "Put controller.quorum.voters back. To change it, copy the metadata log, without quorum-state, to each new voter, " +
      "and remove quorum-state on every node.",
  ),
  "duplicate-partition": error(
    "a partition is in two log directories of one broker",
    NO_START,
    "move",
    "Keep the copy that `kseg diff` shows to be complete.",
  ),
  "replica-missing": warning(
    "a partition's only replica is missing",
    "The broker starts it empty, and reuses its offsets.",
    undefined,
    "Before the broker starts, add the disk that has it to log.dirs, or restore it from a backup or its -stray directory.",
  ),
  "replica-missing/replicated": warning(
    "a replica is missing",
    "The broker starts it empty, and fetches it again if another replica leads.",
    undefined,
    `If another disk has it, add that to log.dirs. ${START_ORDER}`,
  ),
  "move-unfinished": note("a move between disks is unfinished", "The broker finishes it."),
  "move-unfinished/behind": warning(
    "the controller has recorded a move between disks as finished, but the new copy is shorter",
    "Start-up replaces the partition with the shorter copy.",
    "move",
  ),
  "move-unfinished/no-source": warning(
    "only the unfinished copy of a move between disks is left",
    "The broker starts the partition empty, and truncates the copy to match.",
    undefined,
    `Add the disk that has the partition to log.dirs. If that is lost, keep this copy with \`kseg set-aside\`. ${START_ORDER}`,
  ),
  "move-unfinished/log-start": warning(
    "a partition was moved between disks without its log start",
    "The broker serves deleted records again.",
  ),
};

export const CATALOGUE = { ...LOG, ...INDEXES, ...PARTITION, ...LOG_DIRECTORY, ...NODE };

export type FaultKind = keyof typeof CATALOGUE;

type CodeOf<Kind> = Kind extends `${infer Code}/${string}` ? Code : Kind;
/** Names a finding, for programs. docs/reference/verify.md lists them. */
export type FindingCode = CodeOf<FaultKind>;

/** Where neither the severity nor the usual words tell it. */
const START_EFFECTS: Partial<Record<FaultKind, StartEffect["effect"] | null>> = {
  "metadata-snapshot-damaged": "refused",
  "metadata-snapshot-damaged/cut": "unknown",
  "bad-framing/at-end": "unknown",
  "index-wrong/at-end": "unknown",
  "not-writable": "unknown",
  "not-checked": "unknown",
  "voters-changed": "unknown",
  "metadata-log-missing/voter": "unknown",
  // The findings on its partitions tell.
  "metadata-log-behind": null,
  "log-directory-empty": "unknown",
  "leader-epoch-ahead": "unknown",
  "leader-epoch-ahead/only-replica": null,
  "move-unfinished/log-start": null,
};

/** What a fault does to the node's next start, if anything. */
export function startEffectOf(kind: FaultKind): StartEffect["effect"] | null {
  const { severity, broker } = CATALOGUE[kind];
  const usual =
    broker === NO_START ? "refused" : broker === OFFLINE ? "offline" : severity === "note" ? null : "loses-data";
  return kind in START_EFFECTS ? (START_EFFECTS[kind] ?? null) : usual;
}
