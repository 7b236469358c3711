/** What all writing commands share: their flags, and how a report becomes output and an exit code. */

import { type Command, InvalidArgumentError } from "commander";
import type { RewriteOptions, RewriteReport } from "../index.js";
import { shellWord } from "../text.js";
import { EXIT } from "./exit-codes.js";
import {
  addCommonOptions,
  addNowOption,
  addSelectionOptions,
  addSettingsOptions,
  type Flags,
  optionsOf,
} from "./options.js";
import { type DetailsView, printRefusals, printRewrite } from "./printers/rewrite.js";
import type { Terminal } from "./terminal.js";

type WritingFlags = Flags<RewriteOptions>;

/** For the commands that have `--execute` and no `--output`. */
export const EXECUTE_HELP = "make the change; without this it is only planned";

function directory(text: string): string {
  if (text === "") throw new InvalidArgumentError("It must name a directory.");
  return text;
}

/** Add a command's own flags first. */
export function addWritingOptions(command: Command): Command {
  command
    .optionsGroup("Making the change (without these it is only planned):")
    .option("--execute", "change the files in place")
    .option("--output <dir>", "write a changed copy here, and leave the source unchanged", directory)
    .option("--backup <dir>", "save replaced and deleted files here, for `kseg undo`", directory);
  return addCommonOptions(addNowOption(addSettingsOptions(addSelectionOptions(command))));
}

/** From here on, Ctrl-C and SIGTERM stop the work cleanly instead of ending the process. */
export const writingOptionsOf = <Given extends WritingFlags>(terminal: Terminal, flags: Given) => ({
  ...optionsOf(terminal, flags),
  signal: terminal.environment.catchSignals?.(),
});

export function presentReport<Details>(
  terminal: Terminal,
  flags: WritingFlags,
  report: RewriteReport<Details>,
  view: DetailsView<Details>,
  /** Flags that the command needs besides `--execute` to carry out the plan. */
  lacking: readonly string[] = [],
): void {
  const refused = report.partitions.filter(({ outcome }) => outcome === "refused");
  if (refused.length > 0 || report.obstacle) terminal.raiseExitCode(EXIT.refused);
  const command = report.partitions.some(({ outcome }) => outcome === "planned")
    ? commandThatExecutes(terminal, flags, report, lacking)
    : undefined;
  const closing = { command, output: flags.output, backup: flags.backup };
  terminal.show({ ...report, command }, (_, shown) => printRewrite(terminal, shown, view, closing));
  printRefusals(terminal, report);
}

/** The clock is fixed, so that it removes exactly the records that the plan listed. */
function commandThatExecutes(
  terminal: Terminal,
  flags: WritingFlags,
  { operation, now }: RewriteReport<unknown>,
  lacking: readonly string[],
): string {
  const added = [
    ...lacking,
    ...(flags.now === undefined && operation !== "undo" && operation !== "move" ? ["--now", String(now)] : []),
    "--execute",
  ];
  return commandWith(terminal, added);
}

/** The command line that is running, with more flags. */
export function commandWith({ args }: Terminal, added: readonly string[]): string {
  // `--` may end the flags or be the value of one. Straight after the command's name, a flag is a flag either way.
  const name = args.findIndex((word) => word !== "--");
  const words = args.includes("--") ? [args[name], ...added, ...args.toSpliced(name, 1)] : [...args, ...added];
  return ["kseg", ...words].map(shellWord).join(" ");
}
