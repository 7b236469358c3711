import { type DiffOptions, diff } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import {
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  addSchemaOptions,
  addSelectionOptions,
  addSettingsOptions,
  type Flags,
  optionsOf,
} from "../options.js";
import { printDiff } from "../printers/diff.js";
import type { CommandDefinition } from "../program.js";

export const defineDiff: CommandDefinition = (program, terminal) => {
  const command = program
    .command("diff")
    .summary("compare two replicas by their records")
    .description(
      "Compares two partitions record by record, even if their codecs and segments differ. Shows the first " +
        "difference that retention and compaction do not explain.",
    )
    .argument("<a>", "a partition, a segment, or a log directory with --topic")
    .argument("<b>", "another")
    .action(async (a: string, b: string, flags: Flags<DiffOptions>) => {
      const result = await diff(a, b, optionsOf(terminal, flags));
      if (!["same", "equivalent"].includes(result.verdict)) terminal.raiseExitCode(EXIT.found);
      terminal.show(result, printDiff);
    });
  addExamples(addCommonOptions(addSettingsOptions(addMemoryOptions(addSelectionOptions(addSchemaOptions(command))))), {
    "kseg diff logs/orders-0 /disk2/kafka/orders-0": "Where do two replicas diverge?",
    "kseg diff accounts-0 logs/accounts-0": "Does a saved copy have the same value for every key?",
  });
};
