import { Option } from "commander";
import { ENCODINGS, type PrintSettings } from "../dump/settings.js";
import { addCommonOptions, addExamples, addSelectionOptions, type SelectionFlags, selectionOf } from "../options.js";
import type { CommandDefinition } from "../program.js";

interface DumpFlags extends SelectionFlags, PrintSettings {
  readonly records?: boolean;
  readonly control?: boolean;
  readonly allFiles?: boolean;
}

export const defineDump: CommandDefinition = (program, terminal) => {
  const command = program
    .command("dump")
    .alias("dump-segments")
    .summary("show batches, records or any other file that Kafka keeps")
    .description(
      "Show the batches or records of a segment, partition or log directory, or the entries of any other file.",
    )
    .argument("<path...>", "files, partitions or log directories")
    .optionsGroup("What to show:")
    .option("-r, --records", "records instead of batches")
    .option("--control", "records, with transaction markers and KRaft control records among them")
    .option("--all-files", "of a directory, also the indexes, snapshots and checkpoints")
    .addOption(new Option("--encoding <name>", "how to write keys and values (default: utf8)").choices(ENCODINGS))
    .option("--show-secrets", "do not hide passwords and SCRAM keys in metadata records");
  addCommonOptions(addSelectionOptions(command));
  addExamples(command, {
    "kseg dump orders-0": "every batch of a partition",
    "kseg dump orders-0 --records --json": "every record, as JSON lines",
  });
  command.action(async (paths: string[], flags: DumpFlags) => {
    const { Dump } = await import("../dump/dump.js");
    await new Dump(terminal, {
      selection: selectionOf(flags),
      query: { includeControl: flags.control },
      settings: flags,
      showsRecords: Boolean(flags.records || flags.control),
      showsAllFiles: flags.allFiles ?? false,
    }).paths(paths);
  });
};
