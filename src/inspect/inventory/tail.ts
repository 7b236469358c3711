/** What an inventory reads of a log: its tail, and with `deep` a few places before it. */

import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { crc32 } from "../../codec/crc.js";
import type { DamageHandler } from "../../log/damage.js";
import { isSpareRoom, STOP, unlessMalformed } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import type { Segment } from "../../log/segment.js";

/** The tail is the batches that hold the last few offsets, from the index entry before them. */
export const TAIL_OFFSETS = 16;

/**
 * Near `endOffset` every offset, and ever fewer towards 0: the last two multiples of each power of two. So two replicas
 * that end at different offsets still have samples in common.
 */
function sampleOffsets(startOffset: number, endOffset: number): number[] {
  const offsets = new Set([startOffset]);
  for (let step = 1; step < endOffset; step *= 2) {
    const last = Math.floor((endOffset - 1) / step) * step;
    offsets.add(last).add(last - step);
  }
  return [...offsets].filter((offset) => offset >= startOffset && offset < endOffset).sort((a, b) => a - b);
}

/**
 * Part of the format. Compaction and recompression change none of this, and it owes nothing to a key, a value or a header,
 * or to their sizes: any digest of a short value can be undone by trying each.
 */
function digestOf(batch: BatchView, record: RecordCursor): number {
  const text = Buffer.from(`${record.timestamp} ${batch.producerId} ${Number(batch.isControl)}`);
  return crc32(text, 0, text.length) >>> 8;
}

export async function readTail(log: Log, endOffset: number, isDeep: boolean) {
  const wanted = sampleOffsets(log.startOffset, endOffset);
  const digests = new Map<number, number>();
  const suspects = new Set<Segment>();
  const records = new RecordCursor(log.context.limits);
  const onDamage: DamageHandler<Segment> = (damage, _, segment) => {
    if (!isSpareRoom(segment, damage) || log.logDirectory?.wasShutDownCleanly) suspects.add(segment);
  };
  let lastEpoch: number | undefined;
  const walk = (fromOffset: number, toOffset: number) =>
    log.batches({ fromOffset }, onDamage).each((batch, segment) => {
      if (batch.lastOffset === endOffset - 1) lastEpoch = batch.leaderEpoch;
      // An old wrapper does not say where it begins.
      const first = batch.recordCount === undefined ? 0 : batch.baseOffset;
      if (wanted.some((offset) => offset >= first && offset <= batch.lastOffset && !digests.has(offset))) {
        const isRead = unlessMalformed(() => {
          for (records.open(batch); records.next(); )
            if (wanted.includes(records.offset)) digests.set(records.offset, digestOf(batch, records));
          return true;
        });
        if (!isRead) suspects.add(segment);
      }
      return batch.lastOffset >= toOffset ? STOP : undefined;
    });
  const tailOffset = Math.max(endOffset - TAIL_OFFSETS, 0);
  await walk(tailOffset, Number.POSITIVE_INFINITY);
  for (const offset of isDeep ? wanted : [])
    if (offset < tailOffset && !digests.has(offset)) await walk(offset, offset);
  const offsets = wanted.filter((offset) => digests.has(offset));
  return { digests: { offsets, values: offsets.map((offset) => digests.get(offset) ?? 0) }, suspects, lastEpoch };
}
