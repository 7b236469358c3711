/** CRC-32C guards record batches and producer snapshots; plain CRC-32 guards the old message formats. */
import { KiB, rangeOf } from "../base/bytes.js";
import { lazyModule } from "../base/lazy.js";
import { LENGTH_AT, MAGIC_AT, PREFIX_BYTES, V2 } from "./batch/layout.js";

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

const MAX_RUN_BYTES = 32 * KiB;

export interface CrcRun {
  /** Of the small batches of magic 2 that follow one another here. */
  readonly size: number;
  /** If not, they must be checked one by one. */
  readonly isIntact: boolean;
}

export const startsRun = (batchSize: number): boolean => batchSize < NATIVE_FROM_BYTES;

/**
 * Checks the CRCs of many small batches at once. One native checksum of them all is held against what their headers and
 * stored CRCs say that it must be, which takes half as long as checksumming each. A fault is missed as rarely: 1 in 2^32.
 * Looks no further than `limit` in `bytes`.
 */
export function checkRun(bytes: Uint8Array, view: DataView, start: number, limit: number): CrcRun {
  const { crcAt, attributesAt, headerBytes } = V2;
  const last = Math.min(limit, start + MAX_RUN_BYTES);
  let expected = 0;
  let at = start;
  while (at + headerBytes <= last && bytes[at + MAGIC_AT] === 2) {
    const size = PREFIX_BYTES + view.getInt32(at + LENGTH_AT);
    if (size < headerBytes || !startsRun(size) || at + size > last) break;
    const unguarded = crc32c(bytes, view, at, at + attributesAt, expected);
    expected = joinCrc32c(unguarded, view.getInt32(at + crcAt), size - attributesAt);
    at += size;
  }
  return { size: at - start, isIntact: at > start && crc32c(bytes, view, start, at) === expected >>> 0 };
}
