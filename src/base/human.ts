/** Quantities as people read them, for messages and reports. */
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
