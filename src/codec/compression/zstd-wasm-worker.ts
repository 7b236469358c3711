/** The thread in which zstd runs as WebAssembly. It must answer whatever happens, since its caller is blocked. */
import { workerData } from "node:worker_threads";
import { messageOf } from "../../base/errors.js";
import type { WasmChannel, WasmReply, WasmRequest } from "./zstd-wasm.js";

const { port, replies } = workerData as WasmChannel;

function reply(message: WasmReply): void {
  port.postMessage(message, message.output ? [message.output.buffer as ArrayBuffer] : []);
  Atomics.add(replies, 0, 1);
  Atomics.notify(replies, 0);
}

try {
  const { init, compress, decompress } = await import("@bokuweb/zstd-wasm");
  await init();
  port.on("message", (request: WasmRequest) => {
    try {
      if ("level" in request) reply({ output: compress(request.input, request.level) });
      else reply({ output: decompress(request.input, { defaultHeapSize: request.room }) });
    } catch (error) {
      const code = /with code -(\d+)$/.exec(messageOf(error))?.[1];
      reply(code === undefined ? { failure: messageOf(error) } : { errorCode: Number(code) });
    }
  });
  reply({});
} catch (error) {
  reply({ failure: messageOf(error) });
}
