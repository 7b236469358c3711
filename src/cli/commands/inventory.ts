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
        "epochs. It holds no key, value, header or secret. Exits with 0 once it is written, whatever it found.",
    )
    .argument("[path...]", "the node's log directories")
    .option("--deep", "read and check every record, not only each log's tail")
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
    "kseg inventory --broker-config server.properties": "All of a node; redirect it to a file",
    "kseg inventory /var/lib/kafka/data --deep": "With every record checked",
  });
};
