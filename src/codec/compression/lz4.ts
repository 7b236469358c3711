/**
 * The part of the LZ4 frame format that Kafka reads. Integers are little-endian.
 *
 *   04 22 4D 18, flags, block size id, [int64 content size], header checksum
 *   blocks: uint32 size (top bit: stored as it is), bytes, [uint32 checksum]
 *   uint32 0, [uint32 content checksum, which has to be there but is not compared]
 *
 * Only the blocks go through lz4-napi or `lz4-block.wat`. The library's frame functions accept a frame that is cut short, reject the header
 * checksum of magic 0, and put no bound on their output.
 */
import { ByteBuilder, dataViewOf, KiB, rangeOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { lazy, lazyModule } from "../../base/lazy.js";
import { decompressedTooLarge } from "../../base/limits.js";
import { loadKernel } from "../../base/wasm.js";
import { type Codec, lend } from "./codec.js";

const library = lazyModule<typeof import("lz4-napi")>("lz4-napi");
const xxhash = lazyModule<typeof import("@node-rs/xxhash")>("@node-rs/xxhash");
const loaded = lazy(() => ({ kernel: loadKernel<{ decode(size: number, room: number): number }>("lz4-block") }));

const SIGNATURE = 0x184d2204;
const HEADER = Buffer.from("04224d18604082", "hex");
// Kafka once hashed the signature into the header checksum, and readers of magic 0 still expect that.
const MAGIC_0_HEADER = Buffer.from("04224d1860401a", "hex");
const BLOCK_BYTES = 64 * KiB;
const STORED_BIT = 0x8000_0000;
const MAX_RATIO = 255;

const FLAG = {
  version: 0xc0,
  independent: 0x20,
  blockChecksums: 0x10,
  contentSize: 0x08,
  contentChecksum: 0x04,
  reserved: 0x03,
};

interface FrameHeader {
  readonly size: number;
  readonly maxBlockBytes: number;
  readonly hasBlockChecksums: boolean;
  /** From the end mark on. */
  readonly endBytes: number;
}

const USUAL_HEADER: FrameHeader = {
  size: HEADER.length,
  maxBlockBytes: BLOCK_BYTES,
  hasBlockChecksums: false,
  endBytes: 4,
};

// The library wants each block to follow its decoded size.
const prefixedBlock = new ByteBuilder();

export const lz4: Codec = {
  compress(input, output, magic) {
    output.append(magic === 0 ? MAGIC_0_HEADER : HEADER);
    for (let start = 0; start < input.length; start += BLOCK_BYTES) {
      const plain = Buffer.from(input.buffer, input.byteOffset + start, Math.min(BLOCK_BYTES, input.length - start));
      const prefixed = library().compressSync(plain);
      const shrank = prefixed.length - 4 < plain.length;
      const sizeAt = output.claim(4);
      output.view.setUint32(sizeAt, shrank ? prefixed.length - 4 : STORED_BIT + plain.length, true);
      if (shrank) output.append(prefixed, 4);
      else output.append(plain);
    }
    output.int32(0);
  },

  decompress(input, scratch, magic, limitBytes) {
    const view = dataViewOf(input);
    const header = readHeader(input, view, magic);
    const output = scratch.clear();
    for (let position = header.size; ; ) {
      if (position + header.endBytes > input.length) throw cutShort();
      const field = view.getUint32(position, true);
      const size = field % STORED_BIT;
      if (size === 0) return rangeOf(output.bytes, 0, output.length);
      if (size > header.maxBlockBytes) throw new MalformedError(`an LZ4 block of ${size} bytes is too large`);
      const start = position + 4;
      position = start + size + (header.hasBlockChecksums ? 4 : 0);
      if (position + header.endBytes > input.length) throw cutShort();
      const block = rangeOf(input, start, start + size);
      if (header.hasBlockChecksums && xxhash().xxh32(block) !== view.getUint32(start + size, true)) {
        throw new MalformedError("an LZ4 block fails its checksum");
      }
      const decoded = field >= STORED_BIT ? block : decodeBlock(block, header.maxBlockBytes);
      if (output.length + decoded.length > limitBytes) throw decompressedTooLarge(limitBytes);
      const at = output.claim(decoded.length);
      output.bytes.set(decoded, at);
    }
  },
};

const cutShort = () => new MalformedError("the LZ4 frame is cut short");

function readHeader(input: Uint8Array, view: DataView, magic: number): FrameHeader {
  if (input.length < HEADER.length) throw cutShort();
  if (view.getUint32(0, true) !== SIGNATURE) throw new MalformedError("the LZ4 frame has a wrong signature");
  const flags = input[4];
  const sizeId = input[5];
  if (flags === HEADER[4] && sizeId === HEADER[5] && input[6] === HEADER[6]) return USUAL_HEADER;

  if ((flags & FLAG.version) !== 0x40 || flags & FLAG.reserved || sizeId & 0x8f || sizeId < 0x40) {
    throw new MalformedError("the LZ4 frame has a header that Kafka does not read");
  }
  if (!(flags & FLAG.independent)) throw new MalformedError("the LZ4 frame has linked blocks, which Kafka refuses");
  const checksumAt = flags & FLAG.contentSize ? 14 : 6;
  if (checksumAt >= input.length) throw cutShort();
  if (magic > 0 && input[checksumAt] !== ((xxhash().xxh32(rangeOf(input, 4, checksumAt)) >>> 8) & 0xff)) {
    throw new MalformedError("the LZ4 frame header fails its checksum");
  }
  return {
    size: checksumAt + 1,
    maxBlockBytes: 1 << (8 + 2 * (sizeId >> 4)),
    hasBlockChecksums: (flags & FLAG.blockChecksums) !== 0,
    endBytes: flags & FLAG.contentChecksum ? 8 : 4,
  };
}

const undecodable = () => new MalformedError("an LZ4 block does not decode");

/** The result is valid until the next call. */
function decodeBlock(block: Uint8Array, maxBlockBytes: number): Uint8Array {
  const { kernel } = loaded();
  if (!kernel) return decodeByLibrary(block, maxBlockBytes);
  kernel.input.set(block);
  const size = kernel.functions.decode(block.length, maxBlockBytes);
  if (size < 0) throw undecodable();
  return kernel.output(size);
}

/** Slower, since it allocates and clears a buffer for each block. */
function decodeByLibrary(block: Uint8Array, maxBlockBytes: number): Uint8Array {
  prefixedBlock.clear().claim(4);
  prefixedBlock.view.setUint32(0, Math.min(maxBlockBytes, block.length * MAX_RATIO), true);
  prefixedBlock.append(block);
  const { uncompressSync } = library();
  try {
    return lend(prefixedBlock, uncompressSync(prefixedBlock.borrow()));
  } catch {
    throw undecodable();
  }
}
