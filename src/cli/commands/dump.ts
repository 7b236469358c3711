import { type Command, Option } from "commander";
import { DECODER_NAMES } from "../../codec/index.js";
import { type DumpOptions, dump } from "../../index.js";
import { destinationOf, dumpOptionsOf } from "../dump-output.js";
import {
  addBrokerConfigOption,
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  addSchemaOptions,
  addSelectionOptions,
  type Flags,
  optionsOf,
} from "../options.js";
import type { CommandDefinition } from "../program.js";
import { addQueryOptions, type QueryFlags, queryOptionsOf } from "../query-options.js";
import type { Terminal } from "../terminal.js";
import { misuse } from "../values.js";

interface DumpFlags extends Flags<DumpOptions>, QueryFlags {
  readonly control?: boolean;
}

const ENCODINGS = ["utf8", "hex", "base64"];

export const defineDump: CommandDefinition = (program, terminal) => {
  const command = program
    .command("dump")
    .alias("dump-segments")
    .summary("show or search batches, records or any other file that Kafka keeps")
    .description(
      "Shows the batches or records of a segment, partition or log directory, or the entries of any other file.",
    )
    .argument("[path...]", "files, partitions or log directories; - is a segment on standard input");
  addCommonOptions(
    addBrokerConfigOption(
      addSelectionOptions(addMemoryOptions(addQueryOptions(addSchemaOptions(addShowingOptions(command))))),
    ),
  );
  addExamples(command, {
    "kseg dump orders-0": "Show every batch of a partition",
    "kseg dump orders-0 --records --tail 10": "Show the last ten records",
    "kseg dump /var/lib/kafka --topic orders --grep 'customer-42\\b' --json": "Search a topic",
    "kseg dump purchases-0 --schemas _schemas-0 --where key.id=7": "Avro or Protobuf records, by field",
    "kseg dump accounts-0 --latest --format '%k\\t%s\\n'": "Show each key's current value",
  });
  command.action(async (paths: string[], flags: DumpFlags) => {
    const input = paths.includes("-") ? standardInput(terminal, paths, flags) : undefined;
    const options = {
      ...optionsOf(terminal, flags),
      ...queryOptionsOf(terminal, flags),
      includeControl: flags.control,
      input,
    };
    await dump(paths, destinationOf(terminal), { ...options, ...dumpOptionsOf(terminal) });
  });
};

function standardInput(terminal: Terminal, paths: readonly string[], { keysFrom = [] }: DumpFlags) {
  if ([...paths, ...keysFrom].filter((path) => path === "-").length > 1)
    throw misuse("conflicting-options", "standard input can be read only once", "give - only once");
  const input = terminal.environment.stdin ?? process.stdin;
  if (input.isTTY) throw misuse("invalid-value", "standard input is a terminal", "pipe a segment into `kseg dump -`");
  return input;
}

function addShowingOptions(command: Command): Command {
  const format = new Option("--format <format>", "format records with kcat's tokens: %t %p %o %T %k %K %s %S %R %h");
  return command
    .optionsGroup("What to show:")
    .option("-r, --records", "show records instead of batches")
    .option("--control", "show records, including transaction markers and KRaft control records")
    .option("--all-files", "in a directory, also show the indexes, snapshots and checkpoints")
    .addOption(new Option("--encoding <name>", "how to write keys and values (default: utf8)").choices(ENCODINGS))
    .addOption(format.conflicts(["json", "allFiles"]))
    .addOption(
      new Option("--decode <name>", "the decoder for Kafka's internal records (default: chosen by topic name)").choices(
        [...DECODER_NAMES, "none"],
      ),
    )
    .option("--show-secrets", "do not hide passwords and SCRAM keys in metadata records");
}
