/**
 * Checks the CRCs of many small batches at once. One native checksum of them all is held against what their headers and
 * stored CRCs say that it must be, which takes half as long as checksumming each. A fault is missed as rarely: 1 in 2^32.
 */
import { KiB } from "../../base/bytes.js";
import { crc32c, joinCrc32c, NATIVE_FROM_BYTES } from "../crc.js";
import { LENGTH_AT, MAGIC_AT, PREFIX_BYTES, V2 } from "./layout.js";

const MAX_RUN_BYTES = 32 * KiB;

export interface Run {
  /** Of the small batches of magic 2 that follow one another here. */
  readonly size: number;
  /** If not, they must be checked one by one. */
  readonly isIntact: boolean;
}

export const startsRun = (batchSize: number): boolean => batchSize < NATIVE_FROM_BYTES;

/** Looks no further than `limit` in `bytes`. */
export function checkRun(bytes: Uint8Array, view: DataView, start: number, limit: number): Run {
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
