/** Everything that `verify` can find. A key is a stable code, followed by the situation where that changes the outcome. */

/** `error` stops a broker or its readers, `warning` threatens data, `note` is harmless. */
export type Severity = "error" | "warning" | "note";

/** The first three are kseg's commands. `move` takes the file out of the log directory; `own` gives it back to its owner. */
export type Mend = "reindex" | "repair" | "salvage" | "move" | "own";

export interface CatalogueEntry {
  readonly severity: Severity;
  readonly title: string;
  /** What a broker does with it. */
  readonly broker: string;
  readonly mend?: Mend;
  /** What to know or decide first. */
  readonly remedy?: string;
}

const entryOf =
  (severity: Severity) =>
  (title: string, broker: string, mend?: Mend, remedy?: string): CatalogueEntry => ({
    severity,
    title,
    broker,
    mend,
    remedy,
  });
const error = entryOf("error");
const warning = entryOf("warning");
const note = entryOf("note");

const NO_START = "The broker does not start.";
const OFFLINE = "The broker takes the log directory offline, and exits if it has no other.";
const CUTS = "Start-up recovers this segment: it cuts the log here and, after a crash, deletes all later segments.";
const REBUILDS = "Start-up recovers this segment and rebuilds its indexes.";
const EXPIRES_EARLY = "Retention takes the segment for older than it is, and deletes fresh records.";
const SET_ASIDE =
  "A KRaft broker sets the directory aside as -stray, and any replica that it should hold starts empty.";
const REPLICA = "A copy from a healthy replica is the better cure.";
const OUTSIDE = "DIR must lie outside the log directory.";

const LOG = {
  "bad-crc": error(
    "a batch fails its checksum",
    "The broker serves it, and Java consumers stop there.",
    "salvage",
    REPLICA,
  ),
  "bad-crc/compacted": warning(
    "a batch of a compacted topic fails its checksum",
    "Java consumers stop there. If the cleaner rewrites the batch, it seals the damage under a valid checksum.",
    "salvage",
    REPLICA,
  ),
  "bad-crc/recovered": warning("a batch fails its checksum", CUTS, "salvage", REPLICA),
  "bad-framing": warning(
    "bytes that are no batch",
    "Consumers skip the rest of the segment without a word, or fail there.",
    "salvage",
    REPLICA,
  ),
  "bad-framing/at-end": error(
    "bytes that are no batch, near the log's end",
    "The broker does not start, or takes this for the log's end and gives out offsets again.",
    "salvage",
    REPLICA,
  ),
  "bad-framing/recovered": warning("bytes that are no batch", CUTS, "salvage", REPLICA),
  "bad-record": error(
    "a batch's records cannot be decoded",
    "The broker starts, but consumers and the cleaner fail at this batch.",
    "salvage",
    REPLICA,
  ),
  "max-timestamp-wrong": warning(
    "a batch's largest timestamp is not that of its records",
    "The broker goes by the batch's header, so retention may delete the segment too early or too late.",
    undefined,
    "Brokers correct this on produce, so another tool wrote the batch. Write it again, or allow for it in retention.ms.",
  ),
  "torn-tail": note("the last write is unfinished", "Start-up cuts it off, and no whole record is lost.", "repair"),
  "torn-tail/unrecovered": warning(
    "the last write is unfinished",
    "Unless it recovers this segment, the broker appends behind these bytes, where no consumer can read.",
    "repair",
  ),
  "torn-tail/flushed": warning(
    "a segment has lost its end",
    "Records that were once on disk are gone. Consumers pass over the gap; a recovery deletes all later segments.",
    "salvage",
    REPLICA,
  ),
  "zero-tail": note(
    "the active segment ends in zeros",
    "This is preallocated room, which recovery cuts off.",
    "repair",
  ),
  "zero-tail/unrecovered": error("the active segment ends in zeros, despite a clean shutdown", NO_START, "repair"),
  "zero-tail/closed": error("a closed segment ends in zeros", "Consumers fail there.", "repair"),
  "zero-tail/recovered": warning("a closed segment ends in zeros", CUTS, "repair"),
  "offsets-out-of-order": warning(
    "offsets go backwards",
    "Consumers skip records without a word, and a recovery may empty the segment.",
    "salvage",
    REPLICA,
  ),
  "segment-overlap": warning(
    "a segment reaches into the offsets of the next",
    "Consumers get one of the two records at each such offset, and never the other.",
    undefined,
    "Decide which is right, by `kseg diff` with a healthy replica. Then give `kseg repair --salvage` either " +
      "`--overlap earlier` or `--overlap later`.",
  ),
  "offset-overflow": warning(
    "offsets lie more than 2^31 above their segment's base",
    "Recovery and the cleaner split the segment. If the offset is damaged rather than real, the log jumps to it for good.",
    "repair",
  ),
  "log-missing": warning(
    "a segment's log is gone",
    "The broker deletes its indexes, and consumers pass over the gap.",
    "repair",
    "Restore it from a healthy replica first, if there is one.",
  ),
  "offset-gap": note(
    "offsets are missing from a topic that is not compacted",
    "Consumers pass over the gap.",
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
    "The broker finds the log's end from this entry. It may not start, or may give out offsets again.",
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
    "The broker makes an empty one, and retention goes by the file's time rather than the records'.",
    "reindex",
  ),
  "txnindex-unreadable": error("a transaction index cannot be decoded", NO_START, "reindex"),
  "txnindex-incomplete": warning(
    "an abort is missing from the transaction index",
    "read_committed consumers get the aborted records, and the cleaner takes them for committed.",
    "reindex",
  ),
  "txnindex-wrong": warning(
    "a transaction index contradicts the markers",
    "Committed records may be hidden or cleaned away, or aborted ones served.",
    "reindex",
  ),
  "log-damaged": note(
    "the log is damaged, so some index entries were not judged",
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
  "snapshot-past-end": note("a producer snapshot lies past the log's end", "The broker deletes it.", "repair"),
  "snapshot-wrong": warning(
    "the newest producer snapshot contradicts the log",
    "The broker believes it: transactions hang or show early, and producers' retries are misjudged.",
    "repair",
  ),
  "snapshot-missing": warning(
    "a transaction is open, and there is no producer snapshot",
    "After a clean shutdown the broker forgets the transaction, and read_committed consumers get its records.",
    "repair",
  ),
  "epochs-garbled": error("leader-epoch-checkpoint is garbled", OFFLINE, "repair"),
  "epochs-wrong": warning(
    "leader epochs contradict the log",
    "After a change of leader, replicas may cut their logs at the wrong offset.",
    undefined,
    "Restore the file, or else the batch, from a healthy replica.",
  ),
  "epochs-missing": note(
    "leader-epoch-checkpoint is missing or behind",
    "The broker starts, and adds the epochs of what it recovers or appends.",
  ),
  "topic-id-garbled": error("partition.metadata is garbled", NO_START, "repair"),
  "topic-id-missing": warning("partition.metadata is missing", SET_ASIDE, "repair"),
  "topic-id-wrong": warning(
    "the topic id is not the one in the metadata log",
    SET_ASIDE,
    undefined,
    "This is data of another topic or cluster. Keep a copy if it matters.",
  ),
  "partition-unassigned": warning(
    "the metadata log does not give this partition to this broker",
    SET_ASIDE,
    undefined,
    "That is as it should be if the topic was deleted or moved. If not, keep a copy.",
  ),
  "interrupted-swap": note("a swap of segments is unfinished", "Start-up finishes it or takes it back.", "repair"),
  "interrupted-swap/apart": warning(
    "two unfinished swaps have other segments between them",
    "From 3.0 on, start-up deletes the segments in between.",
    "repair",
  ),
  "leftover-file": note("a leftover takes up space", "The broker deletes it.", "repair"),
  "bad-file-name": error("a file has a segment's ending but not a segment's name", NO_START, "move", OUTSIDE),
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
    "Restore it from another node.",
  ),
  "metadata-snapshot-missing": error(
    "the metadata log's start is in no snapshot",
    NO_START,
    undefined,
    "Restore it from another node.",
  ),
};

const LOG_DIRECTORY = {
  "checkpoint-garbled": error("a checkpoint is garbled", OFFLINE, "repair"),
  "checkpoint-past-end": warning(
    "the log ends below an offset that it had reached",
    "The broker gives out the lost offsets again, unless it can fetch them from a leader.",
    "repair",
    REPLICA,
  ),
  "checkpoint-past-end/log-start": warning(
    "the log start offset lies past the log's end",
    "Start-up deletes every segment of the partition.",
    "repair",
  ),
  "checkpoint-past-end/cleaner": note(
    "the cleaner's checkpoint lies past the log's end",
    "From 2.4 on, the cleaner starts again from the log start.",
    "repair",
  ),
  "meta-properties-garbled": error(
    "meta.properties is garbled",
    NO_START,
    undefined,
    "Write it again from another log directory of this node.",
  ),
  "meta-properties-missing": error(
    "meta.properties is missing",
    "A KRaft node does not start.",
    undefined,
    "Restore it, or format the directory with kafka-storage.sh.",
  ),
  "foreign-directory": error("a directory that is not a partition", NO_START, "move", OUTSIDE),
  "duplicate-partition": error(
    "a partition is in two log directories of one broker",
    NO_START,
    "move",
    "Keep the copy that `kseg diff` shows to be complete.",
  ),
  "set-aside-directory": note(
    "a partition that the broker has set aside",
    "It is never served. Name it as the PATH to check its contents.",
  ),
  "unclean-shutdown": note(
    "there is no clean-shutdown marker",
    "The broker is running or has crashed. Its next start recovers each log from its recovery point on.",
  ),
  unreadable: error("a file cannot be read", OFFLINE),
  "not-writable": error(
    "the log directory's owner lacks rights to a file",
    "A broker that runs as that user does not start, or fails when it gets to the file.",
    "own",
  ),
  "not-checked": warning("kseg could not check this", "Unknown."),
  "changed-while-read": note(
    "segments changed while they were read",
    "A running broker deletes and cleans them.",
    undefined,
    "Transactions were not compared with their index. Run this again to have that too.",
  ),
};

export const CATALOGUE = { ...LOG, ...INDEXES, ...PARTITION, ...LOG_DIRECTORY };

export type FaultKind = keyof typeof CATALOGUE;

type CodeOf<Kind> = Kind extends `${infer Code}/${string}` ? Code : Kind;
/** Names a finding, for programs. docs/findings.md explains each. */
export type FindingCode = CodeOf<FaultKind>;
