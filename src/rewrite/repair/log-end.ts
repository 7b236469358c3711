/** How far a log is known to have come, from the files around it. */

import { KsegError } from "../../base/errors.js";
import { IndexView, OFFSET_INDEX } from "../../codec/index/indexes.js";
import { readSnapshots } from "../../inspect/verify/producers.js";
import type { Context } from "../../io/context.js";
import { readFile } from "../../io/files.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Partition } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { Bounds } from "./placement.js";

/** A broker that shuts down in good order flushes all, so its recovery point is the log's end. */
export function reachedOffset(context: Context, partition: Partition): Bounds["reached"] {
  const recoveryPoint = checkpointedOffset(partition, "recoveryPoint") ?? 0;
  const checkpointed = Math.max(recoveryPoint, checkpointedOffset(partition, "highWatermark") ?? 0);
  const isEnd =
    partition.logDirectory?.wasShutDownCleanly === true &&
    recoveryPoint === checkpointed &&
    recoveryPoint > (partition.segments.at(-1)?.baseOffset ?? 0);
  if (isEnd) return { offset: checkpointed, isEnd };
  return { offset: Math.max(checkpointed, readSnapshots(context, partition, [])?.offset ?? 0), isEnd };
}

/** By the offset index, which has no checksum: an entry counts only if all up to it ascend and it has bytes enough. */
export function indexedEndOffset({ disk }: Context, { indexes, baseOffset }: Segment): number {
  let last = { offset: baseOffset - 1, position: -1 };
  if (indexes.index === undefined) return baseOffset;
  try {
    for (const entry of new IndexView(OFFSET_INDEX, readFile(disk, indexes.index), baseOffset)) {
      const [offsets, bytes] = [entry.offset - last.offset, entry.position - last.position];
      if (offsets <= 0 || offsets > bytes) break;
      last = entry;
    }
  } catch (error) {
    if (!(error instanceof KsegError)) throw error;
  }
  return last.offset + 1;
}
