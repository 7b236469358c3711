import type { Int64 } from "../../base/int64.js";
import { NONE } from "../../codec/batch/layout.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { CodecName } from "../../codec/compression/codec.js";
import type { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";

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

export async function listSegments(log: Log, problems: Problems): Promise<SegmentStats[]> {
  log.startPhase("reading batch headers");
  const segments: SegmentStats[] = [];
  for (const segment of log.segments) segments.push(await describeSegment(log, segment, problems));
  const { doubt } = await log.end();
  if (doubt) problems.add(doubt);
  return segments;
}

/** From the batch headers. Only a compressed batch of an old format has to be opened, since its header has no count. */
async function describeSegment(log: Log, segment: Segment, problems: Problems): Promise<SegmentStats> {
  const codecs = new Set<CodecName>();
  const cursor = new RecordCursor(log.context.limits);
  let [lastOffset, batches, records] = [NONE as number, 0, 0];
  let [min, max]: Int64[] = [NONE, NONE];
  await log.batches({ segments: [segment] }, problems).each((batch) => {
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
    bytes: log.sizeOf(segment),
    batches,
    records,
    minTimestamp: min < 0 ? null : BigInt(min),
    maxTimestamp: max < 0 ? null : BigInt(max),
    codecs: [...codecs],
  };
}
