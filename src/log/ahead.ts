/**
 * Lets all threads work for a walk whose decisions depend on what came before: damage, transactions, a limit.
 *
 * The threads go ahead of the walk and do the work for runs of intact batches, taking every transaction for committed. The
 * walk reads and judges the first batch of each run itself. Then it either takes the run's output and leaps to its end, or
 * goes on batch by batch as it would alone. So the result is the same for any number of threads.
 */

import { KiB, MiB } from "../base/bytes.js";
import { KsegError } from "../base/errors.js";
import type { Int64 } from "../base/int64.js";
import type { BatchView } from "../codec/batch/view.js";
import type { Context } from "../io/context.js";
import { recruit } from "../parallel/pool.js";
import { STOP } from "./damage.js";
import { isTransactionData } from "./outcomes.js";
import { type RangeOutput, type RangeTask, type RangeVisitor, rangeResults, rangeTask } from "./ranges.js";
import type { Landing } from "./reader/segment-reader.js";
import type { Segment } from "./segment.js";
import type { BatchWalk } from "./walk.js";

// The rest of a segment that is shorter is done before another thread could answer.
const MIN_SHARED_BYTES = 256 * KiB;

/** Batches in a row. If any is transactional data, the first is too, and they are of one transaction. */
export interface Run extends Landing {
  readonly from: number;
  readonly outputStart: number;
  outputEnd: number;
  /** The sum of what the visitor returned. */
  count: number;
}

export interface AheadVisitor {
  /** Returns a count, or undefined to leave the batch to the walk. So does throwing a KsegError. */
  visit(batch: BatchView): number | undefined;
  /** A run holds only batches for which this is the same. */
  classify?(batch: BatchView, count: number): boolean;
}

export interface AheadWork<Common, Params> {
  /** The export `name` of `module` must be the result of `aheadTask`. */
  readonly module: string;
  readonly name: string;
  readonly bytesPerWorker: number;
  /** Called for each range. `common` is the same object each time, and `params` are a copy. */
  open(context: Context, common: Common, params: Params, output: RangeOutput): AheadVisitor | Promise<AheadVisitor>;
}

export type AheadTask<Common, Params> = RangeTask<Params, Run[]> & { readonly work: AheadWork<Common, Params> };

/** A task, and the plain data that it is opened with. */
export interface AheadJob<Common, Params> {
  readonly task: AheadTask<Common, Params>;
  readonly common: Common;
  readonly params: Params;
}

export function aheadTask<Common, Params>(work: AheadWork<Common, Params>): AheadTask<Common, Params> {
  const task = rangeTask<Params, Run[]>({
    ...work,
    strideBytes: 2 * MiB,
    outputBytes: 2 * MiB,
    open: async (context, params, output, _log, common) =>
      gatherRuns(await work.open(context, common as Common, params, output), output),
  });
  return { ...task, work };
}

function gatherRuns({ visit, classify }: AheadVisitor, output: RangeOutput): RangeVisitor<Run[]> {
  const runs: Run[] = [];
  let run: Run | undefined;
  let runClass: boolean | undefined;
  /** Of the run's first batch, while its transaction is surely open. */
  let producerId: Int64 | undefined;

  function tryVisit(batch: BatchView): number | undefined {
    try {
      return visit(batch);
    } catch (error) {
      if (error instanceof KsegError) return undefined;
      throw error;
    }
  }

  function add(batch: BatchView): typeof STOP | undefined {
    const outputStart = output.length;
    const count = tryVisit(batch);
    if (count === undefined) {
      run = undefined;
      // What it wrote stays, unused, so that the next ranges are cut shorter if it was too much.
      return output.isFull ? STOP : undefined;
    }
    const { position: from, baseOffset, lastOffset } = batch;
    const batchClass = classify?.(batch, count);
    const needsOutcome = isTransactionData(batch);
    if (!run || batchClass !== runClass || (needsOutcome && batch.producerId !== producerId)) {
      run = { from, end: from, baseOffset, lastOffset, previousOffset: 0, outputStart, outputEnd: 0, count: 0 };
      runs.push(run);
      runClass = batchClass;
      producerId = needsOutcome ? batch.producerId : undefined;
    }
    if (batch.isControl) producerId = undefined;
    run.end = from + batch.size;
    run.previousOffset = run.lastOffset;
    run.baseOffset = baseOffset;
    run.lastOffset = lastOffset;
    run.outputEnd = output.length;
    run.count += count;
    return undefined;
  }

  return { visit: add, onDamage: () => STOP, finish: () => runs };
}

/** What the threads have done ahead of a walk. Close it with the walk. */
export class WorkAhead<Common extends object, Params> {
  private ranges: ReturnType<typeof rangeResults<Params, Run[]>> | undefined;
  private runs: readonly Run[] = [];
  private slot = 0;
  private output = new ArrayBuffer(0);
  /** Batches from this byte on are not among `runs`. */
  private knownEnd = 0;
  private segment: Segment | undefined;

  /** The first `aloneBytes` of each segment are left to a walk that may end soon. */
  constructor(
    private readonly context: Context,
    private readonly walk: BatchWalk,
    private readonly job: AheadJob<Common, Params>,
    private readonly aloneBytes = 0,
  ) {}

  /** Whether `fetch` must be awaited before asking for the run at the walk's batch. */
  get isBehind(): boolean {
    return this.walk.segment !== this.segment || this.walk.batch.position >= this.knownEnd;
  }

  async fetch(): Promise<void> {
    const { segment, batch } = this.walk;
    this.runs = [];
    this.slot = 0;
    if (segment !== this.segment) {
      await this.close();
      this.segment = segment;
      this.knownEnd = batch.position + this.aloneBytes;
    }
    if (this.isBehind) this.ranges ??= this.start(batch.position);
    while (this.isBehind) {
      const { value } = (await this.ranges?.next()) ?? {};
      this.knownEnd = value?.input.to ?? Number.POSITIVE_INFINITY;
      if (!value?.result || this.isBehind || !this.isSameFile(value.result.fileSize)) continue;
      this.runs = value.result.summary;
      this.output = value.result.buffer;
    }
  }

  /** The one that starts with the walk's batch, if that is intact. */
  get run(): Run | undefined {
    const { runs, walk } = this;
    const { position } = walk.batch;
    while (this.slot < runs.length && runs[this.slot].from < position) this.slot++;
    if (this.slot === runs.length || walk.damage) return undefined;
    const run = runs[this.slot];
    return run.from === position && run.end <= walk.fileSize ? run : undefined;
  }

  /** Moves the walk to the run's end. The output is valid until the next `fetch`. */
  take(run: Run): Buffer {
    this.walk.leap(run);
    return Buffer.from(this.output, run.outputStart, run.outputEnd - run.outputStart);
  }

  async close(): Promise<void> {
    await this.ranges?.return();
    this.ranges = undefined;
  }

  /** Each range opens the file anew, and a running broker's cleaner may have put another in its place. */
  private isSameFile(size: number): boolean {
    const { fileSize, segment } = this.walk;
    return size === fileSize || (size > fileSize && segment.nextBaseOffset === undefined);
  }

  private start(from: number) {
    const { context, walk, job } = this;
    const { segment: log, fileSize: to } = walk;
    const threads = recruit(context, job.task, to - from);
    if (threads === 1 || to - from < (context.strideBytes ?? MIN_SHARED_BYTES)) return undefined;
    return rangeResults(context, job.task, [{ log, from, to, params: job.params, common: job.common }], threads, true);
  }
}
