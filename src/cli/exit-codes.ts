import type { KsegError } from "../text.js";

/** Across paths and partitions, the highest applies. */
export const EXIT = {
  ok: 0,
  /** Something is wrong with the data, there is no such record, or two sides differ. */
  found: 1,
  usage: 2,
  /** Refused or failed, with nothing lost. */
  refused: 3,
  /** Repaired, and records were lost. */
  lossy: 4,
  bug: 70,
} as const;

export const exitCodeOf = (error: KsegError): number => (error.kind === "usage" ? EXIT.usage : EXIT.refused);
