/** Checks of what a caller gives an encoder. A value that does not fit its field would be stored as another one. */

import { MAX_INT32 } from "../base/bytes.js";
import { usageError } from "../base/errors.js";
import { type Int64, toInt64 } from "../base/int64.js";
import { lazyModule } from "../base/lazy.js";

const util = lazyModule<typeof import("node:util")>("node:util");
const MAX_INT64 = 2n ** 63n - 1n;

/** Throws usage errors with one code. */
export class FieldChecks {
  constructor(private readonly code: "invalid-batch" | "invalid-value") {}

  that(condition: boolean, problem: string): void {
    if (!condition) throw usageError({ code: this.code, problem });
  }

  refuse(name: string, expected: string, value: unknown): never {
    const shown = util().inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 3, breakLength: Infinity });
    throw usageError({ code: this.code, problem: `\`${name}\` must be ${expected}, not ${shown}` });
  }

  object(name: string, value: unknown): void {
    if (typeof value !== "object" || value === null || Array.isArray(value)) this.refuse(name, "an object", value);
  }

  objects<Item>(name: string, value: readonly Item[]): readonly Item[] {
    if (!Array.isArray(value)) this.refuse(name, "an array", value);
    for (const [index, item] of value.entries()) this.object(`${name}[${index}]`, item);
    return value;
  }

  bytes(value: Uint8Array): Uint8Array {
    return value instanceof Uint8Array ? value : this.refuse("bytes", "a Uint8Array", value);
  }

  flag(name: string, value: boolean | undefined): boolean {
    return typeof (value ?? false) === "boolean" ? value === true : this.refuse(name, "true or false", value);
  }

  integer(name: string, value: number, min: number, max = Number.MAX_SAFE_INTEGER): number {
    if (Number.isSafeInteger(value) && value >= min && value <= max) return value;
    return this.refuse(name, `a whole number from ${min} to ${max}`, value);
  }

  int16(name: string, value: number): number {
    return this.integer(name, value, -(2 ** 15), 2 ** 15 - 1);
  }

  int32(name: string, value: number): number {
    return this.integer(name, value, -MAX_INT32 - 1, MAX_INT32);
  }

  int64(name: string, value: Int64, min: Int64 = -MAX_INT64 - 1n): Int64 {
    const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
    if (isWhole && value >= min && value <= MAX_INT64) return toInt64(BigInt(value));
    return this.refuse(name, `a bigint from ${min} to ${MAX_INT64}`, value);
  }
}

export const checkValue = new FieldChecks("invalid-value");
