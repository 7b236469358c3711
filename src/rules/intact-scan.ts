import { MalformedError } from "../base/errors.js";
import type { BatchView } from "../format/batch-view.js";
import type { Context } from "../storage/context.js";
import type { Segment } from "../storage/segment.js";
import { scanSegment } from "../storage/segment-reader.js";

/**
 * Visits a segment's batches for a decision that must not rest on damage: it throws at the first bad batch, and at offsets
 * out of order, which no CRC guards. Returns the offset and the byte behind the last batch.
 */
export async function scanIntact(
  context: Context,
  segment: Segment,
  visit: (batch: BatchView) => void,
): Promise<{ endOffset: number; endPosition: number }> {
  const { nextBaseOffset = Number.POSITIVE_INFINITY } = segment;
  let endOffset = segment.baseOffset;
  let endPosition = 0;
  await scanSegment(context, segment, (batch) => {
    if (batch.baseOffset < endOffset) {
      throw new MalformedError(`the batch has offset ${batch.baseOffset}, where at least ${endOffset} is due`);
    }
    if (batch.lastOffset >= nextBaseOffset) {
      throw new MalformedError(
        `the batch reaches offset ${batch.lastOffset}, but the next segment starts at ${nextBaseOffset}`,
      );
    }
    endOffset = batch.lastOffset + 1;
    endPosition = batch.position + batch.size;
    visit(batch);
  });
  return { endOffset, endPosition };
}
