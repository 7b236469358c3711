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
