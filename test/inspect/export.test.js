// test/interop/export.interop.js reads the same kinds of file with DuckDB and pyarrow.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { parquetMetadata, parquetReadObjects } from "hyparquet";
import { exportRecords } from "#src/index.js";
import { columnTypeOf } from "#src/inspect/export/column-types.js";
import { dumpJson, ksegExits, ksegJson } from "../support/cli.js";
import { copyFixture, fixturePath } from "../support/fixtures.js";
import { batchesOf, filesOf, flipBit, recordsOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { writeNestedValues } from "../support/nested-values.js";
import { framed, topicWith } from "../support/registry.js";

const LOGS = fixturePath("kafka-4.4.0", "logs");
const outputOf = (t) => path.join(scratchDirectory(t), "out");
const bufferOf = (file) => new Uint8Array(fs.readFileSync(file)).buffer;
const rowsOf = async (files) =>
  (await Promise.all(files.map((file) => parquetReadObjects({ file: bufferOf(file), utf8: false })))).flat();
const offsetsIn = async ({ partitions }) =>
  (await rowsOf(partitions.flatMap(({ files }) => files))).map(({ offset }) => Number(offset));
const writeRecords = (t, records, name = "t-0") =>
  writePartition(path.join(scratchDirectory(t), name), [
    [{ records: records.map((it) => ({ timestamp: 0n, ...it })) }],
  ]);

for (const [fixture, name] of [
  ["kafka-4.4.0", "orders-0"],
  ["kafka-2.1.1", "upgraded-0"],
  ["kafka-2.1.1", "v0-0"],
]) {
  test(`${name} is written whole, across row groups and files`, async (t) => {
    const directory = fixturePath(fixture, "logs", name);
    const parquetLimits = { groupBytes: 300, groupCells: 1000, fileChunks: 24 };
    const [{ files, records }] = (await exportRecords(directory, { output: outputOf(t), parquetLimits })).partitions;
    assert.deepEqual(
      files.slice(0, 2).map((file) => path.basename(file)),
      [`${name}.parquet`, `${name}.part2.parquet`],
    );
    assert.equal(parquetMetadata(bufferOf(files[0])).row_groups.length, 3);
    const hex = (bytes) => bytes && Buffer.from(bytes).toString("hex");
    const plain = ({ offset, timestamp, key, value, headers }) => [
      ...[Number(offset), Number(timestamp ?? -1), hex(key), hex(value)],
      ...headers.map((header) => [header.key, hex(header.value)]),
    ];
    assert.deepEqual((await rowsOf(files)).map(plain), recordsOf(directory).map(plain));
    assert.equal(records, recordsOf(directory).length);
  });
}

for (const flags of [
  ["--topic", "accounts", "--latest"],
  ["--topic", "payments", "--isolation", "read_committed"],
  ["--topic", "orders", "--tail", 3],
  ["--topic", "orders", "--limit", 270],
  ["--topic", "orders", "--from-offset", 5, "--to-offset", 90, "--grep", "1", "--header", "trace"],
  ["--topic", "accounts", "--key", "key-3"],
]) {
  test(`${flags.join(" ")} takes the records that dump shows`, async (t) => {
    const shown = (await dumpJson([LOGS, "--records", ...flags])).map(({ offset }) => offset);
    assert.ok(shown.length > 0);
    assert.deepEqual(await offsetsIn(await ksegJson(["export", LOGS, ...flags, "--output", outputOf(t)])), shown);
  });
}

test("nested values keep their shape", async (t) => {
  const { partition, valueSchema, values } = writeNestedValues(scratchDirectory(t), 300);
  const parquetLimits = { groupBytes: 9000, groupCells: 1000, fileChunks: 1000 };
  const { partitions } = await exportRecords(partition, { output: outputOf(t), valueSchema, parquetLimits });
  const rows = await rowsOf(partitions[0].files);
  const withNulls = (value) => JSON.parse(JSON.stringify(value, (_, part) => part ?? null));
  assert.deepEqual(withNulls(rows.map(({ value }) => value)), values);
});

test("what a typed column cannot hold is kept as bytes, and only a tombstone has neither", async (t) => {
  const valueSchema = path.join(scratchDirectory(t), "schema.json");
  const properties = { n: { type: "integer" }, s: { type: "string" }, d: { type: "number" } };
  fs.writeFileSync(valueSchema, JSON.stringify({ type: "object", properties }));
  const odd = [
    '{"n":1,"more":2}',
    '{"n":"1"}',
    '{"n":9223372036854775808}',
    '{"s":"\\ud800"}',
    '{"d":9007199254740993}',
    "null",
    "{",
  ];
  const directory = writeRecords(
    t,
    ['{"n":9223372036854775807}', null, ...odd].map((value) => ({ value })),
  );
  const { partitions, problems } = await ksegJson(
    ["export", directory, "--value-schema", valueSchema, "--output", outputOf(t)],
    1,
  );
  const rows = await rowsOf(partitions[0].files);
  assert.deepEqual(
    rows.map((row) => row.value_raw && Buffer.from(row.value_raw).toString()),
    [null, null, ...odd],
  );
  assert.deepEqual([rows[0].value.n, rows[2].value.n, partitions[0].rawRecords], [2n ** 63n - 1n, 1n, odd.length]);
  assert.match(problems[0].problem, /^offset 8 does not decode/);
});

test("a string that is not UTF-8 keeps its bytes", async (t) => {
  const value = framed(1, [4, 255, 65]);
  const { partition, schemas } = topicWith(t, { "1.avsc": '"string"' }, [value]);
  const [row] = await rowsOf((await exportRecords(partition, { schemas, output: outputOf(t) })).partitions[0].files);
  assert.deepEqual([row.value, Buffer.from(row.value_raw)], ["\ufffdA", value]);
});

test("the types of several versions merge into one that holds them all", () => {
  const of = (kind, more) => ({ kind, ...more });
  const decimal = (precision, scale) => of("decimal", { precision, scale });
  const record = (fields) => of("record", { fields: Object.entries(fields).map(([name, type]) => ({ name, type })) });
  for (const [a, b, merged] of [
    [of("int"), of("long"), of("long")],
    [of("int"), of("float"), of("double")],
    [of("long"), of("ulong"), decimal(20, 0)],
    [decimal(10, 2), decimal(6, 4), decimal(12, 4)],
    [decimal(38, 0), decimal(2, 1), of("any")],
    [of("string"), of("bytes"), of("bytes")],
    [of("string"), of("int"), of("any")],
    [of("timestamp", { unit: "ms" }), of("timestamp", { unit: "us" }), of("timestamp", { unit: "us" })],
    [of("timestamp", { unit: "ms" }), of("local-timestamp", { unit: "ms" }), of("any")],
    [of("union", { options: [of("int"), of("double")] }), of("null"), of("double")],
    [record({ a: of("int") }), record({ a: of("long"), b: of("date") }), record({ a: of("long"), b: of("date") })],
  ]) {
    assert.deepEqual([columnTypeOf([a, b]), columnTypeOf([b, a])], [merged, merged]);
  }
});

test("no CSV cell starts a formula, and each tells its bytes", async (t) => {
  const cells = new Map([
    ...[
      "=1+1",
      "+1",
      "-1",
      "@a",
      "\tx",
      "\r=1",
      "  =1",
      "\u3000＝1",
      `${"\u2003".repeat(30)}=1`,
      "'a",
      "base64:AA==",
    ].map((text) => [text, `"'${text}"`]),
    ['a,"b"\né', '"a,""b""\né"'],
    ["basket", '"basket"'],
    ["", '""'],
    [null, ""],
    ["\x1b[31m", "base64:G1szMW0="],
    ["\u009b", "base64:wps="],
    [Buffer.from([0xff]), "base64:/w=="],
  ]);
  const records = [...cells.keys()].map((value) => ({ value }));
  const directory = writeRecords(
    t,
    [...records, { key: "k", timestamp: -1n, headers: [{ key: "h", value: "v" }] }],
    "-t-0",
  );
  const { partitions } = await exportRecords(directory, { output: outputOf(t), format: "csv" });
  const lines = [
    "topic,partition,offset,timestamp,key,value,headers",
    ...[...cells.values()].map((cell, offset) => `"'-t",0,${offset},1970-01-01T00:00:00.000Z,,${cell},[]`),
    `"'-t",0,${cells.size},,"k",,"[{""key"":""h"",""value"":""v""}]"`,
  ];
  assert.equal(fs.readFileSync(partitions[0].files[0], "utf8"), `${lines.join("\r\n")}\r\n`);
});

test("a timestamp that readers cannot take is reported", async (t) => {
  const directory = writeRecords(t, [{}, { timestamp: 1_700_000_000_000_000_000n }]);
  const { problems } = await ksegJson(["export", directory, "--output", outputOf(t)], 1);
  assert.match(problems[0].problem, /written as null, the first at offset 1$/);
});

test("a batch that fails its checksum is left out and reported", async (t) => {
  const directory = path.join(copyFixture(t, "kafka-4.4.0"), "accounts-0");
  const [all, [first]] = [recordsOf(directory), batchesOf(directory)];
  flipBit(filesOf(directory)[0], 30);
  const result = await ksegJson(["export", directory, "--output", outputOf(t)], 1);
  assert.deepEqual(
    await offsetsIn(result),
    all.slice(first.records.length).map(({ offset }) => offset),
  );
});

test("set-aside folders are exported only by name, and aborted records draw a note", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const stray = path.join(logs, "payments-0.0123abcd-stray");
  fs.cpSync(path.join(logs, "payments-0"), stray, { recursive: true });
  const { partitions, notes } = await exportRecords(logs, { topics: ["payments"], output: outputOf(t) });
  assert.equal(partitions.length, 1);
  assert.match(notes.join(), /-stray is not a live partition.*aborted or undecided/);
  assert.equal((await exportRecords(stray, { output: outputOf(t) })).partitions[0].records, partitions[0].records);
});

test("it replaces no file, and writes nothing among Kafka's", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const [orders, output] = [path.join(logs, "orders-0"), outputOf(t)];
  await ksegExits(0, ["export", orders, "--output", output]);
  const trees = [treeOf(logs), treeOf(output)];
  await assert.rejects(exportRecords(orders, { output, limit: 1 }), { code: "not-empty" });
  await assert.rejects(exportRecords(orders, { output: path.join(logs, "out") }), { code: "inside-log-directory" });
  const twins = [orders, path.join(LOGS, "orders-0")];
  await assert.rejects(exportRecords(twins, { output: outputOf(t) }), { code: "conflicting-options" });
  assert.deepEqual([treeOf(logs), treeOf(output)], trees);
});

test("an interrupted export leaves no partial file, and can be run again", async (t) => {
  const [output, controller] = [outputOf(t), new AbortController()];
  const onProgress = ({ phase }) => phase === "orders-1: exporting" && controller.abort();
  const options = { topics: ["orders"], output };
  await assert.rejects(exportRecords(LOGS, { ...options, signal: controller.signal, onProgress }), {
    code: "interrupted",
  });
  assert.deepEqual(fs.readdirSync(output).sort(), [".kseg-export-unfinished", "orders-0.parquet"]);
  const { partitions } = await exportRecords(LOGS, options);
  assert.deepEqual(
    filesOf(output, ""),
    partitions.flatMap(({ files }) => files),
  );
});

test("a second thread writes the same file", async (t) => {
  const batch = { records: Array.from({ length: 1000 }, (_, n) => ({ value: String(n).repeat(400), timestamp: 1n })) };
  const directory = writePartition(path.join(scratchDirectory(t), "t-0"), [Array(40).fill(batch)]);
  const parquetLimits = { groupBytes: 2 ** 19, groupCells: 1e6, fileChunks: 1e6 };
  const files = [];
  // The last run finds the worker started.
  for (const threads of [2, 1, 2])
    files.push(
      (await exportRecords(directory, { output: outputOf(t), threads, parquetLimits })).partitions[0].files[0],
    );
  assert.ok(files.every((file) => fs.readFileSync(file).equals(fs.readFileSync(files[1]))));
});
