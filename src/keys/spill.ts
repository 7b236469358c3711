import { dataViewOf, KiB } from "../base/bytes.js";
import { refusal } from "../base/errors.js";
import { crc32c } from "../codec/crc.js";
import type { ScratchFile } from "../io/scratch-file.js";
import { ENTRY, type Entry } from "./entries.js";

const { HASH } = ENTRY;

const BUCKET_BITS = 6;
export const BUCKETS = 1 << BUCKET_BITS;
const BUFFER_WORDS = 16 * KiB;

interface Extent {
  readonly position: number;
  readonly words: number;
  /** A key that came back changed could be taken for another, and cost that one its record. */
  readonly crc: number;
}

const bytesOf = (words: Int32Array) => new Uint8Array(words.buffer, words.byteOffset, words.byteLength);
const crcOf = (bytes: Uint8Array) => crc32c(bytes, dataViewOf(bytes), 0, bytes.length);

/** Key entries on disk, sorted into buckets by hash: all entries of one key are in one bucket, in the order they came. */
export class KeySpill {
  private readonly buckets = Array.from({ length: BUCKETS }, () => ({
    buffer: undefined as Int32Array | undefined,
    used: 0,
    extents: [] as Extent[],
  }));

  constructor(private readonly file: ScratchFile) {}

  add({ words, at, wordCount: count }: Entry): void {
    const bucket = this.buckets[words[at + HASH] >>> (32 - BUCKET_BITS)];
    const buffer = (bucket.buffer ??= new Int32Array(BUFFER_WORDS));
    if (bucket.used + count > BUFFER_WORDS) {
      this.write(buffer.subarray(0, bucket.used), bucket.extents);
      bucket.used = 0;
    }
    if (count > BUFFER_WORDS) this.write(words.subarray(at, at + count), bucket.extents);
    else for (let i = 0; i < count; i++) buffer[bucket.used++] = words[at + i];
  }

  /** A bucket's entries, in runs. A run is valid until the next. */
  *read(bucket: number): Generator<Int32Array> {
    const { buffer, used, extents } = this.buckets[bucket];
    if (!buffer) return;
    this.write(buffer.subarray(0, used), extents);
    for (const { position, words, crc } of extents) {
      const run = words <= buffer.length ? buffer.subarray(0, words) : new Int32Array(words);
      this.file.read(bytesOf(run), position);
      if (crcOf(bytesOf(run)) !== crc) {
        throw refusal({
          code: "io-error",
          problem: "the scratch file does not hold what was written to it",
          remedy: "name another disk in `scratch`",
        });
      }
      yield run;
    }
  }

  private write(words: Int32Array, extents: Extent[]): void {
    const bytes = bytesOf(words);
    if (words.length > 0) extents.push({ position: this.file.append(bytes), words: words.length, crc: crcOf(bytes) });
  }
}
