/** What a walk can meet besides intact batches, and what it may mean to the caller. */

import { catchMalformed, DAMAGE_REMEDY, type ErrorFields, KsegError, MalformedError } from "../base/errors.js";
import { NONE } from "../codec/batch/layout.js";
import type { BatchView } from "../codec/batch/view.js";
import type { LogFile } from "./segment.js";

/** A range of a log that holds no batch that can be believed. */
export interface Damage {
  /**
   * - `bad-crc`, `bad-offsets`: one whole batch, which the walk's `batch` shows
   * - `out-of-order`, `overlap`: the same, intact but for offsets that clash with its neighbours or the next segment
   * - `bad-framing`: bytes that are no batch
   * - `torn`: the file ends inside a batch
   * - `zeros`: only zeros remain, as in a preallocated file
   */
  readonly kind: "bad-crc" | "bad-offsets" | "out-of-order" | "overlap" | "bad-framing" | "torn" | "zeros";
  readonly position: number;
  readonly size: number;
  readonly problem: string;
  /** Set if the range is one batch of this magic whose CRC holds, so that only its length or magic is wrong. */
  readonly wholeMagic?: number;
}

/** What a visitor or a damage handler returns to end a walk early. */
export const STOP = "stop" as const;
/** What a damage handler returns to have a whole batch visited in spite of its damage. */
export const VISIT = "visit" as const;

/**
 * What damage means to the caller of a walk.
 *
 * - `refuse`: it is thrown, with its place
 * - `stop`: the walk ends there
 * - `skip`: for a caller that has reported it already, or takes only hints. Every batch whose CRC holds is visited
 * - a `Problems`: it is collected, and the walk goes on
 * - a handler, which is also told of the zeros that end a preallocated active segment
 *
 * Under `skip` and `Problems`, records that the visitor cannot decode count as damage too.
 */
export type DamagePolicy<File = LogFile> = "refuse" | "stop" | "skip" | Problems | DamageHandler<File>;

export type DamageHandler<File = LogFile> = (
  damage: Damage,
  batch: BatchView,
  segment: File,
  // biome-ignore lint/suspicious/noConfusingVoidType: most handlers return nothing
) => typeof STOP | typeof VISIT | void;

/** The batch's CRC holds, and only its base offset, which no CRC covers, cannot be right. */
export const isMisplaced = ({ kind }: Damage): boolean => kind === "out-of-order" || kind === "overlap";

/** Whether this is the room that `log.preallocate` leaves in the active segment. */
export const isSpareRoom = ({ nextBaseOffset }: LogFile, { kind }: Damage): boolean =>
  nextBaseOffset === undefined && kind === "zeros";

/** Whether this is just where a running or killed broker had got to: its spare room, or its unfinished last write. */
export const isUnwrittenTail = ({ nextBaseOffset }: LogFile, { kind }: Damage): boolean =>
  nextBaseOffset === undefined && (kind === "zeros" || kind === "torn");

/** Whether a COMMIT or ABORT may be lost here. The control bit or the magic may be what is damaged, so a marker's shape counts too. */
export function mayHideMarker(segment: LogFile, damage: Damage, batch: BatchView): boolean {
  if (damage.kind === "bad-framing" || damage.kind === "torn" || damage.kind === "zeros")
    return !isUnwrittenTail(segment, damage);
  return (
    batch.isControl ||
    batch.magic < 2 ||
    (batch.recordCount === 1 && batch.producerId !== NONE && batch.baseSequence === NONE)
  );
}

export const damageError = (segment: LogFile, { problem, position }: Damage): KsegError =>
  new MalformedError(problem, { file: segment.path, position, remedy: DAMAGE_REMEDY });

const MAX_PROBLEMS = 100;

/** What could not be read. Only the first few are kept, since a wrecked log has no end of them. */
export class Problems {
  readonly list: ErrorFields[] = [];
  count = 0;

  /** Anything but a KsegError is a bug, and an interrupt ends the work, so those are thrown again. */
  add(error: unknown): void {
    if (!(error instanceof KsegError) || error.code === "interrupted") throw error;
    this.count++;
    // Two walks may meet the same damage, and a doubt ends with the words of the damage that causes it.
    const slot = this.list.findIndex(
      ({ file, position, problem }) =>
        file === error.file &&
        position === error.position &&
        (problem.endsWith(error.problem) || error.problem.endsWith(problem)),
    );
    if (slot < 0 && this.list.length < MAX_PROBLEMS) this.list.push(error.toJSON());
    else if (slot >= 0 && error.problem.length > this.list[slot].problem.length) this.list[slot] = error.toJSON();
  }

  addDamage(segment: LogFile, damage: Damage): void {
    if (!isSpareRoom(segment, damage)) this.add(damageError(segment, damage));
  }
}

/** What `read` gives, or undefined if the bytes that it reads break their format. */
export function unlessMalformed<T>(read: () => T): T | undefined {
  const outcome = catchMalformed(read);
  return outcome instanceof MalformedError ? undefined : outcome;
}
