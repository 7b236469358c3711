/** What a schema says of its values, in the same terms for Avro, Protobuf and JSON Schema. Any value may be null. */

export type TimeUnit = "ms" | "us" | "ns";

/** `any` stands for whatever has no fixed shape: free JSON, and a record inside itself. */
type PlainKind =
  "null" | "boolean" | "int" | "long" | "ulong" | "float" | "double" | "string" | "bytes" | "date" | "any";

export type DataType =
  | { readonly kind: PlainKind }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number }
  | { readonly kind: "time" | "timestamp" | "local-timestamp"; readonly unit: TimeUnit }
  | { readonly kind: "array"; readonly items: DataType }
  | { readonly kind: "map"; readonly values: DataType }
  | { readonly kind: "record"; readonly fields: readonly DataField[] }
  /** Two or more options, none of them null. */
  | { readonly kind: "union"; readonly options: readonly DataType[] };

export interface DataField {
  readonly name: string;
  readonly type: DataType;
}

export const ANY: DataType = { kind: "any" };

export function unionOf(branches: readonly DataType[]): DataType {
  const options = branches.filter(({ kind }) => kind !== "null");
  return options.length > 1 ? { kind: "union", options } : (options[0] ?? { kind: "null" });
}

// A few types that each use the one before twice would spell out to billions of fields.
const MAX_TREE_NODES = 10_000;
const MAX_TREE_DEPTH = 32;

/** Spells out a type whose parts may be shared or hold themselves, as a tree of bounded size. */
export function treeOf(root: DataType): DataType {
  const ancestors = new Set<DataType>();
  let nodes = 0;
  const copy = (type: DataType): DataType => {
    nodes++;
    if (type.kind !== "array" && type.kind !== "map" && type.kind !== "record" && type.kind !== "union") return type;
    if (ancestors.has(type) || ancestors.size >= MAX_TREE_DEPTH || nodes > MAX_TREE_NODES) return ANY;
    ancestors.add(type);
    try {
      if (type.kind === "array") return { kind: "array", items: copy(type.items) };
      if (type.kind === "map") return { kind: "map", values: copy(type.values) };
      if (type.kind === "union") return { kind: "union", options: type.options.map(copy) };
      return { kind: "record", fields: type.fields.map(({ name, type }) => ({ name, type: copy(type) })) };
    } finally {
      ancestors.delete(type);
    }
  };
  return copy(root);
}
