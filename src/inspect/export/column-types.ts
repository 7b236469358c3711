/** One column type that holds the values of several schemas. */

import { ANY, type DataField, type DataType, type TimeUnit } from "../../codec/payload/types.js";

/** Readers turn a longer decimal into a double, or refuse it. */
const MAX_PRECISION = 38;
/** Each costs memory in every row group. */
const MAX_LEAVES = 1000;
const UNITS: readonly TimeUnit[] = ["ms", "us", "ns"];
const INTEGER_DIGITS: Partial<Record<DataType["kind"], number>> = { int: 10, long: 19, ulong: 20 };
const NULL: DataType = { kind: "null" };

/** It has no union. Where no one type fits, it has `any`, which is written as JSON text. */
export function columnTypeOf(types: readonly DataType[]): DataType {
  const merged = types.map(withoutUnions).reduce(merge, NULL);
  return leavesOf(merged) > MAX_LEAVES ? ANY : merged;
}

function withoutUnions(type: DataType): DataType {
  switch (type.kind) {
    case "union":
      return type.options.map(withoutUnions).reduce(merge, NULL);
    case "array":
      return { kind: "array", items: withoutUnions(type.items) };
    case "map":
      return { kind: "map", values: withoutUnions(type.values) };
    case "record":
      return { kind: "record", fields: type.fields.map(({ name, type }) => ({ name, type: withoutUnions(type) })) };
    case "decimal":
      return decimalOf(type.precision - type.scale, type.scale);
    default:
      return type;
  }
}

function decimalOf(wholeDigits: number, fractionDigits: number): DataType {
  const scale = Math.max(fractionDigits, 0);
  const precision = Math.max(Math.max(wholeDigits, 0) + scale, 1);
  return precision <= MAX_PRECISION ? { kind: "decimal", precision, scale } : ANY;
}

function merge(a: DataType, b: DataType): DataType {
  if (a.kind === "null" || b.kind === "null") return a.kind === "null" ? b : a;
  if (a.kind === "array" && b.kind === "array") return { kind: "array", items: merge(a.items, b.items) };
  if (a.kind === "map" && b.kind === "map") return { kind: "map", values: merge(a.values, b.values) };
  if (a.kind === "record" && b.kind === "record") return { kind: "record", fields: mergeFields(a.fields, b.fields) };
  if ("unit" in a && "unit" in b && a.kind === b.kind) return UNITS.indexOf(a.unit) > UNITS.indexOf(b.unit) ? a : b;
  if (a.kind === b.kind && a.kind !== "decimal") return a;
  const areAmong = (...kinds: string[]) => kinds.includes(a.kind) && kinds.includes(b.kind);
  if (areAmong("string", "bytes")) return { kind: "bytes" };
  if (areAmong("int", "long")) return { kind: "long" };
  if (areAmong("int", "long", "float", "double")) return { kind: "double" };
  if (!areAmong("int", "long", "ulong", "decimal")) return ANY;
  const [one, other] = [a, b].map((type) =>
    type.kind === "decimal" ? [type.precision - type.scale, type.scale] : [INTEGER_DIGITS[type.kind] ?? 0, 0],
  );
  return decimalOf(Math.max(one[0], other[0]), Math.max(one[1], other[1]));
}

function mergeFields(earlier: readonly DataField[], later: readonly DataField[]): DataField[] {
  const types = new Map<string, DataType>();
  for (const { name, type } of [...earlier, ...later]) types.set(name, merge(types.get(name) ?? NULL, type));
  return Array.from(types, ([name, type]) => ({ name, type }));
}

function leavesOf(type: DataType): number {
  if (type.kind === "array") return leavesOf(type.items);
  if (type.kind === "map") return 1 + leavesOf(type.values);
  return type.kind === "record" ? type.fields.reduce((sum, field) => sum + leavesOf(field.type), 0) || 1 : 1;
}
