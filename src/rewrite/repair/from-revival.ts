/**
 * Replicas are cleaned at different times, and a mix of two can serve what neither does. The donor may still have a value or
 * an aborted record whose tombstone or marker this log has dropped, or may have dropped one that this log still needs.
 */

import type { Int64 } from "../../base/int64.js";
import { checkRecords, RecordCursor } from "../../codec/batch/record-cursor.js";
import { findLatestOffsets } from "../../keys/latest-offsets.js";
import { checkpointedOffset } from "../../log/location.js";
import type { Log } from "../../log/log.js";
import { missingLogs, unfitDonor } from "./from-donor.js";

interface Offsets {
  readonly from: number;
  readonly to: number;
}

export interface Fill extends Offsets {
  /** It is as large as the damage that it replaces, so both copies were cleaned alike there. */
  readonly isSameSize: boolean;
}

const overlaps = (a: Offsets, b: Offsets): boolean => a.from < b.to && b.from < a.to;

/** Wherever the mix matters, `result` has to serve only what the donor serves. */
export async function requireNoRevival(result: Log, donor: Log, allFills: readonly Fill[]): Promise<void> {
  const fills = allFills.filter(({ isSameSize }) => !isSameSize);
  if (fills.length === 0) return;
  const end = (await result.end()).offset;
  const { thinned, exposed } = await findRisks(result, fills, end);
  if (thinned.length + exposed.length === 0) return;
  const isExposed = (offset: number) => exposed.some(({ from, to }) => offset >= from && offset < to);
  const refuse = (problem: string) =>
    unfitDonor("would-revive", donor.directory, `it was cleaned at another time, and ${problem}`);

  const unconfirmed = await findUnconfirmedOutcome(result, donor, thinned, isExposed);
  if (unconfirmed !== undefined)
    throw refuse(`the transaction at offset ${unconfirmed} could lose its marker, so that aborted records are served`);

  const [ours, theirs] = [await findLatest(result, end), await findLatest(donor, end)];
  const thinnedBelow = thinned.at(-1)?.from ?? 0;
  // Where neither log has an offset and only this one may have been cleaned, a tombstone can have been there.
  const unseenBelow = await findUnseen(result, donor, end);
  await eachServed(result, end, ({ offset, valueLength }) => {
    const isAtRisk = offset < thinnedBelow || isExposed(offset);
    const isConfirmed = theirs.has(offset) && !(isExposed(offset) && offset < unseenBelow);
    if (isAtRisk && !isConfirmed && valueLength >= 0 && offset >= result.startOffset && ours.has(offset))
      throw refuse(`the key at offset ${offset} could come back after its tombstone is removed`);
  });
}

/** Whether records are missing from `result` that its cleaner cannot have removed, so that a fill may undo an erasure. */
export async function mayUndoErasure(result: Log, fills: readonly Fill[]): Promise<boolean> {
  if (fills.every(({ isSameSize }) => isSameSize)) return false;
  const { lastHoleEnd } = await findRisks(result, [], (await result.end()).offset);
  return lastHoleEnd > (checkpointedOffset(result, "cleaner") ?? 0);
}

/** Tells of each stretch of offsets in which the log has fewer records than offsets. */
async function eachHole(log: Log, end: number, visit: (hole: Offsets) => void): Promise<void> {
  const records = new RecordCursor(log.context.limits);
  let from = log.segments[0]?.baseOffset ?? 0;
  await log.batches({}, "skip").each((batch) => {
    const [to, count] = [batch.lastOffset + 1, batch.recordCount ?? checkRecords(batch, records)];
    const isFull = batch.recordCount !== undefined && count === to - batch.baseOffset;
    if (count < to - from) visit({ from, to: isFull ? batch.baseOffset : to });
    from = to;
  });
  if (from < end) visit({ from, to: end });
}

/** A `thinned` fill may lack what hides an earlier record. What hides a record of an `exposed` one may be missing after it. */
async function findRisks(
  result: Log,
  fills: readonly Fill[],
  end: number,
): Promise<{ thinned: Fill[]; exposed: Fill[]; lastHoleEnd: number }> {
  const thinned = new Set<Fill>();
  let lastHoleEnd = 0;
  await eachHole(result, end, (hole) => {
    for (const fill of fills) if (overlaps(fill, hole)) thinned.add(fill);
    lastHoleEnd = hole.to;
  });
  return { thinned: [...thinned], exposed: fills.filter(({ to }) => to < lastHoleEnd), lastHoleEnd };
}

/** The end of the last hole in `result` for which the donor cannot vouch, being damaged or too short. */
async function findUnseen(result: Log, donor: Log, end: number): Promise<number> {
  const blind: Offsets[] = [];
  let [from, isAfterDamage] = [0, false];
  const onDamage = () => {
    isAfterDamage = true;
  };
  await donor.batches({}, onDamage).each(({ baseOffset, lastOffset }) => {
    const hasLostFile = baseOffset > from && missingLogs(donor).some((offset) => offset >= from && offset < baseOffset);
    if (isAfterDamage || hasLostFile) blind.push({ from, to: baseOffset });
    [from, isAfterDamage] = [lastOffset + 1, false];
  });
  blind.push({ from, to: end });
  let unseenBelow = 0;
  await eachHole(result, end, (hole) => {
    if (blind.some((range) => overlaps(range, hole))) unseenBelow = hole.to;
  });
  return unseenBelow;
}

/** The offset of a transactional batch whose marker may be missing, and which does not end as it does in the donor. */
async function findUnconfirmedOutcome(
  result: Log,
  donor: Log,
  thinned: readonly Fill[],
  isExposed: (offset: number) => boolean,
): Promise<number | undefined> {
  const [ours, theirs] = [await result.transactions(), await donor.transactions()];
  const ahead = thinned.toReversed();
  const lastOfOpen = new Map<Int64, number>();
  const suspects = new Set<number>();
  const passFillsBelow = (offset: number) => {
    for (; (ahead.at(-1)?.from ?? offset) < offset; ahead.pop())
      for (const open of lastOfOpen.values()) suspects.add(open);
  };
  await result.batches({}, "skip").each(({ baseOffset, producerId, isTransactional, isControl, recordCount }) => {
    passFillsBelow(baseOffset + 1);
    if (isControl) lastOfOpen.delete(producerId);
    if (isControl || !isTransactional || recordCount === 0) return;
    lastOfOpen.set(producerId, baseOffset);
    if (isExposed(baseOffset)) suspects.add(baseOffset);
  });
  passFillsBelow(Number.POSITIVE_INFINITY);
  await donor.batches({}, "skip").each((batch) => {
    if (suspects.has(batch.baseOffset) && ours.outcomeOf(batch) === theirs.outcomeOf(batch))
      suspects.delete(batch.baseOffset);
  });
  return [...suspects][0];
}

async function eachServed(log: Log, end: number, visit: (record: RecordCursor) => void): Promise<void> {
  const transactions = await log.transactions();
  const records = new RecordCursor(log.context.limits);
  await log.batches({}, "skip").each((batch) => {
    if (
      batch.isControl ||
      batch.lastOffset >= end ||
      (batch.isTransactional && transactions.outcomeOf(batch) === "aborted")
    )
      return;
    for (records.open(batch); records.next(); ) visit(records);
  });
}

const findLatest = (log: Log, end: number) =>
  findLatestOffsets(log.context, (add) => eachServed(log, end, (record) => add(record, false)));
