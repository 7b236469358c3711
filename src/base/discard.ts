import type { MessagePort } from "node:worker_threads";
import { lazy } from "./lazy.js";

const closedPort = lazy(() => {
  const port = new MessageChannel().port1 as unknown as MessagePort;
  port.close();
  return port;
});

/**
 * Frees memory now, by sending it to a closed port, where the garbage collector would let a hundred megabytes pile up
 * first. Every view of it becomes empty. A call costs microseconds, however many buffers it gets.
 */
export const discard = (buffers: readonly ArrayBufferLike[]): void =>
  closedPort().postMessage(null, buffers as ArrayBuffer[]);
