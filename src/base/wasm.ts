import { lazyModule } from "./lazy.js";

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: unknown };
};

/** The exports of a module whose memory never grows. `input` and `output` are positions in it. */
type Exports<Functions> = Functions & {
  readonly memory: { readonly buffer: ArrayBuffer };
  readonly input: { readonly value: number };
  readonly output: { readonly value: number };
};

export interface Kernel<Functions> {
  readonly functions: Functions;
  /** From where the functions read up to where they write. */
  readonly input: Uint8Array;
  /** A view of the first bytes that they have written. */
  output(length: number): Uint8Array;
}

// Making a view costs more than copying this much.
const KEPT_VIEWS = 1024;

/**
 * The loops that the build has made from `name.wat`. The result is null where WebAssembly cannot run: under `--jitless`, under a
 * limit on virtual memory, or on a processor without SIMD. So each caller has a slower way to the same result.
 */
export function loadKernel<Functions>(name: string): Kernel<Functions> | null {
  try {
    const module = new WebAssembly.Module(Buffer.from(lazyModule<string>(`../wasm/${name}.json`)(), "base64"));
    const functions = new WebAssembly.Instance(module).exports as Exports<Functions>;
    const [{ buffer }, inputAt, outputAt] = [functions.memory, functions.input.value, functions.output.value];
    const views = new Array<Uint8Array | undefined>(KEPT_VIEWS).fill(undefined);
    const view = (length: number) => new Uint8Array(buffer, outputAt, length);
    return {
      functions,
      input: new Uint8Array(buffer, inputAt, outputAt - inputAt),
      output: (length) => (length < KEPT_VIEWS ? (views[length] ??= view(length)) : view(length)),
    };
  } catch {
    return null;
  }
}
