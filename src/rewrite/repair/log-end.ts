/** How far a log is known to have come, from the files around it. */

import { KsegError } from "../../base/errors.js";
import { IndexView, OFFSET_INDEX } from "../../codec/index/indexes.js";
import { readSnapshots } from "../../inspect/verify/producers.js";
import type { Context } from "../../io/context.js";
import { readFile } from "../../io/files.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";
import type { Reached } from "../../log/tail.js";

/** Unless the checkpoints give the very end, the newest snapshot may show more. */
export function reachedOffset(log: Log): Reached {
  const { offset, isEnd } = log.checkpointedEnd();
  return { offset: isEnd ? offset : Math.max(offset, readSnapshots(log.context, log, [])?.offset ?? 0), isEnd };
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
