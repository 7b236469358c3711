import { basename, dirname, join } from "node:path";
import { invariant, refusal } from "../base/errors.js";
import { type Int64, toInt64 } from "../base/int64.js";
import { firstWhere } from "../base/search.js";
import { shellPath } from "../base/shell.js";
import { decodeLeaderEpochs, type LeaderEpochEntry } from "../codec/files/checkpoints.js";
import type { CheckpointKind, PartitionName } from "../codec/files/names.js";
import {
  LEADER_EPOCH_FILE,
  METADATA_TOPIC,
  offsetFileName,
  parseOffsetFileName,
  QUORUM_STATE_FILE,
} from "../codec/files/names.js";
import { decodeProducerSnapshot } from "../codec/files/producer-snapshot.js";
import type { AbortedTransaction } from "../codec/index/txn-index.js";
import type { Context } from "../io/context.js";
import { decodeFile, readIfIntact } from "../io/files.js";
import { type DamagePolicy, unlessMalformed } from "./damage.js";
import { findLeftovers, type Leftovers, liveNameOf } from "./leftovers.js";
import { checkpointedOffset, labelOf, type PartitionLocation } from "./location.js";
import type { LogDirectory } from "./log-directory.js";
import { findEntryAfter, lastIndexedTime } from "./reader/seek.js";
import {
  describeSegments,
  mtimeMsOf,
  openLoneSegment,
  readAbortedTransactions,
  type Segment,
  totalBytes,
} from "./segment.js";
import { dataBytesOf, findEnd, type LogEnd, type Reached } from "./tail.js";
import { Transactions } from "./transactions.js";
import { BatchWalk, type WalkRange } from "./walk.js";

/** Of the segments to walk, and where in them. By default all of the log. */
export interface LogRange extends WalkRange {
  readonly segments?: readonly Segment[];
}

interface LogContents extends PartitionLocation {
  readonly segments: readonly Segment[];
  readonly snapshots: readonly { readonly offset: number; readonly path: string }[];
  readonly fileNames: readonly string[];
  readonly leftovers: Leftovers;
}

/**
 * One partition as a broker would load it: an interrupted swap counts as finished or as never begun. It answers what every
 * command asks, each when first asked and only once. It holds no file open.
 */
export class Log implements LogContents {
  readonly directory: string;
  readonly name?: PartitionName;
  readonly logDirectory?: LogDirectory;
  /** Oldest first. The last is the active one. */
  readonly segments: readonly Segment[];
  /** Producer snapshots, oldest first. */
  readonly snapshots: LogContents["snapshots"];
  /** Everything in the directory, sorted. */
  readonly fileNames: readonly string[];
  readonly leftovers: Leftovers;

  private readonly sizes = new Map<Segment, number>();
  private readonly openBySnapshot = new Map<string, ReadonlyMap<Int64, number>>();
  private foundEnd: Promise<LogEnd> | undefined;
  private foundTransactions: Promise<Transactions> | undefined;

  private constructor(
    readonly context: Context,
    private readonly contents: LogContents,
  ) {
    this.directory = contents.directory;
    this.name = contents.name;
    this.logDirectory = contents.logDirectory;
    this.segments = contents.segments;
    this.snapshots = contents.snapshots;
    this.fileNames = contents.fileNames;
    this.leftovers = contents.leftovers;
    invariant(
      this.segments.every(
        ({ nextBaseOffset }, slot) =>
          (this.segments[slot + 1]?.baseOffset ?? Number.POSITIVE_INFINITY) >= (nextBaseOffset ?? 0),
      ),
      "no segment reaches past the next",
    );
  }

  /** `isLazy` is for those who read few of the segments: none is examined until its `info` is used. */
  static async open(context: Context, location: PartitionLocation, { isLazy = false } = {}): Promise<Log> {
    const { directory } = location;
    const fileNames = context.disk.list(directory).sort();
    requireUsableOffsets(directory, fileNames);
    const leftovers = await findLeftovers(context, directory, fileNames);
    // To join each of many thousand names would take longer than to list them.
    const prefix = join(directory, "_").slice(0, -1);
    const present = new Map(fileNames.map((name) => [name, name]));
    for (const name of leftovers.superseded) present.delete(name);
    for (const name of leftovers.committed) present.set(liveNameOf(name), name);

    const names = leftovers.committed.length > 0 ? [...present.keys()].sort() : fileNames;
    const offsetsOf = (pattern: RegExp) =>
      names
        .filter((name) => pattern.test(name) && present.has(name))
        .map((name) => Number(name.slice(0, 20)))
        .filter(Number.isSafeInteger);
    const pathOf = (offset: number, part: string) => {
      const name = present.get(offsetFileName(offset, part));
      return name === undefined ? undefined : prefix + name;
    };
    const segments = describeSegments(context, offsetsOf(/^\d{20}\.log$/), pathOf, isLazy);
    const snapshots = offsetsOf(/^\d{20}\.snapshot$/).map((offset) => ({
      offset,
      path: pathOf(offset, "snapshot") ?? "",
    }));
    return new Log(context, { ...location, segments, snapshots, fileNames, leftovers });
  }

  /** One segment standing in for a partition, so that what reads partitions reads lone files too. */
  static async ofFile(context: Context, path: string, { directory, name }: PartitionLocation): Promise<Log> {
    requireUsableOffsets(dirname(path), [basename(path)]);
    const segments = [await openLoneSegment(context, path)];
    const leftovers = await findLeftovers(context, directory, []);
    return new Log(context, { directory, name, segments, snapshots: [], fileNames: [basename(path)], leftovers });
  }

  /** The log as it would read with other files, for a plan that has to look ahead. */
  with(changes: Partial<Pick<LogContents, "segments" | "snapshots">>): Log {
    return new Log(this.context, { ...this.contents, ...changes });
  }

  /** A renamed copy of the metadata log still has its `quorum-state`. */
  get isMetadata(): boolean {
    return this.name?.topic === METADATA_TOPIC || this.fileNames.includes(QUORUM_STATE_FILE);
  }

  /** The first offset on this disk that consumers may read. It can lie inside a segment. */
  get startOffset(): number {
    return Math.max(checkpointedOffset(this, "logStart") ?? 0, this.segments[0]?.baseOffset ?? 0);
  }

  /** Where the log starts if that is checkpointed below the first segment, as it is when the older part is in tiered storage. */
  get remoteStartOffset(): number | undefined {
    const checkpointed = checkpointedOffset(this, "logStart");
    if (checkpointed === undefined || checkpointed >= this.startOffset) return undefined;
    // A killed broker's checkpoint can just be out of date, and then its epochs have been trimmed.
    return (this.leaderEpochs()?.[0]?.startOffset ?? 0) < this.startOffset ? checkpointed : undefined;
  }

  /** Undefined if the file is missing or garbled. */
  leaderEpochs(): LeaderEpochEntry[] | undefined {
    if (!this.fileNames.includes(LEADER_EPOCH_FILE)) return undefined;
    return unlessMalformed(() =>
      decodeFile(this.context.disk, join(this.directory, LEADER_EPOCH_FILE), decodeLeaderEpochs),
    );
  }

  /** Where the last cleaning ended, as far as the checkpoint can be believed. */
  firstDirtyOffset(endOffset: number): number {
    const checkpointed = checkpointedOffset(this, "cleaner") ?? 0;
    return checkpointed > endOffset ? this.startOffset : Math.max(checkpointed, this.startOffset);
  }

  end(): Promise<LogEnd> {
    const active = this.segments.at(-1);
    this.foundEnd ??= active
      ? this.endOf(active)
      : Promise.resolve({ offset: this.startOffset, storedOffset: this.startOffset });
    return this.foundEnd;
  }

  /** For a writer: it refuses if the end is in doubt. */
  async knownEnd(): Promise<number> {
    const { offset, doubt } = await this.end();
    if (doubt) throw doubt;
    return offset;
  }

  /** By the segment's own batches, so it lies beyond the next segment's base offset if the two overlap. */
  endOf(segment: Segment): Promise<LogEnd> {
    return findEnd(this.context, segment, () =>
      segment.nextBaseOffset === undefined ? this.checkpointedEnd() : { offset: segment.nextBaseOffset, isEnd: true },
    );
  }

  /** How far the checkpoints say that the log had come. One that is garbled says nothing. */
  checkpointedEnd(): Reached {
    const read = (kind: CheckpointKind) => unlessMalformed(() => checkpointedOffset(this, kind)) ?? 0;
    const recoveryPoint = read("recoveryPoint");
    const offset = Math.max(recoveryPoint, read("highWatermark"));
    // A broker that shuts down cleanly flushes everything, so its recovery point is the log's end.
    const isFlushed = recoveryPoint === offset && offset > (this.segments.at(-1)?.baseOffset ?? 0);
    return { offset, isEnd: isFlushed && this.logDirectory?.wasShutDownCleanly === true, flushedOffset: recoveryPoint };
  }

  /** The bytes of a `.log` that are data. Preallocated zeros do not count. */
  sizeOf(segment: Segment): number {
    const size = this.sizes.get(segment) ?? dataBytesOf(this.context, segment);
    this.sizes.set(segment, size);
    return size;
  }

  bytes(segments = this.segments): number {
    return segments.reduce((sum, segment) => sum + this.sizeOf(segment), 0);
  }

  batches(range: LogRange, onDamage: DamagePolicy<Segment>): BatchWalk {
    return new BatchWalk(this.context, range.segments ?? this.segments, range, onDamage);
  }

  /** How each transaction ended, from one walk over the whole log. `OutcomeReader` reads less, for a part of it. */
  transactions(): Promise<Transactions> {
    const transactions = new Transactions(this);
    this.foundTransactions ??= this.batches({}, transactions.onDamage)
      .each(transactions.visitDamaged)
      .then(() => transactions);
    return this.foundTransactions;
  }

  /** The last snapshot that shows the transaction of this producer's record at `offset` still open; 0 if none does. */
  knownOpenUntil(producerId: Int64, offset: number): number {
    let openUntil = 0;
    const { snapshots } = this;
    const first = firstWhere(snapshots.length, (slot) => snapshots[slot].offset > offset);
    for (let slot = first; slot < snapshots.length; slot++) {
      const snapshot = snapshots[slot];
      const since = this.openTransactionsIn(snapshot.path).get(producerId);
      if (since === undefined || since > offset) break;
      openUntil = snapshot.offset;
    }
    return openUntil;
  }

  /** A segment's transaction index, for a rewrite that carries it over. An entry out of place would be lost on the way. */
  async abortsIn(segment: Segment): Promise<AbortedTransaction[]> {
    const entries = readAbortedTransactions(this.context, segment);
    if (entries.length === 0) return entries;
    const { offset, doubt } =
      segment.nextBaseOffset === undefined ? await this.end() : { offset: segment.nextBaseOffset, doubt: undefined };
    const end = doubt ? Number.POSITIVE_INFINITY : offset;
    const stray = entries.find(({ lastOffset }) => lastOffset < segment.baseOffset || lastOffset >= end);
    if (!stray) return entries;
    throw refusal({
      code: "txn-index-disagrees",
      file: segment.indexes.txnindex,
      problem: `it has an abort at offset ${stray.lastOffset}, which is not in its segment`,
      remedy: `rebuild the index with \`kseg reindex ${shellPath(this.directory)}\``,
    });
  }

  /** Where a broker can enter the log past a byte: at the next index entry that the log confirms, or the next segment. */
  nextIndexedOffset(segment: Segment, position: number): number | undefined {
    return findEntryAfter(this.context, segment, position)?.offset ?? segment.nextBaseOffset;
  }

  /** A segment's largest time by its time index, or else its mtime. Nothing confirms it. */
  likelyLargestTime(segment: Segment): number {
    return Number(lastIndexedTime(this.context, segment) ?? mtimeMsOf(segment));
  }

  /** Starts a phase of the progress report, which is to read these segments. */
  startPhase(activity: string, segments = this.segments): void {
    this.context.startPhase(`${labelOf(this)}: ${activity}`, totalBytes(segments));
  }

  /** By producer, where its open transaction begins. A snapshot that cannot be read shows none. */
  private openTransactionsIn(path: string): ReadonlyMap<Int64, number> {
    let open = this.openBySnapshot.get(path);
    if (!open) {
      const entries = readIfIntact(this.context.disk, path, decodeProducerSnapshot) ?? [];
      open = new Map(
        entries.flatMap((one) =>
          one.currentTxnFirstOffset < 0 ? [] : [[toInt64(one.producerId), one.currentTxnFirstOffset]],
        ),
      );
      this.openBySnapshot.set(path, open);
    }
    return open;
  }
}

/** Leaving such a segment out would show a shorter log, and let a writer act on it. */
function requireUsableOffsets(directory: string, fileNames: readonly string[]): void {
  const name = fileNames.find(
    (one) => /^(?!00000)\d{20}\.log$/.test(one) && !parseOffsetFileName(one) && BigInt(one.slice(0, 20)) < 2n ** 63n,
  );
  if (name === undefined) return;
  throw refusal({
    code: "limit-exceeded",
    file: join(directory, name),
    problem: "the segment's offset is past kseg's limit of 2^53",
    remedy: "if the name is damaged, rename the file after its first batch's offset; if not, use Kafka's own tools",
  });
}
