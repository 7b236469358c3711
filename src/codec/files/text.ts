import { bufferOf } from "../../base/bytes.js";
import { checkValue } from "../field-checks.js";

const BYTE_ORDER_MARKS = [
  { mark: Buffer.from([0xef, 0xbb, 0xbf]), encoding: "utf-8" },
  { mark: Buffer.from([0xff, 0xfe]), encoding: "utf-16le" },
  { mark: Buffer.from([0xfe, 0xff]), encoding: "utf-16be" },
];

const markOf = (bytes: Uint8Array) =>
  BYTE_ORDER_MARKS.find(({ mark }) => mark.equals(bufferOf(bytes).subarray(0, mark.length)));

/** Editors on Windows add one. kseg reads past it; a broker does not. */
export const hasByteOrderMark = (bytes: Uint8Array): boolean => markOf(bytes) !== undefined;

/** The lines of a text file, whichever system ended them. A final line end starts no further line. */
export function linesOf(bytes: Uint8Array): string[] {
  const lines = new TextDecoder(markOf(checkValue.bytes(bytes))?.encoding).decode(bytes).split(/\r\n|\r|\n/);
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/** For quoting a line in a message. */
export const excerpt = (line: string): string => JSON.stringify(line.length > 60 ? `${line.slice(0, 60)}...` : line);

const ENCODED_SURROGATE = /\xed[\xa0-\xbf][\x80-\xbf]?/g;
const ENCODED_REPLACEMENT = "\xef\xbf\xbd";

/** Decodes UTF-8 as Java does: like Node, except that an encoded surrogate gives one U+FFFD and not one per byte. */
export function decodeJavaUtf8(bytes: Buffer, start = 0, end = bytes.length): string {
  const text = bytes.toString("utf8", start, end);
  if (!text.includes("\ufffd")) return text;
  const replaced = bytes.toString("latin1", start, end).replace(ENCODED_SURROGATE, ENCODED_REPLACEMENT);
  return Buffer.from(replaced, "latin1").toString("utf8");
}
