/** Decoded values. Each says what it is, so it can be printed and compared without its schema. */

import { bufferOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import type { TimeUnit } from "./types.js";

/** An integer is a `bigint` only beyond 2^53. Records and maps are both plain objects. */
export type DecodedValue =
  null | boolean | number | bigint | string | Uint8Array | Decimal | Temporal | readonly DecodedValue[] | DecodedObject;

export interface DecodedObject {
  readonly [name: string]: DecodedValue;
}

export const isDecodedObject = (value: unknown): value is DecodedObject =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** Assigning to `__proto__` would lose the value, and change what the object is. */
export function setField(object: Record<string, DecodedValue>, name: string, value: DecodedValue): void {
  if (name !== "__proto__") object[name] = value;
  else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true });
}

export const exactInteger = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** The number that was meant by a 32-bit float: 0.1, and not 0.10000000149011612. */
export function shortestFloat(value: number): number {
  if (!Number.isFinite(value) || value === 0) return value;
  for (let digits = 6; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
}

export const MAX_DECIMAL_DIGITS = 1000;
const MAX_DECIMAL_BYTES = MAX_DECIMAL_DIGITS / 2;

/** An exact number: `unscaled` divided by 10 to the power of `scale`. In JSON it is a string, so no reader rounds it. */
export class Decimal {
  constructor(
    readonly unscaled: bigint,
    readonly scale: number,
  ) {}

  /** @internal From two's complement, big-endian. */
  static fromBytes(bytes: Uint8Array, scale: number): Decimal {
    const { length } = bytes;
    if (length > MAX_DECIMAL_BYTES || Math.abs(scale) > MAX_DECIMAL_DIGITS)
      throw new MalformedError(`a decimal has more than ${MAX_DECIMAL_DIGITS} digits`);
    if (length <= 6) return new Decimal(BigInt(length === 0 ? 0 : bufferOf(bytes).readIntBE(0, length)), scale);
    return new Decimal(BigInt.asIntN(8 * length, BigInt(`0x${bufferOf(bytes).toString("hex")}`)), scale);
  }

  /** Below, at or above 0, as this is less than, equal to or more than `other`. */
  compare(other: Decimal): number {
    const scale = Math.max(this.scale, other.scale);
    const scaled = (one: Decimal) => one.unscaled * 10n ** BigInt(scale - one.scale);
    return Math.sign(Number(scaled(this) - scaled(other)));
  }

  toString(): string {
    const { unscaled, scale } = this;
    if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
    const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, "0");
    return `${unscaled < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  }

  toJSON(): string {
    return this.toString();
  }
}

const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;

/** Undefined for what is no number, or one of too many digits. */
export function parseDecimal(text: string): Decimal | undefined {
  const [, sign, whole, fraction = "", exponent = 0] = (text.length <= MAX_DECIMAL_DIGITS && NUMERAL.exec(text)) || [];
  const scale = fraction.length - Number(exponent);
  if (sign === undefined || Math.abs(scale) > MAX_DECIMAL_DIGITS) return undefined;
  return new Decimal(BigInt(sign + whole + fraction), scale);
}

/** A number in a JSON payload that a double would round. It stays a number in the JSON that kseg writes. */
export class JsonNumber extends Decimal {
  toJsonText(): string {
    return this.toString();
  }
}

export const FRACTION_DIGITS: Readonly<Record<TimeUnit, number>> = { ms: 3, us: 6, ns: 9 };
const PER_SECOND: Readonly<Record<TimeUnit, number>> = { ms: 1e3, us: 1e6, ns: 1e9 };
const DAY_SECONDS = 86_400;
const MAX_DAYS = 1e8;

/** A date, a time of day or both. Its text and its JSON are ISO 8601. */
export class Temporal {
  constructor(
    readonly kind: "date" | "time" | "timestamp" | "local-timestamp",
    /** Of no meaning for a date. */
    readonly unit: TimeUnit,
    /** Units since 1970, or since midnight for a time. For a date, days since 1970. */
    readonly count: number | bigint,
  ) {}

  /** A count that no calendar or clock can show is given as it is. */
  toString(): string {
    const { kind, unit, count } = this;
    if (kind === "date") return Math.abs(Number(count)) < MAX_DAYS ? dateText(Number(count)) : String(count);
    const perSecond = PER_SECOND[unit];
    const rest = typeof count === "number" ? count % perSecond : Number(count % BigInt(perSecond));
    const whole = typeof count === "number" ? (count - rest) / perSecond : Number(count / BigInt(perSecond));
    const seconds = rest < 0 ? whole - 1 : whole;
    const days = Math.floor(seconds / DAY_SECONDS);
    if (kind === "time" ? days !== 0 : Math.abs(days) >= MAX_DAYS) return String(count);
    const fraction = String(rest < 0 ? rest + perSecond : rest).padStart(FRACTION_DIGITS[unit], "0");
    const clock = `${clockText(seconds - days * DAY_SECONDS)}.${fraction}`;
    return kind === "time" ? clock : `${dateText(days)}T${clock}${kind === "timestamp" ? "Z" : ""}`;
  }

  toJSON(): string {
    return this.toString();
  }
}

const SIXTY = Array.from({ length: 60 }, (_, n) => String(n).padStart(2, "0"));

const clockText = (seconds: number) =>
  `${SIXTY[(seconds / 3600) | 0]}:${SIXTY[((seconds / 60) | 0) % 60]}:${SIXTY[seconds % 60]}`;

const MAX_CACHED_DATES = 65_536;
const dateTexts = new Map<number, string>();

/** Remembered, since `toISOString` takes as long as decoding a whole record. */
export function dateText(days: number): string {
  let text = dateTexts.get(days);
  if (text === undefined) {
    if (dateTexts.size >= MAX_CACHED_DATES) dateTexts.clear();
    text = new Date(days * DAY_SECONDS * 1000).toISOString().slice(0, -"T00:00:00.000Z".length);
    dateTexts.set(days, text);
  }
  return text;
}

export const uuidText = (bytes: Uint8Array): string =>
  bufferOf(bytes)
    .toString("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
