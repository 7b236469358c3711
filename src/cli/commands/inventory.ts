import { type InventoryOptions, inventory } from "../../index.js";
import { plural, toJson } from "../../text.js";
import { addBrokerSettingsOptions, addCommonOptions, addExamples, type Flags, optionsOf } from "../options.js";
import type { CommandDefinition } from "../program.js";

export const defineInventory: CommandDefinition = (program, terminal) => {
  const command = program
    .command("inventory")
    .summary("describe one node in a small file, for kseg cluster")
    .description(
      "Writes one JSON document about a node: its identity, metadata and findings, and each partition's offsets and " +
        "epochs. It contains no keys, values, headers or secrets. Exits with 0 once it is written, even if it found problems.",
    )
    .argument("[path...]", "the node's log directories")
    .option("--deep", "read and check every record, not only the end of each log")
    .action(async (paths: string[], flags: Flags<InventoryOptions>) => {
      const result = await inventory(paths, optionsOf(terminal, flags));
      terminal.out.line(toJson(result));
      const { node, partitions, findings } = result;
      const harmful = findings.filter(({ severity }) => severity !== "note").length;
      terminal.remark(
        `Node ${node.id}: ${plural(partitions.length, "partition")}, ${plural(harmful, "error or warning", "errors or warnings")}.`,
      );
    });
  addExamples(addCommonOptions(addBrokerSettingsOptions(command)), {
    "kseg inventory --broker-config server.properties": "Describe a whole node; redirect the output to a file",
    "kseg inventory /var/lib/kafka/data --deep": "Also check every record",
  });
};
