/** Zigzag integers, seven bits to a byte, low group first: at most 5 bytes for 32 bits and 10 for 64. */
import { type ByteBuilder, NO_BYTES } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { type Int64, toInt64 } from "../../base/int64.js";

const MAX_EXACT_BYTES = 7;
const MAX_EXACT_MAGNITUDE = 2 ** 52;

/** Reads on without a bounds check, past the end as zeros: the caller checks `position` once it has read a unit. */
export class VarintReader {
  bytes: Uint8Array = NO_BYTES;
  position = 0;

  /** Nearly all take one byte or two. It calls nothing for those, and is short, so that V8 inlines each use. */
  varint(): number {
    let zigzag = this.bytes[this.position++];
    if (!(zigzag < 0x80)) {
      zigzag = (zigzag & 0x7f) | (this.bytes[this.position++] << 7);
      if (zigzag >= 0x4000) return this.longerVarint(zigzag & 0x3fff);
    }
    return (zigzag >> 1) ^ -(zigzag & 1);
  }

  varlong(): Int64 {
    const { bytes, position } = this;
    return bytes[position] & bytes[position + 1] & 0x80 ? this.longerVarlong() : this.varint();
  }

  private longerVarlong(): Int64 {
    const start = this.position;
    let value = 0;
    for (let scale = 1; this.position < start + MAX_EXACT_BYTES; scale *= 128) {
      const byte = this.bytes[this.position++] | 0;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return this.bytes[start] & 1 ? -(value + 1) / 2 : value / 2;
    }
    return this.wideVarlong(BigInt(value));
  }

  private longerVarint(lowBits: number): number {
    let value = lowBits;
    for (let shift = 14; shift < 35; shift += 7) {
      const byte = this.bytes[this.position++] | 0;
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return (value >>> 1) ^ -(value & 1);
    }
    throw new MalformedError("a varint is longer than 5 bytes");
  }

  private wideVarlong(lowBits: bigint): Int64 {
    let value = lowBits;
    for (let shift = BigInt(7 * MAX_EXACT_BYTES); shift < 70n; shift += 7n) {
      const byte = this.bytes[this.position++] | 0;
      value = BigInt.asUintN(64, value | (BigInt(byte & 0x7f) << shift));
      if (byte < 0x80) return toInt64((value >> 1n) ^ -(value & 1n));
    }
    throw new MalformedError("a varlong is longer than 10 bytes");
  }
}

/** Serves for both widths, which agree wherever they overlap. */
export function writeVarint(output: ByteBuilder, value: Int64): void {
  output.reserve(10);
  const { bytes } = output;
  if (typeof value === "number" && Math.abs(value) < MAX_EXACT_MAGNITUDE) {
    let rest = value < 0 ? -2 * value - 1 : 2 * value;
    for (; rest >= 0x80; rest = Math.floor(rest / 128)) bytes[output.length++] = (rest & 0x7f) | 0x80;
    bytes[output.length++] = rest;
  } else {
    let rest = wideZigzag(value);
    for (; rest >= 0x80n; rest >>= 7n) bytes[output.length++] = Number(rest & 0x7fn) | 0x80;
    bytes[output.length++] = Number(rest);
  }
}

export function varintSize(value: Int64): number {
  if (typeof value !== "number" || Math.abs(value) >= MAX_EXACT_MAGNITUDE) {
    return Math.ceil(wideZigzag(value).toString(2).length / 7);
  }
  let size = 1;
  for (let bound = 64; value >= bound || value < -bound; bound *= 128) size++;
  return size;
}

const wideZigzag = (value: Int64): bigint => BigInt.asUintN(64, (BigInt(value) << 1n) ^ (BigInt(value) >> 63n));
