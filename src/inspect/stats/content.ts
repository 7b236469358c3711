/** What the records of a log are, wherever they lie. Whether the cleaner can reach them yet is for `explain`. */

import { ByteBuilder, KiB } from "../../base/bytes.js";
import type { BatchView } from "../../codec/batch/view.js";
import { decodeRecord, decoderForTopic } from "../../codec/schemas/decoders.js";
import type { Struct } from "../../codec/schemas/fields.js";
import { type KeyTable, withKeyTable } from "../../keys/table.js";
import type { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { eachWithOutcome } from "../../log/outcome-walk.js";
import type { Outcome } from "../../log/transactions.js";
import { isBelievable } from "../retention/segment-times.js";
import { type BatchSizeBucket, BatchSizes, type TimeBucket, Timeline } from "./charts.js";
import { type DigestReader, DigestWriter, digestBatches, KINDS, type RecordKind, readDigest } from "./digest.js";
import { heaviestOf, sumWeights, WEIGHT_RULES } from "./keys.js";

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

type Kinds = Record<RecordKind, { records: number; bytes: number }>;

const kindsFrom = (of: (kind: RecordKind) => Kinds[RecordKind]) =>
  Object.fromEntries(KINDS.map((kind) => [kind, of(kind)])) as Kinds;

const noKinds = () => kindsFrom(() => ({ records: 0, bytes: 0 }));

const DIGEST_BYTES = 64 * KiB;

function count(tally: Kinds[RecordKind], records: number, bytes: number): void {
  tally.records += records;
  tally.bytes += bytes;
}

export class ContentCounter {
  private readonly total = { kinds: noKinds(), distinctKeys: 0, undatedBytes: 0 };
  private readonly batchSizes = new BatchSizes();
  private readonly timeline = new Timeline();
  private readonly nowMs = Date.now();
  private heaviestKeys: HeavyKey[] = [];

  constructor(private readonly problems: Problems) {}

  async read(log: Log, startOffset: number): Promise<ContentStats> {
    const { total } = this;
    const { context, directory } = log;
    log.startPhase("reading records");
    const tally = noKinds();
    const weigh = async (table: KeyTable) => {
      await this.readRecords(log, startOffset, tally, table);
      return sumWeights(table);
    };
    const keys = await withKeyTable(context, WEIGHT_RULES, weigh, context.threads);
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

  private async readRecords(log: Log, startOffset: number, tally: Kinds, keys: KeyTable): Promise<void> {
    const reader: DigestReader = {
      keys,
      batch: (size, maxTimestamp) => this.chart(size, maxTimestamp),
      records(kind, records, bytes) {
        if (records + bytes > 0) count(tally[kind], records, bytes);
      },
    };
    const settings = { startOffset, seed: keys.seed };
    const own = new ByteBuilder();
    const writer = new DigestWriter(log.context.limits, settings, own);
    const flush = () => {
      readDigest(own.borrow(), reader);
      own.clear();
    };
    const visit = (batch: BatchView, outcome: Outcome) => {
      if (own.length >= DIGEST_BYTES) flush();
      writer.write(batch, outcome);
    };
    const take = (digest: Buffer) => {
      if (own.length > 0) flush();
      readDigest(digest, reader);
    };
    const shared = { task: digestBatches, common: settings, params: null, take };
    // The charts keep what was read before a segment that cannot be opened.
    await eachWithOutcome(log, {}, this.problems, visit, shared).finally(flush);
  }

  private chart(size: number, maxTimestamp: number): void {
    this.batchSizes.add(size);
    if (isBelievable(maxTimestamp, this.nowMs)) this.timeline.add(maxTimestamp, size);
    else this.total.undatedBytes += size;
  }
}
