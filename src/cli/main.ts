import { CommanderError } from "commander";
import { KsegError } from "../base/errors.js";
import { descriptorSink } from "./descriptor-sink.js";
import { EXIT, exitCodeOf } from "./exit-codes.js";
import { OutputClosed } from "./output.js";
import { buildProgram } from "./program.js";
import { type Environment, Terminal } from "./terminal.js";

export async function main(): Promise<void> {
  const environment = { stdout: descriptorSink(1), stderr: descriptorSink(2), catchSignals };
  process.exitCode = await run(process.argv.slice(2), environment);
}

/** Runs one command line and returns its exit code. */
export async function run(args: readonly string[], environment: Environment): Promise<number> {
  const terminal = new Terminal(environment, args);
  try {
    try {
      await buildProgram(terminal).parseAsync(args, { from: "user" });
    } finally {
      terminal.out.flush();
    }
  } catch (error) {
    terminal.raiseExitCode(explain(error, terminal));
  }
  return terminal.exitCode;
}

function explain(error: unknown, terminal: Terminal): number {
  if (error instanceof OutputClosed) return EXIT.ok;
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  if (error instanceof KsegError) {
    terminal.error(error);
    return exitCodeOf(error);
  }
  terminal.writeError(
    `kseg: this is a bug in kseg; please report it.\n${error instanceof Error ? error.stack : error}\n`,
  );
  return EXIT.bug;
}

/** The first signal asks the command to stop. A second one ends the process, which is safe too. */
function catchSignals(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => controller.abort());
  return controller.signal;
}
