import { isUtf8 } from "node:buffer";
import { ByteBuilder, bufferOf, dataViewOf, KiB, rangeOf } from "../../base/bytes.js";
import { lazy } from "../../base/lazy.js";
import { loadKernel } from "../../base/wasm.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";

/** See `text.wat`. */
type TextFunctions = Record<"copy" | "quote", (from: number, length: number, to: number) => number>;

const WINDOW_BYTES = 32 * KiB;
const STAGE_BYTES = 160 * KiB;
const FULL_BYTES = 32 * KiB;
const OVERSHOOT_BYTES = 64;

export type LineSink = ByteBuilder & { flushIfFull(): void };

/**
 * Holds the lines of a batch's records in WebAssembly's memory, where keys and values are copied and quoted several times
 * faster. A thread has one, so a batch must be ended before any other code runs.
 */
export class LineStage extends ByteBuilder {
  /** Whose fields are being written. */
  record!: RecordCursor;
  private readonly kernel = loadKernel<TextFunctions>("text");
  private readonly home = this.kernel ? bufferOf(this.kernel.output(STAGE_BYTES)) : Buffer.allocUnsafeSlow(STAGE_BYTES);
  /** The part of the record's `bytes` that the kernel's input holds. */
  private windowStart = 0;
  private windowEnd = -1;

  constructor() {
    super(0);
    this.moveHome();
  }

  /** Before each line. Storing the same cursor again would cost a write barrier. */
  beginLine(record: RecordCursor): void {
    if (record !== this.record) this.record = record;
  }

  /** Writes nothing, and returns false, unless the range is valid UTF-8. */
  copyUtf8(start: number, length: number): boolean {
    if (!this.brings(start, length)) return this.copyNatively(start, length);
    const isAscii = this.kernel?.functions.copy(start - this.windowStart, length, this.length) === 0;
    if (!isAscii && !isUtf8(rangeOf(this.record.bytes, start, start + length))) return false;
    this.length += length;
    return true;
  }

  /** Writes the range as a JSON string if it is the record's, short and printable ASCII, and tells whether it has. */
  quoteAscii(bytes: Uint8Array, start: number, length: number): boolean {
    if (bytes !== this.record.bytes || !this.brings(start, length)) return false;
    const end = this.kernel?.functions.quote(start - this.windowStart, length, this.length) ?? -1;
    if (end >= 0) this.length = end;
    return end >= 0;
  }

  endLine(sink: LineSink): void {
    if (this.length >= FULL_BYTES) this.drain(sink);
  }

  endBatch(sink: LineSink): void {
    this.windowEnd = -1;
    if (this.length > 0) this.drain(sink);
  }

  private drain(sink: LineSink): void {
    const { length, kernel } = this;
    const lines = kernel && this.bytes === this.home ? kernel.output(length) : this.borrow();
    this.clear();
    if (this.bytes !== this.home) this.moveHome();
    const at = sink.claim(length);
    sink.bytes.set(lines, at);
    sink.flushIfFull();
  }

  /** A long line makes it grow into ordinary memory. */
  private moveHome(): void {
    this.bytes = this.home;
    this.view = dataViewOf(this.home);
  }

  /** Brings a range into the kernel's input, unless the kernel cannot take it. */
  private brings(start: number, length: number): boolean {
    if (this.bytes !== this.home || this.length + 2 * length + OVERSHOOT_BYTES > STAGE_BYTES) return false;
    return (start >= this.windowStart && start + length <= this.windowEnd) || this.moveWindow(start, length);
  }

  private moveWindow(start: number, length: number): boolean {
    if (!this.kernel || length > WINDOW_BYTES || start + length > this.record.payloadEnd) return false;
    this.windowStart = start;
    this.windowEnd = Math.min(start + WINDOW_BYTES, this.record.payloadEnd);
    this.kernel.input.set(rangeOf(this.record.bytes, start, this.windowEnd));
    return true;
  }

  private copyNatively(start: number, length: number): boolean {
    const range = rangeOf(this.record.bytes, start, start + length);
    if (!isUtf8(range)) return false;
    this.append(range);
    return true;
  }
}

export const lineStage = lazy(() => new LineStage());
