// Doing what kseg prints, word for word.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { shellWord } from "#src/base/shell.js";
import { KSEG } from "../../interop/support/kseg.js";

const KSEG_FUNCTION = `kseg() { ${shellWord(process.execPath)} ${shellWord(KSEG)} "$@"; }`;

/** Runs a command line. `text` is all that it printed, as one line, so that a pattern need not know where it wraps. */
export function runLine(line) {
  const { status, stdout, stderr } = spawnSync("sh", ["-c", `${KSEG_FUNCTION}; ${line}`], { encoding: "utf8" });
  return { status, stdout, text: `${stdout}${stderr}`.replace(/\s+/g, " ") };
}

export const run = (args) => runLine(["kseg", ...args.map((word) => shellWord(String(word)))].join(" "));

/** The commands that stand on lines of their own. */
const commandsIn = ({ stdout }) => stdout.match(/(?<=^ +(?:\$ )?)kseg .*/gm) ?? [];

/** Runs the command that a plan ends with, and gives the plan's text. */
export function carryOut(plan, expectedStatus = 0) {
  const command = commandsIn(plan).at(-1);
  assert.match(command ?? "", /--execute/, plan.text);
  const done = runLine(command);
  assert.equal(done.status, expectedStatus, `${command}\n${done.text}`);
  return plan.text;
}

/** Runs the first command that `verify` gives for a damaged partition, with `elsewhere` for DIR. Gives the plan's text. */
export function followVerify(args, elsewhere) {
  const found = run(["verify", ...args]);
  assert.equal(found.status, 1, found.text);
  const [command] = commandsIn(found);
  assert.ok(command, found.text);
  const plan = runLine(command.replace(/\bDIR\b/, shellWord(elsewhere)));
  return carryOut(plan);
}
