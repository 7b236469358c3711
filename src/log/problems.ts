import { type ErrorFields, KsegError } from "../base/errors.js";
import { type Damage, damageError, type LogFile } from "./reader/segment-reader.js";

const MAX_PROBLEMS = 100;

/** What could not be read. Only the first few are kept, since a wrecked log has no end of them. */
export class Problems {
  readonly list: ErrorFields[] = [];
  count = 0;

  /** Anything but a KsegError is a bug, and an interrupt ends the work, so those are thrown again. */
  add(error: unknown): void {
    if (!(error instanceof KsegError) || error.code === "interrupted") throw error;
    if (this.count++ < MAX_PROBLEMS) this.list.push(error.toJSON());
  }

  /** Zeros at the end of the last segment are spare room. */
  addDamage(log: LogFile, damage: Damage): void {
    if (damage.kind !== "zeros" || log.nextBaseOffset !== undefined) this.add(damageError(log, damage));
  }
}
