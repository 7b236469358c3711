/** The entry point of a worker thread. */
import { setImmediate } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { Context } from "../io/context.js";
import { expectTransfers, packFailure, type Reply, type Request, type Task, transfersOf } from "./task.js";

const reply = (message: Reply, transfers: ArrayBuffer[] = []) => parentPort?.postMessage(message, transfers);

/** Importing a module again takes as long as a short task. */
const modules = new Map<string, Record<string, Task<object, object>>>();
let common: object | undefined;

async function perform({ id, module, name, limits, input, keepsCommon }: Request): Promise<void> {
  if (!keepsCommon) common = input.common;
  try {
    const tasks = modules.get(module) ?? (await import(module));
    modules.set(module, tasks);
    const task: Task<object, object> = tasks[name];
    const result = await task.run(new Context(limits), { ...input, common });
    reply({ id, result }, transfersOf(result));
  } catch (error) {
    reply({ id, failure: packFailure(error) });
  }
  // The codecs' buffers are freed only in a turn of the event loop, which a worker that is kept busy would never take.
  await setImmediate();
}

let previous = Promise.resolve();
parentPort?.on("message", (request: Request) => {
  previous = previous.then(() => perform(request));
});

expectTransfers();
// No task is sent before this, so the main thread never waits for a worker to load its code.
await import(workerData as string);
reply("ready");
