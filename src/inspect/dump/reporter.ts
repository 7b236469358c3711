import { ByteBuilder, KiB, NO_BYTES } from "../../base/bytes.js";
import { KsegError } from "../../base/errors.js";

/** Where a dump is written. `process.stdout` is one, like any other writable stream. */
export interface DumpDestination {
  write(bytes: Uint8Array): unknown;
  /** If so, what could steer a terminal is escaped even where a pipe would get the bytes as they are. */
  readonly isTTY?: boolean;
  /** Set it if `write` is done with its bytes when it returns. It then gets a reused buffer in place of a copy. */
  readonly borrowsBytes?: boolean;
}

export interface ReportOptions {
  /** Called for each unreadable batch, range or file, and reading continues. Without it, the first is thrown. */
  readonly onProblem?: (problem: KsegError) => void;
  /** Told of what the command writes to standard error besides problems, a line at a time. */
  readonly onRemark?: (text: string) => void;
}

const FLUSH_BYTES = 64 * KiB;

/** Gives a caller output, problems and remarks in the order in which they arise. Whatever the caller throws ends the run. */
export class Reporter extends ByteBuilder {
  readonly isTerminal: boolean;
  private stop: { readonly error: unknown } | undefined;

  constructor(
    protected readonly options: ReportOptions,
    private readonly destination?: DumpDestination,
  ) {
    super(2 * FLUSH_BYTES);
    this.isTerminal = destination?.isTTY ?? false;
  }

  /** Written as it is: pass text that came from a file through `printable` first. */
  line(text: string): void {
    this.text(`${text}\n`);
    this.flushIfFull();
  }

  /** Printers append bytes directly, and call this after each line. */
  flushIfFull(): void {
    if (this.length >= FLUSH_BYTES) this.flush();
  }

  /** Many bytes are passed on without a copy. */
  write(bytes: Uint8Array): void {
    if (this.length + bytes.length >= FLUSH_BYTES) this.flush(bytes);
    else this.append(bytes);
  }

  /** Writes what is pending, and then `more`. */
  flush(more: Uint8Array = NO_BYTES): void {
    const { destination } = this;
    const pieces = [this.borrow(), more].filter(({ length }) => length > 0);
    this.clear();
    for (const bytes of pieces)
      this.call(() => destination?.write(destination.borrowsBytes ? bytes : Buffer.from(bytes)));
  }

  readonly problem = (problem: KsegError): void => {
    this.flush();
    this.call(() => {
      if (!this.options.onProblem || problem.code === "interrupted") throw problem;
      this.options.onProblem(problem);
    });
  };

  readonly remark = (text: string): void => {
    this.flush();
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
    this.flush();
  }

  /** Runs the caller's code, unless that has thrown before. */
  call(callback: () => unknown): void {
    if (this.stop) throw this.stop.error;
    try {
      callback();
    } catch (error) {
      this.stop = { error };
      throw error;
    }
  }
}
