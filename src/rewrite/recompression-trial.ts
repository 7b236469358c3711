import { ByteBuilder, KiB } from "../base/bytes.js";
import { refusal } from "../base/errors.js";
import { V2 } from "../format/batch-layout.js";
import { BatchRewriter } from "../format/batch-rewriter.js";
import type { BatchView } from "../format/batch-view.js";
import { checkRecords } from "../format/record-checks.js";
import { RecordCursor } from "../format/record-cursor.js";
import { scanIntact } from "../rules/intact-scan.js";
import type { Context } from "../storage/context.js";
import type { Segment } from "../storage/segment.js";
import { isRecompressed, type RecompressEdit } from "./editors.js";

// The first batches of each segment are compressed on trial, and then one byte in this many.
const ALWAYS_TRIED_BYTES = 64 * KiB;
const TRIED_ONE_IN = 64;
// No codec makes its input larger by more than a sixth, plus its framing.
const WORST_GROWTH = 1.25;

/** Decodes every batch that is to change, so that damage is met before anything is written, and compresses a sample. */
export class RecompressionTrial {
  batches = 0;
  batchesRecompressed = 0;
  batchesOversized = 0;
  isFirstZstd = false;
  private readonly records: RecordCursor;
  private readonly rewriter: BatchRewriter;
  private readonly output = new ByteBuilder();

  constructor(
    private readonly context: Context,
    private readonly edit: RecompressEdit,
    private readonly maxMessageBytes: number,
  ) {
    this.records = new RecordCursor(context.limits);
    this.rewriter = new BatchRewriter(context.limits);
  }

  async run(segment: Segment): Promise<{ endOffset: number; changes: boolean; estimatedBytes: number }> {
    const bytes = { copied: 0, plain: 0, tried: 0, triedResult: 0 };
    const { endOffset } = await scanIntact(this.context, segment, (batch) => {
      this.batches++;
      if (!isRecompressed(batch, this.edit)) {
        bytes.copied += batch.size;
        return;
      }
      const plainBytes = this.check(batch);
      const mightBeOversized =
        plainBytes * WORST_GROWTH + KiB > this.maxMessageBytes && batch.size <= this.maxMessageBytes;
      if (mightBeOversized || bytes.tried <= ALWAYS_TRIED_BYTES + bytes.plain / TRIED_ONE_IN) {
        this.rewriter.transcode(batch, this.edit.codec, this.edit.level, this.output.clear());
        bytes.tried += plainBytes;
        bytes.triedResult += this.output.length;
        const staysOneBatch = batch.magic === 2 || this.edit.codec !== "none";
        if (mightBeOversized && staysOneBatch && this.output.length > this.maxMessageBytes) this.batchesOversized++;
      }
      bytes.plain += plainBytes;
    });
    const changes = bytes.plain > 0;
    const estimatedBytes = changes
      ? bytes.copied + Math.round((bytes.plain * bytes.triedResult) / bytes.tried)
      : segment.info.size;
    return { endOffset, changes, estimatedBytes };
  }

  /** Returns the batch's size without compression. */
  private check(batch: BatchView): number {
    if (batch.magic < 2 && this.edit.codec === "zstd") {
      const problem = `the batch at offset ${batch.lastOffset} is in message format v${batch.magic}, which has no zstd`;
      throw refusal({ code: "zstd-needs-v2", problem, remedy: "choose gzip, snappy or lz4 for this partition" });
    }
    this.batchesRecompressed++;
    this.isFirstZstd ||= batch.codec !== "zstd";
    checkRecords(batch, this.records);
    return (batch.magic === 2 ? V2.headerBytes : 0) + this.records.payloadEnd - this.records.payloadStart;
  }
}
