import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeClusterMetadataRecord } from "#src/codec/schemas/tables/cluster-metadata.js";
import { decodeConsumerOffsetsRecord } from "#src/codec/schemas/tables/consumer-offsets.js";
import { decodeKRaftControlRecord, isKRaftControlType } from "#src/codec/schemas/tables/kraft-control.js";
import {
  ascii,
  compact,
  hex,
  OFFSET_KEY,
  OFFSET_VALUE_V3,
  OFFSET_VALUE_V4,
  partitionChange,
  SCRAM,
  TOPIC,
  UUID,
  UUID_TEXT,
} from "./schema-samples.js";

const key = { group: "g", topic: "to", partition: 7 };

test("a classic value has the fields of its version, with every digit of an int64", () => {
  assert.deepEqual(decodeConsumerOffsetsRecord(OFFSET_KEY, OFFSET_VALUE_V3), {
    type: "OffsetCommit",
    typeId: 1,
    version: 3,
    key,
    value: { offset: 2n ** 63n - 1n, leaderEpoch: 5, metadata: "m", commitTimestamp: 1700000000000n },
  });
  const version1 = hex("0001", "0000000000000001", "0000", "0000000000000002", "0000000000000003");
  assert.deepEqual(decodeConsumerOffsetsRecord(OFFSET_KEY, version1).value, {
    offset: 1n,
    metadata: "",
    commitTimestamp: 2n,
    expireTimestamp: 3n,
  });
});

test("a flexible value has compact lengths and tags", () => {
  assert.deepEqual(decodeConsumerOffsetsRecord(OFFSET_KEY, OFFSET_VALUE_V4).value, {
    offset: 42n,
    leaderEpoch: -1,
    metadata: "",
    commitTimestamp: 1n,
    topicId: UUID_TEXT,
  });
});

test("a tombstone has its key", () => {
  assert.deepEqual(decodeConsumerOffsetsRecord(OFFSET_KEY, null), {
    type: "OffsetCommit",
    typeId: 1,
    version: null,
    key,
    value: null,
  });
});

test("tagged fields at their default are absent, and unknown ones are kept", () => {
  const tags = ["04", "00 01 00", "01 04 fffffffe", "02 05 0200000009", "08 02 abcd"];
  assert.deepEqual(decodeClusterMetadataRecord(partitionChange(...tags)).value, {
    partitionId: 3,
    topicId: UUID_TEXT,
    replicas: [9],
    unknownTags: [{ tag: 8, data: Uint8Array.of(0xab, 0xcd) }], // tag 8 means something only from version 1
  });
});

test("a null is kept where the default of a tagged field is not null", () => {
  const memberKey = hex("0005", "0000", "0000");
  const valueWith = (tag) =>
    decodeConsumerOffsetsRecord(memberKey, hex("0000 00 00 01 01 01 00 00000001 00", "01", tag)).value;
  assert.equal(valueWith("00 01 00").classicMemberMetadata, null);
  assert.equal(valueWith("00 07 01 00000000 01 00").classicMemberMetadata, undefined);
  assert.deepEqual(valueWith("00 07 01 00000009 01 00").classicMemberMetadata, {
    sessionTimeoutMs: 9,
    supportedProtocols: [],
  });
});

test("unknown types and versions are told apart from damage", () => {
  assert.deepEqual(decodeClusterMetadataRecord(hex("01 c801 00 ff")), { type: "unknown", typeId: 200, version: 0 });
  assert.deepEqual(decodeConsumerOffsetsRecord(OFFSET_KEY, hex("ffff")), {
    type: "unknown",
    typeId: 1,
    typeName: "OffsetCommit",
    version: -1,
    key,
  });
});

test("decoded bytes outlive the buffer that they came from", () => {
  const reused = Buffer.from(SCRAM);
  const { value } = decodeClusterMetadataRecord(reused);
  reused.fill(0);
  assert.deepEqual(value.salt, Uint8Array.of(0xaa));
});

test("a view into a larger array is read within its bounds", () => {
  const padded = Uint8Array.of(9, ...TOPIC, 9);
  assert.deepEqual(decodeClusterMetadataRecord(padded.subarray(1, -1)).value, { name: "orders", topicId: UUID_TEXT });
});

test("a control record is read at the version that it states", () => {
  const value = hex("0001", "00000001", "02 00000001", UUID, "00", "01", "00");
  assert.deepEqual(decodeKRaftControlRecord(2, value).value, {
    version: 1,
    leaderId: 1,
    voters: [{ voterId: 1, voterDirectoryId: UUID_TEXT }],
    grantingVoters: [],
  });
  assert.deepEqual([0, 1, 2, 3, 4, 5, 6, 7].filter(isKRaftControlType), [2, 3, 4, 5, 6]);
});

const DAMAGE = [
  ["no value", null, "the record has no value"],
  ["another frame", hex("00 02 00"), "at byte 1 of the value, the header has frame version 0, not 1"],
  [
    "a cut field",
    hex("01 02 00", compact("t"), "0000"),
    "at byte 5 of the value, topicId needs 16 bytes, but 2 remain",
  ],
  ["a null name", hex("01 02 00", "00"), "at byte 4 of the value, name is null, which it may not be"],
  ["an endless varint", hex("01 02 00", "ffffffffffff"), "at byte 8 of the value, name holds a varint beyond 31 bits"],
  ["a varint of 2^31", hex("01 02 00", "8080808008"), "at byte 8 of the value, name holds a varint beyond 31 bits"],
  [
    "a huge array",
    hex("01 0e 00", "ffffffff07"),
    "at byte 8 of the value, entity has length 2147483646, but 0 bytes remain",
  ],
  [
    "a huge tag count",
    hex("01 14 00", "ffffffff07"),
    "at byte 8 of the value, the list of tags needs 1 bytes, but 0 remain",
  ],
  [
    "a tag too small",
    partitionChange("01", "01 02 00000001"),
    "at byte 26 of the value, leader needs 4 bytes, but 2 remain",
  ],
  [
    "a tag too large",
    partitionChange("01", "01 05 0000000100"),
    "at byte 30 of the value, leader is followed by 1 stray bytes",
  ],
  [
    "bytes left over",
    hex("01 14 00", "00", ascii("xy")),
    "at byte 4 of the value, the list of tags is followed by 2 stray bytes",
  ],
];

for (const [name, value, problem] of DAMAGE) {
  test(`a metadata record with ${name} is malformed`, () => {
    assert.throws(() => decodeClusterMetadataRecord(value), { name: "MalformedError", problem });
  });
}

test("bytes after a coordinator's record are ignored, as a broker ignores them", () => {
  const padded = Buffer.concat([OFFSET_VALUE_V3, hex("00")]);
  assert.equal(decodeConsumerOffsetsRecord(OFFSET_KEY, padded).value.metadata, "m");
});
