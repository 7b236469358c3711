import assert from "node:assert/strict";
import { run } from "#src/cli/main.js";

function collector(isTerminal) {
  const chunks = [];
  return { isTerminal, write: (bytes) => chunks.push(Buffer.from(bytes)), bytes: () => Buffer.concat(chunks) };
}

/** Runs a command line in this process. `environment` may bring a `disk` or `catchSignals`, or set `isTerminal`. */
export async function kseg(args, { isTerminal = false, ...environment } = {}) {
  const stdout = collector(isTerminal);
  const stderr = collector(isTerminal);
  const status = await run(args.map(String), { stdout, stderr, ...environment });
  return { status, stdout: stdout.bytes().toString(), stderr: stderr.bytes().toString(), stdoutBytes: stdout.bytes() };
}

/** The same, failing the test unless it exits with `status`. */
export async function ksegExits(status, args, environment) {
  const result = await kseg(args, environment);
  assert.equal(result.status, status, `kseg ${args.join(" ")}\n${result.stderr}${result.stdout.slice(0, 2000)}`);
  return result;
}

/** The document that a command writes under `--json`. */
export async function ksegJson(args, status = 0, environment = {}) {
  return JSON.parse((await ksegExits(status, [...args, "--json"], environment)).stdout);
}

export const jsonLines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** The lines that `dump --json` writes. */
export async function dumpJson(args, status = 0) {
  return jsonLines((await ksegExits(status, ["dump", ...args, "--json"])).stdout);
}

/** The fields that every record has, which are those that Kafka's consumer gives too. */
export function contractOf({ topic, partition, offset, timestamp, timestampType, key, value, headers }) {
  return { topic, partition, offset, timestamp, timestampType, key, value, headers };
}
