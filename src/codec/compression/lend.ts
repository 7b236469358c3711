/** For libraries that return a new buffer for each block: it is freed as soon as its borrower has moved on. */
import { KiB } from "../../base/bytes.js";
import { discard } from "../../base/discard.js";

const GATHERED_BYTES = 256 * KiB;
const MIN_BYTES = 2 * KiB;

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
    discard(gathered);
    gathered = [];
    gatheredBytes = 0;
  }
  return bytes;
}
