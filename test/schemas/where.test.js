import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { readRecords } from "#src/index.js";
import { dumpJson, kseg, ksegExits } from "../support/cli.js";
import { marker, scratchDirectory, writePartition } from "../support/logs.js";
import { produced, REGISTRY_LOGS, registryPartition, topicWith } from "../support/registry.js";

const whereFlags = (conditions) => conditions.flatMap((condition) => ["--where", condition]);

async function offsets(partition, conditions, flags = [], status = 0) {
  return (await dumpJson([partition, ...whereFlags([conditions].flat()), ...flags], status)).map(
    ({ offset }) => offset,
  );
}

const inFixture = (topic, conditions, ...flags) =>
  offsets(registryPartition(topic), conditions, ["--schemas", REGISTRY_LOGS, ...flags]);

test("one condition finds a person in Avro, Protobuf, JSON Schema and plain JSON", async () => {
  for (const topic of ["purchases", "profiles", "visits", "reviews", "plain"]) {
    const expected = produced(topic).filter((it) => it.decodedValue?.customer?.email === "ann@example.com");
    assert.deepEqual(
      await inFixture(topic, "value.customer.email=ann@example.com"),
      topic === "plain" ? [0] : expected.map(({ offset }) => offset),
    );
  }
});

const CASES = [
  ["purchases", "key.id=3", [3]],
  ["purchases", ["key.id >= 9", "key.id<13", "value.customer.email!=ann@example.com"], [9, 10, 11]],
  ["purchases", ["value.total!=84", "key.id<12"], [9, 11]],
  ["purchases", ["value.coupon=null", "key.id<4"], [0, 2, 3]],
  ["purchases", ["value.tags=rush", "key.id<15"], [8, 11, 14]],
  ["purchases", ["value.tags!=rush", "key.id<15"], [9, 12, 13]],
  ["purchases", ["value.tags[1]~^r", "key.id<12"], [8, 11]],
  ["purchases", "value.paidAt<2024-05-12T14:00:00.012+02:00", [8, 11]],
  ["purchases", ["value.customer.email~(?i)\\.ORG$", "key.id<6"], [1, 5]],
  ["kinds", "value.large=9223372036854775807", [0]],
  ["kinds", "value.large=9223372036854775806", []],
  ["kinds", "value.large>9007199254740990.5", [0, 2]],
  ["kinds", "value.amount>12345678901234567890123456789.123456788", [0, 2]],
  ["kinds", "value.amount>12345678901234567890123456789.123456789", []],
  ["kinds", "value.single=0.1", [0, 2]],
  ["kinds", "value.flag=FALSE", [1, 3]],
  ["kinds", "value.day<1970-01-01", [1, 3]],
  ["kinds", "value.moment=1714564800000", [0, 2]],
  ["kinds", "value.clockMicros>00:00:00.0000005", [0, 1, 2, 3]],
  ["kinds", "value.digest=hex:deadbeef", [0, 1, 2, 3]],
  ["kinds", 'value.text=""', [1, 3]],
  ["kinds", "value.counts.__proto__=1", [0, 2]],
  ["kinds", "value.constructor!=1", []],
  ["kinds", "value.chain.next.n=2", [0, 2]],
  ["visits", "value.seen_at=2024-05-01T12:00:01.000000007Z", [1]],
  ["visits", "value.scrolls.pixels<0", [4]],
  ["visits", 'value.attachment["@type"]~Customer', [4]],
  ["blobs", "key=k", [0]],
  ["plain", "key='k2'", [2]],
  ["profiles", "value=null", [5]],
];

for (const [topic, conditions, expected] of CASES) {
  test(`${topic}: ${conditions}`, async () => assert.deepEqual(await inFixture(topic, conditions), expected));
}

test("with --latest, conditions choose among the current values", async () => {
  assert.deepEqual(await inFixture("profiles", "value.customer.email=ann@example.com", "--latest"), [3]);
});

test("with schemas, --grep also searches the decoded text", async () => {
  assert.deepEqual(await inFixture("purchases", [], "--grep", '"total":"94.50"'), [9]);
});

test("plain JSON keeps every digit, and text that is a number is ordered as one", async (t) => {
  const values = [
    '{"n":9007199254740993}',
    '{"n":9007199254740992}',
    '{"n":0.10000000000000000001}',
    ' {"n":"10"}',
    '{"a.b":1}',
    "[INFO] up",
  ];
  const { partition } = topicWith(t, {}, values);
  assert.deepEqual(await offsets(partition, "value.n=9007199254740993"), [0]);
  assert.deepEqual(await offsets(partition, ["value.n>0.1", "value.n<9"]), [2]);
  assert.deepEqual(await offsets(partition, ["value.n>9", "value.n<11"]), [3]);
  assert.deepEqual(await offsets(partition, 'value["a.b"]=1'), [4]);
});

test("text that is a time is ordered as one", async (t) => {
  const times = ["2024-05-11T23:00:00-05:00", "2024-05-12T01:00:00+02:00", "12/31/2030"];
  const { partition } = topicWith(
    t,
    {},
    times.map((at) => JSON.stringify({ at })),
  );
  assert.deepEqual(await offsets(partition, "value.at<2024-05-12", [], 1), [1]);
  assert.deepEqual(await offsets(partition, 'value.at<"2024-05-12"'), [0, 2]);
});

test("a comparison that does not fit its field selects nothing, and is reported", async () => {
  const flags = [registryPartition("kinds"), "--schemas", REGISTRY_LOGS, "--format", "%o", "--where"];
  for (const condition of [
    "value.day<20240101",
    "value.day<2024-02-30",
    "value.moment>2024",
    "value.moment!=yesterday",
    "value.large!=1,2",
    "value.large<2024-05-12",
    "value.flag!=yes",
    "value.counts!=1",
    "value.chain=1",
  ]) {
    const { stdout, stderr } = await ksegExits(1, ["dump", ...flags, condition]);
    assert.equal(stdout, "", condition);
    assert.match(stderr, /cannot be compared with/);
  }
  assert.deepEqual(
    await inFixture("kinds", ["value.counts!=null", 'value.large!="a"', "value.flag!=null"]),
    [0, 1, 2, 3],
  );
});

test("a record that cannot be searched is reported, unless another filter rules it out", async (t) => {
  const records = [
    { key: "a", value: '{"n":1}' },
    { key: "b", value: '{"n":1' },
    { key: "c", value: Buffer.from([200, 1]) },
  ];
  const { partition } = topicWith(t, {}, records);
  const { stderr } = await ksegExits(1, ["dump", partition, "--where", "value.n=1"]);
  assert.match(
    stderr,
    /offset 1 \(and 1 more record up to offset 2\) could not be searched: the value is not valid JSON/,
  );
  assert.deepEqual(await offsets(partition, ["value.n=1", "key=a"]), [0]);
  const encoded = await ksegExits(1, ["dump", registryPartition("purchases"), "--where", "value.items=1"]);
  assert.match(encoded.stderr, /looks encoded/);
  await assert.rejects(
    async () => {
      for await (const _ of readRecords(partition, { where: ["value.n=1"] }));
    },
    { code: "undecodable" },
  );
});

test("JSON that was sent to an Avro topic is still searched", async () => {
  assert.deepEqual(
    await offsets(registryPartition("poisoned"), "value.sensor=cellar", ["--schemas", REGISTRY_LOGS], 1),
    [0, 1, 3, 5],
  );
});

test("transaction markers are not taken for unreadable records", async (t) => {
  const data = { records: [{ value: '{"n":1}' }], producerId: 1n, producerEpoch: 0, isTransactional: true };
  const partition = writePartition(path.join(scratchDirectory(t), "t-0"), [[data, marker("COMMIT", 1n)]]);
  assert.deepEqual(await offsets(partition, "value.n=1", ["--control"]), [0]);
});

test("a field that no record has draws a remark", async () => {
  const stderrOf = async (condition) =>
    (await kseg(["dump", registryPartition("purchases"), "--schemas", REGISTRY_LOGS, "--where", condition])).stderr;
  assert.match(await stderrOf("value.customer.mail=x"), /has the field value\.customer\.mail;/);
  assert.equal(await stderrOf("value.customer.email=x"), "");
});

test("a condition that makes no sense is refused, whatever the data", async (t) => {
  const empty = writePartition(path.join(scratchDirectory(t), "t-0"), []);
  for (const condition of [
    "email=a",
    "value.a",
    "value.a=",
    "value..a=1",
    "value.a=~x",
    "value.a<>1",
    "value.a~(",
    "value.a~(?=x)",
    "values.a=1",
  ])
    assert.match(
      (await ksegExits(2, ["dump", registryPartition("plain"), empty, "--where", condition])).stderr,
      /^kseg: the condition [^\n]*\n$/,
    );
});

test("a pattern that would backtrack for ever ends", async (t) => {
  const { partition } = topicWith(t, {}, [JSON.stringify({ a: `${"a".repeat(5000)}!` })]);
  assert.deepEqual(await offsets(partition, "value.a~^(a+)+$"), []);
});
