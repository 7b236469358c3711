/** CRC-32C guards record batches and producer snapshots; plain CRC-32 guards the old message formats. */
import { ByteBuilder, KiB, rangeOf } from "../base/bytes.js";
import { lazy, lazyModule } from "../base/lazy.js";
import { LENGTH_AT, MAGIC_AT, PREFIX_BYTES, V2 } from "./batch/layout.js";

const native = lazyModule<typeof import("@node-rs/crc32")>("@node-rs/crc32");

// A native call costs as much as about this many bytes done here, and one-record batches are common.
const NATIVE_FROM_BYTES = 448;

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

export const crc32 = (bytes: Uint8Array, start: number, end: number): number =>
  native().crc32(rangeOf(bytes, start, end));

const MAX_RUN_BYTES = 32 * KiB;
const FIRST_COPY_BYTES = 2 * KiB;

export interface CrcRun {
  /** Of the small batches of magic 2 that follow one another here. */
  readonly size: number;
  /** If not, they must be checked one by one. */
  readonly isIntact: boolean;
}

export const startsRun = (batchSize: number): boolean => batchSize < NATIVE_FROM_BYTES;

/** Four bytes that take a CRC's register from all zeros to all ones, where every CRC starts. */
const RESTART = 0x641f6454 | 0;

const joined = lazy(() => new ByteBuilder(MAX_RUN_BYTES));

/**
 * Checks the CRCs of many small batches with one native call, on a copy. There, the bytes of each batch that its CRC does
 * not cover are replaced by some that clear the register, if the batch before is intact, and then start it anew. So the
 * checksum of the whole is the last batch's CRC, and a fault anywhere is missed as rarely as ever: 1 in 2^32.
 * Looks no further than `limit` in `bytes`.
 */
export function checkRun(bytes: Uint8Array, view: DataView, start: number, limit: number): CrcRun {
  const { crcAt, headerBytes } = V2;
  const last = Math.min(limit, start + MAX_RUN_BYTES);
  const { bytes: copy, view: copyView } = joined();
  let copiedEnd = start;
  let crc = 0;
  let at = start;
  while (at + headerBytes <= last && bytes[at + MAGIC_AT] === 2) {
    const size = PREFIX_BYTES + view.getInt32(at + LENGTH_AT);
    if (size < headerBytes || !startsRun(size) || at + size > last) break;
    if (at + size > copiedEnd) {
      // Doubling, so that a run which a large batch ends soon copies little.
      const end = Math.min(at + size + (at - start) + FIRST_COPY_BYTES, last);
      copy.set(rangeOf(bytes, copiedEnd, end), copiedEnd - start);
      copiedEnd = end;
    }
    const to = at - start;
    copyView.setInt32(to, ~crc, true);
    copyView.setFloat64(to + 4, 0);
    copyView.setFloat64(to + crcAt - 8, 0);
    copyView.setInt32(to + crcAt, RESTART, true);
    crc = view.getInt32(at + crcAt);
    at += size;
  }
  return { size: at - start, isIntact: at > start && crc32c(copy, copyView, 0, at - start) === crc >>> 0 };
}
