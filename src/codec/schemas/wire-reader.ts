/**
 * Kafka's two message encodings. Integers are big-endian in both, and a uuid is 16 bytes.
 *
 *                  classic                   flexible
 *   string         int16 length, UTF-8       unsigned varint of length + 1, UTF-8
 *   bytes, array   int32 length, contents    unsigned varint of length + 1, contents
 *   null           length -1                 0
 *   struct         its fields                its fields, then tagged ones: a count, and for each a tag, a size and data
 */
import { bufferOf, MAX_INT32, rangeOf } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { decodeJavaUtf8 } from "../files/text.js";

const UUID_BYTES = 16;
const MAX_VARINT_BYTES = 5;

/** A cursor over one key or value. Nothing that it returns shares memory with its input. */
export class WireReader {
  /** The version of the message, which decides the fields that it has. */
  version = 0;
  flexible = false;
  /** What is being read, for errors. */
  field = "the header";

  private readonly input: Buffer;
  private readonly part: "key" | "value";
  private position = 0;
  private end: number;

  constructor(input: Uint8Array | null, part: "key" | "value") {
    if (input === null) throw new MalformedError(`the record has no ${part}`);
    this.input = bufferOf(input);
    this.part = part;
    this.end = input.length;
  }

  get remaining(): number {
    return this.end - this.position;
  }

  int8(): number {
    return this.input.readInt8(this.take(1));
  }

  int16(): number {
    return this.input.readInt16BE(this.take(2));
  }

  uint16(): number {
    return this.input.readUInt16BE(this.take(2));
  }

  int32(): number {
    return this.input.readInt32BE(this.take(4));
  }

  int64(): bigint {
    return this.input.readBigInt64BE(this.take(8));
  }

  float64(): number {
    return this.input.readDoubleBE(this.take(8));
  }

  uuid(): string {
    return this.input.toString("base64url", this.take(UUID_BYTES), this.position);
  }

  text(size: number): string {
    return decodeJavaUtf8(this.input, this.take(size), this.position);
  }

  bytes(size: number): Uint8Array {
    return rangeOf(this.input, this.take(size), this.position).slice();
  }

  unsignedVarint(): number {
    let value = 0;
    for (let index = 0; index < MAX_VARINT_BYTES; index++) {
      const byte = this.input[this.take(1)];
      value += (byte & 0x7f) * 2 ** (7 * index);
      if (byte < 0x80 && value <= MAX_INT32) return value;
      if (byte < 0x80) break;
    }
    throw this.malformed("holds a varint beyond 31 bits");
  }

  /** The length of a string, bytes or array; negative for null. No item is under a byte, so the input bounds it. */
  length(classicType: "int16" | "int32"): number {
    const length = this.flexible ? this.unsignedVarint() - 1 : this[classicType]();
    if (length > this.remaining) throw this.malformed(`has length ${length}, but ${this.remaining} bytes remain`);
    return length;
  }

  /** Runs `read` on the next `size` bytes, all of which it must use. */
  within<T>(size: number, read: (reader: WireReader) => T): T {
    const outerEnd = this.end;
    this.position = this.take(size);
    this.end = this.position + size;
    const value = read(this);
    this.expectEnd();
    this.end = outerEnd;
    return value;
  }

  expectEnd(): void {
    if (this.remaining > 0) throw this.malformed(`is followed by ${this.remaining} stray bytes`);
  }

  malformed(problem: string): MalformedError {
    return new MalformedError(`at byte ${this.position} of the ${this.part}, ${this.field} ${problem}`);
  }

  /** Steps over `size` bytes and returns their position. */
  private take(size: number): number {
    if (size > this.remaining) throw this.malformed(`needs ${size} bytes, but ${this.remaining} remain`);
    this.position += size;
    return this.position - size;
  }
}
