/** Ways to cause verify's findings about a partition or log directory, in a copy of the `kafka-4.4.0` fixture. */
import fs from "node:fs";
import path from "node:path";
import { encodeTimeIndex } from "kseg/codec";
import { ByteBuilder } from "#src/base/bytes.js";
import { sealBatch } from "#src/codec/batch/rewriter.js";
import { offsetFileName } from "#src/codec/files/names.js";
import {
  decodeBatches,
  decodeProducerSnapshot,
  decodeTxnIndex,
  encodeBatch,
  encodeProducerSnapshot,
  encodeTxnIndex,
} from "#src/index.js";
import { resealLog } from "./bytes.js";
import { copyFixture, expectedRecords } from "./fixtures.js";
import { editFile, filesOf, flipBit } from "./logs.js";

export const FAULTY_FIXTURE = "kafka-4.4.0";

/** One part of a partition's segment; `slot` counts back from the active one if it is negative. */
export const segmentFile = (logs, partition, slot, part = "log") =>
  filesOf(path.join(logs, partition)).at(slot).replace(/log$/, part);

export const batchAt = (file, slot) => decodeBatches(fs.readFileSync(file)).at(slot);

const orders = (logs, slot, part) => segmentFile(logs, "orders-0", slot, part);
const inOrders = (logs, name) => path.join(logs, "orders-0", name);
const write = (logs, name, text) => fs.writeFileSync(path.join(logs, name), text);
const pad = (file, bytes) => fs.appendFileSync(file, Buffer.alloc(bytes));
const cut = (file, bytes) => fs.truncateSync(file, fs.statSync(file).size - bytes);
const newestSnapshot = (logs, partition) => filesOf(path.join(logs, partition), ".snapshot").at(-1);
const metadataSnapshot = (logs) => filesOf(path.join(logs, "__cluster_metadata-0"), ".checkpoint").at(-1);

function editBatch(file, slot, change) {
  const { position, sizeBytes } = batchAt(file, slot);
  editFile(file, (bytes) => void change(bytes.subarray(position, position + sizeBytes)));
}

const breakCrc = (file) => flipBit(file, batchAt(file, 5).position + 70);
const breakLength = (file, slot) => editBatch(file, slot, (batch) => batch.writeInt32BE(1 << 30, 8));

/** Makes a batch claim more records than it has, under a valid checksum. */
export const miscountRecords = (file, slot) =>
  editBatch(file, slot, (batch) => {
    const sealed = new ByteBuilder();
    sealed.append(batch);
    sealed.view.setInt32(57, 99);
    sealBatch(sealed, 0);
    batch.set(sealed.borrow());
  });

export function setCheckpoint(logs, name, partition, offset) {
  const file = path.join(logs, `${name}-offset-checkpoint`);
  const start = `${partition.replace(/-(\d+)$/, " $1")} `;
  const lines = fs.readFileSync(file, "utf8").split("\n").slice(2, -1);
  const kept = [...lines.filter((line) => !line.startsWith(start)), start + offset];
  fs.writeFileSync(file, `0\n${kept.length}\n${kept.join("\n")}\n`);
}

/** As if the power had failed with `orders-0` flushed up to `recoveryPoint`. */
export function crash(logs, recoveryPoint = 0) {
  fs.rmSync(path.join(logs, ".kafka_cleanshutdown"), { force: true });
  setCheckpoint(logs, "recovery-point", "orders-0", recoveryPoint);
}

const afterCrash = (cause) => (logs) => {
  crash(logs);
  cause(logs);
};

function appendBatch(file, baseOffset, keptBytes) {
  const batch = encodeBatch({ baseOffset, leaderEpoch: 0, records: [{ value: "late".repeat(20), timestamp: 1n }] });
  fs.appendFileSync(file, batch.subarray(0, keptBytes));
}

const logEndOf = (logs) => batchAt(orders(logs, -1), -1).lastOffset + 1;
const tear = (logs) => appendBatch(orders(logs, -1), logEndOf(logs), 90);

function swap(logs, slot) {
  for (const part of ["index", "timeindex", "log"])
    fs.copyFileSync(orders(logs, slot, part), `${orders(logs, slot, part)}.swap`);
}

const removeSegment = (file) => {
  for (const part of ["index", "timeindex", "log"]) fs.rmSync(file.replace(/log$/, part));
};

export const FAULTS = {
  "bad-crc": (logs) => breakCrc(orders(logs, 0)),
  "bad-crc/compacted": (logs) => {
    // A value that outlives the cleaner, in a batch that it has to rewrite.
    const survivors = new Set(expectedRecords(FAULTY_FIXTURE, "accounts-0", 1).map(({ offset }) => offset));
    const survives = ({ offset, value }) => survivors.has(offset) && value?.length > 2;
    const isRewritten = ({ codec, records }) =>
      codec === "none" && records.some(({ offset }) => !survivors.has(offset));
    for (const file of filesOf(path.join(logs, "accounts-0"))) {
      const bytes = fs.readFileSync(file);
      const batch = decodeBatches(bytes).find((one) => isRewritten(one) && one.records.some(survives));
      if (batch) return flipBit(file, bytes.indexOf(batch.records.find(survives).value, batch.position) + 1);
    }
    throw new Error("the fixture has no such batch");
  },
  "bad-crc/recovered": afterCrash((logs) => breakCrc(orders(logs, 0))),
  "bad-framing": (logs) => breakLength(orders(logs, 0), 5),
  "bad-framing/at-end": (logs) => editBatch(orders(logs, -1), -1, (batch) => batch.writeInt32BE(3, 8)),
  "bad-framing/recovered": afterCrash((logs) => breakLength(orders(logs, 0), 5)),
  "bad-record": (logs) => miscountRecords(orders(logs, 0), 0),
  "max-timestamp-wrong": (logs) => {
    const file = orders(logs, 0);
    for (const { position } of decodeBatches(fs.readFileSync(file)))
      editFile(file, (log) => void log.writeBigInt64BE(1000n, position + 35));
    editFile(file, resealLog);
    const { baseOffset, lastOffset } = batchAt(file, 0);
    fs.writeFileSync(
      orders(logs, 0, "timeindex"),
      encodeTimeIndex([{ timestamp: 1000n, offset: lastOffset }], baseOffset),
    );
  },
  "torn-tail": afterCrash(tear),
  "torn-tail/unrecovered": tear,
  "torn-tail/flushed": (logs) => cut(orders(logs, 0), 20),
  "torn-tail/indexed": (logs) => fs.truncateSync(segmentFile(logs, "accounts-0", 1), 0),
  "zero-tail": afterCrash((logs) => pad(orders(logs, -1), 4096)),
  "zero-tail/unrecovered": (logs) => pad(orders(logs, -1), 4096),
  "zero-tail/closed": (logs) => pad(orders(logs, 0), 4096),
  "zero-tail/recovered": afterCrash((logs) => pad(orders(logs, 0), 4096)),
  "offsets-out-of-order": (logs) => editBatch(orders(logs, 0), 5, (batch) => batch.writeBigInt64BE(2n)),
  "segment-overlap": (logs) => appendBatch(orders(logs, 0), batchAt(orders(logs, 1), 0).baseOffset),
  "offset-overflow": (logs) => appendBatch(orders(logs, -1), 2 ** 32),
  "log-missing": (logs) => fs.rmSync(orders(logs, 1)),
  "offset-gap/between-segments": (logs) => removeSegment(orders(logs, 1)),
  "offset-gap": (logs) => appendBatch(orders(logs, -1), 300),

  "index-wrong": (logs) =>
    editFile(orders(logs, 0, "index"), (bytes) => void bytes.writeInt32BE(bytes.readInt32BE(4) + 9, 4)),
  "index-wrong/at-end": (logs) => flipBit(orders(logs, -1, "index"), fs.statSync(orders(logs, -1, "index")).size - 1),
  "index-padded": (logs) => pad(orders(logs, 0, "index"), 800),
  "index-missing": (logs) => fs.rmSync(orders(logs, 0, "index")),
  "index-behind": afterCrash((logs) => cut(orders(logs, 0, "timeindex"), 12)),
  "timeindex-wrong": (logs) => flipBit(orders(logs, 0, "timeindex"), 7),
  "timeindex-padded": (logs) => pad(orders(logs, 0, "timeindex"), 1200),
  "timeindex-padded/recovered": afterCrash((logs) => pad(orders(logs, 0, "timeindex"), 1200)),
  "timeindex-unclosed": (logs) => fs.truncateSync(orders(logs, 0, "timeindex"), 12),
  "timeindex-missing": (logs) => fs.rmSync(orders(logs, 0, "timeindex")),
  "txnindex-unreadable": (logs) => flipBit(segmentFile(logs, "payments-0", 0, "txnindex"), 1),
  "txnindex-incomplete": (logs) => fs.rmSync(segmentFile(logs, "payments-0", 0, "txnindex")),
  "txnindex-wrong": (logs) =>
    editFile(segmentFile(logs, "payments-0", 1, "txnindex"), (bytes) =>
      encodeTxnIndex(decodeTxnIndex(bytes).map((entry) => ({ ...entry, firstOffset: entry.lastOffset }))),
    ),

  "snapshot-corrupt": (logs) => flipBit(newestSnapshot(logs, "payments-0"), 20),
  "snapshot-past-end": (logs) =>
    fs.writeFileSync(inOrders(logs, offsetFileName(9999, "snapshot")), encodeProducerSnapshot([])),
  "snapshot-wrong": (logs) =>
    editFile(newestSnapshot(logs, "payments-0"), (bytes) =>
      encodeProducerSnapshot(decodeProducerSnapshot(bytes).map((entry) => ({ ...entry, currentTxnFirstOffset: -1 }))),
    ),
  "snapshot-missing": (logs) => {
    for (const file of filesOf(path.join(logs, "payments-0"), ".snapshot")) fs.rmSync(file);
  },
  "epochs-garbled": (logs) => write(logs, "orders-0/leader-epoch-checkpoint", "0\n2\n0 0\n"),
  "epochs-wrong": (logs) => write(logs, "orders-0/leader-epoch-checkpoint", "0\n2\n0 0\n1 100\n"),
  "epochs-missing": (logs) => fs.rmSync(inOrders(logs, "leader-epoch-checkpoint")),
  "topic-id-garbled": (logs) => write(logs, "orders-0/partition.metadata", ""),
  "topic-id-missing": (logs) => fs.rmSync(inOrders(logs, "partition.metadata")),
  "topic-id-wrong": (logs) => write(logs, "orders-0/partition.metadata", `version: 0\ntopic_id: ${"B".repeat(21)}A`),
  "partition-unassigned": (logs) =>
    fs.cpSync(path.join(logs, "orders-1"), path.join(logs, "orders-7"), { recursive: true }),
  "interrupted-swap": (logs) => swap(logs, 1),
  "interrupted-swap/apart": (logs) => [0, 2].map((slot) => swap(logs, slot)),
  "leftover-file": (logs) => fs.copyFileSync(orders(logs, 0), `${orders(logs, 0)}.deleted`),
  "bad-file-name": (logs) => write(logs, `orders-0/._${offsetFileName(0, "log")}`, "resource fork"),
  "bad-file-name/numbered": (logs) => fs.copyFileSync(orders(logs, 1), inOrders(logs, "500.log")),
  "unknown-file": (logs) => write(logs, "orders-0/.DS_Store", "icons"),
  "metadata-snapshot-damaged": (logs) => flipBit(metadataSnapshot(logs), 500),
  "metadata-snapshot-missing": (logs) => {
    const directory = path.join(logs, "__cluster_metadata-0");
    for (const file of filesOf(directory, ".checkpoint")) fs.rmSync(file);
    const [file] = filesOf(directory);
    const { position, baseOffset } = batchAt(file, 5);
    fs.writeFileSync(path.join(directory, offsetFileName(baseOffset, "log")), fs.readFileSync(file).subarray(position));
    removeSegment(file);
  },

  "checkpoint-garbled": (logs) => fs.appendFileSync(path.join(logs, "replication-offset-checkpoint"), "\n"),
  "checkpoint-past-end": (logs) => removeSegment(orders(logs, -1)),
  "checkpoint-past-end/log-start": (logs) => setCheckpoint(logs, "log-start", "orders-0", 9999),
  "checkpoint-past-end/cleaner": (logs) => setCheckpoint(logs, "cleaner", "accounts-0", 9999),
  "meta-properties-garbled": (logs) => write(logs, "meta.properties", "version=1\n"),
  "meta-properties-missing": (logs) => fs.rmSync(path.join(logs, "meta.properties")),
  "foreign-directory": (logs) => fs.mkdirSync(path.join(logs, "lost+found")),
  "set-aside-directory": (logs) =>
    fs.cpSync(path.join(logs, "orders-1"), path.join(logs, `orders-7.${"a".repeat(32)}-stray`), { recursive: true }),
  "unclean-shutdown": crash,
};

/** The path of a scratch log directory that has this fault. */
export function withFault(t, kind) {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  FAULTS[kind](logs);
  return logs;
}
