/** Zstandard. Frames are read with or without a content size, and several in a row; one is written. */

import { type ByteBuilder, dataViewOf, KiB, MiB, rangeOf } from "../../base/bytes.js";
import { KsegError, MalformedError, messageOf, refusal } from "../../base/errors.js";
import { lazy, lazyModule } from "../../base/lazy.js";
import { decompressedTooLarge } from "../../base/limits.js";
import type { Codec } from "./codec.js";
import { WasmZstd } from "./zstd-wasm.js";

const LEVELS = { min: -131072, max: 22, default: 3 };
const SIGNATURE = 0xfd2fb528;
// Kafka's streaming reader refuses a larger window, unless the frame declares a size that fits its buffer at once.
const MAX_WINDOW_BYTES = 128 * MiB;
const KAFKA_BUFFER_BYTES = 16 * KiB;
const MAX_BLOCK_BYTES = 128 * KiB;
// Its last four bits are free.
const SKIPPABLE_SIGNATURE = 0x184d2a50;

interface Engine {
  compress(input: Uint8Array, output: ByteBuilder, level: number): void;
  decompress(input: Uint8Array, scratch: ByteBuilder, limitBytes: number): Uint8Array;
}

/** Declared here because zstd-napi is optional, and the build must not need it. */
interface Binding {
  CCtx: new () => { compress(output: Uint8Array, input: Uint8Array, level: number): number };
  DCtx: new () => { decompress(output: Uint8Array, input: Uint8Array): number };
  compressBound(size: number): number;
}

/** What node:zlib has from Node 22.15 on. */
interface NodeZstd {
  constants: { ZSTD_c_compressionLevel: number; ZSTD_c_targetLength: number };
  zstdCompressSync(input: Uint8Array, options: object): Buffer;
  zstdDecompressSync(input: Uint8Array, options: object): Buffer;
}

function bindingEngine(binding: Binding): Engine {
  const compressor = new binding.CCtx();
  const decompressor = new binding.DCtx();
  return {
    compress(input, output, level) {
      output.reserve(binding.compressBound(input.length));
      output.length += compressor.compress(rangeOf(output.bytes, output.length, output.bytes.length), input, level);
    },

    // A declared content size may be absent or lie, so the room is found by trying.
    decompress(input, scratch, limitBytes) {
      for (let start = 0; start < input.length; ) start = checkFrame(input, start).end;
      for (let room = Math.max(scratch.bytes.length, 64 * KiB); ; room *= 4) {
        const size = Math.min(room, limitBytes);
        scratch.clear().reserve(size);
        try {
          return rangeOf(scratch.bytes, 0, decompressor.decompress(rangeOf(scratch.bytes, 0, size), input));
        } catch (error) {
          if (!messageOf(error).includes("Destination buffer is too small")) throw error;
          if (size === limitBytes) throw decompressedTooLarge(limitBytes);
        }
      }
    },
  };
}

function nodeEngine(zlib: NodeZstd): Engine {
  return {
    compress(input, output, level) {
      const { ZSTD_c_compressionLevel: levelKey, ZSTD_c_targetLength: speedKey } = zlib.constants;
      // Node takes -1 for "not set". Negative levels differ only in their target length, which is minus the level.
      const params = level === -1 ? { [levelKey]: -2, [speedKey]: 1 } : { [levelKey]: level };
      output.append(zlib.zstdCompressSync(input, { params, pledgedSrcSize: input.length }));
    },

    // Node stops after one frame and accepts one that is cut short, so the frames are told apart here.
    decompress(input, scratch, limitBytes) {
      scratch.clear();
      for (let start = 0, end = 0; start < input.length; start = end) {
        end = checkFrame(input, start).end;
        try {
          scratch.append(zlib.zstdDecompressSync(rangeOf(input, start, end), { maxOutputLength: limitBytes }));
        } catch (error) {
          if ((error as NodeJS.ErrnoException).code !== "ERR_BUFFER_TOO_LARGE") throw error;
          throw decompressedTooLarge(limitBytes);
        }
        if (scratch.length > limitBytes) throw decompressedTooLarge(limitBytes);
      }
      return scratch.borrow();
    },
  };
}

function wasmEngine(wasm: WasmZstd): Engine {
  let usualRoom = 64 * KiB;

  function decodeFrame(frame: Uint8Array, contentBytes: number, maxBytes: number): Uint8Array | undefined {
    if (contentBytes !== Infinity) {
      // The library allocates whatever the frame declares.
      if (contentBytes > maxBytes) return undefined;
      return wasm.decompress(frame, contentBytes) ?? wrongSize();
    }
    for (; ; usualRoom *= 4) {
      const decoded = wasm.decompress(frame, Math.min(usualRoom, maxBytes));
      if (decoded || usualRoom >= maxBytes) return decoded;
    }
  }

  return {
    compress: (input, output, level) => output.append(wasm.compress(input, level)),

    decompress(input, scratch, limitBytes) {
      scratch.clear();
      for (let start = 0; start < input.length; ) {
        const { end, contentBytes, maxContentBytes } = checkFrame(input, start);
        if (contentBytes !== Infinity && contentBytes > maxContentBytes) wrongSize();
        const decoded = decodeFrame(rangeOf(input, start, end), contentBytes, limitBytes - scratch.length);
        if (!decoded) throw decompressedTooLarge(limitBytes);
        scratch.append(decoded);
        start = end;
      }
      return scratch.borrow();
    },
  };
}

function wrongSize(): never {
  throw new MalformedError("the zstd stream does not decode (a frame declares the wrong size)");
}

interface Frame {
  readonly end: number;
  /** As declared, or else Infinity. */
  readonly contentBytes: number;
  /** The most that its blocks can hold. */
  readonly maxContentBytes: number;
}

/** Checks the header of the frame at `start`, and walks its blocks (RFC 8878, section 3.1). */
function checkFrame(input: Uint8Array, start: number): Frame {
  const view = dataViewOf(input);
  if (start + 8 <= input.length && view.getUint32(start, true) >>> 4 === SKIPPABLE_SIGNATURE >>> 4) {
    const end = start + 8 + view.getUint32(start + 4, true);
    if (end > input.length) throw cutShort();
    return { end, contentBytes: 0, maxContentBytes: 0 };
  }
  if (start + 6 > input.length) throw cutShort();
  if (view.getUint32(start, true) !== SIGNATURE) throw new MalformedError("the zstd frame has a wrong signature");
  const descriptor = input[start + 4];
  const singleSegment = (descriptor >> 5) & 1;
  const sizeAt = start + 5 + (1 - singleSegment) + [0, 1, 2, 4][descriptor & 3];
  const sizeBytes = [singleSegment, 2, 4, 8][descriptor >> 6];
  let position = sizeAt + sizeBytes;
  if (position > input.length) throw cutShort();
  let contentBytes = sizeBytes === 0 ? Infinity : sizeBytes === 2 ? 256 : 0;
  for (let i = 0; i < sizeBytes; i++) contentBytes += input[sizeAt + i] * 256 ** i;
  const windowBytes = singleSegment ? contentBytes : 2 ** (7 + (input[start + 5] >> 3)) * (8 + (input[start + 5] & 7));
  if (windowBytes > MAX_WINDOW_BYTES && contentBytes > KAFKA_BUFFER_BYTES) {
    throw new MalformedError(`the zstd frame needs a window of ${windowBytes} bytes, and Kafka allows 128 MiB`);
  }
  for (let blocks = 1; position + 3 <= input.length; blocks++) {
    const header = input[position] | (input[position + 1] << 8) | (input[position + 2] << 16);
    const isRun = (header & 6) === 2;
    position += 3 + (isRun ? 1 : header >> 3);
    const end = position + (descriptor & 4);
    if (header & 1 && end <= input.length) return { end, contentBytes, maxContentBytes: blocks * MAX_BLOCK_BYTES };
  }
  throw cutShort();
}

const cutShort = () => new MalformedError("the zstd frame is cut short");

function loadWasm(): WasmZstd | KsegError {
  try {
    return new WasmZstd();
  } catch (error) {
    return refusal({
      code: "zstd-unavailable",
      problem: `this Node has no zstd, the zstd-napi addon is not built, and ${error instanceof KsegError ? error.problem : messageOf(error)}`,
      remedy: "use Node 22.15 or later, or install kseg again",
    });
  }
}

/** The fastest that is there. */
const chosen = lazy((): Engine | KsegError => {
  try {
    return bindingEngine(lazyModule<Binding>("zstd-napi/binding")());
  } catch {
    const zlib = lazyModule<Partial<NodeZstd>>("node:zlib")();
    if (zlib.zstdCompressSync) return nodeEngine(zlib as NodeZstd);
    const wasm = loadWasm();
    return wasm instanceof KsegError ? wasm : wasmEngine(wasm);
  }
});

function engine(): Engine {
  const found = chosen();
  if (found instanceof KsegError) throw found;
  return found;
}

export const zstd: Codec = {
  levels: LEVELS,

  compress(input, output, _magic, level = LEVELS.default) {
    engine().compress(input, output, level);
  },

  decompress(input, scratch, magic, limitBytes) {
    if (magic < 2) throw new MalformedError(`zstd does not exist in message format v${magic}`);
    try {
      return engine().decompress(input, scratch, limitBytes);
    } catch (error) {
      if (error instanceof KsegError) throw error;
      throw new MalformedError(`the zstd stream does not decode (${messageOf(error)})`);
    }
  },
};
