// DuckDB's command line and a Python with pyarrow: from the directory in KSEG_PARQUET_READERS, or else from the PATH.
import { execFileSync } from "node:child_process";
import path from "node:path";
import { fileURLToPath } from "node:url";

const programOf = (name) => path.join(process.env.KSEG_PARQUET_READERS ?? "", name);
const run = (name, args, options) =>
  execFileSync(programOf(name), args, { encoding: "utf8", maxBuffer: 2 ** 28, ...options });

export const DUCKDB = programOf("duckdb");

/** The rows that a statement gives. */
export const duckdb = (sql, cwd) => JSON.parse(run("duckdb", ["-json", "-c", sql], { cwd }) || "[]");

/** What compare_parquet.py prints of a file and the JSON `lines` that it should hold. */
export function compareWithPyarrow(file, lines) {
  const script = fileURLToPath(new URL("compare_parquet.py", import.meta.url));
  return run("python3", [script, file], { input: lines.join("\n") })
    .split("\n")
    .filter(Boolean);
}
