/** Where bytes end up. `write` takes them all before it returns. */
export interface Sink {
  readonly isTerminal: boolean;
  readonly columns?: number;
  write(bytes: Uint8Array): void;
}

const FLUSH_BYTES = 65_536;

/** Standard output, buffered. */
export class Output {
  private readonly pending: Uint8Array[] = [];
  private pendingBytes = 0;

  constructor(
    readonly sink: Sink,
    private readonly beforeFlush: () => void,
  ) {}

  /** Written as it is: pass text that came from a file through `printable` first. Bytes are not copied. */
  text(text: string | Uint8Array): void {
    const bytes = typeof text === "string" ? Buffer.from(text) : text;
    this.pending.push(bytes);
    this.pendingBytes += bytes.length;
    if (this.pendingBytes >= FLUSH_BYTES) this.flush();
  }

  line(text = ""): void {
    this.text(`${text}\n`);
  }

  flush(): void {
    this.beforeFlush();
    const bytes = Buffer.concat(this.pending.splice(0));
    this.pendingBytes = 0;
    if (bytes.length > 0) this.sink.write(bytes);
  }
}
