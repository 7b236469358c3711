/** What all writing commands share: their flags, and how a report becomes output and an exit code. */
import { type Command, InvalidArgumentError } from "commander";
import { shellWord } from "../base/shell.js";
import { parseTime, parseWholeNumber } from "../base/units.js";
import type { SettingsOptions } from "../cluster/settings/settings.js";
import type { RewriteOptions, RewriteReport } from "../rewrite/engine/operation.js";
import { EXIT } from "./exit-codes.js";
import { addCommonOptions, addSelectionOptions, parsedBy, type SelectionFlags, selectionOf } from "./options.js";
import type { DetailsView } from "./printers/rewrite.js";
import { addSettingsOptions, type SettingsFlags, settingsOf } from "./settings-options.js";
import type { CommonFlags, Terminal } from "./terminal.js";

export interface WritingFlags extends CommonFlags, SelectionFlags, SettingsFlags {
  readonly execute?: boolean;
  readonly output?: string;
  readonly backup?: string;
  readonly now?: bigint;
}

function directory(text: string): string {
  if (text === "") throw new InvalidArgumentError("It must name a directory.");
  return text;
}

/** Gives the flags of `WritingFlags`. Add a command's own flags first. */
export function addWritingOptions(command: Command): Command {
  command
    .optionsGroup("Making the change (without these it is only planned):")
    .option("--execute", "make it in place")
    .option("--output <dir>", "make it in a copy, and leave the source as it is", directory)
    .option("--backup <dir>", "keep what is replaced or removed, for `kseg undo`", directory);
  addSettingsOptions(addSelectionOptions(command)).option(
    "--now <time>",
    "the clock to go by (default: the real one)",
    parsedBy(parseTime),
  );
  return addCommonOptions(command);
}

export interface HighWatermarkFlag {
  readonly highWatermark?: number | "end";
}

export const addHighWatermarkOption = (command: Command): Command =>
  command.option(
    "--high-watermark <n|end>",
    "how far the log is replicated, in place of the checkpoint",
    parsedBy((text) => (text === "end" ? text : parseWholeNumber(text))),
  );

/** From here on, Ctrl-C and SIGTERM stop the work in good order instead of ending the process. */
export function writingOptionsOf(terminal: Terminal, flags: WritingFlags): RewriteOptions & SettingsOptions {
  const { execute, output, backup, now } = flags;
  const signal = terminal.environment.catchSignals?.();
  return {
    ...terminal.libraryOptions,
    ...selectionOf(flags),
    ...settingsOf(flags),
    execute,
    output,
    backup,
    now,
    signal,
  };
}

export async function presentReport<Details>(
  terminal: Terminal,
  flags: WritingFlags,
  report: RewriteReport<Details>,
  view: DetailsView<Details>,
  /** Flags that carrying out the plan takes besides. */
  lacking: readonly string[] = [],
): Promise<void> {
  const refused = report.partitions.filter(({ outcome }) => outcome === "refused");
  if (refused.length > 0 || report.obstacle) terminal.raiseExitCode(EXIT.refused);
  const command = report.partitions.some(({ outcome }) => outcome === "planned")
    ? commandThatExecutes(terminal, flags, report, lacking)
    : undefined;
  const { printRewrite, printRefusals } = await import("./printers/rewrite.js");
  const closing = { command, output: flags.output, backup: flags.backup };
  terminal.show({ ...report, command }, (_, shown) => printRewrite(terminal, shown, view, closing));
  printRefusals(terminal, report);
}

/** The clock is fixed, so that the same records go as the plan showed. */
function commandThatExecutes(
  { args }: Terminal,
  flags: WritingFlags,
  { operation, now }: RewriteReport<unknown>,
  lacking: readonly string[],
): string {
  const added = [
    ...lacking,
    ...(flags.now === undefined && operation !== "undo" ? ["--now", String(now)] : []),
    "--execute",
  ];
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  return ["kseg", ...args.slice(0, end), ...added, ...args.slice(end)].map(shellWord).join(" ");
}
