/** Reads a partition of a coordinator's topic, going on past damage. */
import { locate, MalformedError } from "../base/errors.js";
import type { BatchView } from "../format/batch-view.js";
import type { Context } from "../storage/context.js";
import { listPartitions, type PartitionLocation } from "../storage/locate.js";
import type { LogDirectory } from "../storage/log-directory.js";
import { logStartOffset, type Partition } from "../storage/partition.js";
import type { Segment } from "../storage/segment.js";
import { scanSegment } from "../storage/segment-reader.js";
import type { Problems } from "./problems.js";

export const partitionsOfTopic = ({ disk }: Context, logDirectory: LogDirectory, topic: string): PartitionLocation[] =>
  listPartitions(disk, logDirectory).filter(({ name }) => name.topic === topic && name.state === "live");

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
