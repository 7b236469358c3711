/** What `kafka-dump-log.sh` prints for indexes and producer snapshots. */

import { MalformedError } from "../../base/errors.js";
import { addToSequence, NONE } from "../../codec/batch/layout.js";
import type { BatchView } from "../../codec/batch/view.js";
import { decodeProducerSnapshot, type ProducerEntry } from "../../codec/files/producer-snapshot.js";
import { type IndexCheck, type IndexFault, OffsetIndexCheck, TimeIndexCheck } from "../../codec/index/checks.js";
import { type IndexFormat, IndexView, OFFSET_INDEX, TIME_INDEX } from "../../codec/index/indexes.js";
import { decodeTxnIndex } from "../../codec/index/txn-index.js";
import { decodeFile, readFile } from "../../io/files.js";
import { openLoneSegment } from "../../log/segment.js";
import { batchesIn } from "../../log/walk.js";
import { baseOffsetOfIndex } from "../dump/side-files.js";
import type { DumpLogJob } from "./dump-log.js";

async function readIndex<Entry extends { offset: number }>(job: DumpLogJob, path: string, format: IndexFormat<Entry>) {
  const bytes = readFile(job.context.disk, path);
  const baseOffset = await baseOffsetOfIndex(job.context, path);
  const index = new IndexView(format, bytes, baseOffset);
  // Kafka takes a later entry at the base offset for the start of the padding, whatever follows it.
  for (let slot = 1; !job.options.indexSanityCheck && slot < index.length; slot++) {
    if (index.at(slot).offset !== baseOffset) continue;
    return { index: new IndexView(format, bytes.subarray(0, slot * format.entryBytes), baseOffset), baseOffset };
  }
  return { index, baseOffset };
}

export async function dumpOffsetIndex(job: DumpLogJob, path: string): Promise<void> {
  const { index, baseOffset } = await readIndex(job, path, OFFSET_INDEX);
  const { indexSanityCheck, verifyIndexOnly } = job.options;
  if (index.length === 0 && (!indexSanityCheck || index.paddingBytes === 0)) return job.line(`${path} is empty.`);
  if (indexSanityCheck) return checkSanity(job, path, index, baseOffset);
  if (!verifyIndexOnly) {
    for (const { offset, position } of index) job.line(`offset: ${offset} position: ${position}`);
  }
  await checkAgainstLog(
    job,
    path,
    (report) => new OffsetIndexCheck(index, baseOffset, report),
    (fault, batch) => job.note("offsetMismatch", path, fault.offset ?? NONE, batch?.lastOffset ?? NONE),
  );
}

export async function dumpTimeIndex(job: DumpLogJob, path: string): Promise<void> {
  const { index, baseOffset } = await readIndex(job, path, TIME_INDEX);
  if (job.options.indexSanityCheck) {
    if (index.length > 0 && index.at(index.length - 1).timestamp < index.at(0).timestamp) {
      throw corruptIndex(path, "its last timestamp is below its first");
    }
    return checkSanity(job, path, index, baseOffset);
  }
  if (index.length === 0) return;
  if (!job.options.verifyIndexOnly) {
    for (const { timestamp, offset } of index) job.line(`timestamp: ${timestamp} offset: ${offset}`);
  }
  const check = (report: FaultReport) => new TimeIndexCheck(index, { baseOffset, isClosed: false }, report);
  await checkAgainstLog(job, path, check, (fault, batch) => {
    const slot = fault.position / TIME_INDEX.entryBytes;
    const { timestamp, offset } = index.at(slot);
    if (!batch) job.note("offsetNotFound", path, offset, NONE);
    else if (fault.kind === "out-of-order" && slot > 0)
      job.note("timeOutOfOrder", path, timestamp, index.at(slot - 1).timestamp);
    else job.note("timeMismatch", path, timestamp, batch.maxTimestamp);
  });
}

const corruptIndex = (file: string, reason: string): MalformedError =>
  new MalformedError(`Corrupt index found: ${reason}`, { file, remedy: "`kseg reindex` rebuilds it from the log" });

function checkSanity(job: DumpLogJob, path: string, index: IndexView<{ offset: number }>, baseOffset: number): void {
  if (index.length > 0 && index.at(index.length - 1).offset < baseOffset) {
    throw corruptIndex(path, `its last offset is below the base offset, ${baseOffset}`);
  }
  if (index.partialBytes > 0) throw corruptIndex(path, "its size is not a whole number of entries");
  job.line(`${path} passed sanity check.`);
}

type FaultReport = (fault: IndexFault) => void;

/** `onFault` gets the batch at which the fault showed, or none if the log ended first. */
async function checkAgainstLog(
  { context }: DumpLogJob,
  path: string,
  makeCheck: (report: FaultReport) => IndexCheck,
  onFault: (fault: IndexFault, batch?: BatchView) => void,
): Promise<void> {
  let current: BatchView | undefined;
  const check = makeCheck((fault) => onFault(fault, current));
  const visit = (batch: BatchView) => {
    current = batch;
    check.visit(batch);
  };
  const segment = await openLoneSegment(context, path);
  await batchesIn(context, segment, () => check.skipDamage(), { ignoresOrder: true }).each(visit);
  current = undefined;
  check.finish();
}

export function dumpTxnIndex(job: DumpLogJob, path: string): void {
  // Most segments have none, and Kafka takes a missing one for an empty one.
  const isPresent = job.context.disk.stat(path) !== undefined;
  if (!isPresent) job.remark(`${path} does not exist`);
  const entries = isPresent ? decodeFile(job.context.disk, path, decodeTxnIndex) : [];
  for (const { producerId, firstOffset, lastOffset, lastStableOffset } of entries) {
    const offsets = `firstOffset: ${firstOffset} lastOffset: ${lastOffset} lastStableOffset: ${lastStableOffset}`;
    job.line(`version: 0 producerId: ${producerId} ${offsets}`);
  }
}

export function dumpProducerSnapshot(job: DumpLogJob, path: string): void {
  for (const entry of decodeFile(job.context.disk, path, decodeProducerSnapshot)) job.line(producerLine(entry));
}

function producerLine(entry: ProducerEntry): string {
  const { producerId, producerEpoch, coordinatorEpoch, lastSequence, lastOffset, offsetDelta, timestamp } = entry;
  const open = entry.currentTxnFirstOffset < 0 ? ".empty" : `[${entry.currentTxnFirstOffset}]`;
  const producer = `producerId: ${producerId} producerEpoch: ${producerEpoch} coordinatorEpoch: ${coordinatorEpoch}`;
  const state = `${producer} currentTxnFirstOffset: OptionalLong${open} lastTimestamp: ${timestamp}`;
  if (lastOffset < 0) return state;
  const sequences = `firstSequence: ${addToSequence(lastSequence, -offsetDelta)} lastSequence: ${lastSequence}`;
  return `${state} ${sequences} lastOffset: ${lastOffset} offsetDelta: ${offsetDelta} timestamp: ${timestamp}`;
}
