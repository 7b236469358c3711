/** What a broker remembers of idempotent and transactional producers. None counts as expired here. */

import type { KsegError } from "../base/errors.js";
import { type Int64, toInt64 } from "../base/int64.js";
import type { Limits } from "../base/limits.js";
import { markerOf } from "../codec/batch/control.js";
import { NONE } from "../codec/batch/layout.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import { decodeProducerSnapshot, type ProducerEntry } from "../codec/files/producer-snapshot.js";
import { decodeFile } from "../io/files.js";
import { type DamageHandler, damageError, mayHideMarker, Problems, STOP, unlessMalformed } from "./damage.js";
import type { Log } from "./log.js";

type Producer = { -readonly [Field in Exclude<keyof ProducerEntry, "producerId" | "timestamp">]: number } & {
  timestamp: Int64;
};

const NO_LAST_BATCH = { lastSequence: NONE, lastOffset: NONE, offsetDelta: 0 };

export class ProducerState {
  /** By producer: the damage in which the marker of its open transaction may lie. */
  readonly doubts = new Map<Int64, KsegError>();
  private readonly producers = new Map<Int64, Producer>();
  private readonly records: RecordCursor;

  constructor(limits: Limits, snapshot: readonly ProducerEntry[] = []) {
    this.records = new RecordCursor(limits);
    for (const { producerId, ...producer } of snapshot) this.producers.set(toInt64(producerId), producer);
  }

  visit(batch: BatchView): void {
    if (batch.producerId < 0) return;
    const marker = markerOf(batch, this.records);
    if (batch.isControl && !marker) return;
    const producer = this.producerOf(batch);
    producer.timestamp = batch.maxTimestamp;
    if (marker) {
      this.doubts.delete(batch.producerId);
      producer.coordinatorEpoch = marker.coordinatorEpoch;
      producer.currentTxnFirstOffset = NONE;
      return;
    }
    producer.lastSequence = batch.lastSequence;
    producer.lastOffset = batch.lastOffset;
    producer.offsetDelta = batch.lastOffset - batch.baseOffset;
    if (batch.isTransactional && producer.currentTxnFirstOffset === NONE)
      producer.currentTxnFirstOffset = batch.baseOffset;
  }

  /** A marker may be lost here. */
  doubtOpen(reason: KsegError): void {
    for (const [producerId, { currentTxnFirstOffset }] of this.producers)
      if (currentTxnFirstOffset !== NONE && !this.doubts.has(producerId)) this.doubts.set(producerId, reason);
  }

  /** Where each producer's last data batch ends. A replay needs that header to arrive at the producer's sequence. */
  lastDataOffsets(): number[] {
    return Array.from(this.producers.values(), ({ lastOffset }) => lastOffset).filter((offset) => offset !== NONE);
  }

  /** Whether a replay needs this control batch's header for its producer's epoch, which has no data batch to tell it. */
  needsEpochOf(batch: BatchView): boolean {
    const producer = this.producers.get(batch.producerId);
    return producer?.lastOffset === NONE && batch.producerEpoch === producer.producerEpoch;
  }

  /** Where the oldest open transaction begins, even if its records are gone; Infinity if none is open. */
  firstUndecidedOffset(): number {
    let first = Number.POSITIVE_INFINITY;
    for (const { currentTxnFirstOffset } of this.producers.values()) {
      if (currentTxnFirstOffset !== NONE) first = Math.min(first, currentTxnFirstOffset);
    }
    return first;
  }

  entries(): ProducerEntry[] {
    return Array.from(this.producers, ([producerId, producer]) => ({
      ...producer,
      producerId: BigInt(producerId),
      timestamp: BigInt(producer.timestamp),
    }));
  }

  private producerOf({ producerId, producerEpoch }: BatchView): Producer {
    let producer = this.producers.get(producerId);
    if (!producer) {
      producer = {
        producerEpoch,
        ...NO_LAST_BATCH,
        timestamp: NONE,
        coordinatorEpoch: NONE,
        currentTxnFirstOffset: NONE,
      };
      this.producers.set(producerId, producer);
    }
    // Sequences start again with each epoch.
    return producer.producerEpoch === producerEpoch
      ? producer
      : Object.assign(producer, { producerEpoch }, NO_LAST_BATCH);
  }
}

/**
 * The state after all offsets below `endOffset`: the newest usable snapshot, and the log after it. A broker that has kept
 * running still knows what lies below the log start (`includesBelowStart`); one that loads the log does not look there.
 * With `includesDamagedTail`, damage after the last intact batch puts the open transactions in doubt too.
 */
export async function loadProducerState(
  log: Log,
  endOffset: number,
  problems = new Problems(),
  { includesBelowStart = false, includesDamagedTail = false } = {},
): Promise<ProducerState> {
  const startOffset = includesBelowStart ? (log.segments[0]?.baseOffset ?? 0) - 1 : log.startOffset;
  const { offset, entries } = newestUsableSnapshot(log, startOffset, endOffset);
  const state = new ProducerState(log.context.limits, entries);
  if (offset >= endOffset) return state;

  const meetDamage: DamageHandler = (damage, batch, segment) => {
    problems.addDamage(segment, damage);
    if (mayHideMarker(segment, damage, batch)) state.doubtOpen(damageError(segment, damage));
  };
  const segments = log.segments.filter(({ baseOffset }) => baseOffset < endOffset);
  await log.batches({ segments, fromOffset: offset }, meetDamage).each((batch) => {
    if (batch.lastOffset >= offset && batch.lastOffset < endOffset) state.visit(batch);
    return batch.lastOffset + 1 >= endOffset && !includesDamagedTail ? STOP : undefined;
  });
  return state;
}

/** A broker drops snapshots that are corrupt, past the log's end, or at or below its start. */
function newestUsableSnapshot({ context, snapshots }: Log, startOffset: number, endOffset: number) {
  for (const { offset, path } of snapshots.toReversed()) {
    if (offset > endOffset || offset <= startOffset) continue;
    const entries = unlessMalformed(() => decodeFile(context.disk, path, decodeProducerSnapshot));
    if (entries) return { offset, entries };
  }
  return { offset: Math.max(startOffset, 0), entries: [] };
}
