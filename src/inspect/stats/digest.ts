/**
 * The part of `stats --deep` that any thread can do. For each batch it writes a row of float64 fields, and then a key table
 * entry for each record whose kind depends on its key.
 */

import { type ByteBuilder, dataViewOf, MiB } from "../../base/bytes.js";
import type { Limits } from "../../base/limits.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { EntryWriter, wordsOf } from "../../keys/entry-writer.js";
import type { KeyTable } from "../../keys/table.js";
import { aheadTask } from "../../log/ahead.js";
import type { Outcome } from "../../log/transactions.js";
import { addWeight, storedBytesOf, WEIGHT_RULES } from "./keys.js";

export const KINDS = [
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

const KIND_OF_OUTCOME = {
  committed: undefined,
  aborted: "aborted",
  open: "undecided",
  "in-doubt": "undecided",
} as const;

/** Undefined for committed data, whose kind depends on its key. */
export const kindOfBatch = (batch: BatchView, outcome: Outcome): "control" | "aborted" | "undecided" | undefined =>
  batch.isControl ? "control" : KIND_OF_OUTCOME[outcome];

/** Positions in a row. `OTHER` are the records with no entry that are not below the log start, and `KIND` is theirs. */
const [SIZE, TIME, KIND, OTHER_RECORDS, OTHER_BYTES, BELOW_RECORDS, BELOW_BYTES, ENTRY_BYTES, ROW_BYTES] = [
  0, 8, 16, 24, 32, 40, 48, 56, 64,
];

export interface DigestSettings {
  readonly startOffset: number;
  readonly seed: number;
}

export class DigestWriter {
  private readonly records: RecordCursor;
  private readonly entries: EntryWriter;

  constructor(
    limits: Limits,
    private readonly settings: DigestSettings,
    private readonly output: ByteBuilder,
  ) {
    this.records = new RecordCursor(limits);
    this.entries = new EntryWriter(output, settings.seed, WEIGHT_RULES.fields);
  }

  /** If a record does not decode, the row is whole all the same, and counts those before it. */
  write(batch: BatchView, outcome: Outcome): void {
    const { records, output } = this;
    const isEmptied = batch.recordCount === 0;
    const kind = isEmptied ? "control" : kindOfBatch(batch, outcome);
    const row = output.claim(ROW_BYTES);
    let [otherRecords, otherBytes, belowRecords, belowBytes] = [0, isEmptied ? batch.size : 0, 0, 0];
    try {
      for (records.open(batch); records.next(); ) {
        const bytes = storedBytesOf(batch, records);
        if (records.offset < this.settings.startOffset) {
          belowRecords++;
          belowBytes += bytes;
        } else if (kind || records.keyLength < 0) {
          otherRecords++;
          otherBytes += bytes;
        } else addWeight(this.entries, records, bytes);
      }
    } finally {
      const { view } = output;
      view.setFloat64(row + SIZE, batch.size);
      view.setFloat64(row + TIME, Number(batch.maxTimestamp));
      view.setFloat64(row + KIND, KINDS.indexOf(kind ?? "keyless"));
      view.setFloat64(row + OTHER_RECORDS, otherRecords);
      view.setFloat64(row + OTHER_BYTES, otherBytes);
      view.setFloat64(row + BELOW_RECORDS, belowRecords);
      view.setFloat64(row + BELOW_BYTES, belowBytes);
      view.setFloat64(row + ENTRY_BYTES, output.length - row - ROW_BYTES);
    }
  }
}

export const digestBatches = aheadTask<DigestSettings, null>({
  module: import.meta.url,
  name: "digestBatches",
  bytesPerWorker: 32 * MiB,
  open(context, settings, _params, output) {
    const writer = new DigestWriter(context.limits, settings, output);
    return {
      visit(batch) {
        writer.write(batch, "committed");
        output.flushIfFull();
        return 1;
      },
    };
  },
});

export interface DigestReader {
  readonly keys: KeyTable;
  batch(size: number, maxTimestamp: number): void;
  records(kind: RecordKind, count: number, bytes: number): void;
}

export function readDigest(digest: Uint8Array, reader: DigestReader): void {
  const view = dataViewOf(digest);
  const words = wordsOf(digest);
  for (let row = 0, end = 0; row < digest.length; row = end) {
    end = row + ROW_BYTES + view.getFloat64(row + ENTRY_BYTES);
    reader.batch(view.getFloat64(row + SIZE), view.getFloat64(row + TIME));
    reader.records(
      KINDS[view.getFloat64(row + KIND) | 0],
      view.getFloat64(row + OTHER_RECORDS),
      view.getFloat64(row + OTHER_BYTES),
    );
    reader.records("belowLogStart", view.getFloat64(row + BELOW_RECORDS), view.getFloat64(row + BELOW_BYTES));
    reader.keys.addEntries(words, (row + ROW_BYTES) >>> 2, end >>> 2);
  }
}
