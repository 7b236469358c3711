/** Reads the framing of uncompressed records at any place in a file, to tell whether a batch lies inside one. */
import type { FileWindow } from "../../io/file-window.js";

const MAX_VARLONG_BYTES = 10;
const MAX_VARINT_BYTES = 5;
// Keeps the work at each position bounded. A record with more is merely not recognised.
const MAX_HEADERS = 128;

/** Each read gives NaN for bytes that are not what it asks for, and so does every read after that. */
class Fields {
  constructor(
    private readonly window: FileWindow,
    public position: number,
  ) {}

  varint(): number {
    const bytes = this.position < this.window.size ? this.window.peek(this.position, MAX_VARLONG_BYTES) : [];
    for (let i = 0, value = 0; i < bytes.length; i++) {
      value += (bytes[i] & 0x7f) * 128 ** i;
      if (bytes[i] >= 0x80) continue;
      this.position += i + 1;
      return bytes[0] & 1 ? -(value + 1) / 2 : value / 2;
    }
    return this.fail();
  }

  skipBytes(lowestLength: -1 | 0): void {
    const length = this.varint();
    if (length >= lowestLength) this.position += Math.max(length, 0);
    else this.fail();
  }

  skipHeaders(): number {
    const count = this.varint();
    if (!(count >= 0 && count <= MAX_HEADERS)) return this.fail();
    for (let i = 0; i < count && this.position < this.window.size; i++) {
      this.skipBytes(0);
      this.skipBytes(-1);
    }
    return this.position;
  }

  private fail(): number {
    this.position = Number.NaN;
    return Number.NaN;
  }
}

/** Where the record at `position` ends, if its fields use up exactly its length; or else NaN. */
function recordEnd(window: FileWindow, position: number): number {
  const fields = new Fields(window, position);
  const length = fields.varint();
  const end = fields.position + length;
  const [attributes, , offsetDelta] = [fields.varint(), fields.varint(), fields.varint()];
  if (!(attributes === 0 && offsetDelta >= 0)) return Number.NaN;
  fields.skipBytes(-1);
  fields.skipBytes(-1);
  return fields.position < end && fields.skipHeaders() === end ? end : Number.NaN;
}

/** The end of a record that begins between `from` and `start` and ends behind it, at a place that `fits`. */
export function findEnclosingRecord(
  window: FileWindow,
  from: number,
  start: number,
  fits: (end: number) => boolean,
): number | undefined {
  const origin = window.cover(from, start - from) - from;
  const { bytes } = window;
  for (let position = from; position < start && origin + from >= 0; position++) {
    // Most positions fail on the length, or on the attributes behind it, which are always zero.
    let zigzag = 0;
    let at = position;
    for (let scale = 1; at < position + MAX_VARINT_BYTES; scale *= 128) {
      zigzag += (bytes[origin + at] & 0x7f) * scale;
      if (bytes[origin + at++] < 0x80) break;
    }
    const claimedEnd = at + zigzag / 2;
    if (claimedEnd <= start || claimedEnd > window.size || bytes[origin + at] !== 0) continue;
    if (recordEnd(window, position) === claimedEnd && fits(claimedEnd)) return claimedEnd;
  }
  return undefined;
}

/** Whether the bytes before `start` announce a key or value of exactly `length` bytes. */
export function isAnnounced(window: FileWindow, start: number, length: number): boolean {
  const position = start - Math.ceil((2 * length).toString(2).length / 7);
  const fields = new Fields(window, Math.max(position, 0));
  return fields.varint() === length && fields.position === start;
}

/** Takes `position` for the end of a value, and reads the rest of its record and further ones up to `limit`. */
export function endOfRemainingRecords(window: FileWindow, position: number, limit: number): number {
  let end = new Fields(window, position).skipHeaders();
  while (end < limit) end = recordEnd(window, end);
  return end;
}

/** Follows the lengths of `count` records, and gives where they end or first reach `limit`. */
export function followRecordLengths(window: FileWindow, position: number, count: number, limit: number): number {
  const fields = new Fields(window, position);
  for (let i = 0; i < count && fields.position < limit; i++) {
    const { position: start } = fields;
    fields.skipBytes(0);
    // The file may end inside the length itself.
    if (Number.isNaN(fields.position) && limit - start < MAX_VARINT_BYTES) return limit;
  }
  return fields.position;
}
