/** Reads a partition of a coordinator's topic, going on past damage. */

import { locate, MalformedError } from "../../base/errors.js";
import type { PartitionParent } from "../../cluster/locate.js";
import { listPartitions } from "../../cluster/locate.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import type { Problems } from "../../log/damage.js";
import type { PartitionLocation } from "../../log/location.js";
import { logStartOffset, type Partition } from "../../log/log.js";
import { scanSegment } from "../../log/reader/segment-reader.js";
import type { Segment } from "../../log/segment.js";

export const partitionsOfTopic = ({ disk }: Context, parent: PartitionParent, topic: string): PartitionLocation[] =>
  listPartitions(disk, parent).filter(({ name }) => name.topic === topic && name.state === "live");

/** Visits the intact batches from the log start on. Damage, and a MalformedError from `visit`, go to `problems`. */
export async function replayPartition(
  context: Context,
  partition: Partition,
  problems: Problems,
  visit: (batch: BatchView) => void,
): Promise<void> {
  const startOffset = logStartOffset(partition);
  for (const segment of partition.segments) {
    await replaySegment(context, segment, problems, (batch) => {
      if (batch.lastOffset >= startOffset) visit(batch);
    });
  }
}

/** The same for all of one segment. */
export async function replaySegment(
  context: Context,
  segment: Segment,
  problems: Problems,
  visit: (batch: BatchView) => void,
): Promise<void> {
  const visitSafely = (batch: BatchView) => {
    try {
      visit(batch);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      problems.add(locate(error, segment.path, batch.position));
    }
  };
  await scanSegment(context, segment, visitSafely, { onDamage: (damage) => problems.addDamage(segment, damage) });
}
