import { MalformedError } from "../base/errors.js";
import { readInt64 } from "../base/int64.js";

/** Offsets are plain numbers throughout, so one beyond 2^53 is refused rather than rounded. */
export function readOffset(view: DataView, position: number): number {
  const offset = readInt64(view, position);
  if (typeof offset === "bigint") throw new MalformedError(`offset ${offset} is beyond 2^53`, { position });
  return offset;
}
