/**
 * An exact 64-bit integer that costs no allocation in the common case: a `number` whenever it is a safe integer, and a
 * `bigint` only beyond that. Each value has one form, so `===`, `<` and Map keys all work.
 */
import { MalformedError } from "./errors.js";

export type Int64 = number | bigint;

const TWO_TO_32 = 2 ** 32;
const SAFE_HIGH_WORD = 2 ** 21 - 1;

/** Wraps around as Java's `long` does. */
export function toInt64(value: bigint): Int64 {
  const wrapped = BigInt.asIntN(64, value);
  const approximate = Number(wrapped);
  return Number.isSafeInteger(approximate) ? approximate : wrapped;
}

export function addInt64(a: Int64, b: Int64): Int64 {
  if (typeof a === "number" && typeof b === "number" && Math.abs(a + b) <= Number.MAX_SAFE_INTEGER) return a + b;
  return toInt64(BigInt(a) + BigInt(b));
}

export function subtractInt64(a: Int64, b: Int64): Int64 {
  if (typeof a === "number" && typeof b === "number" && Number.isSafeInteger(a - b)) return a - b;
  return toInt64(BigInt(a) - BigInt(b));
}

export function readInt64(view: DataView, position: number): Int64 {
  const high = view.getInt32(position);
  if (high < SAFE_HIGH_WORD && high > -SAFE_HIGH_WORD) return high * TWO_TO_32 + view.getUint32(position + 4);
  return toInt64(view.getBigInt64(position));
}

export function writeInt64(view: DataView, position: number, value: Int64): void {
  if (typeof value === "bigint") {
    view.setBigInt64(position, value);
  } else {
    view.setInt32(position, Math.floor(value / TWO_TO_32));
    view.setUint32(position + 4, value >>> 0);
  }
}

/** Offsets are plain numbers throughout, so one beyond 2^53 is refused rather than rounded. */
export function readOffset(view: DataView, position: number): number {
  const offset = readInt64(view, position);
  if (typeof offset === "bigint") throw new MalformedError(`offset ${offset} is beyond 2^53`, { position });
  return offset;
}
