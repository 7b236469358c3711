/**
 * Whether a log cleaner accounts for the records that only one side has: it does if a reader of either side would end up
 * with the same value for every key.
 */

import { ByteBuilder, discard, MiB } from "../../base/bytes.js";
import type { Int64 } from "../../base/int64.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import type { Entry } from "../../keys/entries.js";
import { EntryWriter } from "../../keys/entry-writer.js";
import { type KeyRange, type KeyRules, type KeyTable, withKeyTable } from "../../keys/table.js";
import { Problems } from "../../log/damage.js";
import { reportingDoubts } from "../../log/outcome-walk.js";
import type { Outcome, Transactions } from "../../log/transactions.js";
import type { Task } from "../../parallel/task.js";
import { type Division, onAllThreads } from "./slices.js";
import { type Gap, type Pair, type PairVisitor, type Position, type Side, type Slice, walkPair } from "./walk.js";

/** Plain data. */
export interface CompactionQuestion {
  /** From here on only the longer side has records. */
  readonly endOffset: number;
  readonly longerSide: Side | undefined;
  /** The answer if there turns out to be no cleaner. */
  readonly firstGap: Gap;
  /** From here on, the two records at one offset may have different keys. */
  readonly firstConflictOffset: number;
  /** Unless it is, a record with no key shows that there is no cleaner: a compacted topic takes none. */
  readonly isKnownCompacted: boolean;
}

/**
 * A key has two fields for each side: whether it has a value there, and the record of it that the other side lacks, as its
 * offset plus 1. A record leaves 0 in the fields that it does not change.
 */
const [HAS_VALUE, GAP, FIELDS] = [0, 2, 4];
const [YES, NO] = [1, -1];

const RULES: KeyRules = {
  fields: FIELDS,
  merge(stored, later) {
    for (let field = 0; field < FIELDS; field++) if (later.get(field) !== 0) stored.take(field, later);
  },
};

const otherSide = (side: Side): Side => (side === 0 ? 1 : 0);

/** The first gap that no cleaner would have made. `transactions` are needed if either log has any. */
export function findUnexplainedGap(
  context: Context,
  { slices, rest }: Division,
  question: CompactionQuestion,
  transactions: Pair<Transactions> | undefined,
  problems: Problems,
): Promise<Gap | undefined> {
  const judge = reportingDoubts(problems);
  const outcomeOf = (side: Side, batch: BatchView) => (transactions ? judge(transactions[side], batch) : "committed");
  const search = async (keys: KeyTable) => {
    const states = new KeyStates(question, keys, outcomeOf);
    const walk = async (slice: Slice) => {
      // The first pass has reported the damage.
      await walkPair({ ...slice, context, problems: new Problems() }, states, () => states.isCleanerRuledOut);
    };
    for (const [pending, slice] of onAllThreads(context, listKeyStates, slices, { question, seed: keys.seed })) {
      const result = await pending;
      if (result?.buffer) {
        keys.addEntries(new Int32Array(result.buffer), 0, result.length / 4);
        discard([result.buffer]);
      } else await walk(slice);
      if (states.isCleanerRuledOut) return question.firstGap;
    }
    if (rest) await walk(rest);
    return states.isCleanerRuledOut ? question.firstGap : firstGapIn(keys, states.transactionGap);
  };
  return withKeyTable(context, RULES, search, context.threads);
}

async function firstGapIn(keys: KeyTable, transactionGap: Gap | undefined): Promise<Gap | undefined> {
  let first = transactionGap;
  await keys.finish((entry) => {
    if (entry.get(HAS_VALUE) !== YES && entry.get(HAS_VALUE + 1) !== YES) return;
    const side = entry.get(GAP) > 0 ? 0 : 1;
    const offset = entry.get(GAP + side) - 1;
    if (offset >= 0 && (!first || offset < first.offset)) first = { offset, side };
  });
  return first;
}

const MAX_ENTRY_BYTES = 8 * MiB;

/** A slice's entries for the key table. There is no `buffer` if the slice holds more than that: a transaction, say. */
export const listKeyStates: Task<
  Slice & { question: CompactionQuestion; seed: number },
  { buffer?: ArrayBuffer; length: number }
> = {
  module: import.meta.url,
  name: "listKeyStates",
  bytesPerWorker: 32 * MiB,
  isBrief: true,
  async run(context, { question, seed, ...slice }) {
    const output = new ByteBuilder(MAX_ENTRY_BYTES);
    const entries = new EntryWriter(output, seed, FIELDS);
    const add = (key: KeyRange) => (output.length < MAX_ENTRY_BYTES ? entries.add(key) : undefined);
    const states = new KeyStates(question, { add }, () => "committed");
    const isAbandoned = () => states.hasMetTransactions || states.isCleanerRuledOut || output.length >= MAX_ENTRY_BYTES;
    await walkPair({ ...slice, context, problems: new Problems() }, states, isAbandoned);
    return { buffer: isAbandoned() ? undefined : (output.bytes.buffer as ArrayBuffer), length: output.length };
  },
};

class KeyStates implements PairVisitor {
  isCleanerRuledOut = false;
  hasMetTransactions = false;
  transactionGap: Gap | undefined;
  /** The producers that have records on each side which no marker has followed yet. */
  private readonly unmarked: Pair<Set<Int64>> = [new Set(), new Set()];

  constructor(
    private readonly question: CompactionQuestion,
    private readonly keys: { add(key: KeyRange): Entry | undefined },
    private readonly outcomeOf: (side: Side, batch: BatchView) => Outcome,
  ) {}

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
    const other = otherSide(side);
    this.trackTransaction(side, position);
    if (record.offset >= endOffset) {
      // The longer side may have cleaned an older record away for this one, which the shorter has not seen.
      if (this.counts(side, position)) this.excuse(other, record);
    } else if (this.counts(side, position)) {
      this.update(side, record);
    } else if (batch.isControl) {
      // A marker is removed only after the last record of its transaction.
      if (this.unmarked[other].has(batch.producerId)) this.transactionGap ??= { offset: record.offset, side };
    } else if (this.outcomeOf(side, batch) !== "aborted") {
      // Only a side that has gone on to the marker can have cleaned the record, and with a tombstone what it hid.
      if (longerSide !== other) this.transactionGap ??= { offset: record.offset, side };
      else if (record.valueLength < 0) this.excuse(side, record);
    }
  }

  private agreeOn(record: RecordCursor): void {
    const hasValue = record.valueLength < 0 ? NO : YES;
    this.entryOf(record)
      ?.set(HAS_VALUE, hasValue)
      .set(HAS_VALUE + 1, hasValue)
      .set(GAP, NO)
      .set(GAP + 1, NO);
  }

  /** Accounts for an earlier record of this key that only `side` has. */
  private excuse(side: Side, record: RecordCursor): void {
    this.entryOf(record)?.set(GAP + side, NO);
  }

  private update(side: Side, record: RecordCursor): void {
    const entry = this.entryOf(record)?.set(HAS_VALUE + side, record.valueLength < 0 ? NO : YES);
    entry?.set(GAP + side, record.offset + 1).set(GAP + otherSide(side), NO);
  }

  private trackTransaction(side: Side, { batch }: Position): void {
    this.hasMetTransactions ||= batch.isControl || batch.isTransactional;
    if (batch.isControl) this.unmarked[side].delete(batch.producerId);
    else if (batch.isTransactional) this.unmarked[side].add(batch.producerId);
  }

  /** Whether the record sets its key's value. */
  private counts(side: Side, { batch }: Position): boolean {
    return !batch.isControl && this.outcomeOf(side, batch) === "committed";
  }

  private entryOf(record: RecordCursor): Entry | undefined {
    if (record.keyLength >= 0) return this.keys.add(record);
    this.isCleanerRuledOut = !this.question.isKnownCompacted;
    return undefined;
  }
}
