/** What a starting broker makes of the files that an interrupted swap left in a partition. Nothing here writes. */

import { join } from "node:path";
import { type OffsetFileName, offsetFileName, parseOffsetFileName } from "../codec/files/names.js";
import type { Context } from "../io/context.js";
import { INDEX_PARTS } from "./segment.js";
import { batchesIn } from "./walk.js";

/** File names, in groups that are safe to act on in this order, with a sync of the directory after each. */
export interface Leftovers {
  /** Swaps that were never committed. Only the `.cleaned` files show that, so these must be removed before those. */
  readonly abandoned: readonly string[];
  /** `.cleaned` files. */
  readonly unfinished: readonly string[];
  /** Files of segments that a committed swap replaces, lowest first. */
  readonly superseded: readonly string[];
  /** Swaps that take their live names. */
  readonly committed: readonly string[];
  /** Indexes with no log. */
  readonly orphaned: readonly string[];
  /** `.deleted` files. */
  readonly deleted: readonly string[];
}

type NamedFile = OffsetFileName & { readonly name: string };

export const liveNameOf = (name: string): string => name.slice(0, name.lastIndexOf("."));

export const hasInterruptedSwap = ({ abandoned, unfinished, committed }: Leftovers): boolean =>
  abandoned.length + unfinished.length + committed.length > 0;

export async function findLeftovers(context: Context, directory: string, names: readonly string[]): Promise<Leftovers> {
  const files = withoutWholeSegments(names).flatMap((name): NamedFile[] => {
    const parsed = parseOffsetFileName(name);
    return parsed ? [{ offset: parsed.offset, part: parsed.part, leftover: parsed.leftover, name }] : [];
  });
  // Within a segment, brokers act on the log first.
  files.sort((a, b) => a.offset - b.offset || Number(b.part === "log") - Number(a.part === "log"));
  const unfinished = files.filter((file) => file.leftover === "cleaned");
  const swaps = files.filter((file) => file.leftover === "swap");
  const committed = swaps.filter((swap) => unfinished.length === 0 || swap.offset < unfinished[0].offset);
  const live = files.filter((file) => file.leftover === undefined);

  const superseded = new Set<NamedFile>();
  for (const swap of committed.filter((file) => file.part === "log")) {
    const end = await endOffsetOf(context, join(directory, swap.name), swap.offset);
    for (const file of live) if (isReplacedBy(file, swap.offset, end, committed)) superseded.add(file);
  }
  const remaining = [...live.filter((file) => !superseded.has(file)), ...committed];
  const bases = new Set(remaining.filter((file) => file.part === "log").map((file) => file.offset));
  const namesOf = (group: Iterable<NamedFile>) => Array.from(group, (file) => file.name);
  const orphaned = remaining.filter((file) => isIndex(file) && !bases.has(file.offset));
  return {
    abandoned: namesOf(swaps.filter((swap) => !committed.includes(swap))),
    unfinished: namesOf(unfinished),
    superseded: namesOf(superseded),
    committed: namesOf(committed.filter((swap) => !orphaned.includes(swap))),
    orphaned: namesOf(orphaned),
    // A KRaft snapshot's name has an epoch after its offset, so it is not among these.
    deleted: namesOf(files.filter((file) => file.leftover === "deleted")),
  };
}

/** Logs and their indexes are nearly all the files. They play no part unless there is a swap, or an index that may lack its log. */
function withoutWholeSegments(names: readonly string[]): readonly string[] {
  const stemOf = (name: string) => name.slice(0, name.indexOf("."));
  const stems = new Set(names.filter((name) => /^\d+\.log$/.test(name)).map(stemOf));
  const others = names.filter((name) => !(/^\d+\.(log|(time|txn)?index)$/.test(name) && stems.has(stemOf(name))));
  return others.some((name) => /(\.swap|index)$/.test(name)) ? names : others;
}

const isIndex = (file: NamedFile): boolean => INDEX_PARTS.some((part) => part === file.part);

/**
 * Brokers from 3.0 on clear one range from the lowest swap to the highest, untouched segments in between included. Each swap
 * is taken on its own here, as older brokers do, which differs only where that would lose records.
 */
function isReplacedBy(file: NamedFile, base: number, end: number, committed: readonly NamedFile[]): boolean {
  if (file.offset === base) return file.part === "log" || isIndex(file);
  if (file.offset < base || file.offset >= end) return false;
  const namesASwap = committed.some((swap) => swap.name === offsetFileName(file.offset, "log", "swap"));
  return file.part === "log" || isIndex(file) || (file.part === "snapshot" && !namesASwap);
}

/** Damage ends the range, so that it costs no segment that still holds the same records. */
async function endOffsetOf(context: Context, path: string, baseOffset: number): Promise<number> {
  return (await batchesIn(context, { path, baseOffset }, "stop", { ignoresOrder: true }).each()).endOffset;
}
