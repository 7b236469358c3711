/**
 * Divides a comparison by offsets, so that all threads can work on it. A slice counts only if it is undamaged and its walk
 * began no later than the one before stopped. From the first that does not, one walk does the rest, and reports the damage.
 * Slices are the same for any number of threads, and so is the result.
 */

import { MiB } from "../../base/bytes.js";
import { KsegError } from "../../base/errors.js";
import type { Context } from "../../io/context.js";
import { hasErrorCode } from "../../io/disk.js";
import { findSegment, type Segment, totalBytes } from "../../log/segment.js";
import { recruit, resultsInOrder } from "../../parallel/pool.js";
import type { Task } from "../../parallel/task.js";
import { type SliceTally, type Tally, tallySlice } from "./tally.js";
import { type BytePlace, type Coverage, type Pair, type Slice, type WalkScope, walkPair } from "./walk.js";

const SLICE_BYTES = 4 * MiB;

export interface SizedSlice extends Slice {
  /** About how much of the two logs it reads. */
  readonly bytes: number;
}

export interface Division {
  readonly slices: readonly SizedSlice[];
  /** What follows them, if that has to be read in one walk. */
  readonly rest: Slice | undefined;
}

/** Makes the first pass, and returns the slices that it took. */
export async function tallyAll(scope: WalkScope, tally: Tally, logEnds: Pair<number>): Promise<Division> {
  const slices: SizedSlice[] = [];
  // Held back until the next slice shows that a walk from its end misses nothing.
  let last: { slice: SizedSlice; tally: SliceTally["tally"]; coverage: Pair<Coverage> } | undefined;
  const accept = () => {
    if (!last) return;
    tally.add(last.tally);
    slices.push(last.slice);
  };
  const all = cut(scope, logEnds);
  for (const [pending, slice] of onAllThreads(scope.context, tallySlice, all, { endOffset: tally.endOffset })) {
    const result = await pending;
    if (!result?.coverage?.every(({ entry }, side) => isReached(entry, last?.coverage[side].stop))) break;
    accept();
    last = { slice, tally: result.tally, coverage: result.coverage };
    if (slice !== all.at(-1)) continue;
    accept();
    return { slices, rest: undefined };
  }
  const rest = sliceOf(scope, last?.slice.fromOffset ?? scope.fromOffset, scope.toOffset);
  await walkPair({ ...scope, ...rest }, tally, () => false);
  return { slices, rest };
}

/** In order. There is no result for a slice that fails: whoever walks it again meets the cause. */
export function* onAllThreads<Extra extends object, Result extends object>(
  context: Context,
  task: Task<Slice & Extra, Result>,
  slices: readonly SizedSlice[],
  extra: Extra,
): Generator<[Promise<Result | undefined>, SizedSlice]> {
  const threads = recruit(
    context,
    task,
    slices.reduce((sum, { bytes }) => sum + bytes, 0),
  );
  const assignments = slices.map((slice) => ({ slice, bytes: slice.bytes, input: { ...slice, ...extra } }));
  const forgive = (error: unknown) => {
    if (!(error instanceof KsegError) || hasErrorCode(error, "interrupted")) throw error;
    return undefined;
  };
  for (const [pending, { slice }] of resultsInOrder(context, task, threads, assignments))
    yield [pending.catch(forgive), slice];
}

/**
 * By the larger log, as if each of its segments had its offsets evenly spread. No cut lies past the shorter log's end, since
 * each slice there would read its preallocated zeros again.
 */
function cut(scope: WalkScope, logEnds: Pair<number>): SizedSlice[] {
  const [a, b] = scope.segments.map(totalBytes);
  const larger = a >= b ? 0 : 1;
  const sliceBytes = scope.context.strideBytes ?? SLICE_BYTES;
  const slices: SizedSlice[] = [];
  let { fromOffset } = scope;
  let bytes = 0;
  for (const { baseOffset, nextBaseOffset = logEnds[larger], info } of scope.segments[larger]) {
    const parts = Math.ceil(info.size / sliceBytes);
    for (let part = 1; part <= parts; part++) {
      const toOffset = baseOffset + Math.floor(((nextBaseOffset - baseOffset) * part) / parts);
      if (toOffset > scope.fromOffset) bytes += info.size / parts;
      if (bytes < sliceBytes / 2 || toOffset <= fromOffset || toOffset >= Math.min(...logEnds)) continue;
      slices.push({ ...sliceOf(scope, fromOffset, toOffset), bytes: (bytes * (a + b)) / Math.max(a, b) });
      [fromOffset, bytes] = [toOffset, 0];
    }
  }
  return [...slices, { ...sliceOf(scope, fromOffset, scope.toOffset), bytes }];
}

function sliceOf({ segments: [a, b] }: Slice, fromOffset: number, toOffset: number): Slice {
  const within = (segments: readonly Segment[]) =>
    segments.slice(Math.max(findSegment(segments, fromOffset), 0), Math.max(findSegment(segments, toOffset), 0) + 1);
  return { segments: [within(a), within(b)], fromOffset, toOffset };
}

const isReached = (entry: BytePlace | undefined, stop: BytePlace | undefined): boolean =>
  !entry || !stop || (entry.baseOffset - stop.baseOffset || entry.position - stop.position) <= 0;
