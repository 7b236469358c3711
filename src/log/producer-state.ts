/** What a broker remembers of idempotent and transactional producers. None counts as expired here. */
import { MalformedError } from "../base/errors.js";
import { type Int64, toInt64 } from "../base/int64.js";
import type { Limits } from "../base/limits.js";
import { markerOf } from "../codec/batch/control.js";
import { NONE } from "../codec/batch/layout.js";
import { RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import { decodeProducerSnapshot, type ProducerEntry } from "../codec/files/producer-snapshot.js";
import type { Context } from "../io/context.js";
import { decodeFile } from "../io/files.js";
import { logStartOffset, type Partition } from "./log.js";
import { seekOffset } from "./reader/seek.js";
import { type Damage, STOP, scanSegment } from "./reader/segment-reader.js";
import { findSegment, type Segment } from "./segment.js";

type Producer = { -readonly [Field in Exclude<keyof ProducerEntry, "producerId" | "timestamp">]: number } & {
  timestamp: Int64;
};

const NO_LAST_BATCH = { lastSequence: NONE, lastOffset: NONE, offsetDelta: 0 };

export class ProducerState {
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

export interface ReplayOptions {
  readonly onDamage?: (damage: Damage, segment: Segment) => void;
  /** A broker that has kept running still knows what lies below the log start. One that loads the log does not look there. */
  readonly includesBelowStart?: boolean;
}

/** The state after all offsets below `endOffset`: the newest usable snapshot, and the log behind it. */
export async function loadProducerState(
  context: Context,
  partition: Partition,
  endOffset: number,
  { onDamage, includesBelowStart }: ReplayOptions = {},
): Promise<ProducerState> {
  const startOffset = includesBelowStart ? (partition.segments[0]?.baseOffset ?? 0) - 1 : logStartOffset(partition);
  const { offset, entries } = newestUsableSnapshot(context, partition, startOffset, endOffset);
  const state = new ProducerState(context.limits, entries);
  const visit = (batch: BatchView) => {
    if (batch.lastOffset >= endOffset) return STOP;
    return batch.lastOffset >= offset ? state.visit(batch) : undefined;
  };
  for (const segment of partition.segments.slice(Math.max(findSegment(partition.segments, offset), 0))) {
    if (offset >= endOffset || segment.baseOffset >= endOffset) break;
    await scanSegment(context, segment, visit, {
      from: seekOffset(context, segment, offset).position,
      onDamage: onDamage && ((damage) => onDamage(damage, segment)),
    });
  }
  return state;
}

/** A broker drops snapshots that are corrupt, past the log's end, or at or below its start. */
function newestUsableSnapshot({ disk }: Context, partition: Partition, startOffset: number, endOffset: number) {
  for (const { offset, path } of partition.snapshots.toReversed()) {
    if (offset > endOffset || offset <= startOffset) continue;
    try {
      return { offset, entries: decodeFile(disk, path, decodeProducerSnapshot) };
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
    }
  }
  return { offset: Math.max(startOffset, 0), entries: [] };
}
