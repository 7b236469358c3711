/**
 * Whether a log cleaner accounts for the records that only one side has: it does if a reader of either side would end up
 * with the same value for every key. Keys that do not fit in memory are taken a share at a time, by their hash.
 */
import type { Int64 } from "../../base/int64.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import { crc32 } from "../../codec/crc.js";
import { ABSENT, KeyTable } from "../../keys/table.js";
import { totalBytes } from "../../log/segment.js";
import type { TransactionLedger } from "../../log/transactions.js";
import { type Pair, type PairVisitor, type Position, type Side, type WalkScope, walkPair } from "./walk.js";

/** A record that `side` has and the other lacks. */
export interface Gap {
  readonly offset: number;
  readonly side: Side;
}

export interface CompactionQuestion extends WalkScope {
  /** From here on only the longer side has records. */
  readonly endOffset: number;
  readonly longerSide: Side | undefined;
  readonly ledgers: Pair<TransactionLedger>;
  /** The answer if there turns out to be no cleaner. */
  readonly firstGap: Gap;
  /** From here on, the two records at one offset may have different keys. */
  readonly firstConflictOffset: number;
  /** Unless it is, a record with no key shows that there is no cleaner: a compacted topic takes none. */
  readonly isKnownCompacted: boolean;
  readonly memoryBytes: number;
}

const BYTES_PER_KEY = 96;
const MAX_SHARES = 2 ** 16;

const earlierGap = (a: Gap | undefined, b: Gap | undefined): Gap | undefined =>
  a && b ? (a.offset <= b.offset ? a : b) : (a ?? b);

/** The first gap that no cleaner would have made, among the keys whose hash leaves `share` when divided by `shares`. */
export async function findUnexplainedGap(
  question: CompactionQuestion,
  share = 0,
  shares = 1,
): Promise<Gap | undefined> {
  const { context, partitions } = question;
  const phase = shares === 1 ? "comparing keys" : `comparing 1/${shares} of the keys`;
  context.startPhase(phase, totalBytes(partitions.flatMap(({ segments }) => segments)));
  const outcome = await judgeShare(question, share, shares);
  if (outcome !== "too-many") return outcome;
  const first = await findUnexplainedGap(question, share, 2 * shares);
  if (first === question.firstGap) return first;
  return earlierGap(first, await findUnexplainedGap(question, share + shares, 2 * shares));
}

async function judgeShare(question: CompactionQuestion, share: number, shares: number) {
  const keys = new KeyStates(question, share, shares);
  const isFull = () => keys.usedBytes > question.memoryBytes && keys.count > 1 && shares < MAX_SHARES;
  await walkPair(question, keys, () => isFull() || keys.isCleanerRuledOut);
  if (keys.isCleanerRuledOut) return question.firstGap;
  return isFull() ? "too-many" : keys.firstGap();
}

class KeyStates implements PairVisitor {
  usedBytes = 0;
  isCleanerRuledOut = false;
  private readonly slots = new KeyTable();
  /** For each key, a bit for each side on which it has a value. */
  private readonly holders: number[] = [];
  /** For each key on which the sides disagree, the record that makes them: its offset, and the side that has it. */
  private readonly gapOffsets: number[] = [];
  private readonly gapSides: Side[] = [];
  /** The producers that have records on each side which no marker has followed yet. */
  private readonly unmarked: Pair<Set<Int64>> = [new Set(), new Set()];
  private transactionGap: Gap | undefined;

  constructor(
    private readonly question: CompactionQuestion,
    private readonly share: number,
    private readonly shares: number,
  ) {}

  get count(): number {
    return this.slots.size;
  }

  both(a: Position, b: Position): void {
    this.trackTransaction(0, a);
    this.trackTransaction(1, b);
    if (a.record.offset >= this.question.firstConflictOffset) {
      // What differs here is named as that, and must not make an earlier gap look unexplained.
      if (this.counts(0, a)) this.agreeOn(a.record);
      if (this.counts(1, b)) this.agreeOn(b.record);
    } else if (this.question.longerSide === 1 ? this.counts(1, b) : this.counts(0, a)) {
      this.agreeOn(a.record);
    }
  }

  only(side: Side, position: Position): void {
    const { batch, record } = position;
    const { endOffset, longerSide } = this.question;
    const other = side === 0 ? 1 : 0;
    this.trackTransaction(side, position);
    if (record.offset >= endOffset) {
      // The longer side may have cleaned an older record away for this one, which the shorter has not seen.
      if (this.counts(side, position)) this.excuse(other, record);
    } else if (this.counts(side, position)) {
      this.update(side, record);
    } else if (batch.isControl) {
      // A marker goes only after the last record of its transaction.
      if (this.unmarked[other].has(batch.producerId)) this.transactionGap ??= { offset: record.offset, side };
    } else if (this.isUndecided(side, position)) {
      // Only a side that has gone on to the marker can have cleaned the record, and with a tombstone what it hid.
      if (longerSide !== other) this.transactionGap ??= { offset: record.offset, side };
      else if (record.valueLength < 0) this.excuse(side, record);
    }
  }

  firstGap(): Gap | undefined {
    let first = this.transactionGap;
    this.gapOffsets.forEach((offset, slot) => {
      if (offset !== ABSENT) first = earlierGap(first, { offset, side: this.gapSides[slot] });
    });
    return first;
  }

  private agreeOn(record: RecordCursor): void {
    const slot = this.slotOf(record);
    if (slot === ABSENT) return;
    this.holders[slot] = record.valueLength < 0 ? 0 : 0b11;
    this.gapOffsets[slot] = ABSENT;
  }

  /** Accounts for an earlier record of this key that only `side` has. */
  private excuse(side: Side, record: RecordCursor): void {
    const slot = this.slotOf(record);
    if (slot !== ABSENT && this.gapSides[slot] === side) this.gapOffsets[slot] = ABSENT;
  }

  private update(side: Side, record: RecordCursor): void {
    const slot = this.slotOf(record);
    if (slot === ABSENT) return;
    const bit = 1 << side;
    this.holders[slot] = record.valueLength < 0 ? this.holders[slot] & ~bit : this.holders[slot] | bit;
    this.gapOffsets[slot] = this.holders[slot] === 0 ? ABSENT : record.offset;
    this.gapSides[slot] = side;
  }

  private trackTransaction(side: Side, { batch }: Position): void {
    if (batch.isControl) this.unmarked[side].delete(batch.producerId);
    else if (batch.isTransactional) this.unmarked[side].add(batch.producerId);
  }

  /** Whether the record sets its key's value. */
  private counts(side: Side, position: Position): boolean {
    const { isControl, isTransactional, producerId, lastOffset } = position.batch;
    if (isControl || this.isUndecided(side, position)) return false;
    return !isTransactional || !this.question.ledgers[side].isAborted(producerId, lastOffset);
  }

  private isUndecided(side: Side, { batch }: Position): boolean {
    return batch.isTransactional && this.question.ledgers[side].isUndecided(batch.producerId, batch.lastOffset);
  }

  /** ABSENT for a null key, and for one of another share. */
  private slotOf({ bytes, keyStart, keyLength }: RecordCursor): number {
    if (keyLength < 0) {
      this.isCleanerRuledOut = !this.question.isKnownCompacted;
      return ABSENT;
    }
    if (this.shares > 1 && crc32(bytes, keyStart, keyStart + keyLength) % this.shares !== this.share) return ABSENT;
    const slot = this.slots.get(bytes, keyStart, keyLength);
    if (slot !== ABSENT) return slot;
    this.slots.put(bytes, keyStart, keyLength, this.holders.length);
    this.usedBytes += BYTES_PER_KEY + keyLength;
    this.gapOffsets.push(ABSENT);
    this.gapSides.push(0);
    return this.holders.push(0) - 1;
  }
}
