/**
 * Checks every CRC, so that damage is met before anything is written, and compresses a sample. For a plan it also decodes every
 * batch that is to change. A run that writes leaves that to the pass that writes, which checks a segment before it replaces it.
 */

import { ByteBuilder, KiB, MiB } from "../../base/bytes.js";
import { refusal } from "../../base/errors.js";
import { V2 } from "../../codec/batch/layout.js";
import { checkRecords, checkWrapperEnd, RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Log } from "../../log/log.js";
import { rangeTask, scanRanges, wholeSegments } from "../../log/ranges.js";
import type { LogFile } from "../../log/segment.js";
import { isRecompressed, type RecompressEdit, recompressEditor } from "../engine/editors.js";

// The first batches of each range are compressed on trial, and then one byte in this many.
const ALWAYS_TRIED_BYTES = 64 * KiB;
const TRIED_ONE_IN = 128;
// No codec makes its input larger by more than a sixth, plus its framing.
const WORST_GROWTH = 1.25;

interface TrialParams {
  readonly edit: RecompressEdit;
  readonly willWrite: boolean;
}

const NO_COUNTS = { batches: 0, batchesRecompressed: 0, batchesOversized: 0, batchesNewToCodec: 0, estimatedBytes: 0 };

export type TrialCounts = typeof NO_COUNTS;

export function addCounts(all: readonly TrialCounts[]): TrialCounts {
  const sum = { ...NO_COUNTS };
  for (const counts of all) for (const name of Object.keys(sum) as (keyof TrialCounts)[]) sum[name] += counts[name];
  return sum;
}

/** The counts of each segment. */
export async function trySegments({ context, segments }: Log, params: TrialParams): Promise<TrialCounts[]> {
  const trials = new Map<LogFile, TrialCounts>(segments.map((segment) => [segment, NO_COUNTS]));
  const stretches = wholeSegments(segments, () => params);
  await scanRanges(context, tryRange, stretches, {
    summary: (counts, { log }) => trials.set(log, addCounts([trials.get(log) ?? NO_COUNTS, counts])),
  });
  return [...trials.values()];
}

export const tryRange = rangeTask<TrialParams, TrialCounts>({
  module: import.meta.url,
  name: "tryRange",
  // The far costlier pass that writes comes after it.
  bytesPerWorker: 12 * MiB,
  strideBytes: 4 * MiB,
  open(context, { edit, willWrite }) {
    const records = new RecordCursor(context.limits);
    const counts = { ...NO_COUNTS };
    const recompress = recompressEditor(edit, context.limits, counts);
    const result = new ByteBuilder();
    // Of the batches that change: all as stored; those decoded, as stored and uncompressed; those tried, uncompressed and after.
    const bytes = { stored: 0, decodedStored: 0, decodedPlain: 0, tried: 0, triedResult: 0 };
    const plainSoFar = () => bytes.decodedPlain * (bytes.stored / Math.max(bytes.decodedStored, 1));
    const tryBatch = (batch: BatchView) => {
      requireFormatHas(edit, batch);
      counts.batchesRecompressed++;
      if (batch.codec !== edit.codec) counts.batchesNewToCodec++;
      const isSampled = bytes.tried <= ALWAYS_TRIED_BYTES + plainSoFar() / TRIED_ONE_IN;
      bytes.stored += batch.size;
      // The pass that writes does not look inside an old wrapper.
      if (willWrite && !isSampled && batch.magic === 2) return;
      checkRecords(batch, records);
      checkWrapperEnd(batch, records);
      const plainBytes = (batch.magic === 2 ? V2.headerBytes : 0) + records.payloadEnd - records.payloadStart;
      bytes.decodedStored += batch.size;
      bytes.decodedPlain += plainBytes;
      const { maxMessageBytes } = edit;
      const mightBeOversized = plainBytes * WORST_GROWTH + KiB > maxMessageBytes && batch.size <= maxMessageBytes;
      if (!isSampled && !mightBeOversized) return;
      recompress(batch, result.clear());
      bytes.tried += plainBytes;
      bytes.triedResult += result.length;
    };
    return {
      onDamage: "refuse",
      visit(batch) {
        counts.batches++;
        if (isRecompressed(batch, edit)) tryBatch(batch);
        else counts.estimatedBytes += batch.size;
      },
      finish() {
        if (bytes.tried > 0) counts.estimatedBytes += Math.round((plainSoFar() * bytes.triedResult) / bytes.tried);
        return counts;
      },
    };
  },
});

function requireFormatHas({ codec }: RecompressEdit, { magic, lastOffset }: BatchView): void {
  if (magic === 2 || codec !== "zstd") return;
  const problem = `the batch at offset ${lastOffset} is in message format v${magic}, which has no zstd`;
  throw refusal({ code: "zstd-needs-v2", problem, remedy: "choose gzip, snappy or lz4 for this partition" });
}
