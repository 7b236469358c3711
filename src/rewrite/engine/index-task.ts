/** Reads a segment on all threads, and builds its offset and time indexes. */

import { dataViewOf, MiB } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { readInt64, writeInt64 } from "../../base/int64.js";
import { IndexBuilder } from "../../codec/index/indexes.js";
import type { Context } from "../../io/context.js";
import { rangeTask, scanRanges } from "../../log/ranges.js";
import type { Segment } from "../../log/segment.js";

/** For each batch: float64 position, float64 last offset, int64 largest timestamp. */
const ROW_BYTES = 24;

export const listBatches = rangeTask<"refuse" | "skip", null>({
  module: import.meta.url,
  name: "listBatches",
  bytesPerWorker: 96 * MiB,
  strideBytes: 4 * MiB,
  open: (_context, onDamage, output) => ({
    onDamage,
    visit(batch) {
      const at = output.claim(ROW_BYTES);
      output.view.setFloat64(at, batch.position);
      output.view.setFloat64(at + 8, batch.lastOffset);
      writeInt64(output.view, at + 16, batch.maxTimestamp);
      output.flushIfFull();
    },
    finish: () => null,
  }),
});

export async function buildIndexes(
  context: Context,
  log: Segment,
  { intervalBytes, skipsDamage }: { intervalBytes: number; skipsDamage?: boolean },
): Promise<ReturnType<IndexBuilder["finish"]>> {
  const build = async (onDamage: "refuse" | "skip") => {
    const builder = new IndexBuilder(log.baseOffset, intervalBytes);
    // Finding the next real batch after damage needs the offsets before it.
    const stretch = { log, from: 0, to: log.info.size, params: onDamage, isIndivisible: onDamage === "skip" };
    await scanRanges(context, listBatches, [stretch], {
      bytes(bytes) {
        const view = dataViewOf(bytes);
        for (let at = 0; at < bytes.length; at += ROW_BYTES)
          builder.add(view.getFloat64(at), view.getFloat64(at + 8), readInt64(view, at + 16));
      },
    });
    return builder.finish();
  };
  return build("refuse").catch((error) => {
    if (skipsDamage && error instanceof MalformedError) return build("skip");
    throw error;
  });
}
