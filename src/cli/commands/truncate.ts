import { type TruncateOptions, truncate } from "../../index.js";
import { addExamples, type Flags, parsedBy } from "../options.js";
import { truncateView } from "../printers/truncate.js";
import type { CommandDefinition } from "../program.js";
import { parseInteger, parseTime } from "../values.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

/** A bare number is always an offset, so epoch milliseconds need a sign of their own. */
function parsePoint(text: string): TruncateOptions["after"] {
  return /^-?\d+$/.test(text) ? { offset: parseInteger(text) } : { timestamp: parseTime(text.replace(/^@/, "")) };
}

export const defineTruncate: CommandDefinition = (program, terminal) => {
  const command = program
    .command("truncate")
    .summary("remove the start or end of a log, or copy a range of offsets")
    .description(
      "Removes all records before a point, after a point, or both, and keeps epochs, snapshots, transaction indexes and " +
        "checkpoints correct. A point is an offset, which is itself kept, or a time: ISO 8601, or @ followed by epoch milliseconds.",
    )
    .argument("[path...]", "partitions, or log directories with --topic")
    .optionsGroup("Where to truncate:")
    .option("--before <offset|time>", "remove what comes before this", parsedBy(parsePoint))
    .option(
      "--after <offset|time>",
      "remove what comes after this, which lowers the log end offset",
      parsedBy(parsePoint),
    )
    .action(async (paths: string[], flags: Flags<TruncateOptions>) => {
      presentReport(terminal, flags, await truncate(paths, writingOptionsOf(terminal, flags)), truncateView);
    });
  addExamples(addWritingOptions(command), {
    "kseg truncate logs/orders-0 --after 99 --backup /mnt/safe --execute": "Make 99 the last record",
    "kseg truncate logs --topic orders --before 2024-05-01": "Plan to delete all records from before May",
    "kseg truncate logs/orders-0 --before 20 --after 69 --output slice": "Copy fifty offsets out",
  });
};
