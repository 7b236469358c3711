/** Finishes or abandons whatever an interrupted broker or kseg left half done, so that every segment has its plain name. */
import { offsetFileName, parseOffsetFileName } from "../format/file-names.js";
import { type IndexCheck, OffsetIndexCheck, TimeIndexCheck } from "../format/index-checks.js";
import { IndexView, OFFSET_INDEX, TIME_INDEX } from "../format/indexes.js";
import { readFile } from "./files.js";
import { type Leftovers, liveNameOf } from "./leftovers.js";
import type { PartitionFiles } from "./partition-files.js";
import { scanSegment } from "./segment-reader.js";
import { stagedName } from "./segment-writer.js";

/** It needs no free space, and a stop at any point leaves a state that means the same to a broker. */
export async function settleLeftovers(files: PartitionFiles, leftovers: Leftovers): Promise<void> {
  // A killed process may have left renames that are not durable, and what follows relies on them.
  files.sync();
  const removeAll = (names: readonly string[]) => {
    for (const name of names) files.remove(name);
    if (names.length > 0) files.sync();
  };
  removeAll(leftovers.abandoned);
  await finishReplacements(files, leftovers.unfinished);
  removeAll(leftovers.unfinished);
  for (const name of leftovers.superseded) removeAll([name]);
  for (const name of leftovers.committed) {
    files.rename(name, liveNameOf(name));
    files.sync();
  }
  removeAll(leftovers.orphaned);
}

/** A replacement that stopped behind its log left an empty offset index and the right indexes still staged. */
async function finishReplacements(files: PartitionFiles, unfinished: readonly string[]): Promise<void> {
  for (const name of unfinished) {
    const { offset: baseOffset, part } = parseOffsetFileName(name) ?? {};
    if (baseOffset === undefined || (part !== "index" && part !== "timeindex")) continue;
    const hasOwnLog = files.has(offsetFileName(baseOffset, "log")) && !files.has(stagedName(baseOffset, "log"));
    const wasUnderway = part === "timeindex" || files.infoOf(offsetFileName(baseOffset, "index"))?.size === 0;
    if (hasOwnLog && wasUnderway && (await fitsLog(files, baseOffset, part))) files.rename(name, liveNameOf(name));
  }
}

/** A broker's cleaner leaves files of the same names, which belong to a log that never came. */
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
  await scanSegment(files.context, files.segment({ baseOffset }), (batch) => check.visit(batch), { onDamage: reject });
  check.finish();
  return fits;
}
