import { createHash } from "node:crypto";

export const digestOf = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("hex");

/** An id as Kafka writes them. It follows from `parts`, so that planning again gives the same one. */
export function derivedId(...parts: unknown[]): string {
  const bytes = Buffer.from(digestOf(parts), "hex").subarray(0, 16);
  // So that it starts with a letter: a dash would make it a flag on a command line.
  bytes[0] &= 0x7f;
  return bytes.toString("base64url");
}
