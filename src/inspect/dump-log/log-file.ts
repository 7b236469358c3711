import { basename } from "node:path";
import { MiB } from "../../base/bytes.js";
import { DAMAGE_REMEDY, type ErrorFields, KsegError, locate } from "../../base/errors.js";
import { lazy } from "../../base/lazy.js";
import { printable } from "../../base/shell.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { CODEC_NAMES } from "../../codec/compression/codec.js";
import type { Context } from "../../io/context.js";
import { using } from "../../io/files.js";
import type { Damage } from "../../log/damage.js";
import { type RangeOutput, type RangeVisitor, rangeTask, scanRanges } from "../../log/ranges.js";
import { type LogFile, openLoneSegment } from "../../log/segment.js";
import { lineStage } from "../dump/line-stage.js";
import type { DumpLogJob } from "./dump-log.js";
import { type LineSettings, lineSettingsOf, printBatchLine, RecordLines } from "./log-lines.js";

export async function dumpLogFile(job: DumpLogJob, path: string): Promise<void> {
  const name = basename(path);
  const digits = /^(\d+)\./.exec(name)?.[1];
  let baseOffset = 0;
  if (name.endsWith(".checkpoint")) {
    const [, endOffset, epoch] = /^(\d+)-(\d+)\.checkpoint$/.exec(name) ?? [];
    if (name === "bootstrap.checkpoint") job.line("KRaft bootstrap snapshot");
    else if (epoch !== undefined) job.line(`Snapshot end offset: ${BigInt(endOffset)}, epoch: ${Number(epoch)}`);
  } else {
    const isUnnamed = digits === undefined && job.context.disk.stat(path) !== undefined;
    baseOffset = isUnnamed ? (await openLoneSegment(job.context, path)).baseOffset : Number(digits ?? 0);
    if (isUnnamed || digits !== undefined) job.line(`Log starting offset: ${BigInt(digits ?? baseOffset)}`);
  }
  await printLog(job, { path, baseOffset });
}

async function printLog(job: DumpLogJob, log: LogFile): Promise<void> {
  const { context, isTerminal } = job;
  const settings = lineSettingsOf(job.options);
  const fileSize = using(context.disk.open(log.path), (file) => file.size());
  const params = { settings, isTerminal, fileSize };
  const to = Math.min(settings.maxBytes, fileSize);
  let previousOffset = -1;
  await scanRanges(context, printLogRange, [{ log, from: 0, to, params }], {
    bytes: (bytes) => job.flush(bytes),
    summary({ failures, reversals, firstOffset, lastOffset }) {
      if (firstOffset !== undefined && firstOffset <= previousOffset) reversals.unshift([previousOffset, firstOffset]);
      previousOffset = lastOffset ?? previousOffset;
      for (const pair of reversals) job.note("nonConsecutive", log.path, ...pair);
      for (const failure of failures) job.problem(new KsegError("refused", failure));
    },
  });
}

interface LogParams {
  readonly settings: LineSettings;
  readonly isTerminal: boolean;
  readonly fileSize: number;
}

interface LogSummary {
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
  strideBytes: 2 * MiB,
  outputBytes: 2 * MiB,
  open: openRange,
});

const loadRecordText = lazy(() => import("../../codec/schemas/dump-log/record-text.js"));

async function openRange(
  context: Context,
  params: LogParams,
  output: RangeOutput,
  { path: file }: LogFile,
): Promise<RangeVisitor<LogSummary>> {
  const { settings, isTerminal, fileSize } = params;
  // Without records there is nothing to decode, and the decoders take long to load.
  const recordText = settings.isDeep ? await loadRecordText() : undefined;
  const recordLines = lazy(() => new RecordLines(lineStage(), settings, isTerminal, recordText));
  const records = new RecordCursor(context.limits);
  const summary: LogSummary = { failures: [], reversals: [] };

  function printBatch(batch: BatchView, hasValidCrc: boolean): void {
    if (batch.position + batch.size > settings.maxBytes) return;
    printBatchLine(output, batch, hasValidCrc);
    if (!Number.isSafeInteger(batch.lastOffset)) {
      const problem = "the batch's offsets are past kseg's limit of 2^53, so those shown are rounded";
      summary.failures.push({ code: "limit-exceeded", file, position: batch.position, problem });
    }
    if (settings.isDeep || batch.codecId >= CODEC_NAMES.length) printRecords(batch);
    output.flushIfFull();
  }

  function printRecords(batch: BatchView): void {
    const [lines, stage] = [recordLines(), lineStage()];
    try {
      for (records.open(batch); records.next(); summary.lastOffset = records.offset) {
        // Kafka reports gaps too, which every compacted log has.
        if (summary.lastOffset === undefined) summary.firstOffset = records.offset;
        else if (records.offset <= summary.lastOffset) summary.reversals.push([summary.lastOffset, records.offset]);
        lines.print(batch, records);
        stage.endLine(output);
      }
    } catch (error) {
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      summary.failures.push((locate(error, file, batch.position) as KsegError).toJSON());
    } finally {
      stage.endBatch(output);
    }
  }

  function onDamage({ kind, position, size, problem }: Damage, batch: BatchView): void {
    if (kind === "bad-crc" || kind === "bad-offsets") {
      printBatch(batch, kind !== "bad-crc");
    } else if (position + size < fileSize) {
      const failure = { code: "damaged", file, position, problem: `${problem}: skipped ${size} bytes` } as const;
      if (position + size <= settings.maxBytes) summary.failures.push({ ...failure, remedy: DAMAGE_REMEDY });
    } else if (!Number.isFinite(settings.maxBytes)) {
      output.text(
        `Found ${size} invalid bytes at the end of ${isTerminal ? printable(basename(file)) : basename(file)}\n`,
      );
    }
  }

  return { visit: (batch) => printBatch(batch, true), onDamage, ignoresOrder: true, finish: () => summary };
}
