/** Sizes and durations as people type them. Each parser throws a usage error that shows the accepted forms. */
import { GiB, KiB, MiB } from "./bytes.js";
import { type KsegError, usageError } from "./errors.js";

const SIZE_UNITS = new Map(
  Object.entries({ "": 1, b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12, kib: KiB, mib: MiB, gib: GiB, tib: 1024 * GiB })
    // Bare letters are binary, as in `du` and `java -Xmx`.
    .concat(Object.entries({ k: KiB, m: MiB, g: GiB, t: 1024 * GiB })),
);

const DURATION_UNITS = new Map(
  Object.entries({ "": 1, ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }),
);

const invalid = (text: string, what: string, examples: string): KsegError =>
  usageError({ code: "invalid-value", problem: `"${text}" is not ${what}`, remedy: `write it like ${examples}` });

function parseQuantity(text: string, units: Map<string, number>): number | undefined {
  const [, digits, unit] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(text.trim().toLowerCase()) ?? [];
  const scale = units.get(unit);
  if (scale === undefined || (scale === 1 && digits.includes("."))) return undefined;
  const quantity = Math.round(Number(digits) * scale);
  return quantity <= 2 ** 63 ? quantity : undefined;
}

/** In bytes, from such as `1073741824`, `512MiB` or `20GB`. */
export function parseSize(text: string): number {
  const bytes = parseQuantity(text, SIZE_UNITS);
  if (bytes === undefined) throw invalid(text, "a size", "1073741824, 512MiB or 20GB");
  return bytes;
}

/** In milliseconds, from such as `604800000`, `16h` or `7d`. */
export function parseDuration(text: string): number {
  // "6M" might mean months, and reading it as minutes would delete data.
  const ms = text.trim().endsWith("M") ? undefined : parseQuantity(text, DURATION_UNITS);
  if (ms === undefined) throw invalid(text, "a duration", "604800000 (milliseconds), 90s, 30m, 16h or 7d");
  return ms;
}
