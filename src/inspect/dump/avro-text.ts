/**
 * Writes an Avro payload as JSON while it is read, with no value made in between, which is twice as fast. The text is
 * that of `appendValue`. It only ever says whether it worked: decoding the payload gives the reason if it did not.
 */

import { ByteBuilder, bufferOf, NO_BYTES } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { toJson } from "../../base/json.js";
import type { AvroRoot } from "../../codec/payload/avro.js";
import type { AvroType } from "../../codec/payload/avro-logical.js";
import * as read from "../../codec/payload/avro-readers.js";
import { costOfNames, MAX_DEPTH, MAX_PAYLOAD_BYTES } from "../../codec/payload/format.js";
import { dateText } from "../../codec/payload/values.js";
import { ByteFields } from "./byte-fields.js";
import { append, Literal, put, putInteger, SLACK_BYTES } from "./byte-text.js";
import { appendValue } from "./value-text.js";

type Step = read.Reader<void>;

const [QUOTE, COMMA, MINUS, POINT, COLON, ZERO, OPEN_LIST, CLOSE_LIST, CLOSE_OBJECT, UTC] = Buffer.from('",-.:0[]}Z');
const EMPTY_OBJECT = new Literal("{}");
const NULL = new Literal("null");
const DAY_SECONDS = 86_400;
// Enough for a number, a decimal or a time.
const SHORT_TEXT_BYTES = 64 + SLACK_BYTES;
// Five bytes stay below the 10^15 that `putInteger` writes quickly.
const SHORT_DECIMAL_BYTES = 5;
const SHORT_DECIMAL_SCALE = 9;

const doesNotFit = new MalformedError("the payload does not fit its schema");

/** Writes `count` digits, with zeros in front. */
function putDigits(bytes: Uint8Array, at: number, value: number, count: number): number {
  for (let i = count - 1, rest = value | 0; i >= 0; i--) {
    const tens = (rest / 10) | 0;
    bytes[at + i] = ZERO + rest - 10 * tens;
    rest = tens;
  }
  return at + count;
}

export class AvroText {
  /** The payload last printed. */
  readonly out = new ByteBuilder();
  private readonly fields = new ByteFields(this.out, "utf8", true);
  private readonly steps = new Map<AvroType, Step>();
  private readonly first: Step;
  private bytes: Uint8Array = NO_BYTES;
  private cursor = new read.Cursor(NO_BYTES);
  private end = 0;
  private depth = 0;

  constructor(private readonly root: AvroRoot) {
    this.first = this.stepOf(root.type);
  }

  print(bytes: Uint8Array, start: number, end: number): boolean {
    if (end - start > MAX_PAYLOAD_BYTES) return false;
    // One cursor for the whole batch: reading past `end` only makes the payload fail below.
    if (bytes !== this.bytes) this.cursor = new read.Cursor(bufferOf((this.bytes = bytes)));
    this.fields.readFrom(bytes);
    this.cursor.position = start;
    this.end = end;
    this.out.clear();
    this.root.start(end - start);
    try {
      this.first(this.cursor);
      return this.cursor.position === end;
    } catch {
      return false;
    }
  }

  private stepOf(type: AvroType): Step {
    const known = this.steps.get(type);
    if (known) return known;
    // What a record inside itself finds.
    this.steps.set(type, (cursor) => step(cursor));
    // Names can chain types to any depth.
    const quick = ++this.depth < MAX_DEPTH ? this.quickStepOf(type) : undefined;
    this.depth--;
    const step = quick ?? ((cursor: read.Cursor) => appendValue(this.out, type.reader(cursor)));
    this.steps.set(type, step);
    return step;
  }

  private quickStepOf(avro: AvroType): Step | undefined {
    const { type, parts, form } = avro;
    if (form === "union" && parts) return read.union(parts.map((part) => this.stepOf(part)));
    if (type.kind === "record" && parts) return this.record(type.fields, parts);
    if (type.kind === "array" && parts) return this.array(parts[0]);
    if (type.kind === "null") return () => append(this.out, NULL);
    if (form === "string") return (cursor) => this.string(cursor, avro);
    if (type.kind === "timestamp" && parts && type.unit !== "ns")
      return this.timestamp(avro, type.unit === "ms" ? 3 : 6);
    if (type.kind === "decimal" && form === "bytes" && type.scale <= SHORT_DECIMAL_SCALE)
      return this.decimal(avro, type.scale);
    return undefined;
  }

  private record(fields: readonly { name: string }[], parts: readonly AvroType[]): Step {
    const { out } = this;
    const { budget } = this.root;
    const labels = fields.map(({ name }, i) => new Literal(`${i === 0 ? "{" : ","}${toJson(name)}:`));
    const steps = parts.map((part) => this.stepOf(part));
    const cost = costOfNames(fields.map(({ name }) => name));
    return (cursor) => {
      budget.spend(cost);
      budget.enter();
      for (let i = 0; i < steps.length; i++) {
        append(out, labels[i]);
        steps[i](cursor);
      }
      if (steps.length === 0) append(out, EMPTY_OBJECT);
      else out.int8(CLOSE_OBJECT);
      budget.leave();
    };
  }

  private array(part: AvroType): Step {
    const { out } = this;
    const step = this.stepOf(part);
    const { budget } = this.root;
    const item: Step = (cursor) => {
      step(cursor);
      out.int8(COMMA);
    };
    return (cursor) => {
      out.int8(OPEN_LIST);
      read.eachItem(cursor, budget, item);
      if (out.bytes[out.length - 1] === COMMA) out.length--;
      out.int8(CLOSE_LIST);
    };
  }

  private string(cursor: read.Cursor, { reader }: AvroType): void {
    const start = cursor.position;
    const length = cursor.count();
    if (!(length >= 0 && length <= this.end - cursor.position)) throw doesNotFit;
    if (this.fields.quoted(cursor.position, cursor.position + length)) cursor.position += length;
    else this.slowly(reader, cursor, start);
  }

  private slowly(reader: read.Reader, cursor: read.Cursor, start: number): void {
    cursor.position = start;
    appendValue(this.out, reader(cursor));
  }

  private timestamp({ reader, parts = [] }: AvroType, digits: number): Step {
    const { out } = this;
    const perSecond = 10 ** digits;
    let day = { number: 0, opening: new Literal('"1970-01-01T') };
    return (cursor) => {
      const start = cursor.position;
      const count = parts[0].reader(cursor);
      if (typeof count !== "number" || count < 0 || count >= 2 ** 52) return this.slowly(reader, cursor, start);
      const fraction = count % perSecond;
      const seconds = (count - fraction) / perSecond;
      const number = Math.floor(seconds / DAY_SECONDS);
      const clock = (seconds - number * DAY_SECONDS) | 0;
      if (number !== day.number) day = { number, opening: new Literal(`"${dateText(number)}T`) };
      out.reserve(SHORT_TEXT_BYTES);
      const { bytes } = out;
      const at = put(out.view, out.length, day.opening);
      bytes[putDigits(bytes, at, clock / 3600, 2)] = COLON;
      bytes[putDigits(bytes, at + 3, (clock / 60) % 60, 2)] = COLON;
      bytes[putDigits(bytes, at + 6, clock % 60, 2)] = POINT;
      const end = putDigits(bytes, at + 9, fraction, digits);
      bytes[end] = UTC;
      bytes[end + 1] = QUOTE;
      out.length = end + 2;
    };
  }

  private decimal({ reader }: AvroType, scale: number): Step {
    const { out } = this;
    const divisor = 10 ** scale;
    return (cursor) => {
      const start = cursor.position;
      const length = cursor.count();
      if (!(length >= 1 && length <= SHORT_DECIMAL_BYTES)) return this.slowly(reader, cursor, start);
      const unscaled = cursor.bytes.readIntBE(cursor.position, length);
      const fraction = Math.abs(unscaled) % divisor;
      cursor.position += length;
      out.reserve(SHORT_TEXT_BYTES);
      const { bytes } = out;
      let at = out.length;
      bytes[at++] = QUOTE;
      if (unscaled < 0) bytes[at++] = MINUS;
      at = putInteger(out.view, at, (Math.abs(unscaled) - fraction) / divisor);
      if (scale > 0) bytes[at++] = POINT;
      at = putDigits(bytes, at, fraction, scale);
      bytes[at] = QUOTE;
      out.length = at + 1;
    };
  }
}
