/** Decoded keys and values as the library and the commands give them. */

import { toJson } from "../../base/json.js";
import type { Payload } from "./reader.js";
import { Decimal, type DecodedValue, isDecodedObject, JsonNumber, Temporal } from "./values.js";

/** What `schemas`, `keySchema` and `valueSchema` add to a record. A key or value that is not encoded adds nothing. */
export interface DecodedFields {
  /**
   * Records and maps are objects. An integer is a `bigint` only beyond 2^53. Decimals, dates, times, NaN and the
   * infinities are strings. A fraction in JSON that a double would round is an object whose `toString` gives every digit.
   */
  readonly decodedKey?: unknown;
  readonly decodedValue?: unknown;
  /** Why it does not decode. */
  readonly keyProblem?: string;
  readonly valueProblem?: string;
}

export function plainValue(value: DecodedValue): unknown {
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value !== "object" || value instanceof JsonNumber) return value;
  if (value instanceof Decimal || value instanceof Temporal) return value.toString();
  if (Array.isArray(value)) return value.map(plainValue);
  if (!isDecodedObject(value)) return value;
  const copy: Record<string, unknown> = { ...value };
  for (const name in value) copy[name] = plainValue(value[name]);
  return copy;
}

export const valueJson = (value: DecodedValue): string => toJson(plainValue(value));

export const decodedFieldsOf = (key: Payload, value: Payload): DecodedFields => ({
  ...(key && ("problem" in key ? { keyProblem: key.problem } : { decodedKey: plainValue(key.value) })),
  ...(value && ("problem" in value ? { valueProblem: value.problem } : { decodedValue: plainValue(value.value) })),
});
