import { type ErrorFields, usageError } from "../../base/errors.js";
import { locateTarget } from "../../cluster/locate.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { checkpointedOffset } from "../../log/location.js";
import { Log } from "../../log/log.js";
import { mtimeMsOf, type Segment } from "../../log/segment.js";

/** One segment's files. */
export interface SegmentDescription {
  /** No record in it has a lower offset. After compaction the first may have a higher one. */
  readonly baseOffset: number;
  /** The path of its `.log`, which `readRecords`, `readBatches` and `verify` take. */
  readonly file: string;
  /** Of the `.log`, like `modifiedAt`. */
  readonly sizeBytes: number;
  /** In epoch milliseconds. */
  readonly modifiedAt: bigint;
  /** The path of each index, or null where there is none. */
  readonly indexes: {
    readonly index: string | null;
    readonly timeindex: string | null;
    readonly txnindex: string | null;
  };
}

/** A partition at one moment. It holds nothing open. */
export interface PartitionDescription {
  readonly directory: string;
  /** Null, like `partition`, for a renamed copy. */
  readonly topic: string | null;
  readonly partition: number | null;
  /** The first offset that consumers may read. It can lie inside a segment. */
  readonly logStartOffset: number;
  /** The offset after the last intact batch. */
  readonly logEndOffset: number;
  /** Why that may not be the true end. */
  readonly endDoubt?: ErrorFields;
  /** As checkpointed in its log directory, or null if it is not. */
  readonly highWatermark: number | null;
  /** Of the data in the `.log` files. Preallocated zeros do not count. */
  readonly sizeBytes: number;
  /** Oldest first. The last is the active one. */
  readonly segments: readonly SegmentDescription[];
}

export async function describePartition(directory: string, options: CommonOptions = {}): Promise<PartitionDescription> {
  const context = new Context(options);
  context.throwIfInterrupted();
  const target = locateTarget(context.disk, directory);
  if (target.kind !== "partition") {
    throw usageError({
      code: "not-kafka-data",
      file: directory,
      problem: `this is a ${target.kind === "file" ? "file" : "whole log directory"}, not a partition`,
      remedy: "name a partition's directory, such as orders-0",
    });
  }
  const log = await Log.open(context, target.location);
  const end = await log.end();
  return {
    directory,
    topic: log.name?.topic ?? null,
    partition: log.name?.partition ?? null,
    logStartOffset: log.startOffset,
    logEndOffset: end.offset,
    ...(end.doubt && { endDoubt: end.doubt.toJSON() }),
    highWatermark: checkpointedOffset(log, "highWatermark") ?? null,
    sizeBytes: log.bytes(),
    segments: log.segments.map((segment) => ({
      ...describeSegment(segment),
      sizeBytes: log.sizeOf(segment),
    })),
  };
}

export function describeSegment(segment: Segment): SegmentDescription {
  const { index = null, timeindex = null, txnindex = null } = segment.indexes;
  return {
    baseOffset: segment.baseOffset,
    file: segment.path,
    sizeBytes: segment.info.size,
    modifiedAt: BigInt(mtimeMsOf(segment)),
    indexes: { index, timeindex, txnindex },
  };
}
