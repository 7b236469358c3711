import { type ByteBuilder, discard, KiB } from "../../base/bytes.js";
import { usageError } from "../../base/errors.js";

/** The codecs, in the order of their ids in a batch's attributes. */
export const CODEC_NAMES = Object.freeze(["none", "gzip", "snappy", "lz4", "zstd"] as const);
/** The codecs, as Kafka names them. */
export type CodecName = (typeof CODEC_NAMES)[number];

export interface Levels {
  readonly min: number;
  readonly max: number;
  readonly default: number;
}

/** One codec, in the framing that Kafka uses. `magic` is that of the batch, which matters to LZ4. */
export interface Codec {
  /** Absent where the library has no levels. */
  readonly levels?: Levels;
  /** Appends to `output`. */
  compress(input: Uint8Array, output: ByteBuilder, magic: number, level?: number): void;
  /** The result may live in `scratch`, so it is valid until that is used again. Never makes more than `limitBytes`. */
  decompress(input: Uint8Array, scratch: ByteBuilder, magic: number, limitBytes: number): Uint8Array;
}

export function requireLevel(name: CodecName, levels: Levels | undefined, level: number): void {
  if (levels && Number.isInteger(level) && level >= levels.min && level <= levels.max) return;
  throw usageError({
    code: "invalid-level",
    problem: levels ? `${name} has no level ${level}` : `${name} has no levels here`,
    remedy: levels ? `choose one from ${levels.min} to ${levels.max}` : "leave the level out",
  });
}

const GATHERED_BYTES = 256 * KiB;
const MIN_LENT_BYTES = 2 * KiB;

const lent = new WeakMap<object, Uint8Array>();
let gathered: ArrayBuffer[] = [];
let gatheredBytes = 0;

/**
 * For libraries that return a new buffer for each block. Returns `bytes`, which must have their memory to themselves, and
 * frees those that `borrower` was lent before.
 */
export function lend(borrower: object, bytes: Uint8Array): Uint8Array {
  if (bytes.length < MIN_LENT_BYTES) return bytes;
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
