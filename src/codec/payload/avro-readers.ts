/**
 * avsc's readers, made safe for schemas and payloads that anyone may have written.
 *
 * avsc writes JavaScript for each record type, with the type's names in it. So it is given no text from a schema: fields
 * are called f0, f1 and so on, and get their names as data afterwards. It also trusts an array's count, rounds or refuses
 * large longs, and drops a map's `__proto__` key. The hooks used here are private, which is why its version is pinned.
 */

import { MalformedError } from "../../base/errors.js";
import { toInt64 } from "../../base/int64.js";
import { lazyModule } from "../../base/lazy.js";
import { type Budget, costOfNames, numbered } from "./format.js";
import { type DecodedValue, setField } from "./values.js";

/** avsc's cursor. Reading past the end only makes it invalid. */
export interface Tap {
  readonly buf: Buffer;
  pos: number;
  isValid(): boolean;
  readLong(): number;
}

export interface Reader<Value = DecodedValue> {
  _read(tap: Tap): Value;
}

interface Avsc {
  readonly Type: { readonly prototype: object; forSchema<Value>(schema: unknown, options?: object): Reader<Value> };
  readonly builtins: { readonly RecordType: new (schema: object) => Reader };
}

const avsc = lazyModule<Avsc>("avsc/lib/types.js");
const avscUtils = lazyModule<{ Tap: new (bytes: Buffer) => Tap }>("avsc/lib/utils.js");

const endsEarly = () => new MalformedError("it ends before the schema's last field, or holds a false length");

export const tapOn = (bytes: Buffer): Tap => new (avscUtils().Tap)(bytes);

export function readWhole(reader: Reader, bytes: Buffer): DecodedValue {
  const tap = tapOn(bytes);
  const value = reader._read(tap);
  if (!tap.isValid()) throw endsEarly();
  if (tap.pos < bytes.length) throw new MalformedError("it goes on after the schema's last field");
  return value;
}

/** A type of our own, which avsc takes wherever it takes one of its own. */
function custom<Value>(read: (tap: Tap) => Value, name = "abstract"): Reader<Value> {
  return Object.assign(Object.create(avsc().Type.prototype), { _read: read, typeName: "abstract:own", name });
}

/** For a record inside itself. */
export const deferred = (reader: () => Reader): Reader => custom((tap) => reader()._read(tap));

export const converted = <From, To>(reader: Reader<From>, convert: (value: From) => To): Reader<To> =>
  custom((tap) => {
    const value = reader._read(tap);
    if (!tap.isValid()) throw endsEarly();
    return convert(value);
  });

export const primitive = <Value = DecodedValue>(
  name: "null" | "boolean" | "float" | "double" | "string" | "bytes",
): Reader<Value> => avsc().Type.forSchema(name);

export const fixed = (size: number): Reader<Buffer> => avsc().Type.forSchema({ type: "fixed", size });

export const int = (): Reader<number> =>
  custom((tap) => {
    const value = tap.readLong();
    if (value !== (value | 0)) throw new MalformedError("an int has more than 32 bits");
    return value;
  });

// Seven bytes hold 49 bits, which avsc adds up exactly.
const EXACT_VARINT_BYTES = 7;
const MAX_VARINT_BYTES = 10;

export const long = (): Reader<number | bigint> =>
  custom((tap) => {
    const start = tap.pos;
    const value = tap.readLong();
    if (tap.pos - start <= EXACT_VARINT_BYTES) return value;
    if (tap.pos - start > MAX_VARINT_BYTES) throw new MalformedError("a long has more than 64 bits");
    // Microseconds since 1970 take eight bytes, and should not cost a bigint.
    if (Math.abs(value) < 2 ** 52 - 1) return value;
    let zigzag = 0n;
    for (let at = tap.pos - 1; at >= start; at--) zigzag = (zigzag << 7n) | BigInt(tap.buf[at] & 0x7f);
    return toInt64((zigzag >> 1n) ^ -(zigzag & 1n));
  });

export function union(branches: readonly Reader[]): Reader {
  const named = branches.map((branch, index) => custom((tap) => branch._read(tap), numbered("b", index)));
  return avsc().Type.forSchema(named, { wrapUnions: "never" });
}

export function record(names: readonly string[], fields: readonly Reader[], budget: Budget): Reader {
  const blank: Record<string, DecodedValue> = Object.fromEntries(names.map((name) => [name, null]));
  function Named(...values: DecodedValue[]) {
    const object = { ...blank };
    for (let i = 0; i < values.length; i++) object[names[i]] = values[i];
    return object;
  }
  class NamedRecord extends avsc().builtins.RecordType {
    _createConstructor() {
      return Named;
    }
  }
  const reader = new NamedRecord({
    type: "record",
    fields: fields.map((type, i) => ({ name: numbered("f", i), type })),
  });
  const cost = costOfNames(names);
  return custom((tap) => {
    budget.spend(cost);
    budget.enter();
    const value = reader._read(tap);
    budget.leave();
    return value;
  });
}

export function array<Item>(item: Reader<Item>, budget: Budget): Reader<Item[]> {
  const items = custom((tap) => {
    if (!tap.isValid()) throw endsEarly();
    budget.spend(1);
    return item._read(tap);
  });
  const reader = avsc().Type.forSchema<Item[]>({ type: "array", items });
  return custom((tap) => {
    // avsc allocates for the first block's count.
    const start = tap.pos;
    budget.require(Math.abs(tap.readLong()));
    tap.pos = start;
    budget.enter();
    const value = reader._read(tap);
    budget.leave();
    return value;
  });
}

/** In bytes, a map is an array of keys and values. */
export function map(value: Reader, budget: Budget): Reader {
  const key = primitive<string>("string");
  const entry = custom((tap) => ({ name: key._read(tap), value: value._read(tap) }));
  return converted(array(entry, budget), (entries) => {
    const object: Record<string, DecodedValue> = {};
    for (const { name, value } of entries) setField(object, name, value);
    return object;
  });
}
