import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { decodeControlValue, decodeRecord } from "#src/codec/schemas/decoders.js";
import { dumpLogControlText, dumpLogRecordText } from "#src/codec/schemas/dump-log/record-text.js";
import * as samples from "./schema-samples.js";

const RUNS = { seed: 6, numRuns: 1000 };

const RECORDS = [
  ["consumer-offsets", samples.OFFSET_KEY, samples.OFFSET_VALUE_V3],
  ["consumer-offsets", samples.GROUP_KEY, samples.groupValue("consumer")],
  ["transaction-state", samples.TRANSACTION_KEY, samples.TRANSACTION_VALUE],
  ["share-group-state", samples.SHARE_KEY, samples.SHARE_VALUE],
  ["cluster-metadata", null, samples.partitionChange("02", "00 05 0200000001", "01 04 00000002")],
  ["cluster-metadata", null, samples.quota("4164000000000000")],
  ["remote-log-metadata", null, samples.REMOTE_SEGMENT],
];

// Small bytes are valid types, versions and lengths, so they reach further into a decoder than uniform ones.
const byte = fc.oneof(fc.nat(30), fc.constantFrom(0x7f, 0x80, 0xff), fc.nat(255));
const edit = fc.tuple(fc.nat(), fc.nat(2), fc.array(byte, { maxLength: 2 }));

const damaged = (bytes) =>
  fc.array(edit, { maxLength: 3 }).map((edits) => {
    if (bytes === null) return null;
    const result = [...bytes];
    for (const [position, removed, inserted] of edits) result.splice(position % bytes.length, removed, ...inserted);
    return Uint8Array.from(result);
  });

for (const [decoder, healthyKey, healthyValue] of RECORDS) {
  const { type } = decodeRecord(decoder, healthyKey, healthyValue);

  test(`every cut of ${type} is reported`, () => {
    assert.notEqual(type, null);
    for (let size = 0; size < healthyValue.length; size++) {
      assert.match(
        decodeRecord(decoder, healthyKey, healthyValue.subarray(0, size)).problem,
        /^at byte \d+ of the value/,
      );
    }
  });

  test(`a damaged ${type} is decoded or returned as it came, and dump-log agrees on which`, () => {
    const outcomes = new Set();
    const property = fc.property(damaged(healthyKey), damaged(healthyValue), (key, value) => {
      const decoded = decodeRecord(decoder, key, value);
      const failed = decoded.problem !== undefined;
      const text = dumpLogRecordText(decoder, 0, key, value);
      outcomes.add(failed);
      assert.equal(decoded.value === value, failed);
      assert.equal(/^(Error|Unknown) /.test(text.key ?? text.payload), failed);
      if (!failed && decoder !== "remote-log-metadata") assert.ok("data" in JSON.parse(text.payload));
    });
    fc.assert(property, RUNS);
    assert.equal(outcomes.size, 2);
  });
}

test("a damaged control record is decoded or returned as it came", () => {
  const property = fc.property(fc.integer({ min: 2, max: 6 }), damaged(samples.LEADER_CHANGE), (type, value) => {
    const failed = decodeControlValue(type, value).value === value;
    assert.equal(dumpLogControlText(type, value).includes("Error, skipping."), failed);
  });
  fc.assert(property, RUNS);
});
