/** Building logs from scratch, for library users. It only ever adds a segment, and never where a broker looks. */

import { dirname } from "node:path";
import { dataViewOf, MAX_INT32 } from "../../base/bytes.js";
import { refusal, usageError } from "../../base/errors.js";
import { encodeBatch, type NewBatch } from "../../codec/batch/encoder.js";
import { BatchView } from "../../codec/batch/view.js";
import { describeSegment, type SegmentDescription } from "../../inspect/partition/describe.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { diskError } from "../../io/disk.js";
import { ensureDirectory, ownershipIn, realPathOf, tidyUp } from "../../io/files.js";
import { DirectoryLock } from "../../io/lock.js";
import { logEndOffset, openPartition, type Partition } from "../../log/log.js";
import { LogDirectory } from "../../log/log-directory.js";
import { scanSegment } from "../../log/reader/segment-reader.js";
import { TransactionLedger } from "../../log/transactions.js";
import { existingAncestor } from "../engine/aside.js";
import { PartitionFiles } from "../engine/partition-files.js";
import { type SegmentLayout, SegmentWriter } from "../engine/segment-writer.js";
import { settleLeftovers } from "../engine/settle.js";
import { commitReplacement, discardStaged } from "../engine/swap.js";

/** For `writeSegment`. It reports no progress, since the caller hands it each batch. */
export interface WriteSegmentOptions extends Omit<CommonOptions, "onProgress"> {
  /** The number in its name. By default the partition's log end, or in a new partition the first batch's base offset. */
  readonly baseOffset?: number;
  /** Kafka's `index.interval.bytes`; by default 4096. */
  readonly indexIntervalBytes?: number;
}

/** What `writeSegment` wrote. */
export interface WrittenSegment extends SegmentDescription {
  /** The offset behind its last batch. */
  readonly endOffset: number;
}

export async function writeSegment(
  directory: string,
  batches: Iterable<NewBatch> | AsyncIterable<NewBatch>,
  options: WriteSegmentOptions = {},
): Promise<WrittenSegment> {
  const { baseOffset, indexIntervalBytes = 4096 } = options;
  const context = new Context(options);
  prepareDirectory(context, directory);
  const lock = new DirectoryLock(context.disk, directory);
  lock.takeExclusive();
  try {
    const partition = await openPartition(context, { directory });
    const files = new PartitionFiles(context, partition, directory);
    await settleLeftovers(files, partition.leftovers);
    const layout = { indexIntervalBytes, maxLogBytes: MAX_INT32 };
    const draft = new Draft(files, await openPartition(context, { directory }), layout);
    return await draft.write(batches, baseOffset);
  } finally {
    lock.release();
  }
}

function prepareDirectory({ disk }: Context, directory: string): void {
  for (let above = realPathOf(disk, directory); above !== dirname(above); above = dirname(above)) {
    if (!LogDirectory.isAt(disk, above)) continue;
    throw refusal({
      code: "inside-log-directory",
      file: directory,
      problem: `writeSegment leaves the log directory ${above} alone, since its checkpoints and replicas would not agree`,
      remedy: "build the partition elsewhere, and move it in while the broker is stopped",
    });
  }
  const ancestor = existingAncestor(disk, directory);
  const info = disk.stat(ancestor);
  if (info?.kind !== "directory") throw diskError("ENOTDIR", "write in", ancestor);
  ensureDirectory(disk, directory, { ...info, mode: info.mode & 0o755 });
}

/** A segment on its way to the end of `partition`. */
class Draft {
  private writer: SegmentWriter | undefined;
  private ledger: TransactionLedger | undefined;

  constructor(
    private readonly files: PartitionFiles,
    private readonly partition: Partition,
    private readonly layout: SegmentLayout,
  ) {}

  async write(batches: Iterable<NewBatch> | AsyncIterable<NewBatch>, givenBase?: number): Promise<WrittenSegment> {
    const { files } = this;
    const batch = new BatchView();
    try {
      for await (const each of batches) {
        const bytes = encodeBatch(each);
        batch.point(bytes, dataViewOf(bytes), 0, 0);
        this.writer ??= await this.start(givenBase, batch.baseOffset);
        await this.append(this.writer, batch);
      }
      this.writer ??= await this.start(givenBase, 0);
      await this.writer.finish(this.ledger?.deriveIndexEntries() ?? []);
    } catch (error) {
      tidyUp(() => this.writer?.close());
      tidyUp(() => discardStaged(files));
      throw error;
    }
    const { baseOffset, endOffset } = this.writer;
    commitReplacement(files, baseOffset);
    return { ...describeSegment(files.segment({ baseOffset })), endOffset };
  }

  private async start(givenBase: number | undefined, firstOffset: number): Promise<SegmentWriter> {
    const { files, partition } = this;
    const last = partition.segments.at(-1);
    const logEnd = last && (await logEndOffset(files.context, partition));
    const baseOffset = givenBase ?? logEnd ?? firstOffset;
    // An empty segment may be replaced, but not one whose bytes are all damaged.
    if (baseOffset < (logEnd ?? 0) || (baseOffset === last?.baseOffset && last.info.size > 0)) {
      throw this.misfit(`a segment at offset ${baseOffset} would overlap ${last?.path}`, "give a higher baseOffset");
    }
    return new SegmentWriter(files, baseOffset, ownershipIn(files.disk, files.directory), this.layout);
  }

  private async append(writer: SegmentWriter, batch: BatchView): Promise<void> {
    const subject = `the batch at offset ${batch.baseOffset}`;
    if (batch.baseOffset < writer.endOffset) {
      throw this.misfit(`${subject} is out of order`, `give it an offset of ${writer.endOffset} or more`);
    }
    if (!writer.hasRoomFor(batch)) {
      throw this.misfit(`${subject} goes beyond a segment's 2 GiB or 2^31 offsets`, "start another segment with it");
    }
    if (batch.isTransactional) {
      this.ledger ??= await this.readEarlierTransactions();
      this.ledger.visit(batch);
    }
    writer.append(batch);
    await this.files.context.pace(0, batch.size);
  }

  /** A transaction that is aborted here may have begun in any earlier segment. */
  private async readEarlierTransactions(): Promise<TransactionLedger> {
    const { context } = this.files;
    const ledger = new TransactionLedger(context.limits);
    for (const segment of this.partition.segments) await scanSegment(context, segment, (batch) => ledger.visit(batch));
    return ledger;
  }

  private misfit(problem: string, remedy: string): Error {
    return usageError({ code: "invalid-batch", file: this.partition.directory, problem, remedy });
  }
}
