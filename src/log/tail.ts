/** Where a segment's data ends, found with a short scan from the last entries of its offset index. */

import { MAX_INT32 } from "../base/bytes.js";
import type { KsegError } from "../base/errors.js";
import { DAMAGE_REMEDY, MalformedError } from "../base/errors.js";
import type { Context } from "../io/context.js";
import { readFully, using } from "../io/files.js";
import type { Damage } from "./damage.js";
import { isMisplaced, VISIT } from "./damage.js";
import { keptBytes } from "./kept-ranges.js";
import { seekOffset } from "./reader/seek.js";
import { openLog, SegmentReader } from "./reader/segment-reader.js";
import type { Segment } from "./segment.js";
import { batchesIn } from "./walk.js";

/** Where a log or a segment ends. */
export interface LogEnd {
  /** The offset after the last intact batch, or after the one before it if the last has too low an offset. */
  readonly offset: number;
  /** The offset after the last intact batch, even if that is wrong. Backups record this one, and the executor checks it. */
  readonly storedOffset: number;
  /** Why `offset` may not be the true end. A reader prints it, and a writer refuses. */
  readonly doubt?: KsegError;
  /** Whether the doubt is about the offsets of intact batches, rather than bytes that cannot be read. */
  readonly isMisplaced?: boolean;
}

/** How far a log is known to have come, and whether it is known to have ended there. */
export interface Reached {
  readonly offset: number;
  readonly isEnd: boolean;
  /** Below this it was flushed. A power cut may take what was only replicated. */
  readonly flushedOffset?: number;
}

/** `reached` is asked only if something looks wrong. */
export async function findEnd(context: Context, segment: Segment, reached: () => Reached): Promise<LogEnd> {
  // A clash may be the fault of either neighbour, so it is forgotten only after two sound batches.
  let misplaced: { damage: Damage; soundAfter: number; endBefore?: number } | undefined;
  let unreadable: Damage[] = [];
  let jump: { position: number; offset: number; unraisedEnd: number } | undefined;
  let previousEnd: number | undefined;

  const onDamage = (damage: Damage) => {
    if (!isMisplaced(damage)) return void (unreadable.length < 2 && unreadable.push(damage));
    misplaced = { damage, soundAfter: -1, endBefore: previousEnd };
    return VISIT;
  };
  // The end is taken from the segment's own batches, so it lies beyond the next segment's base offset if the two overlap.
  const unbounded = { ...segment, nextBaseOffset: undefined };
  const fromPosition = tailPosition(context, unbounded);
  if (fromPosition === 0) previousEnd = segment.baseOffset;
  const walk = await batchesIn(context, unbounded, onDamage, { fromPosition }).each((batch) => {
    const { baseOffset: offset, lastOffset, position } = batch;
    if (misplaced && ++misplaced.soundAfter === 2) misplaced = undefined;
    const gap = unreadable.length === 0 && batch.recordCount !== undefined ? offset - (previousEnd ?? offset) : 0;
    jump = gap > 0 ? { position, offset, unraisedEnd: lastOffset + 1 - gap } : undefined;
    if (unreadable.length > 0) unreadable = [];
    previousEnd = lastOffset + 1;
  });

  const storedOffset = walk.endOffset;
  const offset = (misplaced?.soundAfter === 0 ? misplaced.endBefore : undefined) ?? storedOffset;
  const inDoubt = ({ position, problem }: Pick<Damage, "position" | "problem">, isMisplaced: boolean): LogEnd => {
    const place = { file: segment.path, position, remedy: DAMAGE_REMEDY };
    return {
      offset,
      storedOffset,
      doubt: new MalformedError(`the log's end is in doubt: ${problem}`, place),
      isMisplaced,
    };
  };
  if (misplaced) return inDoubt(misplaced.damage, true);
  // A repair has judged the offsets of what it keeps, and splits a log that overflows.
  if (
    jump &&
    !segment.kept &&
    (offset - 1 - segment.baseOffset > MAX_INT32 || (reached().isEnd && jump.unraisedEnd === reached().offset))
  )
    return inDoubt({ ...jump, problem: `the last batch jumps to offset ${jump.offset}` }, true);

  const [first, second] = unreadable;
  if (!first) return { offset, storedOffset };
  // In a preallocated file, a write that a kill cut short is a bad batch with zeros after it.
  const isUnfinished = first.kind === "zeros" || first.kind === "torn" || second?.kind === "zeros";
  return isUnfinished && offset >= (reached().flushedOffset ?? reached().offset)
    ? { offset, storedOffset }
    : inDoubt(first, false);
}

/** The last batch is judged by the one before it, which the last index entry may have passed. */
function tailPosition(context: Context, segment: Segment): number {
  const last = seekOffset(context, segment, Number.MAX_SAFE_INTEGER).offsetIndex?.entry;
  return last ? seekOffset(context, segment, last.offset - 1).position : 0;
}

/** No header of a batch is all zeros for this long, so a file that ends otherwise has no padding to speak of. */
const PROBE_BYTES = 8;

/** The size of a `.log` without the zeros that `log.preallocate` leaves. It costs one small read where there are none. */
export function dataBytesOf(context: Context, segment: Segment): number {
  const { size } = segment.info;
  if (segment.kept) return keptBytes(segment.kept);
  if (size < PROBE_BYTES) return size;
  const probe = new Uint8Array(PROBE_BYTES);
  using(openLog(context.disk, segment.path), (file) => readFully(file, probe, 0, PROBE_BYTES, size - PROBE_BYTES));
  if (probe.some((byte) => byte !== 0)) return size;

  return using(new SegmentReader(context, segment, { from: tailPosition(context, segment) }), (reader) => {
    // A batch may end in zeros of its own.
    let end = reader.nonZeroEnd;
    while (reader.next()) if (!reader.damage) end = Math.max(end, reader.position);
    return Math.min(end, size);
  });
}
