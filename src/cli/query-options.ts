/** The flags that choose records, for the commands that read them. */

import { type Command, InvalidArgumentError, Option } from "commander";
import type { ReadOptions } from "../index.js";
import { type KeyFlags, keysOf } from "./key-file.js";
import { addWhereOption, parsedBy, repeated } from "./options.js";
import type { Terminal } from "./terminal.js";
import { parseBytes, parseHeader, parseTime, parseWholeNumber } from "./values.js";

/** Those that are not spelled like the library's options. */
export interface QueryFlags extends KeyFlags {
  readonly header?: ReadOptions["headers"];
  readonly grep?: RegExp;
  readonly ignoreCase?: boolean;
}

const ISOLATIONS = ["read_uncommitted", "read_committed"];

export function queryOptionsOf(terminal: Terminal, flags: QueryFlags) {
  const { header: headers, grep, ignoreCase } = flags;
  return { keys: keysOf(terminal, flags), headers, pattern: grep && ignoreCase ? new RegExp(grep, "i") : grep };
}

export const addKeyAndHeaderOptions = (command: Command): Command =>
  command
    .option(
      "--key <key>",
      "with this key, as text, hex:... or base64:... (repeatable; any may match)",
      repeated(parseBytes),
    )
    .option(
      "--keys-from <file>",
      "with a key from this file, one on each line (repeatable; - is standard input)",
      repeated(String),
    )
    .option("--header <name[=value]>", "with this header (repeatable; all must match)", repeated(parseHeader));

export function addQueryOptions(command: Command): Command {
  command
    .optionsGroup("Choosing records (ranges include both ends):")
    .option("--from-offset <n>", "at or above this offset", parsedBy(parseWholeNumber))
    .option("--to-offset <n>", "at or below this offset", parsedBy(parseWholeNumber))
    .option("--from-time <time>", "dated then or later", parsedBy(parseTime))
    .option("--to-time <time>", "dated then or earlier", parsedBy(parseTime));
  addKeyAndHeaderOptions(command)
    .option("--producer-id <n>", "written by this producer", parseProducerId)
    .option("--grep <regexp>", "whose key, value or a header's value matches", parsePattern)
    .option("-i, --ignore-case", "for --grep");
  return addWhereOption(command)
    .addOption(new Option("--isolation <level>", "what a consumer at this level gets").choices(ISOLATIONS))
    .addOption(new Option("--latest", "each key's current, committed value").conflicts("control"))
    .option("--tail <n>", "the last n matches of each partition", parsedBy(parseWholeNumber))
    .option("--limit <n>", "stop after n matches", parsedBy(parseWholeNumber))
    .hook("preAction", requireSensibleQuery);
}

function requireSensibleQuery(command: Command): void {
  const flags = command.opts();
  if (flags.ignoreCase && !flags.grep) command.error("error: --ignore-case applies only to --grep");
  for (const unit of ["Offset", "Time"]) {
    const name = unit.toLowerCase();
    if (flags[`from${unit}`] > flags[`to${unit}`]) command.error(`error: --from-${name} is after --to-${name}`);
  }
}

function parseProducerId(text: string): bigint {
  if (/^(-1|\d{1,19})$/.test(text) && BigInt(text) < 2n ** 63n) return BigInt(text);
  throw new InvalidArgumentError("Write a whole number, or -1 for records that have no producer id.");
}

function parsePattern(text: string): RegExp {
  try {
    return new RegExp(text);
  } catch (error) {
    throw new InvalidArgumentError(`${(error as SyntaxError).message}.`);
  }
}
