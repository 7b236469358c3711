import { Option } from "commander";
import { parseBytes, parseTime, parseWholeNumber } from "../../base/units.js";
import { lookup } from "../../index.js";
import {
  addCommonOptions,
  addExamples,
  addSelectionOptions,
  parsedBy,
  type SelectionFlags,
  selectionOf,
} from "../options.js";
import { printKeyHistory } from "../printers/key-history.js";
import { exitCodeOfLookup, printLookup } from "../printers/lookup.js";
import type { CommandDefinition } from "../program.js";
import type { CommonFlags } from "../terminal.js";

interface LookupFlags extends CommonFlags, SelectionFlags {
  readonly offset?: number;
  readonly timestamp?: bigint;
  readonly key?: Buffer;
  readonly showSecrets?: boolean;
}

export const defineLookup: CommandDefinition = (program, terminal) => {
  const command = program
    .command("lookup")
    .summary("find a record by offset or time and show the way to it, or a key's history")
    .description("Finds a record through the indexes, reading only what that needs, and shows each step.")
    .argument("<path>", "a partition, a segment or a log directory")
    .optionsGroup("What to find:")
    .option("--offset <n>", "the record at this offset, or else the next one", parsedBy(parseWholeNumber))
    .addOption(
      new Option("--timestamp <time>", "the first record dated then or later (epoch milliseconds or ISO 8601)")
        .argParser(parsedBy(parseTime))
        .conflicts("offset"),
    )
    .addOption(
      new Option("--key <key>", "every record with this key (text, hex:... or base64:...), and its current value")
        .argParser(parsedBy(parseBytes))
        .conflicts(["offset", "timestamp"]),
    )
    .option("--show-secrets", "show passwords and keys in the KRaft metadata log")
    .action(async (path: string, flags: LookupFlags) => {
      if (flags.key) {
        const { json, showSecrets } = flags;
        return printKeyHistory(terminal, path, flags.key, { ...selectionOf(flags), json, showSecrets });
      }
      const { offset, timestamp, showSecrets } = flags;
      const options = { ...terminal.libraryOptions, ...selectionOf(flags), offset, timestamp, showSecrets };
      const result = await lookup(path, options);
      terminal.raiseExitCode(exitCodeOfLookup(result));
      terminal.show(result, (terminal, result) => printLookup(terminal, result, options));
    });
  addExamples(addCommonOptions(addSelectionOptions(command)), {
    "kseg lookup logs/orders-0 --offset 42": "The record that a consumer is stuck at, and where it can go on",
    "kseg lookup logs --topic orders --timestamp 2024-05-01T12:00": "Where each partition stood at noon UTC",
    "kseg lookup logs/accounts-0 --key key-20": "What became of one key",
  });
};
