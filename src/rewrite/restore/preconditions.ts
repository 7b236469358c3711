/**
 * Checks on nodes that an earlier run has changed. A journal is followed without planning again, and a reboot or an operator
 * may have changed the node in the meantime. These only read.
 */

import { dirname, join } from "node:path";
import { refusal } from "../../base/errors.js";
import type { Node } from "../../cluster/node.js";
import {
  kraftSnapshotEndOf,
  META_PROPERTIES_FILE,
  METADATA_PARTITION,
  offsetFileName,
  partitionKey,
} from "../../codec/files/names.js";
import { nodesText } from "../../inspect/cluster/partition.js";
import type { Context } from "../../io/context.js";
import type { Disk } from "../../io/disk.js";
import type { Footprint } from "../engine/plan.js";
import { isCopyOf } from "../set-aside/move.js";
import { contentsOf, identityOf, type Journal, movedFolder } from "./journal.js";
import type { NodeChange } from "./node-change.js";
import type { RestorePlan } from "./plan-file.js";
import { listed } from "./report.js";

const ABANDON =
  "remove the kseg.restore lines from each meta.properties of the node, correct its node.id, keep the backup, and plan again";

export async function requireResumable(context: Context, change: NodeChange, plan: RestorePlan): Promise<void> {
  const { disk } = context;
  requireSameDisks(disk, change.journal);
  requireNotStarted(disk, change);
  requireInSyncReplicas(disk, change, plan);
  if (!change.isCleared) await requireWholeCopies(context, change);
}

/** An empty mount point would get the disk's identity, and the node would start with its replicas empty and in sync. */
export function requireSameDisks(disk: Disk, { directories, nodeId }: Journal): void {
  for (const { path, id, identity } of directories) {
    const isUnchanged = contentsOf(disk, join(path, META_PROPERTIES_FILE)) === (identity.before?.bytes ?? null);
    if (isUnchanged || identityOf(disk, path)?.directoryId === id) continue;
    throw refusal({
      code: "needs-every-node",
      file: path,
      problem: `this directory of node ${nodeId} is missing, empty, or not the one that the restore began on`,
      remedy: `mount its disk here and run this again; if the disk is lost, ${ABANDON}`,
    });
  }
}

/** A held node starts if someone corrects its `node.id`. The metadata log that it then writes is in no backup. */
export function requireNotStarted(disk: Disk, { journal, isCleared }: NodeChange): void {
  const folder = join(journal.metadataDirectory, METADATA_PARTITION);
  const mayBeOldLog =
    !isCleared &&
    journal.directories.some(({ path, moved }) => path === dirname(folder) && moved.includes(METADATA_PARTITION));
  if (mayBeOldLog || footprintOf(disk, folder).bytes === 0) return;
  throw refusal({
    code: "moved-on",
    file: folder,
    problem: `node ${journal.nodeId} was started in the middle of its restore`,
    remedy: ABANDON,
  });
}

/** An in-sync replica without a folder could lead with an empty log, and the others would truncate theirs to match. */
function requireInSyncReplicas(disk: Disk, { journal, backup, isCleared }: NodeChange, plan: RestorePlan): void {
  const present = new Set<string>();
  for (const { path, renamed, moved } of journal.directories) {
    const names = new Set(disk.stat(path) ? disk.list(path) : []);
    if (!isCleared) for (const name of moved) names.delete(name);
    for (const { from, to } of renamed) if (names.has(from)) names.add(to);
    for (const name of names) present.add(name);
  }
  const missing = plan.summary.topics.flatMap(({ name: topic, partitions }) =>
    partitions
      .filter(({ isr, logEndOffset }) => logEndOffset !== null && isr.includes(journal.nodeId))
      .map(({ partition }) => partitionKey({ topic, partition }))
      .filter((key) => !present.has(key)),
  );
  if (missing.length === 0) return;
  throw refusal({
    code: "source-changed",
    file: backup,
    problem: `node ${journal.nodeId} no longer has ${listed(missing)}, which the plan has as in sync there`,
    remedy: "put the folders back, or run `kseg undo` on every node and plan again",
  });
}

/** A folder that is in both places is about to be removed from the node. */
async function requireWholeCopies(context: Context, { journal, backup }: NodeChange): Promise<void> {
  const { disk } = context;
  for (const [slot, { path, moved }] of journal.directories.entries()) {
    for (const name of moved) {
      const [original, copy] = [join(path, name), join(movedFolder(backup, slot), name)];
      if (!disk.stat(original) || !disk.stat(copy) || (await isCopyOf(context, original, copy))) continue;
      throw refusal({
        code: "backup-damaged",
        file: copy,
        problem: `this differs from ${original}, which it is the backup of`,
        remedy: "move it out of the backup and run this again, which copies it anew",
      });
    }
  }
}

/** Each would know only its own replicas, and their snapshots may have one name, so that Kafka takes them for equal. */
export function requireOnePlan(nodes: readonly Node[]): void {
  const [first, ...others] = nodes.flatMap((node) => {
    const file = restoredSnapshotOf(node);
    return file === undefined ? [] : { id: node.id ?? -1, file, bytes: contentsOf(node.disk, file) };
  });
  const other = others.find(({ bytes }) => bytes !== first.bytes);
  if (!other) return;
  throw refusal({
    code: "other-plan",
    file: other.file,
    problem: `${nodesText([first.id, other.id])} were restored with different plans, and starting them could delete records`,
    remedy: "run `kseg undo` on each, then restore all nodes with one command or one saved plan",
  });
}

export const awaitsFirstStart = (node: Node): boolean => restoredSnapshotOf(node) !== undefined;

/** Only a restore leaves a metadata log with nothing but a snapshot and an empty segment: a start adds to it at once. */
function restoredSnapshotOf({ disk, metadata }: Node): string | undefined {
  if (!metadata) return undefined;
  const { directory, endOffset } = metadata;
  const names = disk.list(directory);
  const snapshot = names.find((name) => kraftSnapshotEndOf(name) === endOffset);
  const isRestored = snapshot && names.length === 2 && names.includes(offsetFileName(endOffset, "log"));
  return isRestored ? join(directory, snapshot) : undefined;
}

export function footprintOf(disk: Disk, folder: string): Footprint {
  const logs = (disk.stat(folder)?.kind === "directory" ? disk.list(folder) : []).filter((name) =>
    name.endsWith(".log"),
  );
  return {
    segments: logs.length,
    bytes: logs.reduce((sum, name) => sum + (disk.stat(join(folder, name))?.size ?? 0), 0),
  };
}
