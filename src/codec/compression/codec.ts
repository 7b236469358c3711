import type { ByteBuilder } from "../../base/bytes.js";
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
