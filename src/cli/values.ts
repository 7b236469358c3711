/** Times, numbers and keys as people type them. Each parser throws a usage error that shows the accepted forms. */

import type { ErrorCode } from "../index.js";
import { KsegError } from "../text.js";

export const misuse = (code: ErrorCode, problem: string, remedy?: string): KsegError =>
  new KsegError("usage", { code, problem, remedy });

const invalid = (text: string, what: string, examples: string): KsegError =>
  misuse("invalid-value", `"${text}" is not ${what}`, `write it like ${examples}`);

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(Z|[-+]\d\d(?::?\d\d)?)?)?$/i;

/** Epoch milliseconds, or ISO 8601 in UTC unless it names a zone. */
export function parseTime(text: string): bigint {
  if (/^\d{1,19}$/.test(text) && BigInt(text) < 2n ** 63n) return BigInt(text);
  const [, date, time = "00:00", zone = "Z"] = ISO_TIME.exec(text) ?? [];
  const fullZone = zone
    .toUpperCase()
    .replace(/^([-+]\d\d):?(\d\d)?$/, (_, hours, minutes = "00") => `${hours}:${minutes}`);
  const ms = Date.parse(`${date}T${time.replace(",", ".")}${fullZone}`);
  // Date.parse turns 30 February into a day in March.
  if (!(ms >= 0) || !new Date(`${date}T00:00Z`).toISOString().startsWith(date)) {
    throw invalid(text, "a time", "1700000000000 (epoch milliseconds), 2024-05-01 or 2024-05-01T12:00:00+02:00");
  }
  return BigInt(ms);
}

export function parseWholeNumber(text: string): number {
  if (!/^\d+$/.test(text) || !Number.isSafeInteger(Number(text)))
    throw invalid(text, "a whole number below 2^53", "0 or 42");
  return Number(text);
}

export function parseInteger(text: string): number {
  if (!/^-?\d+$/.test(text) || !Number.isSafeInteger(Number(text))) throw invalid(text, "an integer", "3 or -1");
  return Number(text);
}

/** Text as UTF-8, or binary data as `hex:...` or `base64:...`. */
export function parseBytes(text: string): Buffer {
  const [, encoding, data] = /^(hex|base64):(.*)$/s.exec(text) ?? [];
  if (encoding === undefined) return Buffer.from(text);
  const form = encoding === "hex" ? /^([0-9a-f]{2})*$/i : /^([\w+/-]{4})*([\w+/-]{2}(==)?|[\w+/-]{3}=?)?$/;
  if (!form.test(data)) throw invalid(text, `valid ${encoding}`, "hex:00ff or base64:AP8=");
  return Buffer.from(data, encoding as BufferEncoding);
}

export function parseHeader(text: string): { key: string; value?: Buffer } {
  const split = text.indexOf("=");
  return split < 0 ? { key: text } : { key: text.slice(0, split), value: parseBytes(text.slice(split + 1)) };
}

export function parseAssignment(text: string): [name: string, value: string] {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw invalid(text, "name=value", "retention.ms=7d");
  return [name.trim(), value];
}
