/** A log's leader epochs, by which replicas are compared. */

import { NONE } from "../codec/batch/layout.js";
import { STOP } from "./damage.js";
import type { Log } from "./log.js";

type EpochStart = readonly [epoch: number, startOffset: number];

/**
 * Those of `leader-epoch-checkpoint`. Where that may be out of date, the later ones are found in the log by bisection. After a
 * clean shutdown the file alone counts, as it does for the broker: no CRC guards a batch's epoch. Nor does one guard the
 * file, so an entry that two batches contradict is left out. `lastEpoch` is the last batch's, if the caller has read it.
 */
export async function epochsOf(log: Log, endOffset: number, lastEpoch?: number): Promise<EpochStart[]> {
  const newest = lastEpoch ?? (await epochAt(log, endOffset - 1));
  const epochs: EpochStart[] = [];
  for (const { epoch, startOffset } of log.leaderEpochs() ?? []) {
    const [previous, previousStart] = epochs.at(-1) ?? [NONE, 0];
    if (epoch <= previous || startOffset < previousStart || startOffset > endOffset) continue;
    const isSuspect = newest !== NONE && newest < epoch && startOffset < endOffset;
    if (!(isSuspect && (await isContradicted(log, epoch, startOffset)))) epochs.push([epoch, startOffset]);
  }
  if (epochs.length > 0 && log.logDirectory?.wasShutDownCleanly) return epochs;
  for (;;) {
    const [known, knownFrom] = epochs.at(-1) ?? [NONE, log.startOffset];
    if (newest <= known || knownFrom >= endOffset) return epochs;
    let [low, high, epoch] = [knownFrom, endOffset - 1, newest];
    while (low < high) {
      const middle = low + Math.floor((high - low) / 2);
      const found = await epochAt(log, middle);
      if (found > known) [high, epoch] = [middle, found];
      else low = middle + 1;
    }
    epochs.push([epoch, high]);
  }
}

/** Whether the first two batches of what is listed as this epoch are both of earlier ones. */
async function isContradicted(log: Log, epoch: number, startOffset: number): Promise<boolean> {
  const found: number[] = [];
  await log.batches({ fromOffset: startOffset }, "skip").each(({ lastOffset, leaderEpoch }) => {
    if (lastOffset >= startOffset) found.push(leaderEpoch);
    return found.length === 2 ? STOP : undefined;
  });
  return found.length === 2 && found.every((one) => one !== NONE && one < epoch);
}

/** Of the first intact batch that reaches this offset. */
async function epochAt(log: Log, offset: number): Promise<number> {
  let epoch: number = NONE;
  await log.batches({ fromOffset: offset }, "skip").each((batch) => {
    if (batch.lastOffset < offset) return;
    epoch = batch.leaderEpoch;
    return STOP;
  });
  return epoch;
}
