/** Quantities and words as people read and type them. Each parser throws a usage error that shows the accepted forms. */
import { GiB, KiB, MiB } from "./bytes.js";
import { type KsegError, usageError } from "./errors.js";
import type { Int64 } from "./int64.js";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** In binary units, such as `1.5 MiB`. */
export function formatBytes(bytes: number): string {
  let value = bytes;
  let unit = 0;
  for (; Math.abs(value) >= 1023.95 && unit < BYTE_UNITS.length - 1; unit++) value /= 1024;
  return `${unit === 0 ? Math.round(value) : value.toFixed(1)} ${BYTE_UNITS[unit]}`;
}

/** With thousands separators. Not for offsets, which people paste into other commands. */
export const formatCount = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",");

/** A count with its noun, such as `1,200 records`. */
export const plural = (count: number, one: string, many = `${one}s`): string =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

const DURATION_UNITS: [string, number][] = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
];

/** In its largest unit, such as `1.5d`. */
export function formatDuration(ms: number): string {
  const [unit, scale] = DURATION_UNITS.find(([, size]) => Math.abs(ms) >= size) ?? ["ms", 1];
  return `${Number((ms / scale).toFixed(1))}${unit}`;
}

const LAST_MS_OF_9999 = 253_402_300_799_999;

/** ISO 8601 in UTC, or the bare number where it is no believable date. */
export function formatTime(epochMs: Int64): string {
  return epochMs >= 0 && epochMs <= LAST_MS_OF_9999 ? new Date(Number(epochMs)).toISOString() : String(epochMs);
}

const SIZE_UNITS = new Map(
  Object.entries({ "": 1, b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12, kib: KiB, mib: MiB, gib: GiB, tib: 1024 * GiB })
    // Bare letters are binary, as in `du` and `java -Xmx`.
    .concat(Object.entries({ k: KiB, m: MiB, g: GiB, t: 1024 * GiB })),
);

const TYPED_DURATION_UNITS = new Map(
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
  const ms = text.trim().endsWith("M") ? undefined : parseQuantity(text, TYPED_DURATION_UNITS);
  if (ms === undefined) throw invalid(text, "a duration", "604800000 (milliseconds), 90s, 30m, 16h or 7d");
  return ms;
}

/** How many characters must be added, removed or changed to make one word the other. */
export function editDistance(a: string, b: string): number {
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++)
      row.push(Math.min(row[j] + 1, above[j + 1] + 1, above[j] + Number(a[i] !== b[j])));
    above = row;
  }
  return above[b.length];
}
