import { type ReindexOptions, reindex } from "../../index.js";
import { addExamples, type Flags } from "../options.js";
import { reindexView, remainingOf } from "../printers/repair.js";
import type { CommandDefinition } from "../program.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

export const defineReindex: CommandDefinition = (program, terminal) => {
  const command = program
    .command("reindex")
    .summary("rebuild wrong or missing indexes from the log")
    .description(
      "Rebuilds the offset, time and transaction indexes that are wrong or missing, as a broker's recovery would, and " +
        "changes no batch. Exits with 1 if an error or a warning remains.",
    )
    .argument("[path...]", "partitions or log directories")
    .option("--all", "also rebuild indexes that are correct")
    .action(async (paths: string[], flags: Flags<ReindexOptions>) => {
      const report = await reindex(paths, writingOptionsOf(terminal, flags));
      presentReport(terminal, flags, report, { ...reindexView, ...remainingOf(terminal, report) });
    });
  addExamples(addWritingOptions(command), {
    "kseg reindex logs": "See which indexes are wrong",
    "kseg reindex logs/orders-0 --all --config index.interval.bytes=1KiB --execute": "Make all of them denser",
  });
};
