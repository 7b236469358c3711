/** The fixes of a log directory's four checkpoints. */

import type { Node } from "../../cluster/node.js";
import { tieringOf } from "../../cluster/tiering.js";
import { readableCheckpointEntries } from "../../codec/files/checkpoints.js";
import { CHECKPOINT_KINDS } from "../../codec/files/names.js";
import { checkCheckpointFiles } from "../../inspect/verify/log-directory.js";
import type { Context } from "../../io/context.js";
import { readIfIntact } from "../../io/files.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import type { LogDirectory } from "../../log/log-directory.js";
import type { Step } from "../engine/plan.js";
import type { RepairRemarks } from "./details.js";

/** From here on, a garbled checkpoint reads as its sound lines. Nothing is written. */
export function readPastGarbling({ disk }: Context, logDirectory: LogDirectory): void {
  const garbled = checkCheckpointFiles(disk, logDirectory).filter(({ kind }) => kind === "checkpoint-garbled");
  for (const kind of CHECKPOINT_KINDS) {
    const path = logDirectory.checkpointPath(kind);
    if (!garbled.some(({ file }) => file === path)) continue;
    // One that is too large to be read has no sound lines.
    logDirectory.standIn(kind, readIfIntact(disk, path, readableCheckpointEntries) ?? []);
  }
}

/** Setting any line writes the whole file, so one partition's plan does it for all. */
export function planGarbled(log: Log, remarks: RepairRemarks): Step[] {
  const { logDirectory } = log;
  if (!logDirectory) return [];
  return [...logDirectory.garbled].map((checkpoint) => {
    const action = `rewrite it with the lines that can be read (${logDirectory.checkpoint(checkpoint).size})`;
    remarks.fixes.push({ file: logDirectory.checkpointPath(checkpoint), action });
    if (checkpoint === "logStart")
      remarks.warnings.push(
        "A partition whose log start cannot be read serves again what was deleted from its first segment.",
      );
    return { kind: "checkpoint", checkpoint, offset: checkpointedOffset(log, checkpoint) };
  });
}

/** A log start at the end would hide every record, so that goes back to the first segment. */
export function planLinesPastEnd(log: Log, node: Node, logEndOffset: number, remarks: RepairRemarks): Step[] {
  const firstOffset = log.segments[0]?.baseOffset ?? logEndOffset;
  const lowered = {
    recoveryPoint: logEndOffset,
    highWatermark: logEndOffset,
    // Under tiered storage, a log start at the first local segment would delete all that is remote.
    logStart: tieringOf(log, node) ? 0 : firstOffset,
    cleaner: firstOffset,
  };
  const wrong = CHECKPOINT_KINDS.filter((kind) => (checkpointedOffset(log, kind) ?? 0) > logEndOffset);
  if (wrong.includes("recoveryPoint") || wrong.includes("highWatermark")) {
    remarks.lacksRecords = true;
    remarks.warnings.push(
      `The log once went past offset ${logEndOffset}, where it now ends. A follower fetches the rest again. If this ` +
        "is the only replica, its broker reuses those offsets, unless you add `salvage`.",
    );
  }
  if (wrong.includes("logStart"))
    remarks.warnings.push("Records that were deleted by raising the log start are served again.");
  return wrong.map((checkpoint) => {
    const offset = lowered[checkpoint];
    const action = `lower this partition's line from ${checkpointedOffset(log, checkpoint)} to ${offset}`;
    remarks.fixes.push({ file: log.logDirectory?.checkpointPath(checkpoint) ?? "", action });
    return { kind: "checkpoint", checkpoint, offset };
  });
}
