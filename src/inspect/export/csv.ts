/**
 * CSV as in RFC 4180. Each cell can be turned back into its bytes:
 *
 *   (nothing)      null
 *   base64:...     bytes that are not UTF-8, or that hold a control character other than a tab or a line ending
 *   "'..."         text after one added apostrophe, without which it would start like a formula or like these two forms
 *   "..."          any other text
 */

import { isUtf8 } from "node:buffer";
import { ByteBuilder, bufferOf, MiB, rangeOf } from "../../base/bytes.js";
import { NONE } from "../../codec/batch/layout.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import { valueJson } from "../../codec/payload/plain.js";
import type { DecodedValue } from "../../codec/payload/values.js";
import { appendEncoded, ByteFields } from "../dump/byte-fields.js";
import { append, appendField, Literal, literals, putTime, SLACK_BYTES } from "../dump/byte-text.js";
import type { Place } from "../query/source.js";
import type { ExportFiles } from "./output.js";
import type { RowWriter } from "./rows.js";

const [QUOTE, APOSTROPHE, COMMA] = Buffer.from(`"',`);
const TEXT = literals({
  heading: "topic,partition,offset,timestamp,key,value,headers\r\n",
  base64: "base64:",
  noHeaders: "[]",
  end: "\r\n",
});

/** Spreadsheets skip spaces before a formula, and some take the full-width signs too. */
const NEEDS_APOSTROPHE = /^(?:['\t\r\n]|base64:|\s*(?:[=+\-@＝＋－＠]|$))/;
const START_BYTES = 64;
const [PLAIN, ESCAPED, BINARY, WIDE] = [0, 1, 2, 3];

const BYTE_KINDS = Uint8Array.from({ length: 256 }, (_, byte) => {
  if (byte >= 0x80) return WIDE;
  if (byte === QUOTE) return ESCAPED;
  return /[\t\r\n -~]/.test(String.fromCharCode(byte)) ? PLAIN : BINARY;
});

/** By a text's first byte, which saves making a string of nearly all. */
const MAY_NEED_APOSTROPHE = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(byte >= 0x80 || /[b'\s=+\-@]/.test(String.fromCharCode(byte))),
);

export class CsvRows implements RowWriter {
  readonly rawRecords = 0;
  private readonly out = new ByteBuilder(2 * MiB);
  private readonly json = new ByteBuilder();
  private readonly headerFields = new ByteFields(this.json, "utf8", true);
  private readonly opening: Literal;

  constructor(
    private readonly files: ExportFiles,
    { topic, partition }: Pick<Place, "topic" | "partition">,
  ) {
    const name = Buffer.from(topic ?? "");
    this.cell(name, 0, topic === null ? -1 : name.length);
    this.opening = new Literal(`${this.out.borrow()},${partition ?? ""},`);
    append(this.out.clear(), TEXT.heading);
  }

  add(record: RecordCursor, key: DecodedValue | undefined, value: DecodedValue | undefined): void {
    const { out } = this;
    const { bytes, timestamp } = record;
    appendField(out, this.opening, record.offset);
    out.int8(COMMA);
    out.reserve(24 + SLACK_BYTES);
    if (timestamp !== NONE) out.length = putTime(out.view, out.length, timestamp);
    out.int8(COMMA);
    if (key === undefined) this.cell(bytes, record.keyStart, record.keyLength);
    else this.decoded(key);
    out.int8(COMMA);
    if (value === undefined) this.cell(bytes, record.valueStart, record.valueLength);
    else this.decoded(value);
    out.int8(COMMA);
    if (record.headerCount === 0) append(out, TEXT.noHeaders);
    else this.headers(record);
    append(out, TEXT.end);
    if (out.length >= MiB) this.finish();
  }

  finish(): void {
    this.files.write(this.out.borrow());
    this.out.clear();
  }

  private decoded(value: DecodedValue): void {
    const { json } = this;
    json.clear().text(typeof value === "string" ? value : valueJson(value));
    this.cell(json.bytes, 0, json.length);
  }

  private headers(record: RecordCursor): void {
    const { json, headerFields } = this;
    json.clear();
    headerFields.readFrom(record.bytes);
    headerFields.headers(record);
    this.cell(json.bytes, 0, json.length);
  }

  /** A `length` of -1 is null. */
  private cell(bytes: Uint8Array, start: number, length: number): void {
    if (length < 0 || this.text(bytes, start, start + length)) return;
    append(this.out, TEXT.base64);
    appendEncoded(this.out, bufferOf(bytes), start, start + length, "base64");
  }

  /** Writes nothing, and returns false, unless the range is text. */
  private text(bytes: Uint8Array, start: number, end: number): boolean {
    const { out } = this;
    out.reserve(2 * (end - start) + 3);
    const target = out.bytes;
    let at = out.length;
    target[at++] = QUOTE;
    if (end > start && MAY_NEED_APOSTROPHE[bytes[start]] === 1) {
      const beginning = bufferOf(bytes).toString("utf8", start, Math.min(end, start + START_BYTES));
      // The cut may fall inside a space of several bytes.
      if (NEEDS_APOSTROPHE.test(beginning.replace(/\ufffd$/, ""))) target[at++] = APOSTROPHE;
    }
    let isWide = false;
    for (let from = start; from < end; from++) {
      const byte = bytes[from];
      const kind = BYTE_KINDS[byte];
      target[at++] = byte;
      if (kind === PLAIN) continue;
      if (kind === ESCAPED) target[at++] = QUOTE;
      else if (kind === BINARY || (byte === 0xc2 && bytes[from + 1] < 0xa0)) return false;
      else isWide = true;
    }
    if (isWide && !isUtf8(rangeOf(bytes, start, end))) return false;
    target[at++] = QUOTE;
    out.length = at;
    return true;
  }
}
