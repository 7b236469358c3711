import { type ClusterOptions, cluster } from "../../index.js";
import {
  addFailureOptions,
  addFormatOption,
  type FailureFlags,
  type FormatFlags,
  showFindings,
} from "../monitoring.js";
import { addCommonOptions, addExamples, type Flags, optionsOf } from "../options.js";
import { printCluster } from "../printers/cluster.js";
import { printClusterMetrics } from "../printers/metrics.js";
import type { CommandDefinition } from "../program.js";

export const defineCluster: CommandDefinition = (program, terminal) => {
  const command = program
    .command("cluster")
    .summary("compare the nodes of a cluster, and say which copies to trust")
    .description(
      "Shows the quorum, the best copy of each partition, what is missing or has diverged, and what to do, in order. " +
        "Exits with 1 if a node cannot start or data is at risk.",
    )
    .argument("<input...>", "log directories, files from kseg inventory, or both")
    .option("--all", "list every topic and partition, healthy or not")
    .option("--deep", "in log directories, read and check every record")
    .action(async (inputs: string[], flags: Flags<ClusterOptions> & FailureFlags & FormatFlags & { all?: boolean }) => {
      const result = await cluster(inputs, optionsOf(terminal, flags));
      if (flags.format === "prometheus") showFindings(terminal, result, flags, printClusterMetrics);
      else showFindings(terminal, result, flags, (_, shown) => printCluster(terminal, shown, flags.all));
    });
  addExamples(addCommonOptions(addFailureOptions(addFormatOption(command))), {
    "kseg cluster /var/lib/kafka/data --all": "List every topic, and which of its partitions are on this node",
  });
};
