import type { Command } from "commander";
import { type ExplainOptions, explain } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import {
  addCommonOptions,
  addExamples,
  addHighWatermarkOption,
  addLimitOptions,
  addMemoryOptions,
  addNowOption,
  addSelectionOptions,
  addSettingsOptions,
  type Flags,
  optionsOf,
  parsedBy,
} from "../options.js";
import { printExplanations } from "../printers/explain.js";
import type { CommandDefinition } from "../program.js";
import { parseBytes } from "../values.js";

export const defineExplain: CommandDefinition = (program, terminal) => {
  const command: Command = program
    .command("explain")
    .summary("say why a partition is not shrinking")
    .description(
      "Lists what blocks retention and compaction. For each cause it shows the offset, how much data is affected and the command to run " +
        "next. Exits with 1 if it finds damage, or does not find the key.",
    )
    .argument("[partition...]", "one or more partitions")
    .option("--key <key>", "why this key's records are still there (text, hex:... or base64:...)", parsedBy(parseBytes))
    .action(async (paths: string[], flags: Flags<ExplainOptions>) => {
      const options = optionsOf(terminal, flags);
      // One typed path gives one object. Several, or those from --broker-config, give a list.
      const result = await (command.args.length === 1 ? explain(paths[0], options) : explain(paths, options));
      for (const { causes, keyReasons } of [result].flat()) {
        const isDamaged = causes.some(({ code }) => code === "damage" || code === "stops-cleaner");
        if (isDamaged || keyReasons?.length === 0) terminal.raiseExitCode(EXIT.found);
      }
      terminal.show(result, printExplanations);
    });
  addSettingsOptions(addSelectionOptions(addMemoryOptions(addHighWatermarkOption(addLimitOptions(command)))));
  addExamples(addCommonOptions(addNowOption(command)), {
    "kseg explain logs/orders-0 --retention-ms 7d": "Why is data from last year still here?",
    "kseg explain logs/__consumer_offsets-0 --broker-config server.properties": "Why has the cleaner stopped?",
    "kseg explain logs/accounts-0 --key key-20": "Why is a deleted key still on disk?",
  });
};
