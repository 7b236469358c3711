import { Option } from "commander";
import { type LookupOptions, lookup } from "../../index.js";
import {
  addBrokerConfigOption,
  addCommonOptions,
  addExamples,
  addSchemaOptions,
  addSelectionOptions,
  type Flags,
  optionsOf,
  parsedBy,
} from "../options.js";
import { printKeyHistory } from "../printers/key-history.js";
import { exitCodeOfLookup, printLookup } from "../printers/lookup.js";
import type { CommandDefinition } from "../program.js";
import { misuse, parseBytes, parseTime, parseWholeNumber } from "../values.js";

export const defineLookup: CommandDefinition = (program, terminal) => {
  const command = program
    .command("lookup")
    .summary("find a record by offset or time, or show a key's history")
    .description("Finds a record through the indexes, reading only what that needs, and shows each step.")
    .argument("[path...]", "partitions, segments or log directories")
    .optionsGroup("What to find:")
    .option("--offset <n>", "the record at this offset, or else the next one", parsedBy(parseWholeNumber))
    .addOption(
      new Option("--timestamp <time>", "the first record at or after this time (epoch milliseconds or ISO 8601)")
        .argParser(parsedBy(parseTime))
        .conflicts("offset"),
    )
    .addOption(
      new Option("--key <key>", "every record with this key (text, hex:... or base64:...), and its current value")
        .argParser(parsedBy(parseBytes))
        .conflicts(["offset", "timestamp"]),
    )
    .option("--show-secrets", "show passwords and keys in the KRaft metadata log")
    .action(async (paths: string[], flags: Flags<LookupOptions> & { readonly key?: Buffer }) => {
      const options = optionsOf(terminal, flags);
      if (flags.key) return printKeyHistory(terminal, paths, flags.key, options);
      if (flags.offset === undefined && flags.timestamp === undefined)
        throw misuse(
          "invalid-value",
          "a lookup needs exactly one thing to look for",
          "give --offset, --timestamp or --key",
        );
      const result = await lookup(paths, options);
      terminal.raiseExitCode(exitCodeOfLookup(result));
      terminal.show(result, (_, shown) => printLookup(terminal, shown, options));
    });
  addExamples(addCommonOptions(addBrokerConfigOption(addSelectionOptions(addSchemaOptions(command)))), {
    "kseg lookup logs/orders-0 --offset 42": "The record that a consumer is stuck at, and where it can resume",
    "kseg lookup logs --topic orders --timestamp 2024-05-01T12:00": "Each partition's offset at noon UTC",
    "kseg lookup logs/accounts-0 --key key-20": "The history of one key",
  });
};
