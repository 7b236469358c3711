/** The first pass of `diff`, which needs no memory for keys. */

import { MiB, rangeOf } from "../../base/bytes.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { Problems } from "../../log/damage.js";
import type { Task } from "../../parallel/task.js";
import type { FieldChange } from "./changes.js";
import {
  type Coverage,
  type Gap,
  type Pair,
  type PairVisitor,
  type Position,
  type Side,
  type Slice,
  walkPair,
} from "./walk.js";

export interface Divergence {
  readonly offset: number;
  readonly kind: "different" | "only-in-a" | "only-in-b";
  /** For `different`: in what. */
  readonly fields?: readonly ("kind" | "producer" | "timestamp" | "key" | "value" | "headers")[];
  /** With schemas, where both records decode: the first 100 decoded fields that differ. */
  readonly changes?: readonly FieldChange[];
}

export class Tally implements PairVisitor {
  readonly own = [0, 1].map(() => ({ ownRecords: 0, firstOwnOffset: null as number | null }));
  equalRecords = 0;
  differentRecords = 0;
  conflict: Divergence | undefined;
  firstGap: Gap | undefined;

  hasTransactions = false;

  constructor(readonly endOffset: number) {}

  /** Adds what was found at higher offsets. */
  add(later: TallyFields): void {
    for (const [side, own] of this.own.entries()) {
      own.ownRecords += later.own[side].ownRecords;
      own.firstOwnOffset ??= later.own[side].firstOwnOffset;
    }
    this.equalRecords += later.equalRecords;
    this.differentRecords += later.differentRecords;
    this.conflict ??= later.conflict;
    this.firstGap ??= later.firstGap;
    this.hasTransactions ||= later.hasTransactions;
  }

  twins(batch: BatchView): void {
    this.equalRecords += batch.recordCount ?? 0;
    this.hasTransactions ||= batch.isTransactional;
  }

  both(a: Position, b: Position): void {
    this.hasTransactions ||= a.batch.isTransactional || b.batch.isTransactional;
    if (FIELDS.every(([, isEqual]) => isEqual(a, b))) {
      this.equalRecords++;
      return;
    }
    this.differentRecords++;
    this.conflict ??= {
      offset: a.record.offset,
      kind: "different",
      fields: FIELDS.flatMap(([field, isEqual]) => (isEqual(a, b) ? [] : [field])),
    };
  }

  only(side: Side, { batch, record: { offset } }: Position): void {
    this.hasTransactions ||= batch.isTransactional;
    if (offset >= this.endOffset) return;
    this.own[side].ownRecords++;
    this.own[side].firstOwnOffset ??= offset;
    this.firstGap ??= { offset, side };
  }
}

/** What is left of a tally once it has crossed threads. */
type TallyFields = Omit<Tally, keyof PairVisitor | "add">;

export interface SliceTally {
  readonly tally: TallyFields;
  /** Undefined if the slice could not be read as it should, and then the tally does not count. */
  readonly coverage: Pair<Coverage> | undefined;
}

// More lies between index entries only if the index is missing or cut short, and then each slice would read it again.
const MAX_PASSED_BYTES = 8 * MiB;

export const tallySlice: Task<Slice & { readonly endOffset: number }, SliceTally> = {
  module: import.meta.url,
  name: "tallySlice",
  bytesPerWorker: 64 * MiB,
  isBrief: true,
  async run(context, { endOffset, ...slice }) {
    const tally = new Tally(endOffset);
    const problems = new Problems();
    let isAbandoned = false;
    const abandons = (passedBytes: number) => (isAbandoned = problems.count > 0 || passedBytes > MAX_PASSED_BYTES);
    const coverage = await walkPair({ ...slice, context, problems }, tally, abandons);
    return { tally, coverage: isAbandoned || problems.count > 0 ? undefined : coverage };
  },
};

const FIELDS: [NonNullable<Divergence["fields"]>[number], (a: Position, b: Position) => boolean][] = [
  ["kind", ({ batch: a }, { batch: b }) => a.isControl === b.isControl && a.isTransactional === b.isTransactional],
  ["producer", ({ batch: a }, { batch: b }) => a.producerId === b.producerId],
  ["timestamp", ({ record: a }, { record: b }) => a.timestamp === b.timestamp],
  ["key", ({ record: a }, { record: b }) => areEqual(a, a.keyStart, a.keyLength, b, b.keyStart, b.keyLength)],
  ["value", ({ record: a }, { record: b }) => areEqual(a, a.valueStart, a.valueLength, b, b.valueStart, b.valueLength)],
  ["headers", ({ record: a }, { record: b }) => haveEqualHeaders(a, b)],
];

// From here on, a native comparison is faster than a loop.
const LONG_FIELD_BYTES = 256;

/** A length of -1 is null. */
function areEqual(
  { bytes: a }: RecordCursor,
  aStart: number,
  length: number,
  { bytes: b }: RecordCursor,
  bStart: number,
  bLength: number,
): boolean {
  if (length !== bLength) return false;
  if (length >= LONG_FIELD_BYTES)
    return Buffer.compare(rangeOf(a, aStart, aStart + length), rangeOf(b, bStart, bStart + length)) === 0;
  for (let i = 0; i < length; i++) if (a[aStart + i] !== b[bStart + i]) return false;
  return true;
}

/** They run from the end of the value to the record's end, and have only one encoding. */
function haveEqualHeaders(a: RecordCursor, b: RecordCursor): boolean {
  if (a.headerCount === 0 || a.headerCount !== b.headerCount) return a.headerCount === b.headerCount;
  const [aStart, bStart] = [a.valueStart + Math.max(a.valueLength, 0), b.valueStart + Math.max(b.valueLength, 0)];
  return areEqual(a, aStart, a.recordEnd - aStart, b, bStart, b.recordEnd - bStart);
}
