/** Erases records from one partition's folder in a backup. */

import { join } from "node:path";
import { KsegError, MalformedError, refusal } from "../../base/errors.js";
import { offsetFileName } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import { diskError } from "../../io/disk.js";
import { DirectoryLock } from "../../io/lock.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { describeSegments, INDEX_PARTS, type Segment } from "../../log/segment.js";
import {
  type LogOutline,
  MANIFEST_FILE,
  type Manifest,
  originalLogsOf,
  readManifest,
} from "../engine/backup/manifest.js";
import { outlinesOf } from "../engine/backup/outline.js";
import { requireUnchanged } from "../engine/backup/unchanged.js";
import { noSpace } from "../engine/destination.js";
import { requireOwnership } from "../engine/in-place.js";
import type { PartitionReport } from "../engine/operation.js";
import { footprintOf, peakExtraBytes } from "../engine/plan.js";
import { planRemoval, type Removal } from "../engine/removal.js";
import { emptyReport } from "../engine/rewrite.js";
import { type Backup, checkBackup } from "../undo/check.js";
import { detailsOf, type EraseDetails, warnOfMisses, warnOfRevival, warnOfStrayLogs } from "./details.js";
import { isUnfinished, KeptLogs } from "./kept-logs.js";
import { findRevived } from "./revival.js";
import { MAX_LISTED, type Selector } from "./selector.js";

const DELETE_INSTEAD = "delete the backup, or undo it and then erase the records from the partition";

export async function eraseBackup(
  context: Context,
  location: PartitionLocation,
  selector: Selector,
  isExecuted: boolean,
): Promise<PartitionReport<EraseDetails>> {
  const lock = new DirectoryLock(context.disk, location.directory);
  try {
    if (isExecuted) {
      lock.takeExclusive();
      lock.adoptFile();
    }
    const found = await openBackup(context, location);
    const wasStopped = found.log.fileNames.some(isUnfinished);
    // Settling may replace a log, so it comes before any plan.
    if (isExecuted) await new KeptLogs(found.log, found.manifest).settle();
    const opened = isExecuted && wasStopped ? await openBackup(context, location) : found;
    return await eraseOpened(opened, selector, { isExecuted, wasStopped });
  } catch (error) {
    if (!(error instanceof KsegError) || error.kind === "usage") throw error;
    const remedy = error instanceof MalformedError ? DELETE_INSTEAD : error.remedy;
    return { ...emptyReport(location), outcome: "refused", reason: { ...error.toJSON(), remedy } };
  } finally {
    lock.release();
  }
}

async function openBackup(context: Context, location: PartitionLocation): Promise<{ log: Log; manifest: Manifest }> {
  const log = await Log.open(context, location);
  const manifest = readManifest(context.disk, log.directory);
  if (!manifest) throw diskError("ENOENT", "read", join(log.directory, MANIFEST_FILE));
  return { log, manifest };
}

async function eraseOpened(
  { log, manifest }: { log: Log; manifest: Manifest },
  selector: Selector,
  { isExecuted, wasStopped }: { isExecuted: boolean; wasStopped: boolean },
): Promise<PartitionReport<EraseDetails>> {
  const { context } = log;
  // New checksums must not hide damage that the old ones show.
  const backup = await checkBackup(context, { folder: log.directory, manifest });
  const removals = await planRemovals(log, backup, selector);
  const steps = removals.map(({ step }) => step);
  const source = await openUnchangedSource(context, backup);
  const outlines = source && (await outlineSource(source, backup, selector));
  const reviving = new Set(selector.takesWholeKeys ? [] : steps.map(({ segment }) => segment.baseOffset));
  const undone = logAfterUndo(log, backup, source);
  const segments = undone.segments.filter(({ baseOffset }) => reviving.has(baseOffset));
  const revived = await findRevived(undone, segments, selector.matches, MAX_LISTED);

  const before = footprintOf(log);
  const savedBytes = steps.reduce((sum, step) => sum + log.sizeOf(step.segment) - step.estimatedBytes, 0);
  const { deleted } = log.leftovers;
  const hasWork = steps.length + deleted.length > 0 || wasStopped;
  const report = {
    ...emptyReport(log),
    before,
    after: { ...before, bytes: before.bytes - savedBytes },
    peakExtraBytes: peakExtraBytes(steps, { freesSpace: true }),
    details: { ...detailsOf(selector, revived, deleted.length), backupOf: manifest.source },
    notes: outlines?.isComplete ? [] : [source ? UNDO_FIRST : MOVED_ON],
    warnings: [
      ...warnOfMisses(selector),
      ...warnOfRevival(revived, "If the topic is compacted, undoing this backup"),
      ...warnOfStrayLogs(log),
    ],
  };
  if (hasWork) requireOwnership(log);
  const freeBytes = context.disk.freeBytes(log.directory);
  if (report.peakExtraBytes > freeBytes) throw noSpace(log.directory, report.peakExtraBytes, freeBytes);
  if (!isExecuted) return { ...report, outcome: hasWork ? "planned" : "unchanged" };

  const kept = new KeptLogs(log, manifest);
  addOutlines(kept, steps.length > 0 ? (outlines?.present ?? []) : []);
  await kept.remove(deleted);
  log.startPhase(
    "writing the backup",
    steps.map(({ segment }) => segment),
  );
  // Oldest first, so that no tombstone is erased before the value that it hides.
  for (const step of steps) await kept.replace(step);
  // Until now, undoing the erased partition would have brought records back.
  addOutlines(kept, outlines?.erased ?? []);
  return { ...report, after: footprintOf(await Log.open(context, log)), outcome: hasWork ? "done" : "unchanged" };
}

const MOVED_ON =
  "The partition has changed since this backup, or is not on this machine. `kseg undo` refuses a partition that has changed.";

const UNDO_FIRST = "Once the same records are erased from the partition, `kseg undo` will refuse this backup.";

/** Each log is read on its own, without its indexes: a backup may hold logs that overlap, and indexes that were wrong. */
async function planRemovals(log: Log, { manifest, kept }: Backup, selector: Selector): Promise<Removal[]> {
  const segments = log.segments.filter(({ baseOffset }) => kept.has(offsetFileName(baseOffset, "log")));
  const removals: Removal[] = [];
  log.startPhase("searching the backup", segments);
  for (const segment of segments) {
    const alone: Segment = { ...segment, nextBaseOffset: undefined, indexes: {} };
    // The rest of the log is elsewhere, so it is not known which headers a producer or a consumer depends on.
    const removal = await planRemoval(log, alone, selector, () => true);
    if (removal.lowersEnd && removal.endOffset === manifest.logEndOffset) {
      const problem = "the log's last record would be erased, and its old format has no header to keep the end offset";
      throw refusal({ code: "offset-out-of-range", file: segment.path, problem, remedy: DELETE_INSTEAD });
    }
    if (removal.records > 0) removals.push(removal);
  }
  return removals;
}

/** The partition, if `undo` would accept it now. */
async function openUnchangedSource(context: Context, { folder, manifest }: Backup): Promise<Log | undefined> {
  try {
    const source = await Log.open(context, { directory: manifest.source });
    await requireUnchanged(source, folder, manifest);
    return source;
  } catch (error) {
    const hasMovedOn =
      error instanceof KsegError && ["moved-on", "not-found", "permission-denied"].includes(error.code);
    if (hasMovedOn || error instanceof MalformedError) return undefined;
    throw error;
  }
}

async function outlineSource(source: Log, { kept }: Backup, selector: Selector) {
  const [present, erased]: LogOutline[][] = [[], []];
  let isComplete = true;
  source.startPhase("comparing with the backup");
  for (const segment of source.segments) {
    const outlines = await outlinesOf(source.context, segment, selector.matches);
    const isKept = (part: string) => kept.has(offsetFileName(segment.baseOffset, part));
    // Indexes that are kept without their log fit no other bytes.
    const isUsable = isKept("log") || !INDEX_PARTS.some(isKept);
    if (outlines && isUsable) present.push(outlines.present);
    if (!outlines || outlines.erased?.digest === outlines.present.digest) continue;
    if (outlines.erased && isUsable) erased.push(outlines.erased);
    else isComplete = false;
  }
  return { present, erased, isComplete };
}

function addOutlines(kept: KeptLogs, added: readonly LogOutline[]): void {
  const { outlines = [] } = kept.manifest;
  const all = new Map([...outlines, ...added].map((outline) => [JSON.stringify(outline), outline]));
  if (all.size > outlines.length) kept.update({ outlines: [...all.values()] });
}

/** The kept logs, and between them those of the partition that were never replaced. */
function logAfterUndo(log: Log, { folder, manifest, kept }: Backup, source: Log | undefined): Log {
  const present = new Map(source?.segments.map(({ baseOffset, path }) => [baseOffset, path]));
  const pathOf = (baseOffset: number, part: string) => {
    const name = offsetFileName(baseOffset, part);
    if (part !== "log") return undefined;
    return kept.has(name) ? join(folder, name) : present.get(baseOffset);
  };
  const bases = originalLogsOf(manifest).map(({ baseOffset }) => baseOffset);
  return log.with({ segments: describeSegments(log.context, bases, pathOf) });
}
