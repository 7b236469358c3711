/** Compares a field with the text that a user typed, which is read as whatever the field is. */

import { bufferOf } from "../../base/bytes.js";
import { messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { printable } from "../../base/shell.js";
import { valueJson } from "../../codec/payload/plain.js";
import { Decimal, type DecodedValue, FRACTION_DIGITS, parseDecimal, Temporal } from "../../codec/payload/values.js";

const UNLIKE = Number.NaN;
const DAY_NANOS = 86_400n * 10n ** 9n;

const orderOf = <Value extends number | bigint | string>(a: Value, b: Value) =>
  a < b ? -1 : a > b ? 1 : a === b ? 0 : UNLIKE;

/** Below, at or above 0, as a field is less than, equal to or more than the text. NaN if they cannot be compared. */
export function comparisonWith(
  text: string,
  how: { isText: boolean; isOrdering: boolean },
): (value: DecodedValue) => number {
  const exact = parseDecimal(text);
  const rounded = exact ? Number(text) : UNLIKE;
  const bytes = (!how.isText && binaryOf(text)) || Buffer.from(text);
  const moment = nanosOf(text);
  const clock = nanosOf(`1970-01-01T${text}`);
  const compareNumber = (value: Decimal | undefined) => (exact && value ? value.compare(exact) : UNLIKE);
  return (value) => {
    if (typeof value === "string") {
      // Prices and ids are often text, and "9" should still be less than "10".
      const order = how.isOrdering && !how.isText && exact ? compareNumber(parseDecimal(value)) : undefined;
      return order ?? orderOf(value, text);
    }
    if (typeof value === "number") {
      if (!exact) return String(value) === text ? 0 : UNLIKE;
      return value === rounded ? compareNumber(parseDecimal(String(value))) : orderOf(value, rounded);
    }
    if (typeof value === "bigint") return compareNumber(new Decimal(value, 0));
    if (value === null || typeof value === "boolean")
      return !how.isOrdering && !how.isText && String(value) === text.toLowerCase() ? 0 : UNLIKE;
    if (value instanceof Decimal) return compareNumber(value);
    if (value instanceof Uint8Array) return Buffer.compare(value, bytes);
    if (!(value instanceof Temporal)) return UNLIKE;
    const count = BigInt(value.count);
    const wanted = value.kind === "time" ? clock : moment;
    if (wanted === undefined) return compareNumber(new Decimal(count, 0));
    return orderOf(
      count * (value.kind === "date" ? DAY_NANOS : 10n ** BigInt(9 - FRACTION_DIGITS[value.unit])),
      wanted,
    );
  };
}

function binaryOf(text: string): Buffer | undefined {
  const [, hex, base64] = /^(?:hex:((?:[0-9a-fA-F]{2})*)|base64:([\w+/-]*={0,2}))$/.exec(text) ?? [];
  return hex !== undefined ? Buffer.from(hex, "hex") : base64 !== undefined ? Buffer.from(base64, "base64") : undefined;
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:[.,](\d{1,9}))? ?(?:Z|([-+]\d\d):?(\d\d)?)?)?$/i;

/** Since 1970, in UTC unless the text names a zone. Unlike a record's timestamp, a field can be finer than a millisecond. */
function nanosOf(text: string): bigint | undefined {
  const [, date, time = "00:00", fraction = "", hours = "+00", minutes = "00"] = ISO_TIME.exec(text) ?? [];
  const ms = date === undefined ? Number.NaN : Date.parse(`${date}T${time}${hours}:${minutes}`);
  return Number.isNaN(ms) ? undefined : BigInt(ms) * 10n ** 6n + BigInt(fraction.padEnd(9, "0"));
}

// Its time grows only with the length of the text, whatever the pattern and the record.
const re2 = lazyModule<typeof import("re2js")>("re2js");

export function patternTest(source: string, invalid: (reason: string) => Error): (value: DecodedValue) => boolean {
  const { RE2JS } = re2();
  try {
    const pattern = RE2JS.compile(source);
    return (value) => value !== null && pattern.test(textOf(value));
  } catch (error) {
    throw invalid(printable(messageOf(error)));
  }
}

function textOf(value: DecodedValue): string {
  if (value instanceof Uint8Array) return bufferOf(value).toString();
  return typeof value !== "object" || value instanceof Decimal || value instanceof Temporal
    ? String(value)
    : valueJson(value);
}
