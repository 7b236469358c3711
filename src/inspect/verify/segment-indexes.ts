/** A segment's offset and time indexes: their files, and each entry against the log. */
import { NONE } from "../../codec/batch/layout.js";
import type { BatchView } from "../../codec/batch/view.js";
import { type IndexCheck, type IndexFault, OffsetIndexCheck, TimeIndexCheck } from "../../codec/index/checks.js";
import { type IndexFormat, IndexView, OFFSET_INDEX, TIME_INDEX } from "../../codec/index/indexes.js";
import type { Disk } from "../../io/disk.js";
import { readFile, readFully, using } from "../../io/files.js";
import type { FaultKind } from "./catalogue.js";
import { type Fault, faultList, faultsOfFailure } from "./findings.js";
import type { SegmentJob } from "./segment.js";

type Part = "index" | "timeindex";

// Whole entries of either index.
const STRIDE_BYTES = 24 * 1024;
const TWO_ZERO_ENTRIES = Buffer.alloc(24);

/** Each active segment of a running broker has 20 MiB of padding, which adds up over thousands of partitions. */
function readUpToPadding(disk: Disk, path: string): Buffer {
  return using(disk.open(path), (file) => {
    const strides: Buffer[] = [];
    for (let position = 0; ; position += STRIDE_BYTES) {
      const stride = Buffer.allocUnsafe(STRIDE_BYTES);
      const length = readFully(file, stride, 0, STRIDE_BYTES, position);
      strides.push(stride.subarray(0, length));
      if (length < STRIDE_BYTES || TWO_ZERO_ENTRIES.equals(stride.subarray(-TWO_ZERO_ENTRIES.length)))
        return Buffer.concat(strides);
    }
  });
}

/** Make it before opening the log: a running broker writes a batch first and its entries after. */
export class SegmentIndexes {
  /** The byte from which a broker that does not recover the segment walks to the log's end. */
  readonly lastIndexedPosition: number;
  private readonly lastIndexedOffset: number;
  private hasWrongEntry = false;
  /** In the offset index. */
  private readonly lastEntryPosition: number;
  private readonly fileFaults: Fault[] = [];
  private readonly entryFaults = faultList();
  private readonly checks: IndexCheck[] = [];
  private hasTimestamps = false;

  constructor(
    private readonly disk: Disk,
    private readonly job: SegmentJob,
  ) {
    const { baseOffset } = job.segment;
    const offsets = this.read("index", OFFSET_INDEX);
    const times = this.read("timeindex", TIME_INDEX);
    this.lastIndexedPosition = offsets?.length ? offsets.at(offsets.length - 1).position : 0;
    this.lastIndexedOffset = offsets?.length ? offsets.at(offsets.length - 1).offset : NONE;
    this.lastEntryPosition = ((offsets?.length ?? 0) - 1) * OFFSET_INDEX.entryBytes;
    if (offsets) this.checks.push(new OffsetIndexCheck(offsets, baseOffset, (fault) => this.report("index", fault)));
    if (times) {
      const segment = { baseOffset, isClosed: this.shouldBeTrimmed };
      this.checks.push(new TimeIndexCheck(times, segment, (fault) => this.report("timeindex", fault)));
    }
  }

  visit(batch: BatchView): void {
    for (const check of this.checks) check.visit(batch);
    this.hasTimestamps ||= batch.maxTimestamp >= 0;
  }

  skipDamage(): void {
    for (const check of this.checks) check.skipDamage();
  }

  /** Entries cannot be checked against a log whose own offsets are wrong. */
  finish(areOffsetsSound: boolean): Fault[] {
    for (const check of this.checks) check.finish();
    return [...this.missingFiles(), ...this.fileFaults, ...(areOffsetsSound ? this.entryFaults.items : [])];
  }

  /** After `finish`. No one damage to an index moves both fields of its last entry past the log, and leaves the rest right. */
  listsLostBatch(endOffset: number): boolean {
    const { nextBaseOffset = 0, info, kept } = this.job.segment;
    const isInGap = this.lastIndexedOffset >= endOffset && this.lastIndexedOffset < nextBaseOffset;
    return isInGap && !kept && !this.hasWrongEntry && this.lastIndexedPosition >= info.size;
  }

  /** A broker trims and closes the indexes when it rolls a segment, and when it shuts down. */
  private get shouldBeTrimmed(): boolean {
    return this.job.segment.nextBaseOffset !== undefined || this.job.start === "trusts";
  }

  private get isRebuilt(): boolean {
    return this.job.start === "recovers";
  }

  private read<Entry>(part: Part, format: IndexFormat<Entry>): IndexView<Entry> | undefined {
    const file = this.job.segment.indexes[part];
    if (file === undefined) return undefined;
    try {
      const bytes = this.shouldBeTrimmed ? readFile(this.disk, file) : readUpToPadding(this.disk, file);
      const index = new IndexView(format, bytes, this.job.segment.baseOffset);
      const position = index.length * format.entryBytes;
      if (index.paddingBytes > 0 && this.shouldBeTrimmed) {
        const kind =
          part === "timeindex" && this.isRebuilt ? "timeindex-padded/recovered" : (`${part}-padded` as const);
        this.fileFaults.push({ kind, file, position, problem: `the last ${index.paddingBytes} bytes are zeros` });
      }
      if (index.partialBytes > 0) {
        const problem = `the last ${index.partialBytes} bytes are too few for an entry`;
        const kind = this.isRebuilt ? "index-behind" : (`${part}-wrong` as const);
        this.fileFaults.push({ kind, file, position: position + index.paddingBytes, problem });
      }
      return index;
    } catch (error) {
      this.fileFaults.push(...faultsOfFailure(error, file, `${part}-wrong`));
      return undefined;
    }
  }

  private report(part: Part, { kind, ...evidence }: IndexFault): void {
    this.hasWrongEntry ||= part === "index" && kind !== "past-end";
    let faultKind: FaultKind = kind === "unclosed" ? "timeindex-unclosed" : `${part}-wrong`;
    const isFollowedAtStart = this.job.start === "trusts" && this.job.segment.nextBaseOffset === undefined;
    if (part === "index" && isFollowedAtStart && evidence.position === this.lastEntryPosition)
      faultKind = "index-wrong/at-end";
    // A power cut keeps the pages of a log and of its indexes in any order.
    if (this.isRebuilt && (kind === "unclosed" || kind === "past-end")) faultKind = "index-behind";
    this.entryFaults.add({ kind: faultKind, file: this.job.segment.indexes[part] ?? "", ...evidence });
  }

  /** A broker makes the indexes of an empty segment only when it needs them. */
  private missingFiles(): Fault[] {
    const { path, indexes, info } = this.job.segment;
    if (info.size === 0 || this.job.isLone) return [];
    const missing = (kind: FaultKind, part: Part): Fault[] => [
      { kind, file: path.replace(/\.log(\.swap)?$/, `.${part}`), problem: "there is no such file" },
    ];
    if (indexes.index === undefined) return missing("index-missing", "index");
    if (indexes.timeindex !== undefined || !this.hasTimestamps) return [];
    return missing(this.isRebuilt ? "index-behind" : "timeindex-missing", "timeindex");
  }
}
