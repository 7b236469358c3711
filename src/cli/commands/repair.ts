import { Option } from "commander";
import { repair } from "../../index.js";
import type { OverlapChoice } from "../../rewrite/repair/logs.js";
import { EXIT } from "../exit-codes.js";
import { addExamples } from "../options.js";
import { remainingOf, repairView } from "../printers/repair.js";
import type { CommandDefinition } from "../program.js";
import { addWritingOptions, presentReport, type WritingFlags, writingOptionsOf } from "../writing.js";

interface RepairFlags extends Omit<WritingFlags, "backup"> {
  readonly salvage?: boolean;
  readonly overlap?: OverlapChoice;
  /** False for `--no-backup`. */
  readonly backup?: string | false;
}

export const defineRepair: CommandDefinition = (program, terminal) => {
  const command = program
    .command("repair")
    .summary("fix what verify finds")
    .description(
      "Applies every fix that loses no whole record, and lists what needs a decision. With --salvage it also cuts out " +
        "damaged ranges, and keeps every intact batch behind them. Exits with 1 if an error or a warning is left, and " +
        "with 4 if records were lost.",
    )
    .argument("<path>", "a partition or a log directory")
    .optionsGroup("Fixes that lose records:")
    .option("--salvage", "cut out damaged ranges; needs --backup or --no-backup")
    .addOption(
      new Option("--overlap <segment>", "which of two segments keeps offsets that both have").choices([
        "earlier",
        "later",
      ]),
    )
    .action(async (path: string, { salvage, overlap, backup, ...others }: RepairFlags) => {
      const flags = { ...others, backup: backup === false ? undefined : backup };
      const noBackup = backup === false;
      const report = await repair(path, { ...writingOptionsOf(terminal, flags), salvage, overlap, noBackup });
      if (report.partitions.some(({ outcome, details }) => outcome === "done" && details?.losses.length))
        terminal.raiseExitCode(EXIT.lossy);
      const lacking = salvage && backup === undefined ? ["--backup", "DIR"] : [];
      await presentReport(terminal, flags, report, { ...repairView, ...remainingOf(terminal, report) }, lacking);
    });
  // Declared behind --backup, so that commander does not make a backup the default.
  addWritingOptions(command)
    .optionsGroup("Fixes that lose records:")
    .option("--no-backup", "discard those ranges for good");
  addExamples(command, {
    "kseg repair logs": "See what can be fixed with no record lost",
    "kseg repair logs/orders-0 --salvage": "See what cutting out the damage would cost",
    "kseg repair logs/orders-0 --salvage --backup saved --execute": "Cut it out, and keep the original files",
  });
};
