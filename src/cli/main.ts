import { KsegError } from "../text.js";
import { descriptorSink, OutputClosed } from "./descriptor-sink.js";
import { EXIT, exitCodeOf } from "./exit-codes.js";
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
      // dump-log has Kafka's flag syntax and exit codes, and starts sooner without commander.
      if (args[0] === "dump-log") await (await import("./dump-log/dump-log.js")).runDumpLog(terminal, args.slice(1));
      else await (await import("./program.js")).runProgram(terminal);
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
  if (error instanceof KsegError) {
    terminal.error(error);
    return exitCodeOf(error);
  }
  terminal.writeError(
    `kseg: this is a bug in kseg; please report it.\n${error instanceof Error ? error.stack : error}\n`,
  );
  return EXIT.bug;
}

/** A signal asks the command to stop. The same one again ends the process, which is safe too. */
function catchSignals(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => controller.abort());
  return controller.signal;
}
