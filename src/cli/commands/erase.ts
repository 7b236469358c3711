import { parseBytes, parseWholeNumber } from "../../base/units.js";
import { erase } from "../../index.js";
import type { HeaderFilter } from "../../inspect/query/filter.js";
import type { OffsetRange } from "../../rewrite/erase/erase.js";
import { addExamples, addMemoryOptions, parseHeader, repeated } from "../options.js";
import { eraseView } from "../printers/surgery.js";
import type { CommandDefinition } from "../program.js";
import { addWritingOptions, presentReport, type WritingFlags, writingOptionsOf } from "../writing.js";

interface EraseFlags extends WritingFlags {
  readonly offset?: OffsetRange[];
  readonly key?: Uint8Array[];
  readonly header?: HeaderFilter[];
}

function parseRange(text: string): OffsetRange {
  const [, first = text, last = text] = /^(\d+)-(\d+)$/.exec(text) ?? [];
  return { firstOffset: parseWholeNumber(first), lastOffset: parseWholeNumber(last) };
}

export const defineErase: CommandDefinition = (program, terminal) => {
  const command = program
    .command("erase")
    .summary("remove chosen records, such as a leaked secret")
    .description(
      "Removes the records that pass all the given filters, from closed and active segments alike. All other records " +
        "keep their offsets, and transaction markers, producer state and the log's end stay as they are.",
    )
    .argument("<path>", "a partition, or a log directory with --topic")
    .optionsGroup("Which records:")
    .option("--offset <n[-m]>", "at this offset or in this range (repeatable: any)", repeated(parseRange))
    .option("--key <key>", "with this key, as text, hex:... or base64:... (repeatable: any)", repeated(parseBytes))
    .option("--header <name[=value]>", "with this header (repeatable: all)", repeated(parseHeader))
    .action(async (path: string, flags: EraseFlags) => {
      const { offset: offsets, key: keys, header: headers } = flags;
      const report = await erase(path, { ...writingOptionsOf(terminal, flags), offsets, keys, headers });
      await presentReport(terminal, flags, report, eraseView);
    });
  addExamples(addWritingOptions(addMemoryOptions(command)), {
    "kseg erase logs/orders-0 --offset 42": "See what removing a poison record would do",
    "kseg erase logs --topic accounts --key key-20 --execute": "Remove every record of one key",
  });
};
