// `export` beside `dump --records --json` piped into DuckDB, which writes Parquet too. Both must write every record.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { shellWord } from "#src/base/shell.js";
import { DUCKDB, duckdb } from "../interop/support/parquet-readers.js";
import { schemaFolder } from "./avro.js";
import { dataset, WORK_DIRECTORY } from "./data.js";
import { kseg, measure, partitionOf, SCRATCH, summarise } from "./processes.js";

const OUTPUT = path.join(SCRATCH, "export");
export const AVRO = { records: 3e5, repeats: 10, codec: "lz4", isAvro: true };

const ROWS = [
  { name: "`export`, 2M records as bytes, lz4", shape: { records: 2e6, codec: "lz4" }, columns: "*" },
  {
    name: "`export --schemas`, 3M Avro records, lz4",
    shape: AVRO,
    columns: "* exclude (value)",
  },
];

export const exportFlagsOf = ({ isAvro }) => (isAvro ? ["--schemas", schemaFolder(WORK_DIRECTORY)] : []);

/** Measures a command that writes Parquet files into the directory that it is given, and counts their rows. */
export async function measureExport(commandFor) {
  fs.mkdirSync(OUTPUT, { recursive: true });
  try {
    const measured = await measure(commandFor(OUTPUT));
    return { ...measured, ...duckdb(`select count(*) as records from '${OUTPUT}/*.parquet'`)[0] };
  } finally {
    fs.rmSync(OUTPUT, { recursive: true });
  }
}

async function runRow({ name, shape, columns }, runs) {
  const input = [partitionOf(dataset(shape)), ...exportFlagsOf(shape)];
  const sides = [
    (output) => {
      const sql = `copy (select ${columns} from read_json('/dev/stdin')) to '${output}/bench.parquet'`;
      const commands = [kseg("dump", ...input, "--records", "--json"), [DUCKDB, "-c", sql]];
      return ["sh", "-c", commands.map((words) => words.map(shellWord).join(" ")).join(" | ")];
    },
    (output) => kseg("export", ...input, "--output", output),
  ];
  const times = sides.map(() => []);
  for (let run = 0; run < runs; run++)
    for (const [slot, side] of sides.entries()) times[slot].push(await measureExport(side));
  for (const { records } of times.flat()) assert.equal(records, shape.records * (shape.repeats ?? 1));
  const [piped, direct] = times.map(summarise);
  const describe = ({ seconds, cpuSeconds, megabytes }) =>
    `${seconds.toPrecision(3)} s, ${cpuSeconds.toPrecision(3)} s of CPU, ${megabytes.toFixed(0)} MB`;
  return [name, describe(piped), describe(direct), `**${(piped.seconds / direct.seconds).toFixed(1)}×**`];
}

export const exporting = { columns: ["Job", "`dump` into DuckDB", "`export`", "Ratio"], rows: ROWS, runRow };
