import { parseBytes, parseTime } from "../../base/units.js";
import { explain } from "../../index.js";
import { EXIT } from "../exit-codes.js";
import {
  addCommonOptions,
  addExamples,
  addSelectionOptions,
  parsedBy,
  type SelectionFlags,
  selectionOf,
} from "../options.js";
import { printExplanation } from "../printers/explain.js";
import type { CommandDefinition } from "../program.js";
import { addSettingsOptions, type SettingsFlags, settingsOf } from "../settings-options.js";
import type { CommonFlags } from "../terminal.js";
import { addHighWatermarkOption, type HighWatermarkFlag } from "../writing.js";
import { addLimitOptions, type LimitFlags, limitsOf } from "./retain.js";

interface ExplainFlags extends CommonFlags, SelectionFlags, SettingsFlags, HighWatermarkFlag, LimitFlags {
  readonly key?: Uint8Array;
  readonly now?: bigint;
}

export const defineExplain: CommandDefinition = (program, terminal) => {
  const command = program
    .command("explain")
    .summary("say why a partition is not shrinking")
    .description(
      "Names what holds back retention and compaction, each with its offset, the bytes behind it and the command to run " +
        "next. Exits with 1 if it meets damage, or the key is not there.",
    )
    .argument("<partition>", "a partition's directory")
    .option("--key <key>", "why this key's records are still there (text, hex:... or base64:...)", parsedBy(parseBytes))
    .action(async (path: string, flags: ExplainFlags) => {
      const { key, now, highWatermark } = flags;
      const settings = settingsOf(flags);
      const config = { ...settings.config, ...limitsOf(flags) };
      const options = { ...terminal.libraryOptions, ...selectionOf(flags), ...settings };
      const result = await explain(path, { ...options, config, key, now, highWatermark });
      const isDamaged = result.causes.some(({ code }) => code === "damage" || code === "stops-cleaner");
      if (isDamaged || result.keyReasons?.length === 0) terminal.raiseExitCode(EXIT.found);
      terminal.show(result, printExplanation);
    });
  addSettingsOptions(addSelectionOptions(addHighWatermarkOption(addLimitOptions(command)))).option(
    "--now <time>",
    "the clock to go by (default: the real one)",
    parsedBy(parseTime),
  );
  addExamples(addCommonOptions(command), {
    "kseg explain logs/orders-0 --retention-ms 7d": "Why is data from last year still here?",
    "kseg explain logs/__consumer_offsets-0 --broker-config server.properties": "Why has the cleaner stopped?",
    "kseg explain logs/accounts-0 --key key-20": "Why is a deleted key still on disk?",
  });
};
