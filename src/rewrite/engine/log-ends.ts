/** The steps needed to move a log's start or end. */

import { leaderEpochBytes } from "../../codec/files/checkpoints.js";
import { LEADER_EPOCH_FILE, offsetFileName } from "../../codec/files/names.js";
import { encodeProducerSnapshot } from "../../codec/files/producer-snapshot.js";
import type { Log } from "../../log/log.js";
import { loadProducerState, type ProducerState } from "../../log/producer-state.js";
import type { Segment } from "../../log/segment.js";
import type { Step } from "./plan.js";

/** Saves the producers' state at `offset`, unless a snapshot does already. */
export function planSnapshot({ snapshots }: Log, offset: number, producers: ProducerState): Step[] {
  if (snapshots.some((snapshot) => snapshot.offset === offset)) return [];
  // It would record as open a transaction that may have ended.
  for (const doubt of producers.doubts.values()) throw doubt;
  const bytes = encodeProducerSnapshot(producers.entries());
  return [{ kind: "side-file", name: offsetFileName(offset, "snapshot"), bytes }];
}

/** A closed segment must have no preallocated zeros: those in a time index would make retention delete it at once. */
export function planRoll(
  log: Log,
  { segment, endOffset, endPosition }: { segment: Segment; endOffset: number; endPosition: number },
  producers: ProducerState,
): Step[] {
  return [
    ...(endPosition < segment.info.size ? [{ kind: "cut", segment, size: endPosition } as const] : []),
    { kind: "reindex", segment },
    ...planSnapshot(log, endOffset, producers),
    { kind: "roll", baseOffset: endOffset },
  ];
}

/** Deletes the oldest `count` segments. They are unlinked before any byte is written, so that this works on a full disk. */
export async function planDeletion(log: Log, count: number, logEndOffset: number): Promise<Step[]> {
  const steps = log.segments.slice(0, count).map((segment): Step => ({ kind: "delete", segment }));
  if (count === 0 || count < log.segments.length) return steps;
  // An empty segment has to hold the log's end offset before the last one with records is deleted.
  steps.splice(-1, 0, { kind: "roll", baseOffset: logEndOffset });
  const producers = await loadProducerState(log, logEndOffset);
  return [...steps, ...planSnapshot(log, logEndOffset, producers)];
}

/**
 * As the broker does: of the epochs that began at or before `startOffset` the newest stays, and begins there, and those
 * that begin at or after `endOffset` are removed.
 */
export function trimLeaderEpochs(log: Log, startOffset: number, endOffset = Number.POSITIVE_INFINITY): Step[] {
  // A garbled file is for `repair`, and no reason to leave the disk full.
  const epochs = log.leaderEpochs() ?? [];
  const newest = epochs.findLastIndex((epoch) => epoch.startOffset <= startOffset);
  const trimmed = epochs
    .slice(Math.max(newest, 0))
    .map((entry) => ({ ...entry, startOffset: Math.max(entry.startOffset, startOffset) }))
    .filter((entry) => entry.startOffset < endOffset);
  const bytes = leaderEpochBytes(trimmed);
  return bytes.equals(leaderEpochBytes(epochs)) ? [] : [{ kind: "side-file", name: LEADER_EPOCH_FILE, bytes }];
}
