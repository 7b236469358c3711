import { Command, CommanderError } from "commander";
import { lazyModule } from "../base/lazy.js";
import { printable } from "../base/shell.js";
import { defineCompact } from "./commands/compact.js";
import { defineCompletion } from "./commands/completion.js";
import { defineDiff } from "./commands/diff.js";
import { defineDump } from "./commands/dump.js";
import { defineDumpLog } from "./commands/dump-log.js";
import { defineErase } from "./commands/erase.js";
import { defineExplain } from "./commands/explain.js";
import { defineGroups } from "./commands/groups.js";
import { defineLookup } from "./commands/lookup.js";
import { defineRecompress } from "./commands/recompress.js";
import { defineReindex } from "./commands/reindex.js";
import { defineRepair } from "./commands/repair.js";
import { defineRetain } from "./commands/retain.js";
import { defineStats } from "./commands/stats.js";
import { defineTransactions } from "./commands/transactions.js";
import { defineTruncate } from "./commands/truncate.js";
import { defineUndo } from "./commands/undo.js";
import { defineVerify, defineVerifyIndex } from "./commands/verify.js";
import { EXIT } from "./exit-codes.js";
import { addExamples } from "./options.js";
import type { Terminal } from "./terminal.js";

/** Adds one command. Its action imports what it needs, so that each run loads only its own code. */
export type CommandDefinition = (program: Command, terminal: Terminal) => void;

const READING: CommandDefinition[] = [
  defineDump,
  defineLookup,
  defineVerify,
  defineVerifyIndex,
  defineStats,
  defineExplain,
  defineTransactions,
  defineGroups,
  defineDiff,
  defineDumpLog,
];

const WRITING: CommandDefinition[] = [
  defineCompact,
  defineRetain,
  defineRecompress,
  defineReindex,
  defineRepair,
  defineErase,
  defineTruncate,
  defineUndo,
];

const manifest = lazyModule<{ version: string }>("../../package.json");

export async function runProgram(terminal: Terminal): Promise<void> {
  try {
    await buildProgram(terminal).parseAsync(terminal.args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    terminal.raiseExitCode(error.exitCode === 0 ? EXIT.ok : EXIT.usage);
  }
}

export function buildProgram(terminal: Terminal): Command {
  const program = new Command("kseg")
    .description("Inspect, check and rewrite Apache Kafka log directories, with no broker and no JVM.")
    .version(manifest().version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      writeOut: (text) => terminal.out.text(text),
      writeErr: (text) => terminal.writeError(text),
      outputError: (text, write) =>
        write(
          text
            .replace(/^error:/, "kseg:")
            .split("\n")
            .map(printable)
            .join("\n"),
        ),
      getOutHelpWidth: () => terminal.environment.stdout.columns ?? 80,
      getErrHelpWidth: () => terminal.environment.stderr.columns ?? 80,
    })
    .showHelpAfterError("(add --help to see how it is used)")
    .hook("preAction", (_, command) => terminal.configure(command.opts()));
  program.commandsGroup("Commands that only read:");
  for (const define of READING) define(program, terminal);
  program.commandsGroup("Commands that plan a change, and make it with --execute or --output:");
  for (const define of WRITING) define(program, terminal);
  defineCompletion(program.commandsGroup("Other:"), terminal);
  return addExamples(program.helpCommand(true), {
    "kseg verify /var/lib/kafka/data": "Will the broker start, and will it lose anything?",
    "kseg dump /var/lib/kafka/data/orders-0 --records --tail 10": "A partition's last records",
    "kseg compact /var/lib/kafka/data": "Plan a compaction; nothing changes without --execute",
  });
}
