import type { Command } from "commander";
import { parseDuration, parseSize } from "../../base/units.js";
import { retain } from "../../index.js";
import { addExamples, parsedBy, positiveSize } from "../options.js";
import { retainView } from "../printers/retain.js";
import type { CommandDefinition } from "../program.js";
import {
  addHighWatermarkOption,
  addWritingOptions,
  type HighWatermarkFlag,
  presentReport,
  type WritingFlags,
  writingOptionsOf,
} from "../writing.js";

export interface LimitFlags {
  readonly retentionMs?: number;
  readonly retentionBytes?: number;
}

interface RetainFlags extends WritingFlags, HighWatermarkFlag, LimitFlags {
  readonly free?: number;
  readonly ignoreFutureTimestamps?: boolean;
}

const limit = (parse: (text: string) => number) =>
  parsedBy((text) => (text === "-1" ? -1 : Math.min(parse(text), Number.MAX_SAFE_INTEGER)));

export const addLimitOptions = (command: Command): Command =>
  command
    .option("--retention-ms <duration>", "how long to keep records, such as 7d; -1 for ever", limit(parseDuration))
    .option("--retention-bytes <size>", "how much to keep of each partition; -1 for all", limit(parseSize));

/** As topic settings. */
export const limitsOf = ({ retentionMs, retentionBytes }: LimitFlags): Record<string, number> => ({
  ...(retentionMs !== undefined && { "retention.ms": retentionMs }),
  ...(retentionBytes !== undefined && { "retention.bytes": retentionBytes }),
});

export const defineRetain: CommandDefinition = (program, terminal) => {
  const command = addLimitOptions(program.command("retain"))
    .summary("delete the oldest segments by time or size, or to make room")
    .description(
      "Deletes whole segments from the start of a log by the broker's rules: below the log start offset, over the size " +
        "limit, past the time limit. It needs no free space, and never assumes a limit.",
    )
    .argument("<path...>", "a partition, or one or more log directories")
    .option(
      "--free <size>",
      "instead, delete the oldest segments of all topics until the disk has this much free",
      positiveSize,
    )
    .option("--ignore-future-timestamps", "date segments without their records from the future")
    .action(async (paths: string[], flags: RetainFlags) => {
      const options = writingOptionsOf(terminal, flags);
      const config = { ...options.config, ...limitsOf(flags) };
      const { highWatermark, free: freeBytes, ignoreFutureTimestamps } = flags;
      const report = await retain(paths, { ...options, config, highWatermark, freeBytes, ignoreFutureTimestamps });
      await presentReport(terminal, flags, report, retainView);
    });
  addExamples(addWritingOptions(addHighWatermarkOption(command)), {
    "kseg retain logs/orders-0 --retention-ms 3d": "See what is older than three days",
    "kseg retain logs --topic 'orders*' --retention-bytes 10GiB --execute": "Cut some topics down to size",
    "kseg retain logs --broker-config server.properties": "What would the broker delete?",
    "kseg retain logs --broker-config server.properties --free 20GB": "Make room on a full disk",
  });
};
