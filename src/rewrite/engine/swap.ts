/**
 * Puts staged (`.cleaned`) files in place so that a broker, started after any step or any loss of unsynced names, loads the
 * partition with every record that should be there. Each comment says what a stop at that point leaves.
 */
import { invariant } from "../../base/errors.js";
import {
  offsetFileName,
  PARTITION_METADATA_FILE,
  parseOffsetFileName,
  SEGMENT_PARTS,
} from "../../codec/files/names.js";
import { tidyUp } from "../../io/files.js";
import type { PartitionFiles } from "./partition-files.js";
import { stagedName } from "./segment-writer.js";

/** Staged for as long as a replacement is being committed. It tells the next run that the other staged files are whole. */
export const COMMIT_NOTE = "committing";
/** Staged until a cut is durable. Without it, the next run would find nothing to do, and a power cut could undo the cut. */
export const CUT_NOTE = "cutting";

/** The last steps that need free space. Should they fail, what was staged is given back. */
function prepare(files: PartitionFiles, steps: () => void): void {
  try {
    steps();
  } catch (error) {
    tidyUp(() => discardStaged(files));
    throw error;
  }
}

/** A staged part takes its live name. Where none was staged, the segment is to have none. */
function install(files: PartitionFiles, baseOffset: number, part: string): void {
  if (files.has(stagedName(baseOffset, part)))
    files.rename(stagedName(baseOffset, part), offsetFileName(baseOffset, part));
  else files.remove(offsetFileName(baseOffset, part));
}

/**
 * Replaces one segment by one, or adds one, without `.swap` files, which old brokers mishandle. The new transaction index
 * must hide all aborted records of the old log too. `isTimeIndexFirst` is for putting back a log that held more, and for a cut.
 */
export function commitReplacement(files: PartitionFiles, baseOffset: number, { isTimeIndexFirst = false } = {}): void {
  prepare(files, () => {
    files.preserve(files.namesOf(baseOffset));
    const log = files.infoOf(stagedName(baseOffset, "log"));
    invariant(log, "a log has been staged");
    for (const part of [COMMIT_NOTE, "empty"]) files.create(stagedName(baseOffset, part), log).close();
  });
  // An old offset index beside a new log makes reads skip records, and a missing one costs later snapshots. An empty one fits any log.
  files.rename(stagedName(baseOffset, "empty"), offsetFileName(baseOffset, "index"));
  // An entry must never outlive its marker, or the cleaner deletes that producer's later records.
  install(files, baseOffset, "txnindex");
  // That of a fuller log can only make retention keep the segment longer, and that of a cut one names no offset that goes.
  if (isTimeIndexFirst) install(files, baseOffset, "timeindex");
  files.sync();
  // So far: the old log, read without the help of an offset index.
  install(files, baseOffset, "log");
  files.sync();
  // So far: the new log. A broker deletes the staged indexes and does without; kseg's next run puts them in place.
  if (!isTimeIndexFirst) install(files, baseOffset, "timeindex");
  install(files, baseOffset, "index");
  files.sync();
  files.remove(stagedName(baseOffset, COMMIT_NOTE));
}

/** Puts staged indexes beside an unchanged log. A missing offset index comes last, since it makes a broker rebuild the rest. */
export function commitIndexes(files: PartitionFiles, baseOffset: number, parts: readonly string[]): void {
  prepare(files, () => files.preserve(parts.map((part) => offsetFileName(baseOffset, part))));
  for (const part of parts) {
    if (part === "index" && !files.has(offsetFileName(baseOffset, part))) files.sync();
    install(files, baseOffset, part);
  }
  files.sync();
}

/** A stop inside a swap makes brokers before 2.3 forget its transaction index, and only this file proves a later one. */
export const swapKeepsTransactions = (has: (name: string) => boolean): boolean => has(PARTITION_METADATA_FILE);

/**
 * Replaces adjacent segments by others that cover the same offsets, in the broker's own order. What old brokers do on
 * start-up depends on which of a segment's files have been renamed, so each rename is synced.
 */
export function commitSwap(files: PartitionFiles, newBases: readonly number[], oldBases: readonly number[]): void {
  const oldNames = oldBases.flatMap((base) => files.namesOf(base));
  const snapshots = obsoleteSnapshots(files, newBases, oldBases);
  // Whoever finishes a stopped swap also removes the snapshots in its range that name no segment.
  const strays = files.names().filter((name) => {
    const { offset = 0, part } = parseOffsetFileName(name) ?? {};
    return part === "snapshot" && offset > newBases[0] && !files.has(offsetFileName(offset, "log"));
  });
  prepare(files, () => files.preserve([...oldNames, ...snapshots, ...strays]));
  const partsOf = (base: number, stage: "cleaned" | "swap") =>
    SEGMENT_PARTS.filter((part) => files.has(offsetFileName(base, part, stage)));

  // While any staged file remains, a broker discards the swaps at or above it, and the old segments stand.
  files.sync();
  for (const base of newBases.toReversed()) {
    for (const part of partsOf(base, "cleaned")) {
      files.rename(stagedName(base, part), offsetFileName(base, part, "swap"));
      files.sync();
    }
  }
  // From here on, a broker finishes the swap by itself.
  for (const name of oldNames) {
    files.remove(name);
    files.sync();
  }
  for (const base of newBases) {
    for (const part of partsOf(base, "swap")) {
      files.rename(offsetFileName(base, part, "swap"), offsetFileName(base, part));
      files.sync();
    }
  }
  for (const name of snapshots) files.remove(name);
}

/** Snapshots that will name no segment. One with no later snapshot behind it is the producers' only state, and stays. */
function obsoleteSnapshots(files: PartitionFiles, newBases: readonly number[], oldBases: readonly number[]): string[] {
  const gone = oldBases.filter((base) => !newBases.includes(base)).map((base) => offsetFileName(base, "snapshot"));
  return gone.filter((name) => files.has(name) && name !== files.newestSnapshot);
}

/**
 * Removes a segment. Its log goes first, and durably: a broker unlinks indexes that have no log, and a later segment must
 * never be seen to go before an earlier one.
 */
export function removeSegment(files: PartitionFiles, baseOffset: number, keepsSnapshot = false): void {
  const snapshots = keepsSnapshot ? [] : obsoleteSnapshots(files, [], [baseOffset]);
  const [log, ...others] = [...files.namesOf(baseOffset), ...snapshots];
  files.preserve([log, ...others]);
  files.remove(log);
  files.sync();
  for (const name of others) files.remove(name);
}

/** Clears away what was staged and not committed. */
export function discardStaged(files: PartitionFiles): void {
  for (const name of files.names()) if (parseOffsetFileName(name)?.leftover === "cleaned") files.remove(name);
}
