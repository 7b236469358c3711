import type { Int64 } from "../../base/int64.js";
import { NONE } from "../../codec/batch/layout.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { CodecName } from "../../codec/compression/codec.js";
import type { Context } from "../../io/context.js";
import type { Problems } from "../../log/damage.js";
import type { Segment } from "../../log/segment.js";
import { replaySegment } from "../transactions/coordinator-log.js";

export interface SegmentStats {
  readonly baseOffset: number;
  /** Of its last intact batch; null if it has none. */
  readonly lastOffset: number | null;
  readonly bytes: number;
  readonly batches: number;
  /** Not counting control records. */
  readonly records: number;
  /** The lowest and highest of its batches' largest timestamps; null if no record has one. */
  readonly minTimestamp: bigint | null;
  readonly maxTimestamp: bigint | null;
  /** Of the batches that hold data, in order of appearance. */
  readonly codecs: readonly CodecName[];
}

/** From the batch headers. Only a compressed batch of an old format has to be opened, since its header has no count. */
export async function describeSegment(context: Context, segment: Segment, problems: Problems): Promise<SegmentStats> {
  const codecs = new Set<CodecName>();
  const cursor = new RecordCursor(context.limits);
  let [lastOffset, batches, records] = [NONE as number, 0, 0];
  let [min, max]: Int64[] = [NONE, NONE];
  await replaySegment(context, segment, problems, (batch) => {
    const { maxTimestamp: time, recordCount } = batch;
    lastOffset = batch.lastOffset;
    batches++;
    if (time > max) max = time;
    if (time >= 0 && (min < 0 || time < min)) min = time;
    if (batch.isControl || recordCount === 0) return;
    codecs.add(batch.codec);
    if (recordCount === undefined) for (cursor.open(batch); cursor.next(); ) records++;
    else records += recordCount;
  });
  return {
    baseOffset: segment.baseOffset,
    lastOffset: batches === 0 ? null : lastOffset,
    bytes: segment.info.size,
    batches,
    records,
    minTimestamp: min < 0 ? null : BigInt(min),
    maxTimestamp: max < 0 ? null : BigInt(max),
    codecs: [...codecs],
  };
}
