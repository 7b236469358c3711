/**
 * Snappy in the framing of Java's snappy library:
 *
 *   0  82 "SNAPPY" 00, int32 version (1), int32 compatible version (1)
 *  16  chunks: int32 length, one raw block
 *
 * Input without that header is one raw block, as librdkafka and sarama write it.
 */
import { type ByteBuilder, dataViewOf, KiB, rangeOf } from "../../base/bytes.js";
import { MalformedError, messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { decompressedTooLarge } from "../../base/limits.js";
import { type Codec, lend } from "./codec.js";

const library = lazyModule<typeof import("snappy")>("snappy");

const HEADER = Buffer.from("82534e41505059000000000100000001", "hex");
const SIGNATURE_BYTES = 8;
const CHUNK_BYTES = 32 * KiB;
// The densest element makes 64 bytes out of 3.
const MAX_RATIO = 22;
// Without this the output is freed only when the event loop turns.
const OWN_OUTPUT = { copyOutputData: true };

export const compressSnappyBlock = (input: Uint8Array): Uint8Array => library().compressSync(input, OWN_OUTPUT);

export const snappy: Codec = {
  compress(input, output) {
    output.append(HEADER);
    for (let start = 0; start < input.length; start += CHUNK_BYTES) {
      const chunk = rangeOf(input, start, Math.min(start + CHUNK_BYTES, input.length));
      const block = compressSnappyBlock(chunk);
      output.int32(block.length);
      output.append(block);
    }
  },

  decompress(input, scratch, _magic, limitBytes) {
    if (hasHeaderAt(input, 0)) return decodeChunks(input, scratch.clear(), limitBytes);
    return lend(scratch, decodeBlock(input, 0, limitBytes));
  },
};

function hasHeaderAt(input: Uint8Array, position: number): boolean {
  if (input.length - position < HEADER.length) return false;
  for (let i = 0; i < SIGNATURE_BYTES; i++) if (input[position + i] !== HEADER[i]) return false;
  return true;
}

function decodeChunks(input: Uint8Array, output: ByteBuilder, limitBytes: number): Uint8Array {
  const view = dataViewOf(input);
  for (let position = 0; position < input.length; ) {
    if (hasHeaderAt(input, position)) {
      position += HEADER.length;
      continue;
    }
    const start = position + 4;
    const end = start > input.length ? start : start + view.getUint32(position);
    if (end > input.length) throw new MalformedError("the snappy stream is cut short");
    const decoded = lend(output, decodeBlock(rangeOf(input, start, end), output.length, limitBytes));
    if (output.length === 0 && end === input.length) return decoded;
    output.append(decoded);
    position = end;
  }
  return output.borrow();
}

function decodeBlock(block: Uint8Array, bytesSoFar: number, limitBytes: number): Uint8Array {
  // The library allocates whatever the block declares, and aborts the process if it cannot.
  const size = declaredSize(block);
  if (size > block.length * MAX_RATIO) {
    throw new MalformedError(`a snappy block of ${block.length} bytes claims to hold ${size}`);
  }
  if (bytesSoFar + size > limitBytes) throw decompressedTooLarge(limitBytes);
  const { uncompressSync } = library();
  try {
    return uncompressSync(block, OWN_OUTPUT) as Buffer;
  } catch (error) {
    throw new MalformedError(`the snappy stream does not decode (${messageOf(error)})`);
  }
}

function declaredSize(block: Uint8Array): number {
  let size = 0;
  for (let i = 0; i < Math.min(5, block.length); i++) {
    size += (block[i] & 0x7f) * 128 ** i;
    if (block[i] < 0x80) return size;
  }
  throw new MalformedError("a snappy block has no valid size");
}
