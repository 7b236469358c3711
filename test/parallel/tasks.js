// Tasks for the pool's tests. Workers import this file.
import { threadId } from "node:worker_threads";
import { MalformedError } from "#src/base/errors.js";
import { Context } from "#src/io/context.js";
import { rangeTask } from "#src/log/ranges.js";
import { runInOrder } from "#src/parallel/pool.js";

export const echo = {
  module: import.meta.url,
  name: "echo",
  bytesPerWorker: 1000,
  isBrief: true,
  async run(_, { value, sleepMs = 0, failsInWorker }) {
    await new Promise((resolve) => setTimeout(resolve, sleepMs));
    if (failsInWorker && threadId > 0) throw new MalformedError("it is bad", { file: "some.log", position: 7 });
    return { value, threadId };
  },
};

/** Writes each batch's offset `repeats` times. */
export const listOffsets = rangeTask({
  module: import.meta.url,
  name: "listOffsets",
  bytesPerWorker: 2 ** 30,
  strideBytes: 2 ** 20,
  open: (_, { repeats = 1 }, output) => ({
    onDamage: "refuse",
    visit(batch) {
      output.append(Buffer.from(`${batch.baseOffset} `.repeat(repeats)));
      output.flushIfFull();
    },
    finish: () => threadId,
  }),
});

/** Returns once this many workers take tasks, so that even small jobs are shared with them. */
export async function warmWorkers(count) {
  const seen = new Set();
  const assignments = Array.from({ length: 4 * count }, () => ({ input: { sleepMs: 5 }, bytes: 1000 }));
  while (seen.size < count) {
    await runInOrder(
      new Context({ threads: count + 1 }),
      echo,
      assignments,
      (result) => result.threadId > 0 && seen.add(result.threadId),
    );
  }
}
