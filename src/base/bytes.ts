import type { MessagePort } from "node:worker_threads";
import { type Int64, writeInt64 } from "./int64.js";
import { lazy } from "./lazy.js";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;
export const MAX_INT32 = 2 ** 31 - 1;

export const NO_BYTES: Buffer = Buffer.alloc(0);

// Below this, a loop beats making a view for a native copy.
const SHORT_COPY_BYTES = 48;

export const dataViewOf = (bytes: Uint8Array): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** The same memory as a Buffer. */
export const bufferOf = (bytes: Uint8Array): Buffer =>
  Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** A view that is several times cheaper to make than `Buffer.subarray`. */
export const rangeOf = (bytes: Uint8Array, start: number, end: number): Uint8Array =>
  new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start);

export function copyRange(source: Uint8Array, start: number, end: number, target: Uint8Array, at: number): void {
  if (end - start > SHORT_COPY_BYTES) target.set(rangeOf(source, start, end), at);
  else for (let from = start, to = at; from < end; ) target[to++] = source[from++];
}

/** A copy that costs one allocation, where `Buffer.from(bytes.subarray())` costs more. */
export function copyOf(bytes: Uint8Array, start: number, end: number): Buffer {
  const copy = Buffer.allocUnsafe(end - start);
  copyRange(bytes, start, end, copy, 0);
  return copy;
}

/** Bytes appended to one reused allocation. `bytes` and `view` are replaced when it grows. Integers are big-endian. */
export class ByteBuilder {
  bytes: Buffer;
  view: DataView;
  length = 0;

  /** `initial` is a capacity, or memory to use. */
  constructor(initial: number | ArrayBuffer = 256) {
    this.bytes = typeof initial === "number" ? Buffer.allocUnsafeSlow(initial) : Buffer.from(initial);
    this.view = dataViewOf(this.bytes);
  }

  clear(): this {
    this.length = 0;
    return this;
  }

  /** Makes room for `extra` more bytes. */
  reserve(extra: number): void {
    if (this.length + extra <= this.bytes.length) return;
    const grown = Buffer.allocUnsafeSlow(Math.max(this.length + extra, Math.min(2 * this.bytes.length, MAX_INT32)));
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
    this.view = dataViewOf(grown);
  }

  /** Appends `size` bytes for the caller to fill, and returns their position. */
  claim(size: number): number {
    this.reserve(size);
    this.length += size;
    return this.length - size;
  }

  append(source: Uint8Array, start = 0, end = source.length): void {
    const at = this.claim(end - start);
    copyRange(source, start, end, this.bytes, at);
  }

  text(text: string): void {
    this.reserve(3 * text.length);
    this.length += this.bytes.write(text, this.length);
  }

  int8(value: number): void {
    const at = this.claim(1);
    this.bytes[at] = value;
  }

  int16(value: number): void {
    const at = this.claim(2);
    this.view.setInt16(at, value);
  }

  int32(value: number): void {
    const at = this.claim(4);
    this.view.setInt32(at, value);
  }

  int64(value: Int64): void {
    const at = this.claim(8);
    writeInt64(this.view, at, value);
  }

  /** The contents, valid until the next change. */
  borrow(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  copy(): Buffer {
    return copyOf(this.bytes, 0, this.length);
  }
}

const closedPort = lazy(() => {
  const port = new MessageChannel().port1 as unknown as MessagePort;
  port.close();
  return port;
});

/**
 * Frees memory now, by sending it to a closed port, where the garbage collector would let a hundred megabytes pile up
 * first. Every view of it becomes empty. A call costs microseconds, however many buffers it gets.
 */
export const discard = (buffers: readonly ArrayBufferLike[]): void =>
  closedPort().postMessage(null, buffers as ArrayBuffer[]);
