/** The drop-in for `kafka-dump-log.sh`. Scripts call it once for each file, so it loads only what that file needs. */
import { KsegError } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { isOutputFailure } from "../../base/output.js";
import { printable } from "../../base/shell.js";
import type { Terminal } from "../terminal.js";
import { resolveFlags, splitFlags, USAGE } from "./flags.js";
import { DumpLogJob, FAILED } from "./job.js";

const KAFKA_VERSION = "4.4.0";

const manifest = lazyModule<{ version: string }>("../../package.json");
const logFile = () => import("./log-file.js");
const sideFiles = () => import("./side-files.js");

const READERS = new Map<string, (job: DumpLogJob, path: string) => Promise<void>>([
  [".log", async (job, path) => (await logFile()).dumpLogFile(job, path)],
  [".checkpoint", async (job, path) => (await logFile()).dumpLogFile(job, path)],
  [".index", async (job, path) => (await sideFiles()).dumpOffsetIndex(job, path)],
  [".timeindex", async (job, path) => (await sideFiles()).dumpTimeIndex(job, path)],
  [".txnindex", async (job, path) => (await sideFiles()).dumpTxnIndex(job, path)],
  [".snapshot", async (job, path) => (await sideFiles()).dumpProducerSnapshot(job, path)],
]);

export async function runDumpLog(terminal: Terminal, args: readonly string[]): Promise<void> {
  try {
    const given = splitFlags(args);
    if (args.length === 0 || given.has("help")) {
      terminal.raiseExitCode(FAILED);
      terminal.writeError(USAGE);
    } else if (given.has("version")) {
      terminal.out.line(`${KAFKA_VERSION} (kseg ${manifest().version})`);
    } else {
      const flags = resolveFlags(given);
      await terminal.configure({ ...flags, color: false });
      await dumpFiles(new DumpLogJob(terminal, flags));
    }
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
    terminal.raiseExitCode(FAILED);
    terminal.error(error);
  }
}

async function dumpFiles(job: DumpLogJob): Promise<void> {
  for (const given of job.flags.files) {
    // As Java's File spells it.
    const path = given.replace(/\/+/g, "/").replace(/(.)\/$/, "$1");
    const read = READERS.get(path.slice(path.lastIndexOf(".")));
    job.line(`Dumping ${path}`);
    try {
      if (read) await read(job, path);
      else job.terminal.writeError(`Ignoring unknown file ${printable(path)}\n`);
    } catch (error) {
      if (!(error instanceof KsegError) || isOutputFailure(error)) throw error;
      job.fail(error);
    }
  }
  job.printFindings();
}
