/** gzip (RFC 1952). Several members are read; one is written, since some clients read no more. */
import { dataViewOf } from "../../base/bytes.js";
import { MalformedError, messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { decompressedTooLarge } from "../../base/limits.js";
import type { Codec } from "./codec.js";

const zlib = lazyModule<typeof import("node:zlib")>("node:zlib");

const LEVELS = { min: 1, max: 9, default: 6 };
const MIN_MEMBER_BYTES = 18;
const MAX_DEFLATE_RATIO = 1032;
const CHUNK_SLACK_BYTES = 1024;

export const gzip: Codec = {
  levels: LEVELS,

  compress(input, output, _magic, level = LEVELS.default) {
    output.append(zlib().gzipSync(input, { level, chunkSize: input.length + CHUNK_SLACK_BYTES }));
  },

  decompress(input, _scratch, _magic, limitBytes) {
    if (input.length < MIN_MEMBER_BYTES) throw new MalformedError("the gzip stream is cut short");
    // The trailer's size may lie, so it only saves reallocation.
    const sizeHint = dataViewOf(input).getUint32(input.length - 4, true);
    const chunkSize = Math.min(sizeHint, input.length * MAX_DEFLATE_RATIO, limitBytes) + CHUNK_SLACK_BYTES;
    try {
      return zlib().gunzipSync(input, { chunkSize, maxOutputLength: limitBytes });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw decompressedTooLarge(limitBytes);
      throw new MalformedError(`the gzip stream does not decode (${messageOf(error)})`);
    }
  },
};
