/** Java's properties syntax, as in `meta.properties` and `server.properties`. */
import { bufferOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";

const ESCAPES: Record<string, string> = { t: "\t", n: "\n", r: "\r", f: "\f" };

const UTF_8_MARK = "\xef\xbb\xbf";

/**
 * Like a broker, it reads ISO 8859-1, so a byte order mark becomes part of the first key. Of two lines with one key, the
 * later wins.
 */
export function decodeProperties(bytes: Uint8Array): Map<string, string> {
  const properties = new Map<string, string>();
  const text = bufferOf(bytes).toString("latin1");
  if (/^(\xff\xfe|\xfe\xff|[^\0]\0[^\0]\0|\0[^\0]\0[^\0])/.test(text)) {
    throw new MalformedError("it is saved as UTF-16, which a broker cannot read", { remedy: "save it as plain ASCII" });
  }
  const lines = text.split(/\r\n|\r|\n/).map((line) => line.replace(/^[ \t\f]+/, ""));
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

/** In ASCII. Keys must need no escapes, and those without a value are left out. */
export function encodeProperties(properties: Readonly<Record<string, string | undefined>>): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return Object.entries(properties)
    .map(([key, value]) => (value === undefined ? "" : `${key}=${value.replace(/[^!-[\]-~]/g, escaped)}\n`))
    .join("");
}

/** The setting on the first line that a broker misses, because a byte order mark has become part of its name. */
export function settingHiddenByMark(properties: ReadonlyMap<string, string>): string | undefined {
  const [[key, value] = ["", ""]] = properties;
  return key.startsWith(UTF_8_MARK) ? /^\w[\w.-]*/.exec(key.slice(UTF_8_MARK.length) || value)?.[0] : undefined;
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
