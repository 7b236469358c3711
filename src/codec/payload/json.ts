/** JSON payloads, with every digit of their numbers. */

import { isUtf8 } from "node:buffer";
import { MalformedError } from "../../base/errors.js";
import { MAX_DEPTH, MAX_PAYLOAD_BYTES, TOO_LARGE, tooDeep } from "./format.js";
import { type DecodedValue, JsonNumber, MAX_DECIMAL_DIGITS, parseDecimal } from "./values.js";

export function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// A double keeps any fifteen digits.
const MAY_ROUND = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function decodeJson(bytes: Buffer): DecodedValue {
  if (bytes.length > MAX_PAYLOAD_BYTES) throw new MalformedError(TOO_LARGE);
  if (!isUtf8(bytes)) throw new MalformedError("it is not UTF-8");
  const text = bytes.toString();
  const value = parseIfJson(text);
  // The parser's own message would quote the payload.
  if (value === undefined) throw new MalformedError("it is not valid JSON");
  if (text.length > 2 * MAX_DEPTH) checkDepth(value, 1);
  if (!MAY_ROUND.test(text)) return value as DecodedValue;
  // Node 20 gives no access to a number's text, so a second parse has each as a string.
  return withDigits(value, JSON.parse(text.replace(STRING_OR_NUMBER, (it) => (it[0] === '"' ? it : `"${it}"`))));
}

function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth > MAX_DEPTH) throw tooDeep();
  for (const item of Array.isArray(value) ? value : Object.values(value)) checkDepth(item, depth + 1);
}

function withDigits(value: unknown, texts: unknown): DecodedValue {
  if (typeof value === "number") return exactNumber(value, texts as string);
  if (typeof value !== "object" || value === null) return value as DecodedValue;
  const parts = value as Record<string, DecodedValue>;
  for (const name of Object.keys(parts)) parts[name] = withDigits(parts[name], (texts as typeof parts)[name]);
  return parts;
}

function exactNumber(rounded: number, text: string): DecodedValue {
  if (!MAY_ROUND.test(text)) return rounded;
  const exact = parseDecimal(text);
  if (!exact) throw new MalformedError(`a number has more than ${MAX_DECIMAL_DIGITS} digits`);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(rounded) ? rounded : exact.unscaled;
  return parseDecimal(String(rounded))?.compare(exact) === 0 ? rounded : new JsonNumber(exact.unscaled, exact.scale);
}
