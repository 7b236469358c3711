/** Java's properties syntax, as in `meta.properties` and `server.properties`. */
import { MalformedError } from "../../base/errors.js";
import { linesOf } from "./text.js";

const ESCAPES: Record<string, string> = { t: "\t", n: "\n", r: "\r", f: "\f" };

/** Of two lines with one key, the later wins. */
export function decodeProperties(bytes: Uint8Array): Map<string, string> {
  const properties = new Map<string, string>();
  const lines = linesOf(bytes).map((line) => line.replace(/^[ \t\f]+/, ""));
  for (let i = 0; i < lines.length; i++) {
    if (/^(\\?$|[#!])/.test(lines[i])) continue;
    const lineNumber = i + 1;
    let line = "";
    for (; i < lines.length && isContinued(lines[i]); i++) line += lines[i].slice(0, -1);
    line += lines[i] ?? "";
    const keyEnd = endOfKey(line);
    const value = line.slice(keyEnd).replace(/^[ \t\f]*[=:]?[ \t\f]*/, "");
    properties.set(decodeEscapes(line.slice(0, keyEnd), lineNumber), decodeEscapes(value, lineNumber));
  }
  return properties;
}

function isContinued(line: string): boolean {
  let backslashes = 0;
  while (line[line.length - 1 - backslashes] === "\\") backslashes++;
  return backslashes % 2 === 1;
}

function endOfKey(line: string): number {
  let end = 0;
  while (end < line.length && !" \t\f=:".includes(line[end])) end += line[end] === "\\" ? 2 : 1;
  return end;
}

function decodeEscapes(text: string, lineNumber: number): string {
  return text.replace(/\\(u[0-9a-fA-F]{4}|.)/gs, (_, escaped: string) => {
    if (escaped === "u") throw new MalformedError(`line ${lineNumber} has a \\u without four hex digits`);
    return escaped.length > 1
      ? String.fromCharCode(Number.parseInt(escaped.slice(1), 16))
      : (ESCAPES[escaped] ?? escaped);
  });
}
