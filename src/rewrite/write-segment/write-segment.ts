/** Building logs from scratch, for library users. It only ever adds a segment, and never where a broker looks. */

import { dirname } from "node:path";
import { dataViewOf, NO_BYTES } from "../../base/bytes.js";
import type { KsegError } from "../../base/errors.js";
import { refusal, usageError } from "../../base/errors.js";
import { encodeBatch, type NewBatch } from "../../codec/batch/encoder.js";
import { BatchView } from "../../codec/batch/view.js";
import { TimeIndexCheck } from "../../codec/index/checks.js";
import type { IndexFormat } from "../../codec/index/indexes.js";
import { IndexView, OFFSET_INDEX, TIME_INDEX } from "../../codec/index/indexes.js";
import type { AbortedTransaction } from "../../codec/index/txn-index.js";
import { describeSegment, type SegmentDescription } from "../../inspect/partition/describe.js";
import { type CommonOptions, Context } from "../../io/context.js";
import { diskError } from "../../io/disk.js";
import { ensureDirectory, readFile, realPathOf } from "../../io/files.js";
import { DirectoryLock } from "../../io/lock.js";
import { Log } from "../../log/log.js";
import { LogDirectory } from "../../log/log-directory.js";
import { Transactions } from "../../log/transactions.js";
import { existingAncestor } from "../engine/aside.js";
import type { ExecutorHooks } from "../engine/executor.js";
import { Executor } from "../engine/executor.js";
import { PartitionFiles } from "../engine/partition-files.js";
import type { Step } from "../engine/plan.js";
import type { SegmentWriter } from "../engine/segment-writer.js";
import { settleLeftovers } from "../engine/settle.js";

/** For `writeSegment`. It reports no progress, since the caller hands it each batch. */
export interface WriteSegmentOptions extends Omit<CommonOptions, "onProgress"> {
  /** The number in its name. By default the partition's log end, or in a new partition the first batch's base offset. */
  readonly baseOffset?: number;
  /** Kafka's `index.interval.bytes`; by default 4096. */
  readonly indexIntervalBytes?: number;
}

/** What `writeSegment` wrote. */
export interface WrittenSegment extends SegmentDescription {
  /** The offset after its last batch. */
  readonly endOffset: number;
}

/** Outside a log directory there are no checkpoints. */
const NO_HOOKS: ExecutorHooks = { beforeStep() {}, setCheckpoint() {} };

export async function writeSegment(
  directory: string,
  batches: Iterable<NewBatch> | AsyncIterable<NewBatch>,
  options: WriteSegmentOptions = {},
): Promise<WrittenSegment> {
  const { indexIntervalBytes = 4096 } = options;
  const context = new Context(options);
  prepareDirectory(context, directory);
  const lock = new DirectoryLock(context.disk, directory);
  lock.takeExclusive();
  const encoded = encodeEach(batches);
  try {
    const found = await Log.open(context, { directory });
    const files = new PartitionFiles(context, found, directory);
    await settleLeftovers(files, found.leftovers);
    const log = await Log.open(context, { directory });
    const logEndOffset = await log.knownEnd();
    const { value: first } = await encoded.next();
    const baseOffset = options.baseOffset ?? (log.segments.length > 0 ? logEndOffset : (first?.baseOffset ?? 0));
    const steps: Step[] = [
      ...(await planClosing(log, baseOffset, logEndOffset)),
      { kind: "write", baseOffset, fill: (writer) => writeBatches(log, writer, first, encoded) },
    ];
    await new Executor(files, { steps, logEndOffset, indexIntervalBytes }, NO_HOOKS).run();
    const endOffset = await (await Log.open(context, { directory })).knownEnd();
    return { ...describeSegment(files.segment({ baseOffset })), endOffset };
  } finally {
    lock.release();
    await encoded.return(undefined);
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

const misfit = ({ directory }: Log, problem: string, remedy: string): KsegError =>
  usageError({ code: "invalid-batch", file: directory, problem, remedy });

/**
 * The last segment may be as a running or killed broker left it. Once another follows, zeros in its log would stop
 * consumers, and a time index that is padded or unfinished would make retention delete it early.
 */
async function planClosing(log: Log, baseOffset: number, logEndOffset: number): Promise<Step[]> {
  const segment = log.segments.at(-1);
  if (!segment) return [];
  // An empty segment may be replaced, but not one whose bytes are all damaged.
  if (baseOffset < logEndOffset || (baseOffset === segment.baseOffset && log.sizeOf(segment) > 0)) {
    throw misfit(log, `a segment at offset ${baseOffset} would overlap ${segment.path}`, "give a higher `baseOffset`");
  }
  if (baseOffset === segment.baseOffset) return [];

  const read = <Entry>(format: IndexFormat<Entry>, path: string | undefined) =>
    new IndexView(format, path === undefined ? NO_BYTES : readFile(log.context.disk, path), segment.baseOffset);
  const times = read(TIME_INDEX, segment.indexes.timeindex);
  let isClosed = [read(OFFSET_INDEX, segment.indexes.index), times].every(
    (it) => it.paddingBytes + it.partialBytes === 0,
  );
  const check = new TimeIndexCheck(times, { baseOffset: segment.baseOffset, isClosed: true }, () => {
    isClosed = false;
  });
  const { endPosition: size } = await log.batches({ segments: [segment] }, "skip").each((batch) => check.visit(batch));
  check.finish();
  // With the end known, what follows the last batch is zeros or an unfinished write.
  const cut: Step[] = size < segment.info.size ? [{ kind: "cut", segment, size }] : [];
  return isClosed && cut.length === 0 ? [] : [...cut, { kind: "reindex", segment, skipsDamage: true }];
}

/** Returns the entries for the transaction index. */
async function writeBatches(
  log: Log,
  writer: SegmentWriter,
  first: BatchView | undefined,
  rest: AsyncIterator<BatchView, undefined>,
): Promise<AbortedTransaction[]> {
  let transactions: Transactions | undefined;
  for (let batch = first; batch; batch = (await rest.next()).value) {
    const subject = `the batch at offset ${batch.baseOffset}`;
    if (batch.baseOffset < writer.endOffset) {
      throw misfit(log, `${subject} is out of order`, `give it an offset of ${writer.endOffset} or more`);
    }
    if (!writer.hasRoomFor(batch)) {
      throw misfit(log, `${subject} exceeds a segment's 2 GiB or 2^31 offsets`, "start another segment with it");
    }
    if (batch.isTransactional) (transactions ??= await readTransactions(log)).visit(batch);
    writer.append(batch);
    await log.context.pace(0, batch.size);
  }
  return transactions?.deriveIndexEntries() ?? [];
}

/** A transaction that is aborted in the new segment may have begun in any earlier one. */
async function readTransactions(log: Log): Promise<Transactions> {
  const transactions = new Transactions(log);
  await log.batches({}, "refuse").each((batch) => transactions.visit(batch));
  return transactions;
}

async function* encodeEach(
  batches: Iterable<NewBatch> | AsyncIterable<NewBatch>,
): AsyncGenerator<BatchView, undefined> {
  const view = new BatchView();
  for await (const batch of batches) {
    const bytes = encodeBatch(batch);
    yield view.point(bytes, dataViewOf(bytes), 0, 0);
  }
}
