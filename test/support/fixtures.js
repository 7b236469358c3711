// The log directories in fixtures/, and what Kafka read from them. fixtures/README.md says what they hold.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { scratchDirectory } from "./logs.js";

export const FIXTURES = ["kafka-2.1.1", "kafka-3.9.1", "kafka-4.4.0", "kafka-4.4.0-killed"];

const DAY_MS = 86_400_000;

/** A path inside a fixture, for reading only: `fixturePath("kafka-4.4.0", "logs", "orders-0")`. */
export const fixturePath = (name, ...inside) =>
  path.join(fileURLToPath(new URL("../../fixtures", import.meta.url)), name, ...inside);

/**
 * `{ version, now, topics, partitions }`. `now` is when the broker stopped, and `partitions` maps each directory's name
 * to `{ logStartOffset, logEndOffset, lastStableOffset, passes }`.
 */
export const manifest = (name) => JSON.parse(fs.readFileSync(fixturePath(name, "manifest.json"), "utf8"));

/** The clock of the cleaner's nth pass, counting from 1. */
export const passTime = (now, pass) => now + (pass - 1) * 2 * DAY_MS;

/** Copies a fixture's log directory to `target` as the broker left it, mtimes and padding included. */
export function restoreFixture(name, target) {
  const { mtimes, paddedSizes } = manifest(name);
  for (const [file, mtimeMs] of Object.entries(mtimes)) {
    const copy = path.join(target, file);
    fs.mkdirSync(path.dirname(copy), { recursive: true });
    fs.writeFileSync(copy, fs.readFileSync(fixturePath(name, "logs", file)));
    if (file in paddedSizes) fs.truncateSync(copy, paddedSizes[file]);
    fs.utimesSync(copy, new Date(mtimeMs), new Date(mtimeMs));
  }
  return target;
}

/** The path of a scratch copy of a fixture's log directory. Its parent is the test's too, for output and backups. */
export const copyFixture = (t, name) => restoreFixture(name, path.join(scratchDirectory(t), "logs"));

const expectedPath = (name, partition, file) => fixturePath(name, "expected", partition, file);
const readLines = (file) => fs.readFileSync(file, "utf8").split("\n").filter(Boolean);
const readJsonLines = (file) => readLines(file).map((line) => JSON.parse(line));

/**
 * Every data record in the `.log` files, aborted ones and those below the log start included, in the shape of
 * `dump --records --json`. With `pass`, those that are left after that pass of the cleaner.
 */
export function expectedRecords(name, partition, pass = 0) {
  const records = readJsonLines(expectedPath(name, partition, "records.jsonl"));
  if (pass === 0) return records;
  const [survivors] = readJsonLines(expectedPath(name, partition, `pass${pass}.offsets.json`));
  return records.filter((record) => survivors.includes(record.offset));
}

/** What a `read_committed` consumer gets. */
export function expectedCommitted(name, partition) {
  const file = expectedPath(name, partition, "committed.jsonl");
  return fs.existsSync(file) ? readJsonLines(file) : expectedRecords(name, partition);
}

/** Every batch header, or with `pass` those after that pass of the cleaner. Logs with old formats have no passes here. */
export function expectedBatches(name, partition, pass = 0) {
  const file = expectedPath(name, partition, pass === 0 ? "batches.tsv" : `pass${pass}.batches.tsv`);
  const [columns, ...rows] = readLines(file).map((line) => line.split("\t"));
  const cell = (text) => (/^-?\d+$/.test(text) ? Number(text) : text);
  return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, cell(row[index])])));
}
