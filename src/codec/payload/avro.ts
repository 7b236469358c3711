/**
 * Resolves the names of an Avro schema, and gives each type its reader. Defaults, aliases and the spelling of names do not
 * change how bytes are read, and registries hold many that break Avro's rules, so they are not checked.
 */

import { MalformedError } from "../../base/errors.js";
import { type AvroType, withLogicalType } from "./avro-logical.js";
import * as read from "./avro-readers.js";
import { Budget, type Compiler, costOfNames, MAX_DEPTH, type NamedText, quoted, tooDeep } from "./format.js";
import { parseIfJson } from "./json.js";
import { type DataField, type DataType, treeOf, unionOf } from "./types.js";
import { type DecodedValue, isDecodedObject, shortestFloat } from "./values.js";

type Schema = Record<string, unknown>;

// Only nulls and empty records take no bytes, and no real payload is mostly those.
const FREE_VALUES = 10_000;
const VALUES_PER_BYTE = 16;

/** For a printer that reads payloads on its own. */
export interface AvroRoot {
  readonly type: AvroType;
  readonly budget: Budget;
  /** To be called before each payload. */
  start(payloadBytes: number): void;
}

export const compileAvro: Compiler = (text, references) => {
  const budget = new Budget();
  const schema = JSON.parse(text);
  const root = new Names(references, budget).typeOf(schema, "", 0);
  const start = (payloadBytes: number) => budget.start(FREE_VALUES + VALUES_PER_BYTE * payloadBytes);
  const decode = (bytes: Buffer) => {
    start(bytes.length);
    return read.readWhole(root.reader, bytes);
  };
  const isBareBytes = root.form === "bytes" && root.type.kind === "bytes";
  const decoder = { type: treeOf(root.type), decode, isBareBytes, avro: { type: root, budget, start } };
  return () => decoder;
};

const PRIMITIVES = new Map<unknown, () => read.Reader>([
  ["null", () => read.primitive("null")],
  ["boolean", () => read.primitive("boolean")],
  ["int", () => read.int],
  ["long", () => read.long],
  ["float", () => read.converted(read.primitive<number>("float"), shortestFloat)],
  ["double", () => read.primitive("double")],
  ["string", () => read.primitive("string")],
  ["bytes", () => read.primitive("bytes")],
]);

const isNamed = (schema: unknown): schema is Schema =>
  isDecodedObject(schema) && ["record", "error", "enum", "fixed"].includes(schema.type as string);

const qualified = (name: string, namespace: unknown) =>
  name.includes(".") || !namespace ? name.replace(/^\./, "") : `${namespace}.${name}`;

const fullNameOf = (schema: Schema, enclosing: string) => qualified(String(schema.name), schema.namespace ?? enclosing);
const namespaceOf = (fullName: string) => fullName.slice(0, Math.max(0, fullName.lastIndexOf(".")));

function listOf(value: unknown, what: string): unknown[] {
  if (Array.isArray(value)) return value;
  throw new MalformedError(`${what} are not a list`);
}

class Names {
  private readonly defined = new Map<string, AvroType>();
  private elsewhere: Map<string, Definition[]> | undefined;

  constructor(
    private readonly references: readonly NamedText[],
    private readonly budget: Budget,
  ) {}

  typeOf(schema: unknown, namespace: string, depth: number): AvroType {
    // A level of values may take a union, a field and a reference to spell.
    if (depth > 3 * MAX_DEPTH) throw tooDeep();
    if (typeof schema === "string") return this.lookUp(schema, namespace, depth);
    if (Array.isArray(schema)) {
      const branches = schema.map((branch) => this.typeOf(branch, namespace, depth + 1));
      const reader = read.union(branches.map((it) => it.reader));
      return { type: unionOf(branches.map(({ type }) => type)), reader, form: "union", parts: branches };
    }
    if (isNamed(schema)) return this.define(schema, fullNameOf(schema, namespace), depth);
    if (!isDecodedObject(schema)) throw new MalformedError("a type is missing, or is no name, list or object");
    if (schema.type === "array") {
      const item = this.typeOf(schema.items, namespace, depth + 1);
      return { type: { kind: "array", items: item.type }, reader: read.array(item.reader, this.budget), parts: [item] };
    }
    if (schema.type === "map") {
      const { type, reader } = this.typeOf(schema.values, namespace, depth + 1);
      return { type: { kind: "map", values: type }, reader: read.map(reader, this.budget) };
    }
    return withLogicalType(schema, this.typeOf(schema.type, namespace, depth + 1));
  }

  private lookUp(name: string, namespace: string, depth: number): AvroType {
    const primitive = PRIMITIVES.get(name);
    const form = name === "string" || name === "bytes" ? name : undefined;
    if (primitive) return { type: { kind: name } as DataType, reader: primitive(), form };
    for (const fullName of [qualified(name, namespace), name]) {
      const known = this.defined.get(fullName);
      if (known) return known;
      const [first, ...others] = (this.elsewhere ??= definitionsIn(this.references)).get(fullName) ?? [];
      if (!first) continue;
      const rival = others.find((it) => it.isNested === first.isNested && !isSame(it.schema, first.schema));
      if (!rival) return this.define(first.schema, fullName, depth + 1);
      throw new MalformedError(`${quoted(first.source)} and ${quoted(rival.source)} both define ${quoted(fullName)}`);
    }
    throw new MalformedError(`the type ${quoted(name)} is not defined`);
  }

  private define(schema: Schema, fullName: string, depth: number): AvroType {
    if (schema.type === "record" || schema.type === "error") return this.record(schema, fullName, depth);
    const type = schema.type === "enum" ? enumOf(schema, this.budget) : fixedOf(schema);
    this.defined.set(fullName, type);
    return type;
  }

  private record(schema: Schema, fullName: string, depth: number): AvroType {
    const fields: DataField[] = [];
    const parts: AvroType[] = [];
    const record = {
      type: { kind: "record", fields } as const,
      parts,
      // What a record inside itself finds.
      reader: (cursor: read.Cursor): DecodedValue => record.reader(cursor),
    };
    this.defined.set(fullName, record);
    const readers = listOf(schema.fields, `the fields of ${quoted(fullName)}`).map((field) => {
      const { name, type: fieldSchema } = Object(field);
      if (typeof name !== "string") throw new MalformedError(`a field of ${quoted(fullName)} has no name`);
      const part = this.typeOf(fieldSchema, namespaceOf(fullName), depth + 1);
      fields.push({ name, type: part.type });
      parts.push(part);
      return part.reader;
    });
    const names = fields.map(({ name }) => name);
    if (new Set(names).size < names.length) throw new MalformedError(`${quoted(fullName)} has two fields of one name`);
    record.reader = read.record(names, readers, this.budget);
    return record;
  }
}

function enumOf(schema: Schema, budget: Budget): AvroType {
  const symbols = listOf(schema.symbols, "the symbols of an enum").map(String);
  const costs = symbols.map((symbol) => costOfNames([symbol]));
  const symbolAt = (index: number) => {
    if (symbols[index] === undefined) throw new MalformedError(`an enum has no symbol number ${index}`);
    budget.spend(costs[index]);
    return symbols[index];
  };
  return { type: { kind: "string" }, reader: read.converted(read.int, symbolAt) };
}

const fixedOf = (schema: Schema): AvroType =>
  withLogicalType(schema, { type: { kind: "bytes" }, reader: read.fixed(Number(schema.size)) });

interface Definition {
  readonly schema: Schema;
  readonly source: string;
  readonly isNested: boolean;
}

const isSame = (a: Schema, b: Schema) => JSON.stringify(a) === JSON.stringify(b);

/** By full name. A schema that is the type comes before one that only holds a copy of it. */
function definitionsIn(references: readonly NamedText[]): Map<string, Definition[]> {
  const found = new Map<string, Definition[]>();
  const pending = references.map(({ name, text }) => ({ schema: parseIfJson(text), source: name, namespace: "" }));
  // The list grows as it is walked.
  for (const [index, { schema, source, namespace }] of pending.entries()) {
    let inner = namespace;
    if (isNamed(schema)) {
      const fullName = fullNameOf(schema, namespace);
      if (!found.has(fullName)) found.set(fullName, []);
      found.get(fullName)?.push({ schema, source, isNested: index >= references.length });
      inner = namespaceOf(fullName);
    }
    const parts = isDecodedObject(schema) ? [schema.type, schema.items, schema.values, schema.fields] : schema;
    for (const part of Array.isArray(parts) ? parts : [])
      if (typeof part === "object") pending.push({ schema: part, source, namespace: inner });
  }
  return found;
}
