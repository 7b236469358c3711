import type { ByteBuilder } from "../base/bytes.js";
import { Entry, entryWords, writeEntry } from "./entries.js";
import type { KeyRange } from "./table.js";

/** Makes entries on any thread, for a table's `addEntries`. The output must stay a whole number of words long. */
export class EntryWriter {
  private bytes: Uint8Array | undefined;
  private words: Int32Array = new Int32Array(0);
  private readonly entry: Entry;

  constructor(
    private readonly output: ByteBuilder,
    private readonly seed: number,
    fields: number,
  ) {
    this.entry = new Entry(fields);
  }

  /** Returns the new entry, whose fields are 0, to be filled in at once. */
  add({ bytes, keyStart, keyLength }: KeyRange): Entry {
    const { output, entry } = this;
    const at = output.claim(4 * entryWords(keyLength, entry.fields)) >>> 2;
    if (output.bytes !== this.bytes) this.words = wordsOf((this.bytes = output.bytes));
    writeEntry(this.words, at, bytes, keyStart, keyLength, this.seed, entry.fields);
    return entry.point(this.words, at);
  }
}

export const wordsOf = (bytes: Uint8Array): Int32Array =>
  new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >>> 2);
