/** Removes producer snapshots that a broker would drop, and writes the one that it must find. */

import { basename, join } from "node:path";
import { offsetFileName } from "../../codec/files/names.js";
import { encodeProducerSnapshot, type ProducerEntry } from "../../codec/files/producer-snapshot.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { readSnapshots } from "../../inspect/verify/producers.js";
import type { Context } from "../../io/context.js";
import type { Log } from "../../log/log.js";
import { ProducerState } from "../../log/producer-state.js";
import type { Step } from "../engine/plan.js";
import type { RepairRemarks } from "./details.js";
import { baseOffsetOf } from "./indexes.js";

export interface SnapshotSituation {
  /** As it will be. */
  readonly log: Log;
  readonly findings: readonly Finding[];
  /** Absent while damage hides it. */
  readonly logEndOffset: number | undefined;
  readonly isRolled: boolean;
}

/** With no snapshot at all, a broker that was shut down in good order forgets its producers. So the new one comes first. */
export async function planSnapshots(
  context: Context,
  situation: SnapshotSituation,
  remarks: RepairRemarks,
): Promise<Step[]> {
  const { log, findings, logEndOffset, isRolled } = situation;
  const having = (code: Finding["code"]) => findings.filter((finding) => finding.code === code).map(({ file }) => file);
  const dropped = new Set([...having("snapshot-corrupt"), ...having("snapshot-past-end")]);
  const staying = log.snapshots.filter(({ path }) => !dropped.has(path));
  const losesNewest = dropped.has(log.snapshots.at(-1)?.path ?? "");
  const isLacking =
    (losesNewest || isRolled || having("snapshot-missing").length > 0) && staying.at(-1)?.offset !== logEndOffset;
  const offsets = new Set([...having("snapshot-wrong").map(baseOffsetOf), isLacking ? logEndOffset : undefined]);
  const steps: Step[] = [];
  for (const offset of offsets) {
    if (offset === undefined) continue;
    const name = offsetFileName(offset, "snapshot");
    const file = join(log.directory, name);
    const entries = await deriveProducers(context, log.with({ snapshots: staying }), offset);
    steps.push({ kind: "side-file", name, bytes: encodeProducerSnapshot(entries) });
    remarks.fixes.push({ file, action: "write it from the log" });
    dropped.delete(file);
  }
  for (const file of dropped) {
    steps.push({ kind: "side-file", name: basename(file) });
    remarks.fixes.push({ file, action: "remove it" });
  }
  return steps;
}

/** The log decides transactions. A snapshot adds the producers, and the later sequences, whose batches are gone. */
async function deriveProducers(context: Context, log: Log, endOffset: number): Promise<ProducerEntry[]> {
  log.startPhase("replaying producers");
  const state = new ProducerState(context.limits);
  // Verify has reported the damage.
  await log.batches({}, "skip").each((batch) => {
    if (batch.lastOffset < endOffset) state.visit(batch);
  });

  const snapshots = log.snapshots.filter(({ offset }) => offset <= endOffset);
  const saved = readSnapshots(context, log.with({ snapshots }), [])?.entries ?? [];
  const producers = new Map(saved.map((entry) => [entry.producerId, entry]));
  for (const replayed of state.entries()) {
    const known = producers.get(replayed.producerId) ?? replayed;
    const isAhead = (known.producerEpoch - replayed.producerEpoch || known.lastOffset - replayed.lastOffset) > 0;
    const { currentTxnFirstOffset } = replayed;
    producers.set(replayed.producerId, isAhead ? { ...known, currentTxnFirstOffset } : replayed);
  }
  return [...producers.values()];
}
