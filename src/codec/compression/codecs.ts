import type { Codec, CodecName } from "./codec.js";
import { gzip } from "./gzip.js";
import { lz4 } from "./lz4.js";
import { snappy } from "./snappy.js";
import { zstd } from "./zstd.js";

const none: Codec = {
  compress: (input, output) => output.append(input),
  decompress: (input) => input,
};

/** Each loads its library on first use. */
export const CODECS: Readonly<Record<CodecName, Codec>> = { none, gzip, snappy, lz4, zstd };
