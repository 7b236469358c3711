/** Whether the older part of a log lies in tiered storage, by all that its node and its own files show. */

import { unlessMalformed } from "../log/damage.js";
import type { Log } from "../log/log.js";
import type { Node, Tiering } from "./node.js";
import { isTieringSettingKnown } from "./settings/settings.js";

/** Undefined if nothing suggests it. */
export function tieringOf(log: Log, node: Node): Tiering | undefined {
  if (log.fileNames.some((name) => name.endsWith(".tierstate")))
    return { isCertain: true, reason: "it has a .tierstate file" };
  const outside = node.tieringOf(log);
  const isRuledOut = isTieringSettingKnown(node.settingsOf(log));
  if (outside?.isCertain || isRuledOut) return outside;

  if (unlessMalformed(() => log.remoteStartOffset) !== undefined) {
    const reason = `its log starts at offset ${log.remoteStartOffset}, below its first segment`;
    return outside ? { isCertain: true, reason: `${reason}, and ${outside.reason}` } : { isCertain: false, reason };
  }
  const firstEpochStart = log.leaderEpochs()?.[0]?.startOffset ?? Number.POSITIVE_INFINITY;
  const reachesBelow = firstEpochStart < (log.segments[0]?.baseOffset ?? 0);
  return (
    outside ??
    (reachesBelow ? { isCertain: false, reason: "its leader epochs begin below its first segment" } : undefined)
  );
}
