import { ByteBuilder, MAX_INT32, MiB } from "../../base/bytes.js";
import { invariant } from "../../base/errors.js";
import type { BatchView } from "../../codec/batch/view.js";
import { crc32c } from "../../codec/crc.js";
import { offsetFileName } from "../../codec/files/names.js";
import { IndexBuilder } from "../../codec/index/indexes.js";
import { type AbortedTransaction, txnIndexBytes } from "../../codec/index/txn-index.js";
import { diskError, type WritableFile } from "../../io/disk.js";
import { FileWindow } from "../../io/file-window.js";
import { type FileAttributes, writeFully } from "../../io/files.js";
import type { IndexPart } from "../../log/segment.js";
import type { PartitionFiles } from "./partition-files.js";

const CHUNK_BYTES = MiB;

export interface SegmentLayout {
  readonly indexIntervalBytes: number;
  /** What the format allows, 2^31-1, except in tests of splitting. */
  readonly maxLogBytes: number;
}

export const stagedName = (baseOffset: number, part: string): string => offsetFileName(baseOffset, part, "cleaned");

/** Writes a segment aside, as `.cleaned` files, which a starting broker deletes. See swap.ts for putting it in place. */
export class SegmentWriter {
  size = 0;
  /** The offset after the last batch. */
  endOffset: number;
  private readonly path: string;
  private readonly file: WritableFile;
  private readonly indexes: IndexBuilder;
  private readonly pending = new ByteBuilder(16 * 1024);
  private writtenBytes = 0;
  private writtenCrc = 0;
  private isOpen = true;

  constructor(
    private readonly files: PartitionFiles,
    readonly baseOffset: number,
    private readonly attributes: FileAttributes,
    private readonly layout: SegmentLayout,
  ) {
    const name = stagedName(baseOffset, "log");
    this.file = files.create(name, attributes);
    this.path = files.pathOf(name) ?? name;
    this.indexes = new IndexBuilder(baseOffset, layout.indexIntervalBytes);
    this.endOffset = baseOffset;
  }

  /** Indexes hold positions and relative offsets as int32. */
  hasRoomFor(batch: BatchView): boolean {
    return this.size + batch.size <= this.layout.maxLogBytes && batch.lastOffset - this.baseOffset <= MAX_INT32;
  }

  append(batch: BatchView): void {
    invariant(batch.baseOffset >= this.endOffset && this.hasRoomFor(batch), "batches come in order, and fit");
    this.indexes.add(this.size, batch.lastOffset, batch.maxTimestamp);
    this.pending.append(batch.bytes, batch.start, batch.end);
    this.size += batch.size;
    this.endOffset = batch.lastOffset + 1;
    if (this.pending.length >= CHUNK_BYTES) this.flush();
  }

  get sizes(): { logBytes: number; indexBytes: number; timeIndexBytes: number } {
    return { logBytes: this.size, ...this.indexes.sizes };
  }

  /** Returns what takes back the batches that are appended from now on. */
  mark(): () => void {
    this.flush();
    const { size, endOffset, writtenCrc } = this;
    const rewindIndexes = this.indexes.mark();
    return () => {
      if (this.writtenBytes > size) this.file.truncate(size);
      this.pending.clear();
      rewindIndexes();
      Object.assign(this, { size, endOffset, writtenCrc, writtenBytes: size });
    };
  }

  /**
   * Adds the indexes, and starts to sync all and read them back. Await `files.whenWritten()` before the commit. `aborted` may
   * hold entries of other segments too.
   */
  finish(aborted: readonly AbortedTransaction[], mtimeMicros = this.attributes.mtimeMicros): void {
    const attributes = { ...this.attributes, mtimeMicros };
    this.flush();
    this.isOpen = false;
    this.files.finishFile(stagedName(this.baseOffset, "log"), this.file, attributes, () => this.readBack());
    const own = aborted.filter(({ lastOffset }) => lastOffset >= this.baseOffset && lastOffset < this.endOffset);
    const txnindex = own.length > 0 ? txnIndexBytes(own) : undefined;
    stageIndexes(this.files, this.baseOffset, { ...this.indexes.finish(), txnindex }, attributes);
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.file.close();
  }

  private flush(): void {
    const { pending } = this;
    writeFully(this.file, this.path, pending.borrow(), this.writtenBytes);
    this.writtenCrc = crc32c(pending.bytes, pending.view, 0, pending.length, this.writtenCrc);
    this.writtenBytes += pending.length;
    this.files.context.charge(pending.length);
    pending.clear();
  }

  /** One checksum over the whole file also covers the offsets, lengths and epochs that the batches' own leave out. */
  private async readBack(): Promise<void> {
    const window = new FileWindow(this.files.disk.open(this.path));
    try {
      let crc = 0;
      for (let position = 0; position < window.size; position += CHUNK_BYTES) {
        const length = Math.min(CHUNK_BYTES, window.size - position);
        const start = window.cover(position, length);
        if (start >= 0) crc = crc32c(window.bytes, window.view, start, start + length, crc);
        await this.files.context.pace(0, length);
      }
      if (window.size !== this.size || crc !== this.writtenCrc)
        throw diskError("EIO", "read back what was written", this.path);
    } finally {
      window.close();
    }
  }
}

/** Each takes over the owner, mode and mtime of the index that it will replace, or else its log's `attributes`. */
export function stageIndexes(
  files: PartitionFiles,
  baseOffset: number,
  contents: Partial<Record<IndexPart, Uint8Array>>,
  attributes: FileAttributes,
): void {
  for (const [part, bytes] of Object.entries(contents)) {
    if (bytes)
      files.write(stagedName(baseOffset, part), bytes, files.infoOf(offsetFileName(baseOffset, part)) ?? attributes);
  }
}
