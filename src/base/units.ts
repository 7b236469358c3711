/** Sizes, durations, times and keys as people type them. Each parser throws a usage error that shows the accepted forms. */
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

export function parseSize(text: string): number {
  const bytes = parseQuantity(text, SIZE_UNITS);
  if (bytes === undefined) throw invalid(text, "a size", "1073741824, 512MiB or 20GB");
  return bytes;
}

/** In milliseconds. */
export function parseDuration(text: string): number {
  // "6M" might mean months, and reading it as minutes would delete data.
  const ms = text.trim().endsWith("M") ? undefined : parseQuantity(text, DURATION_UNITS);
  if (ms === undefined) throw invalid(text, "a duration", "604800000 (milliseconds), 90s, 30m, 16h or 7d");
  return ms;
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(Z|[-+]\d\d(?::?\d\d)?)?)?$/i;

/** Epoch milliseconds, or ISO 8601 in UTC unless it names a zone. */
export function parseTime(text: string): bigint {
  if (/^\d{1,19}$/.test(text) && BigInt(text) < 2n ** 63n) return BigInt(text);
  const [, date, time = "00:00", zone = "Z"] = ISO_TIME.exec(text) ?? [];
  const fullZone = zone
    .toUpperCase()
    .replace(/^([-+]\d\d):?(\d\d)?$/, (_, hours, minutes = "00") => `${hours}:${minutes}`);
  const ms = Date.parse(`${date}T${time.replace(",", ".")}${fullZone}`);
  // Date.parse turns 30 February into a day in March.
  if (!(ms >= 0) || !new Date(`${date}T00:00Z`).toISOString().startsWith(date)) {
    throw invalid(text, "a time", "1700000000000 (epoch milliseconds), 2024-05-01 or 2024-05-01T12:00:00+02:00");
  }
  return BigInt(ms);
}

export function parseWholeNumber(text: string): number {
  if (!/^\d+$/.test(text) || !Number.isSafeInteger(Number(text)))
    throw invalid(text, "a whole number below 2^53", "0 or 42");
  return Number(text);
}

export function parseInteger(text: string): number {
  if (!/^-?\d+$/.test(text) || !Number.isSafeInteger(Number(text))) throw invalid(text, "an integer", "3 or -1");
  return Number(text);
}

/** Text as UTF-8, or binary data as `hex:...` or `base64:...`. */
export function parseBytes(text: string): Buffer {
  const [, encoding, data] = /^(hex|base64):(.*)$/s.exec(text) ?? [];
  if (encoding === undefined) return Buffer.from(text);
  const form = encoding === "hex" ? /^([0-9a-f]{2})*$/i : /^([\w+/-]{4})*([\w+/-]{2}(==)?|[\w+/-]{3}=?)?$/;
  if (!form.test(data)) throw invalid(text, `valid ${encoding}`, "hex:00ff or base64:AP8=");
  return Buffer.from(data, encoding as BufferEncoding);
}
