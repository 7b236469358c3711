import { InvalidArgumentError, Option } from "commander";
import { type CompactOptions, compact } from "../../index.js";
import { addExamples, addHighWatermarkOption, addMemoryOptions, type Flags } from "../options.js";
import { compactView } from "../printers/compact.js";
import type { CommandDefinition } from "../program.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

type CompactFlags = Flags<CompactOptions> & { readonly purgeTombstones?: boolean; readonly keepTombstones?: boolean };

function ratio(text: string): number {
  if (!/^(0?\.\d+|[01](\.0*)?)$/.test(text)) throw new InvalidArgumentError("It must be a number from 0 to 1.");
  return Number(text);
}

export const defineCompact: CommandDefinition = (program, terminal) => {
  const command = program
    .command("compact")
    .alias("compact-dir")
    .summary("keep each key's latest record, as the log cleaner does")
    .description(
      "Removes superseded records, aborted transactions and expired tombstones by the rules of Kafka's log cleaner, and " +
        "merges small segments. In a log directory, it only works on topics that are known to be compacted.",
    )
    .argument("[path...]", "partitions or log directories")
    .option("--include-active", "roll the active segment first, and clean it too")
    .addOption(
      new Option("--purge-tombstones", "remove tombstones now, without waiting for delete.retention.ms").conflicts(
        "keepTombstones",
      ),
    )
    .option("--keep-tombstones", "keep all tombstones, and do not schedule their removal")
    .option("--min-dirty-ratio <ratio>", "skip logs whose dirty ratio is at most this", ratio)
    .action(async (paths: string[], flags: CompactFlags) => {
      const tombstones = flags.purgeTombstones ? "purge" : flags.keepTombstones ? "keep" : "expire";
      const report = await compact(paths, { ...writingOptionsOf(terminal, flags), tombstones });
      presentReport(terminal, flags, report, compactView);
    });
  addExamples(addWritingOptions(addMemoryOptions(addHighWatermarkOption(command))), {
    "kseg compact logs/__consumer_offsets-0": "See what would be removed",
    "kseg compact logs/accounts-0 --output /mnt/trial": "Try it on a copy",
    "kseg compact logs --execute --backup /mnt/backup": "Clean every compacted topic, with a backup for kseg undo",
  });
};
