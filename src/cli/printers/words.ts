/** What several printers use. */

import { basename, resolve } from "node:path";
import { formatTime, printable } from "../../text.js";

export const change = (before: string | number, after: string | number): string =>
  before === after ? String(before) : `${before} -> ${after}`;

/** A partition's name, even where its path is `.`. */
export const nameOf = ({ directory }: { readonly directory: string }): string =>
  printable(basename(resolve(directory)));

/** For tables. */
export const formatMinute = (epochMs: bigint): string => formatTime(epochMs).replace(/T(\d\d:\d\d).*/, " $1");

/** Each item under each of its keys, in order of first appearance. */
export function groupBy<T>(items: readonly T[], keysOf: (item: T) => readonly string[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}
