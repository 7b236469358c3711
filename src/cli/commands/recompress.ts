import { Option } from "commander";
import { CODEC_NAMES } from "../../codec/index.js";
import { compareCodecs, type RecompressOptions, recompress } from "../../index.js";
import { addExamples, type Flags, optionsOf, parsedBy } from "../options.js";
import { printComparison, recompressView } from "../printers/recompress.js";
import type { CommandDefinition } from "../program.js";
import type { Terminal } from "../terminal.js";
import { misuse, parseInteger } from "../values.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

type RecompressFlags = Flags<Partial<RecompressOptions>>;

export const defineRecompress: CommandDefinition = (program, terminal) => {
  const command = program
    .command("recompress")
    .summary("change the compression codec, or compare codecs")
    .description(
      "Rewrites every batch with another codec. Offsets, records, timestamps and producer state stay as they are. With no " +
        "--codec it measures each codec on a sample instead.",
    )
    .argument("[path...]", "partitions or log directories")
    .addOption(
      new Option("--codec <codec>", "the new codec; topic means each topic's compression.type").choices([
        ...CODEC_NAMES,
        "topic",
      ]),
    )
    .option("--level <n>", "gzip: 1 to 9 (default 6); zstd: up to 22 (default 3)", parsedBy(parseInteger))
    .action(async (paths: string[], flags: RecompressFlags) => {
      const { codec } = flags;
      if (codec === undefined) return compare(terminal, paths, flags);
      const report = await recompress(paths, { ...writingOptionsOf(terminal, flags), codec });
      presentReport(terminal, flags, report, recompressView);
    });
  addExamples(addWritingOptions(command), {
    "kseg recompress logs/orders-0": "Which codec would save most?",
    "kseg recompress logs/orders-0 --codec zstd --level 9 --execute": "Recompress it with zstd",
    "kseg recompress logs --codec topic": "Plan to convert old segments to each topic's compression.type",
  });
};

async function compare(terminal: Terminal, paths: string[], flags: RecompressFlags): Promise<void> {
  if ([flags.execute, flags.output, flags.backup, flags.level].some((flag) => flag !== undefined))
    throw misuse("needs-codec", "without --codec, recompress only compares codecs", "name one with --codec");
  terminal.show(await compareCodecs(paths, optionsOf(terminal, flags)), printComparison);
}
