import type { CommonOptions, CompactOptions, DumpOptions, ErrorFields } from "../index.js";
import { KsegError, printable, toJson } from "../text.js";
import { OutputClosed } from "./descriptor-sink.js";
import { EXIT } from "./exit-codes.js";
import { withFlagNames } from "./flag-names.js";
import { Output, type Sink } from "./output.js";
import type { ProgressBar } from "./progress-bar.js";
import { PLAIN, type Style, styleFor } from "./style.js";

/** The streams, signals and disk of a run. Tests bring their own. */
export interface Environment {
  /** By default that of the process. */
  readonly stdin?: DumpOptions["input"] & { readonly isTTY?: boolean };
  readonly stdout: Sink;
  readonly stderr: Sink;
  /** Called by commands that tidy up when stopped. Until then, signals end the process at once. */
  readonly catchSignals?: () => AbortSignal;
  readonly disk?: CommonOptions["disk"];
  /** Lets tests choose how work is divided among threads. */
  readonly division?: Pick<CommonOptions, "threads" | "strideBytes">;
}

/** The flags that every command has. */
export interface CommonFlags {
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly color?: boolean;
  readonly threads?: number;
  readonly throttle?: number;
  readonly maxBatchSize?: number;
  readonly maxDecompressedSize?: number;
  /** Only the commands that group by key have these two. */
  readonly memory?: number;
  readonly scratch?: string;
}

/** A command's way to the user: data to standard output, remarks to standard error. */
export class Terminal {
  readonly out: Output;
  style: Style = PLAIN;
  /** Raised as things are found, so that it holds when a closed pipe ends the command early. */
  exitCode = 0;
  private errorStyle: Style = PLAIN;
  private flags: CommonFlags = {};
  private progressBar: ProgressBar | undefined;

  constructor(
    readonly environment: Environment,
    /** The words after `kseg`. */
    readonly args: readonly string[],
  ) {
    this.out = new Output(environment.stdout, () => this.progressBar?.clear());
  }

  async configure(flags: CommonFlags): Promise<void> {
    this.flags = flags;
    const { stderr } = this.environment;
    if (stderr.isTerminal && !flags.quiet && process.env.TERM !== "dumb") {
      this.progressBar = new (await import("./progress-bar.js")).ProgressBar(stderr);
    }
    this.style = await styleFor(this.environment.stdout, flags.color !== false);
    this.errorStyle = await styleFor(this.environment.stderr, flags.color !== false);
  }

  /** What the common flags mean to the library. */
  get libraryOptions(): CommonOptions & Pick<CompactOptions, "memoryBytes" | "scratch"> {
    return {
      disk: this.environment.disk,
      onProgress: this.progressBar && ((progress) => this.progressBar?.update(progress)),
      threads: this.flags.threads,
      throttleBytesPerSecond: this.flags.throttle,
      maxBatchBytes: this.flags.maxBatchSize,
      maxDecompressedBytes: this.flags.maxDecompressedSize,
      memoryBytes: this.flags.memory,
      scratch: this.flags.scratch,
      ...this.environment.division,
    };
  }

  raiseExitCode(code: number): void {
    this.exitCode = Math.max(this.exitCode, code);
  }

  /** Writes what the library gave, as JSON or through `print`, and then its problems, which make the exit code 1. */
  show<Result extends object>(given: Result, print: (terminal: Terminal, result: Result) => void): void {
    const result: Result & { problems?: readonly ErrorFields[] } = withFlagNames(given, this.args);
    if (result.problems?.length) this.raiseExitCode(EXIT.found);
    if (this.flags.json) this.writeJson(result);
    else print(this, result);
    for (const problem of result.problems ?? []) this.error(problem);
  }

  /** As `toJson` would, but each item of a list on its own, since the whole can be a hundred megabytes. */
  private writeJson(result: object): void {
    const fields = Object.entries(result).filter(([, value]) => value !== undefined);
    if (Object.getPrototypeOf(result) !== Object.prototype || fields.length === 0) {
      this.out.line(toJson(result, ""));
      return;
    }
    for (const [slot, [name, value]] of fields.entries()) {
      this.out.text(`${slot === 0 ? "{" : ","}\n  ${toJson(name)}: `);
      const items: unknown[] = Array.isArray(value) ? value : [];
      for (const [index, item] of items.entries())
        this.out.text(`${index === 0 ? "[" : ","}\n    ${toJson(item, "    ")}`);
      this.out.text(items.length > 0 ? "\n  ]" : toJson(value, "  "));
    }
    this.out.line("\n}");
  }

  /** Left out under `--quiet`. */
  remark(text: string): void {
    if (!this.flags.quiet) this.writeError(`${this.errorStyle.faint(printable(text))}\n`);
  }

  error(error: ErrorFields): void {
    const { message } = new KsegError("refused", withFlagNames(error, this.args));
    this.writeError(`${this.errorStyle.bad("kseg:")} ${printable(message)}\n`);
  }

  /** Pending data goes first, so that the two streams stay in order on one screen. */
  writeError(text: string): void {
    this.out.flush();
    try {
      this.environment.stderr.write(Buffer.from(text));
    } catch (error) {
      if (!(error instanceof OutputClosed)) throw error;
    }
  }
}
