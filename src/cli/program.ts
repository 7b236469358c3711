import { Command, CommanderError } from "commander";
import { printable } from "../text.js";
import { EXIT } from "./exit-codes.js";
import { ksegVersion } from "./load.js";
import { addExamples } from "./options.js";
import type { Terminal } from "./terminal.js";

export type CommandDefinition = (program: Command, terminal: Terminal) => void;

type Loader = () => Promise<CommandDefinition>;

/** By their headings in the help. A run loads only the command that it names. */
const COMMANDS: Record<string, Record<string, Loader>> = {
  "Commands that only read:": {
    dump: async () => (await import("./commands/dump.js")).defineDump,
    export: async () => (await import("./commands/export.js")).defineExport,
    lookup: async () => (await import("./commands/lookup.js")).defineLookup,
    verify: async () => (await import("./commands/verify.js")).defineVerify,
    "verify-index": async () => (await import("./commands/verify.js")).defineVerifyIndex,
    stats: async () => (await import("./commands/stats.js")).defineStats,
    explain: async () => (await import("./commands/explain.js")).defineExplain,
    transactions: async () => (await import("./commands/transactions.js")).defineTransactions,
    groups: async () => (await import("./commands/groups.js")).defineGroups,
    diff: async () => (await import("./commands/diff.js")).defineDiff,
    inventory: async () => (await import("./commands/inventory.js")).defineInventory,
    cluster: async () => (await import("./commands/cluster.js")).defineCluster,
    "dump-log": async () => (await import("./commands/dump-log.js")).defineDumpLog,
  },
  "Commands that plan a change, and make it with --execute or --output:": {
    compact: async () => (await import("./commands/compact.js")).defineCompact,
    retain: async () => (await import("./commands/retain.js")).defineRetain,
    recompress: async () => (await import("./commands/recompress.js")).defineRecompress,
    reindex: async () => (await import("./commands/reindex.js")).defineReindex,
    repair: async () => (await import("./commands/repair.js")).defineRepair,
    erase: async () => (await import("./commands/erase.js")).defineErase,
    truncate: async () => (await import("./commands/truncate.js")).defineTruncate,
    move: async () => (await import("./commands/move.js")).defineMove,
    "set-aside": async () => (await import("./commands/set-aside.js")).defineSetAside,
    restore: async () => (await import("./commands/restore.js")).defineRestore,
    undo: async () => (await import("./commands/undo.js")).defineUndo,
  },
  "Other:": { completion: async () => (await import("./commands/completion.js")).defineCompletion },
};

export async function runProgram(terminal: Terminal): Promise<void> {
  try {
    const [name] = terminal.args;
    const isAlone = name !== "completion" && Object.values(COMMANDS).some((group) => Object.hasOwn(group, name));
    const program = await buildProgram(terminal, isAlone || name === "--version" ? name : undefined);
    await program.parseAsync(terminal.args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    terminal.raiseExitCode(error.exitCode === 0 ? EXIT.ok : EXIT.usage);
  }
}

/** With every command, unless `only` names one. */
export async function buildProgram(terminal: Terminal, only?: string): Promise<Command> {
  const program = new Command("kseg")
    .description("Inspect, check and rewrite Apache Kafka log directories, with no broker and no JVM.")
    .version(ksegVersion())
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
    .hook("preAction", async (_, command) => {
      await terminal.configure(command.opts());
      await findPaths(command, terminal);
    });
  for (const [heading, group] of Object.entries(COMMANDS)) {
    const wanted = Object.entries(group).filter(([name]) => only === undefined || name === only);
    program.commandsGroup(heading);
    for (const define of await Promise.all(wanted.map(([, load]) => load()))) define(program, terminal);
  }
  return addExamples(program.helpCommand(true), {
    "kseg verify /var/lib/kafka/data": "Will the broker start, and will it lose anything?",
    "kseg dump /var/lib/kafka/data/orders-0 --records --tail 10": "A partition's last records",
    "kseg compact /var/lib/kafka/data": "Plan a compaction; nothing changes without --execute",
  });
}

/** With no path, --broker-config names the node's directories. */
async function findPaths(command: Command, terminal: Terminal): Promise<void> {
  const [paths] = command.processedArgs;
  if (!Array.isArray(paths) || paths.length > 0) return;
  const { brokerConfig } = command.opts();
  if (brokerConfig === undefined) command.error("error: missing required argument 'path'");
  const { logDirectories } = await import("../index.js");
  paths.push(...(await logDirectories(brokerConfig, terminal.libraryOptions)));
}
