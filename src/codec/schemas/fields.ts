/**
 * The vocabulary of the tables. Each word knows how to read itself, and TypeScript infers the decoded type from it.
 * A table cannot refer to itself, so the table bounds nesting, whatever the input says.
 */
import { isDeepStrictEqual } from "node:util";
import type { WireReader } from "./wire-reader.js";

/** Decoded content. An int64 is a `bigint`, and a uuid is Kafka's 22 characters of base64. */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[] | Struct;
export type Struct = { readonly [field: string]: Value | undefined };

/** A tagged field that the table does not list. */
export type UnknownTag = { readonly tag: number; readonly data: Uint8Array };

export interface Field<T extends Value = Value> {
  /** Kafka's name for a primitive type, or `array` or `struct`. */
  readonly type: string;
  readonly read: (reader: WireReader) => T;
  readonly nullable?: boolean;
  readonly items?: Field;
  readonly fields?: Fields;
  readonly firstVersion?: number;
  readonly lastVersion?: number;
  readonly tag?: number;
  /** What a tagged field means when it is absent. */
  readonly default?: Value;
}

export type Fields = Readonly<Record<string, Field>>;

/** A type whose encoding has room for null. */
export interface NullableType<T extends Value> extends Field<T> {
  readonly readOrNull: (reader: WireReader) => T | null;
}

/** A field that a decoded struct may lack. */
export interface OptionalField<T extends Value> extends Field<T> {
  readonly optional: true;
}

export type ValueOf<F extends Field> = ReturnType<F["read"]>;

type OptionalNames<F> = { [Name in keyof F]: F[Name] extends { optional: true } ? Name : never }[keyof F];

export type StructOf<F extends Fields> = {
  readonly [Name in Exclude<keyof F, OptionalNames<F>>]: ValueOf<F[Name]>;
} & { readonly [Name in OptionalNames<F>]?: ValueOf<F[Name]> } & { readonly unknownTags?: readonly UnknownTag[] };

export const ZERO_UUID = "AAAAAAAAAAAAAAAAAAAAAA";

export const bool: Field<boolean> = { type: "bool", read: (reader) => reader.int8() !== 0 };
export const int8: Field<number> = { type: "int8", read: (reader) => reader.int8() };
export const int16: Field<number> = { type: "int16", read: (reader) => reader.int16() };
export const uint16: Field<number> = { type: "uint16", read: (reader) => reader.uint16() };
export const int32: Field<number> = { type: "int32", read: (reader) => reader.int32() };
export const int64: Field<bigint> = { type: "int64", read: (reader) => reader.int64() };
export const float64: Field<number> = { type: "float64", read: (reader) => reader.float64() };
export const uuid: Field<string> = { type: "uuid", read: (reader) => reader.uuid() };
export const string = lengthPrefixed("string", "int16", (reader, size) => reader.text(size));
export const bytes = lengthPrefixed("bytes", "int32", (reader, size) => reader.bytes(size));

export function array<T extends Value>(items: Field<T>): NullableType<readonly T[]> {
  const readItems = (reader: WireReader, count: number): readonly T[] => {
    const values: T[] = [];
    while (values.length < count) values.push(items.read(reader));
    return values;
  };
  return { ...lengthPrefixed("array", "int32", readItems), items };
}

export function struct<F extends Fields>(fields: F): NullableType<StructOf<F>> {
  const entries = Object.entries(fields);
  const read = (reader: WireReader) => readStruct(reader, entries) as StructOf<F>;
  return { type: "struct", fields, read, readOrNull: (reader) => (reader.int8() > 0 ? read(reader) : null) };
}

export const structs = <F extends Fields>(fields: F): NullableType<readonly StructOf<F>[]> => array(struct(fields));

export const nullable = <T extends Value>(type: NullableType<T>): Field<T | null> => ({
  ...type,
  nullable: true,
  read: type.readOrNull,
});

/** A field that came with a later version. Messages of other versions lack it. */
export const since = <T extends Value>(firstVersion: number, field: Field<T>): OptionalField<T> => ({
  ...field,
  firstVersion,
  optional: true,
});

export const onlyIn = <T extends Value>(version: number, field: Field<T>): OptionalField<T> => ({
  ...since(version, field),
  lastVersion: version,
});

/** A field that Kafka leaves out when it has its default value. So does the decoded struct. */
export const tagged = <T extends Value>(tag: number, field: Field<T>, byDefault: NoInfer<T>): OptionalField<T> => ({
  ...field,
  tag,
  default: byDefault,
  optional: true,
});

/** A tagged field whose default is null, so that it is either absent or not null. */
export const taggedOrNull = <T extends Value>(tag: number, type: NullableType<T>) =>
  tagged(tag, nullable(type), null) as OptionalField<T>;

function lengthPrefixed<T extends Value>(
  type: string,
  classicLength: "int16" | "int32",
  readContents: (reader: WireReader, length: number) => T,
): NullableType<T> {
  const readOrNull = (reader: WireReader): T | null => {
    const length = reader.length(classicLength);
    return length < 0 ? null : readContents(reader, length);
  };
  const read = (reader: WireReader): T => {
    const value = readOrNull(reader);
    if (value === null) throw reader.malformed("is null, which it may not be");
    return value;
  };
  return { type, read, readOrNull };
}

type FieldEntries = readonly (readonly [name: string, field: Field])[];

export const existsIn = (version: number, { firstVersion = 0, lastVersion = version }: Field): boolean =>
  firstVersion <= version && version <= lastVersion;

function readStruct(reader: WireReader, entries: FieldEntries): Struct {
  const values: Record<string, Value> = {};
  for (const [name, field] of entries) {
    if (field.tag !== undefined || !existsIn(reader.version, field)) continue;
    reader.field = name;
    values[name] = field.read(reader);
  }
  if (!reader.flexible) return values;
  reader.field = "the list of tags";
  const count = reader.unsignedVarint();
  if (count === 0) return values;

  const unknownTags = readTaggedFields(reader, entries, count, values);
  // Tagged fields come last in the bytes, but are shown where the table has them.
  const ordered: Record<string, Value> = {};
  for (const [name] of entries) if (name in values) ordered[name] = values[name];
  if (unknownTags.length > 0) ordered.unknownTags = unknownTags;
  return ordered;
}

/** Adds the known fields to `values`, and returns the others. */
function readTaggedFields(reader: WireReader, entries: FieldEntries, count: number, values: Record<string, Value>) {
  const unknownTags: UnknownTag[] = [];
  for (let index = 0; index < count; index++) {
    reader.field = "the list of tags";
    const tag = reader.unsignedVarint();
    const size = reader.unsignedVarint();
    const known = entries.find(([, field]) => field.tag === tag && existsIn(reader.version, field));
    if (known === undefined) {
      unknownTags.push({ tag, data: reader.bytes(size) });
      continue;
    }
    const [name, field] = known;
    reader.field = name;
    const value = reader.within(size, field.read);
    if (!isDeepStrictEqual(value, field.default)) values[name] = value;
  }
  return unknownTags;
}
