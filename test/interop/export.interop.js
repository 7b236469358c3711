// DuckDB and pyarrow read what `export` writes. The records to expect come from Kafka's consumer and Confluent's producers.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { exportRecords } from "#src/index.js";
import { dumpJson } from "../support/cli.js";
import { expectedRecords, fixturePath } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";
import { writeNestedValues } from "../support/nested-values.js";
import { produced, REGISTRY_LOGS as REGISTRY } from "../support/registry.js";
import { compareWithPyarrow, duckdb } from "./support/parquet-readers.js";

const SMALL_GROUPS = { groupBytes: 2000, groupCells: 1000, fileChunks: 1e6 };

async function exportOne(t, directory, options) {
  const output = path.join(scratchDirectory(t), "out");
  const { partitions } = await exportRecords(directory, { output, ...options });
  return partitions[0].files[0];
}

/** DuckDB shows what it has read by writing it to a file of its own. */
function assertReadBack(file, lines, rawRows = []) {
  const remarks = rawRows.map((row) => `row ${row} is raw`);
  assert.deepEqual(compareWithPyarrow(file, lines), remarks, "pyarrow");
  duckdb(`copy (from '${file}') to '${file}.duckdb' (format parquet)`);
  assert.deepEqual(compareWithPyarrow(`${file}.duckdb`, lines), remarks, "DuckDB");
}

for (const [fixture, name] of [
  ["kafka-4.4.0", "orders-0"],
  ["kafka-4.4.0", "orders-1"],
  ["kafka-2.1.1", "upgraded-0"],
]) {
  const records = expectedRecords(fixture, name);

  test(`${name} as Parquet holds what Kafka's consumer gets`, async (t) => {
    const file = await exportOne(t, fixturePath(fixture, "logs", name), { parquetLimits: SMALL_GROUPS });
    const lineOf = ({ topic, partition, offset, timestamp, key, value, headers }) =>
      JSON.stringify({ topic, partition, offset, timestamp: timestamp < 0 ? null : timestamp, key, value, headers });
    assertReadBack(file, records.map(lineOf));
    const middle = records[records.length >> 1];
    assert.deepEqual(duckdb(`select "offset" from '${file}' where "offset" = ${middle.offset}`), [
      { offset: middle.offset },
    ]);
  });

  test(`${name} as CSV does too`, async (t) => {
    const file = await exportOne(t, fixturePath(fixture, "logs", name), { format: "csv" });
    const rows = duckdb(`from read_csv('${file}', all_varchar = true, allow_quoted_nulls = false)`);
    const hexOfCell = (cell) =>
      cell &&
      (cell.startsWith("base64:")
        ? Buffer.from(cell.slice(7), "base64")
        : Buffer.from(cell.replace(/^'/, ""))
      ).toString("hex");
    const hexOf = (bytes) =>
      bytes && (bytes.base64 ? Buffer.from(bytes.base64, "base64") : Buffer.from(bytes)).toString("hex");
    assert.deepEqual(
      rows.map((row) => [Number(row.offset), hexOfCell(row.key), hexOfCell(row.value), JSON.parse(row.headers)]),
      records.map(({ offset, key, value, headers }) => [offset, hexOf(key), hexOf(value), headers]),
    );
  });
}

/** Each with the rows that its typed column cannot hold. */
const TOPICS = {
  purchases: [],
  profiles: [],
  kinds: [],
  visits: [],
  tickets: [],
  reviews: [],
  "in-headers": [],
  poisoned: [1, 2, 4],
};

for (const [topic, rawRows] of Object.entries(TOPICS)) {
  test(`the typed columns of ${topic} hold what was produced`, async (t) => {
    const directory = path.join(REGISTRY, `${topic}-0`);
    const stored = await dumpJson([directory, "--records"]);
    // As text, since JavaScript would round the longs.
    const texts = fs
      .readFileSync(fixturePath("registry", "expected", `${topic}.jsonl`), "utf8")
      .trim()
      .split("\n");
    const lines = texts.map((line, slot) => {
      const opening = JSON.stringify({ value: null, value_raw: stored[slot].value }).slice(0, -1);
      return `${opening},${line.slice(1).replace('"decodedKey"', '"key"').replace('"decodedValue"', '"value"')}`;
    });
    assertReadBack(await exportOne(t, directory, { schemas: REGISTRY }), lines, rawRows);
  });
}

test("lists, maps and records inside each other keep their shape, across pages and row groups", async (t) => {
  const { partition, valueSchema, values } = writeNestedValues(scratchDirectory(t), 12_000);
  const lines = values.map((value) => JSON.stringify({ value }));
  assertReadBack(await exportOne(t, partition, { valueSchema }), lines);
});

test("a partition with no matches gives a file with no rows", async (t) => {
  assertReadBack(await exportOne(t, path.join(REGISTRY, "purchases-0"), { keys: ["nobody"] }), []);
});

test("the manual's query adds up what was produced", async (t) => {
  const root = scratchDirectory(t);
  await exportRecords(REGISTRY, { topics: ["purchases"], schemas: REGISTRY, output: path.join(root, "purchases") });
  const page = fs.readFileSync(new URL("../../docs/reference/export.md", import.meta.url), "utf8");
  const spentBy = (email) =>
    produced("purchases")
      .filter(({ decodedValue }) => decodedValue.customer.email === email)
      .reduce((sum, { decodedValue }) => sum + Number(decodedValue.total ?? 0), 0);
  assert.deepEqual(
    duckdb(/```sql\n(.*?)```/s.exec(page)[1], root).map(({ email, spent }) => [email, Number(spent)]),
    ["ann@example.com", "cem@example.com"].map((email) => [email, spentBy(email)]),
  );
});
