import { KsegError } from "../../base/errors.js";
import { Output } from "../../base/output.js";

/** Where a dump is written. `process.stdout` is one, like any other writable stream. */
export interface DumpDestination {
  write(bytes: Uint8Array): unknown;
  /** If so, what could steer a terminal is escaped even where a pipe would get the bytes as they are. */
  readonly isTTY?: boolean;
  /** Set it if `write` is done with its bytes when it returns. It then gets a reused buffer in place of a copy. */
  readonly borrowsBytes?: boolean;
}

export interface ReportOptions {
  /** Told of each batch, range or file that cannot be read, and reading goes on. Without it, the first is thrown. */
  readonly onProblem?: (problem: KsegError) => void;
  /** Told of what the command writes to standard error besides problems, a line at a time. */
  readonly onRemark?: (text: string) => void;
}

/** Gives a caller output, problems and remarks in the order in which they arise. Whatever the caller throws ends the run. */
export class Reporter {
  readonly out: Output;
  private stop: { readonly error: unknown } | undefined;

  constructor(
    protected readonly options: ReportOptions,
    destination?: DumpDestination,
  ) {
    this.out = new Output({
      isTerminal: destination?.isTTY ?? false,
      write: (bytes) => this.call(() => destination?.write(destination.borrowsBytes ? bytes : Buffer.from(bytes))),
    });
  }

  readonly problem = (problem: KsegError): void => {
    this.out.flush();
    this.call(() => {
      if (!this.options.onProblem || problem.code === "interrupted") throw problem;
      this.options.onProblem(problem);
    });
  };

  readonly remark = (text: string): void => {
    this.out.flush();
    this.call(() => this.options.onRemark?.(text));
  };

  /** Does one part of the work, so that the next can go on if this one's input cannot be read. */
  async attempt(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      this.problem(error);
    }
    this.out.flush();
  }

  /** Runs the caller's code, unless that has thrown before. */
  private call(callback: () => unknown): void {
    if (this.stop) throw this.stop.error;
    try {
      callback();
    } catch (error) {
      this.stop = { error };
      throw error;
    }
  }
}
