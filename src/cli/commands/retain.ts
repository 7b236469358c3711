import { type RetainOptions, retain } from "../../index.js";
import { addExamples, addHighWatermarkOption, addLimitOptions, type Flags, positiveSize } from "../options.js";
import { retainView } from "../printers/retain.js";
import type { CommandDefinition } from "../program.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

export const defineRetain: CommandDefinition = (program, terminal) => {
  const command = addLimitOptions(program.command("retain"))
    .summary("delete the oldest segments by time or size, or to free disk space")
    .description(
      "Deletes whole segments from the start of a log by the broker's rules: below the log start offset, over the size " +
        "limit, past the time limit. It needs no free space, and never assumes a limit.",
    )
    .argument("[path...]", "partitions or log directories")
    .option(
      "--free <size>",
      "instead, delete the oldest segments of all topics until the disk has this much free",
      positiveSize,
    )
    .option("--ignore-future-timestamps", "ignore timestamps in the future when working out a segment's age")
    .action(async (paths: string[], flags: Flags<RetainOptions> & { readonly free?: number }) => {
      const report = await retain(paths, { ...writingOptionsOf(terminal, flags), freeBytes: flags.free });
      presentReport(terminal, flags, report, retainView);
    });
  addExamples(addWritingOptions(addHighWatermarkOption(command)), {
    "kseg retain logs/orders-0 --retention-ms 3d": "See what is older than three days",
    "kseg retain logs --topic 'orders*' --retention-bytes 10GiB --execute": "Reduce some topics to a size limit",
    "kseg retain logs --broker-config server.properties": "What would the broker delete?",
    "kseg retain logs --broker-config server.properties --free 20GB": "Free space on a full disk",
  });
};
