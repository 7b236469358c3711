import { type Command, InvalidArgumentError, Option } from "commander";
import { DECODER_NAMES } from "../../codec/index.js";
import { type DumpOptions, dump } from "../../index.js";
import { destinationOf, dumpOptionsOf } from "../dump-output.js";
import { KEYS_FROM_HELP, type KeyFlags, keysOf } from "../key-file.js";
import {
  addBrokerConfigOption,
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  addSelectionOptions,
  type Flags,
  optionsOf,
  parsedBy,
  repeated,
} from "../options.js";
import type { CommandDefinition } from "../program.js";
import { parseBytes, parseHeader, parseTime, parseWholeNumber } from "../values.js";

interface DumpFlags extends Flags<DumpOptions>, KeyFlags {
  readonly control?: boolean;
  readonly header?: DumpOptions["headers"];
  readonly grep?: RegExp;
  readonly ignoreCase?: boolean;
}

const ENCODINGS = ["utf8", "hex", "base64"];
const ISOLATIONS = ["read_uncommitted", "read_committed"];

export const defineDump: CommandDefinition = (program, terminal) => {
  const command = program
    .command("dump")
    .alias("dump-segments")
    .summary("show or search batches, records or any other file that Kafka keeps")
    .description(
      "Show the batches or records of a segment, partition or log directory, or the entries of any other file.",
    )
    .argument("[path...]", "files, partitions or log directories");
  addCommonOptions(
    addBrokerConfigOption(addSelectionOptions(addMemoryOptions(addQueryOptions(addShowingOptions(command))))),
  );
  addExamples(command, {
    "kseg dump orders-0": "every batch of a partition",
    "kseg dump orders-0 --records --tail 10": "its last ten records",
    "kseg dump /var/lib/kafka --topic orders --grep 'customer-42\\b' --json": "a search through a topic",
    "kseg dump accounts-0 --latest --format '%k\\t%s\\n'": "each key's current value",
  });
  command.action(async (paths: string[], flags: DumpFlags) => {
    const { header: headers, grep, control: includeControl } = flags;
    const keys = keysOf(terminal, flags);
    const pattern = grep && flags.ignoreCase ? new RegExp(grep, "i") : grep;
    const options = { ...optionsOf(terminal, flags), keys, headers, pattern, includeControl };
    await dump(paths, destinationOf(terminal), { ...options, ...dumpOptionsOf(terminal) });
  });
};

function addShowingOptions(command: Command): Command {
  const format = new Option("--format <format>", "lay records out with kcat's tokens: %t %p %o %T %k %K %s %S %R %h");
  return command
    .optionsGroup("What to show:")
    .option("-r, --records", "records instead of batches")
    .option("--control", "records, with transaction markers and KRaft control records among them")
    .option("--all-files", "of a directory, also the indexes, snapshots and checkpoints")
    .addOption(new Option("--encoding <name>", "how to write keys and values (default: utf8)").choices(ENCODINGS))
    .addOption(format.conflicts(["json", "allFiles"]))
    .addOption(new Option("--decode <name>", "by default the topic's name decides").choices([...DECODER_NAMES, "none"]))
    .option("--show-secrets", "do not hide passwords and SCRAM keys in metadata records");
}

function addQueryOptions(command: Command): Command {
  return command
    .optionsGroup("Choosing records (ranges include both ends):")
    .option("--from-offset <n>", "at or above this offset", parsedBy(parseWholeNumber))
    .option("--to-offset <n>", "at or below this offset", parsedBy(parseWholeNumber))
    .option("--from-time <time>", "dated then or later", parsedBy(parseTime))
    .option("--to-time <time>", "dated then or earlier", parsedBy(parseTime))
    .option("--key <key>", "with this key, as text, hex:... or base64:... (repeatable: any)", repeated(parseBytes))
    .option("--keys-from <file>", KEYS_FROM_HELP, repeated(String))
    .option("--header <name[=value]>", "with this header (repeatable: all)", repeated(parseHeader))
    .option("--producer-id <n>", "written by this producer", parseProducerId)
    .option("--grep <regexp>", "whose key, value or a header's value matches", parsePattern)
    .option("-i, --ignore-case", "for --grep")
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
    if (flags[`from${unit}`] > flags[`to${unit}`]) command.error(`error: --from-${name} lies after --to-${name}`);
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
