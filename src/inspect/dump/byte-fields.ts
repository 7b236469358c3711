/** Keys, values and headers as text that can neither steer a terminal nor break a line. */

import { isUtf8 } from "node:buffer";
import { type ByteBuilder, bufferOf, dataViewOf, KiB, NO_BYTES, rangeOf } from "../../base/bytes.js";
import { printable } from "../../base/shell.js";
import type { HeaderVisitor, RecordCursor } from "../../codec/batch/record-cursor.js";
import { HIDDEN } from "../../codec/schemas/decoders.js";
import { appendBase64 } from "./base64.js";
import { append, Literal, literals, put, SLACK_BYTES } from "./byte-text.js";
import { LineStage } from "./line-stage.js";
import type { Encoding } from "./printer.js";

const QUOTE = 0x22;
const LONGEST_ESCAPE_BYTES = 6;
// A multiple of three, so that the pieces of base64 join.
const ENCODED_PIECE_BYTES = 48 * KiB;
const SHORT_BASE64_BYTES = 512;

/** By code point: its escape, or null if it needs none. Beyond ASCII, filled as characters are met. */
const ESCAPES: (Literal | null | undefined)[] = new Array(0x3000).fill(undefined);

function escapeOf(codePoint: number): Literal | null {
  const character = String.fromCharCode(codePoint);
  const escaped = printable(JSON.stringify(character)).slice(1, -1);
  ESCAPES[codePoint] = escaped === character ? null : new Literal(escaped);
  return ESCAPES[codePoint];
}

const IS_PLAIN = Uint8Array.from({ length: 256 }, (_, byte) => Number(byte < 0x80 && escapeOf(byte) === null));

/** Whether any of four bytes is below a space, above a tilde, a quote or a backslash. */
function needsCare(word: number): boolean {
  const quotes = word ^ 0x22222222;
  const backslashes = word ^ 0x5c5c5c5c;
  const low = (word - 0x20202020) | 0 | ((quotes - 0x01010101) | 0) | ((backslashes - 0x01010101) | 0);
  return ((low | word | ((word + 0x01010101) | 0)) & 0x80808080) !== 0;
}

const JSON_FORMS = literals({
  hex: '{"hex":"',
  base64: '{"base64":"',
  end: '"}',
  hidden: JSON.stringify(HIDDEN),
  firstHeader: '[{"key":',
  nextHeader: '},{"key":',
  headerValue: ',"value":',
  headersEnd: "}]",
});
const TEXT_FORMS = literals({
  hex: "hex:",
  base64: "base64:",
  end: "",
  hidden: HIDDEN,
  firstHeader: "{",
  nextHeader: ",",
  headerValue: ":",
  headersEnd: "}",
});
const NULL = new Literal("null");

/** Writes ranges of one buffer at a time. Text is quoted as in JSON, and matches what `toJson` gives. */
export class ByteFields {
  private bytes: Uint8Array = NO_BYTES;
  private view = dataViewOf(NO_BYTES);
  private readonly stage: LineStage | undefined;
  private readonly forms: typeof JSON_FORMS;
  private isFirstHeader = true;
  private readonly binaryEncoding: "hex" | "base64";

  constructor(
    private readonly out: ByteBuilder,
    private readonly encoding: Encoding,
    isJson: boolean,
  ) {
    this.stage = out instanceof LineStage ? out : undefined;
    this.forms = isJson ? JSON_FORMS : TEXT_FORMS;
    this.binaryEncoding = encoding !== "utf8" ? encoding : isJson ? "base64" : "hex";
  }

  readFrom(bytes: Uint8Array): void {
    if (bytes === this.bytes) return;
    this.bytes = bytes;
    this.view = dataViewOf(bytes);
  }

  /** A `length` of -1 is null. */
  field(start: number, length: number): void {
    if (length < 0) append(this.out, NULL);
    else if (this.encoding !== "utf8" || !this.quoted(start, start + length)) this.binary(start, start + length);
  }

  value(record: RecordCursor, isHidden = false): void {
    if (isHidden) append(this.out, this.forms.hidden);
    else this.field(record.valueStart, record.valueLength);
  }

  /** For a record that has some. */
  headers(record: RecordCursor): void {
    this.isFirstHeader = true;
    record.forEachHeader(this.header);
    append(this.out, this.forms.headersEnd);
  }

  private readonly header: HeaderVisitor = (keyStart, keyLength, valueStart, valueLength) => {
    append(this.out, this.isFirstHeader ? this.forms.firstHeader : this.forms.nextHeader);
    this.isFirstHeader = false;
    this.name(keyStart, keyLength);
    append(this.out, this.forms.headerValue);
    this.field(valueStart, valueLength);
  };

  /** A header's key, which Kafka defines as text: bytes that are not become U+FFFD. */
  private name(start: number, length: number): void {
    if (this.quoted(start, start + length)) return;
    this.out.text(printable(JSON.stringify(bufferOf(this.bytes).toString("utf8", start, start + length))));
  }

  private binary(start: number, end: number): void {
    append(this.out, this.forms[this.binaryEncoding]);
    if (this.binaryEncoding === "base64" && end - start <= SHORT_BASE64_BYTES)
      appendBase64(this.out, this.bytes, start, end);
    else appendEncoded(this.out, bufferOf(this.bytes), start, end, this.binaryEncoding);
    append(this.out, this.forms.end);
  }

  /** Writes nothing, and returns false, unless the range is valid UTF-8. */
  quoted(start: number, end: number): boolean {
    return this.stage?.quoteAscii(this.bytes, start, end - start) || this.quoteAnyText(start, end);
  }

  private quoteAnyText(start: number, end: number): boolean {
    const { out, bytes, view } = this;
    out.reserve(LONGEST_ESCAPE_BYTES * (end - start) + 2 + SLACK_BYTES);
    const target = out.bytes;
    const targetView = out.view;
    let at = out.length;
    let isValidated = false;
    target[at++] = QUOTE;
    for (let from = start; from < end; ) {
      for (; from + 4 <= end; from += 4, at += 4) {
        const word = view.getInt32(from, true);
        if (needsCare(word)) break;
        targetView.setInt32(at, word, true);
      }
      while (from < end && IS_PLAIN[bytes[from]] === 1) target[at++] = bytes[from++];
      if (from === end) break;

      const lead = bytes[from];
      if (lead === QUOTE) {
        targetView.setUint16(at, 0x5c22);
        at += 2;
        from++;
        continue;
      }
      if (lead >= 0x80 && !isValidated) {
        if (!isUtf8(rangeOf(bytes, from, end))) return false;
        isValidated = true;
      }
      const size = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
      const escaped = escapeAt(bytes, from, size);
      if (escaped) at = put(targetView, at, escaped);
      else for (let i = 0; i < size; i++) target[at++] = bytes[from + i];
      from += size;
    }
    target[at++] = QUOTE;
    out.length = at;
    return true;
  }
}

function escapeAt(bytes: Uint8Array, start: number, size: number): Literal | null {
  let codePoint = size === 1 ? bytes[start] : bytes[start] & (0x7f >> size);
  for (let i = 1; i < size; i++) codePoint = (codePoint << 6) | (bytes[start + i] & 0x3f);
  if (codePoint >= ESCAPES.length) return null;
  const known = ESCAPES[codePoint];
  return known === undefined ? escapeOf(codePoint) : known;
}

/** In pieces, since the largest values make more text than a string can hold. */
export function appendEncoded(
  out: ByteBuilder,
  bytes: Buffer,
  start: number,
  end: number,
  encoding: "hex" | "base64",
): void {
  for (let from = start; from < end; from += ENCODED_PIECE_BYTES) {
    out.text(bytes.toString(encoding, from, Math.min(from + ENCODED_PIECE_BYTES, end)));
  }
}
