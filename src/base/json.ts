import { isUtf8 } from "node:buffer";
import { bufferOf } from "./bytes.js";
import { printable } from "./shell.js";

/**
 * JSON as the commands write it: integers with all their digits, and bytes as a string if they are valid UTF-8 and as
 * `{"base64": ...}` if not. `indent` is that of the line on which the value starts; without it, the result is one line.
 */
export function toJson(value: unknown, indent?: string): string {
  if (typeof value === "bigint") return String(value);
  // JSON allows characters that a terminal acts on.
  if (typeof value === "string") return printable(JSON.stringify(value));
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (value instanceof Uint8Array) {
    return toJson(isUtf8(value) ? bufferOf(value).toString() : { base64: bufferOf(value).toString("base64") });
  }
  if ("toJsonText" in value && typeof value.toJsonText === "function") return value.toJsonText();
  if ("toJSON" in value && typeof value.toJSON === "function") return toJson(value.toJSON(), indent);

  const inner = indent === undefined ? undefined : `${indent}  `;
  const items = Array.isArray(value)
    ? value.map((item) => toJson(item, inner))
    : Object.entries(value)
        .filter(([, item]) => item !== undefined)
        .map(([key, item]) => `${toJson(key)}:${inner ? " " : ""}${toJson(item, inner)}`);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  if (inner === undefined || items.length === 0) return `${open}${items.join(",")}${close}`;
  return `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}
