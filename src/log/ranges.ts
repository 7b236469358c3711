/**
 * Scans logs on all threads, with the same result as one walk from start to end.
 *
 * A log is cut into ranges by size, and each thread guesses where the first batch of its range starts. A range's result is
 * used only if that is where the range before it ended. If not, or if anything went wrong, the main thread scans it again
 * from the true position. So a wrong guess costs time and nothing else, and errors come up in the order of the log.
 */

import { ByteBuilder, KiB, MiB } from "../base/bytes.js";
import { KsegError, refusal } from "../base/errors.js";
import type { Context } from "../io/context.js";
import { hasErrorCode } from "../io/disk.js";
import { recruit, resultsInOrder } from "../parallel/pool.js";
import type { Payload, Task } from "../parallel/task.js";
import type { DamageHandler } from "./damage.js";
import { guessBatchStart } from "./reader/seek.js";
import type { LogFile } from "./segment.js";
import { type BatchVisitor, batchesIn } from "./walk.js";

const FLUSH_BYTES = 256 * KiB;
const MAX_BUFFERED_BYTES = 8 * MiB;
// Strides shrink until a range makes about this much, which bounds what the pending ones hold.
const USUAL_OUTPUT_BYTES = MiB;
const FIRST_OUTPUT_PER_BYTE = 4;
// To send a worker a shorter stretch costs more than to scan it.
const MIN_SENT_BYTES = 48 * KiB;
const MIN_STRIDE_BYTES = 16 * KiB;

/** Kept from one scan to the next, which saves growing them again for each segment. */
const spareBuffers: ArrayBuffer[] = [];

function recycle(buffer: ArrayBuffer | undefined): void {
  if (buffer && buffer.byteLength <= MAX_BUFFERED_BYTES / 2) spareBuffers.push(buffer);
}

/** What a visitor makes of its batches. It must call `flushIfFull` wherever the bytes so far make sense on their own. */
export class RangeOutput extends ByteBuilder {
  constructor(
    private readonly limitBytes: number,
    private readonly drain: (bytes: Buffer) => void,
    memory?: ArrayBuffer,
  ) {
    super(memory);
  }

  get isFull(): boolean {
    return this.length >= this.limitBytes;
  }

  flushIfFull(): void {
    if (this.isFull) this.flush();
  }

  flush(): void {
    const pending = this.borrow();
    this.clear();
    if (pending.length > 0) this.drain(pending);
  }
}

/** Visits the batches of one range. No function is called as a method. */
export interface RangeVisitor<Summary> {
  readonly onDamage: "refuse" | "skip" | DamageHandler;
  /** For those who copy or show batches as they are stored. */
  readonly ignoresOrder?: boolean;
  readonly visit: BatchVisitor<LogFile>;
  /** Plain data. */
  finish(): Summary;
}

export interface RangeWork<Params, Summary> {
  /** The export `name` of `module` must be the result of `rangeTask`. */
  readonly module: string;
  readonly name: string;
  readonly bytesPerWorker: number;
  /** About 5 ms of work. */
  readonly strideBytes: number;
  /** In place of {@link USUAL_OUTPUT_BYTES}, for output that is quickly made. */
  readonly outputBytes?: number;
  open(
    context: Context,
    params: Params,
    output: RangeOutput,
    log: LogFile,
    common: object | undefined,
  ): RangeVisitor<Summary> | Promise<RangeVisitor<Summary>>;
}

/** The batches that start from `from`, which must be the start of one, up to `to`. */
export interface Stretch<Params> {
  readonly log: LogFile;
  readonly from: number;
  readonly to: number;
  /** Plain data. */
  readonly params: Params;
  /** Plain data too, for what is large: see {@link Payload}. */
  readonly common?: object;
  /** Set where `params` hold only for a visitor that starts at `from`. */
  readonly isIndivisible?: boolean;
}

export interface RangeConsumer<Summary> {
  /** Part of a range's output, valid during the call. */
  bytes?(bytes: Buffer, log: LogFile): void;
  /** After the last of a range's bytes. */
  summary?(summary: Summary, range: ScannedRange & { readonly log: LogFile }): void;
}

/** It covered the log from the byte `from` up to `end`. */
interface ScannedRange {
  readonly from: number;
  readonly end: number;
  readonly fileSize: number;
  /** Of its first batch, if their order was checked. */
  readonly firstOffset: number | undefined;
  /** The offset and the byte after its last batch; undefined if it has none. */
  readonly last: { readonly endOffset: number; readonly endPosition: number } | undefined;
}

interface RangeInput<Params> extends Stretch<Params> {
  readonly isGuess: boolean;
  readonly buffer?: ArrayBuffer;
}

export interface RangeResult<Summary> extends ScannedRange {
  readonly summary: Summary;
  readonly buffer: ArrayBuffer;
  readonly length: number;
}

export type RangeTask<Params, Summary> = RangeWork<Params, Summary> & Task<RangeInput<Params>, RangeResult<Summary>>;

export function rangeTask<Params, Summary>(work: RangeWork<Params, Summary>): RangeTask<Params, Summary> {
  // It has a file so that no visitor takes it for a fault of the log's, and it never gets past `scanRanges`.
  const overflow = () => {
    throw refusal({
      code: "range-overflow",
      file: work.module,
      problem: "a range makes more output than is held in memory",
    });
  };
  const run = async (context: Context, input: RangeInput<Params>) => {
    const from = input.isGuess ? guessBatchStart(context.disk, input.log, input.from, input.to) : input.from;
    const output = new RangeOutput(MAX_BUFFERED_BYTES, overflow, input.buffer);
    const scanned = await scanRange(context, work, { ...input, from }, output);
    return { ...scanned, buffer: output.bytes.buffer as ArrayBuffer, length: output.length };
  };
  return { ...work, isBrief: true, run };
}

/** One stretch for the whole of each segment. */
export const wholeSegments = <Segment extends LogFile & { info: { size: number } }, Params>(
  segments: readonly Segment[],
  paramsOf: (segment: Segment) => Params,
): Stretch<Params>[] =>
  segments.map((segment) => ({ log: segment, from: 0, to: segment.info.size, params: paramsOf(segment) }));

/** The consumer gets each stretch's own `log` back, and nothing for a stretch that is empty. */
export async function scanRanges<Params, Summary>(
  context: Context,
  task: RangeTask<Params, Summary>,
  stretches: readonly Stretch<Params>[],
  consumer: RangeConsumer<Summary>,
): Promise<void> {
  const bytes = stretches.reduce((sum, { from, to }) => sum + to - from, 0);
  const isWorthSending = context.strideBytes !== undefined || bytes >= MIN_SENT_BYTES * stretches.length;
  const threads = isWorthSending ? recruit(context, task, bytes) : 1;
  let position = 0;
  let dueOffset: number | undefined;

  const take = async ({ log }: Stretch<Params>, input: RangeInput<Params>, result?: RangeResult<Summary>) => {
    if (!input.isGuess) [position, dueOffset] = [input.from, undefined];
    if (position >= input.to) return;
    const from = position;
    let scanned: ScannedRange & { summary: Summary };
    // A range cannot tell whether its first batch follows on from the one before.
    if (result?.from === from && !(result.firstOffset !== undefined && result.firstOffset < (dueOffset ?? 0))) {
      scanned = result;
      if (result.length > 0) consumer.bytes?.(Buffer.from(result.buffer, 0, result.length), log);
    } else {
      const output = new RangeOutput(FLUSH_BYTES, (bytes) => consumer.bytes?.(bytes, log), spareBuffers.pop());
      scanned = await scanRange(context, task, { ...input, from }, output, dueOffset);
      output.flush();
      recycle(output.bytes.buffer as ArrayBuffer);
    }
    position = scanned.end;
    dueOffset = scanned.last?.endOffset ?? dueOffset;
    consumer.summary?.(scanned.summary, { ...scanned, log });
  };

  for await (const { stretch, input, result } of rangeResults(
    context,
    task,
    stretches,
    threads,
    Boolean(consumer.bytes),
  ))
    await take(stretch, input, result);
}

/**
 * Cuts stretches into ranges, and gives what the threads made of each, which is valid until the next is asked for. There is
 * no result if the task failed, or if there is one thread, which does better to scan from the true position.
 */
export async function* rangeResults<Params, Summary>(
  context: Context,
  task: RangeTask<Params, Summary>,
  stretches: readonly Stretch<Params>[],
  threads: number,
  hasOutput: boolean,
): AsyncGenerator<{ stretch: Stretch<Params>; input: RangeInput<Params>; result?: RangeResult<Summary> }, void> {
  const maxStrideBytes = context.strideBytes ?? task.strideBytes;
  const strideFor = (outputPerByte: number) =>
    Math.min(
      Math.max(Math.floor((task.outputBytes ?? USUAL_OUTPUT_BYTES) / outputPerByte), MIN_STRIDE_BYTES),
      maxStrideBytes,
    );
  let strideBytes = threads > 1 && hasOutput ? strideFor(FIRST_OUTPUT_PER_BYTE) : maxStrideBytes;

  function* cut() {
    for (const stretch of stretches) {
      const { params, common } = stretch;
      const { path, baseOffset, nextBaseOffset, kept } = stretch.log;
      for (let from = stretch.from, to = from; from < stretch.to; from = to) {
        to = stretch.isIndivisible || kept ? stretch.to : Math.min(from + strideBytes, stretch.to);
        const range = { log: { path, baseOffset, nextBaseOffset, kept }, params, common, from, to };
        const buffer = threads > 1 ? spareBuffers.pop() : undefined;
        yield { stretch, bytes: to - from, input: { ...range, isGuess: from > stretch.from, buffer } };
      }
    }
  }

  if (threads === 1) return yield* cut();
  for (const [pending, { stretch, input }] of resultsInOrder(context, task, threads, cut())) {
    const result = await pending.catch((error) => {
      if (!(error instanceof KsegError) || hasErrorCode(error, "interrupted")) throw error;
      if (hasErrorCode(error, "range-overflow")) strideBytes = strideFor(MAX_BUFFERED_BYTES / (input.to - input.from));
      return undefined;
    });
    if (result && result.end > result.from) strideBytes = strideFor(result.length / (result.end - result.from));
    yield { stretch, input, result };
    recycle(result?.buffer);
  }
}

async function scanRange<Params, Summary>(
  context: Context,
  { open }: RangeWork<Params, Summary>,
  { log, from, to, params, common }: Stretch<Params>,
  output: RangeOutput,
  dueOffset?: number,
): Promise<ScannedRange & { summary: Summary }> {
  const { visit, onDamage, ignoresOrder, finish } = await open(context, params, output, log, common);
  const walk = await batchesIn(context, log, onDamage, {
    fromPosition: from,
    toPosition: to,
    dueOffset,
    ignoresOrder,
  }).each(visit);
  const { position: end, firstOffset, endOffset, endPosition, fileSize } = walk;
  return {
    from,
    end,
    fileSize,
    firstOffset,
    last: endPosition > from ? { endOffset, endPosition } : undefined,
    summary: finish(),
  };
}
