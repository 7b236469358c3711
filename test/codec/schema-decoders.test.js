import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import {
  decodeControlValue,
  decodeRecord,
  decoderForTopic,
  isSensitiveSetting,
  redact,
} from "#src/codec/schemas/decoders.js";
import { ascii, compact, config, GROUP_KEY, groupValue, hex, OFFSET_KEY, SCRAM, TOPIC } from "./schema-samples.js";

const metadata = (value) => decodeRecord("cluster-metadata", null, value);

test("only Kafka's internal topics have a decoder", () => {
  assert.equal(decoderForTopic("__consumer_offsets"), "consumer-offsets");
  assert.equal(decoderForTopic("__remote_log_metadata"), "remote-log-metadata");
  for (const topic of ["orders", "consumer_offsets", "__consumer-offsets"])
    assert.equal(decoderForTopic(topic), undefined);
});

test("a consumer's blobs are expanded where they parse, and other protocols' never", () => {
  const memberOf = (protocol) => decodeRecord("consumer-offsets", GROUP_KEY, groupValue(protocol)).value.members[0];
  assert.deepEqual(memberOf("consumer").subscription, { topics: ["t"], userData: null });
  assert.deepEqual(memberOf("consumer").assignment, Uint8Array.of(0, 0, 0xff));
  assert.equal(memberOf("connect").subscription.length, 13);
});

test("what cannot be decoded comes back as bytes, with the reason", () => {
  const value = hex("0063 00");
  assert.deepEqual(decodeRecord("consumer-offsets", hex("0063"), value), {
    type: null,
    typeId: 99,
    version: null,
    key: hex("0063"),
    value,
    problem: "unknown record type 99",
  });
  assert.deepEqual(decodeRecord("consumer-offsets", OFFSET_KEY, value), {
    type: "OffsetCommit",
    typeId: 1,
    version: 99,
    key: { group: "g", topic: "to", partition: 7 },
    value,
    problem: "unknown version 99 of OffsetCommit",
  });
  assert.deepEqual(decodeRecord("transaction-state", null, value), {
    type: null,
    typeId: null,
    version: null,
    key: null,
    value,
    problem: "the record has no key",
  });
  assert.equal(decodeControlValue(4, value).problem, "unknown version 99 of SnapshotFooterRecord");
});

test("sensitive settings are known by their wording", () => {
  for (const name of [
    "ssl.key.password",
    "listener.name.a.plain.sasl.jaas.config",
    "ssl.keystore.key",
    "rsm.config.s3.SECRET.id",
  ])
    assert.ok(isSensitiveSetting(name), name);
  for (const name of ["retention.ms", "ssl.keystore.location", "delegation.token.max.lifetime.ms"])
    assert.ok(!isSensitiveSetting(name), name);
});

test("redaction hides the secret fields and keeps the rest", () => {
  const password = metadata(config("ssl.key.password", "hunter2"));
  assert.deepEqual(password.secrets, ["value"]);
  assert.deepEqual(redact(password).value, {
    resourceType: 4,
    resourceName: "1",
    name: "ssl.key.password",
    value: "(hidden)",
  });
  assert.equal(password.value.value, "hunter2");
  assert.deepEqual(redact(metadata(SCRAM)).value, {
    name: "ann",
    mechanism: 1,
    salt: "(hidden)",
    storedKey: "(hidden)",
    serverKey: "(hidden)",
    iterations: 4096,
  });
  assert.deepEqual(redact(metadata(hex("01 1a 00", compact("id"), "00"))).value, { tokenId: "(hidden)" });
});

test("records without a secret are not marked", () => {
  for (const value of [TOPIC, config("retention.ms", "1"), config("ssl.key.password", null), hex("01 63 00"), null]) {
    const decoded = metadata(value);
    assert.equal(decoded.secrets, undefined);
    assert.equal(redact(decoded), decoded);
  }
});

test("a secret stays hidden in a damaged record, a newer version and an unknown tag", () => {
  const healthy = config("ssl.key.password", "hunter2");
  const newer = Buffer.concat([hex("01 04 01"), healthy.subarray(3)]);
  for (const value of [healthy.subarray(0, -1), healthy.subarray(1), newer]) {
    const redacted = redact(metadata(value));
    assert.notEqual(redacted.secrets, undefined);
    assert.equal(redacted.value, null);
    assert.doesNotMatch(inspect(redacted), /hunter2/);
  }
  const withTag = config("ssl.key.password", "hunter2", `01 00 07 ${ascii("hunter1")}`);
  assert.equal(redact(metadata(withTag)).value.unknownTags, "(hidden)");
});
