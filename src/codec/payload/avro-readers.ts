/**
 * Readers for schemas and payloads that anyone may have written.
 *
 * avsc decodes each plain value, and never sees a schema. Given a whole one, it would write JavaScript with the schema's
 * names in it, allocate for an array's count unchecked, and drop a map's `__proto__` key. So records, unions and arrays
 * are stepped through here, within a budget.
 */

import type { Type, types } from "avsc";
import { MalformedError } from "../../base/errors.js";
import { type Int64, toInt64 } from "../../base/int64.js";
import { lazyModule } from "../../base/lazy.js";
import { type Budget, costOfNames } from "./format.js";
import { type DecodedValue, setField } from "./values.js";

const avsc = lazyModule<{ Type: typeof Type; types: typeof types }>("avsc");

export type Reader<Value = DecodedValue> = (cursor: Cursor) => Value;

// Seven bytes hold 49 bits, which a number holds exactly.
const EXACT_VARINT_BYTES = 7;
const MAX_VARINT_BYTES = 10;

let longTypes: { readonly narrow: Type; readonly wide: Type } | undefined;

const makeLongTypes = () => ({
  narrow: avsc().Type.forSchema("long"),
  wide: avsc().types.LongType.__with({
    fromBuffer: (bytes: Buffer) => toInt64(bytes.readBigInt64LE()),
    // avsc asks for these too, and never calls them to decode.
    ...Object.fromEntries(["toBuffer", "fromJSON", "toJSON", "isValid", "compare"].map((name) => [name, () => {}])),
  }),
});

export class Cursor {
  position = 0;
  private readonly longs = (longTypes ??= makeLongTypes());

  constructor(readonly bytes: Buffer) {}

  decode<Value>(type: Type): Value {
    const { value, offset } = type.decode(this.bytes, this.position);
    if (offset < 0) throw new MalformedError("it ends before the schema's last field, or holds a false length");
    this.position = offset;
    return value;
  }

  long(): Int64 {
    const { bytes, position } = this;
    let length = 1;
    while (bytes[position + length - 1] >= 0x80)
      if (++length > MAX_VARINT_BYTES) throw new MalformedError("a long has more than 64 bits");
    return this.decode(length > EXACT_VARINT_BYTES ? this.longs.wide : this.longs.narrow);
  }

  /** A length, a count or an index. One too large to be exact is refused by whatever checks its range. */
  count(): number {
    return Number(this.long());
  }
}

export function readWhole(reader: Reader, bytes: Buffer): DecodedValue {
  const cursor = new Cursor(bytes);
  const value = reader(cursor);
  if (cursor.position < bytes.length) throw new MalformedError("it goes on after the schema's last field");
  return value;
}

export const converted =
  <From, To>(reader: Reader<From>, convert: (value: From) => To): Reader<To> =>
  (cursor) =>
    convert(reader(cursor));

export function primitive<Value = DecodedValue>(
  name: "null" | "boolean" | "float" | "double" | "string" | "bytes",
): Reader<Value> {
  const type = avsc().Type.forSchema(name);
  return (cursor) => cursor.decode(type);
}

export function fixed(size: number): Reader<Buffer> {
  const type = avsc().Type.forSchema({ type: "fixed", name: "Fixed", size });
  return (cursor) => cursor.decode(type);
}

export const int: Reader<number> = (cursor) => {
  const value = cursor.count();
  if (value !== (value | 0)) throw new MalformedError("an int has more than 32 bits");
  return value;
};

export const long: Reader<Int64> = (cursor) => cursor.long();

export const union =
  <Value>(branches: readonly Reader<Value>[]): Reader<Value> =>
  (cursor) => {
    const index = cursor.count();
    if (!branches[index]) throw new MalformedError(`invalid union index: ${index}`);
    return branches[index](cursor);
  };

export function record(names: readonly string[], fields: readonly Reader[], budget: Budget): Reader {
  // Copying it makes `__proto__` an ordinary field.
  const blank: Record<string, DecodedValue> = Object.fromEntries(names.map((name) => [name, null]));
  const cost = costOfNames(names);
  return (cursor) => {
    budget.spend(cost);
    budget.enter();
    const object = { ...blank };
    for (let i = 0; i < fields.length; i++) object[names[i]] = fields[i](cursor);
    budget.leave();
    return object;
  };
}

/** Calls `visit` at each item of an array or entry of a map. They come in blocks, each after its count. */
export function eachItem(cursor: Cursor, budget: Budget, visit: Reader<unknown>): void {
  budget.enter();
  for (let count = cursor.count(); count !== 0; count = cursor.count()) {
    budget.spend(Math.abs(count));
    // A negative count is followed by the block's size in bytes.
    if (count < 0) cursor.long();
    for (let left = Math.abs(count); left > 0; left--) visit(cursor);
  }
  budget.leave();
}

export const array =
  (item: Reader, budget: Budget): Reader =>
  (cursor) => {
    const items: DecodedValue[] = [];
    eachItem(cursor, budget, () => items.push(item(cursor)));
    return items;
  };

export function map(value: Reader, budget: Budget): Reader {
  const key = primitive<string>("string");
  return (cursor) => {
    const object: Record<string, DecodedValue> = {};
    eachItem(cursor, budget, () => setField(object, key(cursor), value(cursor)));
    return object;
  };
}
