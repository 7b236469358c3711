/** Writes what the tables describe, in the encodings that wire-reader.ts explains. It trusts the types of its values. */
import { isDeepStrictEqual } from "node:util";
import { ByteBuilder } from "../../base/bytes.js";
import { invariant } from "../../base/errors.js";
import { existsIn, type Field, type Fields, type Struct, type UnknownTag, type Value, type ValueOf } from "./fields.js";
import { FRAME_VERSION, type Message, type Table } from "./records.js";

class WireWriter {
  readonly output = new ByteBuilder();

  constructor(
    private readonly version: number,
    private readonly isFlexible: boolean,
  ) {}

  unsignedVarint(value: number): void {
    let rest = value;
    for (; rest >= 0x80; rest >>>= 7) this.output.int8(rest | 0x80);
    this.output.int8(rest);
  }

  field(field: Field, value: Value | undefined): this {
    invariant(value !== undefined && (value !== null || field.nullable), "a message has a value for each field");
    const { output } = this;
    switch (field.type) {
      case "bool":
      case "int8":
        output.int8(Number(value));
        break;
      case "int16":
      case "uint16":
        output.int16(value as number);
        break;
      case "int32":
        output.int32(value as number);
        break;
      case "int64":
        output.int64(value as bigint);
        break;
      case "float64": {
        const at = output.claim(8);
        output.view.setFloat64(at, value as number);
        break;
      }
      case "uuid": {
        const bytes = Buffer.from(value as string, "base64url");
        invariant(bytes.length === 16, "a uuid has 16 bytes");
        output.append(bytes);
        break;
      }
      case "string":
      case "bytes": {
        const bytes = typeof value === "string" ? Buffer.from(value) : (value as Uint8Array | null);
        this.length(field.type === "string" ? "int16" : "int32", bytes?.length ?? -1);
        if (bytes) output.append(bytes);
        break;
      }
      case "array": {
        const items = value as readonly Value[] | null;
        this.length("int32", items?.length ?? -1);
        for (const item of items ?? []) this.field(field.items as Field, item);
        break;
      }
      default:
        if (field.nullable) output.int8(value === null ? -1 : 1);
        if (value !== null) this.struct(field.fields as Fields, value as Struct);
    }
    return this;
  }

  private length(classicType: "int16" | "int32", length: number): void {
    if (this.isFlexible) this.unsignedVarint(length + 1);
    else this.output[classicType](length);
  }

  private struct(fields: Fields, values: Struct): void {
    const tagged = [...((values.unknownTags ?? []) as readonly UnknownTag[])];
    for (const [name, field] of Object.entries(fields)) {
      const value = values[name];
      if (!existsIn(this.version, field)) continue;
      if (field.tag === undefined) this.field(field, value);
      else if (value !== undefined && !isDeepStrictEqual(value, field.default))
        tagged.push({ tag: field.tag, data: new WireWriter(this.version, true).field(field, value).output.borrow() });
    }
    if (!this.isFlexible) return;
    this.unsignedVarint(tagged.length);
    for (const { tag, data } of tagged.sort((a, b) => a.tag - b.tag)) {
      this.unsignedVarint(tag);
      this.unsignedVarint(data.length);
      this.output.append(data);
    }
  }
}

/** `frame` is written first, as unsigned varints. */
export function encodeMessage<T extends Struct>(
  type: Message<T>,
  version: number,
  value: NoInfer<T>,
  frame: readonly number[] = [],
): Buffer {
  const writer = new WireWriter(version, version >= type.firstFlexibleVersion);
  for (const number of frame) writer.unsignedVarint(number);
  return writer.field(type.body, value).output.copy();
}

/** The inverse of `framedDecoder`. */
export const framedEncoder =
  <T extends Table>(table: T) =>
  <Name extends keyof T>(name: Name, value: ValueOf<T[Name]["body"]>, version = 0): Buffer =>
    encodeMessage(table[name], version, value, [FRAME_VERSION, table[name].id, version]);
