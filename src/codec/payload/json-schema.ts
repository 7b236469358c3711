/** The types that a JSON Schema promises. Payloads are not checked against it, as consumers do not by default. */

import { MalformedError } from "../../base/errors.js";
import { type Compiler, MAX_DEPTH, type NamedText } from "./format.js";
import { decodeJson, parseIfJson } from "./json.js";
import { ANY, type DataType, treeOf, unionOf } from "./types.js";
import { type DecodedObject, isDecodedObject } from "./values.js";

export const compileJsonSchema: Compiler = (text, references) => {
  const root = JSON.parse(text);
  if (!isDecodedObject(root) && typeof root !== "boolean") throw new MalformedError("it is not a JSON object");
  const decoder = { type: treeOf(new Shapes(references).typeOf(root, root, 0)), decode: decodeJson };
  return () => decoder;
};

const SCALARS = new Map<unknown, DataType>([
  ["null", { kind: "null" }],
  ["boolean", { kind: "boolean" }],
  ["integer", { kind: "long" }],
  ["number", { kind: "double" }],
  ["string", { kind: "string" }],
]);

const lastName = (name: string) => name.slice(name.lastIndexOf("/") + 1);

class Shapes {
  private readonly known = new Map<object, DataType>();
  private readonly documents = new Map<NamedText, unknown>();

  constructor(private readonly references: readonly NamedText[]) {}

  typeOf(schema: unknown, document: unknown, depth: number): DataType {
    if (!isDecodedObject(schema) || depth > MAX_DEPTH) return ANY;
    if (!this.known.has(schema)) {
      // A recursive schema finds this placeholder, which ends the recursion.
      this.known.set(schema, ANY);
      this.known.set(schema, this.describe(schema, document, depth + 1));
    }
    return this.known.get(schema) as DataType;
  }

  private describe(schema: DecodedObject, document: unknown, depth: number): DataType {
    const inner = (part: unknown) => this.typeOf(part, document, depth);
    const { $ref, type, properties, allOf, oneOf, anyOf } = schema;
    if (typeof $ref === "string") return this.follow($ref, document, depth);
    const fields = isDecodedObject(properties)
      ? Object.entries(properties).map(([name, part]) => ({ name, type: inner(part) }))
      : [];
    const parts = Array.isArray(allOf) ? allOf.map(inner) : [];
    const all = [...parts.flatMap((part) => (part.kind === "record" ? part.fields : [])), ...fields];
    if (all.length > 0) return { kind: "record", fields: [...new Map(all.map((it) => [it.name, it])).values()] };
    const options = oneOf ?? anyOf;
    if (Array.isArray(options)) return unionOf(options.map(inner));
    if (type === undefined) return parts[0] ?? ANY;
    return unionOf(
      [type].flat().map((name): DataType => {
        if (name === "array") return { kind: "array", items: inner(schema.items) };
        if (name === "object") return { kind: "map", values: inner(schema.additionalProperties) };
        return SCALARS.get(name) ?? ANY;
      }),
    );
  }

  /** An address is only ever matched against the schemas that were given, never fetched. */
  private follow(address: string, current: unknown, depth: number): DataType {
    const [name, pointer = ""] = address.split("#");
    const document = name === "" ? current : this.documentNamed(name);
    const steps = pointer.split("/").slice(1);
    const target = steps.reduce((part, step) => Object(part)[step.replace(/~1/g, "/").replace(/~0/g, "~")], document);
    return pointer === "" || pointer.startsWith("/") ? this.typeOf(target, document, depth) : ANY;
  }

  private documentNamed(name: string): unknown {
    const { references, documents } = this;
    const found =
      references.find((it) => it.name === name) ?? references.find((it) => lastName(it.name) === lastName(name));
    if (found && !documents.has(found)) documents.set(found, parseIfJson(found.text));
    return found && documents.get(found);
  }
}
