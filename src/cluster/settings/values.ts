/** The kinds of value that a setting can have. */

import { parseDuration, parseSize } from "../../base/human.js";
import { CODEC_NAMES, type CodecName } from "../../codec/compression/codec.js";

export interface ValueType<T> {
  /** Completes "it must be ...". */
  readonly expected: string;
  /** Reads trimmed text as Kafka spells it. Undefined if it is no such value. */
  parse(text: string): T | undefined;
  /** Turns what a person may type into Kafka's spelling. */
  respell?(text: string): string;
}

export interface CleanupPolicy {
  readonly compact: boolean;
  readonly delete: boolean;
}

export const isIntegerText = (text: string): boolean => /^[-+]?\d{1,40}$/.test(text);

/** Kafka spells "never" as 2^63-1, which reads as the largest safe integer here. */
export function integer(min: number, max?: number): ValueType<number> {
  return {
    expected: max === undefined ? `an integer, ${min} or more` : `an integer from ${min} to ${max}`,
    parse(text) {
      if (!isIntegerText(text) || BigInt(text) < min || BigInt(text) > (max ?? 2n ** 63n - 1n)) return undefined;
      return Math.min(Number(BigInt(text)), Number.MAX_SAFE_INTEGER);
    },
  };
}

function quantity(parseWithUnit: (text: string) => number) {
  return (min: number, max?: number): ValueType<number> => ({
    ...integer(min, max),
    respell: (text) => (isIntegerText(text) ? text : String(parseWithUnit(text))),
  });
}

export const size = quantity(parseSize);
export const duration = quantity(parseDuration);

export const gzipLevel: ValueType<number> = {
  expected: "an integer from 1 to 9, or -1 for the default",
  parse: (text) => integer(-1, -1).parse(text) ?? integer(1, 9).parse(text),
};

export const ratio: ValueType<number> = {
  expected: "a number from 0 to 1",
  parse(text) {
    const digits = /^\+?((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)[fd]?$/i.exec(text)?.[1];
    return Number(digits) <= 1 ? Number(digits) : undefined;
  },
};

export const flag: ValueType<boolean> = {
  expected: "true or false",
  parse: (text) => (/^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : undefined),
};

export const policy: ValueType<CleanupPolicy> = {
  expected: "compact, delete or compact,delete",
  parse(text) {
    const passes = text === "" ? [] : text.split(",").map((pass) => pass.trim());
    if (passes.some((pass) => pass !== "compact" && pass !== "delete")) return undefined;
    return { compact: passes.includes("compact"), delete: passes.includes("delete") };
  },
  // kafka-configs.sh wants a list in brackets.
  respell: (text) => text.replace(/^\[(.*)\]$/, "$1"),
};

export const compressionType: ValueType<"producer" | CodecName> = {
  expected: "producer, uncompressed, gzip, snappy, lz4 or zstd",
  parse(text) {
    if (text === "producer") return text;
    return CODEC_NAMES.find((name) => text === (name === "none" ? "uncompressed" : name));
  },
  respell: (text) => (text === "none" ? "uncompressed" : text),
};
