/** The two histograms of `stats --deep`. Both stay small however much they are given. */

export interface BatchSizeBucket {
  /** A power of two. The batches are at least this large, and less than twice. */
  readonly fromBytes: number;
  readonly batches: number;
}

export class BatchSizes {
  private readonly counts = new Array<number>(32).fill(0);

  add(size: number): void {
    this.counts[31 - Math.clz32(size)]++;
  }

  buckets(): BatchSizeBucket[] {
    const all = this.counts.map((batches, power) => ({ fromBytes: 2 ** power, batches }));
    const isUsed = ({ batches }: BatchSizeBucket) => batches > 0;
    return all.slice(Math.max(all.findIndex(isUsed), 0), all.findLastIndex(isUsed) + 1);
  }
}

export interface TimeBucket {
  readonly fromTimestamp: bigint;
  readonly durationMs: number;
  readonly bytes: number;
}

const MAX_BUCKETS = 16;
const DAY_MS = 86_400_000;
/** Each is a multiple of the one before, so that buckets merge exactly. Beyond the last they double. */
const WIDTHS_MS = [1000, 10_000, 60_000, 300_000, 900_000, 3_600_000, 10_800_000, 21_600_000, DAY_MS];

export class Timeline {
  private widthMs = WIDTHS_MS[0];
  private bytesByStart = new Map<number, number>();
  private firstMs = Number.POSITIVE_INFINITY;
  private lastMs = 0;

  add(timeMs: number, bytes: number): void {
    this.firstMs = Math.min(this.firstMs, timeMs);
    this.lastMs = Math.max(this.lastMs, timeMs);
    while (this.bucketCount > MAX_BUCKETS) this.widen();
    const start = this.startOf(timeMs);
    this.bytesByStart.set(start, (this.bytesByStart.get(start) ?? 0) + bytes);
  }

  buckets(): TimeBucket[] {
    return Array.from({ length: this.bytesByStart.size === 0 ? 0 : this.bucketCount }, (_, slot) => {
      const start = this.startOf(this.firstMs) + slot * this.widthMs;
      return { fromTimestamp: BigInt(start), durationMs: this.widthMs, bytes: this.bytesByStart.get(start) ?? 0 };
    });
  }

  private get bucketCount(): number {
    return (this.startOf(this.lastMs) - this.startOf(this.firstMs)) / this.widthMs + 1;
  }

  private startOf(timeMs: number): number {
    return Math.floor(timeMs / this.widthMs) * this.widthMs;
  }

  private widen(): void {
    const narrow = this.bytesByStart;
    this.widthMs = WIDTHS_MS.find((width) => width > this.widthMs) ?? 2 * this.widthMs;
    this.bytesByStart = new Map();
    for (const [timeMs, bytes] of narrow) {
      const start = this.startOf(timeMs);
      this.bytesByStart.set(start, (this.bytesByStart.get(start) ?? 0) + bytes);
    }
  }
}
