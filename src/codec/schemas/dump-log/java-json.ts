/** JSON as Kafka's tools print it. */
import { bufferOf } from "../../../base/bytes.js";
import type { Value } from "../fields.js";

/** Marks a number as a double, which Java prints differently from an integer of the same value. */
export class JavaDouble {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }
}

export type Printable = Value | JavaDouble | readonly Printable[] | { readonly [field: string]: Printable | undefined };

/** `Double.toString` as specified since Java 19. Older JVMs give a needless extra digit for a few values. */
export function javaDoubleText(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const magnitude = Math.abs(value);
  if (magnitude >= 1e-3 && magnitude < 1e7) return Number.isInteger(value) ? `${value}.0` : String(value);
  const shortest = value.toExponential();
  return (shortest.includes(".") ? shortest : value.toExponential(1)).replace(/e\+?/, "E");
}

// Java differs from JavaScript only in using upper-case hex. Matching `\\` too keeps the text `\u001b` from being changed.
const quote = (text: string): string =>
  JSON.stringify(text).replace(/\\(?:\\|u00(..))/g, (match, hex?: string) =>
    hex ? `\\u00${hex.toUpperCase()}` : match,
  );

/** Unknown tags are left out, as Kafka leaves them out. */
export function javaJson(value: Printable): string {
  if (typeof value === "string") return quote(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Uint8Array) return `"${bufferOf(value).toString("base64")}"`;
  if (Array.isArray(value)) return `[${value.map(javaJson).join(",")}]`;
  if (value instanceof JavaDouble) {
    const text = javaDoubleText(value.value);
    return Number.isFinite(value.value) ? text : `"${text}"`;
  }
  const fields: string[] = [];
  for (const [name, content] of Object.entries(value)) {
    if (content !== undefined && name !== "unknownTags") fields.push(`"${name}":${javaJson(content)}`);
  }
  return `{${fields.join(",")}}`;
}
