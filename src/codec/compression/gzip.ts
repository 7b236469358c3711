/**
 * gzip (RFC 1952), read as Java reads it. Several members are read; one is written, since some clients read no more.
 *
 *   1F 8B 08, flags, 6 more bytes, optional fields by the flags, deflated data, uint32 CRC-32, uint32 size (little-endian)
 */

import { dataViewOf, rangeOf } from "../../base/bytes.js";
import { MalformedError, messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { decompressedTooLarge } from "../../base/limits.js";
import { crc32 } from "../crc.js";
import type { Codec } from "./codec.js";

const zlib = lazyModule<typeof import("node:zlib")>("node:zlib");

const LEVELS = { min: 1, max: 9, default: 6 };
const SIGNATURE = 0x1f8b08;
const FLAG = { headerCrc: 0x02, extra: 0x04, name: 0x08, comment: 0x10 };
const HEADER_BYTES = 10;
const TRAILER_BYTES = 8;
const MAX_DEFLATE_RATIO = 1032;
const CHUNK_SLACK_BYTES = 1024;

export const gzip: Codec = {
  levels: LEVELS,

  compress(input, output, _magic, level = LEVELS.default) {
    output.append(zlib().gzipSync(input, { level, chunkSize: input.length + CHUNK_SLACK_BYTES }));
  },

  decompress(input, scratch, _magic, limitBytes) {
    const view = dataViewOf(input);
    const output = scratch.clear();
    let start = dataStartOf(input, view, 0);
    if (start === undefined) throw new MalformedError("the gzip stream has no whole header");
    for (;;) {
      const { plain, end } = readMember(input, view, start, limitBytes);
      if (output.length + plain.length > limitBytes) throw decompressedTooLarge(limitBytes);
      // Java ignores whatever follows, unless it has a header and room for more than a trailer.
      start = input.length - end > HEADER_BYTES + TRAILER_BYTES ? dataStartOf(input, view, end) : undefined;
      if (start === undefined && output.length === 0) return plain;
      output.append(plain);
      if (start === undefined) return output.borrow();
    }
  },
};

/** Undefined if no whole header is at `start`. */
function dataStartOf(input: Uint8Array, view: DataView, start: number): number | undefined {
  let at = start + HEADER_BYTES;
  if (at + 2 > input.length || view.getUint32(start) >>> 8 !== SIGNATURE) return undefined;
  const flags = input[start + 3];
  if (flags & FLAG.extra) at += 2 + view.getUint16(at, true);
  for (const text of [FLAG.name, FLAG.comment]) if (flags & text) at = input.indexOf(0, at) + 1 || Infinity;
  if (!(flags & FLAG.headerCrc)) return at <= input.length ? at : undefined;
  return at + 2 <= input.length && view.getUint16(at, true) === (crc32(input, start, at) & 0xffff) ? at + 2 : undefined;
}

function readMember(input: Uint8Array, view: DataView, start: number, limitBytes: number) {
  // The last trailer's size may lie, so it only saves reallocation.
  const sizeHint = Math.min(view.getUint32(input.length - 4, true), input.length * MAX_DEFLATE_RATIO, limitBytes);
  const options = { chunkSize: sizeHint + CHUNK_SLACK_BYTES, maxOutputLength: limitBytes, info: true };
  let inflated: { buffer: Buffer; engine: { bytesWritten: number } };
  try {
    // With `info`, the result says how much input was used, which Node's types leave out.
    inflated = zlib().inflateRawSync(rangeOf(input, start, input.length), options) as unknown as typeof inflated;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw decompressedTooLarge(limitBytes);
    throw new MalformedError(`the gzip stream does not decode (${messageOf(error)})`);
  }
  const plain = inflated.buffer;
  const end = start + inflated.engine.bytesWritten + TRAILER_BYTES;
  if (end > input.length) throw new MalformedError("the gzip stream is cut short");
  if (
    view.getUint32(end - 8, true) !== crc32(plain, 0, plain.length) ||
    view.getUint32(end - 4, true) !== plain.length
  ) {
    throw new MalformedError("the gzip stream fails its checksum");
  }
  return { plain, end };
}
