// `kseg dump-log` against Kafka's own DumpLogSegments, byte for byte.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { encodeBatch } from "#src/index.js";
import { kseg } from "../support/cli.js";
import { copyFixture, FIXTURES } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, marker, scratchDirectory, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { dumpLogSegments } from "./support/releases.js";

const API = "org.apache.kafka.tools.api";

/** Gives both standard errors. */
async function assertSameOutput(files, flags = []) {
  assert.ok(files.length > 0);
  const args = ["--files", files.join(","), ...flags];
  const theirs = dumpLogSegments(args, { encoding: "latin1" });
  const ours = await kseg(["dump-log", ...args]);
  assert.equal(theirs.status, 0, theirs.stderr);
  const ourLines = ours.stdoutBytes.toString("latin1").split("\n");
  const theirLines = theirs.stdout.split("\n");
  for (const [i, line] of theirLines.entries()) {
    assert.equal(ourLines[i], line, `${flags.join(" ")}, line ${i + 1}\nkseg:  ${ourLines[i]}\nKafka: ${line}`);
  }
  assert.equal(ourLines.length, theirLines.length);
  assert.equal(ours.status, 0, ours.stderr);
  return { ours: ours.stderr, theirs: theirs.stderr };
}

function fixtureFiles(t, pattern) {
  return FIXTURES.flatMap((fixture) => {
    const logs = copyFixture(t, fixture);
    const names = fs.readdirSync(logs, { recursive: true }).filter((name) => pattern.test(name));
    return names.sort().map((name) => path.join(logs, name));
  });
}

async function assertSameAndQuiet(files, flags) {
  assert.equal((await assertSameOutput(files, flags)).ours, "");
}

test("logs and KRaft snapshots of every format and codec, under every flag", async (t) => {
  const files = fixtureFiles(t, /\.(log|checkpoint)$/);
  for (const flags of [
    [],
    ["--deep-iteration"],
    ["--print-data-log"],
    ["--print-data-log", "--skip-record-metadata"],
    ["-deep-iteration", "stray-word", "-skip-record-metadata"],
    ["--max-bytes=700", "--key-decoder-class", "--value-decoder-class", `${API}.StringDecoder`],
  ]) {
    await assertSameAndQuiet(files, flags);
  }
});

test("internal topics under their decoders", async (t) => {
  const files = fixtureFiles(t, /\.(log|checkpoint)$/);
  const matching = (pattern) => files.filter((file) => pattern.test(file));
  const offsets = matching(/__consumer_offsets/);
  const metadata = matching(/__cluster_metadata|bootstrap/);
  await assertSameAndQuiet(offsets, ["--offsets-decoder"]);
  await assertSameAndQuiet(offsets, ["--cluster-metadata-decoder", "--offsets-decoder", "--skip-record-metadata"]);
  await assertSameAndQuiet(matching(/__transaction_state/), ["--transaction-log-decoder"]);
  await assertSameAndQuiet(metadata, ["--cluster-metadata-decoder"]);
  await assertSameAndQuiet(metadata, ["--cluster-metadata-decoder", "--skip-record-metadata"]);
});

test("the share and remote log decoders", async (t) => {
  const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
  const topicId = "0123456789abcdef0123456789abcdef";
  const logOf = (records) => filesOf(writePartition(path.join(scratchDirectory(t), "t-0"), [[{ records }]]));
  const shareKey = hex(`0001 0001 67 ${topicId} 00000003`);
  await assertSameAndQuiet(logOf([{ key: shareKey }, { key: hex("0063") }]), ["--share-group-state-decoder"]);
  const partitionDeletion = hex(`01 02 00 02 74 ${topicId} 00000003 00 00000001 0000018bcfe56800 00 00`);
  await assertSameAndQuiet(logOf([{ value: partitionDeletion }]), ["--remote-log-metadata-decoder"]);
});

test("indexes and producer snapshots, with no false alarm", async (t) => {
  const files = fixtureFiles(t, /\.(index|timeindex|txnindex|snapshot)$/);
  const isPadded = (file) => /\.(time)?index$/.test(file) && /\0{12}$/.test(fs.readFileSync(file).subarray(-12));
  const trimmed = files.filter((file) => !isPadded(file));
  const withEntries = files.filter((file) => !isPadded(file) || fs.readFileSync(file).subarray(0, 8).some(Boolean));
  assert.ok(withEntries.length > trimmed.length);
  await assertSameAndQuiet(withEntries);
  await assertSameAndQuiet(withEntries, ["--verify-index-only", "--max-message-size", "9000000"]);
  const paddedOffsetIndexes = files.filter((file) => isPadded(file) && file.endsWith(".index"));
  await assertSameAndQuiet([...trimmed, ...paddedOffsetIndexes], ["--index-sanity-check", "--verify-index-only"]);
});

test("random bytes, extreme numbers, unknown control records and the number decoders", async (t) => {
  const random = seededRandom(6);
  const pieces = [
    "a",
    "\n",
    "\x1b[2J",
    "é",
    "€",
    "😀",
    "\ufeff",
    [0xff],
    [0xed, 0xa0, 0x80],
    [0xe2, 0x82],
    [0x80],
    [0xf0],
  ];
  const bytes = (count) => Buffer.concat(Array.from({ length: count }, () => Buffer.from(random.pick(pieces))));
  const records = Array.from({ length: 300 }, (_, i) => ({
    timestamp: [-1n, 0n, 2n ** 62n, 999_999_999_999_999n, 100_000_000n][i % 5],
    key: bytes(8 + (i % 3)),
    value: i === 0 ? bytes(100_000) : i === 1 ? "é".repeat(500) : bytes(random.between(8, 400)),
    headers: [{ key: "", value: null }, ...(i % 2 ? [{ key: "é,\n", value: "v" }] : [])],
  }));
  const batches = [
    { records, producerId: 2n ** 63n - 1n, producerEpoch: 32767, baseSequence: 2 ** 31 - 5, deleteHorizon: 2n ** 60n },
    marker("COMMIT", 7n),
    { isControl: true, records: [{ key: Buffer.from([0, 0, 0, 9]), value: "x" }] },
  ];
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [batches], { startOffset: 2 ** 52 });
  const files = filesOf(directory).map((file) => file.replace("/t-0/", "/t-0//"));
  await assertSameAndQuiet(files, ["--print-data-log"]);
  await assertSameAndQuiet(files, [
    `--key-decoder-class=${API}.IntegerDecoder`,
    `-value-decoder-class=${API}.LongDecoder`,
  ]);
});

test("damage that Kafka survives is reported in the same words", async (t) => {
  const batch = (i) => ({ records: [{ key: "k", value: "v".repeat(99), timestamp: BigInt(1000 + i) }] });
  const segment = () => Array.from({ length: 5 }, (_, i) => batch(i));
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [segment(), segment(), segment()]);
  const [first, second, third] = filesOf(directory);
  const [index] = filesOf(directory, ".index").slice(1);
  const [timeIndex] = filesOf(directory, ".timeindex");
  flipBit(third, 100);
  fs.appendFileSync(first, encodeBatch({ baseOffset: 2, ...batch(9) }));
  fs.truncateSync(third, fs.statSync(third).size - 9);
  editFile(index, (bytes) => bytes.writeInt32BE(bytes.readInt32BE(4) + 170, 4) && bytes.subarray(0, 8));
  editFile(timeIndex, (bytes) => bytes.writeBigInt64BE(1005n, bytes.length - 12));
  await assertSameOutput([second, third], ["--print-data-log"]);
  const { ours, theirs } = await assertSameOutput(
    [first, index, timeIndex, directory, "x.log.swap"],
    ["--deep-iteration"],
  );
  assert.match(theirs, /Mismatches in.*timestamp mismatch.*Non-consecutive/s);
  assert.equal(ours, theirs);
});
