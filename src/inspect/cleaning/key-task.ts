/**
 * The part of compaction's first pass that any thread can do: surveying batches, and hashing their keys. Its output is
 * sections of 32-bit words, each `kind, length in words` and then
 *
 *   KEYS   entries (see keys/entries.ts), each with its record's ordinal within the range
 *   BATCH  first ordinal, record count, and the header of a transactional or empty batch, or all of a control batch
 *
 * The keys of a transactional batch are the section that follows it, since only the main thread knows its outcome.
 */
import { dataViewOf, MiB } from "../../base/bytes.js";
import { V2 } from "../../codec/batch/layout.js";
import { checkRecord, checkRecords, RecordCursor } from "../../codec/batch/record-cursor.js";
import { BatchView } from "../../codec/batch/view.js";
import type { Context } from "../../io/context.js";
import { ENTRY, entryWords, writeEntry } from "../../keys/entries.js";
import { type RangeOutput, rangeTask } from "../../log/ranges.js";
import { type RangeSurvey, RangeSurveyor } from "../../log/survey-task.js";

const { VALUE_LOW } = ENTRY;

const KEYS = 0;
const BATCH = 1;
const SECTION_HEADER_WORDS = 2;

export interface KeyParams {
  readonly seed: number;
  readonly logStartOffset: number;
  readonly highWatermark: number;
  /** Give the records below the log start, as probes, instead of the others. */
  readonly probes: boolean;
  readonly nowMs: number;
  /** What becomes of a tombstone in magic 2 and in an old format, unless it is superseded. */
  readonly tombstones: { readonly current: "horizon" | "expired" | "waiting"; readonly legacy: "expired" | "waiting" };
}

/** Ordinals within the range. */
export interface KeySummary {
  recordCount: number;
  readonly keyless: number[];
  readonly tombstones: Record<"expired" | "unstamped" | "waiting", number[]>;
}

export const readKeys = rangeTask<KeyParams, KeySummary & { readonly survey: RangeSurvey }>({
  module: import.meta.url,
  name: "readKeys",
  bytesPerWorker: 24 * MiB,
  strideBytes: 2 * MiB,
  open(context, params, output) {
    const reader = new KeyReader(context, params, output);
    return { onDamage: "refuse", visit: (batch) => reader.visit(batch), finish: () => reader.finish() };
  },
});

class KeyReader {
  private readonly summary: KeySummary = {
    recordCount: 0,
    keyless: [],
    tombstones: { expired: [], unstamped: [], waiting: [] },
  };
  private readonly records: RecordCursor;
  private readonly surveyor: RangeSurveyor;
  private words: Int32Array = new Int32Array(0);
  private sectionStart = -1;
  private previousOffset = -1;

  constructor(
    context: Context,
    private readonly params: KeyParams,
    private readonly output: RangeOutput,
  ) {
    this.records = new RecordCursor(context.limits);
    this.surveyor = new RangeSurveyor(this.records);
  }

  visit(batch: BatchView): void {
    this.surveyor.visit(batch);
    if (batch.isControl || batch.isTransactional || batch.recordCount === 0) this.writeBatch(batch);
    if (batch.isControl) this.summary.recordCount += checkRecords(batch, this.records);
    else this.writeKeys(batch);
    if (batch.isTransactional || this.output.isFull) {
      this.closeSection();
      this.output.flushIfFull();
    }
  }

  finish() {
    this.closeSection();
    return { ...this.summary, survey: this.surveyor.finish() };
  }

  private writeKeys(batch: BatchView): void {
    const { records, summary } = this;
    const { seed, logStartOffset, highWatermark, probes } = this.params;
    if (this.sectionStart < 0) this.openSection(KEYS);
    for (records.open(batch); records.next(); summary.recordCount++) {
      checkRecord(batch, records, this.previousOffset);
      this.previousOffset = records.offset;
      if (records.keyLength < 0 || records.valueLength < 0) {
        // An old format has no header to leave behind, so the record that ends at the high watermark stays instead.
        this.noteRemovable(batch, batch.magic < 2 && records.offset + 1 === highWatermark);
      }
      if (records.keyLength < 0 || records.offset < logStartOffset !== probes) continue;
      const at = this.claim(entryWords(records.keyLength));
      writeEntry(this.words, at, records.bytes, records.keyStart, records.keyLength, seed);
      this.words[at + VALUE_LOW] = summary.recordCount;
    }
  }

  private noteRemovable(batch: BatchView, mustStay: boolean): void {
    const { keyless, tombstones, recordCount: ordinal } = this.summary;
    if (this.records.keyLength >= 0) tombstones[mustStay ? "waiting" : this.tombstoneFate(batch)].push(ordinal);
    else if (!mustStay) keyless.push(ordinal);
  }

  private tombstoneFate({ magic, deleteHorizon }: BatchView): keyof KeySummary["tombstones"] {
    const { tombstones, nowMs } = this.params;
    const fate = magic < 2 ? tombstones.legacy : tombstones.current;
    if (fate !== "horizon") return fate;
    if (deleteHorizon === undefined) return "unstamped";
    return nowMs < deleteHorizon ? "waiting" : "expired";
  }

  private writeBatch(batch: BatchView): void {
    this.closeSection();
    this.openSection(BATCH);
    const size = batch.isControl ? batch.size : V2.headerBytes;
    const at = this.claim(2 + Math.ceil(size / 4));
    this.words[at] = this.summary.recordCount;
    this.words[at + 1] = batch.recordCount ?? 0;
    batch.bytes.copy(this.output.bytes, 4 * (at + 2), batch.start, batch.start + size);
    this.closeSection();
  }

  private openSection(kind: number): void {
    this.sectionStart = this.claim(SECTION_HEADER_WORDS);
    this.words[this.sectionStart] = kind;
  }

  private closeSection(): void {
    if (this.sectionStart >= 0) this.words[this.sectionStart + 1] = this.output.length / 4 - this.sectionStart;
    this.sectionStart = -1;
  }

  /** Returns a position in `words`, which it keeps on the output's memory. */
  private claim(wordCount: number): number {
    const at = this.output.claim(4 * wordCount) >>> 2;
    // The output moves to new memory only when it outgrows the old, and so these words too.
    if (at + wordCount > this.words.length)
      this.words = new Int32Array(this.output.bytes.buffer, 0, this.output.bytes.length >>> 2);
    return at;
  }
}

export interface SectionVisitor {
  /** Only a control batch is there whole. Returns whether the keys of a transactional batch count. */
  batch(batch: BatchView, firstOrdinal: number, count: number): boolean;
  keys(words: Int32Array, start: number, end: number): void;
}

export function readSections(bytes: Buffer, visitor: SectionVisitor): void {
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
  const view = dataViewOf(bytes);
  const batch = new BatchView();
  let takesKeys = true;
  for (let section = 0; section < words.length; section += words[section + 1]) {
    const at = section + SECTION_HEADER_WORDS;
    if (words[section] === KEYS && takesKeys) visitor.keys(words, at, section + words[section + 1]);
    takesKeys =
      words[section] === KEYS || visitor.batch(batch.point(bytes, view, 4 * (at + 2), 0), words[at], words[at + 1]);
  }
}
