/**
 * What the sweep runs. Each scenario has
 * - `write(logs)`, which makes the log directory, and `args`, the command line without its path
 * - `target`, the path within the log directory, if it is not the one partition
 * - `shows`, a pattern for a file name that must appear on the way, as proof that it takes the path that it is named for
 * - `removes`: "head", "tail" or "both ends", if no record may go from the middle
 * - `status`, if the command does not exit with 0
 * - `freeBytes`, to run on a disk that is nearly full. Backups and copies then go to another one.
 * - `isCopied`, to sweep `--output` too, and `isInPlaceOnly`, to leave out `--backup` and `undo`
 * - `hasLeftovers`, if settling changes the files before a backup can begin
 * - `forcesRecovery`, if a stop may cost the clean-shutdown marker
 * - `followedBy`, further command lines that share the backup. Only the `undo` of them all is swept.
 * - `afterBackup`, a command line that has run with `--backup`. The backup is then named beside the partition.
 * - `isMove`, for a command that takes the partition out of the log directory
 * - `writeDonor(logs)`, for a second copy, and `writeOtherDisk(logs)`, for a second log directory to move the partition to
 * - `nodes`, each with its `id` and `directories`, for a command that takes whole nodes
 * - `among`, the partitions that are moved together, all alike. The target is the one that is judged.
 * - `canChoose`, if the broker would go by a `-future` copy
 * - `lacksSegment`, the base offset of a segment in the middle of the log that is missing at the start
 * - `library`, in place of `args`, for what has no flag
 */
import fs from "node:fs";
import { decodeBatches, encodeBatch, recompress } from "#src/index.js";
import { setCheckpoint } from "../../support/faults.js";
import { manifest, restoreFixture } from "../../support/fixtures.js";
import { editFile, flipBit } from "../../support/logs.js";
import { idOf, topicRecords, writeKRaftNode, writeMetadataLog } from "../../support/lost-metadata.js";
import { writeNode } from "../../support/nodes.js";
import {
  fileOf,
  interruptBrokerSwap,
  NOW_MS,
  PARTITION,
  stampFiles,
  writeFixturePartition,
  writeLogDirectory,
} from "./log-directories.js";
import { DONOR, LOGS, OTHER_DISK } from "./trials.js";

/** Bases 0, 3, 6 and 9. The tombstone of `a` has expired, and still hides a value two segments back. */
export const KEYED = ["a=1 | b=1 c=1", "d=1 | b=2 | e=1", "!a= | c= | d=2", "e=2 | f=1"];
/** Bases 0, 4, 8 and 13. Transactions cross segments, 9's marker is spent, and 6 never ends its own. */
export const TRANSACTIONAL = [
  "a=1 | 7: a=2 b=1 | 8: c=1",
  "8: COMMIT | !9: ABORT | 7: d=1 | b=2",
  "7: ABORT | 8: c=2 | 8: ABORT | 7: a=3 | 7: COMMIT",
  "e=1 | 6: a=4",
];

const one = (segments, options) => (logs) => writeLogDirectory(logs, { [PARTITION]: segments }, options);

/** Applies `damage` to a log directory once it is written. */
const damaged = (write, damage) => (logs) => {
  damage(write(logs));
  stampFiles(logs);
};

const tearTail = (base) => (logs) => editFile(fileOf(logs, base, "log"), (bytes) => bytes.subarray(0, -20));

const garble = (name) => (logs) => fs.writeFileSync(`${logs}/${name}`, "0\n2\n");

const strayBatch = (baseOffset) =>
  encodeBatch({ baseOffset, leaderEpoch: 0, records: [{ key: "z", value: "stray", timestamp: BigInt(NOW_MS) }] });
const append = (base, offset) => (logs) => fs.appendFileSync(fileOf(logs, base, "log"), strayBatch(offset));
const tear = (base, offset) => (logs) =>
  fs.appendFileSync(fileOf(logs, base, "log"), strayBatch(offset).subarray(0, -5));

const spoilBatch = (base, slot, byte) => (logs) => {
  const file = fileOf(logs, base, "log");
  flipBit(file, decodeBatches(fs.readFileSync(file))[slot].position + byte);
};

const CLOCK = ["--now", NOW_MS];
const INDEXED = ["--config", "index.interval.bytes=1", ...CLOCK];
const SALVAGE = ["repair", "--salvage", ...INDEXED];
const COMPACT = ["compact", ...INDEXED];
const UNMERGED = [...COMPACT, "--config", "segment.index.bytes=12"];

const splitting = (options) => (target, more) =>
  recompress(target, { codec: "none", config: { "index.interval.bytes": 1 }, ...options, ...more });

/** A broker's cleaner was killed while it replaced the first two segments. Renames 1 to 3 lead to the commit. */
const afterBrokerSwap = (renames) => ({
  name: `retain after rename ${renames} of a broker's swap`,
  write: (logs) => interruptBrokerSwap(one(KEYED, { isKilled: true })(logs), [1, 3, 4], renames),
  args: ["retain", "--retention-ms", "7d", ...CLOCK],
  isInPlaceOnly: true,
  isCopied: renames === 1 || renames === 7,
});

/** Each is a day and more after the last, so that a marker gets its delete horizon and then passes it. */
const laterPasses = (args) =>
  [1, 2].map((pass) => args.map((arg) => (arg === NOW_MS ? NOW_MS + pass * 2 * 86_400_000 : arg)));

/** An active segment. A producer's last batch is never removed, and would hold its marker back. */
const LAST_WORDS = "7: e=1 | 7: COMMIT | 8: f=1 | 8: COMMIT";

const removeSegments =
  (...bases) =>
  (logs) => {
    for (const base of bases)
      for (const ending of ["log", "index", "timeindex", "txnindex"])
        fs.rmSync(fileOf(logs, base, ending), { force: true });
  };

/** The donor has the same batches in two segments. */
const fromDonor = (what, damage, options, more) => ({
  name: `repair ${what} from a donor`,
  write: damaged(one(TRANSACTIONAL, options), damage),
  writeDonor: one(
    [0, 2].map((slot) => TRANSACTIONAL.slice(slot, slot + 2).join(" | ")),
    options,
  ),
  args: ["repair", "--from", DONOR, ...INDEXED],
  ...more,
});

/** A log directory of the same node, with no partition yet. */
const siblingOf = (write) => (logs) => {
  write(logs);
  for (const name of fs.readdirSync(logs))
    if (name !== "meta.properties") fs.rmSync(`${logs}/${name}`, { recursive: true });
  editFile(`${logs}/meta.properties`, (bytes) => Buffer.from(String(bytes).replace(/(?<=directory\.id=).{4}/, "Next")));
  fs.writeFileSync(`${logs}/.kafka_cleanshutdown`, "");
};

function withMetadataLog(logs) {
  restoreFixture("kafka-4.4.0", logs);
  for (const name of fs.readdirSync(logs))
    if (/-\d+$/.test(name) && !/^(__cluster_metadata|orders)-0$/.test(name))
      fs.rmSync(`${logs}/${name}`, { recursive: true });
  setCheckpoint(logs, "log-start", "orders-0", 2);
}

export const SCENARIOS = [
  { name: "compact, with tombstones that expire", write: one(KEYED), args: UNMERGED },
  { name: "compact and merge", write: one(KEYED), args: COMPACT, shows: /log\.swap/ },
  { name: "compact transactions", write: one(TRANSACTIONAL), args: COMPACT, shows: /txnindex\.swap/ },
  { name: "compact an old broker's transactions", write: one(TRANSACTIONAL, { isOld: true }), args: COMPACT },
  {
    name: "compact an old broker's expired ABORT marker",
    write: damaged(one(["a=1 | 7: b=1", "c=1 | !7: ABORT | d=1", "e=1"], { isOld: true }), (logs) => {
      // As an earlier cleaning leaves it: the aborted batch has gone, and its marker and entry have not.
      const file = fileOf(logs, 0, "log");
      fs.truncateSync(file, decodeBatches(fs.readFileSync(file))[1].position);
      fs.truncateSync(fileOf(logs, 0, "index"));
      fs.truncateSync(fileOf(logs, 0, "timeindex"), 12);
    }),
    args: UNMERGED,
  },
  ...[
    ["", UNMERGED, ["a=1 | 7: b=1", "8: c=1 | 8: ABORT | 7: ABORT | d=1", LAST_WORDS]],
    [" from the segment before", UNMERGED, ["a=1 | 7: b=1", "c=1 | 7: ABORT", LAST_WORDS]],
    [", and merge", COMPACT, ["a=1", "8: c=1 | 8: ABORT | d=1", "b=1", "g=1", LAST_WORDS]],
  ].map(([ending, args, segments]) => ({
    name: `compact away an old broker's aborted transactions${ending}`,
    write: one(segments, { isOld: true }),
    args,
    followedBy: laterPasses(args),
  })),
  {
    name: "compact and merge for an old broker",
    isCopied: true,
    write: one(["a=1 | b=1", "a=2 | c=1", "b=2"], { isOld: true }),
    args: COMPACT,
    shows: /log\.swap/,
  },
  {
    name: "compact segments down to nothing",
    write: one(["k=1 | a=1", "a=2", "b=1", "a=3 | b=2", "c=1"]),
    args: [...COMPACT, "--config", "segment.index.bytes=23"],
  },
  {
    name: "compact and join, before a value and its tombstone that both go",
    write: one(["k=1 | b=1", "k=2 | b=2", "a=1", "!a=", "c=1"]),
    args: COMPACT,
    shows: /log\.swap/,
  },
  {
    name: "compact and join an old broker's segments, beside aborted records",
    write: one(["k=1 | 7: a=1 | 7: ABORT", "k=2 | 8: b=1", "k=3 | b=2", "8: ABORT | k=4", "c=1"], { isOld: true }),
    args: COMPACT,
    shows: /log\.swap/,
  },
  {
    name: "compact a killed broker's preallocated active segment",
    isCopied: true,
    write: damaged(one(["a=1 | b=1", "7: a=2 | 7: COMMIT | b="], { isKilled: true }), (logs) =>
      editFile(fileOf(logs, 2, "log"), (bytes) => Buffer.concat([bytes], 1024)),
    ),
    args: [...UNMERGED, "--include-active"],
    shows: /05\.log$/,
  },
  {
    name: "compact the active segment, purging tombstones",
    write: one(["a=1 | b=1", "b=2 | a="]),
    args: [...COMPACT, "--include-active", "--purge-tombstones"],
    shows: /04\.log$/,
  },
  {
    name: "compact a log directory",
    isCopied: true,
    write: (logs) =>
      writeLogDirectory(logs, { "t-0": ["a=1 | a=2", "b=1"], "t-1": ["c=1 | c=", "d=1"], "u-0": ["e=1"] }),
    target: ".",
    args: [...COMPACT, "--topic", "t"],
  },
  {
    name: "compact and merge several partitions at once",
    write: (logs) =>
      writeLogDirectory(logs, {
        "t-0": ["a=1 | b=1", "!a= | b=2", "c=1"],
        "t-1": ["a=1 | 7: b=1", "7: ABORT | a=2", "c=1"],
        "t-2": ["a=1 | a=2", "b=1"],
      }),
    target: ".",
    args: [...COMPACT, "--topic", "t"],
    isInPlaceOnly: true,
    shows: /log\.swap/,
  },
  {
    name: "compact with room for one segment",
    write: one(["a=1 | b=1 | c=1", "a=2 | d=1 | e=1", "b=2 | d=2 | f=1", "g=1"]),
    args: UNMERGED,
    freeBytes: 500,
  },
  {
    name: "compact what a killed 4.4.0 wrote",
    write: (logs) => writeFixturePartition(logs, "kafka-4.4.0-killed", "payments-0"),
    target: "payments-0",
    args: ["compact", "--high-watermark", "end", "--now", manifest("kafka-4.4.0-killed").now],
    isInPlaceOnly: true,
  },
  {
    name: "compact the old formats that 2.1.1 wrote",
    write: (logs) => writeFixturePartition(logs, "kafka-2.1.1", "upgraded-0"),
    target: "upgraded-0",
    args: ["compact", "--now", manifest("kafka-2.1.1").now],
    isInPlaceOnly: true,
  },
  {
    name: "compact after a broker's committed swap",
    write: (logs) => interruptBrokerSwap(one(KEYED, { isKilled: true })(logs), [1, 3, 4], 4),
    args: UNMERGED,
    hasLeftovers: true,
  },
  ...[0, 1, 2, 3, 7, 10, 11].map(afterBrokerSwap),

  {
    name: "retain by size",
    isCopied: true,
    write: one(TRANSACTIONAL),
    args: ["retain", "--retention-bytes", 500, ...CLOCK],
    removes: "head",
  },
  {
    name: "retain nothing",
    isCopied: true,
    write: one(KEYED),
    args: ["retain", "--retention-ms", 1, ...CLOCK],
    removes: "head",
    shows: /11\.log$/,
  },
  {
    name: "retain with no free byte and a torn tail",
    isCopied: true,
    write: damaged(one(KEYED, { isKilled: true }), tearTail(9)),
    args: ["retain", "--retention-bytes", 600, ...CLOCK],
    removes: "head",
    freeBytes: 0,
  },

  {
    name: "recompress an old broker's transactions",
    write: one(TRANSACTIONAL.slice(0, 3), { isOld: true }),
    args: ["recompress", "--codec", "gzip", ...INDEXED],
  },
  {
    name: "recompress a killed broker's log",
    isCopied: true,
    write: one(KEYED.slice(0, 2), { isKilled: true }),
    args: ["recompress", "--codec", "lz4", ...INDEXED],
  },
  {
    name: "recompress and split",
    write: one(["7: a=1 | 7: ABORT | b=1 | 8: c=1 | 8: ABORT | d=1", "e=1 | f=1 | g=1"], { codec: "gzip" }),
    args: ["recompress"],
    library: splitting({ maxSegmentBytes: 480 }),
    shows: /03\.log\.swap/,
  },

  {
    name: "reindex wrong, missing and lost indexes",
    isCopied: true,
    write: damaged(one(TRANSACTIONAL), (logs) => {
      editFile(fileOf(logs, 0, "index"), (bytes) => bytes.writeInt32BE(7, 4));
      for (const ending of ["index", "timeindex"]) fs.rmSync(fileOf(logs, 4, ending));
      fs.rmSync(fileOf(logs, 8, "txnindex"));
    }),
    args: ["reindex", ...INDEXED],
  },
  {
    name: "reindex all of a killed broker's log",
    write: one(TRANSACTIONAL.slice(0, 3), { isKilled: true, isOld: true }),
    args: ["reindex", "--all", ...CLOCK],
  },

  {
    name: "erase a key from transactions and the active segment",
    write: one(TRANSACTIONAL, { isOld: true }),
    args: ["erase", "--key", "a", ...INDEXED],
  },
  {
    name: "erase a killed broker's last record",
    isCopied: true,
    write: one(["a=1 | b=1", "c=1 | d=1"], { isKilled: true }),
    args: ["erase", "--offset", 3, ...INDEXED],
  },
  {
    name: "erase a key from a partition and from the backup of its compaction",
    write: one(["a=1 | b=1 c=1", "7: b=2 c=2 | 7: ABORT | c=3 | b=3", "c=4 | d=1"]),
    afterBackup: COMPACT,
    args: ["erase", "--key", "c", ...INDEXED],
    isInPlaceOnly: true,
  },

  {
    name: "export two partitions",
    write: (logs) => writeLogDirectory(logs, { [PARTITION]: KEYED, "t-1": TRANSACTIONAL }),
    target: ".",
    args: ["export"],
  },

  {
    name: "truncate the head inside a batch",
    write: one(KEYED),
    args: ["truncate", "--before", 2, ...INDEXED],
    removes: "head",
  },
  {
    name: "truncate the tail between aborted transactions",
    write: one(TRANSACTIONAL),
    args: ["truncate", "--after", 9, ...INDEXED],
    removes: "tail",
    shows: /txnindex\.swap/,
  },
  {
    name: "truncate a segment's only aborted transaction",
    write: one(["a=1", "b=1 | 7: c=1 | 7: ABORT | d=1"]),
    args: ["truncate", "--after", 1, ...INDEXED],
    removes: "tail",
    isInPlaceOnly: true,
    shows: /log\.swap/,
  },
  {
    name: "truncate an old broker's tail between aborted transactions",
    forcesRecovery: true,
    write: one(TRANSACTIONAL, { isOld: true }),
    args: ["truncate", "--after", 9, ...INDEXED],
    removes: "tail",
  },
  {
    name: "truncate a killed broker's log to a slice",
    isCopied: true,
    write: one(KEYED, { isKilled: true }),
    args: ["truncate", "--before", 4, "--after", 6, ...INDEXED],
    removes: "both ends",
  },

  { name: "set a partition aside", isMove: true, write: one(KEYED), args: ["set-aside"] },
  {
    name: "set a partition aside on another disk",
    isMove: true,
    freeBytes: 1 << 20,
    write: one(KEYED),
    args: ["set-aside"],
  },
  {
    name: "move a killed broker's partition off a full disk",
    write: damaged(one(KEYED.slice(0, 2), { isKilled: true }), (logs) =>
      setCheckpoint(logs, "log-start", PARTITION, 1),
    ),
    writeOtherDisk: siblingOf(one(KEYED)),
    args: ["move"],
    freeBytes: 0,
  },
  {
    name: "move several partitions together",
    write: (logs) => writeLogDirectory(logs, { "s-0": ["a=1"], "t-0": ["a=1"], "u-0": ["a=1"] }),
    writeOtherDisk: siblingOf(one(KEYED)),
    among: ["s-0", "t-0", "u-0"],
    args: ["move"],
  },
  {
    name: "move a partition that the controller has on the old disk",
    write: withMetadataLog,
    writeOtherDisk: siblingOf(withMetadataLog),
    target: "orders-0",
    args: ["move"],
    canChoose: true,
  },
  {
    name: "restore two ZooKeeper brokers",
    write: (logs) => writeNode(logs, 1, { "t-0": { end: 5 } }),
    writeOtherDisk: (logs) => writeNode(logs, 2, { "t-0": { end: 10 } }),
    nodes: [LOGS, OTHER_DISK].map((logs, slot) => ({ id: slot + 1, directories: [logs] })),
    args: ["restore"],
  },
  {
    name: "restore a partition that was set aside, over a newer one",
    write(logs) {
      writeKRaftNode(logs, 1, { "t-0@old": { end: 10, suffix: "stray" }, "t-0": { end: 5, id: idOf("new") } });
      fs.writeFileSync(`${logs}/log-start-offset-checkpoint`, "0\n1\nt 0 3\n");
      writeMetadataLog(logs, topicRecords("t", [[1]], {}, idOf("new")));
    },
    nodes: [{ id: 1, directories: [LOGS] }],
    args: ["restore", "--generation", "old"],
  },
  {
    name: "restore a partition that was set aside on a node's second disk",
    write: (logs) => writeMetadataLog(writeKRaftNode(logs, 1, {}), []),
    writeOtherDisk(logs) {
      writeKRaftNode(logs, 1, { "t-0": { end: 10, suffix: "stray" } });
      editFile(`${logs}/meta.properties`, (bytes) => String(bytes).replace(idOf("disk1"), idOf("second disk")));
      fs.rmSync(`${logs}/.kafka_cleanshutdown`);
    },
    nodes: [{ id: 1, directories: [LOGS, OTHER_DISK] }],
    args: ["restore"],
  },
  fromDonor("an ABORT marker", spoilBatch(8, 0, 70), {}, { isCopied: true }),
  fromDonor("an old broker's ABORT marker", spoilBatch(8, 0, 70), { isOld: true }),
  fromDonor("a missing segment", removeSegments(8), {}, { isCopied: true, lacksSegment: 8 }),
  fromDonor("an old broker's missing segment", removeSegments(8), { isOld: true }, { lacksSegment: 8 }),
  fromDonor("a missing first segment", removeSegments(0)),
  fromDonor("a lost tail", removeSegments(8, 13), {}, { forcesRecovery: true }),
  fromDonor("an old broker's lost tail", removeSegments(8, 13), { isOld: true }, { forcesRecovery: true }),
  {
    name: "cut a damaged log for its broker to fetch the rest",
    isCopied: true,
    write: damaged(one(KEYED), (logs) => flipBit(fileOf(logs, 6, "log"), fs.statSync(fileOf(logs, 6, "log")).size - 1)),
    args: ["repair", "--refetch", ...INDEXED],
    forcesRecovery: true,
    removes: "tail",
  },
  {
    name: "repair garbled files and a lost index",
    isCopied: true,
    write: damaged(one(TRANSACTIONAL), (logs) => {
      editFile(fileOf(logs, 8, "snapshot"), (bytes) => bytes.subarray(0, -1));
      fs.rmSync(fileOf(logs, 8, "txnindex"));
      garble("t-0/leader-epoch-checkpoint")(logs);
    }),
    args: ["repair", ...INDEXED],
  },
  {
    name: "repair a garbled checkpoint",
    write: damaged(one(KEYED), garble("recovery-point-offset-checkpoint")),
    target: ".",
    args: ["repair", ...CLOCK],
    isInPlaceOnly: true,
  },
  {
    name: "repair a killed broker's torn tail",
    write: damaged(one(KEYED.slice(0, 2), { isKilled: true }), tearTail(3)),
    args: ["repair", ...INDEXED],
  },
  {
    name: "salvage a closed segment between transactions",
    isCopied: true,
    write: damaged(one(TRANSACTIONAL), (logs) => flipBit(fileOf(logs, 0, "log"), 100)),
    args: SALVAGE,
    status: 4,
  },
  {
    name: "salvage an old broker's active segment",
    write: damaged(one(["a=1 | b=1", "c=1 | 7: d=1 | 7: ABORT | e=1"], { isOld: true }), (logs) =>
      flipBit(fileOf(logs, 2, "log"), 100),
    ),
    args: SALVAGE,
    status: 4,
  },
  {
    name: "repair a torn tail with no free byte",
    write: damaged(one(KEYED.slice(0, 2), { isKilled: true }), tear(3, 6)),
    args: ["repair", ...INDEXED],
    freeBytes: 0,
    isInPlaceOnly: true,
  },
  ...[false, true].map((isKilled) => ({
    name: `repair an offset overflow${isKilled ? " of a killed broker" : ""}`,
    write: damaged(one(["a=1 | b=1", "c=1 | d=1"], { isKilled }), (logs) => {
      for (const offset of [2 ** 32, 2 ** 33]) append(2, offset)(logs);
    }),
    args: ["repair", ...INDEXED],
    shows: /4294967296\.log$/,
  })),
  ...[false, true].map((isKilled) => ({
    name: `salvage the last batch${isKilled ? " of a killed broker" : ""}`,
    isCopied: isKilled,
    write: damaged(one(["a=1 | b=1", "7: c=1 | 7: ABORT | d=1"], { isKilled }), spoilBatch(2, 2, 70)),
    args: SALVAGE,
    status: 4,
    shows: /05\.log$/,
  })),
  {
    name: "salvage a lost marker",
    write: damaged(one(TRANSACTIONAL), spoilBatch(8, 0, 70)),
    args: SALVAGE,
    status: 4,
  },
  { name: "salvage a wrong length", write: damaged(one(KEYED), spoilBatch(3, 1, 9)), args: SALVAGE },
  ...["earlier", "later"].map((choice) => ({
    name: `salvage an overlap for the ${choice} segment`,
    write: damaged(one(KEYED), append(0, 3)),
    args: [...SALVAGE, "--overlap", choice],
    status: 4,
  })),
];
