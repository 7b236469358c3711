import { basename } from "node:path";
import { MiB } from "../../base/bytes.js";
import { DAMAGE_REMEDY, type ErrorFields, KsegError, locate } from "../../base/errors.js";
import { printable } from "../../base/shell.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { CODEC_NAMES } from "../../codec/compression/codec.js";
import type { Context } from "../../io/context.js";
import type { Damage } from "../../log/damage.js";
import { type RangeOutput, rangeTask } from "../../log/ranges.js";
import type { LogFile } from "../../log/segment.js";
import { appendText } from "../dump/byte-text.js";
import { LogLines } from "./log-lines.js";
import type { LineSettings } from "./options.js";

export interface LogParams {
  readonly settings: LineSettings;
  readonly isTerminal: boolean;
  readonly fileSize: number;
}

export interface LogSummary {
  readonly failures: ErrorFields[];
  /** Each record's offset that is not above the one before it, with that one. */
  readonly reversals: [number, number][];
  /** Of the records that were printed. */
  firstOffset?: number;
  lastOffset?: number;
}

/** The lines for a range of a log. */
export const printLogRange = rangeTask<LogParams, LogSummary>({
  module: import.meta.url,
  name: "printLogRange",
  bytesPerWorker: 32 * MiB,
  strideBytes: MiB,
  async open(context, params, output, log) {
    // Without records there is nothing to decode, and the decoders take long to load.
    const recordText = params.settings.isDeep ? await import("../../codec/schemas/dump-log/record-text.js") : undefined;
    const lines = new LogLines(output, params.settings, params.isTerminal, recordText);
    const printer = new RangePrinter(context, params, output, log, lines);
    return {
      visit: (batch) => printer.printBatch(batch, true),
      onDamage: (damage, batch) => printer.printDamage(damage, batch),
      ignoresOrder: true,
      finish: () => printer.summary,
    };
  },
});

class RangePrinter {
  readonly summary: LogSummary = { failures: [], reversals: [] };
  private readonly records: RecordCursor;
  private readonly maxBytes: number;

  constructor(
    context: Context,
    private readonly params: LogParams,
    private readonly output: RangeOutput,
    private readonly log: LogFile,
    private readonly lines: LogLines,
  ) {
    this.records = new RecordCursor(context.limits);
    this.maxBytes = params.settings.maxBytes;
  }

  printBatch(batch: BatchView, hasValidCrc: boolean): void {
    if (batch.position + batch.size > this.maxBytes) return;
    this.lines.batch(batch, hasValidCrc);
    if (!Number.isSafeInteger(batch.lastOffset)) {
      const problem = "the batch's offsets are past kseg's limit of 2^53, so those shown are rounded";
      this.summary.failures.push({ code: "limit-exceeded", file: this.log.path, position: batch.position, problem });
    }
    if (this.params.settings.isDeep || batch.codecId >= CODEC_NAMES.length) this.printRecords(batch);
    this.output.flushIfFull();
  }

  printDamage({ kind, position, size, problem }: Damage, batch: BatchView): void {
    const { path: file } = this.log;
    if (kind === "bad-crc" || kind === "bad-offsets") {
      this.printBatch(batch, kind !== "bad-crc");
    } else if (position + size < this.params.fileSize) {
      const failure = {
        code: "damaged",
        file,
        position,
        problem: `${problem}: skipped ${size} bytes`,
        remedy: DAMAGE_REMEDY,
      };
      if (position + size <= this.maxBytes) this.summary.failures.push(failure);
    } else if (!Number.isFinite(this.maxBytes)) {
      const name = this.params.isTerminal ? printable(basename(file)) : basename(file);
      appendText(this.output, `Found ${size} invalid bytes at the end of ${name}\n`);
    }
  }

  private printRecords(batch: BatchView): void {
    const { records, lines, output, summary } = this;
    try {
      for (records.open(batch); records.next(); summary.lastOffset = records.offset) {
        // Kafka reports gaps too, which every compacted log has.
        if (summary.lastOffset === undefined) summary.firstOffset = records.offset;
        else if (records.offset <= summary.lastOffset) summary.reversals.push([summary.lastOffset, records.offset]);
        lines.record(batch, records);
        output.flushIfFull();
      }
    } catch (error) {
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      summary.failures.push((locate(error, this.log.path, batch.position) as KsegError).toJSON());
    }
  }
}
