import { Option } from "commander";
import { type ExportOptions, exportRecords } from "../../index.js";
import {
  addBrokerConfigOption,
  addCommonOptions,
  addExamples,
  addMemoryOptions,
  addSchemaOptions,
  addSelectionOptions,
  type Flags,
} from "../options.js";
import { printExport } from "../printers/export.js";
import type { CommandDefinition } from "../program.js";
import { addQueryOptions, type QueryFlags, queryOptionsOf } from "../query-options.js";
import { writingOptionsOf } from "../writing.js";

export const defineExport: CommandDefinition = (program, terminal) => {
  const command = program
    .command("export")
    .summary("write records to Parquet or CSV files")
    .description(
      "Writes a file for each partition, with the columns topic, partition, offset, timestamp, key, value and headers. " +
        "With schemas, key and value are decoded. Exits with 1 if something could not be read or decoded.",
    )
    .argument("[path...]", "segments, partitions or log directories")
    .optionsGroup("What to write:")
    .option("--output <dir>", "a new or empty directory for the files (required)")
    .addOption(new Option("--format <name>", "the kind of file (default: parquet)").choices(["parquet", "csv"]))
    .option("--show-secrets", "include metadata records that hold passwords and SCRAM keys")
    .action(async (paths: string[], flags: Flags<ExportOptions> & QueryFlags) => {
      const query = queryOptionsOf(terminal, flags);
      terminal.show(await exportRecords(paths, { ...writingOptionsOf(terminal, flags), ...query }), printExport);
    });
  addCommonOptions(
    addBrokerConfigOption(addSelectionOptions(addMemoryOptions(addQueryOptions(addSchemaOptions(command)), "176MiB"))),
  );
  addExamples(command, {
    "kseg export logs --topic orders --output orders": "A topic as Parquet, for DuckDB or Spark",
    "kseg export accounts-0 --latest --format csv --output current": "Each key's current value, for a spreadsheet",
  });
};
