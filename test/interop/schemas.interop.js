import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { isSensitiveSetting } from "#src/codec/schemas/decoders.js";
import { dumpLogControlText, dumpLogRecordText } from "#src/codec/schemas/dump-log/record-text.js";
import { CLUSTER_METADATA_TYPES } from "#src/codec/schemas/tables/cluster-metadata.js";
import { CONSUMER_OFFSETS_TYPES } from "#src/codec/schemas/tables/consumer-offsets.js";
import { CONSUMER_PROTOCOL_TYPES } from "#src/codec/schemas/tables/consumer-protocol.js";
import { KRAFT_CONTROL_TYPES } from "#src/codec/schemas/tables/kraft-control.js";
import { REMOTE_LOG_METADATA_TYPES } from "#src/codec/schemas/tables/remote-log-metadata.js";
import { SHARE_GROUP_STATE_TYPES } from "#src/codec/schemas/tables/share-group-state.js";
import { TRANSACTION_STATE_TYPES } from "#src/codec/schemas/tables/transaction-state.js";
import { holds, jsonFor, layoutOf, versionsOf } from "./support/definitions.js";
import { callJava } from "./support/driver.js";
import { LATEST } from "./support/releases.js";

const SAMPLES = { seed: 6, numRuns: 40 };
const CLIENT_MESSAGES = "common.message";

/** For each decoder: our table, the package of Kafka's generated classes, and its parser in DumpLogSegments. */
const FAMILIES = {
  "consumer-offsets": [CONSUMER_OFFSETS_TYPES, "coordinator.group.generated", "OffsetsMessageParser"],
  "transaction-state": [TRANSACTION_STATE_TYPES, "coordinator.transaction.generated", "TransactionLogMessageParser"],
  "share-group-state": [SHARE_GROUP_STATE_TYPES, "coordinator.share.generated", "ShareGroupStateMessageParser"],
  "cluster-metadata": [CLUSTER_METADATA_TYPES, "common.metadata", "ClusterMetadataLogMessageParser"],
  "remote-log-metadata": [
    REMOTE_LOG_METADATA_TYPES,
    "server.log.remote.metadata.storage.generated",
    "RemoteMetadataLogMessageParser",
  ],
};

/** Definitions of things that are not records of an internal topic, or that src/codec/files reads. */
const NOT_OURS = [
  "AbortedTxn",
  "ControlRecordTypeSchema",
  "DefaultPrincipalData",
  "EndTxnMarker",
  "ProducerSnapshot",
  "QuorumStateData",
  "RequestHeader",
  "ResponseHeader",
];

/** Kafka refuses to build its remote log objects from other values. */
const VALID_REMOTE_FIELDS = {
  startOffset: fc.nat(),
  endOffset: fc.bigInt(2n ** 31n, 2n ** 63n - 1n),
  segmentLeaderEpochs: fc
    .array(fc.record({ leaderEpoch: fc.integer({ min: -1, max: 11 }), offset: fc.nat() }), { minLength: 1 })
    .map((epochs) => JSON.stringify(epochs)),
  remoteLogSegmentState: fc.nat(3),
  remotePartitionDeleteState: fc.nat(2),
};

const call = (method, request) => callJava(LATEST, `Schemas.${method}`, request);
const definitions = new Map((await call("definitions")).map((definition) => [definition.name, definition]));

/** All our messages under Kafka's names, which give a coordinator's key and value one each. */
const ourMessages = new Map(
  [...Object.values(FAMILIES).map(([table]) => table), KRAFT_CONTROL_TYPES, CONSUMER_PROTOCOL_TYPES]
    .flatMap((table) => Object.entries(table))
    .flatMap(([name, type]) => {
      if (type.key === undefined) return [[name, type]];
      const key = { id: type.id, body: type.key, latestVersion: 0, firstFlexibleVersion: Infinity };
      return [
        [`${name}Key`, key],
        [`${name}Value`, type],
      ];
    }),
);

function ourLayoutOf({ type, items, fields }, version) {
  if (items) return { type, items: ourLayoutOf(items, version) };
  if (!fields) return { type };
  const present = Object.entries(fields).filter(
    ([, field]) => version >= (field.firstVersion ?? 0) && version <= (field.lastVersion ?? version),
  );
  const describe = ([name, field]) => ({
    name,
    ...ourLayoutOf(field, version),
    nullable: field.nullable ?? false,
    ...(field.tag !== undefined && {
      tag: field.tag,
      default: field.fields && field.default ? Object.values(field.default).map(String) : String(field.default),
    }),
  });
  return { type, fields: present.map(describe) };
}

/** Random messages written by Kafka's class, as `{ bytes, json }`. Half of the flexible ones carry an unknown tag. */
function written(javaPackage, name, version, envelope, overrides) {
  const definition = definitions.get(name);
  const flexible = holds(definition.flexibleVersions, version);
  const className = `org.apache.kafka.${javaPackage}.${name}`;
  const samples = fc.sample(jsonFor(layoutOf(definition, version), overrides), SAMPLES);
  return Promise.all(
    samples.map((json, index) =>
      call("serialize", { className, version, envelope, json, unknownTag: flexible && index % 2 === 0 }),
    ),
  );
}

const decodeBase64 = (text) => (text === null ? null : Buffer.from(text, "base64"));
const hexToBase64 = (text) => Buffer.from(text.replaceAll(" ", ""), "hex").toString("base64");

/** Returns the text. */
async function assertSameText(decoder, key, value) {
  const [, , parser] = FAMILIES[decoder];
  const expected = await call("parse", { parser, key, value });
  assert.deepEqual(dumpLogRecordText(decoder, 0, decodeBase64(key), decodeBase64(value)), expected);
  return expected;
}

test("the tables have every record that Kafka defines, and no other", () => {
  assert.deepEqual([...ourMessages.keys(), ...NOT_OURS].sort(), [...definitions.keys()].sort());
});

test("each table has Kafka's ids, versions, fields, tags and defaults", () => {
  for (const [name, ours] of ourMessages) {
    const definition = definitions.get(name);
    const versions = [...Array(ours.latestVersion + 1).keys()];
    assert.deepEqual({ name, versions }, { name, versions: versionsOf(definition) });
    // The id of a control record is not part of its definition.
    if (!(name in KRAFT_CONTROL_TYPES)) assert.equal(ours.id, definition.apiKey, name);
    for (const version of versions) {
      assert.deepEqual(
        { name, version, flexible: version >= ours.firstFlexibleVersion, ...ourLayoutOf(ours.body, version) },
        { name, version, flexible: holds(definition.flexibleVersions, version), ...layoutOf(definition, version) },
      );
    }
  }
});

test("every setting that Kafka types as a password counts as sensitive", async () => {
  const names = await call("passwordSettings");
  assert.ok(names.includes("sasl.jaas.config"));
  assert.deepEqual(
    names.filter((name) => !isSensitiveSetting(name)),
    [],
  );
});

for (const [decoder, [table, javaPackage]] of Object.entries(FAMILIES)) {
  test(`${decoder}: random records of every type and version print as in DumpLogSegments`, async () => {
    const overrides = decoder === "remote-log-metadata" ? VALID_REMOTE_FIELDS : {};
    for (const [name, type] of Object.entries(table)) {
      const keys = type.key ? await written(javaPackage, `${name}Key`, 0, "key") : [];
      const [valueName, envelope] = type.key ? [`${name}Value`, "versioned"] : [name, "framed"];
      if (type.key) await assertSameText(decoder, keys[0].bytes, null);
      for (const version of versionsOf(definitions.get(valueName))) {
        const values = await written(javaPackage, valueName, version, envelope, overrides);
        for (const [index, value] of values.entries()) {
          const { payload } = await assertSameText(decoder, keys[index]?.bytes ?? null, value.bytes);
          assert.match(payload, /^(\{|Remote)/);
        }
      }
    }
  });
}

test("the subscriptions and assignments of consumers print as in DumpLogSegments", async () => {
  const [, javaPackage] = FAMILIES["consumer-offsets"];
  const [key] = await written(javaPackage, "GroupMetadataKey", 0, "key");
  for (const version of versionsOf(definitions.get("ConsumerProtocolSubscription"))) {
    const blobsOf = async (name) => {
      const blobs = await written(CLIENT_MESSAGES, name, version, "versioned");
      // Some are cut short, and some have bytes to spare.
      const varied = blobs.map(
        ({ bytes }, index) =>
          [
            decodeBase64(bytes),
            decodeBase64(bytes).subarray(0, -1),
            Buffer.concat([decodeBase64(bytes), Buffer.of(7)]),
          ][index % 3],
      );
      return fc.constantFrom(...varied.map((blob) => `"${blob.toString("base64")}"`));
    };
    const overrides = {
      protocolType: fc.constant('"consumer"'),
      subscription: await blobsOf("ConsumerProtocolSubscription"),
      assignment: await blobsOf("ConsumerProtocolAssignment"),
    };
    let printed = "";
    for (const value of await written(javaPackage, "GroupMetadataValue", 3, "versioned", overrides)) {
      printed += (await assertSameText("consumer-offsets", key.bytes, value.bytes)).payload;
    }
    for (const form of [/"subscription":\{/, /"subscription":"/, /"assignment":\{/, /"assignment":"/])
      assert.match(printed, form);
  }
});

test("random KRaft control records print as in DumpLogSegments", async () => {
  for (const [name, { id }] of Object.entries(KRAFT_CONTROL_TYPES)) {
    const key = Buffer.of(0, 0, 0, id).toString("base64");
    for (const version of versionsOf(definitions.get(name))) {
      for (const { bytes, json } of await written(CLIENT_MESSAGES, name, version, "bare", {
        version: fc.constant(version),
      })) {
        const ours = dumpLogControlText(id, decodeBase64(bytes));
        // DumpLogSegments reads every control record as version 0, so only the message's own class can judge a later one.
        if (version === 0) assert.equal(ours, await call("printControlRecord", { key, value: bytes }));
        else assert.equal(ours.slice(ours.indexOf("{")), json);
      }
    }
  }
});

test("unknown types and versions, bad UTF-8 and special doubles print as in DumpLogSegments", async () => {
  const doubles = [
    "7ff8000000000000",
    "fff0000000000000",
    "8000000000000000",
    "0000000000000001",
    "7fefffffffffffff",
    "43e0000000000000",
  ];
  const records = [
    ["consumer-offsets", "0009 0000", "0000"],
    ["consumer-offsets", "ffff", "0000"],
    ["consumer-offsets", "0002 0000", "0005"],
    ["transaction-state", "0001", "0000"],
    ["transaction-state", "0000 0000", "ffff"],
    ["share-group-state", "0002", "0000"],
    ["cluster-metadata", "", "01 63 00 00"],
    ["cluster-metadata", "", "01 02 01"],
    ["remote-log-metadata", "", "01 63 00 00"],
    ...doubles.map((double) => ["cluster-metadata", "", `01 0e 00 01 01 ${double} 00 00`]),
  ];
  for (const [decoder, key, value] of records) await assertSameText(decoder, hexToBase64(key), hexToBase64(value));

  const edgeByte = fc.constantFrom(
    0x41,
    0x80,
    0x8f,
    0x90,
    0x9f,
    0xa0,
    0xbf,
    0xc0,
    0xc2,
    0xe0,
    0xed,
    0xef,
    0xf0,
    0xf4,
    0xf5,
  );
  for (const name of fc.sample(fc.array(edgeByte), { ...SAMPLES, numRuns: 3000 })) {
    await assertSameText("transaction-state", Buffer.of(0, 0, 0, name.length, ...name).toString("base64"), null);
  }
});
