import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeJavaUtf8 } from "#src/codec/files/text.js";
import { javaDoubleText, javaJson } from "#src/codec/schemas/dump-log/java-json.js";
import { dumpLogControlText, dumpLogRecordText } from "#src/codec/schemas/dump-log/record-text.js";
import {
  hex,
  LEADER_CHANGE,
  OFFSET_KEY,
  partitionChange,
  quota,
  REMOTE_SEGMENT,
  TRANSACTION_KEY,
  TRANSACTION_VALUE,
  UUID_TEXT,
} from "./schema-samples.js";

const metadataPayload = (value) => dumpLogRecordText("cluster-metadata", 5, null, value).payload;

test("a transaction has its tagged fields in table order and its status by name", () => {
  assert.deepEqual(dumpLogRecordText("transaction-state", 5, TRANSACTION_KEY, TRANSACTION_VALUE), {
    key: '{"type":"0","data":{"transactionalId":"tx"}}',
    payload:
      '{"version":"1","data":{"producerId":1000,"producerEpoch":2,"nextProducerEpoch":7,"transactionTimeoutMs":60000,' +
      '"transactionStatus":"CompleteCommit","transactionPartitions":null,"transactionLastUpdateTimestampMs":2,' +
      '"transactionStartTimestampMs":1,"clientTransactionVersion":2}}',
  });
});

test("tombstones, unknown types, unknown versions and damage", () => {
  const text = (key, value) => dumpLogRecordText("consumer-offsets", 5, key, value);
  assert.equal(text(OFFSET_KEY, null).payload, "<DELETE>");
  assert.deepEqual(text(hex("0009"), null), { key: "Unknown record type 9 at offset 5, skipping." });
  assert.deepEqual(text(OFFSET_KEY, hex("0005")), {
    key: "Error at offset 5, skipping. Found an unknown record version 5 for 1 type",
  });
  assert.deepEqual(text(null, null), { key: "Error at offset 5, skipping. the record has no key" });
  assert.equal(metadataPayload(null), "Error at 5, skipping. the record has no value");
});

test("metadata records leave out unknown tags and print doubles as Java does", () => {
  assert.equal(
    metadataPayload(partitionChange("02", "01 04 00000002", "63 01 ff")),
    `{"type":"PARTITION_CHANGE_RECORD","version":0,"data":{"partitionId":3,"topicId":"${UUID_TEXT}","leader":2}}`,
  );
  assert.match(metadataPayload(quota("4164000000000000")), /"key":"rate","value":1\.048576E7,"remove":false/);
  assert.match(metadataPayload(quota("7ff8000000000000")), /"value":"NaN"/);
});

test("remote log metadata has Java's string form", () => {
  assert.deepEqual(dumpLogRecordText("remote-log-metadata", 5, null, REMOTE_SEGMENT), {
    payload:
      `RemoteLogSegmentMetadata{remoteLogSegmentId=RemoteLogSegmentId{topicIdPartition=${UUID_TEXT}:t-2, id=${UUID_TEXT}}, ` +
      "startOffset=0, endOffset=9, brokerId=1, maxTimestampMs=5, eventTimestampMs=6, segmentLeaderEpochs={2=0, 10=4}, " +
      "segmentSizeInBytes=1024, customMetadata=Optional[CustomMetadata{2 bytes}], state=COPY_SEGMENT_FINISHED, txnIdxEmpty=true}",
  });
});

test("only KRaft's control records have a text here", () => {
  assert.equal(
    dumpLogControlText(2, LEADER_CHANGE),
    ' LeaderChange: {"version":0,"leaderId":1,"voters":[{"voterId":1}],"grantingVoters":[]}',
  );
  assert.equal(dumpLogControlText(4, hex("0000 00")), ' SnapshotFooter {"version":0}');
  assert.equal(dumpLogControlText(4, null), " SnapshotFooter Error, skipping. the record has no value");
  assert.equal(dumpLogControlText(1, hex("0000 00000000")), undefined);
});

test("doubles change notation where Java's do", () => {
  const values = [0, -0, 200, -1.5, 0.001, 0.00099, 9999999, 1e7, 1e21, Number.MIN_VALUE, Number.MAX_VALUE, -Infinity];
  assert.equal(
    values.map(javaDoubleText).join(" "),
    "0.0 -0.0 200.0 -1.5 0.001 9.9E-4 9999999.0 1.0E7 1.0E21 4.9E-324 1.7976931348623157E308 -Infinity",
  );
});

test("strings are escaped with upper-case hex, and bytes are padded base64", () => {
  assert.equal(
    javaJson(['\x1b\n"/é\x7f', "\\u001b", Uint8Array.of(0xff)]),
    '["\\u001B\\n\\"/é\x7f","\\\\u001b","/w=="]',
  );
});

test("an encoded surrogate is one replacement character", () => {
  assert.equal(decodeJavaUtf8(hex("61 eda080 62 eda0 63 ff ed9fbf")), "a\ufffdb\ufffdc\ufffd\ud7ff");
});
