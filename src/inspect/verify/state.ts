/**
 * Lets `verify` skip the segments that an earlier run found healthy and that have not changed since. Their stored reports go
 * through the checks of the partition like fresh ones, so that the findings are those of a full run. A segment with a
 * fault is never stored, and so is read in every run.
 */

import { resolve } from "node:path";
import { KiB } from "../../base/bytes.js";
import { KsegError, usageError } from "../../base/errors.js";
import type { Context } from "../../io/context.js";
import type { FileInfo } from "../../io/disk.js";
import { thinDigest } from "../../log/producer-digest.js";
import { checkSegments, type SegmentJob, type SegmentReport } from "./segment.js";
import { locateStateFile, readStateFile, type StateEntry, sha256, writeStateFile } from "./state-file.js";

/** How much a run with `state` has read. */
export interface StateOutcome {
  readonly readSegmentCount: number;
  readonly readBytes: number;
  readonly rereadEvery: number;
  /** Why the file could not be used, so that everything was read. */
  readonly explanation?: string;
}

const DEFAULT_REREAD_EVERY = 24;
// It takes thousands of producers or aborts in one segment to exceed this.
const MAX_DIGEST_BYTES = 512 * KiB;

export class VerifyState {
  private readonly path: string;
  private readonly earlier = new Map<string, StateEntry>();
  private readonly next = new Map<string, StateEntry>();
  private readonly skipped = { segmentCount: 0, sizeBytes: 0 };
  private readonly explanation: string | undefined;

  static open(
    context: Context,
    { state, rereadEvery }: { state?: string; rereadEvery?: number },
  ): VerifyState | undefined {
    if (state !== undefined) return new VerifyState(context, state, rereadEvery ?? DEFAULT_REREAD_EVERY);
    if (rereadEvery === undefined) return undefined;
    throw usageError({ code: "conflicting-options", problem: "`rereadEvery` needs `state`" });
  }

  private constructor(
    private readonly context: Context,
    private readonly file: string,
    private readonly rereadEvery: number,
  ) {
    this.path = locateStateFile(context.disk, file);
    const entries = readStateFile(context, this.path);
    if (typeof entries === "string") this.explanation = `${file} ${entries}, so every segment was read`;
    else for (const entry of entries) this.earlier.set(entry.path, entry);
  }

  readonly checkSegments: typeof checkSegments = async (context, jobs, consume) => {
    // Taken before reading, so that a change during the read shows in the next run.
    const marks = jobs.map((job) => this.markOf(job));
    const stored = marks.map(({ path, fingerprint, turn }) => {
      const entry = this.earlier.get(path);
      return fingerprint && entry?.fingerprint === fingerprint && turn % this.rereadEvery !== 0 ? entry : undefined;
    });
    let slot = 0;
    const consumeStored = () => {
      for (let entry = stored[slot]; entry; entry = stored[++slot]) {
        this.next.set(entry.path, { ...entry, ...marks[slot] });
        this.skipped.segmentCount++;
        this.skipped.sizeBytes += entry.sizeBytes;
        context.advance(entry.sizeBytes);
        consume({ ...entry, logFaults: [], indexFaults: [], isIntact: true }, jobs[slot]);
      }
    };
    await context.pace(0);
    consumeStored();
    const toRead = jobs.filter((_, other) => !stored[other]);
    await checkSegments(context, toRead, (report, job) => {
      this.remember(marks[slot++], report, job);
      consume(report, job);
      consumeStored();
    });
  };

  /** Writes the file. A failure to do so is returned, since it must not cost the findings. */
  save(covered: { segmentCount: number; sizeBytes: number }) {
    const state: StateOutcome = {
      readSegmentCount: covered.segmentCount - this.skipped.segmentCount,
      readBytes: covered.sizeBytes - this.skipped.sizeBytes,
      rereadEvery: this.rereadEvery,
      explanation: this.explanation,
    };
    try {
      writeStateFile(this.context.disk, locateStateFile(this.context.disk, this.path), this.next.values());
      return { state };
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      const problem = `the state was not saved, so the next run reads the same segments: ${error.problem}`;
      return { state, problems: [{ code: error.code, file: this.file, problem }] };
    }
  }

  private markOf(job: SegmentJob) {
    const path = resolve(job.segment.path);
    // Segments start at different turns, so that each run has its share.
    const turn = (this.earlier.get(path)?.turn ?? Number.parseInt(sha256(path).slice(0, 8), 16)) + 1;
    return { path, turn, fingerprint: this.fingerprintOf(job) };
  }

  /** Empty if a file cannot be examined, which reading it will report. The transaction index is read in every run. */
  private fingerprintOf({
    segment,
    start,
    isCompacted,
    isDeep = false,
    snapshotOffset = 0,
    payloads,
  }: SegmentJob): string {
    const { disk, limits } = this.context;
    // The cleaner and kseg keep a segment's mtime, but nothing can keep its ctime.
    const stamp = (info?: FileInfo) => info && [info.size, info.mtimeMicros, info.ctimeMicros];
    try {
      const { info, indexes, baseOffset, nextBaseOffset } = segment;
      const files = [info, ...[indexes.index, indexes.timeindex].map((path) => (path ? disk.stat(path) : undefined))];
      // Only a snapshot in the active segment is checked against the log.
      const snapshot = nextBaseOffset === undefined && snapshotOffset > baseOffset ? snapshotOffset : 0;
      const settings = [start, isCompacted, isDeep, limits.maxBatchBytes, limits.maxDecompressedBytes];
      const schemas = payloads ? [payloads.schemaSet.digest] : [];
      return sha256(JSON.stringify([files.map(stamp), nextBaseOffset, snapshot, settings, ...schemas])).slice(0, 32);
    } catch (error) {
      if (!(error instanceof KsegError)) throw error;
      return "";
    }
  }

  private remember(mark: Pick<StateEntry, "path" | "turn" | "fingerprint">, report: SegmentReport, job: SegmentJob) {
    const { logFaults, indexFaults, isIntact, ...facts } = report;
    if (!isIntact || logFaults.length + indexFaults.length > 0) return;
    const producerDigest = thinDigest(report.producerDigest, this.context.limits, job.snapshotOffset);
    if (producerDigest.length <= MAX_DIGEST_BYTES) this.next.set(mark.path, { ...mark, ...facts, producerDigest });
  }
}
