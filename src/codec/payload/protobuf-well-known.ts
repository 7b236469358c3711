/** The messages that stand for one value, such as a time, and are shown as that value. */

import { ANY, type DataType } from "./types.js";
import { Decimal, type DecodedObject, type DecodedValue, exactInteger, Temporal } from "./values.js";

interface WellKnown {
  /** Without it, the type of the field `value`. */
  readonly type?: DataType;
  /** Takes the message as it would be shown otherwise. */
  convert(message: DecodedObject): DecodedValue;
}

const STRING: DataType = { kind: "string" };
const WRAPPERS = ["Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes"];

const nanosOf = ({ seconds, nanos }: DecodedObject) => BigInt(seconds as number) * 10n ** 9n + BigInt(nanos as number);
const padded = (value: DecodedValue, digits: number) => String(value).padStart(digits, "0");

function timeOfDay(time: DecodedObject): Temporal {
  const minutes = 60 * Number(time.hours) + Number(time.minutes);
  return new Temporal("time", "ns", exactInteger(BigInt(minutes) * 60n * 10n ** 9n + nanosOf(time)));
}

/** A `Value` has one field set. Its first is an enum that stands for null. */
const freeValue = (message: DecodedObject) => Object.values(message).find((it, i) => i > 0 && it !== null) ?? null;

export const WELL_KNOWN = new Map<string, WellKnown>([
  ...WRAPPERS.map((name): [string, WellKnown] => [`.google.protobuf.${name}Value`, { convert: (it) => it.value }]),
  [
    ".google.protobuf.Timestamp",
    {
      type: { kind: "timestamp", unit: "ns" },
      convert: (it) => new Temporal("timestamp", "ns", exactInteger(nanosOf(it))),
    },
  ],
  [
    ".google.protobuf.Duration",
    { type: STRING, convert: (it) => `${String(new Decimal(nanosOf(it), 9)).replace(/\.?0+$/, "")}s` },
  ],
  [".google.protobuf.FieldMask", { type: STRING, convert: (it) => (it.paths as string[]).join() }],
  [".google.protobuf.Struct", { type: ANY, convert: (it) => it.fields }],
  [".google.protobuf.ListValue", { type: ANY, convert: (it) => it.values }],
  [".google.protobuf.Value", { type: ANY, convert: freeValue }],
  // Text, since its year or its day may be 0.
  [
    ".google.type.Date",
    { type: STRING, convert: (it) => `${padded(it.year, 4)}-${padded(it.month, 2)}-${padded(it.day, 2)}` },
  ],
  [".google.type.TimeOfDay", { type: { kind: "time", unit: "ns" }, convert: timeOfDay }],
  [".google.type.Decimal", { convert: (it) => it.value }],
  // Text, since each value has a scale of its own.
  [
    ".confluent.type.Decimal",
    { type: STRING, convert: (it) => String(Decimal.fromBytes(it.value as Uint8Array, it.scale as number)) },
  ],
]);
