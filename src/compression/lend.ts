/**
 * A library that returns a new buffer for each batch leaves them to the garbage collector, which lets a hundred megabytes
 * pile up and then hands out cold memory. Sending a buffer to a closed port frees it at once.
 */
import type { MessagePort } from "node:worker_threads";
import { KiB } from "../base/bytes.js";
import { lazy } from "../base/lazy.js";

// Sending costs microseconds, however many go at once.
const GATHERED_BYTES = 256 * KiB;
const MIN_BYTES = 2 * KiB;

const closedPort = lazy(() => {
  const port = new MessageChannel().port1 as unknown as MessagePort;
  port.close();
  return port;
});

const lent = new WeakMap<object, Uint8Array>();
let gathered: ArrayBuffer[] = [];
let gatheredBytes = 0;

/** Returns `bytes`, which must have their memory to themselves, and frees those that `borrower` was lent before. */
export function lend(borrower: object, bytes: Uint8Array): Uint8Array {
  if (bytes.length < MIN_BYTES) return bytes;
  const previous = lent.get(borrower);
  lent.set(borrower, bytes);
  if (previous === undefined || previous.length !== previous.buffer.byteLength) return bytes;
  gathered.push(previous.buffer as ArrayBuffer);
  gatheredBytes += previous.length;
  if (gatheredBytes >= GATHERED_BYTES) {
    closedPort().postMessage(null, gathered);
    gathered = [];
    gatheredBytes = 0;
  }
  return bytes;
}
