import { KiB, MiB } from "../base/bytes.js";
import { refusal } from "../base/errors.js";
import { type Limits, limitsOf } from "../base/limits.js";
import type { Disk } from "./disk.js";
import { defaultMemoryBytes, defaultThreads, threadsIn } from "./machine.js";
import { nodeDisk } from "./node-disk.js";

/** How far the present phase has come. Each phase counts from 0. */
export interface Progress {
  /** What is being done, such as `orders-0: reading keys`. */
  readonly phase: string;
  readonly doneBytes: number;
  readonly totalBytes: number;
  /** How far the work has got through a log directory, where it takes one partition after another. */
  readonly partitions?: { readonly done: number; readonly total: number };
}

/** What every operation takes. */
export interface CommonOptions extends Partial<Limits> {
  /** Stops the operation within about a MiB of work, with the error code `interrupted`. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
  /** Bounds reading and writing together. */
  readonly throttleBytesPerSecond?: number;
  /** By default, one for each core, as far as a container's limits on CPU and memory allow. Results do not depend on it. */
  readonly threads?: number;
  /** @internal */
  readonly disk?: Disk;
  /** @internal Lets tests divide small logs among threads. */
  readonly strideBytes?: number;
}

/** What every operation takes that groups records by key. Results do not depend on it. */
export interface KeyMemoryOptions {
  /** What the whole process may take; by default 512 MiB, or 3/4 of a container's limit if that is less. Keys that do not fit go through `scratch`. */
  readonly memoryBytes?: number;
  /** A directory outside any log directory; by default the system's temporary one. */
  readonly scratch?: string;
}

/** How much work goes between two turns of the event loop, which also frees the codecs' buffers. */
export const PACE_BYTES = MiB;

// Opening a file is work too, however small it is.
const MIN_STEP_BYTES = 16 * KiB;
const MAX_SLEEP_MS = 100;

const MAX_THREADS_SHARE = 2 / 3;

/** For an operation that groups records by key: the same options, with no more threads than leave the keys their part of the memory. */
export function withinMemory<Options extends CommonOptions & KeyMemoryOptions>(options: Options): Options {
  const { threads = defaultThreads(), memoryBytes = defaultMemoryBytes() } = options;
  return { ...options, threads: Math.min(threads, threadsIn(MAX_THREADS_SHARE * memoryBytes)) };
}

/** What one operation works with: its disk and limits, its progress, its throttle and its interrupt signal. */
export class Context {
  readonly disk: Disk;
  readonly limits: Limits;
  readonly strideBytes: number | undefined;
  readonly keyMemory: KeyMemoryOptions;
  private progress = { phase: "", doneBytes: 0, totalBytes: 0 };
  private partitions: Progress["partitions"];
  private unwatched: Context | undefined;
  private isPhaseHeld = false;
  private bytesSinceTurn = 0;
  private unpacedBytes = 0;
  private throttledUntilMs = 0;

  constructor(private readonly options: CommonOptions & KeyMemoryOptions = {}) {
    this.disk = options.disk ?? nodeDisk;
    this.strideBytes = options.strideBytes;
    this.keyMemory = options;
    this.limits = limitsOf(options);
  }

  /** Workers know only the real disk, and cannot be throttled. */
  get threads(): number {
    if (this.disk !== nodeDisk || this.options.throttleBytesPerSecond !== undefined) return 1;
    return Math.max(this.options.threads ?? defaultThreads(), 1);
  }

  /** What the whole process may take while it groups records by key. */
  get memoryBytes(): number {
    return this.options.memoryBytes ?? defaultMemoryBytes();
  }

  /** Whether several small pieces of work may be under way at once. A throttle asks for the opposite. */
  get overlapsWork(): boolean {
    return this.options.throttleBytesPerSecond === undefined;
  }

  /** For work that goes on while this context has moved on to the next partition. It reports no progress. */
  get background(): Context {
    this.unwatched ??= this.isWatched ? new Context({ ...this.options, onProgress: undefined }) : this;
    return this.unwatched;
  }

  get isWatched(): boolean {
    return this.options.onProgress !== undefined;
  }

  /** One phase for work whose parts overlap. The phases that they start are ignored. */
  async inOnePhase(phase: string, totalBytes: number, work: () => Promise<void>): Promise<void> {
    this.startPhase(phase, totalBytes);
    this.isPhaseHeld = true;
    try {
      await work();
    } finally {
      this.isPhaseHeld = false;
    }
  }

  startPhase(phase: string, totalBytes: number): void {
    if (this.isPhaseHeld) return;
    this.progress = { phase, doneBytes: 0, totalBytes };
    this.report();
  }

  /** Gives the partitions one by one, and counts them as progress. */
  *across<T>(phase: string, partitions: readonly T[]): Generator<T> {
    try {
      for (const [done, partition] of partitions.entries()) {
        if (partitions.length > 1) {
          this.partitions = { done, total: partitions.length };
          this.startPhase(phase, 0);
        }
        yield partition;
      }
    } finally {
      this.partitions = undefined;
    }
  }

  /** Advances the phase by bytes that took no I/O, such as those of a deleted file. */
  advance(bytes: number): void {
    this.progress.doneBytes = Math.min(this.progress.doneBytes + bytes, this.progress.totalBytes);
    this.report();
  }

  /** For I/O in code that cannot wait: the next `pace` makes up for it. */
  charge(bytes: number): void {
    this.unpacedBytes += bytes;
  }

  /** Accounts for I/O: `bytes` that advance the phase, and `extraBytes` that only count against the throttle. */
  async pace(bytes: number, extraBytes = 0): Promise<void> {
    this.progress.doneBytes = Math.min(this.progress.doneBytes + bytes, this.progress.totalBytes);
    this.bytesSinceTurn += Math.max(bytes + extraBytes, MIN_STEP_BYTES);
    const throttledBytes = bytes + extraBytes + this.unpacedBytes;
    this.unpacedBytes = 0;
    await this.throttle(throttledBytes);
    if (this.bytesSinceTurn >= PACE_BYTES) {
      this.bytesSinceTurn = 0;
      if (this.progress.totalBytes > 0) this.report();
      await new Promise(setImmediate);
    }
    this.throwIfInterrupted();
  }

  throwIfInterrupted(): void {
    if (!this.options.signal?.aborted) return;
    throw refusal({
      code: "interrupted",
      problem: "stopped on request, with nothing lost",
      remedy: "run it again to finish",
    });
  }

  /** For waiting on another thread, which does not hear of an interrupt. */
  async unlessInterrupted<T>(work: Promise<T>): Promise<T> {
    const { signal } = this.options;
    if (!signal) return work;
    this.throwIfInterrupted();
    await new Promise<void>((resolve) => {
      const settle = () => {
        signal.removeEventListener("abort", settle);
        resolve();
      };
      signal.addEventListener("abort", settle);
      work.then(settle, settle);
    });
    this.throwIfInterrupted();
    return work;
  }

  private report(): void {
    this.options.onProgress?.({ ...this.progress, ...(this.partitions && { partitions: this.partitions }) });
  }

  private async throttle(bytes: number): Promise<void> {
    const rate = this.options.throttleBytesPerSecond;
    if (rate === undefined) return;
    // Time spent on other work earns a little credit, but no burst.
    this.throttledUntilMs = Math.max(this.throttledUntilMs, performance.now() - MAX_SLEEP_MS) + (1000 * bytes) / rate;
    while (this.throttledUntilMs > performance.now() + 1) {
      const delayMs = Math.min(this.throttledUntilMs - performance.now(), MAX_SLEEP_MS);
      await new Promise((resolve) => setTimeout(resolve, delayMs));
      this.throwIfInterrupted();
    }
  }
}
