/** A log's leader epochs, by which replicas are compared. */

import { NONE } from "../codec/batch/layout.js";
import { STOP } from "./damage.js";
import type { Log } from "./log.js";

type EpochStart = readonly [epoch: number, startOffset: number];

/**
 * Those of `leader-epoch-checkpoint`. Where that may be behind, the later ones are found in the log by bisection. After a
 * clean shutdown the file alone counts, as it does for the broker: no CRC guards a batch's epoch.
 */
export async function epochsOf(log: Log, endOffset: number): Promise<EpochStart[]> {
  const epochs: EpochStart[] = [];
  for (const { epoch, startOffset } of log.leaderEpochs() ?? []) {
    const [lastEpoch, lastStart] = epochs.at(-1) ?? [NONE, 0];
    if (epoch > lastEpoch && startOffset >= lastStart && startOffset <= endOffset) epochs.push([epoch, startOffset]);
  }
  if (epochs.length > 0 && log.logDirectory?.wasShutDownCleanly) return epochs;
  const newest = await epochAt(log, endOffset - 1);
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
