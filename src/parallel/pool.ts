import type { Worker } from "node:worker_threads";
import { refusal } from "../base/errors.js";
import { lazyModule } from "../base/lazy.js";
import type { Context } from "../io/context.js";
import {
  expectTransfers,
  type Payload,
  type Reply,
  type Request,
  type Task,
  transfersOf,
  unpackFailure,
} from "./task.js";

const workerThreads = lazyModule<typeof import("node:worker_threads")>("node:worker_threads");

const IDLE_MS = 3000;
// Keeps a worker busy while the main thread uses results.
const BRIEF_JOBS_PER_WORKER = 4;

interface Job {
  readonly context: Context;
  readonly task: Task<object, object>;
  readonly input: Payload;
  readonly bytes: number;
  isDone?: boolean;
  readonly resolve: (result: object | Promise<object>) => void;
  readonly reject: (error: unknown) => void;
}

class PoolWorker {
  isReady = false;
  readonly jobs = new Map<number, Job>();
  private readonly thread: Worker;
  private common: object | undefined;
  private readonly idleTimer = setTimeout(() => this.jobs.size === 0 && this.retire(), IDLE_MS).unref();

  constructor(module: string) {
    expectTransfers();
    // Without streams of its own, a worker makes the process's standard output non-blocking.
    const options = {
      workerData: module,
      execArgv: [],
      stdout: true,
      stderr: true,
      resourceLimits: { maxYoungGenerationSizeMb: 8 },
    };
    this.thread = new (workerThreads().Worker)(new URL("./worker.js", import.meta.url), options);
    this.thread.on("message", (reply: Reply) => this.receive(reply));
    this.thread.on("error", (error) => this.retire(error));
    this.thread.unref();
  }

  send(job: Job): void {
    const { context, task } = job;
    const keepsCommon = job.input.common === this.common;
    const input = keepsCommon ? { ...job.input, common: undefined } : job.input;
    this.common = job.input.common;
    const request: Request = {
      id: ++lastId,
      module: task.module,
      name: task.name,
      limits: context.limits,
      input,
      keepsCommon,
    };
    this.jobs.set(request.id, job);
    this.thread.ref();
    this.thread.postMessage(request, transfersOf(input));
  }

  /** The worker still finishes the task, but no longer keeps the process alive for it. */
  forget(id: number): void {
    this.jobs.delete(id);
    if (this.jobs.size > 0) return;
    this.thread.unref();
    this.idleTimer.refresh();
  }

  private receive(reply: Reply): void {
    this.isReady = true;
    const job = reply === "ready" ? undefined : this.jobs.get(reply.id);
    if (job && reply !== "ready") {
      this.forget(reply.id);
      markDone(job);
      if ("failure" in reply) job.reject(unpackFailure(reply.failure));
      else job.resolve(job.context.pace(job.bytes).then(() => reply.result));
    }
    dispatch();
  }

  private retire(cause?: Error): void {
    if (workers.includes(this)) workers.splice(workers.indexOf(this), 1);
    hasFailed ||= cause !== undefined;
    for (const job of this.jobs.values()) {
      markDone(job);
      job.reject(
        refusal({
          code: "worker-failed",
          problem: `a worker thread failed (${cause?.message})`,
          remedy: "run it again with `threads: 1`",
        }),
      );
    }
    this.jobs.clear();
    void this.thread.terminate();
  }
}

const workers: PoolWorker[] = [];
const queue: Job[] = [];
/** Many small partitions add up to a large job. */
const announcedWork = new WeakMap<Context, number>();
/** Those that a caller is waiting for, and that have no result yet. */
const awaited = new Set<Job>();
let lastId = 0;
let isMainBusy = false;
/** Where one worker could not run, as under a tight memory limit, no more are tried. */
let hasFailed = false;

/** Announces work, starting as many workers as the operation's work so far makes up for. Returns the threads that it has. */
export function recruit(context: Context, task: Task<never, object>, bytes: number): number {
  const work = (announcedWork.get(context) ?? 0) + bytes / task.bytesPerWorker;
  announcedWork.set(context, work);
  while (!hasFailed && workers.length < Math.min(context.threads - 1, Math.floor(work))) {
    try {
      workers.push(new PoolWorker(task.module));
    } catch {
      hasFailed = true;
    }
  }
  return Math.min(context.threads, workers.length + 1);
}

export interface Submission<Result> {
  /** Only while it waits here does the main thread take tasks: using results comes first. */
  result(): Promise<Result>;
  /** For a result that is no longer wanted. */
  cancel(): void;
}

/** Tasks start in the order in which they are submitted. `bytes` is how much of the log this one reads. */
export function submit<Input extends object, Result extends object>(
  context: Context,
  task: Task<Input, Result>,
  input: Input,
  bytes: number,
): Submission<Result> {
  let job: Job;
  const outcome = new Promise<object>((resolve, reject) => {
    job = { context, task, input, bytes, resolve, reject };
    queue.push(job);
  }) as Promise<Result>;
  outcome.catch(() => {});
  dispatch();
  const result = () => {
    if (!job.isDone) awaited.add(job);
    dispatch();
    return outcome;
  };
  const cancel = () => {
    markDone(job);
    if (queue.includes(job)) queue.splice(queue.indexOf(job), 1);
    for (const worker of workers) for (const [id, sent] of worker.jobs) if (sent === job) worker.forget(id);
  };
  return { result, cancel };
}

function markDone(job: Job): void {
  job.isDone = true;
  awaited.delete(job);
}

function freeWorkerFor({ context, task }: Job): PoolWorker | undefined {
  const usable = workers.slice(0, context.threads - 1).filter((worker) => worker.isReady);
  return (
    usable.find(({ jobs }) => jobs.size === 0) ??
    usable.find(({ jobs }) => task.isBrief && jobs.size < BRIEF_JOBS_PER_WORKER)
  );
}

function dispatch(): void {
  for (let worker = queue[0] && freeWorkerFor(queue[0]); worker; worker = queue[0] && freeWorkerFor(queue[0])) {
    worker.send(queue.shift() as Job);
  }
  if (isMainBusy || queue.length === 0 || awaited.size === 0) return;
  isMainBusy = true;
  // A turn of the event loop first, so that results that have arrived are used, and their workers fed.
  setImmediate(async () => {
    const job = awaited.size > 0 ? queue.shift() : undefined;
    await job?.task
      .run(job.context, job.input)
      .finally(() => markDone(job))
      .then(job.resolve, job.reject);
    isMainBusy = false;
    dispatch();
  });
}

// Enough to keep each thread fed while the oldest result is awaited. It also bounds the memory that results hold.
const PENDING_PER_THREAD = 4;

export interface TaskAssignment<Input> {
  readonly input: Input;
  /** How much of the log it reads. */
  readonly bytes: number;
}

/**
 * Runs a task on each assignment and gives the results in order. Assignments are drawn only as there is room for them.
 * A failed task rejects its own promise, so that the caller can decide what that means.
 */
export function* resultsInOrder<Item extends TaskAssignment<Input>, Input extends object, Result extends object>(
  context: Context,
  task: Task<Input, Result>,
  threads: number,
  assignments: Iterable<Item>,
): Generator<[Promise<Result>, Item], void> {
  const pending: { assignment: Item; submission: Submission<Result> }[] = [];
  function* giveOldest(): Generator<[Promise<Result>, Item]> {
    yield [context.unlessInterrupted(pending[0].submission.result()), pending[0].assignment];
    pending.shift();
  }
  try {
    for (const assignment of assignments) {
      pending.push({ assignment, submission: submit(context, task, assignment.input, assignment.bytes) });
      if (pending.length >= PENDING_PER_THREAD * threads) yield* giveOldest();
    }
    while (pending.length > 0) yield* giveOldest();
  } finally {
    for (const { submission } of pending) submission.cancel();
  }
}

/** The common case: the results of a task on each input, in order, and the first failure thrown. */
export async function runInOrder<Input extends object, Result extends object>(
  context: Context,
  task: Task<Input, Result>,
  assignments: readonly TaskAssignment<Input>[],
  consume: (result: Result, input: Input) => void,
): Promise<void> {
  const totalBytes = assignments.reduce((sum, { bytes }) => sum + bytes, 0);
  const threads = recruit(context, task, totalBytes);
  if (threads === 1) for (const { input } of assignments) consume(await task.run(context, input), input);
  else
    for (const [result, { input }] of resultsInOrder(context, task, threads, assignments)) consume(await result, input);
}

/** Starts on later items before earlier ones are done, so that their tasks keep all threads busy. Results come in order. */
export async function* overlapping<Item, Result>(
  context: Context,
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): AsyncGenerator<[Item, Result]> {
  const pending: Promise<Result>[] = [];
  const depth = 2 * context.threads - 1;
  for (let next = 0, done = 0; done < items.length; done++) {
    for (; next < Math.min(done + depth, items.length); next++) {
      pending.push(work(items[next]));
      // Its failure is thrown when its turn comes.
      pending[pending.length - 1].catch(() => {});
    }
    yield [items[done], await (pending.shift() as Promise<Result>)];
  }
}
