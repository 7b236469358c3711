/**
 * protobufjs writes JavaScript for each message type, with the type's names and defaults in it. So bytes are read by a twin
 * of the type that holds no text from the schema: messages are M0, M1 and so on, and a field is named by its number.
 */

import type { Field, IField, IType, MapField, Type } from "protobufjs";
import { MalformedError } from "../../base/errors.js";
import { numbered, quoted } from "./format.js";
import { protobuf } from "./protobuf-builtins.js";

/** A message as its twin gives it: only the fields that are set are its own properties. */
export type RawMessage = Record<string, unknown>;

const MAX_FIELD_NUMBER = 2 ** 29 - 1;

export function twinName({ id, name }: Pick<Field, "id" | "name">): string {
  if (Number.isInteger(id) && id >= 1 && id <= MAX_FIELD_NUMBER) return numbered("f", id);
  throw new MalformedError(`the field ${quoted(name)} has a number that Protobuf does not allow`);
}

export function twinOf(message: Type): (bytes: Uint8Array) => RawMessage {
  const { Root, Type, types } = protobuf();
  const names = new Map([[message, "M0"]]);
  const nested: Record<string, IType> = {};
  const scalar = (name: string) => Object.keys(types.basic).find((known) => known === name) as string;
  const typeOf = ({ resolvedType, type }: Field): string => {
    if (!(resolvedType instanceof Type)) return resolvedType ? "int32" : scalar(type);
    if (!names.has(resolvedType)) names.set(resolvedType, numbered("M", names.size));
    return names.get(resolvedType) as string;
  };
  const fieldOf = (field: Field, entryName: string): IField => {
    const { id, repeated, required, delimited } = field;
    if (field.map) {
      // As a list of entries, its keys stay exact and are never the names of properties.
      const key = { id: 1, type: scalar((field as unknown as MapField).keyType) };
      nested[entryName] = { edition: "2023", fields: { f1: key, f2: { id: 2, type: typeOf(field) } } };
      return { id, type: entryName, rule: "repeated" };
    }
    const features = {
      field_presence: required ? "LEGACY_REQUIRED" : "EXPLICIT",
      message_encoding: delimited ? "DELIMITED" : "LENGTH_PREFIXED",
      utf8_validation: "NONE",
    };
    return { id, type: typeOf(field), rule: repeated ? "repeated" : undefined, options: { features } };
  };
  // The map grows as it is walked.
  for (const [{ fieldsArray, oneofsArray }, name] of names) {
    const fields = fieldsArray.map((field) => [twinName(field), fieldOf(field, `${name}${twinName(field)}`)]);
    const oneofs = oneofsArray
      .filter((oneof) => oneof.fieldsArray.length > 1)
      .map((oneof, i) => [numbered("o", i), { oneof: oneof.fieldsArray.map(twinName) }]);
    nested[name] = { edition: "2023", fields: Object.fromEntries(fields), oneofs: Object.fromEntries(oneofs) };
  }
  const twin = Root.fromJSON({ nested }).resolveAll().lookupType("M0");
  return (bytes) => twin.decode(bytes) as unknown as RawMessage;
}
