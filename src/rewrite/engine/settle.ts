/** Finishes or abandons whatever an interrupted broker or kseg left half done, so that every segment has its plain name. */

import {
  LEADER_EPOCH_FILE,
  offsetFileName,
  PARTITION_METADATA_FILE,
  parseOffsetFileName,
} from "../../codec/files/names.js";
import { type IndexCheck, OffsetIndexCheck, TimeIndexCheck } from "../../codec/index/checks.js";
import { IndexView, OFFSET_INDEX, TIME_INDEX } from "../../codec/index/indexes.js";
import { readFile, using } from "../../io/files.js";
import { hasInterruptedSwap, type Leftovers, liveNameOf } from "../../log/leftovers.js";
import type { Log } from "../../log/log.js";
import { batchesIn } from "../../log/walk.js";
import type { PartitionFiles } from "./partition-files.js";
import { stagedName } from "./segment-writer.js";
import { COMMIT_NOTE, CUT_NOTE } from "./swap.js";

const TEMPORARY_FILES = [LEADER_EPOCH_FILE, PARTITION_METADATA_FILE].map((name) => `${name}.tmp`);

export const needsSettling = ({ leftovers, fileNames }: Log): boolean =>
  hasInterruptedSwap(leftovers) ||
  leftovers.orphaned.length > 0 ||
  TEMPORARY_FILES.some((name) => fileNames.includes(name));

/** It needs no free space, and a stop at any point leaves a state that means the same to a broker. */
export async function settleLeftovers(files: PartitionFiles, leftovers: Leftovers): Promise<void> {
  // A killed process may have left renames that are not durable, and what follows relies on them.
  await files.sync();
  const removeAll = async (names: readonly string[]) => {
    for (const name of names) files.remove(name);
    if (names.length > 0) await files.sync();
  };
  await removeAll(leftovers.abandoned);
  await finishReplacements(files, leftovers.unfinished);
  finishCuts(files, leftovers.unfinished);
  await removeAll(leftovers.unfinished);
  for (const name of leftovers.superseded) await removeAll([name]);
  for (const name of leftovers.committed) {
    files.rename(name, liveNameOf(name));
    await files.sync();
  }
  await removeAll([...leftovers.orphaned, ...TEMPORARY_FILES.filter((name) => files.has(name))]);
}

function finishCuts(files: PartitionFiles, unfinished: readonly string[]): void {
  for (const name of unfinished) {
    const { offset = 0, part } = parseOffsetFileName(name) ?? {};
    const log = offsetFileName(offset, "log");
    if (part === CUT_NOTE && files.has(log)) using(files.openForUpdate(log), (file) => file.sync());
  }
}

/** A replacement that stopped after installing its log left an empty offset index and the right indexes still staged. */
async function finishReplacements(files: PartitionFiles, unfinished: readonly string[]): Promise<void> {
  for (const name of unfinished) {
    const { offset: baseOffset, part } = parseOffsetFileName(name) ?? {};
    if (baseOffset === undefined || (part !== "index" && part !== "timeindex")) continue;
    const hasOwnLog = files.has(offsetFileName(baseOffset, "log")) && !files.has(stagedName(baseOffset, "log"));
    const wasUnderway = files.has(stagedName(baseOffset, COMMIT_NOTE));
    if (hasOwnLog && wasUnderway && (await fitsLog(files, baseOffset, part))) files.rename(name, liveNameOf(name));
  }
}

/** The staged log may be missing because a power cut took its name, and not because it was put in place. */
async function fitsLog(files: PartitionFiles, baseOffset: number, part: "index" | "timeindex"): Promise<boolean> {
  const bytes = readFile(files.disk, files.pathOf(stagedName(baseOffset, part)) ?? "");
  const offsets = new IndexView(OFFSET_INDEX, bytes, baseOffset);
  const times = new IndexView(TIME_INDEX, bytes, baseOffset);
  const { paddingBytes, partialBytes } = part === "index" ? offsets : times;
  let fits = paddingBytes + partialBytes === 0;
  const reject = () => {
    fits = false;
  };
  const check: IndexCheck =
    part === "index"
      ? new OffsetIndexCheck(offsets, baseOffset, reject)
      : new TimeIndexCheck(times, { baseOffset, isClosed: true }, reject);
  await batchesIn(files.context, files.segment({ baseOffset }), reject).each((batch) => check.visit(batch));
  check.finish();
  return fits;
}
