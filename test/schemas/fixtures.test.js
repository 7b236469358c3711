// What Confluent's serializers wrote, held against what they were given.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { keyHistory, lookup, readRecords } from "#src/index.js";
import { toJson } from "#src/text.js";
import { kseg, ksegExits, ksegJson } from "../support/cli.js";
import { filesOf, recordsOf, scratchDirectory, writePartition } from "../support/logs.js";
import {
  parseExactly,
  produced,
  REGISTRY_LOGS,
  registryPartition,
  SCHEMAS_BY_ID,
  schemaSource,
} from "../support/registry.js";

const FRAMED = ["purchases", "profiles", "kinds", "blobs", "visits", "tickets", "reviews", "plain"];
const WITH_REGISTRY = ["--schemas", REGISTRY_LOGS];

const decodedOf = ({ offset, decodedKey, decodedValue }) => ({ offset, decodedKey, decodedValue });
const linesOf = (text) => text.trimEnd().split("\n").map(parseExactly);
const dumped = async (topic, flags, status = 0) =>
  linesOf((await ksegExits(status, ["dump", registryPartition(topic), "--json", ...flags])).stdout);

for (const topic of [...FRAMED, "in-headers"]) {
  test(`${topic}: dump and readRecords give what was produced, and leave key and value as they are`, async () => {
    const lines = await dumped(topic, WITH_REGISTRY);
    assert.deepEqual(lines.map(decodedOf), produced(topic).map(decodedOf));
    const rawOf = ({ key, value, headers }) => ({ key, value, headers });
    assert.deepEqual(lines.map(rawOf), (await dumped(topic, ["--records"])).map(rawOf));

    const records = [];
    for await (const record of readRecords(registryPartition(topic), { schemas: registryPartition("_schemas") }))
      records.push(parseExactly(toJson(decodedOf(record))));
    assert.deepEqual(records.map(decodedOf), produced(topic).map(decodedOf));
  });
}

test("a folder of files named by id serves as the registry's topic does", async () => {
  for (const topic of FRAMED)
    assert.deepEqual(
      (await dumped(topic, ["--schemas", SCHEMAS_BY_ID])).map(decodedOf),
      produced(topic).map(decodedOf),
    );
});

test("one file serves a topic with no registry, and one whose records have ids", async () => {
  const cases = [
    ["bare-avro", "--value-schema", schemaSource("reading.avsc")],
    ["bare-protobuf", "--value-schema", schemaSource("visits.proto")],
    ["bare-protobuf", "--value-schema", `${schemaSource("visits.proto")}#shop.web.Visit`],
    ["profiles", "--value-schema", schemaSource("profile.avsc")],
    ["reviews", "--value-schema", schemaSource("review.json")],
    ["purchases", "--key-schema", schemaSource("purchase-key.avsc"), ...WITH_REGISTRY],
  ];
  for (const [topic, ...flags] of cases)
    assert.deepEqual((await dumped(topic, flags)).map(decodedOf), produced(topic).map(decodedOf));
});

test("a record that does not decode is shown raw with the reason, the rest follow, and the exit is 1", async () => {
  const reasons = { "no id": /unknown magic byte/, "cut short": /ends before/, "unknown id": /id 999/ };
  const lines = await dumped("poisoned", WITH_REGISTRY, 1);
  assert.deepEqual(lines.map(decodedOf), produced("poisoned").map(decodedOf));
  for (const { offset, fault } of produced("poisoned"))
    assert.match(lines[offset].valueProblem ?? "", reasons[fault] ?? /^$/);
  assert.equal(lines[1].value, '{"sensor":"cellar"}');
  await ksegExits(1, ["lookup", registryPartition("poisoned"), "--offset", 2, ...WITH_REGISTRY]);
  await ksegExits(0, ["dump", registryPartition("poisoned"), "--records"]);
});

test("verify lists each run of such records with the offset to skip to, also when it has a state", async (t) => {
  const state = ["--state", path.join(scratchDirectory(t), "state")];
  await ksegExits(0, ["verify", REGISTRY_LOGS, "--deep", ...state]);
  const { findings } = await ksegJson(["verify", REGISTRY_LOGS, "--deep", ...state, ...WITH_REGISTRY], 1);
  assert.deepEqual(
    findings.map((it) => [it.code, path.basename(it.directory), it.offset, it.lastOffset, it.nextOffset]),
    [
      ["undecodable-record", "poisoned-0", 1, 2, 3],
      ["undecodable-record", "poisoned-0", 4, 4, 5],
    ],
  );
});

test("lookup decodes, by offset and by key", async () => {
  const { stdout } = await ksegExits(0, [
    "lookup",
    registryPartition("kinds"),
    "--offset",
    1,
    "--json",
    ...WITH_REGISTRY,
  ]);
  assert.deepEqual(decodedOf(parseExactly(stdout).record), decodedOf(produced("kinds")[1]));
  const { record } = await lookup(registryPartition("kinds"), { offset: 0, schemas: REGISTRY_LOGS });
  assert.equal(record.decodedValue.large, 2n ** 63n - 1n);
  const { partitions } = await keyHistory(registryPartition("profiles"), "home", { schemas: REGISTRY_LOGS });
  assert.deepEqual(partitions[0].current.decodedValue, produced("profiles")[3].decodedValue);
});

test("diff names the fields in which two replicas differ", async (t) => {
  const records = recordsOf(registryPartition("profiles")).map(({ key, value }) => ({ key, value }));
  const root = scratchDirectory(t);
  const a = writePartition(path.join(root, "a", "profiles-0"), [[{ records }]]);
  const b = writePartition(path.join(root, "b", "profiles-0"), [
    [{ records: records.with(1, { ...records[1], value: records[3].value }) }],
  ]);
  const result = await ksegJson(["diff", a, b, ...WITH_REGISTRY], 1);
  assert.deepEqual(result.divergence.changes, [{ path: "value.city", a: '"Lima"', b: '"Rome"' }]);
  assert.deepEqual(result.b.record.decodedValue, produced("profiles")[3].decodedValue);
  assert.match((await kseg(["diff", a, b, ...WITH_REGISTRY])).stdout, /value\.city: "Lima" in A, "Rome" in B/);
});

test("without schemas, one remark says that records look encoded, if the registry's topic is there", async (t) => {
  const { stderr } = await ksegExits(0, ["dump", REGISTRY_LOGS, "--grep", "no such text"]);
  assert.equal(stderr.match(/look encoded.*--schemas \S*_schemas-0/g).length, 1);
  const alone = path.join(scratchDirectory(t), "purchases-0");
  fs.cpSync(registryPartition("purchases"), alone, { recursive: true });
  for (const partition of [alone, registryPartition("plain")])
    assert.equal((await ksegExits(0, ["dump", partition, "--records"])).stderr, "");
});

test("worker threads print and report what one thread does", async (t) => {
  const records = ["purchases", "visits", "poisoned", "kinds"].flatMap((topic) => recordsOf(registryPartition(topic)));
  const batches = Array.from({ length: 400 }, (_, n) => ({ records: [{ value: records[n % records.length].value }] }));
  const partition = writePartition(path.join(scratchDirectory(t), "mixed-0"), [batches]);
  for (const flags of [[], ["--where", "value.customer.id>5"]]) {
    const run = (division) => kseg(["dump", partition, "--json", ...WITH_REGISTRY, ...flags], { division });
    assert.deepEqual(await run({ threads: 3, strideBytes: 2048 }), await run({ threads: 1 }));
  }
});

test("a format's library is loaded only when a record needs it", () => {
  const loadedBy = (topic, ...flags) => {
    const report = `data:text/javascript,import{createRequire as c}from"node:module";
      process.on("exit",()=>console.log(Object.keys(c(process.execPath).cache).join()))`;
    const program = fileURLToPath(new URL("../../bin/kseg.js", import.meta.url));
    const args = ["--import", report, program, "dump", filesOf(registryPartition(topic))[0]];
    const output = execFileSync(process.execPath, [...args, "-q", ...flags], { encoding: "utf8" });
    return ["avsc", "protobufjs", "re2js"].filter((name) => output.includes(`node_modules${path.sep}${name}`));
  };
  assert.deepEqual(loadedBy("purchases", "--records"), []);
  assert.deepEqual(loadedBy("purchases", ...WITH_REGISTRY, "--where", "key.id=1"), ["avsc"]);
});
