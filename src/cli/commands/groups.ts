import { Option } from "commander";
import { parseWholeNumber } from "../../base/units.js";
import { groups } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import {
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  repeated,
  type SelectionFlags,
  selectionOf,
} from "../options.js";
import { printGroups, printGroupsCsv, printMissingPartitions } from "../printers/groups.js";
import type { CommandDefinition } from "../program.js";
import { addBrokerSettingsOptions, type SettingsFlags, settingsOf } from "../settings-options.js";
import type { CommonFlags } from "../terminal.js";

interface GroupsFlags extends CommonFlags, SelectionFlags, SettingsFlags {
  readonly group?: string[];
  readonly csv?: boolean;
}

export const defineGroups: CommandDefinition = (program, terminal) => {
  const command = program
    .command("groups")
    .summary("list consumer groups' committed offsets")
    .description(
      "Replays __consumer_offsets as a coordinator would, and lists each group's committed offsets and how much of the " +
        "log it takes up. Aborted and undecided commits do not count.",
    )
    .argument("<path...>", "log directories, or a partition of __consumer_offsets")
    .option("--group <glob>", "only groups that match (repeatable)", repeated(String))
    .option("--topic <glob>", "only offsets in topics that match (repeatable)", repeated(String))
    .option("--partition <n>", "only offsets in this partition (repeatable)", repeated(parseWholeNumber))
    .addOption(new Option("--csv", "write what kafka-consumer-groups.sh --from-file takes").conflicts("json"))
    .action(async (paths: string[], flags: GroupsFlags) => {
      const options = { ...terminal.libraryOptions, ...selectionOf(flags), ...settingsOf(flags), groups: flags.group };
      const result = await groups(paths, options);
      const isUnknownGroup = flags.group !== undefined && result.groups.length === 0;
      if (result.problems.length > 0 || isUnknownGroup) terminal.raiseExitCode(EXIT.found);
      terminal.show(result, flags.csv ? printGroupsCsv : printGroups);
      printMissingPartitions(terminal, result);
    });
  addExamples(addCommonOptions(addBrokerSettingsOptions(addMemoryOptions(command))), {
    "kseg groups logs": "Every group's offsets, and who writes the most",
    "kseg groups logs --group billing --csv > billing.csv": "Save one group's, to restore them later",
  });
};
