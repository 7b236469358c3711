// Prints Markdown tables. See docs/internals/performance.md.
// npm run bench -- [speed] [memory] [growth] [cluster] [export] [change --against KSEG] [--only REGEX] [--runs N] [--repeats FILE]
import fs from "node:fs";
import os from "node:os";
import { parseArgs } from "node:util";
import { cluster } from "./cluster.js";
import { WORK_DIRECTORY } from "./data.js";
import { exporting } from "./export.js";
import { growth } from "./growth.js";
import { memory } from "./memory.js";
import { SCRATCH } from "./processes.js";
import { change, speed } from "./speed.js";

const TABLES = { speed, change, memory, growth, cluster, export: exporting };
const { values, positionals } = parseArgs({
  options: {
    only: { type: "string", default: "" },
    runs: { type: "string" },
    repeats: { type: "string" },
    against: { type: "string" },
  },
  allowPositionals: true,
});
const printRow = (cells) => console.log(`| ${cells.join(" | ")} |`);

fs.mkdirSync(WORK_DIRECTORY, { recursive: true });
process.on("exit", () => fs.rmSync(SCRATCH, { recursive: true, force: true }));
console.log(
  `${os.availableParallelism()} cores of ${os.cpus()[0].model}, Node ${process.versions.node}, data in ${WORK_DIRECTORY}`,
);
if (positionals.includes("change") && !values.against) throw new Error("change needs --against OTHER/bin/kseg.js");
for (const name of positionals.length > 0 ? positionals : ["speed"]) {
  if (!Object.hasOwn(TABLES, name))
    throw new Error(`there is no table ${name}: choose ${Object.keys(TABLES).join(", ")}`);
  const { columns, rows, runRow, footnote, usualRuns = 3 } = TABLES[name];
  const runs = Number(values.runs ?? usualRuns);
  console.log();
  printRow(columns);
  printRow(columns.map(() => "---"));
  for (const row of rows) if (new RegExp(values.only).test(row.name)) printRow(await runRow(row, runs, values));
  if (footnote && values.only === "") console.log(`\n${await footnote(runs)}`);
}
