import { type ByteBuilder, bufferOf } from "../../base/bytes.js";
import { usageError } from "../../base/errors.js";
import { printable } from "../../base/shell.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { problemIn } from "../../codec/payload/reader.js";
import { HIDDEN } from "../../codec/schemas/decoders.js";
import type { Place } from "../query/source.js";
import { appendEncoded } from "./byte-fields.js";
import { appendField, forEachPiece, Literal } from "./byte-text.js";
import { appendDecoded, PayloadText } from "./payload-text.js";
import type { Encoding, PrintSettings, RecordPrinter } from "./printer.js";
import { ContentReader } from "./record-content.js";

const NO_LABEL = new Literal("");
const HIDDEN_BYTES = Buffer.from(HIDDEN);

/** Records as `format` lays them out: their bytes as they are, unless the output is a terminal. */
export class FormatPrinter implements RecordPrinter {
  private readonly parts: readonly FormatPart[];
  private readonly contents: ContentReader;
  private readonly payloads: PayloadText;
  private readonly encoding: Encoding;

  constructor(
    private readonly out: ByteBuilder,
    place: Place,
    settings: PrintSettings,
    format: readonly FormatPart[],
    private readonly isTerminal: boolean,
  ) {
    const topic = Buffer.from(isTerminal ? printable(place.topic ?? "") : (place.topic ?? ""));
    const partition = Buffer.from(String(place.partition ?? -1));
    this.parts = format.map((part) => (part === "t" ? topic : part === "p" ? partition : part));
    this.contents = new ContentReader(place, settings);
    this.payloads = new PayloadText(settings.schemaSet, place.topic);
    this.encoding = settings.encoding ?? "utf8";
  }

  record(batch: BatchView, record: RecordCursor, marks: number): string | undefined {
    const { out } = this;
    const isHidden = !batch.isControl && this.contents.isSecret(record, marks);
    const valueLength = isHidden ? HIDDEN_BYTES.length : record.valueLength;
    const key = batch.isControl ? undefined : this.payloads.key(record);
    const value = batch.isControl || isHidden ? undefined : this.payloads.value(record);
    for (const part of this.parts) {
      if (typeof part !== "string") out.append(part);
      else if (part === "s" && isHidden) out.append(HIDDEN_BYTES);
      else if (part === "s" && value && "value" in value) appendDecoded(out, value);
      else if (part === "k" && key && "value" in key) appendDecoded(out, key);
      else if (part === "s") this.field(record.bytes, record.valueStart, valueLength);
      else if (part === "k") this.field(record.bytes, record.keyStart, record.keyLength);
      else if (part === "o") appendField(out, NO_LABEL, record.offset);
      else if (part === "T") appendField(out, NO_LABEL, record.timestamp);
      else if (part === "K") appendField(out, NO_LABEL, record.keyLength);
      else if (part === "h") this.headers(record);
      // A length is the file's to choose, so on a terminal even those four bytes are not written raw.
      else if (part === "R" && !this.isTerminal) out.int32(valueLength);
      else appendField(out, NO_LABEL, valueLength);
    }
    return problemIn(key, value);
  }

  private headers(record: RecordCursor): void {
    let separator = "";
    record.forEachHeader((keyStart, keyLength, valueStart, valueLength) => {
      this.out.text(separator);
      separator = ",";
      this.plain(record.bytes, keyStart, keyStart + keyLength);
      this.out.text(valueLength < 0 ? "=NULL" : "=");
      this.field(record.bytes, valueStart, valueLength);
    });
  }

  private field(bytes: Uint8Array, start: number, length: number): void {
    if (length <= 0) return;
    if (this.encoding === "utf8") this.plain(bytes, start, start + length);
    else appendEncoded(this.out, bufferOf(bytes), start, start + length, this.encoding);
  }

  private plain(bytes: Uint8Array, start: number, end: number): void {
    if (this.isTerminal) this.escaped(bufferOf(bytes), start, end);
    else this.out.append(bytes, start, end);
  }

  private escaped(bytes: Buffer, start: number, end: number): void {
    forEachPiece(bytes, start, end, (from, to) => this.out.text(printable(bytes.toString("utf8", from, to))));
  }
}

const TOKENS = "tpoTkKsSRh";
const ESCAPES: Record<string, string> = { "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\\\": "\\", "%%": "%" };

/** A token's letter, or bytes to copy. */
export type FormatPart = string | Uint8Array;

/** Reads a format string of kcat's `-f`. */
export function parseFormat(format: string): FormatPart[] {
  return Array.from(format.match(/\\x[0-9a-fA-F]{2}|[%\\].?|[^%\\]+/gs) ?? [], (piece) => {
    if (!/^[%\\]/.test(piece)) return Buffer.from(piece);
    if (piece in ESCAPES) return Buffer.from(ESCAPES[piece]);
    if (piece.length === 4) return Buffer.from(piece.slice(2), "hex");
    if (piece.length === 2 && piece[0] === "%" && TOKENS.includes(piece[1])) return piece[1];
    const known = [...Array.from(TOKENS, (token) => `%${token}`), ...Object.keys(ESCAPES), "\\xNN"].join(" ");
    throw usageError({
      code: "invalid-value",
      problem: `"${piece}" means nothing in a format`,
      remedy: `use ${known}`,
    });
  });
}
