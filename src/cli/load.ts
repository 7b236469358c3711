import { createRequire } from "node:module";

/** Loads CommonJS, or a part of Node, at the moment that it is needed. Most runs need few of them. */
export const load = createRequire(import.meta.url);

export const ksegVersion = (): string => load("../../package.json").version;
