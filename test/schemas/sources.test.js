// Where schemas come from: the registry's topic, a folder, and single files.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { dumpJson, ksegExits } from "../support/cli.js";
import { fixturePath } from "../support/fixtures.js";
import { filesOf, flipBit, writePartition } from "../support/logs.js";
import { framed, REGISTRY_LOGS, registryPartition, topicWith, zigzag } from "../support/registry.js";

const oneField = (name, type = "int") => ({ type: "record", name: "R", fields: [{ name, type }] });

function entry(subject, id, schema, more) {
  const key = JSON.stringify({ keytype: "SCHEMA", subject, version: 1, magic: 1 });
  return {
    records: [{ key, value: JSON.stringify({ subject, version: 1, id, schema: JSON.stringify(schema), ...more }) }],
  };
}

function withRegistry(t, batches, records) {
  const { root, partition } = topicWith(t, {}, records);
  return { partition, registry: writePartition(path.join(root, "_schemas-0"), [batches]) };
}

const valuesOf = async (partition, flags, status) =>
  (await dumpJson([partition, ...flags], status)).map((line) => line.decodedValue ?? line.valueProblem);

test("ids are looked up in the context that has the topic's subject", async (t) => {
  const batches = [entry(":.east:t-value", 1, oneField("east")), entry("other-value", 1, oneField("plain"))];
  const { partition, registry } = withRegistry(t, batches, [framed(1, [2])]);
  assert.deepEqual(await valuesOf(partition, ["--schemas", registry]), [{ east: 1 }]);
});

test("records that are no schemas are passed over, and a deleted subject no longer makes plain records wrong", async (t) => {
  const junk = {
    records: [
      { key: "{", value: "}" },
      { key: null, value: null },
      { key: '{"keytype":"SCHEMA"}', value: '{"id":"x"}' },
    ],
  };
  const deletion = { records: [{ key: '{"keytype":"DELETE_SUBJECT","subject":"t-value"}', value: '{"version":1}' }] };
  const { partition, registry } = withRegistry(
    t,
    [junk, entry("t-value", 1, oneField("n")), deletion],
    [framed(1, [2]), "plain"],
  );
  assert.deepEqual(await valuesOf(partition, ["--schemas", registry]), [{ n: 1 }, undefined]);
});

test("a damaged schema is not used, and the reason names the damage", async (t) => {
  const { partition, registry } = withRegistry(
    t,
    [entry("a", 1, oneField("a")), entry("b", 2, oneField("b"))],
    [framed(1, [2]), framed(2, [2])],
  );
  const [file] = filesOf(registry);
  flipBit(file, fs.readFileSync(file).indexOf('\\"a\\"') + 2);
  const [first, second] = await valuesOf(partition, ["--schemas", registry], 1);
  assert.match(first, /id 1, which is not among the schemas \(_schemas-0 is damaged/);
  assert.deepEqual(second, { b: 1 });
});

test("keys and values that are longs, and Kafka's own topics, are not taken for encoded records", async (t) => {
  const key = Buffer.from([0, 0, 0, 0, 3, 200, 1, 7]);
  const [line] = await dumpJson([topicWith(t, {}, [{ key, value: key }]).partition, "--schemas", REGISTRY_LOGS]);
  assert.equal(line.keyProblem ?? line.decodedKey ?? line.valueProblem ?? line.decodedValue, undefined);
  const offsets = fixturePath("kafka-4.4.0", "logs", "__consumer_offsets-0");
  await ksegExits(0, ["verify", offsets, "--schemas", REGISTRY_LOGS]);
  assert.deepEqual(await dumpJson([offsets, "--schemas", REGISTRY_LOGS, "--where", "value.a=1"]), []);
});

test("files as Windows saves them give the same values", async (t) => {
  const avro = JSON.stringify(oneField("größe"), null, 2).replaceAll("\n", "\r\n");
  const files = {
    "1.AVSC": `\ufeff${avro}`,
    "002-orders.avsc": Buffer.from(`\ufeff${avro}`, "utf16le"),
    "3.json": avro,
    "4.proto": '\ufeffsyntax = "proto3";\r// a comment\rmessage M { int32 n = 1; }\r',
    "._1.avsc": "junk",
  };
  const { partition, schemas } = topicWith(t, files, [
    framed(1, [2]),
    framed(2, [2]),
    framed(3, [2]),
    framed(4, [0, 8, 1]),
  ]);
  assert.deepEqual(await valuesOf(partition, ["--schemas", schemas]), [
    { größe: 1 },
    { größe: 1 },
    { größe: 1 },
    { n: 1 },
  ]);
});

test("a file may have comments, or be a registry's saved answer", async (t) => {
  const files = {
    "1.avsc": `// first\n${JSON.stringify(oneField("a//b"))} /* "last" */`,
    "2.json": { subject: "t-value", version: 1, id: 2, schema: JSON.stringify(oneField("n")) },
    "3.json": { schemaType: "PROTOBUF", schema: "message M { optional int32 n = 1; }" },
  };
  const { partition, schemas } = topicWith(t, files, [framed(1, [2]), framed(2, [2]), framed(3, [0, 8, 1])]);
  assert.deepEqual(await valuesOf(partition, ["--schemas", schemas]), [{ "a//b": 1 }, { n: 1 }, { n: 1 }]);
});

test("a type that two files define differently is not guessed", async (t) => {
  const files = { "1.avsc": { type: "array", items: "R" }, "2.avsc": oneField("a"), "3.avsc": oneField("b") };
  const { partition, schemas } = topicWith(t, files, [framed(1, [0])]);
  assert.match((await valuesOf(partition, ["--schemas", schemas], 1))[0], /"2.avsc" and "3.avsc" both define "R"/);
});

test("types and options that the fixture lacks", async (t) => {
  const logical = (logicalType, type, more) => ({ type, logicalType, ...more });
  const files = {
    "1.avsc": logical("timestamp-nanos", "long"),
    "2.avsc": logical("uuid", "fixed", { name: "U", size: 16 }),
    "3.avsc": logical("duration", "fixed", { name: "D", size: 12 }),
    "4.avsc": logical("big-decimal", "bytes"),
    "5.avsc": logical("timestamp-millis", "long"),
    "6.avsc": logical("date", "string"),
    "7.proto": `syntax = "proto3"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
      message M { confluent.type.Decimal d = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
        repeated E e = 2; message E { option map_entry = true; string key = 1; int32 value = 2; } }`,
    "8.proto": `syntax = "proto3"; import "google/protobuf/descriptor.proto"; import "validate/validate.proto";
      extend google.protobuf.FieldOptions { bool pii = 50000; }
      message M { reserved 2; string s = 1 [(pii) = true, (validate.rules).string.min_len = 1]; }
      service S { rpc Get (M) returns (stream M); }`,
    "9.proto": 'edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }',
    "10.proto": 'syntax = "proto3"; package google.protobuf; message StringValue {}',
  };
  const cases = [
    [framed(1, zigzag(-1)), "1969-12-31T23:59:59.999999999Z"],
    [framed(2, Buffer.alloc(16, 0xab)), "abababab-abab-abab-abab-abababababab"],
    [framed(3, [1, 0, 0, 0, 2, 0, 0, 0, 0xdc, 5, 0, 0]), "P1M2DT1.5S"],
    [framed(4, [6, 2, 0xfb, 4]), "-0.05"],
    [framed(5, zigzag(2n ** 63n - 1n)), "9223372036854775807"],
    [framed(6, [2], "x"), "x"],
    [framed(7, [0, 10, 6, 10, 2, 4, 210, 24, 2, 18, 5, 10, 1, 97, 16, 3]), { d: "12.34", e: { a: 3 } }],
    [framed(8, [0, 10, 1], "x"), { s: "x" }],
    [framed(9, [0]), { a: null, b: 0 }],
    [framed(10, [0]), undefined],
  ];
  const { partition, schemas } = topicWith(
    t,
    files,
    cases.map(([payload]) => payload),
  );
  assert.deepEqual(
    await valuesOf(partition, ["--schemas", schemas]),
    cases.map(([, value]) => value),
  );
});

test("a source or a file that cannot serve is refused before anything is shown", async (t) => {
  const files = {
    "1.avsc": '"int"',
    "01.avsc": '"long"',
    "x/bad.avsc": "{",
    "x/m.proto": "message M {}",
    "x/a.txt": '"int"',
  };
  const { partition, schemas } = topicWith(t, files, ["v"]);
  const inside = (name) => path.join(schemas, name);
  const cases = [
    ["--schemas", inside("none"), /no such file/],
    ["--schemas", schemas, /has the id 1 too/],
    ["--schemas", inside("x"), /neither a registry's topic nor schema files/],
    ["--schemas", registryPartition("plain"), /no record here holds a schema/],
    ["--schemas", fixturePath("kafka-4.4.0", "logs"), /has no _schemas partition/],
    ["--value-schema", inside("x/bad.avsc"), /bad\.avsc: this schema cannot be used/],
    ["--value-schema", inside("x/m.proto#N"), /no message "N"/],
    ["--key-schema", inside("x/a.txt"), /\.avsc, \.proto or \.json/],
  ];
  for (const [flag, source, message] of cases) {
    const { stdout, stderr } = await ksegExits(2, ["dump", partition, flag, source]);
    assert.match(stderr, message);
    assert.equal(stdout, "");
  }
});
