import { dataViewOf, KiB, MiB, NO_BYTES, rangeOf } from "../base/bytes.js";
import type { ReadableFile } from "./disk.js";
import { readFully } from "./files.js";

// Reads start small, for lookups, and double up to the size at which they are fastest.
const FIRST_READ_BYTES = 8 * KiB;
const FULL_READ_BYTES = MiB;
// Reading to the very start of a large buffer is several times slower on some processors.
const LEAD_BYTES = 112;

/** The buffer of the window closed last: a walk over 20,000 segments allocates one, not 20,000. */
let spare: Buffer = NO_BYTES;

/** A moving view of part of a file. `bytes` and `view` are overwritten or replaced by each `cover`. */
export class FileWindow {
  bytes: Buffer = spare;
  view: DataView = dataViewOf(spare);
  /** Fixed when the file is opened, so a broker that appends goes unnoticed. It falls if the file is cut. */
  size: number;
  bytesRead = 0;
  private isClosed = false;
  private from = 0;
  private to = 0;
  private readBytes = FIRST_READ_BYTES;

  /** A reader that will go straight on to `readAheadEnd` gets full reads up to there, and small ones after that. */
  constructor(
    private readonly file: ReadableFile,
    private readonly readAheadEnd = Number.POSITIVE_INFINITY,
  ) {
    if (Number.isFinite(readAheadEnd)) this.readBytes = FULL_READ_BYTES;
    this.size = file.size();
    spare = NO_BYTES;
  }

  /** Brings a range of the file into `bytes` and returns where it starts there, or -1 if the file ends first. */
  cover(position: number, length: number): number {
    if (position < this.from || position + length > this.to) {
      if (position + length > this.size) return -1;
      this.load(position, length);
      if (position + length > this.to) return -1;
    }
    return LEAD_BYTES + position - this.from;
  }

  /** Where what has been read ends in `bytes`. */
  get end(): number {
    return LEAD_BYTES + this.to - this.from;
  }

  /** A few bytes from anywhere, fewer at the file's end, leaving the window where it is. Valid until the next `cover`. */
  peek(position: number, length: number): Uint8Array {
    const count = Math.max(Math.min(length, this.size - position), 0);
    const start = LEAD_BYTES + position - this.from;
    if (position >= this.from && position + count <= this.to) return rangeOf(this.bytes, start, start + count);
    const bytes = Buffer.allocUnsafe(count);
    const read = readFully(this.file, bytes, 0, count, position);
    this.bytesRead += read;
    return rangeOf(bytes, 0, read);
  }

  /** Does nothing the second time. */
  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    if (this.bytes.length <= 2 * FULL_READ_BYTES) spare = this.bytes;
    this.bytes = NO_BYTES;
    this.file.close();
  }

  /** For a reader that leaps ahead, and may soon leap again. */
  readLittle(): void {
    this.readBytes = FIRST_READ_BYTES;
  }

  private load(position: number, length: number): void {
    const readAhead = Math.min(this.readBytes, Math.max(this.readAheadEnd - position, FIRST_READ_BYTES));
    const wanted = Math.min(Math.max(length, readAhead), this.size - position);
    this.readBytes = Math.min(2 * this.readBytes, FULL_READ_BYTES);
    const previous = this.bytes;
    if (LEAD_BYTES + wanted > previous.length) {
      this.bytes = Buffer.allocUnsafeSlow(LEAD_BYTES + Math.max(wanted, FULL_READ_BYTES));
      this.view = dataViewOf(this.bytes);
    }
    const keptStart = LEAD_BYTES + position - this.from;
    const kept = position >= this.from ? Math.max(this.to - position, 0) : 0;
    if (kept > 0) previous.copy(this.bytes, LEAD_BYTES, keptStart, keptStart + kept);
    this.from = position;
    this.to = position + kept;
    const count = readFully(this.file, this.bytes, LEAD_BYTES + kept, wanted - kept, this.to);
    this.bytesRead += count;
    this.to += count;
    if (kept + count < wanted) this.size = this.to;
  }
}
