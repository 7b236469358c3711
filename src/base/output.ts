import { ByteBuilder, KiB } from "./bytes.js";

/** Where bytes end up. `write` takes them all before it returns. */
export interface Sink {
  readonly isTerminal: boolean;
  readonly columns?: number;
  write(bytes: Uint8Array): void;
}

const FLUSH_BYTES = 64 * KiB;

/** Buffered output. Hot paths append bytes directly, and call `flushIfFull` after each line. */
export class Output extends ByteBuilder {
  constructor(readonly sink: Sink) {
    super(2 * FLUSH_BYTES);
  }

  /** Written as it is: pass text that came from a file through `printable` first. */
  line(text = ""): void {
    this.text(`${text}\n`);
    this.flushIfFull();
  }

  /** Writes a large run of bytes without copying it. */
  pass(bytes: Uint8Array): void {
    this.flush();
    this.sink.write(bytes);
  }

  flushIfFull(): void {
    if (this.length >= FLUSH_BYTES) this.flush();
  }

  flush(): void {
    const pending = this.borrow();
    this.clear();
    if (pending.length > 0) this.sink.write(pending);
  }
}
