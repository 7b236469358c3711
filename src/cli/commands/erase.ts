import { Option } from "commander";
import { checkErasure, type EraseOptions, erase } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import { type KeyFlags, keysOf } from "../key-file.js";
import {
  addExamples,
  addMemoryOptions,
  addSchemaOptions,
  addWhereOption,
  type Flags,
  optionsOf,
  repeated,
} from "../options.js";
import { eraseView } from "../printers/erase.js";
import { printErasureCheck } from "../printers/erasure-check.js";
import type { CommandDefinition } from "../program.js";
import { addKeyAndHeaderOptions } from "../query-options.js";
import { parseWholeNumber } from "../values.js";
import { addWritingOptions, presentReport, writingOptionsOf } from "../writing.js";

interface EraseFlags extends Flags<EraseOptions>, KeyFlags {
  readonly offset?: EraseOptions["offsets"];
  readonly header?: EraseOptions["headers"];
  readonly check?: boolean;
}

function parseRange(text: string) {
  const [, first = text, last = text] = /^(\d+)-(\d+)$/.exec(text) ?? [];
  return { firstOffset: parseWholeNumber(first), lastOffset: parseWholeNumber(last) };
}

export const defineErase: CommandDefinition = (program, terminal) => {
  const check = new Option("--check", "change nothing: search every file, and report what matches or cannot be read");
  const command = program
    .command("erase")
    .summary("remove chosen records, such as a leaked secret")
    .description(
      "Removes the records that match all the given filters, from both closed and active segments. All other records " +
        "keep their offsets, and transaction markers, producer state and the log's end stay as they are.",
    )
    .argument("[path...]", "partitions, backups, or log directories with --topic")
    .optionsGroup("Which records:")
    .option("--offset <n[-m]>", "at this offset or in this range (repeatable; any may match)", repeated(parseRange));
  addSchemaOptions(addWhereOption(addKeyAndHeaderOptions(command)))
    .optionsGroup("Checking afterwards:")
    .addOption(check.conflicts(["execute", "output", "backup"]))
    .action(async (paths: string[], flags: EraseFlags) => {
      const filters = { offsets: flags.offset, keys: keysOf(terminal, flags), headers: flags.header };
      if (flags.check) {
        const report = await checkErasure(paths, { ...optionsOf(terminal, flags), ...filters });
        if (!report.isClean) terminal.raiseExitCode(EXIT.found);
        return terminal.show(report, printErasureCheck);
      }
      const report = await erase(paths, { ...writingOptionsOf(terminal, flags), ...filters });
      if (report.partitions.some(({ details }) => details?.undecodableRecords)) terminal.raiseExitCode(EXIT.found);
      presentReport(terminal, flags, report, eraseView);
    });
  addExamples(addWritingOptions(addMemoryOptions(command)), {
    "kseg erase logs/orders-0 --offset 42": "See what removing a poison record would do",
    "kseg erase logs --topic accounts --key key-20 --execute": "Remove every record of one key",
    "kseg erase logs --topic accounts --key key-20 --check": "Show that none is left; exits with 1 if any is",
  });
};
