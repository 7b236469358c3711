/** Tells in which fields two decoded records differ. */

import { toJson } from "../../base/json.js";
import type { DecodedFields } from "../../codec/payload/plain.js";
import { isDecodedObject } from "../../codec/payload/values.js";

export interface FieldChange {
  /** As `where` takes it, such as `value.customer.email`. */
  readonly path: string;
  /** As JSON text. Null where that side lacks the field. */
  readonly a: string | null;
  readonly b: string | null;
}

const MAX_CHANGES = 100;

const stepTo = (name: string) => (/^[\w@$-]+$/.test(name) ? `.${name}` : `[${toJson(name)}]`);
const fieldOf = (object: object, name: string): unknown => Object.getOwnPropertyDescriptor(object, name)?.value;
const textOf = (value: unknown) => (value === undefined ? null : toJson(value));

/** A key or value counts only if it decodes on both sides. */
export function changesBetween(a: DecodedFields, b: DecodedFields): FieldChange[] {
  const changes: FieldChange[] = [];
  const compare = (path: string, ours: unknown, theirs: unknown): void => {
    if (changes.length >= MAX_CHANGES) return;
    if (Array.isArray(ours) && Array.isArray(theirs)) {
      for (let i = 0; i < Math.max(ours.length, theirs.length); i++) compare(`${path}[${i}]`, ours[i], theirs[i]);
    } else if (isDecodedObject(ours) && isDecodedObject(theirs)) {
      for (const name of Object.keys({ ...ours, ...theirs }))
        compare(path + stepTo(name), fieldOf(ours, name), fieldOf(theirs, name));
    } else if (textOf(ours) !== textOf(theirs)) {
      changes.push({ path, a: textOf(ours), b: textOf(theirs) });
    }
  };
  if ("decodedKey" in a && "decodedKey" in b) compare("key", a.decodedKey, b.decodedKey);
  if ("decodedValue" in a && "decodedValue" in b) compare("value", a.decodedValue, b.decodedValue);
  return changes;
}
