/** The drop-in for `kafka-dump-log.sh`. Scripts call it once for each file, so it loads only what that file needs. */

import { resolve } from "node:path";
import type { Int64 } from "../../base/int64.js";
import { printable } from "../../base/shell.js";
import type { DecoderName } from "../../codec/files/names.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { type DumpDestination, Reporter, type ReportOptions } from "../dump/reporter.js";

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
    if (read) await job.attempt(() => read(job, path));
    else job.remark(`Ignoring unknown file ${path}`);
  }
  job.reportFindings();
}

type Pair = readonly [Int64, Int64];

interface Report {
  readonly heading: string;
  line(pair: Pair): string;
  /** By the first number; otherwise as found. */
  readonly order?: 1 | -1;
}

/** In the order in which they are printed. */
const REPORTS = {
  offsetMismatch: { heading: "Mismatches in :", line: ([a, b]) => `  Index offset: ${a}, log offset: ${b}`, order: -1 },
  timeMismatch: {
    heading: "Found timestamp mismatch in :",
    line: ([a, b]) => `  Index timestamp: ${a}, log timestamp: ${b}`,
  },
  timeOutOfOrder: {
    heading: "Found out of order timestamp in :",
    line: ([a, b]) => `  Index timestamp: ${a}, Previously indexed timestamp: ${b}`,
  },
  offsetNotFound: {
    heading: "The following indexed offsets are not found in :",
    line: ([a, b]) => `Indexed offset: ${a}, found log offset: ${b}`,
  },
  nonConsecutive: { heading: "Non-consecutive offsets in ", line: ([a, b]) => `  ${a} is followed by ${b}`, order: 1 },
} satisfies Record<string, Report>;

/** One run over all its files. As in Kafka, findings are gathered and are remarks at the end. */
export class DumpLogJob extends Reporter {
  readonly context: Context;
  private readonly findings = new Map<string, Map<string, Pair[]>>();

  constructor(
    override readonly options: DumpLogOptions,
    destination: DumpDestination,
  ) {
    super(options, destination);
    this.context = new Context(options);
  }

  /** Some lines hold a file's name. */
  override line(text: string): void {
    super.line(this.isTerminal ? printable(text) : text);
  }

  note(report: keyof typeof REPORTS, path: string, ...pair: Pair): void {
    const byPath = this.findings.get(report) ?? new Map<string, Pair[]>();
    const pairs = byPath.get(path) ?? [];
    pairs.push(pair);
    this.findings.set(report, byPath.set(path, pairs));
  }

  reportFindings(): void {
    for (const [name, { heading, line, order = 0 }] of Object.entries<Report>(REPORTS)) {
      for (const [path, pairs] of this.findings.get(name) ?? []) {
        this.remark(heading + resolve(path));
        for (const pair of pairs.sort(([a], [b]) => order * (Number(a) - Number(b)))) this.remark(line(pair));
      }
    }
  }
}

export type FieldType = "string" | "integer" | "long";

/** The options of `dumpLog`, named after the flags of `kafka-dump-log.sh`. */
export interface DumpLogOptions extends ReportOptions, CommonOptions {
  /** Adds a line for each record. */
  readonly deepIteration?: boolean;
  /** Adds keys and values too. `keyDecoder`, `valueDecoder` and `decode` imply it. */
  readonly printDataLog?: boolean;
  /** Of each record, shows only key and value. */
  readonly skipRecordMetadata?: boolean;
  /** By default `string`. */
  readonly keyDecoder?: FieldType;
  readonly valueDecoder?: FieldType;
  /** For the records of one of Kafka's own topics. It wins over the other two decoders. */
  readonly decode?: DecoderName;
  /** Reads only this much of each log. */
  readonly maxBytes?: number;
  /** Checks the entries of an index without listing them. */
  readonly verifyIndexOnly?: boolean;
  /** Checks only the size and the last entry of an index. */
  readonly indexSanityCheck?: boolean;
}
