import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { decodeBatches } from "kseg";
import { encodeMessage, framedEncoder } from "#src/codec/schemas/encoder.js";
import { CLUSTER_METADATA_TYPES, decodeClusterMetadataRecord } from "#src/codec/schemas/tables/cluster-metadata.js";
import { decodeKRaftControlRecord, KRAFT_CONTROL_TYPES } from "#src/codec/schemas/tables/kraft-control.js";
import { decodeTransactionStateRecord, TRANSACTION_STATE_TYPES } from "#src/codec/schemas/tables/transaction-state.js";
import { fixturePath } from "../support/fixtures.js";
import { filesOf, recordsOf } from "../support/logs.js";
import * as samples from "./schema-samples.js";

const encode = framedEncoder(CLUSTER_METADATA_TYPES);

function requireSameBytes(bytes) {
  const { type, value, version } = decodeClusterMetadataRecord(bytes);
  assert.deepEqual(encode(type, value, version), Buffer.from(bytes), type);
  return type;
}

for (const fixture of ["kafka-3.9.1", "kafka-4.4.0"]) {
  test(`${fixture}: every record of the metadata log and its snapshots is written as Kafka wrote it`, () => {
    const directory = fixturePath(fixture, "logs", "__cluster_metadata-0");
    const files = [...filesOf(directory), ...filesOf(directory, ".checkpoint")];
    const types = new Set();
    for (const { isControl, records } of files.flatMap((file) => decodeBatches(fs.readFileSync(file)))) {
      for (const { key, value: bytes } of records) {
        if (!isControl) types.add(requireSameBytes(bytes));
        else {
          const { type, value, version } = decodeKRaftControlRecord(key[3], bytes);
          assert.deepEqual(encodeMessage(KRAFT_CONTROL_TYPES[type], version, value), Buffer.from(bytes), type);
          types.add(type);
        }
      }
    }
    assert.ok(types.size > 10 && types.has("SnapshotHeaderRecord"), [...types].join());
  });

  test(`${fixture}: so is the state of each transaction, in the classic or the flexible encoding`, () => {
    const records = recordsOf(fixturePath(fixture, "logs", "__transaction_state-0"));
    assert.ok(records.length > 0);
    for (const { key, value: bytes } of records) {
      const { type, value, version } = decodeTransactionStateRecord(key, bytes);
      assert.deepEqual(encodeMessage(TRANSACTION_STATE_TYPES[type], version, value), Buffer.from(bytes.subarray(2)));
    }
  });
}

test("bytes, doubles, long strings and tags that the tables lack are written back", () => {
  const long = samples.hex("01 02 00", "c901", samples.ascii("t".repeat(200)), samples.UUID, "00");
  for (const bytes of [
    samples.SCRAM,
    samples.quota("4164000000000000"),
    samples.config("a", "b", "01 07 02 abcd"),
    long,
  ])
    requireSameBytes(bytes);
});
