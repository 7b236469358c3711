/** Removes producer snapshots that a broker would drop, and writes the one that it must find. */

import { basename, join } from "node:path";
import { offsetFileName } from "../../codec/files/names.js";
import { encodeProducerSnapshot, type ProducerEntry } from "../../codec/files/producer-snapshot.js";
import type { Finding } from "../../inspect/verify/findings.js";
import { readSnapshots } from "../../inspect/verify/producers.js";
import type { Context } from "../../io/context.js";
import type { Partition } from "../../log/log.js";
import { ProducerState } from "../../log/producer-state.js";
import type { Step } from "../engine/plan.js";
import type { Account } from "./details.js";
import { baseOffsetOf } from "./indexes.js";

export interface SnapshotSituation {
  /** As it will be. */
  readonly partition: Partition;
  readonly findings: readonly Finding[];
  /** Absent while damage hides it. */
  readonly logEndOffset: number | undefined;
  readonly isRolled: boolean;
}

/** With no snapshot at all, a broker that was shut down in good order forgets its producers. So the new one comes first. */
export async function planSnapshots(context: Context, situation: SnapshotSituation, account: Account): Promise<Step[]> {
  const { partition, findings, logEndOffset, isRolled } = situation;
  const having = (code: Finding["code"]) => findings.filter((finding) => finding.code === code).map(({ file }) => file);
  const dropped = new Set([...having("snapshot-corrupt"), ...having("snapshot-past-end")]);
  const staying = partition.snapshots.filter(({ path }) => !dropped.has(path));
  const losesNewest = dropped.has(partition.snapshots.at(-1)?.path ?? "");
  const isLacking =
    (losesNewest || isRolled || having("snapshot-missing").length > 0) && staying.at(-1)?.offset !== logEndOffset;
  const offsets = new Set([...having("snapshot-wrong").map(baseOffsetOf), isLacking ? logEndOffset : undefined]);
  const steps: Step[] = [];
  for (const offset of offsets) {
    if (offset === undefined) continue;
    const name = offsetFileName(offset, "snapshot");
    const file = join(partition.directory, name);
    const entries = await deriveProducers(context, partition.with({ snapshots: staying }), offset);
    steps.push({ kind: "side-file", name, bytes: encodeProducerSnapshot(entries) });
    account.fixes.push({ file, action: "write it from the log" });
    dropped.delete(file);
  }
  for (const file of dropped) {
    steps.push({ kind: "side-file", name: basename(file) });
    account.fixes.push({ file, action: "remove it" });
  }
  return steps;
}

/** The log decides transactions. A snapshot adds the producers, and the later sequences, whose batches are gone. */
async function deriveProducers(context: Context, partition: Partition, endOffset: number): Promise<ProducerEntry[]> {
  partition.startPhase("replaying producers");
  const state = new ProducerState(context.limits);
  // Verify has reported the damage.
  await partition.batches({}, "skip").each((batch) => {
    if (batch.lastOffset < endOffset) state.visit(batch);
  });

  const snapshots = partition.snapshots.filter(({ offset }) => offset <= endOffset);
  const saved = readSnapshots(context, partition.with({ snapshots }), [])?.entries ?? [];
  const producers = new Map(saved.map((entry) => [entry.producerId, entry]));
  for (const replayed of state.entries()) {
    const known = producers.get(replayed.producerId) ?? replayed;
    const isAhead = (known.producerEpoch - replayed.producerEpoch || known.lastOffset - replayed.lastOffset) > 0;
    const { currentTxnFirstOffset } = replayed;
    producers.set(replayed.producerId, isAhead ? { ...known, currentTxnFirstOffset } : replayed);
  }
  return [...producers.values()];
}
