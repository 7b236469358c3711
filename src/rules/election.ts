/** Which copy of a log a cluster keeps, and where the others are cut to match it. */

/** A leader epoch and the offset at which it begins. */
export type EpochStart = readonly [epoch: number, startOffset: number];

export interface LogCopy {
  readonly logStartOffset: number;
  readonly logEndOffset: number;
  /** Ascending. The last may have no record yet, and the first may have begun earlier than it says. */
  readonly epochs: readonly EpochStart[];
}

const NO_EPOCH = -1;

const isEmpty = (copy: LogCopy): boolean => copy.logStartOffset >= copy.logEndOffset;

const epochsWithRecords = (copy: LogCopy): readonly EpochStart[] =>
  isEmpty(copy) ? [] : copy.epochs.filter(([, startOffset]) => startOffset < copy.logEndOffset);

/** That of the last batch. Null for an empty log, and for the formats before Kafka 0.11. */
export const lastEpochOf = (copy: LogCopy): number | null => epochsWithRecords(copy).at(-1)?.[0] ?? null;

const endOfEpoch = (copy: LogCopy, epoch: number): number =>
  epochsWithRecords(copy).find(([later]) => later > epoch)?.[1] ?? copy.logEndOffset;

/** Those whose last batch has the highest leader epoch, and of those the longest. The one that starts earliest is first. */
export function bestCopies<Copy extends LogCopy>(copies: readonly Copy[]): Copy[] {
  const newest = Math.max(NO_EPOCH, ...copies.map((copy) => lastEpochOf(copy) ?? NO_EPOCH));
  // Retention may have emptied a log, which then shows only that its last batch was of no later epoch than it lists.
  const current = copies.filter(
    (copy) => (isEmpty(copy) ? (copy.epochs[0]?.[0] ?? newest) : (lastEpochOf(copy) ?? NO_EPOCH)) >= newest,
  );
  const endOffset = Math.max(...current.map(({ logEndOffset }) => logEndOffset));
  return current.filter((copy) => copy.logEndOffset === endOffset).sort((a, b) => a.logStartOffset - b.logStartOffset);
}

/**
 * Where a follower is cut when `leader` leads, or null if it is equal or only behind. Like the broker, this uses the end
 * of the last epoch that both know: where earlier ones begin can differ after compaction and retention.
 */
export function truncationOffset(follower: LogCopy, leader: LogCopy): number | null {
  if (isEmpty(follower)) return null;
  const [ours, theirs] = [follower, leader].map(epochsWithRecords);
  const known = new Set(theirs.map(([epoch]) => epoch));
  const shared = ours.findLast(([epoch]) => known.has(epoch))?.[0];
  const firstKnownToBoth = Math.max(ours[0]?.[1] ?? 0, theirs[0]?.[1] ?? leader.logEndOffset);
  const offset =
    shared === undefined
      ? Math.min(firstKnownToBoth, endOfEpoch(leader, ours.at(-1)?.[0] ?? NO_EPOCH))
      : Math.min(endOfEpoch(follower, shared), endOfEpoch(leader, shared));
  return offset < follower.logEndOffset ? offset : null;
}
