import assert from "node:assert/strict";
import { test } from "node:test";
import { crc32c } from "@node-rs/crc32";
import { fileKindOf, offsetFileName, parseOffsetFileName, parsePartitionName } from "#src/codec/files/names.js";
import { IndexBuilder } from "#src/codec/index/indexes.js";
import * as kseg from "#src/index.js";
import { hex, int } from "../support/bytes.js";

const damaged = (problem) => ({ code: "damaged", problem });

test("indexes are read without their padding or a partial entry", () => {
  const index = hex("00000002 00000100", "00".repeat(19));
  assert.deepEqual(kseg.decodeOffsetIndex(index, 2 ** 40), [{ offset: 2 ** 40 + 2, position: 256 }]);
  const timeindex = hex("7fffffffffffffff 00000000", "00".repeat(24));
  assert.deepEqual(kseg.decodeTimeIndex(timeindex, 5), [{ timestamp: 2n ** 63n - 1n, offset: 5 }]);
  assert.deepEqual(kseg.decodeTimeIndex(Buffer.alloc(24), 5), []);
  assert.deepEqual(kseg.decodeTimeIndex(Buffer.alloc(12), 5), [{ timestamp: 0n, offset: 5 }]);
});

test("an index entry needs strictly more than the interval, and a time entry a strictly later time", () => {
  const builder = new IndexBuilder(10, 100);
  for (const batch of [
    [0, 11, 5],
    [100, 12, 5],
    [101, 14, 4],
    [202, 15, 5],
    [250, 19, 8],
  ])
    builder.add(...batch);
  assert.deepEqual(builder.finish(), {
    index: hex("00000004 00000065", "00000005 000000ca"),
    timeindex: hex("0000000000000005 00000001", "0000000000000008 00000009"),
  });
});

test("a transaction index", () => {
  const entry = { producerId: 2n ** 63n - 1n, firstOffset: 1, lastOffset: 2 ** 32, lastStableOffset: 3 };
  const bytes = hex("0000 7fffffffffffffff 0000000000000001 0000000100000000 0000000000000003");
  assert.deepEqual(kseg.encodeTxnIndex([entry]), bytes);
  assert.deepEqual(kseg.decodeTxnIndex(Buffer.concat([bytes, hex("ffff")])), [entry]);
  assert.throws(() => kseg.decodeTxnIndex(Buffer.from(bytes).fill(1, 1, 2)), damaged(/version 1/));
  assert.throws(() => kseg.decodeTxnIndex(Buffer.from(bytes).fill(1, 10, 11)), damaged(/beyond 2\^53/));
});

test("a producer snapshot", () => {
  const sealed = (body) => Buffer.concat([hex("0001"), int(4, crc32c(body)), body]);
  const bytes = sealed(
    hex("00000001 0000000000000007 0001 00000002 0000000000000003 00000004 0000000000000005 00000006 ffffffffffffffff"),
  );
  const entry = {
    producerId: 7n,
    producerEpoch: 1,
    lastSequence: 2,
    lastOffset: 3,
    offsetDelta: 4,
    timestamp: 5n,
    coordinatorEpoch: 6,
    currentTxnFirstOffset: -1,
  };
  assert.deepEqual(kseg.decodeProducerSnapshot(bytes), [entry]);
  assert.deepEqual(kseg.encodeProducerSnapshot([entry]), bytes);
  for (const [broken, problem] of [
    [hex(), /too few/],
    [bytes.subarray(0, -1), /CRC/],
    [Buffer.from(bytes).fill(2, 1, 2), /version 2/],
    [sealed(hex("7fffffff")), /do not fit/],
  ]) {
    assert.throws(() => kseg.decodeProducerSnapshot(broken), damaged(problem));
  }
});

test("checkpoints are read from any editor, and as strictly as a broker reads them", () => {
  const decode = (text) => kseg.decodeOffsetCheckpoint(Buffer.from(text));
  for (const text of ["0\n1\na.b-c 2 3\n", "\ufeff0\r\n1\r\na.b-c 2 3\r\n", "0\n1\na.b-c  2\t3"]) {
    assert.deepEqual(decode(text), [{ topic: "a.b-c", partition: 2, offset: 3 }]);
  }
  assert.deepEqual(decode(""), []);
  for (const [text, problem] of [
    ["1\n0\n", /line 1/],
    ["0\nmany\n", /line 2/],
    ["0\n2\na 0 1\n", /but 1 follow/],
    ["0\n1\na 0 1\n\n", /line 4/],
    ["0\n1\na 0 9007199254740993\n", /beyond 2\^53/],
  ]) {
    assert.throws(() => decode(text), damaged(problem));
  }
  assert.deepEqual(kseg.decodeLeaderEpochs(Buffer.from("0\n1\n4 17\n")), [{ epoch: 4, startOffset: 17 }]);
});

test("partition.metadata needs a version and a real id", () => {
  const decode = (text) => kseg.decodePartitionMetadata(Buffer.from(text));
  assert.deepEqual(decode("version: 0\r\ntopic_id: AAECAwQFBgcICQoLDPv_vw\r\n"), { topicId: "AAECAwQFBgcICQoLDPv_vw" });
  for (const text of ["", "version: 0\n", "version: 0\ntopic_id: short", `version: 0\ntopic_id: ${"A".repeat(22)}`]) {
    assert.throws(() => decode(text), damaged(/should be/));
  }
});

test("names mean what they mean to a broker", () => {
  assert.deepEqual(parsePartitionName("a-1.b-20"), { topic: "a-1.b", partition: 20, state: "live" });
  assert.deepEqual(parsePartitionName(`a-3.${"0f".repeat(16)}-stray`), { topic: "a", partition: 3, state: "stray" });
  for (const name of ["lost+found", "a-", "-1", "a-2147483648", "a-0.bak"])
    assert.equal(parsePartitionName(name), undefined);
  assert.equal(offsetFileName(2 ** 53 - 1, "log", "swap"), "00009007199254740991.log.swap");
  assert.deepEqual(parseOffsetFileName("00000000000000000042.index.cleaned"), {
    offset: 42,
    part: "index",
    leftover: "cleaned",
  });
  for (const name of ["._00000000000000000042.log", "99999999999999999999.log"])
    assert.equal(parseOffsetFileName(name), undefined);
  const names = [
    "broken.log",
    "1.timeindex.deleted",
    "1-2.checkpoint.part",
    "cleaner-offset-checkpoint.tmp",
    ".DS_Store",
  ];
  assert.deepEqual(names.map(fileKindOf), ["log", "timeindex", "kraft-snapshot", "offset-checkpoint", undefined]);
});
