import { dataViewOf, MiB } from "../../base/bytes.js";
import type { Limits } from "../../base/limits.js";
import { LEGACY, legacyKeyLengthAt, MAGIC_AT, MIN_BATCH_BYTES, V2 } from "../../codec/batch/layout.js";
import { crc32, crc32c } from "../../codec/crc.js";
import type { FileWindow } from "../../io/file-window.js";
import {
  BatchFinder,
  Header,
  isWithin,
  type OffsetBounds,
  REACH_BYTES,
  type Run,
  STRIDE_BYTES,
} from "./batch-finder.js";

export interface Resumption {
  /** Where the next batch starts, or the file's size. */
  readonly position: number;
  /** Set if the bytes before are one batch of this magic whose CRC holds: only its length or magic is wrong. */
  readonly wholeMagic?: number;
}

// A batch may end in zeros of its own, which cannot be told from padding after it.
const TRAILING_ZEROS_TRIED = 64;

export class Resync {
  private readonly finder: BatchFinder;
  /** For following a CRC further than the reader is about to go anyway. */
  private reachBudgetBytes: number;

  constructor(
    private readonly window: FileWindow,
    private readonly limits: Limits,
  ) {
    this.finder = new BatchFinder(window, limits);
    this.reachBudgetBytes = 32 * MiB + window.size / 4;
  }

  get dataEnd(): number {
    return this.finder.dataEnd;
  }

  areZerosFrom(position: number): boolean {
    return position >= this.dataEnd;
  }

  /** Whether the length of the batch here leads to another, or to the end of the data. */
  private hasBelievableLength(position: number, bounds: OffsetBounds): boolean {
    const header = new Header(this.window, position);
    const endsInZeros = header.size > 0 && header.end <= this.window.size && this.areZerosFrom(header.end);
    return endsInZeros || this.finder.isFramed(header, bounds);
  }

  resume(position: number, bounds: OffsetBounds): Resumption {
    const header = new Header(this.window, position);
    const run = this.finder.isFramed(header, bounds)
      ? this.findSwallowedRun(header, bounds)
      : this.findRealRun(header, bounds);
    const next = run?.start ?? (this.hasBelievableLength(position, bounds) ? header.end : this.window.size);
    return this.proveMessage(header) ?? this.proveRecordBatch(header, next, bounds) ?? { position: next };
  }

  /** A raised length can end where a later batch starts. Those that it covers have offsets between the two. */
  private findSwallowedRun(header: Header, bounds: OffsetBounds): Run | undefined {
    if (header.magic !== 2 || !header.isRecordBatch) return undefined;
    const { window, finder } = this;
    const following = new Header(window, header.end);
    const before = following.size > 0 ? following.offset : bounds.before;
    const between = { after: header.offset + header.offsetCount - 1, before };
    for (let from = header.position + V2.headerBytes; ; ) {
      const run = finder.findRun(from, header.end, between, false);
      if (!run) return undefined;
      const recordEnd = this.endOfEnclosure(from, run);
      if (recordEnd === undefined && run.end >= header.end) return run;
      from = recordEnd ?? run.end;
    }
  }

  private findRealRun(header: Header, bounds: OffsetBounds): Run | undefined {
    const liesInTornBatch = this.tornBatchTest(header, bounds);
    let run = this.findUnenclosedRun(header.position + 1, bounds, liesInTornBatch);
    while (run && !run.isUnbroken) {
      const next = this.findUnenclosedRun(run.end, bounds, liesInTornBatch);
      if (!this.isFollowedByItsRecord(run, next, bounds)) break;
      run = next;
    }
    return run;
  }

  private findUnenclosedRun(from: number, bounds: OffsetBounds, isRuledOut: (run: Run) => boolean): Run | undefined {
    const { finder } = this;
    for (let position = from; ; ) {
      const run = finder.findRun(position, finder.dataEnd, bounds, true);
      if (!run) return undefined;
      const recordEnd = this.endOfEnclosure(position, run) ?? (isRuledOut(run) ? run.end : undefined);
      if (recordEnd === undefined) return run;
      position = recordEnd;
    }
  }

  /** Where the record or value ends that the bytes from `from` on show the start of `run` to lie in. */
  private endOfEnclosure(from: number, { start, firstEnd, end, isUnbroken }: Run): number | undefined {
    const { window } = this;
    // A header's value can be the last thing in a batch, and then the run goes on into real batches.
    const fits = (recordEnd: number) => {
      let boundary = firstEnd;
      while (boundary < recordEnd && recordEnd < end) boundary = new Header(window, boundary).end;
      return recordEnd >= end || recordEnd === boundary;
    };
    const recordEnd = findEnclosingRecord(window, Math.max(from, start - REACH_BYTES), start, fits);
    return (
      recordEnd ?? (isUnbroken ? [firstEnd] : [end, firstEnd]).find((one) => isAnnounced(window, start, one - start))
    );
  }

  /** If the data ends inside this batch, all that follows is its own, unless a broker has appended after the torn part. */
  private tornBatchTest(header: Header, bounds: OffsetBounds): (run: Run) => boolean {
    const { window, limits } = this;
    const { dataEnd } = this.finder;
    const { size, offset } = header;
    if (size === 0 || size > limits.maxBatchBytes || header.end <= dataEnd || !isWithin(offset, bounds))
      return () => false;
    const isValue = (run: Run) => isAnnounced(window, run.start, run.end - run.start);
    const wasAppended = (run: Run) => run.isUnbroken && run.firstOffset === offset && !isValue(run);
    if (header.magic !== 2) return this.messageSize(header) === size ? (run) => !wasAppended(run) : () => false;
    if (!header.isRecordBatch) return () => false;
    // Compressed records cannot show whether it is the length that is wrong.
    if (header.isCompressed)
      return (run) => isValue(run) || (!run.isUnbroken && run.firstOffset !== offset + header.offsetCount);
    const recordsEnd = followRecordLengths(window, header.position + V2.headerBytes, header.recordCount, dataEnd);
    return (run) => recordsEnd >= dataEnd && recordsEnd <= header.end && !wasAppended(run);
  }

  /** A real run that breaks off is followed by a damaged batch, which needs bytes and offsets of its own. */
  private isFollowedByItsRecord(run: Run, next: Run | undefined, bounds: OffsetBounds): boolean {
    const { window } = this;
    const { dataEnd } = this.finder;
    // One zero is a record's count of headers. More are padding.
    if (run.end >= dataEnd) return window.size - run.end === 1;
    const recordsEnd = endOfRemainingRecords(window, run.end, next?.start ?? dataEnd);
    if (!next) return recordsEnd <= window.size;
    if (recordsEnd === next.start) return true;

    const isOutweighed = next.isUnbroken || next.end - next.start >= run.end - run.start;
    if (next.firstOffset < run.endOffset) return isOutweighed;
    const isHeader = isWithin(new Header(window, run.end).offset, { ...bounds, after: run.endOffset - 1 });
    const leavesNoRoom =
      (next.firstOffset === run.endOffset && isOutweighed) || next.start - run.end < MIN_BATCH_BYTES[0];
    const endsLikeRecord = window.peek(next.start - 1, 1)[0] === 0 && window.peek(run.end, 1)[0] !== 0;
    return leavesNoRoom && !isHeader && (run.batchCount === 1 || endsLikeRecord);
  }

  /** The size that an old message's key and value give it, or NaN. */
  private messageSize({ position, magic }: Header): number {
    if (magic !== 0 && magic !== 1) return Number.NaN;
    let size = legacyKeyLengthAt(magic);
    for (let field = 0; field < 2; field++) {
      const bytes = this.window.peek(position + size, 4);
      if (bytes.length < 4) return Number.NaN;
      size += 4 + Math.max(dataViewOf(bytes).getInt32(0), 0);
    }
    return size;
  }

  private proveMessage(header: Header): Resumption | undefined {
    const { window } = this;
    const size = this.messageSize(header);
    const isAffordable = size <= Math.min(this.limits.maxBatchBytes, Math.max(this.reachBudgetBytes, STRIDE_BYTES));
    const start = isAffordable ? window.cover(header.position, size) : -1;
    if (start < 0) return undefined;
    if (crc32(window.bytes, start + MAGIC_AT, start + size) === header.view.getUint32(LEGACY.crcAt))
      return { position: header.position + size, wholeMagic: header.magic };
    this.reachBudgetBytes -= size;
    return undefined;
  }

  /** Runs the CRC on from one possible end to the next, a little past `next` in case that lies inside this batch. */
  private proveRecordBatch(header: Header, next: number, bounds: OffsetBounds): Resumption | undefined {
    if (!header.isRecordBatch) return undefined;
    const { window } = this;
    const reach = this.reachBudgetBytes > 0 ? REACH_BYTES : 0;
    const limit = Math.min(next + reach, header.position + this.limits.maxBatchBytes, window.size);
    let crc = 0;
    let position = header.position + V2.attributesAt;
    for (const end of this.possibleEnds(header, limit, bounds)) {
      for (let length = 0; position < end; position += length) {
        length = Math.min(STRIDE_BYTES, end - position);
        const start = window.cover(position, length);
        if (start < 0) return undefined;
        crc = crc32c(window.bytes, window.view, start, start + length, crc);
      }
      if (crc === header.view.getUint32(V2.crcAt)) return { position: end, wholeMagic: 2 };
    }
    this.reachBudgetBytes -= Math.max(limit - next, 0);
    return undefined;
  }

  private *possibleEnds(header: Header, limit: number, bounds: OffsetBounds): Generator<number> {
    const { finder, window } = this;
    const { dataEnd } = finder;
    for (let from = header.position + V2.headerBytes; from <= limit; ) {
      const nearZeros = from <= dataEnd + TRAILING_ZEROS_TRIED ? Math.max(from, dataEnd) : window.size;
      const end = finder.findFraming(from, Math.min(nearZeros, header.end >= from ? header.end : limit, limit), bounds);
      yield end;
      from = end + 1;
    }
  }
}

// The rest reads the framing of uncompressed records at any place in a file, to tell whether a batch lies inside one.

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

/** The end of a record that begins between `from` and `start` and ends after `start`, at a place that `fits`. */
function findEnclosingRecord(
  window: FileWindow,
  from: number,
  start: number,
  fits: (end: number) => boolean,
): number | undefined {
  const origin = window.cover(from, start - from) - from;
  const { bytes } = window;
  for (let position = from; position < start && origin + from >= 0; position++) {
    // Most positions fail on the length, or on the attributes after it, which are always zero.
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
function isAnnounced(window: FileWindow, start: number, length: number): boolean {
  const position = start - Math.ceil((2 * length).toString(2).length / 7);
  const fields = new Fields(window, Math.max(position, 0));
  return fields.varint() === length && fields.position === start;
}

/** Takes `position` for the end of a value, and reads the rest of its record and further ones up to `limit`. */
function endOfRemainingRecords(window: FileWindow, position: number, limit: number): number {
  let end = new Fields(window, position).skipHeaders();
  while (end < limit) end = recordEnd(window, end);
  return end;
}

/** Follows the lengths of `count` records, and gives where they end or first reach `limit`. */
function followRecordLengths(window: FileWindow, position: number, count: number, limit: number): number {
  const fields = new Fields(window, position);
  for (let i = 0; i < count && fields.position < limit; i++) {
    const { position: start } = fields;
    fields.skipBytes(0);
    // The file may end inside the length itself.
    if (Number.isNaN(fields.position) && limit - start < MAX_VARINT_BYTES) return limit;
  }
  return fields.position;
}
