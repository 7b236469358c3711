/** For each type without parts, its element in a Parquet schema, and the form in which the library takes its values. */

import type { ParquetWriter } from "hyparquet-writer";
import { MAX_INT32 } from "../../base/bytes.js";
import { valueJson } from "../../codec/payload/plain.js";
import type { DataType, TimeUnit } from "../../codec/payload/types.js";
import { Decimal, type DecodedValue, FRACTION_DIGITS, Temporal } from "../../codec/payload/values.js";

export type SchemaElement = ParquetWriter["schema"][number];

/** What converting values adds to. */
export interface Tally {
  cells: number;
  /** Set when a cell does not hold its value exactly. */
  isInexact: boolean;
}

/** Gets no null. It gives undefined for a value that the column cannot hold. */
type Convert = (value: NonNullable<DecodedValue>, tally: Tally) => unknown;
type Shape = readonly [element: Omit<SchemaElement, "name">, convert: Convert];

export const STRING = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } } as const;
const UNIT_NAMES = { ms: "MILLIS", us: "MICROS", ns: "NANOS" } as const;
const [MIN_INT64, MAX_INT64, MAX_UINT64] = [-(2n ** 63n), 2n ** 63n - 1n, 2n ** 64n - 1n];
/** DuckDB counts microseconds, and fails the whole query on a time that it cannot count. */
export const MAX_EPOCH_MS = 9e15;

/** A type with parts is written as JSON text. */
export function shapeOf(type: DataType): Shape {
  switch (type.kind) {
    case "boolean":
      return [{ type: "BOOLEAN" }, (value) => (typeof value === "boolean" ? value : undefined)];
    case "int":
      return [{ type: "INT32" }, (value) => (typeof value === "number" && value === (value | 0) ? value : undefined)];
    case "long":
      return [
        { type: "INT64" },
        (value) => (Number.isSafeInteger(value) ? value : within(scaled(value, 0), MIN_INT64, MAX_INT64)),
      ];
    case "ulong":
      return [{ type: "INT64", converted_type: "UINT_64" }, (value) => within(scaled(value, 0), 0n, MAX_UINT64)];
    case "float":
    case "double":
      return [{ type: type.kind === "float" ? "FLOAT" : "DOUBLE" }, nearestNumber];
    case "string":
      return [STRING, (value, tally) => (typeof value === "string" ? textOf(value, tally) : undefined)];
    case "bytes":
      return [{ type: "BYTE_ARRAY" }, bytesOf];
    case "decimal":
      return decimalShape(type.precision, type.scale);
    case "date":
      return [{ type: "INT32", converted_type: "DATE", logical_type: { type: "DATE" } }, daysOf];
    case "time":
      return timeShape(type.unit);
    case "timestamp":
    case "local-timestamp":
      return timestampShape(type.unit, type.kind === "timestamp");
    default:
      return JSON_TEXT;
  }
}

/** JSON can spell one, and UTF-8 cannot. */
const LONE_SURROGATE = /\p{Surrogate}/u;
/** The second is what decoding leaves of bytes that are not UTF-8. */
const MAY_BE_LOSSY = /[\p{Surrogate}\ufffd]/u;

function textOf(text: string, tally: Tally): string | undefined {
  if (!MAY_BE_LOSSY.test(text)) return text;
  tally.isInexact = true;
  return LONE_SURROGATE.test(text) ? undefined : text;
}

const JSON_TEXT: Shape = [STRING, (value, tally) => textOf(valueJson(value), tally)];

const within = (value: bigint | undefined, min: bigint, max: bigint) =>
  value !== undefined && value >= min && value <= max ? value : undefined;

/** The number times 10 to the power of `scale`, if that is whole. */
function scaled(value: DecodedValue, scale: number): bigint | undefined {
  const isDecimal = value instanceof Decimal;
  if (!isDecimal && typeof value !== "bigint" && !Number.isSafeInteger(value)) return undefined;
  const digits = isDecimal ? value.unscaled : BigInt(value as number | bigint);
  const shift = isDecimal ? scale - value.scale : scale;
  if (shift === 0) return digits;
  const factor = 10n ** BigInt(Math.abs(shift));
  return shift > 0 ? digits * factor : digits % factor === 0n ? digits / factor : undefined;
}

function nearestNumber(value: DecodedValue, tally: Tally): number | undefined {
  if (typeof value === "number") return value;
  if (typeof value !== "bigint" && !(value instanceof Decimal)) return undefined;
  tally.isInexact = true;
  return Number(String(value));
}

const bytesOf: Convert = (value) =>
  typeof value === "string" ? Buffer.from(value) : value instanceof Uint8Array ? value : undefined;

const daysOf: Convert = (value) =>
  value instanceof Temporal && Math.abs(Number(value.count)) < MAX_INT32 ? Number(value.count) : undefined;

function decimalShape(precision: number, scale: number): Shape {
  const storage =
    precision <= 18 ? ({ type: "INT64" } as const) : ({ type: "FIXED_LEN_BYTE_ARRAY", type_length: 16 } as const);
  const max = 10n ** BigInt(precision) - 1n;
  return [
    { ...storage, converted_type: "DECIMAL", precision, scale, logical_type: { type: "DECIMAL", precision, scale } },
    (value) => within(scaled(value, scale), -max, max),
  ];
}

const countOf = (value: DecodedValue, unit: TimeUnit) =>
  value instanceof Temporal ? scaled(value.count, FRACTION_DIGITS[unit] - FRACTION_DIGITS[value.unit]) : undefined;

/** Milliseconds are written as microseconds, which need no type of their own. */
function timeShape(given: TimeUnit): Shape {
  const unit = given === "ms" ? "us" : given;
  const max = 86_400n * 10n ** BigInt(FRACTION_DIGITS[unit]) - 1n;
  return [
    { type: "INT64", logical_type: { type: "TIME", unit: UNIT_NAMES[unit], isAdjustedToUTC: false } },
    (value) => within(countOf(value, unit), 0n, max),
  ];
}

export const timestampElement = (unit: TimeUnit, isAdjustedToUTC: boolean) =>
  ({ type: "INT64", logical_type: { type: "TIMESTAMP", unit: UNIT_NAMES[unit], isAdjustedToUTC } }) as const;

function timestampShape(unit: TimeUnit, isUtc: boolean): Shape {
  const max = unit === "ms" ? BigInt(MAX_EPOCH_MS) : MAX_INT64 - 1n;
  const isReady = (value: DecodedValue): value is Temporal =>
    value instanceof Temporal &&
    value.unit === unit &&
    typeof value.count === "number" &&
    Math.abs(value.count) <= MAX_EPOCH_MS;
  return [
    timestampElement(unit, isUtc),
    (value) => (isReady(value) ? value.count : within(countOf(value, unit), -max, max)),
  ];
}
