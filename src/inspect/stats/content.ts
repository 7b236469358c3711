/** What the records of a log are, wherever they lie. Whether the cleaner can reach them yet is for `explain`. */

import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { decodeRecord, decoderForTopic } from "../../codec/schemas/decoders.js";
import type { Struct } from "../../codec/schemas/fields.js";
import type { Context } from "../../io/context.js";
import { type KeyTable, withKeyTable } from "../../keys/table.js";
import type { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { eachWithOutcome } from "../../log/outcome-walk.js";
import type { Outcome } from "../../log/transactions.js";

import { isBelievable } from "../retention/segment-times.js";
import { type BatchSizeBucket, BatchSizes, type TimeBucket, Timeline } from "./charts.js";
import { addWeight, heaviestOf, storedBytesOf, sumWeights, WEIGHT_RULES } from "./keys.js";

const KINDS = [
  "live",
  "superseded",
  "tombstone",
  "aborted",
  "undecided",
  "keyless",
  "belowLogStart",
  "control",
] as const;

/**
 * - `live`, `tombstone`: a key's latest committed record, with and without a value
 * - `superseded`: any earlier one
 * - `undecided`: in a transaction that is open, or whose marker may be lost in damage
 * - `control`: markers, and the headers of batches that the cleaner emptied
 */
export type RecordKind = (typeof KINDS)[number];

export interface ContentStats {
  /** A batch's stored bytes are shared among its records by their uncompressed sizes. */
  readonly kinds: Readonly<Record<RecordKind, { readonly records: number; readonly bytes: number }>>;
  /** Counted in each partition apart. */
  readonly distinctKeys: number;
}

export interface HeavyKey {
  readonly directory: string;
  readonly key: Uint8Array;
  /** The fields of a key of one of Kafka's own topics. */
  readonly decodedKey?: Struct;
  /** Of all its committed records. */
  readonly records: number;
  readonly bytes: number;
}

export interface DeepStats extends ContentStats {
  readonly heaviestKeys: readonly HeavyKey[];
  readonly batchSizes: readonly BatchSizeBucket[];
  /** By each batch's largest timestamp. */
  readonly bytesOverTime: readonly TimeBucket[];
  /** Left out of `bytesOverTime`: batches with no timestamp, or one in the future or in another unit. */
  readonly undatedBytes: number;
}

const KIND_OF_OUTCOME = {
  committed: undefined,
  aborted: "aborted",
  open: "undecided",
  "in-doubt": "undecided",
} as const;

/** Undefined for committed data, whose kind depends on its key. */
export const kindOfBatch = (batch: BatchView, outcome: Outcome): "control" | "aborted" | "undecided" | undefined =>
  batch.isControl ? "control" : KIND_OF_OUTCOME[outcome];

type Kinds = Record<RecordKind, { records: number; bytes: number }>;

const kindsFrom = (of: (kind: RecordKind) => Kinds[RecordKind]) =>
  Object.fromEntries(KINDS.map((kind) => [kind, of(kind)])) as Kinds;

const noKinds = () => kindsFrom(() => ({ records: 0, bytes: 0 }));

function count(tally: Kinds[RecordKind], records: number, bytes: number): void {
  tally.records += records;
  tally.bytes += bytes;
}

export class ContentCounter {
  private readonly total = { kinds: noKinds(), distinctKeys: 0, undatedBytes: 0 };
  private readonly batchSizes = new BatchSizes();
  private readonly timeline = new Timeline();
  private readonly records: RecordCursor;
  private readonly nowMs = Date.now();
  private heaviestKeys: HeavyKey[] = [];

  constructor(
    context: Context,
    private readonly problems: Problems,
  ) {
    this.records = new RecordCursor(context.limits);
  }

  async read(log: Log, startOffset: number): Promise<ContentStats> {
    const { total } = this;
    const { context, directory } = log;
    log.startPhase("reading records");
    const tally = noKinds();
    const keys = await withKeyTable(context, WEIGHT_RULES, async (table) => {
      await eachWithOutcome(log, {}, this.problems, (batch, outcome) => {
        this.chart(batch);
        this.sortRecords(batch, kindOfBatch(batch, outcome), startOffset, tally, table);
      });
      return sumWeights(table);
    });
    Object.assign(tally, keys.kinds);
    const kinds = kindsFrom((kind) => ({ records: tally[kind].records, bytes: Math.round(tally[kind].bytes) }));
    for (const kind of KINDS) count(total.kinds[kind], kinds[kind].records, kinds[kind].bytes);
    total.distinctKeys += keys.distinctKeys;
    const decoder = decoderForTopic(log.name?.topic ?? "");
    const heaviest = keys.heaviest.map((heavy) => {
      const fields = decoder && decodeRecord(decoder, heavy.key, null).key;
      return { directory, ...heavy, ...(fields && !(fields instanceof Uint8Array) && { decodedKey: fields }) };
    });
    this.heaviestKeys = heaviestOf([...this.heaviestKeys, ...heaviest]);
    return { kinds, distinctKeys: keys.distinctKeys };
  }

  result(): DeepStats {
    const { total, heaviestKeys } = this;
    return { ...total, heaviestKeys, batchSizes: this.batchSizes.buckets(), bytesOverTime: this.timeline.buckets() };
  }

  private chart({ size, maxTimestamp }: BatchView): void {
    this.batchSizes.add(size);
    if (isBelievable(maxTimestamp, this.nowMs)) this.timeline.add(Number(maxTimestamp), size);
    else this.total.undatedBytes += size;
  }

  private sortRecords(
    batch: BatchView,
    kind: RecordKind | undefined,
    startOffset: number,
    tally: Kinds,
    keys: KeyTable,
  ): void {
    const { records } = this;
    if (batch.recordCount === 0) tally.control.bytes += batch.size;
    for (records.open(batch); records.next(); ) {
      const bytes = storedBytesOf(batch, records);
      if (records.offset < startOffset) count(tally.belowLogStart, 1, bytes);
      else if (kind) count(tally[kind], 1, bytes);
      else if (records.keyLength < 0) count(tally.keyless, 1, bytes);
      else addWeight(keys, records, bytes);
    }
  }
}
