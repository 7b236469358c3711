/** Gives decoded Protobuf messages the names of the `.proto` file, with every field present. */

import type { Enum, Field, Long, MapField, Root, Type } from "protobufjs";
import { Budget, type Compiler, costOfNames, type Decoder } from "./format.js";
import { protobuf } from "./protobuf-builtins.js";
import { messageAt, messageNamed, parseProto } from "./protobuf-files.js";
import { type RawMessage, twinName, twinOf } from "./protobuf-twins.js";
import { WELL_KNOWN } from "./protobuf-well-known.js";
import { ANY, type DataField, type DataType, treeOf } from "./types.js";
import {
  type DecodedObject,
  type DecodedValue,
  exactInteger,
  isDecodedObject,
  setField,
  shortestFloat,
} from "./values.js";

export const compileProtobuf: Compiler = (text, references) => {
  const schema = parseProto(text, references);
  const messages = new Messages(schema.root);
  return (choice = [0]) => messages.decoderOf(messageAt(schema, choice));
};

interface Converter<Raw = never> {
  type: DataType;
  convert(raw: Raw): DecodedValue;
}

/** A converter that also says what a field that is not set stands for. */
interface FieldConverter extends Converter {
  missing(): DecodedValue;
}

function fromLong({ low, high, unsigned }: Long): number | bigint {
  const top = unsigned ? high >>> 0 : high;
  const value = top * 2 ** 32 + (low >>> 0);
  return Number.isSafeInteger(value) ? value : exactInteger((BigInt(top) << 32n) + BigInt(low >>> 0));
}

const scalar = (kind: string, zero: DecodedValue, convert: Converter["convert"] = (raw) => raw): FieldConverter => ({
  type: { kind } as DataType,
  convert,
  missing: () => zero,
});

function scalarOf(name: string): FieldConverter {
  if (name === "string") return scalar("string", "");
  if (name === "bool") return scalar("boolean", false);
  if (name === "bytes") return scalar("bytes", Buffer.alloc(0), (bytes: Uint8Array) => Buffer.from(bytes));
  if (name === "double") return scalar("double", 0);
  if (name === "float") return scalar("float", 0, shortestFloat);
  const isUnsigned = /^(uint|fixed)/.test(name);
  if (name.endsWith("64")) return scalar(isUnsigned ? "ulong" : "long", 0, fromLong);
  return scalar(isUnsigned ? "long" : "int", 0);
}

/** A number that the schema has no name for is kept, as text. */
function enumOf({ values, valuesById }: Enum, budget: Budget): FieldConverter {
  const names = new Map(Object.entries(valuesById).map(([number, name]) => [Number(number), name]));
  const cost = costOfNames([[...names.values()].reduce((a, b) => (a.length > b.length ? a : b), "")]);
  const convert = (number: number) => {
    budget.spend(cost);
    return names.get(number) ?? String(number);
  };
  return { type: { kind: "string" }, convert, missing: () => convert(Object.values(values)[0] ?? 0) };
}

const fieldIn = (raw: RawMessage, key: string, field: FieldConverter) =>
  Object.hasOwn(raw, key) ? field.convert(raw[key] as never) : field.missing();

class Messages {
  private readonly budget = new Budget();
  private readonly converters = new Map<Type, Converter<RawMessage>>();
  private readonly readers = new Map<Type, (bytes: Uint8Array) => DecodedValue>();
  private readonly decoders = new Map<Type, Decoder>();

  constructor(private readonly root: Root) {}

  decoderOf(message: Type): Decoder {
    const read = this.readerOf(message);
    const decode = (bytes: Buffer) => {
      this.budget.start();
      return read(bytes);
    };
    const decoder = this.decoders.get(message) ?? { type: treeOf(this.converterOf(message).type), decode };
    this.decoders.set(message, decoder);
    return decoder;
  }

  private readerOf(message: Type): (bytes: Uint8Array) => DecodedValue {
    let reader = this.readers.get(message);
    if (!reader) {
      const [twin, converter] = [twinOf(message), this.converterOf(message)];
      reader = (bytes) => converter.convert(twin(bytes));
      this.readers.set(message, reader);
    }
    return reader;
  }

  private converterOf(message: Type): Converter<RawMessage> {
    const known = this.converters.get(message);
    if (known) return known;
    const { budget } = this;
    const names = message.fieldsArray.map(({ name }) => name);
    const keys = message.fieldsArray.map(twinName);
    const blank: Record<string, DecodedValue> = Object.fromEntries(names.map((name) => [name, null]));
    const cost = 1 + costOfNames(names);
    const special = this.specialOf(message);
    const described: DataField[] = [];
    const fields: FieldConverter[] = [];
    const converter: Converter<RawMessage> = {
      type: special?.type ?? { kind: "record", fields: described },
      convert(raw) {
        budget.spend(cost);
        budget.enter();
        const object = { ...blank };
        for (let i = 0; i < names.length; i++) object[names[i]] = fieldIn(raw, keys[i], fields[i]);
        // A schema may define a well-known name in its own way.
        const value = special ? (special.convert(object) ?? null) : object;
        budget.leave();
        return value;
      },
    };
    // Before its fields, which may lead back to it.
    this.converters.set(message, converter);
    for (const field of message.fieldsArray) {
      const made = this.fieldOf(field);
      fields.push(made);
      described.push({ name: field.name, type: made.type });
    }
    if (special && !special.type) converter.type = described[0]?.type ?? ANY;
    return converter;
  }

  private specialOf({ fullName }: Type) {
    if (fullName !== ".google.protobuf.Any") return WELL_KNOWN.get(fullName);
    return { type: ANY, convert: (any: DecodedObject) => this.unpack(String(any.type_url), any.value as Uint8Array) };
  }

  /** The address only names the type, and is never fetched. A type that the schema lacks stays bytes. */
  private unpack(address: string, bytes: Uint8Array): DecodedValue {
    const message = messageNamed(this.root, address.slice(address.lastIndexOf("/") + 1));
    // Each level of packing is a copy of all below it.
    this.budget.spend(bytes.length >>> 4);
    const value = message ? this.readerOf(message)(bytes) : bytes;
    return { "@type": address, ...(isDecodedObject(value) ? value : { value }) };
  }

  private itemOf({ resolvedType, type }: Field): FieldConverter {
    if (!resolvedType) return scalarOf(type);
    if (!(resolvedType instanceof protobuf().Type)) return enumOf(resolvedType, this.budget);
    return { ...this.converterOf(resolvedType), missing: () => null };
  }

  private fieldOf(field: Field): FieldConverter {
    if (field.map) return this.mapOf(scalarOf((field as unknown as MapField).keyType), this.itemOf(field));
    const entry = field.repeated ? mapEntryOf(field) : undefined;
    if (entry) return this.mapOf(this.itemOf(entry.key), this.itemOf(entry.value));
    const item = this.itemOf(field);
    if (!field.repeated) return field.hasPresence ? { ...item, missing: () => null } : item;
    const convert = (items: never[]) => items.map((raw) => item.convert(raw));
    return { type: { kind: "array", items: item.type }, convert, missing: () => [] };
  }

  private mapOf(key: FieldConverter, value: FieldConverter): FieldConverter {
    const convert = (entries: RawMessage[]) => {
      const object: Record<string, DecodedValue> = {};
      for (const entry of entries) setField(object, String(fieldIn(entry, "f1", key)), fieldIn(entry, "f2", value));
      return object;
    };
    return { type: { kind: "map", values: value.type }, convert, missing: () => ({}) };
  }
}

/** A registry that was given a descriptor spells a map as a list of entries. */
function mapEntryOf({ resolvedType }: Field): { key: Field; value: Field } | undefined {
  if (!(resolvedType instanceof protobuf().Type) || resolvedType.getOption("map_entry") !== true) return undefined;
  const { 1: key, 2: value } = resolvedType.fieldsById;
  return key && value && { key, value };
}
