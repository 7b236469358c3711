// kseg as its users run it.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

/** `KSEG_PROGRAM` names another build's `bin/kseg.js`, to see a test fail without its fix. */
export const KSEG = process.env.KSEG_PROGRAM ?? fileURLToPath(new URL("../../../bin/kseg.js", import.meta.url));

/** Runs the command, checks that its exit code is this one or among these, and returns `{ stdout, stderr }`. */
export function kseg(args, expectedStatus = 0) {
  const run = spawnSync(process.execPath, [KSEG, ...args.map(String)], { encoding: "utf8", maxBuffer: 2 ** 30 });
  const story = `kseg ${args.join(" ")} exited ${run.status}\n${run.stdout}${run.stderr}`;
  assert.ok([expectedStatus].flat().includes(run.status), story);
  return run;
}

/** `{ "retention.ms": 5 }` as `--config retention.ms=5`. */
export const configFlags = (config) => Object.entries(config).flatMap((pair) => ["--config", pair.join("=")]);
