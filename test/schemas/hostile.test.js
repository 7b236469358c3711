// Schemas and payloads may come from anyone who can produce to a topic or register a schema.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readRecords } from "#src/index.js";
import { printable, toJson } from "#src/text.js";
import { jsonLines, kseg } from "../support/cli.js";
import { recordsOf } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { framed, REGISTRY_LOGS, registryPartition, SCHEMAS_BY_ID, topicWith, zigzag } from "../support/registry.js";

const record = (name, fields) => ({
  type: "record",
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});
const arrayOf = (items) => ({ type: "array", items });

async function dump(t, files, values) {
  const { partition, schemas } = topicWith(t, files, values);
  const { status, stdout, stderr } = await kseg(["dump", partition, "--json", "--schemas", schemas]);
  assert.ok(status <= 1, stderr);
  assert.equal(printable(`${stdout}${stderr}`.replaceAll("\n", "")), `${stdout}${stderr}`.replaceAll("\n", ""));
  return jsonLines(stdout);
}

const problemOf = async (t, file, schema, ...payload) =>
  (await dump(t, { [file]: schema }, [framed(1, ...payload)]))[0].valueProblem;

/** All the source text that is compiled during `work`. */
async function generatedCode(work) {
  const original = Function;
  const sources = [];
  const note = (args) => {
    sources.push(args.join());
    return original(...args);
  };
  globalThis.Function = new Proxy(original, { apply: (_, __, args) => note(args), construct: (_, args) => note(args) });
  try {
    await work();
  } finally {
    globalThis.Function = original;
  }
  return sources.join("\n");
}

const CODE = "x=0;globalThis.canary=1;//'\"`\u001b[2J";

test("no text of an Avro schema reaches generated code, and odd names are shown as they are", async (t) => {
  const names = [CODE, "canary", "__proto__", "constructor", "toJSON", "größe", "a-b", ""];
  const fields = names.map((name) => ({ name, type: "int", default: CODE }));
  const kinds = [
    { type: "enum", name: "canaryEnum", symbols: [CODE] },
    { type: "fixed", name: `${CODE}F`, size: 1 },
  ];
  const schema = {
    type: "record",
    name: `canary${CODE}`,
    namespace: CODE,
    fields: [...fields, { name: "u", type: kinds }],
  };
  const expected = Object.fromEntries([...names.map((name, n) => [name, n]), ["u", CODE]]);
  const payload = framed(
    1,
    names.flatMap((_, n) => zigzag(n)),
    [0, 0],
  );
  const code = await generatedCode(async () => {
    assert.deepEqual((await dump(t, { "1.avsc": schema }, [payload]))[0].decodedValue, expected);
    const { partition, schemas } = topicWith(t, { "1.avsc": schema }, [payload]);
    for await (const { decodedValue } of readRecords(partition, { schemas })) assert.deepEqual(decodedValue, expected);
  });
  assert.match(code, /this\.Fixed/);
  assert.doesNotMatch(code, /canary|größe/);
});

test("no text of a Protobuf schema reaches generated code", async (t) => {
  const text = `syntax = "proto2"; package canary.p;
    option (canary).__proto__.polluted = 1; option (constructor).prototype.polluted = 1;
    message canaryM { optional string canaryF = 1 [default = "canary", json_name = "canary"]; optional int32 constructor = 2;
      oneof canaryO { canaryE canaryG = 3; canaryM canaryH = 4; } map<string, int32> canaryI = 5; }
    enum canaryE { canaryV = 0; }`;
  const code = await generatedCode(async () => {
    const [{ decodedValue }] = await dump(t, { "1.proto": text }, [framed(1, [0, 16, 7, 24, 0])]);
    assert.deepEqual(decodedValue, { canaryF: null, constructor: 7, canaryG: "canaryV", canaryH: null, canaryI: {} });
  });
  assert.match(code, /\.f3\b/);
  assert.doesNotMatch(code, /canary/);
  assert.equal({}.polluted, undefined);
});

test("nor does the text of a compiled descriptor", async () => {
  const code = await generatedCode(() => kseg(["dump", registryPartition("tickets"), "--schemas", SCHEMAS_BY_ID]));
  assert.match(code, /\.f4\b/);
  assert.doesNotMatch(code, /Ticket|seats|holder|Trip/);
});

const HUGE = zigzag(2n ** 40n);
const LINK = record("Link", { next: ["null", "Link"] });
const NESTED = 'syntax = "proto3"; message M { M m = 1; repeated int32 n = 2; string s = 3; }';

/** Each type holds the one before twice, and all of them take no bytes. */
const doubling = (levels) =>
  Array.from({ length: levels }).reduce((inner, _, n) => record(`R${n}`, { a: inner, b: inner.name }), record("E", {}));

function nestedMessage(levels) {
  let bytes = [];
  for (let n = 0; n < levels; n++) bytes = [10, (bytes.length & 127) | 128, bytes.length >> 7, ...bytes];
  return bytes;
}

const REFUSED = [
  ["a string's false length", "1.avsc", '"string"', [HUGE, "a"], /false length/],
  ["a negative length", "1.avsc", record("R", { b: "bytes" }), [zigzag(-5), "a"], /false length/],
  ["a huge fixed", "1.avsc", { type: "fixed", name: "F", size: 2 ** 31 - 1 }, ["a"], /false length/],
  ["an array's false count", "1.avsc", arrayOf("long"), [zigzag(5000), [2]], /false length/],
  ["a huge count of nulls", "1.avsc", arrayOf("null"), [HUGE, [0]], /more values/],
  ["a huge count in a later block", "1.avsc", arrayOf(record("E", {})), [[2], HUGE, [0]], /more values/],
  ["a huge block with a size", "1.avsc", arrayOf("null"), [zigzag(-(2n ** 62n)), [0, 0]], /more values/],
  [
    "many arrays of many nulls",
    "1.avsc",
    arrayOf(arrayOf("null")),
    [
      zigzag(500),
      Array(500)
        .fill([...zigzag(9000), 0])
        .flat(),
      [0],
    ],
    /more values/,
  ],
  ["a map's false count", "1.avsc", { type: "map", values: "null" }, [HUGE, [0]], /more values/],
  [
    "a long name on many empty items",
    "1.avsc",
    arrayOf(record("R", { ["n".repeat(1e5)]: "null" })),
    [zigzag(4000), [0]],
    /more values/,
  ],
  ["types that double at each level", "1.avsc", doubling(60), [[0]], /more values/],
  ["a record that holds itself", "1.avsc", record("R", { r: "R" }), [[0]], /100 levels/],
  ["a long chain", "1.avsc", LINK, [Array(50_000).fill(2), [0]], /100 levels/],
  ["an endless varint", "1.avsc", '"long"', [Array(400).fill(255), [1]], /64 bits/],
  ["an int that is too large", "1.avsc", '"int"', [zigzag(2 ** 31)], /32 bits/],
  ["a union's unknown branch", "1.avsc", ["null", "int"], [zigzag(2)], /union index/],
  ["an enum's unknown symbol", "1.avsc", { type: "enum", name: "E", symbols: ["A"] }, [zigzag(-1)], /no symbol/],
  [
    "a decimal of a million digits",
    "1.avsc",
    { type: "bytes", logicalType: "decimal", precision: 5 },
    [zigzag(5e5), Buffer.alloc(5e5, 1)],
    /1000 digits/,
  ],
  ["bytes left over", "1.avsc", '"int"', [[2, 2]], /goes on after/],
  [
    "a deep Avro schema",
    "1.avsc",
    `${'{"type":"array","items":'.repeat(20_000)}"int"${"}".repeat(20_000)}`,
    [[0]],
    /cannot be used.*100 levels/,
  ],
  ["an undefined type", "1.avsc", record("R", { a: "toString" }), [[0]], /"toString" is not defined/],
  ["a Protobuf false length", "1.proto", NESTED, [[0, 26, 255, 255, 255, 255, 7]], /does not decode as Protobuf/],
  [
    "a false length of packed numbers",
    "1.proto",
    NESTED,
    [[0, 18, 255, 255, 255, 255, 7]],
    /does not decode as Protobuf/,
  ],
  ["deep messages", "1.proto", NESTED, [[0], nestedMessage(3000)], /depth|levels/],
  ["deep unknown groups", "1.proto", NESTED, [[0], Array(50_000).fill(0x7b)], /depth|nest/],
  ["a huge count of message indexes", "1.proto", NESTED, [zigzag(2 ** 30)], /message indexes/],
  ["an unknown message index", "1.proto", NESTED, [[2, 8]], /no message at index "4"/],
  ["a deep .proto file", "1.proto", `${"message M {".repeat(20_000)}${"}".repeat(20_000)}`, [[0]], /cannot be used/],
  [
    "a missing import",
    "1.proto",
    'import "a/b.proto"; message M { optional B b = 1; }',
    [[0]],
    /import "a\/b.proto" is missing/,
  ],
  ["deep JSON", "1.json", {}, ["[".repeat(1e5), "]".repeat(1e5)], /100 levels/],
  ["a huge exponent", "1.json", {}, ["[1e999999999]"], /1000 digits/],
  ["a value past the limit", "1.json", {}, [Buffer.alloc(17 * 2 ** 20, " ")], /larger than the limit/],
];

for (const [name, file, schema, payload, reason] of REFUSED) {
  test(`refused with a reason: ${name}`, async (t) =>
    assert.match(await problemOf(t, file, schema, ...payload), reason));
}

test("a JSON Schema that refers to itself or to an address is only read", async (t) => {
  const schema = { properties: { a: { $ref: "#" }, b: { $ref: "urn:elsewhere" }, c: { $ref: "#/properties/c" } } };
  assert.equal(await problemOf(t, "1.json", schema, '{"a":{}}'), undefined);
});

test("a long chain of types that is never entered does no harm", async (t) => {
  const chain = Array.from({ length: 5000 }, (_, n) => [
    `f${n}`,
    record(`R${n}`, { r: n === 0 ? "int" : `R${n - 1}` }),
  ]);
  const schema = record("Top", {
    m: { type: "map", values: record("All", Object.fromEntries(chain)) },
    last: ["null", "R4999"],
  });
  assert.equal(await problemOf(t, "1.avsc", schema, [0, 0]), undefined);
});

test("for changed payloads of every format, dump prints what the library decodes, or gives the same reason", async (t) => {
  const random = seededRandom(17);
  const seeds = ["purchases", "kinds", "visits", "tickets", "reviews"].flatMap((topic) =>
    recordsOf(registryPartition(topic)),
  );
  const values = Array.from({ length: 4000 }, () => {
    const bytes = Buffer.from(random.pick(seeds).value);
    for (let n = random.below(3); n > 0; n--)
      bytes[5 + random.below(Math.max(1, bytes.length - 5))] = random.below(256);
    return random.below(10) === 0 ? bytes.subarray(0, random.below(bytes.length)) : bytes;
  });
  const { partition } = topicWith(t, {}, values);
  const lines = (await kseg(["dump", partition, "--json", "--schemas", REGISTRY_LOGS])).stdout.split("\n");
  let decoded = 0;
  for await (const { offset, decodedValue, valueProblem } of readRecords(partition, { schemas: REGISTRY_LOGS })) {
    const ending = toJson({ decodedValue, valueProblem }).slice(1);
    assert.ok(lines[offset].endsWith(ending), `${lines[offset]}\n${ending}`);
    decoded += decodedValue === undefined ? 0 : 1;
  }
  assert.ok(decoded > 1000 && decoded < 3500, `${decoded} decoded`);
});
