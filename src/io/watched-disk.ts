import { KsegError } from "../base/errors.js";
import { type Disk, hasErrorCode } from "./disk.js";

/**
 * The same disk, telling of each call that fails. Readers take a file that they cannot read for one that is not there, and
 * go on with less knowledge. A writer must not build on that.
 */
export function watchedDisk(disk: Disk, onFailure: (error: KsegError) => void): Disk {
  const watch = <T extends object>(target: T): T =>
    new Proxy(target, {
      get(_, name) {
        const member = Reflect.get(target, name);
        if (typeof member !== "function") return member;
        return (...args: unknown[]) => {
          try {
            const result = member.apply(target, args);
            return name === "open" ? watch(result) : result;
          } catch (error) {
            if (error instanceof KsegError && !hasErrorCode(error, "not-found")) onFailure(error);
            throw error;
          }
        };
      },
    });
  return watch(disk);
}
