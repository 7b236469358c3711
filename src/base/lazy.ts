import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** Computes a value on first use. A failure is not remembered. */
export function lazy<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= make());
}

/** Native modules take milliseconds each to load, and most runs need few of them. */
export const lazyModule = <T>(name: string): (() => T) => lazy(() => require(name) as T);
