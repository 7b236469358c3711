import { Option } from "commander";
import { type GroupsOptions, groups } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import {
  addBrokerSettingsOptions,
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  type Flags,
  optionsOf,
  repeated,
} from "../options.js";
import { printGroups, printGroupsCsv, printMissingPartitions } from "../printers/groups.js";
import type { CommandDefinition } from "../program.js";
import { parseWholeNumber } from "../values.js";

type GroupsFlags = Flags<GroupsOptions> & { readonly group?: string[]; readonly csv?: boolean };

export const defineGroups: CommandDefinition = (program, terminal) => {
  const command = program
    .command("groups")
    .summary("list consumer groups' committed offsets")
    .description(
      "Replays __consumer_offsets as a coordinator would, and lists each group's committed offsets, its lag, and how " +
        "much space it uses in the log. Commits in aborted or open transactions are ignored.",
    )
    .argument("[path...]", "log directories, or a partition of __consumer_offsets")
    .option("--group <glob>", "only groups that match (repeatable)", repeated(String))
    .option("--topic <glob>", "only offsets in topics that match (repeatable)", repeated(String))
    .option("--partition <n>", "only offsets in this partition (repeatable)", repeated(parseWholeNumber))
    .addOption(new Option("--csv", "write CSV for kafka-consumer-groups.sh --from-file").conflicts("json"))
    .action(async (paths: string[], flags: GroupsFlags) => {
      const result = await groups(paths, { ...optionsOf(terminal, flags), groups: flags.group });
      if (flags.group !== undefined && result.groups.length === 0) terminal.raiseExitCode(EXIT.found);
      terminal.show(result, flags.csv ? printGroupsCsv : printGroups);
      printMissingPartitions(terminal, result);
    });
  addExamples(addCommonOptions(addBrokerSettingsOptions(addMemoryOptions(command))), {
    "kseg groups logs": "Every group's offsets, and who writes the most",
    "kseg groups logs --group billing --csv > billing.csv": "Save one group's offsets, to restore them later",
  });
};
