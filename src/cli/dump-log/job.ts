import { resolve } from "node:path";
import type { ErrorFields } from "../../base/errors.js";
import type { Int64 } from "../../base/int64.js";
import { printable } from "../../base/shell.js";
import { Context } from "../../io/context.js";
import type { Terminal } from "../terminal.js";
import type { DumpLogFlags } from "./flags.js";

/** Kafka's one exit code besides 0. It means that the tool failed, and not that it found something. */
export const FAILED = 1;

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

/** One run over all its files. As in Kafka, findings are gathered and go to standard error at the end. */
export class DumpLogJob {
  readonly context: Context;
  private readonly findings = new Map<string, Map<string, Pair[]>>();

  constructor(
    readonly terminal: Terminal,
    readonly flags: DumpLogFlags,
  ) {
    this.context = new Context(terminal.libraryOptions);
  }

  /** For a line that holds a file's name. */
  line(text: string): void {
    const { out } = this.terminal;
    out.line(out.sink.isTerminal ? printable(text) : text);
  }

  fail(error: ErrorFields): void {
    this.terminal.raiseExitCode(FAILED);
    this.terminal.error(error);
  }

  note(report: keyof typeof REPORTS, path: string, ...pair: Pair): void {
    const byPath = this.findings.get(report) ?? new Map<string, Pair[]>();
    const pairs = byPath.get(path) ?? [];
    pairs.push(pair);
    this.findings.set(report, byPath.set(path, pairs));
  }

  printFindings(): void {
    for (const [name, { heading, line, order = 0 }] of Object.entries<Report>(REPORTS)) {
      for (const [path, pairs] of this.findings.get(name) ?? []) {
        const lines = pairs.toSorted(([a], [b]) => order * (Number(a) - Number(b))).map(line);
        this.terminal.writeError(`${heading}${printable(resolve(path))}\n${lines.join("\n")}\n`);
      }
    }
  }
}
