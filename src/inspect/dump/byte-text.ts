/**
 * Text written straight into a buffer, several times faster than building strings. Each `put` function takes a position
 * and returns the next one. The caller reserves the room, with {@link SLACK_BYTES} to spare, since they write whole words.
 */

import { type ByteBuilder, KiB } from "../../base/bytes.js";
import { formatTime } from "../../base/human.js";
import type { Int64 } from "../../base/int64.js";

export const SLACK_BYTES = 16;

/** Fixed text, held as doubles to be copied eight bytes at a time. Valid UTF-8 never spells a NaN, which might change. */
export class Literal {
  readonly length: number;
  readonly first: number;
  readonly second: number;
  readonly rest: Float64Array;

  constructor(text: string) {
    this.length = Buffer.byteLength(text);
    const padded = Buffer.alloc(16 * Math.max(Math.ceil(this.length / 16), 1));
    padded.write(text);
    const words = Float64Array.from({ length: padded.length / 8 }, (_, i) => padded.readDoubleLE(8 * i));
    [this.first, this.second] = words;
    this.rest = words.slice(2);
  }
}

export function literals<Name extends string>(texts: Record<Name, string>): Record<Name, Literal> {
  const entries = Object.entries<string>(texts).map(([name, text]) => [name, new Literal(text)]);
  return Object.fromEntries(entries);
}

export function put(view: DataView, at: number, literal: Literal): number {
  view.setFloat64(at, literal.first, true);
  view.setFloat64(at + 8, literal.second, true);
  if (literal.length > 16) putRest(view, at + 16, literal.rest);
  return at + literal.length;
}

function putRest(view: DataView, at: number, words: Float64Array): void {
  for (let i = 0; i < words.length; i++) view.setFloat64(at + 8 * i, words[i], true);
}

/** `put` for a caller that has reserved nothing. */
export function append(out: ByteBuilder, literal: Literal): void {
  out.reserve(literal.length + SLACK_BYTES);
  out.length = put(out.view, out.length, literal);
}

/** Copies UTF-8 as a literal is copied, which for a line's worth beats making a view for a native copy. */
export function appendText(out: ByteBuilder, text: ByteBuilder): void {
  const { length } = text;
  text.reserve(SLACK_BYTES);
  out.reserve(length + SLACK_BYTES);
  const [source, target, at] = [text.view, out.view, out.length];
  // Stale bytes after the text could make a NaN of its last word.
  source.setFloat64(length, 0);
  for (let i = 0; i < length; i += 8) target.setFloat64(at + i, source.getFloat64(i, true), true);
  out.length = at + length;
}

const TEXT_PIECE_BYTES = 64 * KiB;

/** The largest values make more text than a string can hold, so UTF-8 is decoded in pieces, cut between characters. */
export function forEachPiece(bytes: Uint8Array, start: number, end: number, visit: (from: number, to: number) => void) {
  for (let from = start, to = start; from < end; from = to) {
    to = Math.min(from + TEXT_PIECE_BYTES, end);
    for (let extra = 0; extra < 3 && to < end && (bytes[to] & 0xc0) === 0x80; extra++) to++;
    visit(from, to);
  }
}

const TWO_DIGITS = Int32Array.from({ length: 100 }, (_, n) => 0x3030 + Math.floor(n / 10) + ((n % 10) << 8));
const FOUR_DIGITS = new Int32Array(10_000);
for (let n = 0; n < 10_000; n++) FOUR_DIGITS[n] = TWO_DIGITS[(n / 100) | 0] | (TWO_DIGITS[n % 100] << 16);

function putUpToFourDigits(view: DataView, at: number, n: number): number {
  const count = n < 100 ? (n < 10 ? 1 : 2) : n < 1000 ? 3 : 4;
  view.setInt32(at, FOUR_DIGITS[n] >> (32 - 8 * count), true);
  return at + count;
}

function putUpToEightDigits(view: DataView, at: number, n: number): number {
  if (n < 10_000) return putUpToFourDigits(view, at, n);
  const high = (n / 10_000) | 0;
  const next = putUpToFourDigits(view, at, high);
  view.setInt32(next, FOUR_DIGITS[n - 10_000 * high], true);
  return next + 4;
}

/** At most 20 bytes. */
export function putInteger(view: DataView, at: number, value: Int64): number {
  if (typeof value === "bigint" || value >= 1e15 || value < -1) return putAscii(view, at, String(value));
  if (value < 0) {
    view.setUint16(at, 0x2d31);
    return at + 2;
  }
  if (value < 1e8) return putUpToEightDigits(view, at, value | 0);
  const high = (value / 1e8) | 0;
  const low = (value - 1e8 * high) | 0;
  const middle = (low / 10_000) | 0;
  const next = putUpToEightDigits(view, at, high);
  view.setInt32(next, FOUR_DIGITS[middle], true);
  view.setInt32(next + 4, FOUR_DIGITS[low - 10_000 * middle], true);
  return next + 8;
}

export const putField = (view: DataView, at: number, label: Literal, value: Int64): number =>
  putInteger(view, put(view, at, label), value);

export function appendField(out: ByteBuilder, label: Literal, value: Int64): void {
  out.reserve(label.length + 20 + SLACK_BYTES);
  out.length = putField(out.view, out.length, label, value);
}

function putAscii(view: DataView, at: number, text: string): number {
  for (let i = 0; i < text.length; i++) view.setUint8(at + i, text.charCodeAt(i));
  return at + text.length;
}

const DAY_MS = 86_400_000;
let lastDay = { startMs: 0, text: new Literal("1970-01-01T") };

/** As `formatTime` gives it, in at most 24 bytes. */
export function putTime(view: DataView, at: number, epochMs: Int64): number {
  if (typeof epochMs === "bigint") return putInteger(view, at, epochMs);
  if (epochMs < lastDay.startMs || epochMs >= lastDay.startMs + DAY_MS) {
    const text = formatTime(epochMs);
    if (!text.endsWith("Z")) return putAscii(view, at, text);
    lastDay = { startMs: epochMs - (epochMs % DAY_MS), text: new Literal(text.slice(0, 11)) };
  }
  const ms = (epochMs - lastDay.startMs) | 0;
  const next = put(view, at, lastDay.text);
  view.setInt32(next, TWO_DIGITS[(ms / 3_600_000) | 0] | 0x3a0000, true);
  view.setInt32(next + 3, TWO_DIGITS[((ms / 60_000) | 0) % 60] | 0x3a0000, true);
  view.setInt32(next + 6, TWO_DIGITS[((ms / 1000) | 0) % 60] | 0x2e0000, true);
  view.setInt32(next + 9, (FOUR_DIGITS[ms % 1000] >> 8) | 0x5a000000, true);
  return next + 13;
}
