/** CRC-32C guards record batches and producer snapshots; plain CRC-32 guards the old message formats. */
import { rangeOf } from "../base/bytes.js";
import { lazyModule } from "../base/lazy.js";

const native = lazyModule<typeof import("@node-rs/crc32")>("@node-rs/crc32");

// A native call costs as much as about this many bytes done here, and one-record batches are common.
export const NATIVE_FROM_BYTES = 448;

/** Sixteen tables of 256, so that a step takes sixteen bytes. */
const TABLE = new Int32Array(16 * 256);
for (let byte = 0; byte < 256; byte++) {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ 0x82f63b78 : crc >>> 1;
  TABLE[byte] = crc;
}
for (let i = 256; i < TABLE.length; i++) TABLE[i] = (TABLE[i - 256] >>> 8) ^ TABLE[TABLE[i - 256] & 0xff];

const fold = (word: number, table: number): number =>
  TABLE[table + 768 + (word & 0xff)] ^
  TABLE[table + 512 + ((word >>> 8) & 0xff)] ^
  TABLE[table + 256 + ((word >>> 16) & 0xff)] ^
  TABLE[table + (word >>> 24)];

/** `view` covers the same memory as `bytes`. `previous` continues an earlier result. */
export function crc32c(bytes: Uint8Array, view: DataView, start: number, end: number, previous = 0): number {
  if (end - start >= NATIVE_FROM_BYTES) return native().crc32c(rangeOf(bytes, start, end), previous);
  let crc = ~previous;
  let at = start;
  for (; at + 16 <= end; at += 16) {
    crc =
      fold(view.getInt32(at, true) ^ crc, 3072) ^
      fold(view.getInt32(at + 4, true), 2048) ^
      fold(view.getInt32(at + 8, true), 1024) ^
      fold(view.getInt32(at + 12, true), 0);
  }
  for (; at + 4 <= end; at += 4) crc = fold(view.getInt32(at, true) ^ crc, 0);
  for (; at < end; at++) crc = (crc >>> 8) ^ TABLE[(crc ^ bytes[at]) & 0xff];
  return ~crc >>> 0;
}

/** By length: what that many zeros make of each byte of a CRC. */
const SHIFTS: (Int32Array | undefined)[] = Array(NATIVE_FROM_BYTES).fill(undefined);

function shiftTable(length: number): Int32Array {
  const table = new Int32Array(4 * 256);
  for (let bit = 0; bit < 32; bit++) {
    let crc = 1 << bit;
    for (let i = 0; i < length; i++) crc = (crc >>> 8) ^ TABLE[crc & 0xff];
    const [part, value] = [256 * (bit >> 3), 1 << (bit & 7)];
    for (let lower = 0; lower < value; lower++) table[part + value + lower] = table[part + lower] ^ crc;
  }
  return table;
}

/** The CRC of two pieces in a row, as an int32, from theirs. The second is shorter than {@link NATIVE_FROM_BYTES}. */
export function joinCrc32c(first: number, second: number, secondLength: number): number {
  const shift = (SHIFTS[secondLength] ??= shiftTable(secondLength));
  const low = shift[first & 0xff] ^ shift[256 + ((first >>> 8) & 0xff)];
  return low ^ shift[512 + ((first >>> 16) & 0xff)] ^ shift[768 + (first >>> 24)] ^ second;
}

export const crc32 = (bytes: Uint8Array, start: number, end: number): number =>
  native().crc32(rangeOf(bytes, start, end));
