import { createRequire } from "node:module";
import { KsegError, messageOf } from "./errors.js";

const require = createRequire(import.meta.url);

/** Computes a value on first use. A failure is not remembered. */
export function lazy<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= make());
}

/** Native modules take milliseconds each to load, and most runs need few of them. */
export function lazyModule<T>(name: string): () => T {
  let failure: KsegError | undefined;
  return lazy(() => {
    // A command that continues after errors asks again for every batch, and a failed search is slow.
    if (failure) throw failure;
    try {
      return require(name) as T;
    } catch (error) {
      throw (failure = packageUnavailable(name, error));
    }
  });
}

/** The usual cause is a `node_modules` that was copied from another kind of machine. */
export function packageUnavailable(name: string, cause: unknown): KsegError {
  // Loaders of native code try several files, and give the most telling failure as the cause.
  const [reason] = messageOf((cause as Error | undefined)?.cause ?? cause).split("\n");
  const fields = {
    code: "package-unavailable",
    problem: `kseg cannot load its package ${name} on ${process.platform}-${process.arch} (${reason})`,
    remedy:
      "this says nothing about the data; install kseg again on this machine with its optional dependencies, or use the bundle",
  };
  return new KsegError("refused", fields, { cause });
}
