/** Writes decoded values straight into a buffer, as the same JSON that `valueJson` gives. */

import type { ByteBuilder } from "../../base/bytes.js";
import { toJson } from "../../base/json.js";
import { valueJson } from "../../codec/payload/plain.js";
import {
  Decimal,
  type DecodedObject,
  type DecodedValue,
  isDecodedObject,
  Temporal,
} from "../../codec/payload/values.js";
import { append, Literal, literals, put, putInteger, SLACK_BYTES } from "./byte-text.js";

const WORDS = literals({ null: "null", true: "true", false: "false" });
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
const NUMBER_BYTES = 32;

// The keys of maps are not bounded, as the names of fields are.
const MAX_LABELS = 4096;
const MAX_LABEL_LENGTH = 128;
const labels = new Map<string, Literal>();

export function appendValue(out: ByteBuilder, value: DecodedValue): void {
  if (typeof value === "string") appendString(out, value);
  else if (typeof value === "number") appendNumber(out, value);
  else if (value === null) append(out, WORDS.null);
  else if (typeof value === "boolean") append(out, value ? WORDS.true : WORDS.false);
  else if (Array.isArray(value)) appendList(out, value);
  else if (value instanceof Temporal || value.constructor === Decimal) appendString(out, value.toString());
  else if (isDecodedObject(value)) appendObject(out, value);
  else out.text(valueJson(value));
}

/** Up to its first character that is not plain ASCII. Returns whether that was all of it. */
function appendPlain(out: ByteBuilder, text: string, isQuoted: boolean): boolean {
  const { length } = text;
  out.reserve(length + 2);
  const { bytes } = out;
  let at = out.length;
  if (isQuoted) bytes[at++] = QUOTE;
  for (let i = 0; i < length; i++) {
    const code = text.charCodeAt(i);
    if (code < 0x20 || code > 0x7e || code === QUOTE || code === BACKSLASH) return false;
    bytes[at++] = code;
  }
  if (isQuoted) bytes[at++] = QUOTE;
  out.length = at;
  return true;
}

function appendString(out: ByteBuilder, text: string): void {
  if (!appendPlain(out, text, true)) out.text(toJson(text));
}

function appendNumber(out: ByteBuilder, value: number): void {
  if (Number.isSafeInteger(value)) {
    out.reserve(NUMBER_BYTES);
    out.length = putInteger(out.view, out.length, value);
  } else {
    appendPlain(out, String(value), !Number.isFinite(value));
  }
}

function appendList(out: ByteBuilder, items: readonly DecodedValue[]): void {
  out.int8(OPEN_LIST);
  for (let i = 0; i < items.length; i++) {
    if (i > 0) out.int8(COMMA);
    appendValue(out, items[i]);
  }
  out.int8(CLOSE_LIST);
}

function appendObject(out: ByteBuilder, object: DecodedObject): void {
  let separator = OPEN_OBJECT;
  for (const name in object) {
    const label = labels.get(name) ?? labelOf(name);
    out.reserve(1 + label.length + SLACK_BYTES);
    out.bytes[out.length] = separator;
    out.length = put(out.view, out.length + 1, label);
    separator = COMMA;
    appendValue(out, object[name]);
  }
  if (separator === OPEN_OBJECT) out.int8(OPEN_OBJECT);
  out.int8(CLOSE_OBJECT);
}

function labelOf(name: string): Literal {
  const label = new Literal(`${toJson(name)}:`);
  if (labels.size >= MAX_LABELS) labels.clear();
  if (name.length <= MAX_LABEL_LENGTH) labels.set(name, label);
  return label;
}
