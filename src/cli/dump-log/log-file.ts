import { basename } from "node:path";
import { MAX_INT32 } from "../../base/bytes.js";
import { DAMAGE_REMEDY, KsegError, locate } from "../../base/errors.js";
import { CODEC_NAMES } from "../../compression/codec.js";
import type { BatchView } from "../../format/batch-view.js";
import { RecordCursor } from "../../format/record-cursor.js";
import { openLoneSegment } from "../../storage/segment.js";
import { type Damage, type LogFile, SegmentReader } from "../../storage/segment-reader.js";
import type { DumpLogJob } from "./job.js";
import { LogLines } from "./log-lines.js";

export async function dumpLogFile(job: DumpLogJob, path: string): Promise<void> {
  const name = basename(path);
  const digits = /^(\d+)\./.exec(name)?.[1];
  const isSnapshot = name.endsWith(".checkpoint");
  let baseOffset = 0;
  if (isSnapshot) {
    const [, endOffset, epoch] = /^(\d+)-(\d+)\.checkpoint$/.exec(name) ?? [];
    if (name === "bootstrap.checkpoint") job.line("KRaft bootstrap snapshot");
    else if (epoch !== undefined) job.line(`Snapshot end offset: ${BigInt(endOffset)}, epoch: ${Number(epoch)}`);
  } else {
    const isUnnamed = digits === undefined && job.context.disk.stat(path) !== undefined;
    baseOffset = isUnnamed ? (await openLoneSegment(job.context, path)).baseOffset : Number(digits ?? 0);
    if (isUnnamed || digits !== undefined) job.line(`Log starting offset: ${BigInt(digits ?? baseOffset)}`);
  }
  await new LogDump(job, { path, baseOffset }).run();
}

class LogDump {
  private readonly reader: SegmentReader;
  private readonly records: RecordCursor;
  private readonly lines: LogLines;
  private lastOffset = -1;
  /** The reader's batch waits for the decoders to be loaded. */
  private isWaiting = false;

  constructor(
    private readonly job: DumpLogJob,
    private readonly log: LogFile,
  ) {
    this.records = new RecordCursor(job.context.limits);
    this.lines = new LogLines(job.terminal.out, job.flags);
    this.reader = new SegmentReader(job.context, log);
  }

  async run(): Promise<void> {
    try {
      while (this.step()) {
        if (this.isWaiting) this.lines.recordText = await import("../../schemas/dump-log/record-text.js");
        else await this.reader.pace();
      }
    } finally {
      this.reader.close();
    }
  }

  /** Returns whether there is more to do. */
  private step(): boolean {
    const { reader } = this;
    const { maxBytes, isDeep } = this.job.flags;
    const isCut = maxBytes !== MAX_INT32;
    while (this.isWaiting || reader.next()) {
      const { batch, damage } = reader;
      if (isCut && reader.position > maxBytes) return false;
      if (damage && damage.kind !== "bad-crc" && damage.kind !== "bad-offsets") {
        if (reader.position < reader.fileSize) this.reportSkipped(damage);
        else if (!isCut) this.job.line(`Found ${damage.size} invalid bytes at the end of ${basename(this.log.path)}`);
        continue;
      }
      this.isWaiting = isDeep && this.needsDecoders(batch);
      if (this.isWaiting) return true;
      this.lines.batch(batch, damage?.kind !== "bad-crc");
      if (isDeep || batch.codecId >= CODEC_NAMES.length) this.dumpRecords(batch);
      this.job.terminal.out.flushIfFull();
      if (reader.isDueToPace) return true;
    }
    return false;
  }

  private needsDecoders(batch: BatchView): boolean {
    if (this.lines.recordText) return false;
    return this.job.flags.decoder !== undefined || (batch.isControl && !batch.isTransactional);
  }

  private dumpRecords(batch: BatchView): void {
    const { records, lines, job } = this;
    const { out } = job.terminal;
    try {
      for (records.open(batch); records.next(); this.lastOffset = records.offset) {
        // Kafka reports gaps too, which every compacted log has.
        if (records.offset <= this.lastOffset)
          job.note("nonConsecutive", this.log.path, this.lastOffset, records.offset);
        lines.record(batch, records);
        out.flushIfFull();
      }
    } catch (error) {
      if (!(error instanceof KsegError) || error.file !== undefined) throw error;
      job.fail(locate(error, this.log.path, batch.position) as KsegError);
    }
  }

  private reportSkipped({ problem, position, size }: Damage): void {
    const skipped = `${problem}: skipped ${size} bytes`;
    this.job.fail({ code: "damaged", file: this.log.path, position, problem: skipped, remedy: DAMAGE_REMEDY });
  }
}
