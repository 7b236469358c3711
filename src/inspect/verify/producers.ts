/** Transaction indexes and producer snapshots against the batches of the whole partition. */

import type { Int64 } from "../../base/int64.js";
import { toInt64 } from "../../base/int64.js";
import type { BatchView } from "../../codec/batch/view.js";
import type { ProducerEntry } from "../../codec/files/producer-snapshot.js";
import { type AbortedTransaction, TXN_INDEX_ENTRY_BYTES } from "../../codec/index/txn-index.js";
import type { Context } from "../../io/context.js";
import type { Log } from "../../log/log.js";
import { replayDigest } from "../../log/producer-digest.js";
import { ProducerState } from "../../log/producer-state.js";
import { findSegment, type Segment } from "../../log/segment.js";
import { Transactions } from "../../log/transactions.js";
import type { Fault } from "./findings.js";
import type { SegmentJob } from "./segment.js";
import { readSideFile, SIDE_FILES } from "./side-files.js";

export interface LoadedSnapshot {
  readonly offset: number;
  readonly path: string;
  readonly entries: readonly ProducerEntry[];
}

/** Checks every snapshot, and returns the newest that is sound: the one that a broker loads. */
export function readSnapshots({ disk }: Context, log: Log, faults: Fault[]): LoadedSnapshot | undefined {
  let newest: LoadedSnapshot | undefined;
  for (const snapshot of log.snapshots) {
    const entries = readSideFile(disk, snapshot.path, SIDE_FILES.snapshot, faults);
    if (entries) newest = { ...snapshot, entries };
  }
  return newest;
}

/** The entries that belong in this file. Read it after its log: a running broker writes the marker first. */
export function readTxnIndex({ disk }: Context, segment: Segment, faults: Fault[]): AbortedTransaction[] {
  const file = segment.indexes.txnindex;
  if (file === undefined) return [];
  let lowest = segment.baseOffset;
  const entries = readSideFile(disk, file, SIDE_FILES.txnindex, faults) ?? [];
  const misplaced: number[] = [];
  const placed = entries.filter(({ lastOffset }, slot) => {
    const isPlaced = lastOffset >= lowest && lastOffset < (segment.nextBaseOffset ?? Number.POSITIVE_INFINITY);
    if (isPlaced) lowest = lastOffset + 1;
    else misplaced.push(slot);
    return isPlaced;
  });
  if (misplaced.length > 0) {
    const offset = entries[misplaced[0]].lastOffset;
    const problem = `the entry for the marker at offset ${offset} is out of order, or belongs to another segment`;
    const position = misplaced[0] * TXN_INDEX_ENTRY_BYTES;
    faults.push({ kind: "txnindex-wrong", file, position, offset, problem, count: misplaced.length });
  }
  return placed;
}

interface Contradiction {
  readonly problem: string;
  /** It is none if this producer's next marker is an ABORT: the cleaner has then removed the records that would show it open. */
  readonly unlessAborted?: Int64;
}

/** Give it each segment's digest in order. Its verdicts hold only if every segment was intact. */
export class ProducerCheck {
  private readonly transactions: Transactions;
  private readonly state: ProducerState;
  private readonly indexed: AbortedTransaction[] = [];
  /** By producer: where its first marker after the snapshot is. */
  private readonly nextMarkers = new Map<Int64, number>();
  private contradictions: Contradiction[] | undefined;

  constructor(
    log: Log,
    private readonly jobs: readonly SegmentJob[],
    private readonly snapshot: LoadedSnapshot | undefined,
    private readonly logStartOffset: number,
  ) {
    this.transactions = new Transactions(log);
    this.state = new ProducerState(log.context.limits);
  }

  add(digest: Uint8Array, indexed: readonly AbortedTransaction[]): void {
    for (const entry of indexed) this.indexed.push(entry);
    replayDigest(digest, (batch: BatchView) => {
      if (this.snapshot && batch.baseOffset >= this.snapshot.offset) {
        this.contradictions ??= this.compare(this.snapshot);
        if (batch.isControl && !this.nextMarkers.has(batch.producerId))
          this.nextMarkers.set(batch.producerId, batch.lastOffset);
      }
      this.transactions.visit(batch);
      this.state.visit(batch);
    });
  }

  checkTxnIndexes(logEndOffset: number): Fault[] {
    const segments = this.jobs.map((job) => job.segment);
    // Beyond the end are the entries that a running broker has added since its log was read.
    const isGrowing = this.jobs.at(-1)?.start === "recovers";
    const entries = this.indexed.filter(({ lastOffset }) => !isGrowing || lastOffset < logEndOffset);
    const faults = new Map<string, Fault>();
    for (const { kind, offset, problem } of [
      ...this.transactions.compareWithIndex(entries),
      ...this.overstated(entries, logEndOffset),
    ]) {
      const { segment, start } = this.jobs[Math.max(findSegment(segments, offset), 0)];
      const file = segment.indexes.txnindex ?? segment.path.replace(/\.log(\.swap)?$/, ".txnindex");
      const isRebuilt = start === "recovers" || (start === "trusts" && segment.indexes.index === undefined);
      const missing = isRebuilt ? "index-behind" : "txnindex-incomplete";
      const fault: Fault = { kind: kind === "missing" ? missing : "txnindex-wrong", file, offset, problem, count: 0 };
      const first = faults.get(fault.kind + file) ?? fault;
      faults.set(fault.kind + file, { ...first, count: (first.count ?? 0) + 1 });
    }
    return [...faults.values()];
  }

  checkSnapshot({ directory, snapshots }: Log, logEndOffset: number): Fault[] {
    const { snapshot } = this;
    const active = this.jobs.at(-1);
    const open = this.openTransactions()[0];
    if (snapshots.length === 0 && open && active?.start === "trusts") {
      const problem = `producer ${open.producerId} has had a transaction open since offset ${open.firstOffset}`;
      return [{ kind: "snapshot-missing", file: directory, offset: open.firstOffset, problem }];
    }
    // The cleaner may have changed the log below an older snapshot since it was taken.
    if (!snapshot || !active || snapshot.offset < active.segment.baseOffset || snapshot.offset > logEndOffset)
      return [];
    const found = (this.contradictions ?? this.compare(snapshot)).filter(
      ({ unlessAborted: id }) => id === undefined || !this.transactions.isAbortAt(id, this.nextMarkers.get(id)),
    );
    return found
      .slice(0, 1)
      .map(({ problem }) => ({ kind: "snapshot-wrong", file: snapshot.path, problem, count: found.length }));
  }

  /**
   * A search of the index ends at the first last stable offset that reaches its range, so too high a one hides the later
   * aborts that began below it. One that hides none is no fault: a follower that appends many batches at once writes such.
   */
  private overstated(entries: readonly AbortedTransaction[], logEndOffset: number) {
    const aborts = this.transactions.deriveIndexEntries();
    let highest = this.transactions
      .openTransactions()
      .reduce((low, one) => Math.min(low, one.firstOffset), logEndOffset);
    const limits = new Map<number, number>();
    for (const { firstOffset, lastOffset } of aborts.reverse()) {
      limits.set(lastOffset, highest);
      highest = Math.min(highest, firstOffset);
    }
    return entries.flatMap(({ lastOffset: offset, lastStableOffset }) => {
      const limit = limits.get(offset) ?? offset + 1;
      const problem = `the entry for offset ${offset} has last stable offset ${lastStableOffset}, which is above ${limit}`;
      return lastStableOffset > limit ? [{ kind: "wrong-range", offset, problem }] : [];
    });
  }

  private openTransactions() {
    const isVisible = (span: { firstRecordsEnd?: number; lastOffset: number }) =>
      span.firstRecordsEnd !== undefined && span.lastOffset >= this.logStartOffset;
    return this.transactions.openTransactions().filter(isVisible);
  }

  /** Producers expire from snapshots and retention takes their batches, so each side may know more than the other. */
  private compare({ entries }: LoadedSnapshot): Contradiction[] {
    const saved = new Map(entries.map((entry) => [entry.producerId, entry]));
    const problems: Contradiction[] = [];
    for (const { producerId, firstOffset } of this.openTransactions()) {
      if ((saved.get(BigInt(producerId))?.currentTxnFirstOffset ?? -1) >= 0) continue;
      problems.push({
        problem: `it lacks the transaction that producer ${producerId} opened at offset ${firstOffset}`,
      });
    }
    for (const { producerId, producerEpoch, lastOffset, currentTxnFirstOffset } of this.state.entries()) {
      const entry = saved.get(producerId);
      if (entry && entry.currentTxnFirstOffset >= 0 && currentTxnFirstOffset < 0) {
        const since = entry.currentTxnFirstOffset;
        problems.push({
          problem: `it says that producer ${producerId} has had a transaction open since offset ${since}, but in the log it has ended`,
          unlessAborted: toInt64(producerId),
        });
      } else if (entry?.producerEpoch === producerEpoch && entry.lastOffset >= 0 && entry.lastOffset < lastOffset) {
        problems.push({
          problem: `it says that producer ${producerId} last wrote offset ${entry.lastOffset}, not ${lastOffset}`,
        });
      }
    }
    return problems;
  }
}
