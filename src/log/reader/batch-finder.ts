/** Finds runs of batches at unknown places in a log. Whether one is real is for resync.ts to judge. */

import { dataViewOf, KiB, MiB } from "../../base/bytes.js";
import { lazy } from "../../base/lazy.js";
import type { Limits } from "../../base/limits.js";
import { ATTRIBUTE, MAGIC_AT, V2 } from "../../codec/batch/layout.js";
import { BatchView, declaredBatchSize, FRAMING_BYTES, offsetAt } from "../../codec/batch/view.js";
import type { FileWindow } from "../../io/file-window.js";

export const STRIDE_BYTES = 64 * KiB;
const zeroStride = lazy(() => Buffer.alloc(STRIDE_BYTES));
/** How far evidence is sought from a place. It is four times the largest batch that a broker takes by default. */
export const REACH_BYTES = 4 * MiB;

const KNOWN_ATTRIBUTES = Object.values(ATTRIBUTE).reduce((all: number, bits) => all | bits, 0);

/** The offsets that the next batch may hold: above `after` and below `before`. */
export interface OffsetBounds {
  readonly after: number;
  readonly before: number;
}

/** Batches back to back. */
export interface Run {
  readonly start: number;
  readonly end: number;
  /** That of its first batch. */
  readonly firstEnd: number;
  readonly batchCount: number;
  readonly firstOffset: number;
  /** The lowest offset that can follow it. */
  readonly endOffset: number;
  /** It ends with the file, or goes on further than it was followed. */
  readonly isUnbroken: boolean;
}

/** The start of a batch, as far as the file has it. Any field may be damaged. */
export class Header {
  readonly view: DataView;
  /** By its length, or 0 if length and magic are not those of a batch. */
  readonly size: number = 0;
  readonly offset: number = -1;
  readonly magic: number | undefined;

  constructor(
    window: FileWindow,
    readonly position: number,
  ) {
    const bytes = new Uint8Array(window.peek(position, V2.headerBytes));
    this.view = dataViewOf(bytes);
    if (bytes.length < FRAMING_BYTES) return;
    this.size = declaredBatchSize(this.view, 0);
    this.offset = offsetAt(this.view, 0);
    this.magic = bytes[MAGIC_AT];
  }

  get end(): number {
    return this.position + this.size;
  }

  /** Whether the fields under the CRC look like those of a record batch, whatever the magic says. */
  get isRecordBatch(): boolean {
    const { view } = this;
    if (view.byteLength < V2.headerBytes || view.getUint32(V2.crcAt) === 0) return false;
    const hasKnownAttributes = (view.getUint16(V2.attributesAt) & ~KNOWN_ATTRIBUTES) === 0;
    return hasKnownAttributes && this.offsetCount > 0 && this.recordCount >= 0 && this.recordCount <= this.offsetCount;
  }

  get offsetCount(): number {
    return this.view.getInt32(V2.lastOffsetDeltaAt) + 1;
  }

  get recordCount(): number {
    return this.view.getInt32(V2.countAt);
  }

  get isCompressed(): boolean {
    return (this.view.getUint16(V2.attributesAt) & ATTRIBUTE.codec) !== 0;
  }
}

export const isWithin = (offset: number, { after, before }: OffsetBounds): boolean => offset > after && offset < before;

export class BatchFinder {
  private readonly batch = new BatchView();
  private knownDataEnd: number | undefined;
  /** Crafted bytes could look like a large batch at every position, so checksums that fail are rationed. */
  private crcBudgetBytes: number;

  constructor(
    private readonly window: FileWindow,
    private readonly limits: Limits,
  ) {
    this.crcBudgetBytes = 16 * Math.min(window.size, limits.maxBatchBytes);
  }

  /** The position after the last byte that is not zero. */
  get dataEnd(): number {
    for (let end = this.window.size; this.knownDataEnd === undefined; end -= STRIDE_BYTES) {
      const from = Math.max(end - STRIDE_BYTES, 0);
      const bytes = this.window.peek(from, end - from);

      let length = Buffer.compare(bytes, zeroStride().subarray(0, bytes.length)) === 0 ? 0 : bytes.length;
      while (length > 0 && bytes[length - 1] === 0) length--;
      if (length > 0 || from === 0) this.knownDataEnd = from + length;
    }
    return Math.min(this.knownDataEnd, this.window.size);
  }

  /** Whether the length leads exactly to another batch or to the file's end, which a damaged one hardly ever does. */
  isFramed({ size, end }: Header, bounds: OffsetBounds): boolean {
    if (size === 0 || end >= this.window.size) return size > 0 && end === this.window.size;
    const next = new Header(this.window, end);
    return next.size > 0 && isWithin(next.offset, bounds);
  }

  /** The first position from `from` on and before `limit` with a believable offset, length and magic; or else `limit`. */
  findFraming(from: number, limit: number, bounds: OffsetBounds): number {
    const { window } = this;
    for (let position = from; position < Math.min(limit, window.size - FRAMING_BYTES + 1); ) {
      const count = Math.min(4 * KiB, limit - position, window.size - FRAMING_BYTES + 1 - position);
      const start = window.cover(position, count + FRAMING_BYTES - 1);
      if (start < 0) continue;
      const { bytes, view } = window;
      for (let at = start; at < start + count; at++) {
        if (bytes[at + MAGIC_AT] <= 2 && declaredBatchSize(view, at) > 0 && isWithin(offsetAt(view, at), bounds))
          return position + at - start;
      }
      position += count;
    }
    return limit;
  }

  /** The first run that starts before `limit`. With `mayStartDamaged`, a whole header will do for its first batch. */
  findRun(from: number, limit: number, bounds: OffsetBounds, mayStartDamaged: boolean): Run | undefined {
    for (let position = from; ; position++) {
      const found = this.findFraming(position, limit, bounds);
      this.crcBudgetBytes += 16 * (found + 1 - position);
      if (found >= limit) return undefined;
      position = found;
      const header = new Header(this.window, position);
      const isWhole = mayStartDamaged && header.magic === 2 && header.isRecordBatch && this.isFramed(header, bounds);
      if (isWhole || this.isIntact(header)) return this.follow(header, mayStartDamaged ? 0 : limit);
    }
  }

  private follow(first: Header, atLeastTo: number): Run {
    const { window } = this;
    const horizon = Math.min(Math.max(first.end + REACH_BYTES, atLeastTo), window.size);
    const run = {
      start: first.position,
      end: first.position,
      firstEnd: first.end,
      batchCount: 0,
      firstOffset: first.offset,
    };
    let endOffset = first.offset;
    for (let header = first; ; ) {
      if (header.size < 4 * KiB) window.cover(header.end, V2.headerBytes);
      const next = new Header(window, header.end);
      const goesOn = next.size > 0 && next.end <= window.size;
      // No following batch confirms the last one's length.
      const isInDoubt = !goesOn && header !== first && header.end < window.size;
      if (isInDoubt && (2 * header.size > this.crcBudgetBytes || !this.isIntact(header))) break;
      run.end = header.end;
      run.batchCount++;
      endOffset += header.magic === 2 && header.isRecordBatch ? Math.max(header.recordCount, 1) : 1;
      if (!goesOn || run.end >= horizon) break;
      header = next;
    }
    return { ...run, endOffset, isUnbroken: run.end >= horizon };
  }

  private isIntact({ position, size }: Header): boolean {
    const { window } = this;
    const start = size > Math.min(this.limits.maxBatchBytes, this.crcBudgetBytes) ? -1 : window.cover(position, size);
    if (start < 0) return false;
    if (this.batch.point(window.bytes, window.view, start, position).hasValidCrc()) return true;
    this.crcBudgetBytes -= size;
    return false;
  }
}
