import type { Context } from "../io/context.js";
import { recruit, type Submission, submit } from "./pool.js";
import type { Task } from "./task.js";

// Enough to keep each thread fed while the oldest result is awaited. It also bounds the memory that results hold.
const PENDING_PER_THREAD = 4;

export interface TaskAssignment<Input> {
  readonly input: Input;
  /** How much of the log it reads. */
  readonly bytes: number;
}

/**
 * Runs a task on each assignment and gives the results to `consume` in order. Assignments are drawn only as there is room
 * for them. A failed task rejects the promise that `consume` gets, so that it can decide what that means.
 */
export async function forEachInOrder<Item extends TaskAssignment<Input>, Input extends object, Result extends object>(
  context: Context,
  task: Task<Input, Result>,
  threads: number,
  assignments: Iterable<Item>,
  consume: (result: Promise<Result>, assignment: Item) => Promise<void>,
): Promise<void> {
  const pending: { assignment: Item; submission: Submission<Result> }[] = [];
  const consumeOldest = async () => {
    await consume(context.unlessInterrupted(pending[0].submission.result()), pending[0].assignment);
    pending.shift();
  };
  try {
    for (const assignment of assignments) {
      pending.push({ assignment, submission: submit(context, task, assignment.input, assignment.bytes) });
      if (pending.length >= PENDING_PER_THREAD * threads) await consumeOldest();
    }
    while (pending.length > 0) await consumeOldest();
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
  const threads = recruit(
    context,
    task,
    assignments.reduce((sum, { bytes }) => sum + bytes, 0),
  );
  if (threads > 1)
    return forEachInOrder(context, task, threads, assignments, async (result, { input }) =>
      consume(await result, input),
    );
  for (const { input } of assignments) consume(await task.run(context, input), input);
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
