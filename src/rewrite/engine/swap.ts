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
 * Replaces segments one by one, or adds them, without `.swap` files, which old brokers mishandle. Each new log is durable
 * before the next takes its name, and the harmless renames of its neighbours share that sync. A new transaction index must
 * hide all aborted records of the old log too. `isTimeIndexFirst` is for putting back a log that held more, and for a cut.
 */
export async function commitReplacement(
  files: PartitionFiles,
  bases: readonly number[],
  { isTimeIndexFirst = false } = {},
): Promise<void> {
  prepare(files, () => {
    files.preserve(bases.flatMap((base) => files.namesOf(base)));
    for (const base of bases) {
      const log = files.infoOf(stagedName(base, "log"));
      invariant(log, "a log has been staged");
      for (const part of [COMMIT_NOTE, "empty"]) files.create(stagedName(base, part), log).close();
    }
  });
  // An old offset index beside a new log makes reads skip records, and a missing one costs later snapshots. An empty one fits any log.
  const emptyIndex = (base: number) => files.rename(stagedName(base, "empty"), offsetFileName(base, "index"));
  for (const [slot, base] of bases.entries()) {
    if (slot === 0) emptyIndex(base);
    if (slot === 0 || isTimeIndexFirst || hasTxnIndex(files, base)) {
      // An entry must never outlive its marker, or the cleaner deletes that producer's later records.
      install(files, base, "txnindex");
      // A fuller log's time index can only make retention keep the segment longer, and a cut log's names no removed offset.
      if (isTimeIndexFirst) install(files, base, "timeindex");
      await files.sync();
    }
    // So far: the old log, read without the help of an offset index.
    install(files, base, "log");
    if (slot + 1 < bases.length) emptyIndex(bases[slot + 1]);
    await files.sync();
    // So far: the new log. A broker deletes the staged indexes and does without; kseg's next run puts them in place.
    if (!isTimeIndexFirst) install(files, base, "timeindex");
    install(files, base, "index");
  }
  await files.sync();
  for (const base of bases) files.remove(stagedName(base, COMMIT_NOTE));
}

/** Whether the segment has one now, or is to have one. */
export const hasTxnIndex = (files: PartitionFiles, baseOffset: number): boolean =>
  files.has(offsetFileName(baseOffset, "txnindex")) || files.has(stagedName(baseOffset, "txnindex"));

/** The indexes that are staged for a segment, or that it is to lose. */
export interface StagedIndexes {
  readonly baseOffset: number;
  readonly parts: readonly string[];
}

/** Puts staged indexes beside unchanged logs. A missing offset index comes last, since it makes a broker rebuild the rest. */
export async function commitIndexes(files: PartitionFiles, segments: readonly StagedIndexes[]): Promise<void> {
  const all = segments.flatMap(({ baseOffset, parts }) =>
    parts.map((part) => ({ baseOffset, part, name: offsetFileName(baseOffset, part) })),
  );
  prepare(files, () => files.preserve(all.map(({ name }) => name)));
  const last = new Set(all.filter(({ part, name }) => part === "index" && !files.has(name)));
  for (const one of all) if (!last.has(one)) install(files, one.baseOffset, one.part);
  if (last.size > 0) await files.sync();
  for (const { baseOffset, part } of last) install(files, baseOffset, part);
  await files.sync();
}

/** A stop inside a swap makes brokers before 2.3 forget its transaction index, and only this file proves a later one. */
export const swapKeepsTransactions = (has: (name: string) => boolean): boolean => has(PARTITION_METADATA_FILE);

/**
 * Replaces adjacent segments by others that cover the same offsets, in the broker's own order. What old brokers do on
 * start-up depends on which of a segment's files have been renamed, so each rename is synced.
 *
 * The old logs are removed oldest first. With `inAnyOrder` they share one sync. For that, the new segments must cover all their
 * records, and the log must hold no transaction: an old broker replays what is left of them before it finishes the swap, and
 * must not find records without their marker.
 */
export async function commitSwap(
  files: PartitionFiles,
  newBases: readonly number[],
  oldBases: readonly number[],
  { inAnyOrder = false } = {},
): Promise<void> {
  const oldNames = oldBases.flatMap((base) => files.namesOf(base));
  const snapshots = obsoleteSnapshots(files, newBases, oldBases);
  // Whoever finishes a stopped swap also removes the snapshots in its range that name no segment.
  const strays = files.straySnapshotsAbove(newBases[0]);
  prepare(files, () => files.preserve([...oldNames, ...snapshots, ...strays]));
  const partsOf = (base: number, stage: "cleaned" | "swap") =>
    SEGMENT_PARTS.filter((part) => files.has(offsetFileName(base, part, stage)));

  // While any staged file remains, a broker discards the swaps at or above it, and the old segments stand.
  await files.sync();
  for (const base of newBases.toReversed()) {
    for (const part of partsOf(base, "cleaned")) {
      files.rename(stagedName(base, part), offsetFileName(base, part, "swap"));
      await files.sync();
    }
  }
  // From here on, a broker finishes the swap by itself.
  for (const bases of inAnyOrder ? [oldBases] : oldBases.map((base) => [base])) await removeLogsFirst(files, bases);
  await files.sync();
  for (const base of newBases) {
    for (const part of partsOf(base, "swap")) {
      files.rename(offsetFileName(base, part, "swap"), offsetFileName(base, part));
      await files.sync();
    }
  }
  for (const name of snapshots) files.remove(name);
}

/** Snapshots that will name no segment. One with no later snapshot is the producers' only state, and stays. */
function obsoleteSnapshots(files: PartitionFiles, newBases: readonly number[], oldBases: readonly number[]): string[] {
  const staying = new Set(newBases);
  const gone = oldBases.filter((base) => !staying.has(base)).map((base) => offsetFileName(base, "snapshot"));
  return gone.filter((name) => files.has(name) && name !== files.newestSnapshot);
}

/** Removes segments, in any order. Call it for one at a time where they have records, or a stop could leave a hole in the log. */
export async function removeSegments(
  files: PartitionFiles,
  bases: readonly number[],
  keepsSnapshots = false,
): Promise<void> {
  const snapshots = keepsSnapshots ? [] : obsoleteSnapshots(files, [], bases);
  files.preserve([...bases.flatMap((base) => files.namesOf(base)), ...snapshots]);
  await removeLogsFirst(files, bases);
  for (const name of snapshots) files.remove(name);
}

/** A broker unlinks indexes that have no log, so only the logs have to be removed durably. */
async function removeLogsFirst(files: PartitionFiles, bases: readonly number[]): Promise<void> {
  if (bases.length === 0) return;
  await removeAll(
    files,
    bases.map((base) => offsetFileName(base, "log")),
  );
  await files.sync();
  await removeAll(
    files,
    bases.flatMap((base) => files.namesOf(base)),
  );
}

// Between two turns of the event loop, in which the disk's own background work is collected.
const REMOVALS_PER_TURN = 32;

async function removeAll(files: PartitionFiles, names: readonly string[]): Promise<void> {
  for (const [slot, name] of names.entries()) {
    files.remove(name);
    if ((slot + 1) % REMOVALS_PER_TURN === 0) await new Promise(setImmediate);
  }
}

/** Clears away what was staged and not committed. */
export function discardStaged(files: PartitionFiles): void {
  for (const name of files.names()) if (parseOffsetFileName(name)?.leftover === "cleaned") files.remove(name);
}
