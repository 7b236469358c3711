import { Option } from "commander";
import { usageError } from "../../base/errors.js";
import { parseInteger } from "../../base/units.js";
import { CODEC_NAMES, type CodecName } from "../../codec/compression/codec.js";
import { compareCodecs, recompress } from "../../index.js";
import { addExamples, parsedBy, selectionOf } from "../options.js";
import { printComparison, recompressView } from "../printers/recompress.js";
import type { CommandDefinition } from "../program.js";
import type { Terminal } from "../terminal.js";
import { addWritingOptions, presentReport, type WritingFlags, writingOptionsOf } from "../writing.js";

interface RecompressFlags extends WritingFlags {
  readonly codec?: CodecName | "topic";
  readonly level?: number;
}

export const defineRecompress: CommandDefinition = (program, terminal) => {
  const command = program
    .command("recompress")
    .summary("store the same batches under another codec, or compare codecs")
    .description(
      "Rewrites every batch with another codec. Offsets, records, timestamps and producer state stay as they are. With no " +
        "--codec it measures each codec on a sample instead.",
    )
    .argument("<path...>", "a partition, or one or more log directories")
    .addOption(
      new Option("--codec <codec>", "topic means each topic's compression.type").choices([...CODEC_NAMES, "topic"]),
    )
    .option("--level <n>", "gzip: 1 to 9 (default 6); zstd: up to 22 (default 3)", parsedBy(parseInteger))
    .action(async (paths: string[], flags: RecompressFlags) => {
      const { codec, level } = flags;
      if (codec === undefined) return compare(terminal, paths, flags);
      await presentReport(
        terminal,
        flags,
        await recompress(paths, { ...writingOptionsOf(terminal, flags), codec, level }),
        recompressView,
      );
    });
  addExamples(addWritingOptions(command), {
    "kseg recompress logs/orders-0": "Which codec would save most?",
    "kseg recompress logs/orders-0 --codec zstd --level 9 --execute": "Change it",
    "kseg recompress logs --codec topic": "Plan to bring old segments to each topic's compression.type",
  });
};

async function compare(terminal: Terminal, [path, ...others]: string[], flags: RecompressFlags): Promise<void> {
  if ([flags.execute, flags.output, flags.backup, flags.level].some((flag) => flag !== undefined)) {
    throw usageError({
      code: "needs-codec",
      problem: "without --codec, recompress only compares codecs",
      remedy: "name one with --codec",
    });
  }
  if (others.length > 0) {
    throw usageError({
      code: "needs-codec",
      problem: "codecs are compared on one path at a time",
      remedy: "name one path, or a codec with --codec",
    });
  }
  const comparison = await compareCodecs(path, { ...terminal.libraryOptions, ...selectionOf(flags) });
  terminal.show(comparison, printComparison);
}
