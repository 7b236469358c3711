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
    .argument("[path...]", "files, partitions or log directories");
  addCommonOptions(
    addBrokerConfigOption(
      addSelectionOptions(addMemoryOptions(addQueryOptions(addSchemaOptions(addShowingOptions(command))))),
    ),
  );
  addExamples(command, {
    "kseg dump orders-0": "Show every batch of a partition",
    "kseg dump orders-0 --records --tail 10": "Show the last ten records",
    "kseg dump /var/lib/kafka --topic orders --grep 'customer-42\\b' --json": "Search a topic",
    "kseg dump accounts-0 --latest --format '%k\\t%s\\n'": "Show each key's current value",
  });
  command.action(async (paths: string[], flags: DumpFlags) => {
    const options = {
      ...optionsOf(terminal, flags),
      ...queryOptionsOf(terminal, flags),
      includeControl: flags.control,
    };
    await dump(paths, destinationOf(terminal), { ...options, ...dumpOptionsOf(terminal) });
  });
};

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
