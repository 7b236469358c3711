/**
 * Small pieces of work spend their time waiting for syncs, so several are under way at once: the segments of a partition,
 * and the partitions of a log directory. Large ones gain nothing by that, and would need more free space.
 */

import { MiB } from "../../base/bytes.js";
import type { Context } from "../../io/context.js";
import { totalBytes } from "../../log/segment.js";
import { affectedSegments, type Step } from "./plan.js";

const SMALL_SEGMENT_BYTES = MiB;
const SMALL_PARTITION_BYTES = 8 * MiB;
export const MAX_PARTITIONS = 16;
// A staged segment keeps up to four files open until they are synced, and all of them must fit a usual `ulimit -n` of 1024.
const MAX_SEGMENTS = { alone: 16, besideOtherPartitions: 4 };
// Several times what all that is under way can take, so that no plan's need for space depends on the others.
const AMPLE_FREE_BYTES = 4 * MAX_PARTITIONS * SMALL_PARTITION_BYTES;

export const hasRoomToOverlap = (context: Context, directory: string): boolean =>
  context.overlapsWork && context.disk.freeBytes(directory) >= AMPLE_FREE_BYTES;

const writtenBytes = (step: Step): number => ("estimatedBytes" in step ? step.estimatedBytes : 0);

/** These may set the log directory's clean-shutdown marker aside, which speaks for all its partitions. */
const mayMoveEnd = (step: Step): boolean =>
  step.kind === "restore" || (step.kind === "replace" && (step.size !== undefined || step.segment.kept !== undefined));

const isSmall = (step: Step): boolean =>
  (step.kind === "replace" || step.kind === "reindex") &&
  !mayMoveEnd(step) &&
  Math.max(step.segment.info.size, writtenBytes(step)) <= SMALL_SEGMENT_BYTES;

/** Only the last partition to give up its line can leave a checkpoint absent or empty again. */
const mustComeLast = (step: Step): boolean => step.kind === "checkpoint" && step.whenEmpty !== undefined;

/** Whether a partition's steps may run beside those of others. */
export const isSmallAndSeparate = (steps: readonly Step[]): boolean =>
  !steps.some((step) => mayMoveEnd(step) || mustComeLast(step)) &&
  steps.reduce((sum, step) => sum + writtenBytes(step), totalBytes(affectedSegments(steps))) <= SMALL_PARTITION_BYTES;

/** Runs of small steps of one kind, on different segments, which are staged together. Any other step is a group of its own. */
export function groupSteps(
  steps: readonly Step[],
  { context, directory }: { readonly context: Context; readonly directory: string },
  isBesideOthers: boolean,
): Step[][] {
  const overlaps = steps.filter(isSmall).length > 1 && hasRoomToOverlap(context, directory);
  const maxLength = isBesideOthers ? MAX_SEGMENTS.besideOtherPartitions : MAX_SEGMENTS.alone;
  const baseOf = (step: Step) => affectedSegments([step])[0].baseOffset;
  const groups: Step[][] = [];
  for (const step of steps) {
    const group = groups.at(-1) ?? [];
    const last = group.length < maxLength ? group.at(-1) : undefined;
    if (overlaps && last?.kind === step.kind && isSmall(last) && isSmall(step) && baseOf(last) < baseOf(step))
      group.push(step);
    else groups.push([step]);
  }
  return groups;
}

/** The partitions that are being changed while later ones are planned, by their real paths. */
export class ChangesUnderWay {
  private readonly changes = new Map<string, Promise<unknown>>();
  private failure: { readonly error: unknown } | undefined;

  /** What a change throws is no refusal but a bug, and is thrown again by the next wait. */
  add(directory: string, change: Promise<unknown>): void {
    const ended = change.catch((error) => (this.failure ??= { error })).then(() => this.changes.delete(directory));
    this.changes.set(directory, ended);
  }

  async makeRoom(): Promise<void> {
    if (this.changes.size >= MAX_PARTITIONS) await this.waitFor(Promise.race(this.changes.values()));
  }

  /** Links can give one directory two names. */
  finish(directory: string): Promise<void> {
    return this.waitFor(this.changes.get(directory));
  }

  finishAll(): Promise<void> {
    return this.waitFor(Promise.all(this.changes.values()));
  }

  private async waitFor(changes: Promise<unknown> | undefined): Promise<void> {
    await changes;
    if (this.failure) throw this.failure.error;
  }
}
