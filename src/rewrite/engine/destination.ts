import { invariant, type KsegError, refusal } from "../../base/errors.js";
import { formatBytes } from "../../base/human.js";
import type { PartitionName } from "../../codec/files/names.js";
import type { Context } from "../../io/context.js";
import type { PartitionLocation } from "../../log/location.js";
import { Log } from "../../log/log.js";

import type { LogDirectory } from "../../log/log-directory.js";
import { type Footprint, footprintOf, type Plan, type StepOf } from "./plan.js";

/** What checking a plan against its destination yields. */
export interface Assignment {
  readonly peakExtraBytes: number;
  readonly notes: readonly string[];
  /** Makes the change, beside others if `mayOverlap` allowed that, and returns what the partition then takes. */
  carryOut(isOverlapped: boolean): Promise<Footprint>;
}

/** Where a job's changes go: into the partitions themselves, or into a copy. */
export interface Destination {
  /** Only reads, and throws if the plan could not be carried out. */
  assign(log: Log, plan: Plan<unknown>): Promise<Assignment>;
  /** Whether the plan may be carried out while other partitions are planned and changed. */
  mayOverlap?(log: Log, plan: Plan<unknown>): boolean;
  /** In place, for a partition that needs no change. */
  confirmUnchanged?(log: Log): Promise<void>;
  /** For a partition that is not changed. */
  passOver(location: PartitionLocation): Promise<void>;
  /** After the last partition, unless the job was stopped. */
  finish(): void;
  release(): void;
}

/** Opens a partition anew after its plan was carried out, and holds it to the end offset that the plan promised. */
export async function confirmResult(
  context: Context,
  location: PartitionLocation,
  plan: Plan<unknown>,
): Promise<Footprint> {
  const result = await Log.open(context, location);
  // With no segment, the end is the checkpointed start, which a copy gets only later.
  invariant(
    result.segments.length === 0 || (await result.end()).storedOffset === plan.logEndOffset,
    "the log ends where its plan said",
  );
  return footprintOf(result);
}

export function applyCheckpoint(logDirectory: LogDirectory, name: PartitionName, step: StepOf<"checkpoint">): void {
  const { checkpoint, offset, whenEmpty, isCleanerAdvance } = step;
  if (isCleanerAdvance && offset !== undefined) logDirectory.advanceCleaner(name, offset);
  else logDirectory.setCheckpoint(checkpoint, name, offset, whenEmpty);
}

export const noSpace = (
  file: string,
  neededBytes: number,
  freeBytes: number,
  remedy = "free some first, for instance with `kseg retain`, or write to another disk with `output`",
): KsegError =>
  refusal({
    code: "no-space",
    file,
    problem: `this needs about ${formatBytes(neededBytes)} of free space, and ${formatBytes(freeBytes)} is free`,
    remedy,
  });
