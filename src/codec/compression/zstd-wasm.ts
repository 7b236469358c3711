/**
 * Zstandard as WebAssembly, for a Node that has neither the addon nor a zstd of its own. The library can only be started
 * asynchronously and codecs are synchronous, so it runs in a thread of its own while the caller waits.
 */
import type { MessagePort } from "node:worker_threads";
import { GiB } from "../../base/bytes.js";
import { refusal } from "../../base/errors.js";
import { lazyModule, packageUnavailable } from "../../base/lazy.js";

const threads = lazyModule<typeof import("node:worker_threads")>("node:worker_threads");

export type WasmRequest = { readonly input: Uint8Array } & ({ readonly level: number } | { readonly room: number });

/** `errorCode` is zstd's own verdict. `failure` is anything else, and so says nothing about the input. */
export interface WasmReply {
  readonly output?: Uint8Array;
  readonly errorCode?: number;
  readonly failure?: string;
}

export interface WasmChannel {
  readonly port: MessagePort;
  /** Counts the replies that have been sent. The first tells how the start went. */
  readonly replies: Int32Array;
}

const ERROR_CODE = { outOfMemory: 64, outputTooSmall: 70 };
const START_TIMEOUT_MS = 120_000;
// The library does not notice when its 2 GiB of memory run out.
const MAX_CALL_BYTES = 1.5 * GiB;

const outOfMemory = (reason: string) =>
  refusal({
    code: "out-of-memory",
    problem: `zstd in WebAssembly cannot process this batch (${reason})`,
    remedy: "use Node 22.15 or later, which has zstd built in",
  });

export class WasmZstd {
  private readonly port: MessagePort;
  private readonly replies = new Int32Array(new SharedArrayBuffer(4));
  private received = 0;

  constructor() {
    const { MessageChannel, Worker } = threads();
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    const workerData: WasmChannel = { port: port2, replies: this.replies };
    const script = new URL("./zstd-wasm-worker.js", import.meta.url);
    // The caller's own Node flags, such as --input-type, could keep the thread from starting.
    new Worker(script, { workerData, transferList: [port2], execArgv: [] }).unref();
    const { failure } = this.receive(START_TIMEOUT_MS);
    if (failure !== undefined) throw packageUnavailable("@bokuweb/zstd-wasm", failure);
  }

  compress(input: Uint8Array, level: number): Uint8Array {
    const { output, errorCode } = this.call({ input, level }, input.length);
    if (!output) throw new Error(`zstd error ${errorCode}`);
    return output;
  }

  /** Undefined if the result needs more than `room`. A frame that declares its size gets that much room instead. */
  decompress(frame: Uint8Array, room: number): Uint8Array | undefined {
    const { output, errorCode } = this.call({ input: frame, room }, room);
    if (!output && errorCode !== ERROR_CODE.outputTooSmall) throw new Error(`zstd error ${errorCode}`);
    return output;
  }

  private call(request: WasmRequest, outputBytes: number): WasmReply {
    if (request.input.length + outputBytes > MAX_CALL_BYTES) throw outOfMemory("it is too large");
    // A view would be sent with all the memory around it.
    const input = new Uint8Array(request.input);
    this.port.postMessage({ ...request, input }, [input.buffer]);
    const reply = this.receive();
    if (reply.failure !== undefined) throw outOfMemory(reply.failure);
    if (reply.errorCode === ERROR_CODE.outOfMemory) throw outOfMemory("it has no memory left");
    return reply;
  }

  private receive(timeoutMs?: number): WasmReply {
    // The wake-up call for one reply can arrive during the wait for the next.
    while (Atomics.load(this.replies, 0) === this.received) {
      if (Atomics.wait(this.replies, 0, this.received, timeoutMs) === "timed-out") {
        return { failure: "its thread did not start" };
      }
    }
    this.received = (this.received + 1) | 0;
    return threads().receiveMessageOnPort(this.port)?.message;
  }
}
