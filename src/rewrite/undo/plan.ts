/** The steps that take one partition back to its backup, in an order that is safe to stop anywhere. */

import { join } from "node:path";
import {
  type CheckpointKind,
  LEADER_EPOCH_FILE,
  offsetFileName,
  parseOffsetFileName,
  SEGMENT_PARTS,
} from "../../codec/files/names.js";
import { liveNameOf } from "../../log/leftovers.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import { baseOffsetOfLog, originalLogsOf } from "../engine/backup/manifest.js";
import { hasResult, requireUnchanged, startsWith } from "../engine/backup/unchanged.js";
import { trimLeaderEpochs } from "../engine/log-ends.js";
import type { Plan, Step } from "../engine/plan.js";
import type { Backup } from "./check.js";
import { checkUnreadLogs } from "./check.js";
import { planRebuilds } from "./rebuild.js";

/** What `undo` reports of each partition. */
export interface UndoDetails {
  readonly filesRestored: number;
  /** Files that the undone change had added. */
  readonly filesRemoved: number;
}

const UNKNOWN_RESULT =
  "The backup does not record what the change left, because that was stopped or made by an older kseg. " +
  "If a later command has erased records, this brings them back: erase them again. " +
  "Its indexes have no checksums, so run `kseg verify` afterwards.";

export async function planUndo(log: Log, backup: Backup): Promise<Plan<UndoDetails>> {
  const { folder, manifest, kept } = backup;
  await requireUnchanged(log, folder, manifest);
  const present = settledFiles(log);
  const differing = await findStaleFiles(log, backup, present);
  const rebuilt = await planRebuilds(log, backup, present, differing);
  const stale = new Set([...differing, ...rebuilt.files.keys()]);
  const originalLogs = originalLogsOf(manifest);
  const bases = originalLogs.map(({ baseOffset }) => baseOffset);
  const { storedOffset: end } = await log.end();
  const raisesEnd = end < manifest.logEndOffset;
  const mayBeDamaged = manifest.holdsDamage === true;
  const restore = (names: string[], replaces: number[] = []): Step => ({
    kind: "restore",
    files: new Map(names.map((name) => [name, rebuilt.files.get(name) ?? join(folder, name)])),
    replaces,
    raisesEnd,
    presentEnd: end,
    mayBeDamaged,
    estimatedBytes: names.reduce((sum, name) => sum + (kept.get(name)?.size ?? 0), 0),
  });
  const originalNames = new Set(manifest.files.map((file) => file.name));
  const partsOf = (base: number) =>
    SEGMENT_PARTS.map((part) => offsetFileName(base, part)).filter((name) => originalNames.has(name));
  const isStale = (base: number) => stale.has(offsetFileName(base, "log"));

  // A tail that was cut off comes back oldest first, so that the log never has a hole, and after the files that describe it.
  const isInTail = (base: number) => base >= end && base > (log.segments.at(-1)?.baseOffset ?? -1);
  const tailSteps = bases.filter(isInTail).map((base) => restore(partsOf(base)));

  // Newest first, so that no value comes back before the tombstone that hides it.
  const segmentSteps = pairUp(
    bases.filter((base) => !isInTail(base)),
    log.segments,
  )
    .toReversed()
    .flatMap(({ originals, current }): Step[] => {
      const added = current.filter((segment) => segment.baseOffset !== originals[0]);
      const wasMerged = originals.length > 1 && current[0]?.baseOffset === originals[0] && isStale(originals[0]);
      if (!mayBeDamaged && (wasMerged || added.some((segment) => segment.info.size > 0))) {
        return [
          restore(
            originals.flatMap(partsOf),
            current.map((segment) => segment.baseOffset),
          ),
        ];
      }
      const replaced = (base: number) => (base === current[0]?.baseOffset ? [base] : []);
      return [
        ...originals.toReversed().flatMap((base) => {
          if (isStale(base)) return [restore(partsOf(base), replaced(base))];
          // A stop may have left the log whole and its entries to come, ahead of the older records that they hide.
          const txnindex = offsetFileName(base, "txnindex");
          return stale.has(txnindex) && !raisesEnd ? [restore([txnindex])] : [];
        }),
        ...added.map((segment): Step => ({ kind: "delete", segment, isCovered: mayBeDamaged })),
      ];
    });
  const restoredWithSegments = new Set(
    [...segmentSteps, ...tailSteps].flatMap((step) => (step.kind === "restore" ? [...step.files.keys()] : [])),
  );
  const sideFiles = [...stale].filter((name) => !restoredWithSegments.has(name));
  const sideSteps = sideFiles.length > 0 ? [restore(sideFiles)] : [];
  const surplus = findSurplusFiles(present, originalNames, stale);
  const checkpoints = (Object.keys(manifest.checkpoints) as CheckpointKind[]).flatMap((checkpoint): Step[] => {
    const line = manifest.checkpoints[checkpoint];
    return line?.offset === checkpointedOffset(log, checkpoint) ? [] : [{ kind: "checkpoint", checkpoint, ...line }];
  });
  const isCleaner = (step: Step) => step.kind === "checkpoint" && step.checkpoint === "cleaner";
  return {
    steps: [
      // The cleaner must not take records for cleaned that are about to come back.
      ...checkpoints.filter(isCleaner),
      ...(raisesEnd && hasGainedEpochs(log, backup) ? trimLeaderEpochs(log, 0, end) : []),
      ...(raisesEnd ? [...sideSteps, ...segmentSteps] : [...segmentSteps, ...sideSteps]),
      ...tailSteps,
      ...surplus.map((name): Step => ({ kind: "side-file", name })),
      ...checkpoints.filter((step) => !isCleaner(step)),
    ],
    logEndOffset: manifest.logEndOffset,
    indexIntervalBytes: 0,
    estimatedAfter: { segments: bases.length, bytes: originalLogs.reduce((sum, { size }) => sum + size, 0) },
    details: { filesRestored: restoredWithSegments.size + sideFiles.length, filesRemoved: surplus.length },
    settings: [],
    notes: [],
    warnings: [
      ...(restoredWithSegments.size > 0 && !hasResult(manifest) ? [UNKNOWN_RESULT] : []),
      ...rebuilt.warnings,
      ...(await checkUnreadLogs(log, backup, restoredWithSegments)),
    ],
  };
}

/** A broker that led a shortened log has begun an epoch at its end, which would claim the records that come back. */
function hasGainedEpochs({ context, directory }: Log, { manifest, kept }: Backup): boolean {
  const original = manifest.files.find(({ name }) => name === LEADER_EPOCH_FILE);
  return !kept.has(LEADER_EPOCH_FILE) && context.disk.stat(join(directory, LEADER_EPOCH_FILE))?.size !== original?.size;
}

/** The paths of a partition's files by the names that they have once an interrupted swap is settled. */
function settledFiles({ directory, fileNames, leftovers }: Log): Map<string, string> {
  const gone = new Set([
    ...leftovers.abandoned,
    ...leftovers.unfinished,
    ...leftovers.superseded,
    ...leftovers.committed,
    ...leftovers.orphaned,
  ]);
  const kept = fileNames
    .filter((name) => !gone.has(name))
    .map((name): [string, string] => [name, join(directory, name)]);
  return new Map([
    ...kept,
    ...leftovers.committed.map((name): [string, string] => [liveNameOf(name), join(directory, name)]),
  ]);
}

/** The kept files that the partition lacks, or has with other bytes or attributes. */
async function findStaleFiles(
  { context, leftovers }: Log,
  { folder, kept }: Backup,
  present: ReadonlyMap<string, string>,
): Promise<Set<string>> {
  const stale = new Set<string>();
  for (const [name, { size, mode, mtimeMicros }] of kept) {
    const path = present.get(name);
    const info = path === undefined ? undefined : context.disk.stat(path);
    const isAlike = info?.size === size && info.mode === mode && info.mtimeMicros === mtimeMicros;
    // Settling may yet put a staged index in its place.
    const isStaged = leftovers.unfinished.includes(`${name}.cleaned`) && baseOffsetOfLog(name) === undefined;
    if (path === undefined || !isAlike || isStaged || !(await startsWith(context, join(folder, name), path)))
      stale.add(name);
  }
  return stale;
}

/** Indexes and snapshots that the partition did not have. A snapshot stays if no original one is left to stand for it. */
function findSurplusFiles(
  present: ReadonlyMap<string, string>,
  originalNames: ReadonlySet<string>,
  stale: ReadonlySet<string>,
): string[] {
  const originalSnapshots = [...originalNames].filter((name) => name.endsWith(".snapshot"));
  const keepsState = originalSnapshots.every((name) => present.has(name) || stale.has(name));
  return [...present.keys()].filter((name) => {
    const parsed = parseOffsetFileName(name);
    if (!parsed || parsed.leftover || originalNames.has(name) || parsed.part === "log") return false;
    return parsed.part === "snapshot" ? keepsState : SEGMENT_PARTS.some((part) => part === parsed.part);
  });
}

/** Cuts both lists of segments at the base offsets that they share, oldest first. */
function pairUp(bases: readonly number[], segments: readonly Segment[]): { originals: number[]; current: Segment[] }[] {
  const originals = new Set(bases);
  const current = new Map(segments.map((segment) => [segment.baseOffset, segment]));
  const pairs: { originals: number[]; current: Segment[] }[] = [];
  for (const base of [...new Set([...bases, ...current.keys()])].sort((a, b) => a - b)) {
    const segment = current.get(base);
    if (pairs.length === 0 || (segment && originals.has(base))) pairs.push({ originals: [], current: [] });
    if (originals.has(base)) pairs[pairs.length - 1].originals.push(base);
    if (segment) pairs[pairs.length - 1].current.push(segment);
  }
  return pairs;
}
