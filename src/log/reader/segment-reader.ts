import { dataViewOf, KiB, MAX_INT32 } from "../../base/bytes.js";
import { locate } from "../../base/errors.js";
import { batchTooLarge } from "../../base/limits.js";
import { LENGTH_AT, MAGIC_AT } from "../../codec/batch/layout.js";
import { BatchView, declaredBatchSize, describeCrcMismatch, FRAMING_BYTES, offsetAt } from "../../codec/batch/view.js";
import { checkRun, startsRun } from "../../codec/crc.js";
import { type Context, PACE_BYTES } from "../../io/context.js";
import { type Disk, hasErrorCode, type ReadableFile } from "../../io/disk.js";
import { FileWindow } from "../../io/file-window.js";
import type { Damage } from "../damage.js";
import { joinRanges } from "../kept-ranges.js";
import type { LogFile } from "../segment.js";
import type { OffsetBounds } from "./batch-finder.js";
import { type Resumption, Resync } from "./resync.js";

const DOUBTFUL_BYTES = 16 * KiB;

export interface SegmentReaderOptions {
  /** Where a batch starts; by default 0. */
  readonly from?: number;
  /** It ends before the first batch that starts here or later. */
  readonly to?: number;
}

/** The last of some batches that another reader has found intact and in order. */
export interface Landing {
  /** The byte after it. */
  end: number;
  baseOffset: number;
  lastOffset: number;
  /** The last offset of the batch before it. */
  previousOffset: number;
}

/** The one reader of a `.log`. Each `next` gives an intact `batch` or else `damage`, and it always goes on to the end. */
export class SegmentReader {
  /** Valid until the next call. */
  readonly batch = new BatchView();
  damage: Damage | undefined;
  /** Where the next call starts. */
  position: number;
  private readonly window: FileWindow;
  private readonly to: number;
  private lastOffset: number;
  /** The lowest that `lastOffset` can truly be. */
  private passedOffset: number;
  private pacedPosition: number;
  /** The small batches up to this position were checked together. */
  private runEnd = 0;
  private isRunIntact = false;
  private startedResync: Resync | undefined;
  /** Read and checksummed on the word of lengths that proved wrong. Too many, and large batches are doubted first. */
  private wastedBytes = 0;
  private largeBytes: number;

  constructor(
    private readonly context: Context,
    private readonly log: LogFile,
    options: SegmentReaderOptions = {},
  ) {
    const open = (path = log.path) => openLog(context.disk, path);
    const file = log.kept ? joinRanges(open, log.kept) : open();
    try {
      this.window = new FileWindow(file, options.to);
    } catch (error) {
      file.close();
      throw error;
    }
    this.position = this.pacedPosition = options.from ?? 0;
    this.to = options.to ?? Number.POSITIVE_INFINITY;
    this.largeBytes = context.limits.maxBatchBytes;
    this.lastOffset = this.passedOffset = log.baseOffset - 1;
  }

  get fileSize(): number {
    return this.window.size;
  }

  /** Whether enough has been walked that the caller should await `pace`. */
  get isDueToPace(): boolean {
    return this.position - this.pacedPosition >= PACE_BYTES;
  }

  pace(): Promise<void> {
    const bytes = this.position - this.pacedPosition;
    this.pacedPosition = this.position;
    return this.context.pace(bytes);
  }

  next(): boolean {
    const { window, position, batch } = this;
    if (position >= window.size || position >= this.to) return false;
    const size = this.sizeAt(position);
    if (size > this.largeBytes && position + size <= window.size && this.meetLarge(size)) return true;
    const start = size === 0 ? -1 : window.cover(position, size);
    if (start < 0) return this.skipUnframed(size);

    batch.point(window.bytes, window.view, start, position);
    if (!this.hasValidCrc()) return this.skipBadCrc(size);
    if (!batch.hasUsableOffsets) {
      return this.report("bad-offsets", position + size, "the batch's offsets are negative, reversed or beyond 2^53");
    }
    this.pass(batch.baseOffset, batch.lastOffset);
    this.position += size;
    this.damage = undefined;
    return true;
  }

  /** Goes on as if it had read the batches up to there. */
  leap({ end, previousOffset, baseOffset, lastOffset }: Landing): void {
    this.lastOffset = previousOffset;
    this.pass(baseOffset, lastOffset);
    this.pacedPosition += end - this.position;
    this.position = end;
    this.window.readLittle();
  }

  /** The offset field of the batch that comes next, whose CRC is not checked; NaN if none does. `batch` stays valid. */
  peekOffset(): number {
    const { window, batch } = this;
    if (batch.end + FRAMING_BYTES <= window.end)
      return declaredBatchSize(window.view, batch.end) > 0 ? offsetAt(window.view, batch.end) : Number.NaN;
    const view = dataViewOf(window.peek(this.position, FRAMING_BYTES));
    return view.byteLength === FRAMING_BYTES && declaredBatchSize(view, 0) > 0 ? offsetAt(view, 0) : Number.NaN;
  }

  /** The position after the file's last byte that is not zero. */
  get nonZeroEnd(): number {
    return this.resync.dataEnd;
  }

  close(): void {
    this.window.close();
  }

  private pass(baseOffset: number, lastOffset: number): void {
    // A base offset is outside the CRC, and one that was raised must not rule out all that follows it.
    this.passedOffset = Math.min(lastOffset, this.lastOffset + lastOffset - baseOffset + 1);
    this.lastOffset = lastOffset;
  }

  private hasValidCrc(): boolean {
    const { window, batch, position } = this;
    if (position >= this.runEnd) {
      if (!startsRun(batch.size)) return batch.hasValidCrc();
      const run = checkRun(window.bytes, window.view, batch.start, window.end);
      this.runEnd = position + run.size;
      this.isRunIntact = run.isIntact;
    }
    batch.isKnownIntact = this.isRunIntact;
    return batch.hasValidCrc();
  }

  private sizeAt(position: number): number {
    const start = this.window.cover(position, FRAMING_BYTES);
    return start < 0 ? 0 : declaredBatchSize(this.window.view, start);
  }

  private get bounds(): OffsetBounds {
    const { baseOffset, nextBaseOffset } = this.log;
    const before = nextBaseOffset ?? Math.max(baseOffset, this.lastOffset) + MAX_INT32 + 1;
    return { after: this.passedOffset < before ? this.passedOffset : baseOffset - 1, before };
  }

  private get resync(): Resync {
    this.startedResync ??= new Resync(this.window, this.context.limits);
    return this.startedResync;
  }

  /** Tells whether it has reported damage. If not, the batch is to be read like any other. */
  private meetLarge(size: number): boolean {
    const { position, resync, bounds } = this;
    const { maxBatchBytes } = this.context.limits;
    const resumption = resync.resume(position, bounds);
    if (size <= maxBatchBytes) return resumption.position < position + size && this.reportUnframed(size, resumption);
    if (resumption.position !== position + size) return this.reportUnframed(size, resumption);
    throw locate(batchTooLarge(size, maxBatchBytes), this.log.path, position);
  }

  /** The length is outside the CRC, so a mismatch may mean that it is the length that is wrong. */
  private skipBadCrc(size: number): boolean {
    const { window, position } = this;
    const problem = describeCrcMismatch(this.batch);
    const { position: next, wholeMagic } = this.resync.resume(position, this.bounds);
    this.wastedBytes += Math.max(position + size - next, 0);
    if (this.wastedBytes > 4 * window.size) this.largeBytes = Math.min(this.largeBytes, DOUBTFUL_BYTES);
    const start = next === position + size ? window.cover(position, size) : -1;
    if (start < 0)
      return this.report("bad-framing", next, `${problem}, and its length does not lead to the next batch`, wholeMagic);
    this.batch.point(window.bytes, window.view, start, position);
    return this.report("bad-crc", next, problem, wholeMagic);
  }

  private skipUnframed(size: number): boolean {
    const { window, position } = this;
    if (position >= window.size) return false;
    if (this.resync.areZerosFrom(position))
      return this.report("zeros", window.size, `the last ${window.size - position} bytes are zeros`);
    return this.reportUnframed(size, this.resync.resume(position, this.bounds));
  }

  private reportUnframed(size: number, { position: next, wholeMagic }: Resumption): true {
    const { window, position } = this;
    const start = window.cover(position, FRAMING_BYTES);
    const remaining = window.size - position;
    if (start < 0) return this.report("torn", window.size, `${remaining} bytes remain, too few for a batch`);
    if (size > remaining && next >= window.size && wholeMagic === undefined)
      return this.report("torn", window.size, `the batch needs ${size} bytes, but ${remaining} remain`);
    const framing = `length ${window.view.getInt32(start + LENGTH_AT)} and magic ${window.bytes[start + MAGIC_AT]}`;
    // A write into a preallocated file can stop before its length, and the zeros after it are spare room as ever.
    const isBegun = wholeMagic === undefined && this.resync.areZerosFrom(position + FRAMING_BYTES);
    return this.report(
      "bad-framing",
      isBegun ? position + FRAMING_BYTES : next,
      `${framing} are not valid for a batch here`,
      wholeMagic,
    );
  }

  private report(kind: Damage["kind"], end: number, problem: string, wholeMagic?: number): true {
    this.damage = { kind, position: this.position, size: end - this.position, problem, wholeMagic };
    this.position = end;
    return true;
  }
}

/** A running broker renames a segment a minute before it unlinks it. */
export function openLog(disk: Disk, path: string): ReadableFile {
  try {
    return disk.open(path);
  } catch (error) {
    if (hasErrorCode(error, "not-found") && disk.stat(`${path}.deleted`)) return disk.open(`${path}.deleted`);
    throw error;
  }
}
