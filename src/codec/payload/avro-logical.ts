/** Avro's logical types. One that is unknown, or is on the wrong type, is passed over, as Avro's own readers do. */

import * as read from "./avro-readers.js";
import { Budget } from "./format.js";
import type { DataType, TimeUnit } from "./types.js";
import { Decimal, MAX_DECIMAL_DIGITS, Temporal, uuidText } from "./values.js";

export interface AvroType {
  readonly type: DataType;
  readonly reader: read.Reader;
  /** How it is written, where `type` leaves that open. */
  readonly form?: "union" | "string" | "bytes";
  /** Of a record's fields, a union's branches, an array's items, or the count of a date or time. */
  readonly parts?: readonly AvroType[];
}

const TEMPORALS = new Map<unknown, [base: string, kind: Temporal["kind"], unit: TimeUnit]>([
  ["date", ["int", "date", "ms"]],
  ["time-millis", ["int", "time", "ms"]],
  ["time-micros", ["long", "time", "us"]],
  ["timestamp-millis", ["long", "timestamp", "ms"]],
  ["timestamp-micros", ["long", "timestamp", "us"]],
  ["timestamp-nanos", ["long", "timestamp", "ns"]],
  ["local-timestamp-millis", ["long", "local-timestamp", "ms"]],
  ["local-timestamp-micros", ["long", "local-timestamp", "us"]],
  ["local-timestamp-nanos", ["long", "local-timestamp", "ns"]],
]);

export function withLogicalType(schema: Record<string, unknown>, base: AvroType): AvroType {
  if (base.form === "union") return base;
  const { logicalType, size, precision, scale = 0 } = schema;
  const [needs, kind, unit] = TEMPORALS.get(logicalType) ?? [];
  if (kind && unit && needs === base.type.kind) {
    const reader = read.converted(base.reader, (count) => new Temporal(kind, unit, count as number | bigint));
    return { type: kind === "date" ? { kind } : { kind, unit }, reader, parts: [base] };
  }
  if (base.type.kind !== "bytes") return base;
  const bytes = base.reader as read.Reader<Buffer>;
  const asText = (convert: (bytes: Buffer) => string): AvroType => ({
    type: { kind: "string" },
    reader: read.converted(bytes, convert),
  });
  if (logicalType === "decimal" && isWithin(precision, 1, MAX_DECIMAL_DIGITS) && isWithin(scale, 0, precision)) {
    const reader = read.converted(bytes, (unscaled) => Decimal.fromBytes(unscaled, scale));
    return { type: { kind: "decimal", precision, scale }, reader, form: base.form };
  }
  if (logicalType === "big-decimal" && size === undefined) return asText(bigDecimalReader());
  if (logicalType === "uuid" && size === 16) return asText(uuidText);
  if (logicalType === "duration" && size === 12) return asText(durationText);
  return base;
}

const isWithin = (value: unknown, min: number, max: number): value is number =>
  Number.isInteger(value) && (value as number) >= min && (value as number) <= max;

/** Each value has a scale of its own, so no decimal type fits them all. */
function bigDecimalReader(): (bytes: Buffer) => string {
  const budget = new Budget();
  const parts = read.record(["unscaled", "scale"], [read.primitive("bytes"), read.int], budget);
  return (bytes) => {
    budget.start();
    const { unscaled, scale } = read.readWhole(parts, bytes) as { unscaled: Buffer; scale: number };
    return Decimal.fromBytes(unscaled, scale).toString();
  };
}

const durationText = (bytes: Buffer) =>
  `P${bytes.readUInt32LE(0)}M${bytes.readUInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`;
