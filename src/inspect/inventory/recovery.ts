/** Where a start that recovers a log would cut it. A copy that is cut there must not be made the leader. */

import type { Node } from "../../cluster/node.js";
import { isSetAside, parsePartitionName } from "../../codec/files/names.js";
import type { Log } from "../../log/log.js";
import type { LogDirectory } from "../../log/log-directory.js";
import type { Segment } from "../../log/segment.js";
import type { Finding } from "../verify/findings.js";
import { checkpointOf } from "../verify/log-directory.js";

/** The log directories that start without a clean-shutdown marker: after a crash, or once `restore` takes folders back. */
export const directoriesToRecover = ({ directories, isRunning }: Node): ReadonlySet<LogDirectory | undefined> =>
  new Set(
    directories
      .filter(
        ({ logDirectory, names }) =>
          !isRunning &&
          (!logDirectory.wasShutDownCleanly ||
            names.flatMap((name) => parsePartitionName(name) ?? []).some(isSetAside)),
      )
      .map(({ logDirectory }) => logDirectory),
  );

/** `restore` gives a folder that it takes back its log end as the recovery point. */
export function segmentsToRecover(log: Log): readonly Segment[] {
  if (log.name && isSetAside(log.name)) return log.segments.slice(-1);
  const recoveryPoint = checkpointOf(log, "recoveryPoint") ?? 0;
  return log.segments.filter(({ nextBaseOffset }) => nextBaseOffset === undefined || nextBaseOffset > recoveryPoint);
}

/** Undefined unless intact records follow the damage. */
export function cutOffsetOf(
  segments: readonly Segment[],
  findings: readonly Finding[],
  endOffset: number,
): number | undefined {
  const offsets = segments.flatMap(({ path, baseOffset, nextBaseOffset }) =>
    findings
      .filter(({ code, file }) => file === path && /^(bad-crc|bad-framing|zero-tail|torn-tail)$/.test(code))
      .filter(
        ({ code, offset = 0, lastOffset = offset }) =>
          (nextBaseOffset !== undefined || code.startsWith("bad-")) && lastOffset + 1 < endOffset,
      )
      .map(({ offset }) => offset ?? baseOffset),
  );
  return offsets.length > 0 ? Math.min(...offsets) : undefined;
}
