// Not from index.js, which exports the same function but loads ten more modules. Most runs of dump-log are short.
import { dumpLog } from "../../api/dump.js";
import { KsegError } from "../../text.js";
import { destinationOf } from "../dump-output.js";
import { ksegVersion } from "../load.js";
import type { Terminal } from "../terminal.js";
import { resolveFlags, splitFlags, USAGE } from "./flags.js";

const KAFKA_VERSION = "4.4.0";

/** Kafka's one exit code besides 0. It means that the tool failed, and not that it found something. */
const FAILED = 1;

export async function runDumpLog(terminal: Terminal, args: readonly string[]): Promise<void> {
  const onProblem = (problem: KsegError) => {
    // To Kafka, a corrupt producer snapshot is no failure.
    if (problem.code !== "damaged" || !problem.file?.endsWith(".snapshot")) terminal.raiseExitCode(FAILED);
    terminal.error(problem);
  };
  try {
    const given = splitFlags(args);
    if (args.length === 0 || given.has("help")) {
      terminal.raiseExitCode(FAILED);
      terminal.writeError(USAGE);
    } else if (given.has("version")) {
      terminal.out.line(`${KAFKA_VERSION} (kseg ${ksegVersion()})`);
    } else {
      const { files, common, options } = resolveFlags(given);
      await terminal.configure({ ...common, color: false });
      const onRemark = (text: string) => terminal.remark(text);
      await dumpLog(files, destinationOf(terminal), { ...terminal.libraryOptions, ...options, onProblem, onRemark });
    }
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    onProblem(error);
  }
}
