/** The drop-in for `kafka-dump-log.sh`. Scripts call it once for each file, so it loads only what that file needs. */
import type { DumpDestination } from "../dump/reporter.js";
import { DumpLogJob } from "./job.js";
import type { DumpLogOptions } from "./options.js";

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

export async function dumpFiles(
  files: readonly string[],
  destination: DumpDestination,
  options: DumpLogOptions,
): Promise<void> {
  const job = new DumpLogJob(options, destination);
  for (const given of files) {
    // As Java's File spells it.
    const path = given.replace(/\/+/g, "/").replace(/(.)\/$/, "$1");
    const read = READERS.get(path.slice(path.lastIndexOf(".")));
    job.line(`Dumping ${path}`);
    if (read) await job.attempt(() => read(job, path), job.problem);
    else job.remark(`Ignoring unknown file ${path}`);
  }
  job.reportFindings();
}
