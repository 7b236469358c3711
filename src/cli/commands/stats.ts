import { type StatsOptions, stats } from "../../index.js";
import { addFormatOption, type FormatFlags } from "../monitoring.js";
import {
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  addSelectionOptions,
  addSettingsOptions,
  type Flags,
  optionsOf,
} from "../options.js";
import { printStatsMetrics } from "../printers/metrics.js";
import { printStats } from "../printers/stats.js";
import type { CommandDefinition } from "../program.js";

export const defineStats: CommandDefinition = (program, terminal) => {
  const command = program
    .command("stats")
    .summary("show disk usage by topic, partition and segment")
    .description(
      "Adds up a log directory by topic and partition from file sizes alone, or lists a partition's segments with their " +
        "offsets, times and codecs.",
    )
    .argument("[path...]", "log directories, partitions or segments")
    .option("--deep", "also read every record: how much is live, and which keys use the most space")
    .option("--all", "list every row, however long the tables get")
    .action(async (paths: string[], flags: Flags<StatsOptions> & FormatFlags & { readonly all?: boolean }) => {
      const result = await stats(paths, optionsOf(terminal, flags));
      if (flags.format === "prometheus") terminal.show(result, printStatsMetrics);
      else terminal.show(result, (_, shown) => printStats(terminal, shown, flags.all === true));
    });
  addExamples(addCommonOptions(addSettingsOptions(addMemoryOptions(addSelectionOptions(addFormatOption(command))))), {
    "kseg stats /disk1/kafka /disk2/kafka": "What is using this broker's disks?",
    "kseg stats logs/orders-0": "One partition, segment by segment",
    "kseg stats logs --topic accounts --deep": "How much of a compacted topic is still live?",
  });
};
