import { Option } from "commander";
import { type RepairOptions, repair } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import { addExamples, type Flags, repeated } from "../options.js";
import { remainingOf, repairView } from "../printers/repair.js";
import type { CommandDefinition } from "../program.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

/** `backup` is false for `--no-backup`. */
type RepairFlags = Flags<Omit<RepairOptions, "backup">> & { readonly backup?: string | false };

export const defineRepair: CommandDefinition = (program, terminal) => {
  const command = program
    .command("repair")
    .summary("fix what verify finds")
    .description(
      "Applies every fix that loses no whole record, and lists what needs a decision. With --salvage it also removes " +
        "damaged ranges, and keeps every intact batch after them. Exits with 1 if an error or a warning remains, and " +
        "with 4 if records were lost.",
    )
    .argument("[path...]", "partitions or log directories")
    .optionsGroup("For damage, where another replica is healthy:")
    .option(
      "--from <replica>",
      "copy damaged or missing batches from this replica or log directory (repeatable)",
      repeated(String),
    )
    .option(
      "--refetch",
      "truncate each log before its damage, so that the broker fetches the rest; needs --backup or --no-backup",
    )
    .optionsGroup("Fixes that lose records:")
    .option("--salvage", "remove damaged ranges; needs --backup or --no-backup")
    .addOption(
      new Option("--overlap <segment>", "which segment to keep where two have the same offsets").choices([
        "earlier",
        "later",
      ]),
    )
    .action(async (paths: string[], { backup, ...others }: RepairFlags) => {
      const flags = { ...others, backup: backup || undefined, noBackup: backup === false };
      const report = await repair(paths, writingOptionsOf(terminal, flags));
      if (report.partitions.some(({ outcome, details }) => outcome === "done" && details?.losses.length))
        terminal.raiseExitCode(EXIT.lossy);
      const lacking = (flags.salvage || flags.refetch) && backup === undefined ? ["--backup", "DIR"] : [];
      presentReport(terminal, flags, report, { ...repairView, ...remainingOf(terminal, report) }, lacking);
    });
  // Declared after --backup, so that commander does not make a backup the default.
  addWritingOptions(command)
    .optionsGroup("Fixes that lose records:")
    .option("--no-backup", "permanently delete the data that is removed");
  addExamples(command, {
    "kseg repair logs": "See what can be fixed with no record lost",
    "kseg repair logs/orders-0 --from /disk2/kafka/orders-0": "See what can be restored from a copy of another replica",
    "kseg repair logs/orders-0 --refetch": "See where to truncate, so that the broker fetches the rest from a replica",
    "kseg repair logs/orders-0 --salvage": "See which records would be lost by removing the damage",
    "kseg repair logs/orders-0 --salvage --backup saved --execute": "Remove the damage, and keep the original files",
  });
};
