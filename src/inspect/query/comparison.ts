/** Compares a field with the text that a user typed, which is read as whatever the field is. */

import { bufferOf } from "../../base/bytes.js";
import { messageOf } from "../../base/errors.js";
import { lazyModule } from "../../base/lazy.js";
import { printable } from "../../base/shell.js";
import { valueJson } from "../../codec/payload/plain.js";
import { Decimal, type DecodedValue, FRACTION_DIGITS, parseDecimal, Temporal } from "../../codec/payload/values.js";

const UNLIKE = Number.NaN;
const NOT_FINITE = ["NaN", "Infinity", "-Infinity"];
const DAY_NANOS = 86_400n * 10n ** 9n;

const orderOf = <Value extends number | bigint | string>(a: Value, b: Value) =>
  a < b ? -1 : a > b ? 1 : a === b ? 0 : UNLIKE;

/** Below, at or above 0, as a field is less than, equal to or more than the text. NaN if it is none of these. */
type Order = number;
/** What the field is, if the user must have taken it for something else. Any answer could then erase the wrong records. */
type Mismatch = string;

export function comparisonWith(
  text: string,
  how: { isText: boolean; isOrdering: boolean; isNegated: boolean },
): (value: DecodedValue) => Order | Mismatch {
  const { isText, isOrdering, isNegated } = how;
  const exact = parseDecimal(text);
  const rounded = exact ? Number(text) : UNLIKE;
  const bytes = (!isText && binaryOf(text)) || Buffer.from(text);
  const word = isText ? undefined : text.toLowerCase();
  const moment = nanosOf(text);
  const clock = nanosOf(`1970-01-01T${text}`);
  const mismatch = (what: Mismatch) => (word === "null" && !isOrdering ? UNLIKE : what);
  // A field may be text in some records only, and then the others are simply not equal.
  const notText = (what: Mismatch) => (isOrdering || (isNegated && !isText) ? mismatch(what) : UNLIKE);
  const compareNumber = (value: Decimal | undefined) =>
    !exact ? notText("a number") : value ? value.compare(exact) : UNLIKE;

  /** Prices and times are often text. "9" should still be less than "10", and a time zone should count. */
  const compareText = (value: string) => {
    if (!isOrdering || isText) return orderOf(value, text);
    if (exact) return compareNumber(parseDecimal(value));
    if (moment === undefined) return orderOf(value, text);
    const nanos = nanosOf(value);
    return nanos === undefined ? "text that is no ISO 8601 time" : orderOf(nanos, moment);
  };

  const compareTime = ({ kind, unit, count }: Temporal) => {
    const wanted = kind === "time" ? clock : moment;
    const unitNanos = kind === "date" ? DAY_NANOS : 10n ** BigInt(9 - FRACTION_DIGITS[unit]);
    if (wanted !== undefined) return orderOf(BigInt(count) * unitNanos, wanted);
    // 2024 or 20240512 is not meant as a count since 1970, and a count may be in another unit.
    if (exact && new Decimal(BigInt(count), 0).compare(exact) === 0 && !isOrdering) return 0;
    if (exact && !isOrdering && !isNegated) return UNLIKE;
    return mismatch(kind === "time" ? "a time such as 14:30:00" : "a time such as 2024-05-12 or 2024-05-12T14:30:00Z");
  };

  return (value) => {
    if (typeof value === "string") return compareText(value);
    if (typeof value === "number") {
      if (NOT_FINITE.includes(text)) return String(value) === text ? 0 : UNLIKE;
      return !exact || value === rounded ? compareNumber(parseDecimal(String(value))) : orderOf(value, rounded);
    }
    if (typeof value === "bigint") return compareNumber(new Decimal(value, 0));
    if (value === null) return word === "null" && !isOrdering ? 0 : UNLIKE;
    if (typeof value === "boolean") {
      if (isOrdering || (word !== "true" && word !== "false")) return notText("true or false");
      return String(value) === word ? 0 : UNLIKE;
    }
    if (value instanceof Decimal) return compareNumber(value);
    if (value instanceof Uint8Array) return Buffer.compare(value, bytes);
    return value instanceof Temporal ? compareTime(value) : mismatch("a record with fields of its own");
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
  // `Date` takes 30 February for a day in March.
  if (Number.isNaN(ms) || new Date(date).getUTCDate() !== Number(date.slice(-2))) return undefined;
  return BigInt(ms) * 10n ** 6n + BigInt(fraction.padEnd(9, "0"));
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

export function textOf(value: DecodedValue): string {
  if (value instanceof Uint8Array) return bufferOf(value).toString();
  return typeof value !== "object" || value instanceof Decimal || value instanceof Temporal
    ? String(value)
    : valueJson(value);
}
